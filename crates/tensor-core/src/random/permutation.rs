use super::Seed;
use crate::simd::vectorize;

/// Up to this length the order is written out, since a Feistel network on few bits mixes badly.
const LONGEST_TABLE: usize = 4096;
/// Positions that go through the network together.
const LANES: usize = 32;

/// A random order of `0..len` that takes constant memory and can be read at any position.
///
/// ```
/// use batchwise_tensor_core::{Permutation, Seed};
///
/// let order = Permutation::new(1 << 30, Seed::new(7));
/// let mut batch = [0; 4];
/// order.fill(1_000_000, &mut batch);
/// assert_eq!(order.get(1_000_002), Some(batch[2]));
/// ```
#[derive(Debug, Clone)]
pub struct Permutation {
    len: usize,
    form: Form,
}

#[derive(Debug, Clone)]
enum Form {
    Table(Vec<u16>),
    Network(Feistel),
}

impl Permutation {
    /// The order of `0..len` that `seed` stands for.
    pub fn new(len: usize, seed: Seed) -> Self {
        let mut rng = seed.rng();
        let form = if len <= LONGEST_TABLE {
            let mut table: Vec<u16> = (0..len as u16).collect();
            rng.shuffle(&mut table);
            Form::Table(table)
        } else {
            let low_bits = (len - 1).ilog2() / 2 + 1;
            Form::Network(Feistel {
                low_bits,
                high_count: (len as u64).div_ceil(1 << low_bits),
                keys: std::array::from_fn(|_| [0; 2].map(|_| (rng.next_u64() >> 32) as u32)),
            })
        };
        Self { len, form }
    }

    /// The number of positions.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no positions.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The index at `position`, or `None` past the end.
    #[inline]
    pub fn get(&self, position: usize) -> Option<usize> {
        (position < self.len).then(|| match &self.form {
            Form::Table(table) => table[position].into(),
            Form::Network(network) => network.walk(network.apply([position as u64])[0], self.len),
        })
    }

    /// Writes the indices from position `start` on. Panics if they run past the end, as a slice does.
    pub fn fill(&self, start: usize, out: &mut [usize]) {
        assert!(
            start <= self.len && out.len() <= self.len - start,
            "positions past the end"
        );
        match &self.form {
            Form::Table(table) => {
                out.iter_mut()
                    .zip(&table[start..])
                    .for_each(|(out, &index)| *out = index.into());
            }
            Form::Network(network) => vectorize(
                #[inline(always)]
                || {
                    for (block, out) in out.chunks_mut(LANES).enumerate() {
                        let mut positions = [(start + block * LANES) as u64; LANES];
                        for (lane, position) in positions.iter_mut().enumerate() {
                            *position = position.wrapping_add(lane as u64);
                        }
                        for (out, index) in out.iter_mut().zip(network.apply(positions)) {
                            *out = network.walk(index, self.len);
                        }
                    }
                },
            ),
        }
    }

    /// The whole order.
    pub fn to_vec(&self) -> Vec<usize> {
        let mut order = vec![0; self.len];
        self.fill(0, &mut order);
        order
    }
}

/// Six rounds over pairs `(high, low)`. `high` counts to just what the length needs and not to a
/// power of two, so fewer than one value in 30 lands past the end and has to go round again.
#[derive(Debug, Clone)]
struct Feistel {
    low_bits: u32,
    high_count: u64,
    keys: [[u32; 2]; 3],
}

impl Feistel {
    #[inline(always)]
    fn apply<const N: usize>(&self, mut values: [u64; N]) -> [u64; N] {
        let spare_bits = 32 - self.low_bits;
        // A count of 2^32 wraps to 0, and the arithmetic below wraps with it.
        let (count, most) = (self.high_count as u32, (self.high_count - 1) as u32);
        let (mut high, mut low) = ([0u32; N], [0u32; N]);
        for lane in 0..N {
            high[lane] = (values[lane] >> self.low_bits) as u32;
            low[lane] = values[lane] as u32 & (u32::MAX >> spare_bits);
        }
        for [first, second] in self.keys {
            for lane in 0..N {
                let step = ((u64::from(hash(low[lane], first)) * u64::from(most)) >> 32) as u32;
                let wrap = if high[lane] < step { count } else { 0 };
                high[lane] = high[lane].wrapping_sub(step).wrapping_add(wrap);
                low[lane] ^= hash(high[lane], second) >> spare_bits;
            }
        }
        for lane in 0..N {
            values[lane] = u64::from(high[lane]) << self.low_bits | u64::from(low[lane]);
        }
        values
    }

    /// Follows the cycle of `index` until it is back inside `0..len`.
    #[inline(always)]
    fn walk(&self, mut index: u64, len: usize) -> usize {
        while index >= len as u64 {
            [index] = self.apply([index]);
        }
        index as usize
    }
}

/// A keyed hash whose high bits are well mixed.
#[inline(always)]
fn hash(half: u32, key: u32) -> u32 {
    let mixed = (half ^ key).wrapping_mul(0x9e37_79b1);
    (mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b)
}
