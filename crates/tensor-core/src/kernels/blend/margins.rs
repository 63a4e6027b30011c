//! Which of many candidates would get a row right.

use fearless_simd::{dispatch, f32x8, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::LANES;
use crate::simd::level;

/// Adds `weight` to `totals[i]` if `margins[start + i] > threshold` for every `(start, threshold)`
/// of `hurdles`.
pub fn add_where_all_above(
    totals: &mut [f64],
    margins: &[f32],
    hurdles: &[(usize, f32)],
    weight: f64,
) {
    dispatch!(level(), simd => add(simd, totals, margins, hurdles, weight));
}

#[simd]
fn add<S: Simd>(
    simd: S,
    totals: &mut [f64],
    margins: &[f32],
    hurdles: &[(usize, f32)],
    weight: f64,
) {
    let [zero, one] = [0.0, 1.0].map(|value| f32x8::splat(simd, value));
    let (whole, tail) = totals.as_chunks_mut::<LANES>();
    for (at, totals) in (0..).step_by(LANES).zip(whole.iter_mut()) {
        let mut cleared = one;
        for &(start, threshold) in hurdles {
            let margins = f32x8::from_slice(simd, &margins[start + at..start + at + LANES]);
            cleared = margins.simd_gt(threshold).select(cleared, zero);
        }
        let (low, high) = cleared.widen();
        let totals_before = f64x8::load_array(simd, *totals);
        low.combine(high)
            .mul_add(weight, totals_before)
            .store_array(totals);
    }
    for (at, total) in (whole.len() * LANES..).zip(tail) {
        let clears = |&(start, threshold): &(usize, f32)| margins[start + at] > threshold;
        *total += weight
            * f64::from(
                hurdles
                    .iter()
                    .fold(true, |all, hurdle| all & clears(hurdle)),
            );
    }
}
