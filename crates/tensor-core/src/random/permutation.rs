use std::iter::zip;

use super::Seed;
use crate::simd::vectorize;

/// Up to this length the order is written out, since a Feistel network on few bits mixes badly.
const LONGEST_TABLE: usize = 4096;
/// Positions go through the network in blocks of this many, a few blocks at once.
const LANES: usize = 16;
const BLOCKS: usize = 4;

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
            Form::Network(network) => network.walk(network.apply(position), self.len),
        })
    }

    /// Writes the indices from position `start` on. Panics if they run past the end, as a slice does.
    pub fn fill(&self, start: usize, out: &mut [usize]) {
        assert!(
            start <= self.len && out.len() <= self.len - start,
            "positions past the end"
        );
        (start..start + out.len())
            .zip(&mut *out)
            .for_each(|(position, out)| *out = position);
        self.apply(out);
    }

    /// Replaces each of `positions`, which are below the length, with its index.
    fn apply(&self, positions: &mut [usize]) {
        match &self.form {
            Form::Table(table) => positions.iter_mut().for_each(|at| *at = table[*at].into()),
            Form::Network(network) => {
                network.apply_all(positions);
                for index in positions.iter_mut().filter(|index| **index >= self.len) {
                    *index = network.walk(*index, self.len);
                }
            }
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
    #[inline]
    fn apply(&self, value: usize) -> usize {
        let round = |halves, keys| self.two_rounds(halves, keys);
        self.join(self.keys.into_iter().fold(self.split(value), round))
    }

    /// As [`Self::apply`]. Each stage is a loop of its own, so that the rounds run on 32-bit lanes.
    fn apply_all(&self, values: &mut [usize]) {
        let (blocks, rest) = values.as_chunks_mut::<LANES>();
        rest.iter_mut()
            .for_each(|value| *value = self.apply(*value));
        vectorize(
            #[inline(always)]
            || {
                for values in blocks.chunks_mut(BLOCKS).map(<[_]>::as_flattened_mut) {
                    let (mut high, mut low) = ([0; BLOCKS * LANES], [0; BLOCKS * LANES]);
                    for (&value, (high, low)) in zip(&*values, zip(&mut high, &mut low)) {
                        (*high, *low) = self.split(value);
                    }
                    for keys in self.keys {
                        for (high, low) in zip(&mut high[..values.len()], &mut low) {
                            (*high, *low) = self.two_rounds((*high, *low), keys);
                        }
                    }
                    for (value, (&high, &low)) in zip(values, zip(&high, &low)) {
                        *value = self.join((high, low));
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn split(&self, value: usize) -> (u32, u32) {
        let low = value as u32 & (u32::MAX >> (32 - self.low_bits));
        ((value as u64 >> self.low_bits) as u32, low)
    }

    #[inline(always)]
    fn join(&self, (high, low): (u32, u32)) -> usize {
        (u64::from(high) << self.low_bits | u64::from(low)) as usize
    }

    #[inline(always)]
    fn two_rounds(&self, (high, low): (u32, u32), [first, second]: [u32; 2]) -> (u32, u32) {
        // A count of 2^32 wraps to 0, and the arithmetic below wraps with it.
        let (count, most) = (self.high_count as u32, (self.high_count - 1) as u32);
        let step = ((u64::from(hash(low, first)) * u64::from(most)) >> 32) as u32;
        let wrap = if high < step { count } else { 0 };
        let high = high.wrapping_sub(step).wrapping_add(wrap);
        (high, low ^ hash(high, second) >> (32 - self.low_bits))
    }

    /// Follows the cycle of `index` until it is back inside `0..len`.
    #[inline(always)]
    fn walk(&self, mut index: usize, len: usize) -> usize {
        while index >= len {
            index = self.apply(index);
        }
        index
    }
}

/// A keyed hash whose high bits are well mixed.
#[inline(always)]
fn hash(half: u32, key: u32) -> u32 {
    let mixed = (half ^ key).wrapping_mul(0x9e37_79b1);
    (mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b)
}
