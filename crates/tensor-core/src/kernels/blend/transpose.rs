//! Turning lines of values on their side.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use std::ops::Range;

use crate::memory::prefetch;

/// How many lines ahead the values are fetched.
const AHEAD: usize = 16;

/// `V` has four lanes.
#[simd]
pub(super) fn transpose<S: Simd, V: SimdBase<S>>(
    simd: S,
    lines: &[&[V::Element]],
    columns: Range<usize>,
    out: &mut [V::Element],
    stride: usize,
) {
    let (len, width) = (lines.len(), columns.len());
    if len < 4 || width < 4 {
        for (column, out) in columns.zip(out.chunks_mut(stride)) {
            for (out, line) in out[..len].iter_mut().zip(lines) {
                *out = line[column];
            }
        }
        return;
    }
    // The last tile in each direction overlaps the one before it.
    for top in (0..len).step_by(4) {
        let top = top.min(len - 4);
        for later in lines.get(top + AHEAD..top + AHEAD + 4).unwrap_or(&[]) {
            prefetch(later, columns.start);
            prefetch(later, columns.end - 1);
        }
        let mut four = [lines[top], lines[top + 1], lines[top + 2], lines[top + 3]];
        for line in &mut four {
            *line = &line[columns.start..][..width];
        }
        for left in (0..width).step_by(4) {
            let left = left.min(width - 4);
            let a = V::from_slice(simd, &four[0][left..left + 4]);
            let b = V::from_slice(simd, &four[1][left..left + 4]);
            let c = V::from_slice(simd, &four[2][left..left + 4]);
            let d = V::from_slice(simd, &four[3][left..left + 4]);
            let ((low, high), (other_low, other_high)) = (a.interleave(c), b.interleave(d));
            let ((a, b), (c, d)) = (low.interleave(other_low), high.interleave(other_high));
            for (index, column) in [a, b, c, d].into_iter().enumerate() {
                let at = (left + index) * stride + top;
                column.store_slice(&mut out[at..at + 4]);
            }
        }
    }
}
