//! Adding one model to a running sum.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{LANES, padded, widen};
use crate::kernels::math::{Real, ln_normal};

#[simd]
pub(super) fn add_scaled<S: Simd, F: Real>(_: S, sums: &mut [f64], values: &[F], weight: f64) {
    assert_eq!(sums.len(), values.len());
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += weight * value.to_f64();
    }
}

#[simd]
pub(super) fn add_scaled_ln<S: Simd, F: Real>(
    simd: S,
    sums: &mut [f64],
    values: &[F],
    weight: f64,
    floor: f64,
) {
    assert_eq!(sums.len(), values.len());
    let (sums, last_sums) = sums.as_chunks_mut::<LANES>();
    let (values, last_values) = values.as_chunks::<LANES>();
    for (sums, values) in sums.iter_mut().zip(values) {
        let terms = ln_normal(widen(simd, values).max(floor)) * weight;
        (widen(simd, sums) + terms).store_array(sums);
    }
    let terms = ln_normal(widen(simd, &padded(last_values, F::ONE)).max(floor)) * weight;
    for (sum, term) in last_sums.iter_mut().zip(terms.to_array()) {
        *sum += term;
    }
}
