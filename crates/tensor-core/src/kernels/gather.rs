//! Copying scattered rows into a batch.

use crate::memory::{Writer, prefetch};
use crate::simd::vectorize;

const CACHE_LINE: usize = 64;
/// How far ahead of the copy the loads are asked for. Scattered rows defeat the CPU's own
/// prefetcher, and each would otherwise wait for memory in turn.
const LINES_AHEAD: usize = 64;

/// Writes `row(index)` for each of `indices`. Every row is `width` long.
#[inline]
pub fn gather_rows<'a, T: Copy + 'a>(
    row: impl Fn(usize) -> &'a [T],
    width: usize,
    indices: &[usize],
    out: &mut Writer<'_, T>,
) {
    if width == 1 {
        // These loads are short and independent, so the CPU overlaps them unasked.
        out.map(indices, |&index| row(index)[0]);
        return;
    }
    let per_line = (CACHE_LINE / size_of::<T>().max(1)).max(1);
    let lines = width.div_ceil(per_line).clamp(1, LINES_AHEAD);
    let ahead = (LINES_AHEAD / lines).min(indices.len());
    let warm = |index| {
        let row = row(index);
        (0..lines).for_each(|line| prefetch(row, line * per_line));
        // Rows seldom start on a line, so most reach into one more.
        prefetch(row, (lines * per_line).min(width).wrapping_sub(1));
    };
    vectorize(
        #[inline(always)]
        || {
            indices[..ahead].iter().for_each(|&index| warm(index));
            for (slot, &index) in indices.iter().enumerate() {
                if let Some(&later) = indices.get(slot + ahead) {
                    warm(later);
                }
                out.copy(row(index));
            }
        },
    );
}
