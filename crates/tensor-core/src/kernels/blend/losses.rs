//! The loss of a running blend with each of many candidates added to it.

use std::f64::consts::LN_2;

use fearless_simd::{f64x8, prelude::*, u64x8};
use fearless_simd_macros::simd;

use super::{LANES, padded, widen};
use crate::kernels::math::{Real, ln_normal};
use crate::memory::prefetch;

/// Where [`Loss::Log`] clips a probability.
pub const SMALLEST_PROBABILITY: f64 = 1e-15;
/// This many clipped probabilities multiply to at least 1e-240, which is still a normal `f64`.
const FACTORS: usize = 16;
/// Columns that go through a loop together, and share its loads of the offsets and weights.
const TOGETHER: usize = 4;

/// A function of an offset `a` and a scaled prediction `b`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    /// `-ln(a + b)`, for a probability `a + b` that is clipped at [`SMALLEST_PROBABILITY`].
    Log,
    /// `|a + b|`.
    Absolute,
    /// `(a + b)^2`.
    Square,
    /// `a + b`.
    Signed,
    /// `a * b`.
    Product,
}

#[derive(Clone, Copy)]
pub(super) struct Blend<'a> {
    pub offsets: &'a [f64],
    pub step: f64,
    pub weights: Option<&'a [f64]>,
}

#[simd]
pub(super) fn totals<S: Simd, F: Real>(
    simd: S,
    loss: Loss,
    blend: Blend<'_>,
    columns: &[&[F]],
) -> Vec<f64> {
    let len = blend.offsets.len();
    assert!(columns.iter().all(|column| column.len() == len));
    assert!(blend.weights.is_none_or(|weights| weights.len() == len));
    let mut totals = Vec::with_capacity(columns.len());
    let (groups, rest) = columns.as_chunks::<TOGETHER>();
    for (index, &group) in groups.iter().enumerate() {
        let next = groups.get(index + 1).unwrap_or(&group);
        totals.extend(group_totals(simd, loss, blend, group, *next));
    }
    for &column in rest {
        totals.extend(group_totals(simd, loss, blend, [column], [column]));
    }
    totals
}

/// The `next` columns are fetched meanwhile, since each starts a new stream from memory.
#[simd]
fn group_totals<S: Simd, F: Real, const N: usize>(
    simd: S,
    loss: Loss,
    blend: Blend<'_>,
    columns: [&[F]; N],
    next: [&[F]; N],
) -> [f64; N] {
    let step = f64x8::splat(simd, blend.step);
    macro_rules! sum {
        ($harmless:literal, |$offset:ident, $value:ident| $term:expr) => {
            sum(
                simd,
                blend,
                columns,
                next,
                $harmless,
                #[inline(always)]
                |$offset, $value| $term,
            )
        };
    }
    match loss {
        Loss::Log if blend.weights.is_none() => log_of_product(simd, blend, columns, next),
        Loss::Log => sum!(1.0, |a, b| -ln_normal(
            b.mul_add(step, a).max(SMALLEST_PROBABILITY)
        )),
        Loss::Absolute => sum!(0.0, |a, b| b.mul_add(step, a).abs()),
        Loss::Square => sum!(0.0, |a, b| b.mul_add(step, a) * b.mul_add(step, a)),
        Loss::Signed => sum!(0.0, |a, b| b.mul_add(step, a)),
        Loss::Product => sum!(0.0, |a, b| a * b).map(|total| total * blend.step),
    }
}

/// `harmless` is an offset whose term is 0 beside a prediction of 0.
#[inline(always)]
fn sum<S: Simd, F: Real, const N: usize>(
    simd: S,
    blend: Blend<'_>,
    columns: [&[F]; N],
    next: [&[F]; N],
    harmless: f64,
    term: impl Fn(f64x8<S>, f64x8<S>) -> f64x8<S>,
) -> [f64; N] {
    let (offsets, last_offsets) = blend.offsets.as_chunks::<LANES>();
    let whole = whole_vectors(columns, offsets.len());
    let mut sums = [f64x8::splat(simd, 0.0); N];
    let mut last_weights = [1.0; LANES];
    if let Some(weights) = blend.weights {
        let (weights, tail) = weights.as_chunks::<LANES>();
        last_weights = padded(tail, 0.0);
        for (at, (offset, weight)) in offsets.iter().zip(weights).enumerate() {
            let (offset, weight) = (widen(simd, offset), widen(simd, weight));
            for n in 0..N {
                prefetch(next[n], at * LANES);
                sums[n] = term(offset, widen(simd, &whole[n][at])).mul_add(weight, sums[n]);
            }
        }
    } else {
        for (at, offset) in offsets.iter().enumerate() {
            let offset = widen(simd, offset);
            for n in 0..N {
                prefetch(next[n], at * LANES);
                sums[n] += term(offset, widen(simd, &whole[n][at]));
            }
        }
    }
    let offset = widen(simd, &padded(last_offsets, harmless));
    let mut totals = [0.0; N];
    for n in 0..N {
        let last = term(offset, last_vector(simd, columns[n])) * widen(simd, &last_weights);
        totals[n] = (sums[n] + last).reduce_sum();
    }
    totals
}

/// Multiplies the probabilities, moving the exponents aside before they can underflow, and takes
/// one logarithm at the end.
#[inline(always)]
fn log_of_product<S: Simd, F: Real, const N: usize>(
    simd: S,
    blend: Blend<'_>,
    columns: [&[F]; N],
    next: [&[F]; N],
) -> [f64; N] {
    let (offsets, last_offsets) = blend.offsets.as_chunks::<LANES>();
    let whole = whole_vectors(columns, offsets.len());
    let one = f64x8::splat(simd, 1.0);
    let mut products = [one; N];
    let mut halvings = [u64x8::splat(simd, 0); N];
    for start in (0..offsets.len()).step_by(FACTORS) {
        for at in start..offsets.len().min(start + FACTORS) {
            let offset = widen(simd, &offsets[at]);
            for n in 0..N {
                prefetch(next[n], at * LANES);
                let blended = widen(simd, &whole[n][at]).mul_add(blend.step, offset);
                products[n] *= blended.max(SMALLEST_PROBABILITY);
            }
        }
        for n in 0..N {
            // Leaves the product in (1/2, 1], so that nothing cancels when the loss is tiny.
            let below_one = (one.to_bits() - products[n].min(one).to_bits()) >> 52;
            halvings[n] += below_one;
            products[n] = f64x8::from_bits(products[n].to_bits() + (below_one << 52));
        }
    }
    let offset = widen(simd, &padded(last_offsets, 1.0));
    let mut totals = [0.0; N];
    for n in 0..N {
        let last = last_vector(simd, columns[n]).mul_add(blend.step, offset);
        let product = (products[n] * last.max(SMALLEST_PROBABILITY)).reduce_product();
        totals[n] = halvings[n].reduce_sum() as f64 * LN_2 - product.ln();
    }
    totals
}

/// Cutting every column to one known length takes the bounds checks out of the loops.
#[inline(always)]
fn whole_vectors<F, const N: usize>(columns: [&[F]; N], count: usize) -> [&[[F; LANES]]; N] {
    let mut whole: [&[[F; LANES]]; N] = [&[]; N];
    for n in 0..N {
        whole[n] = &columns[n].as_chunks().0[..count];
    }
    whole
}

#[inline(always)]
fn last_vector<S: Simd, F: Real>(simd: S, column: &[F]) -> f64x8<S> {
    widen(simd, &padded(column.as_chunks::<LANES>().1, F::ZERO))
}
