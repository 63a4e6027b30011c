//! The weighted median across columns, at many positions side by side.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::kernels::math::Real;

/// Positions that are sorted together.
const SIDE: usize = 16;

#[simd]
pub(super) fn medians<S: Simd, F: Real>(
    simd: S,
    out: &mut [f64],
    columns: &[&[F]],
    weights: &[f64],
) {
    let count = columns.len();
    assert!(count == weights.len() && columns.iter().all(|column| column.len() == out.len()));
    let half = weights.iter().sum::<f64>() / 2.0;
    // Weights such as sixths do not add up to exactly a half.
    let (nearly, beyond) = (half * (1.0 - 1e-12), half * (1.0 + 1e-12));
    let equal = weights.iter().all(|&weight| weight == weights[0]);
    let mut room = vec![[F::ZERO; SIDE]; 2 * count];
    let (given, sorted) = room.split_at_mut(count);
    for (tile, out) in out.chunks_mut(SIDE).enumerate() {
        for (given, column) in given.iter_mut().zip(columns) {
            match column[tile * SIDE..].first_chunk() {
                Some(values) => *given = *values,
                None => given[..out.len()].copy_from_slice(&column[tile * SIDE..]),
            }
        }
        sorted.copy_from_slice(given);
        sort(simd, sorted);
        let (lower, upper) = if equal {
            (sorted[(count - 1) / 2], sorted[count / 2])
        } else {
            let lower = first_past(given, sorted, weights, nearly);
            let reached = weight_up_to(given, weights, &lower);
            let even = reached
                .iter()
                .fold(false, |any, &weight| any | (weight <= beyond));
            (
                lower,
                if even {
                    first_past(given, sorted, weights, beyond)
                } else {
                    lower
                },
            )
        };
        for ((out, lower), upper) in out.iter_mut().zip(lower).zip(upper) {
            *out = (lower.to_f64() + upper.to_f64()) / 2.0;
        }
    }
}

/// Sorts each lane by Batcher's merge exchange, whose comparisons do not depend on the values.
#[inline(always)]
fn sort<S: Simd, F: Real>(simd: S, rows: &mut [[F; SIDE]]) {
    let (len, top) = (rows.len(), rows.len().next_power_of_two() / 2);
    let mut bit = top;
    while bit > 0 {
        let (mut reach, mut first, mut gap) = (top, 0, bit);
        while gap > 0 {
            let mut low = first;
            while low + gap < len {
                let (below, above) = rows.split_at_mut(low + gap);
                let lanes = F::Native::<S>::LEN;
                for (a, b) in below[low]
                    .chunks_exact_mut(lanes)
                    .zip(above[0].chunks_exact_mut(lanes))
                {
                    let (x, y) = (
                        F::Native::<S>::from_slice(simd, a),
                        F::Native::<S>::from_slice(simd, b),
                    );
                    x.min(y).store_slice(a);
                    x.max(y).store_slice(b);
                }
                // The next position whose `bit` is as it is in `first`.
                low = (((low | bit) + 1) & !bit) | first;
            }
            (gap, reach, first) = (reach - bit, reach / 2, bit);
        }
        bit /= 2;
    }
}

/// In each lane, the lowest value up to which the weights add up to more than `goal`.
#[inline(always)]
fn first_past<F: Real>(
    given: &[[F; SIDE]],
    sorted: &[[F; SIDE]],
    weights: &[f64],
    goal: f64,
) -> [F; SIDE] {
    let (mut starts, mut left, mut values) = ([0; SIDE], sorted.len(), [F::ZERO; SIDE]);
    loop {
        let step = left / 2;
        for lane in 0..SIDE {
            values[lane] = sorted[starts[lane] + step.max(1) - 1][lane];
        }
        if step == 0 {
            return values;
        }
        for (start, weight) in starts.iter_mut().zip(weight_up_to(given, weights, &values)) {
            *start += step * usize::from(weight <= goal);
        }
        left -= step;
    }
}

#[inline(always)]
fn weight_up_to<F: Real>(given: &[[F; SIDE]], weights: &[f64], limits: &[F; SIDE]) -> [f64; SIDE] {
    let mut totals = [0.0; SIDE];
    for (values, &weight) in given.iter().zip(weights) {
        for lane in 0..SIDE {
            totals[lane] += if values[lane].to_f64() <= limits[lane].to_f64() {
                weight
            } else {
                0.0
            };
        }
    }
    totals
}
