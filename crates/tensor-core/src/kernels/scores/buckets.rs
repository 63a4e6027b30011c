//! One pass of a radix sort from the top bits down, shared by sorting and pair counting.

use std::ops::Range;

use crate::{Error, parallel};

/// Items that one thread spreads at a time, within its own cache.
pub(super) const PART: usize = 1 << 16;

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
    pub(super) fn of<K: Into<i64>>(self, key: K) -> u16 {
        let offset = key.into().wrapping_sub(self.low);
        // Narrow keys stay narrow, so that twice as many fit a vector.
        if size_of::<K>() == 4 {
            (offset as u32 >> self.shift) as u16
        } else {
            (offset as u64 >> self.shift) as u16
        }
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

/// Refuses more items than the counters hold.
pub(super) fn check_len<T>(len: usize) -> Result<(), Error> {
    match u32::try_from(len) {
        Ok(_) => Ok(()),
        Err(_) => Err(Error::TooLarge {
            shape: vec![len],
            element_bytes: size_of::<T>(),
        }),
    }
}

/// How many items go to each of `len` cells.
#[inline(never)]
pub(super) fn count(cells: &[u16], len: usize) -> Vec<u32> {
    let mut counts = vec![0; len];
    cells
        .iter()
        .for_each(|&cell| counts[usize::from(cell)] += 1);
    counts
}

/// Writes items to `out` in the order of their cells, and returns where each of `len` cells ends.
#[inline(never)]
pub(super) fn scatter<T: Copy, U>(
    items: &[T],
    convert: impl Fn(T) -> U,
    cells: &[u16],
    len: usize,
    out: &mut [U],
) -> Vec<u32> {
    let (mut ends, mut total) = (count(cells, len), 0);
    let next = &mut ends[..];
    for slot in next.iter_mut() {
        (*slot, total) = (total, total + *slot);
    }
    for (&item, &cell) in items.iter().zip(cells) {
        let slot = next[usize::from(cell)];
        next[usize::from(cell)] = slot + 1;
        out[slot as usize] = convert(item);
    }
    ends
}

/// A large input, each [`PART`] of which is in the order of its cells.
pub(super) struct Spread<T> {
    items: Vec<T>,
    ends: Vec<Vec<u32>>,
    /// The size of each cell, over all parts.
    pub(super) sizes: Vec<usize>,
}

impl<T: Copy + Send> Spread<T> {
    /// `spread` [scatters](scatter) one range of the input into that range of `items`.
    pub(super) fn new(
        mut items: Vec<T>,
        spread: impl Fn(Range<usize>, &mut [T]) -> Vec<u32> + Sync,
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
pub(super) fn span(ends: &[u32], cell: usize) -> Range<usize> {
    cell.checked_sub(1)
        .map_or(0, |before| ends[before] as usize)..ends[cell] as usize
}
