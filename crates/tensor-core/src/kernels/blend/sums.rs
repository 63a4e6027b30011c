//! Adding models to a running sum.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::kernels::math::Real;

#[simd]
pub(super) fn add_columns<S: Simd, F: Real>(
    _: S,
    sums: &mut [f64],
    columns: &[&[F]],
    weights: &[f64],
) {
    assert!(columns.len() == weights.len() && columns.iter().all(|c| c.len() == sums.len()));
    let (groups, last_columns) = columns.as_chunks::<4>();
    let (factors, last_weights) = weights.as_chunks::<4>();
    for (&[a, b, c, d], &[p, q, r, s]) in groups.iter().zip(factors) {
        for ((((sum, a), b), c), d) in sums.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *sum = *sum + p * a.to_f64() + q * b.to_f64() + r * c.to_f64() + s * d.to_f64();
        }
    }
    for (&column, &weight) in last_columns.iter().zip(last_weights) {
        for (sum, value) in sums.iter_mut().zip(column) {
            *sum += weight * value.to_f64();
        }
    }
}

#[simd]
pub(super) fn mix<S: Simd, F: Real, T: Real>(
    _: S,
    out: &mut [T],
    sums: &[f64],
    values: &[F],
    [weight, total]: [f64; 2],
) {
    assert!(out.len() == sums.len() && out.len() == values.len());
    let scale = total.recip();
    for ((out, sum), value) in out.iter_mut().zip(sums).zip(values) {
        let sum = sum + weight * value.to_f64();
        // A reciprocal could take a probability past 1, but by less than an `f32` can show.
        *out = T::from_f64(if size_of::<T>() == 4 {
            sum * scale
        } else {
            sum / total
        });
    }
}
