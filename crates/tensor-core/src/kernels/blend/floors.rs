//! A lower bound on weighted log loss that takes no logarithm.
//!
//! Where a candidate multiplies a row's probability by `1 + x`, the row gains `ln(1 + x)`, which is
//! at most `x (6 + x) / (6 + 4x)`. The two differ by about `x^4 / 36`, and `x` is small once a
//! blend has a few members.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::SMALLEST_PROBABILITY;
use super::losses::Blend;
use crate::kernels::math::Real;

/// Rows whose terms are added up before their total is widened. It is a multiple of any vector.
const STRETCH: usize = 1024;
/// Far more than `f32` rounding can change that total by, as a share of its terms' sizes.
const ROUNDING: f64 = 4e-5;

#[simd]
pub(super) fn changes<S: Simd, F: Real>(simd: S, blend: Blend<'_>, columns: &[&[F]]) -> Vec<f64> {
    let Blend {
        offsets,
        step,
        weights,
    } = blend;
    let (mut changes, lanes) = (vec![0.0; columns.len()], F::Native::<S>::LEN);
    let stretches = offsets
        .chunks(STRETCH)
        .zip(weights.unwrap_or(&[]).chunks(STRETCH));
    for (start, (offsets, weights)) in (0..).step_by(STRETCH).zip(stretches) {
        // `x` is a candidate's probability times the slope, plus the shift.
        let [mut slopes, mut shifts, mut shares] = [[F::ZERO; STRETCH]; 3];
        let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let (growth, scale) = ((1.0 - step).recip(), total.recip());
        let rows = slopes.iter_mut().zip(&mut shifts).zip(&mut shares);
        for (((slope, shift), share), (&offset, weight)) in rows.zip(offsets.iter().zip(weights)) {
            let clip = |chance: f64| {
                if chance > SMALLEST_PROBABILITY {
                    chance
                } else {
                    SMALLEST_PROBABILITY
                }
            };
            let inverse = clip(offset * growth).recip();
            *slope = F::from_f64(step * inverse);
            *shift = F::from_f64(clip(offset) * inverse - 1.0);
            *share = F::from_f64(weight * scale);
        }
        for (change, column) in changes.iter_mut().zip(columns) {
            let values = column[start..start + offsets.len()].chunks_exact(lanes);
            let mut last = [F::ZERO; 16];
            last[..values.remainder().len()].copy_from_slice(values.remainder());
            let whole = values.len() * lanes;
            let mut gain = F::Native::<S>::splat(simd, F::ZERO);
            let factors = slopes.chunks_exact(lanes).zip(shifts.chunks_exact(lanes));
            for ((values, (slope, shift)), share) in
                values.zip(factors).zip(shares.chunks_exact(lanes))
            {
                gain += term::<S, F>(simd, [values, slope, shift, share]);
            }
            if whole < offsets.len() {
                let range = whole..whole + lanes;
                gain += term::<S, F>(
                    simd,
                    [
                        &last[..lanes],
                        &slopes[range.clone()],
                        &shifts[range.clone()],
                        &shares[range],
                    ],
                );
            }
            // No `x` is below minus the step, so the terms' sizes add up to at most this.
            let gain = gain.reduce_sum().to_f64();
            *change -= total * (gain + ROUNDING * (gain.abs() + 3.0 * step));
        }
    }
    changes
}

#[inline(always)]
fn term<S: Simd, F: Real>(simd: S, [values, slope, shift, share]: [&[F]; 4]) -> F::Native<S> {
    let slope = F::Native::<S>::from_slice(simd, slope);
    let shift = F::Native::<S>::from_slice(simd, shift);
    let x = F::Native::<S>::from_slice(simd, values).mul_add(slope, shift);
    let (four, six) = (
        F::from_f64(4.0),
        F::Native::<S>::splat(simd, F::from_f64(6.0)),
    );
    F::Native::<S>::from_slice(simd, share) * x * (x + six)
        / x.mul_add(F::Native::<S>::splat(simd, four), six)
}
