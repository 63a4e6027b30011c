//! The dot products of every pair of rows.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::kernels::math::Real;

/// The lanes of the widest vector. Rows are fastest when they also start on a multiple of 64 bytes.
pub const GRAM_ALIGNMENT: usize = 16;
/// Twelve sums and four operands fill the sixteen registers of AVX2.
const TILE: [usize; 2] = [4, 3];

#[simd]
pub(super) fn add<S: Simd, F: Real>(simd: S, totals: &mut [f64], block: &[F], width: usize) {
    let rows = block.len() / width;
    assert!(width.is_multiple_of(GRAM_ALIGNMENT) && totals.len() == rows * rows);
    // A tile that overhangs the block repeats the last row, and those sums are dropped.
    let row = |index: usize| &block[index.min(rows - 1) * width..][..width];
    for top in (0..rows).step_by(TILE[0]) {
        let bottom = rows.min(top + TILE[0]);
        let down = std::array::from_fn(|i| row(top + i));
        for left in (0..bottom).step_by(TILE[1]) {
            let sums = tile(simd, down, std::array::from_fn(|j| row(left + j)));
            for (i, sums) in (top..bottom).zip(sums) {
                for (j, sum) in (left..=i).zip(sums) {
                    totals[i * rows + j] += sum.to_f64();
                }
            }
        }
    }
}

#[inline(always)]
fn tile<S: Simd, F: Real>(
    simd: S,
    down: [&[F]; TILE[0]],
    across: [&[F]; TILE[1]],
) -> [[F; TILE[1]]; TILE[0]] {
    let zero = F::Native::<S>::splat(simd, F::ZERO);
    let lanes = F::Native::<S>::LEN;
    let mut sums = [[zero; TILE[1]]; TILE[0]];
    let [a, b, c, d] = down.map(|row| row.chunks_exact(lanes));
    let [x, y, z] = across.map(|row| row.chunks_exact(lanes));
    for ((((((a, b), c), d), x), y), z) in a.zip(b).zip(c).zip(d).zip(x).zip(y).zip(z) {
        let mut across = [zero; TILE[1]];
        for (vector, values) in across.iter_mut().zip([x, y, z]) {
            *vector = SimdBase::from_slice(simd, values);
        }
        for (sums, values) in sums.iter_mut().zip([a, b, c, d]) {
            let down = F::Native::<S>::from_slice(simd, values);
            for (sum, across) in sums.iter_mut().zip(across) {
                *sum = down.mul_add(across, *sum);
            }
        }
    }
    let mut totals = [[F::ZERO; TILE[1]]; TILE[0]];
    for (total, sum) in totals
        .as_flattened_mut()
        .iter_mut()
        .zip(sums.as_flattened())
    {
        *total = sum.reduce_sum();
    }
    totals
}
