//! Best-fit decreasing.
//!
//! Rows of one length are placed together, and bins that have been filled alike are kept as one
//! group. So the search costs by the distinct lengths, and each row is only sorted and copied.

use std::ops::Range;

use batchwise_tensor_core::{Ragged, memory};

use crate::Error;
use crate::by_length::ByLength;

/// Neighbouring bins that hold the same lengths so far.
struct Group {
    bins: Range<usize>,
    /// The rows in each bin.
    rows: usize,
    /// The next group with as much free space, as in [`OpenBins::heads`].
    next: usize,
}

/// Each of `bins` takes the next `each` sorted rows, after the `slot` rows that it has.
struct Placement {
    bins: Range<usize>,
    slot: usize,
    each: usize,
}

/// Groups of bins by their free space.
struct OpenBins {
    groups: Vec<Group>,
    /// For each amount of free space, one more than the index of a group that has it, or 0.
    heads: Vec<usize>,
    amounts: BitTree,
}

impl OpenBins {
    fn push(&mut self, free: usize, bins: Range<usize>, rows: usize) {
        self.groups.push(Group {
            bins,
            rows,
            next: self.heads[free],
        });
        self.heads[free] = self.groups.len();
        self.amounts.insert(free);
    }

    /// Takes up to `most` bins of a group that has this free space, and gives their rows too.
    fn take(&mut self, free: usize, most: usize) -> (Range<usize>, usize) {
        let group = &mut self.groups[self.heads[free] - 1];
        let taken = group.bins.start..group.bins.end.min(group.bins.start + most);
        group.bins.start = taken.end;
        if group.bins.is_empty() {
            self.heads[free] = group.next;
            if group.next == 0 {
                self.amounts.remove(free);
            }
        }
        (taken, group.rows)
    }
}

/// The rows of each bin. No row is longer than `capacity`.
pub(super) fn pack(sorted: &ByLength, capacity: usize) -> Result<Ragged<usize>, Error> {
    // A bin that holds everything packs as any larger one does, with smaller tables.
    let tokens = sorted
        .runs
        .iter()
        .map(|(length, rows)| length.saturating_mul(rows.len()));
    let capacity = capacity.min(tokens.fold(0, usize::saturating_add));
    let mut open = OpenBins {
        groups: Vec::with_capacity(2 * sorted.runs.len()),
        heads: memory::zeros(&[capacity + 1])?,
        amounts: BitTree::new(capacity + 1),
    };
    let (mut placements, mut bin_count) = (Vec::with_capacity(2 * sorted.runs.len()), 0);
    for (length, rows) in &sorted.runs {
        let mut left = rows.len();
        while left > 0 {
            let tightest = open.amounts.first_from(*length);
            let free = tightest.unwrap_or(capacity);
            // The tightest bin only gets tighter, so it takes rows until no more fit.
            let (each, most) = match left {
                1 => (1, 1),
                _ => {
                    let each = free.checked_div(*length).map_or(left, |fit| fit.min(left));
                    (each, left / each)
                }
            };
            let (bins, slot) = match tightest {
                Some(free) => open.take(free, most),
                None => {
                    bin_count += most;
                    (bin_count - most..bin_count, 0)
                }
            };
            left -= each * bins.len();
            open.push(free - each * length, bins.clone(), slot + each);
            placements.push(Placement { bins, slot, each });
        }
    }

    let mut offsets: Vec<usize> = memory::zeros(&[bin_count + 1])?;
    for group in &open.groups {
        offsets[1..][group.bins.clone()].fill(group.rows);
    }
    let mut end = 0;
    for offset in &mut offsets {
        end += *offset;
        *offset = end;
    }
    let (mut values, mut rows) = (memory::zeros(&[end])?, sorted.rows.iter());
    for Placement { bins, slot, each } in placements {
        for start in &offsets[bins] {
            for (value, &row) in values[start + slot..][..each].iter_mut().zip(&mut rows) {
                *value = row;
            }
        }
    }
    Ok(Ragged::from_parts(values, offsets)?)
}

/// A set of small numbers. Each level has a bit for each word below it that is not 0.
struct BitTree {
    levels: Vec<Vec<u64>>,
}

impl BitTree {
    fn new(len: usize) -> Self {
        let words = std::iter::successors(Some(len.div_ceil(64)), |&words| {
            (words > 1).then(|| words.div_ceil(64))
        });
        Self {
            levels: words.map(|words| vec![0; words]).collect(),
        }
    }

    fn insert(&mut self, mut number: usize) {
        for level in &mut self.levels {
            level[number / 64] |= 1 << (number % 64);
            number /= 64;
        }
    }

    fn remove(&mut self, mut number: usize) {
        for level in &mut self.levels {
            level[number / 64] &= !(1 << (number % 64));
            number /= 64;
            if level[number] != 0 {
                return;
            }
        }
    }

    /// The least member that is at least `number`.
    fn first_from(&self, mut number: usize) -> Option<usize> {
        for (height, level) in self.levels.iter().enumerate() {
            let rest = level.get(number / 64)? >> (number % 64);
            if rest != 0 {
                let below = self.levels[..height].iter().rev();
                let found = number + rest.trailing_zeros() as usize;
                return Some(below.fold(found, |word, level| {
                    64 * word + level[word].trailing_zeros() as usize
                }));
            }
            number = number / 64 + 1;
        }
        None
    }
}
