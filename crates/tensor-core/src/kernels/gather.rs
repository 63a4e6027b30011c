//! Copying scattered rows into a batch.
//!
//! Scattered rows defeat the CPU's prefetcher, so a plain loop waits for memory at each. Both ways
//! here keep the loads of several rows in flight together.

use crate::Element;
use crate::memory::{Writer, prefetch};
use crate::simd::vectorize;

const CACHE_LINE: usize = 64;
/// Rows up to this many bytes are prefetched whole, this many rows ahead.
const NARROW: usize = 512;
const AHEAD: usize = 16;
/// Rows up to this many bytes are copied this many at once. Longer ones stream well alone.
const WIDE: usize = 16 << 10;
const TOGETHER: usize = 8;

/// Writes `row(index)` for each of `indices`. Every row is `width` long.
#[inline]
pub fn gather_rows<'a, T: Element + 'a>(
    row: impl Fn(usize) -> &'a [T],
    width: usize,
    indices: &[usize],
    out: &mut Writer<'_, T>,
) {
    if width == 1 {
        out.map(indices, |&index| row(index)[0]);
        return;
    }
    let per_line = CACHE_LINE / size_of::<T>();
    if width * size_of::<T>() <= NARROW {
        let warm = |index| {
            let row = row(index);
            // Rows seldom start on a line, so most reach into one more.
            (0..width.div_ceil(per_line)).for_each(|line| prefetch(row, line * per_line));
            prefetch(row, width.wrapping_sub(1));
        };
        indices.iter().take(AHEAD).for_each(|&index| warm(index));
        for (slot, &index) in indices.iter().enumerate() {
            indices
                .get(slot + AHEAD)
                .into_iter()
                .for_each(|&later| warm(later));
            out.copy(row(index));
        }
        return;
    }
    let grouped = if width * size_of::<T>() <= WIDE {
        indices.len() / TOGETHER * TOGETHER
    } else {
        0
    };
    vectorize(
        #[inline(always)]
        || {
            for group in indices[..grouped].as_chunks::<TOGETHER>().0 {
                interleave(group.map(&row), out.fill(TOGETHER * width, T::ZERO));
            }
        },
    );
    for &index in &indices[grouped..] {
        out.copy(row(index));
    }
}

/// Copies a little of each row in turn.
#[inline(always)]
fn interleave<T: Copy>(rows: [&[T]; TOGETHER], out: &mut [T]) {
    let (width, piece) = (out.len() / TOGETHER, 2 * CACHE_LINE / size_of::<T>());
    for number in 0..width.div_ceil(piece) {
        // The last piece overlaps the one before, so that all have a size known in advance.
        let start = (number * piece).min(width - piece);
        for (slot, row) in rows.iter().enumerate() {
            out[slot * width + start..][..piece].copy_from_slice(&row[start..][..piece]);
        }
    }
}
