//! Weighted sums of many models' predictions, and their losses.

mod gram;
mod losses;
mod margins;
mod ranks;
mod rows;
mod sums;
#[cfg(test)]
mod tests;

use fearless_simd::{dispatch, f64x8, prelude::*};

pub use gram::GRAM_ALIGNMENT;
pub use losses::{Loss, SMALLEST_PROBABILITY};
pub use margins::{Hurdle, add_where_cleared};
pub use ranks::{RankBuffers, Side};

use super::math::Real;
use super::scores::Reals;
use crate::simd::level;

/// `f32` or `f64`, with the kernels that read predictions of that type. They are methods so that
/// each is compiled once, in this crate.
pub trait Precision: Real {
    /// The values as the [`scores`](super::scores) kernels take them.
    fn reals(values: &[Self]) -> Reals<'_>;

    /// Adds `weight * value` to each sum.
    fn add_scaled(sums: &mut [f64], values: &[Self], weight: f64);

    /// Adds `weight * ln(max(value, floor))` to each sum. `floor` is positive and normal.
    fn add_scaled_ln(sums: &mut [f64], values: &[Self], weight: f64, floor: f64);

    /// For each column, the sum over `i` of `weights[i] * loss(offsets[i], step * column[i])`.
    ///
    /// The arithmetic is `f64`, and equal columns get equal totals.
    fn total_losses(
        loss: Loss,
        offsets: &[f64],
        step: f64,
        columns: &[&[Self]],
        weights: Option<&[f64]>,
    ) -> Vec<f64>;

    /// Adds the dot product of rows `i` and `j <= i` of `block` to `totals[i * rows + j]`.
    ///
    /// Rows are `width` long, a multiple of [`GRAM_ALIGNMENT`]. A product is summed in `Self`, so
    /// long `f32` rows should come a few hundred elements at a time.
    fn add_gram(totals: &mut [f64], block: &[Self], width: usize);

    /// The weight of the pairs, of one score from each side, in which the `held` one is lower. A
    /// tie counts half. It is fastest when `held` is the shorter, which must be below 2^32 long.
    fn pairs_below(
        held: Side<'_, Self>,
        asking: Side<'_, Self>,
        buffers: &mut RankBuffers<Self>,
    ) -> f64;

    /// Turns rows of logits into probabilities: by the sigmoid if `width` is 1, and otherwise by
    /// the softmax.
    fn to_probabilities(logits: &mut [Self], width: usize);

    /// The position of the first value that is NaN or outside `low..=high`.
    fn first_outside(values: &[Self], low: f64, high: f64) -> Option<usize> {
        if Self::reals(values).all_within(low, high) {
            return None;
        }
        values
            .iter()
            .position(|value| !(low..=high).contains(&value.to_f64()))
    }

    /// The first row whose sum is further than `slack` from 1, and that sum.
    fn first_unnormalized(values: &[Self], width: usize, slack: f64) -> Option<(usize, f64)>;
}

macro_rules! precision {
    ($($type:ty: $variant:ident),*) => {$(
        impl Precision for $type {
            fn reals(values: &[Self]) -> Reals<'_> {
                Reals::$variant(values)
            }

            fn add_scaled(sums: &mut [f64], values: &[Self], weight: f64) {
                dispatch!(level(), simd => sums::add_scaled(simd, sums, values, weight))
            }

            fn add_scaled_ln(sums: &mut [f64], values: &[Self], weight: f64, floor: f64) {
                dispatch!(level(), simd => sums::add_scaled_ln(simd, sums, values, weight, floor))
            }

            fn total_losses(
                loss: Loss,
                offsets: &[f64],
                step: f64,
                columns: &[&[Self]],
                weights: Option<&[f64]>,
            ) -> Vec<f64> {
                let blend = losses::Blend { offsets, step, weights };
                dispatch!(level(), simd => losses::totals(simd, loss, blend, columns))
            }

            fn add_gram(totals: &mut [f64], block: &[Self], width: usize) {
                dispatch!(level(), simd => gram::add(simd, totals, block, width))
            }

            fn pairs_below(
                held: Side<'_, Self>,
                asking: Side<'_, Self>,
                buffers: &mut RankBuffers<Self>,
            ) -> f64 {
                dispatch!(level(), simd => ranks::pairs_below(simd, held, asking, buffers))
            }

            fn to_probabilities(logits: &mut [Self], width: usize) {
                dispatch!(level(), simd => rows::to_probabilities(simd, logits, width))
            }

            fn first_unnormalized(
                values: &[Self],
                width: usize,
                slack: f64,
            ) -> Option<(usize, f64)> {
                dispatch!(level(), simd => rows::first_unnormalized(simd, values, width, slack))
            }
        }
    )*};
}

precision!(f32: F32, f64: F64);

/// Sums use this many lanes on every CPU, so that their terms are added in one order.
const LANES: usize = 8;

#[inline(always)]
fn widen<S: Simd, F: Real>(simd: S, values: &[F; LANES]) -> f64x8<S> {
    let mut wide = [0.0; LANES];
    for lane in 0..LANES {
        wide[lane] = values[lane].to_f64();
    }
    f64x8::load_array(simd, wide)
}

/// The few values after the last whole vector, followed by `fill`.
#[inline(always)]
fn padded<T: Copy>(tail: &[T], fill: T) -> [T; LANES] {
    std::array::from_fn(|lane| tail.get(lane).copied().unwrap_or(fill))
}
