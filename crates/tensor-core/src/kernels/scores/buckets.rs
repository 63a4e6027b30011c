//! One pass of a radix sort from the top bits down, shared by sorting and pair counting.

use std::ops::Range;

use crate::parallel;

/// Items that one thread spreads at a time, within its own cache.
pub(super) const PART: usize = 1 << 17;

/// Cuts a range of keys into buckets of equal width.
#[derive(Clone, Copy)]
pub(super) struct Buckets {
    low: i64,
    shift: u32,
    pub(super) len: usize,
}

impl Buckets {
    /// At most `most` buckets, rounded up to a power of two, and at least two unless the keys are
    /// all the same.
    #[inline(always)]
    pub(super) fn new([low, high]: [i64; 2], most: usize) -> Self {
        let span = high.abs_diff(low);
        let bits = most.max(2).next_power_of_two().ilog2();
        let shift = (64 - span.leading_zeros()).saturating_sub(bits);
        Self {
            low,
            shift,
            len: (span >> shift) as usize + 1,
        }
    }

    #[inline(always)]
    pub(super) fn of(self, key: i64) -> usize {
        (key.wrapping_sub(self.low) as u64 >> self.shift) as usize
    }
}

/// The lowest and the highest key.
#[inline(always)]
pub(super) fn extremes<K: Copy + Ord + Into<i64>>(mut keys: impl Iterator<Item = K>) -> [i64; 2] {
    let Some(first) = keys.next() else {
        return [0, 0];
    };
    let (low, high) = keys.fold((first, first), |(low, high), key| {
        (low.min(key), high.max(key))
    });
    [low.into(), high.into()]
}

/// How many items go to each cell.
#[inline(always)]
pub(super) fn count<T>(items: impl Iterator<Item = (usize, T)>, cells: usize) -> Vec<usize> {
    let mut counts = vec![0; cells];
    items.for_each(|(cell, _)| counts[cell] += 1);
    counts
}

/// Writes items to `out` in the order of their cells, and returns where each cell ends.
#[inline(always)]
pub(super) fn scatter<T>(
    items: impl Iterator<Item = (usize, T)> + Clone,
    cells: usize,
    out: &mut [T],
) -> Vec<usize> {
    let (mut next, mut total) = (count(items.clone(), cells), 0);
    for slot in &mut next {
        (*slot, total) = (total, total + *slot);
    }
    items.for_each(|(cell, item)| {
        let slot = &mut next[cell];
        out[*slot] = item;
        *slot += 1;
    });
    next
}

/// A large input, each [`PART`] of which is in the order of its cells.
pub(super) struct Spread<T> {
    items: Vec<T>,
    ends: Vec<Vec<usize>>,
    /// The size of each cell, over all parts.
    pub(super) sizes: Vec<usize>,
}

impl<T: Copy + Send> Spread<T> {
    /// `spread` [scatters](scatter) one range of the input into that range of `items`.
    pub(super) fn new(
        mut items: Vec<T>,
        spread: impl Fn(Range<usize>, &mut [T]) -> Vec<usize> + Sync,
    ) -> Self {
        let ends = parallel::map(items.chunks_mut(PART).enumerate(), |(part, out)| {
            spread(part * PART..part * PART + out.len(), out)
        });
        let mut sizes = vec![0; ends[0].len()];
        for ends in &ends {
            for (cell, size) in sizes.iter_mut().enumerate() {
                *size += span(ends, cell).len();
            }
        }
        Self { items, ends, sizes }
    }

    /// Copies one cell of every part into `out`.
    pub(super) fn gather(&self, cell: usize, mut out: &mut [T]) {
        if out.is_empty() {
            return;
        }
        for (items, ends) in self.items.chunks(PART).zip(&self.ends) {
            let items = &items[span(ends, cell)];
            let (head, rest) = out.split_at_mut(items.len());
            head.copy_from_slice(items);
            out = rest;
        }
    }

    /// Runs of buckets, each `width` cells, that are worth a task.
    pub(super) fn tasks(&self, width: usize) -> Vec<Range<usize>> {
        let (mut tasks, mut start, mut size) = (Vec::new(), 0, 0);
        for (bucket, cells) in self.sizes.chunks(width).enumerate() {
            size += cells.iter().sum::<usize>();
            if size >= PART / 4 || (bucket + 1) * width == self.sizes.len() {
                tasks.push(start * width..(bucket + 1) * width);
                (start, size) = (bucket + 1, 0);
            }
        }
        tasks
    }
}

/// Where a cell lies, given where each one ends.
#[inline(always)]
pub(super) fn span(ends: &[usize], cell: usize) -> Range<usize> {
    cell.checked_sub(1).map_or(0, |before| ends[before])..ends[cell]
}
