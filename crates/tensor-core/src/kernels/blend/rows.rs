//! Checking rows of predictions, and turning logits into probabilities.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::kernels::math::{Lanes, Real, exp_nonpositive};

#[simd]
pub(super) fn first_unnormalized<S: Simd, F: Real>(
    simd: S,
    values: &[F],
    width: usize,
    slack: f64,
) -> Option<(usize, f64)> {
    for (row, start) in (0..values.len()).step_by(width).enumerate() {
        let sum = row_sum(simd, &values[start..], width).to_f64();
        if (sum - 1.0).abs() > slack {
            return Some((row, sum));
        }
    }
    None
}

// A function passed by name would be called through a shim, which is not inlined.
#[allow(clippy::redundant_closure)]
#[simd]
pub(super) fn to_probabilities<S: Simd, F: Real>(simd: S, values: &mut [F], width: usize) {
    if width == 1 {
        return map(
            simd,
            values,
            #[inline(always)]
            |x| sigmoid(x),
        );
    }
    // A stretch of rows goes through each step together, so that narrow rows fill the vectors.
    const ROWS: usize = 64;
    let mut factors = [F::ZERO; ROWS];
    for values in values.chunks_mut(ROWS.min(4096usize.div_ceil(width)) * width) {
        for (highest, start) in factors.iter_mut().zip((0..values.len()).step_by(width)) {
            let lowest = F::from_f64(f64::NEG_INFINITY);
            *highest = fold_row(
                simd,
                &values[start..],
                width,
                lowest,
                #[inline(always)]
                |a, b| a.max(b),
            )
            .reduce_max();
        }
        for (row, &highest) in values.chunks_exact_mut(width).zip(&factors) {
            row.iter_mut().for_each(|value| *value -= highest);
        }
        map(
            simd,
            values,
            #[inline(always)]
            |x| exp_nonpositive(x),
        );
        for (scale, start) in factors.iter_mut().zip((0..values.len()).step_by(width)) {
            *scale = F::from_f64(row_sum(simd, &values[start..], width).to_f64().recip());
        }
        for (row, &scale) in values.chunks_exact_mut(width).zip(&factors) {
            row.iter_mut().for_each(|value| *value *= scale);
        }
    }
}

#[inline(always)]
fn sigmoid<S: Simd, V: Lanes<S>>(logit: V) -> V {
    let (small, one) = (exp_nonpositive(-logit.abs()), logit.constant(1.0));
    logit.is_sign_negative().select(small, one) / (one + small)
}

#[inline(always)]
fn map<S: Simd, F: Real>(
    simd: S,
    values: &mut [F],
    function: impl Fn(F::Native<S>) -> F::Native<S>,
) {
    let mut chunks = values.chunks_exact_mut(F::Native::<S>::LEN);
    for chunk in &mut chunks {
        function(SimdBase::from_slice(simd, chunk)).store_slice(chunk);
    }
    let tail = chunks.into_remainder();
    let last = function(load_short(simd, tail));
    tail.copy_from_slice(&last.as_slice()[..tail.len()]);
}

#[inline(always)]
fn row_sum<S: Simd, F: Real>(simd: S, values: &[F], width: usize) -> F {
    fold_row(
        simd,
        values,
        width,
        F::ZERO,
        #[inline(always)]
        |a, b| a + b,
    )
    .reduce_sum()
}

/// Folds the first `width` of `values` lane by lane. The rest let the last load be a whole one.
#[inline(always)]
fn fold_row<S: Simd, F: Real>(
    simd: S,
    values: &[F],
    width: usize,
    neutral: F,
    fold: impl Fn(F::Native<S>, F::Native<S>) -> F::Native<S>,
) -> F::Native<S> {
    let lanes = F::Native::<S>::LEN;
    let whole = width - width % lanes;
    let last = match values.get(whole..whole + lanes) {
        Some(last) => SimdBase::from_slice(simd, last),
        None => load_short(simd, &values[whole..]),
    };
    let positions = F::Native::<S>::from_fn(simd, |lane| F::from_f64(lane as f64));
    let in_row = positions.simd_lt(positions.constant((width % lanes) as f64));
    let mut folded = in_row.select(last, SimdBase::splat(simd, neutral));
    for chunk in values[..whole].chunks_exact(lanes) {
        folded = fold(folded, SimdBase::from_slice(simd, chunk));
    }
    folded
}

#[inline(always)]
fn load_short<S: Simd, F: Real>(simd: S, values: &[F]) -> F::Native<S> {
    SimdBase::from_fn(simd, |lane| values.get(lane).copied().unwrap_or(F::ZERO))
}
