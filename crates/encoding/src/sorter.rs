//! Putting the columns of a sparse row in order.

use batchwise_tensor_core::simd::vectorize;

/// Up to this length, comparing all pairs in vectors is quicker than sorting with branches.
const LONGEST_RANKED: usize = 64;
/// The columns that are ranked together.
const GROUP: usize = 8;

/// Buffers for sorting one row after another.
#[derive(Debug, Default)]
pub(crate) struct Sorter {
    keys: Vec<u64>,
}

impl Sorter {
    /// Each of `columns`, of which there are fewer than 2^32, above its position, rising.
    pub fn sort(&mut self, columns: &[u32]) -> &[u64] {
        let key = |at: usize| u64::from(columns[at]) << 32 | at as u64;
        self.keys.clear();
        if columns.len() < 2 || columns.len() > LONGEST_RANKED {
            self.keys.extend((0..columns.len()).map(key));
            self.keys.sort_unstable();
            return &self.keys;
        }
        self.keys.resize(columns.len(), 0);
        let keys = &mut self.keys[..];
        vectorize(
            #[inline(always)]
            || {
                for first in (0..columns.len()).step_by(GROUP) {
                    let ranks = ranks(columns, first);
                    for (at, rank) in (first..columns.len()).zip(ranks) {
                        keys[rank as usize] = key(at);
                    }
                }
            },
        );
        &self.keys
    }
}

/// For a group of `columns` from `first` on, how many are less, or are equal and come earlier.
#[inline(always)]
fn ranks(columns: &[u32], first: usize) -> [u32; GROUP] {
    let last = columns.len() - 1;
    // Vectors compare signed numbers.
    let signed = |column: u32| (column ^ 1 << 31) as i32;
    let (mut own, mut places) = ([0; GROUP], [0; GROUP]);
    for lane in 0..GROUP {
        own[lane] = signed(columns[last.min(first + lane)]);
        places[lane] = (first + lane) as i32;
    }
    let mut ranks = [0; GROUP];
    for (place, &other) in (0..).zip(columns) {
        for lane in 0..GROUP {
            // An earlier column counts as half a step less. None is `u32::MAX`.
            ranks[lane] +=
                u32::from(signed(other) < own[lane].wrapping_add(i32::from(place < places[lane])));
        }
    }
    ranks
}

#[cfg(test)]
mod tests {
    use batchwise_tensor_core::Seed;
    use batchwise_tensor_core::simd::SimdLevel;

    use super::*;

    #[test]
    fn every_level_and_length_agrees_with_a_plain_sort() {
        let (mut rng, mut sorter) = (Seed::new(1).rng(), Sorter::default());
        for len in (0..35).chain(LONGEST_RANKED - 1..LONGEST_RANKED + 2) {
            for (least, spread) in [(0, 5), (0, u32::MAX), (u32::MAX - 3, 3), ((1 << 31) - 2, 4)] {
                let columns =
                    Vec::from_iter((0..len).map(|_| least + rng.below(spread as usize) as u32));
                let keys = columns
                    .iter()
                    .zip(0..)
                    .map(|(&column, at)| u64::from(column) << 32 | at);
                let mut expected = Vec::from_iter(keys);
                expected.sort_unstable();
                for level in SimdLevel::available() {
                    level.run(|| assert_eq!(sorter.sort(&columns), expected));
                }
            }
        }
    }
}
