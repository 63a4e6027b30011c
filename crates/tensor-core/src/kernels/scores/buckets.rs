//! One pass of a distribution sort, shared by sorting and pair counting.

use std::ops::Range;

use crate::memory::prefetch;
use crate::{Error, parallel};

/// Rows whose cells are worked out at a time, within the nearest cache.
const CHUNK: usize = 1024;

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

/// The number of bits in `value`.
#[inline(always)]
pub(super) fn bits(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

#[inline(never)]
pub(super) fn count(cells: &[u32], counts: &mut [u32]) {
    let (lines, rest) = cells.as_chunks::<4>();
    for line in lines {
        line.iter().for_each(|&cell| counts[cell as usize] += 1);
    }
    rest.iter().for_each(|&cell| counts[cell as usize] += 1);
}

/// Turns the size of each cell into its start, and lists the ranges of those above `crowd`.
#[inline(never)]
pub(super) fn accumulate(counts: &mut [u32], crowd: u32) -> Vec<Range<usize>> {
    let (mut total, mut crowded) = (0, Vec::new());
    let mut step = |slot: &mut u32| {
        let size = std::mem::replace(slot, total);
        if size > crowd {
            note(&mut crowded, total as usize..(total + size) as usize);
        }
        total += size;
    };
    let (lines, rest) = counts.as_chunks_mut::<4>();
    lines
        .iter_mut()
        .for_each(|line| line.iter_mut().for_each(&mut step));
    rest.iter_mut().for_each(step);
    crowded
}

#[cold]
fn note(crowded: &mut Vec<Range<usize>>, range: Range<usize>) {
    crowded.push(range);
}

/// Writes each item to the `next` place of its cell, which so moves from its start to its end.
#[inline(never)]
pub(super) fn scatter<T: Copy>(items: &[T], cells: &[u32], next: &mut [u32], out: &mut [T]) {
    // Stores that miss the cache wait in line, unless their memory was asked for ahead.
    const AHEAD: usize = 16;
    let cells = &cells[..items.len()];
    let early = if size_of_val(out) > 1 << 17 {
        items.len().saturating_sub(AHEAD)
    } else {
        0
    };
    let mut place = {
        #[inline(always)]
        |item: T, cell: u32, later: Option<u32>| {
            if let Some(later) = later {
                prefetch(out, next[later as usize] as usize);
            }
            let slot = next[cell as usize];
            next[cell as usize] = slot + 1;
            out[slot as usize] = item;
        }
    };
    for ((&item, &cell), &later) in items[..early]
        .iter()
        .zip(cells)
        .zip(cells.get(AHEAD..).unwrap_or_default())
    {
        place(item, cell, Some(later));
    }
    for (&item, &cell) in items[early..].iter().zip(&cells[early..]) {
        place(item, cell, None);
    }
}

/// Writes the cells and the items of the rows from some first one on.
pub(super) type Source<'a, T> = dyn Fn(usize, &mut [u32], &mut [T]) + Sync + 'a;

/// A large input in stripes, each of which one thread put in the order of its cells.
pub(super) struct Spread<T> {
    items: Vec<T>,
    stripe: usize,
    /// For each stripe, where each cell ends.
    ends: Vec<Vec<u32>>,
}

impl<T: Copy + Default + Send + Sync> Spread<T> {
    /// Overwrites `items` with as many rows of `source`, whose cells are below `len`.
    pub fn new(mut items: Vec<T>, stripe: usize, len: usize, source: &Source<'_, T>) -> Self {
        let ends = parallel::map(items.chunks_mut(stripe).enumerate(), |(index, out)| {
            let (rows, mut next) = (out.len(), vec![0; len]);
            let (mut cells, mut items) = (
                vec![0; rows.min(CHUNK)],
                vec![T::default(); rows.min(CHUNK)],
            );
            let mut read = |visit: &mut dyn FnMut(&[u32], &[T])| {
                for first in (0..rows).step_by(CHUNK) {
                    let (cells, items) = (
                        &mut cells[..CHUNK.min(rows - first)],
                        &mut items[..CHUNK.min(rows - first)],
                    );
                    source(index * stripe + first, cells, items);
                    visit(cells, items);
                }
            };
            read(&mut |cells, _| count(cells, &mut next));
            accumulate(&mut next, u32::MAX);
            read(&mut |cells, items| scatter(items, cells, &mut next, out));
            next
        });
        Self {
            items,
            stripe,
            ends,
        }
    }

    /// How many items lie in the cells before `cell`.
    pub fn before(&self, cell: usize) -> usize {
        cell.checked_sub(1).map_or(0, |last| {
            self.ends.iter().map(|ends| ends[last] as usize).sum()
        })
    }

    /// The items of a cell, stripe by stripe.
    pub fn pieces(&self, cell: usize) -> impl Iterator<Item = &[T]> + Clone {
        self.items
            .chunks(self.stripe)
            .zip(&self.ends)
            .map(move |(items, ends)| {
                &items
                    [cell.checked_sub(1).map_or(0, |last| ends[last] as usize)..ends[cell] as usize]
            })
    }

    /// Calls `visit` with the first cell and the sizes of each pair of `cells` that is not empty.
    pub fn for_buckets(&self, cells: Range<usize>, mut visit: impl FnMut(usize, [usize; 2])) {
        let mut start = self.before(cells.start);
        for first in cells.clone().step_by(64) {
            let last = cells.end.min(first + 64);
            if self.before(last) == start {
                continue;
            }
            for cell in (first..last).step_by(2) {
                let [middle, end] = [self.before(cell + 1), self.before(cell + 2)];
                if end > start {
                    visit(cell, [middle - start, end - middle]);
                }
                start = end;
            }
        }
    }

    /// Runs of buckets, each `width` cells, that are worth a task.
    pub fn tasks(&self, width: usize) -> Vec<Range<usize>> {
        let (size, buckets) = (
            (self.items.len() / 64).max(1 << 14),
            self.ends[0].len() / width,
        );
        let (mut tasks, mut start) = (Vec::new(), 0);
        while start < buckets {
            let (goal, mut low, mut high) = (self.before(start * width) + size, start + 1, buckets);
            while low < high {
                let middle = low.midpoint(high);
                (low, high) = if self.before(middle * width) < goal {
                    (middle + 1, high)
                } else {
                    (low, middle)
                };
            }
            tasks.push(start * width..low * width);
            start = low;
        }
        tasks
    }
}
