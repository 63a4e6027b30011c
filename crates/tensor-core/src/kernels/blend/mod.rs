//! Weighted sums of many models' predictions, and their losses.

mod distances;
mod floors;
mod losses;
mod margins;
mod median;
mod ranks;
mod rows;
mod sums;
#[cfg(test)]
mod tests;
mod transpose;

use std::ops::Range;

use fearless_simd::{dispatch, f32x4, f64x4, f64x8, prelude::*};

pub use distances::{DistanceSums, Norm, Rows};
pub use losses::{Loss, SMALLEST_PROBABILITY};
pub use margins::{Hurdle, add_where_cleared};
pub use ranks::{RankBuffers, RocCeiling, SPLIT_SLACK, ScoreRange, Side};

use super::math::Real;
use super::scores::Reals;
use crate::simd::level;

/// `f32` or `f64`, with the kernels that read predictions of that type. They are methods so that
/// each is compiled once, in this crate.
pub trait Precision: Real {
    /// The values as the [`scores`](super::scores) kernels take them.
    fn reals(values: &[Self]) -> Reals<'_>;

    /// Adds each column times its weight to the sums, one column after another.
    fn add_columns(sums: &mut [f64], columns: &[&[Self]], weights: &[f64]);

    /// Adds `weight * value` to each sum.
    fn add_scaled(sums: &mut [f64], values: &[Self], weight: f64) {
        Self::add_columns(sums, &[values], &[weight]);
    }

    /// Writes `(sum + weight * value) / total` for each sum. `shares` is `[weight, total]`.
    fn mix(out: &mut [Self], sums: &[f64], values: &[Self], shares: [f64; 2]);

    /// As [`Self::mix`], without rounding to this type.
    fn mix_wide(out: &mut [f64], sums: &[f64], values: &[Self], shares: [f64; 2]);

    /// Writes the weighted median of the columns at each position, or the midpoint where the
    /// weights split evenly. There is at least one column.
    fn medians(out: &mut [f64], columns: &[&[Self]], weights: &[f64]);

    /// Writes `lines[i][columns.start + j]` to `out[j * stride + i]`.
    fn transpose(lines: &[&[Self]], columns: Range<usize>, out: &mut [Self], stride: usize);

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

    /// For each column, a lower bound on how much the weighted log loss changes when a blend
    /// `offsets / (1 - step)` becomes `offsets + step * column`. `step` is at most a half.
    fn log_loss_floors(
        offsets: &[f64],
        step: f64,
        columns: &[&[Self]],
        weights: &[f64],
    ) -> Vec<f64>;

    /// Adds the positions of `rows` to the distances between them.
    fn add_distances(sums: &mut DistanceSums, rows: Rows<'_, Self>);

    /// Writes the values whose flag is 0 to one side and those whose flag is 1 to the other, in
    /// order, and gives their numbers. Each side has room for [`SPLIT_SLACK`] more.
    fn split(values: &[Self], flags: &[u8], sides: [&mut [Self]; 2]) -> [usize; 2];

    /// Adds the probabilities `|offset| + step * value`. A positive row's offset has a minus sign.
    fn add_to_ceiling(ceiling: &mut RocCeiling, offsets: &[f32], step: f32, values: &[Self]);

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

    /// Replaces each value with its natural logarithm.
    fn to_logarithms(values: &mut [Self]);

    /// Writes the highest value of each row, which has at least two.
    fn row_maxima(values: &[Self], width: usize, out: &mut [Self]);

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
    ($($type:ty: $variant:ident, $four:ident),*) => {$(
        impl Precision for $type {
            fn reals(values: &[Self]) -> Reals<'_> {
                Reals::$variant(values)
            }

            fn add_columns(sums: &mut [f64], columns: &[&[Self]], weights: &[f64]) {
                dispatch!(level(), simd => sums::add_columns(simd, sums, columns, weights))
            }

            fn mix(out: &mut [Self], sums: &[f64], values: &[Self], shares: [f64; 2]) {
                dispatch!(level(), simd => sums::mix(simd, out, sums, values, shares))
            }

            fn mix_wide(out: &mut [f64], sums: &[f64], values: &[Self], shares: [f64; 2]) {
                dispatch!(level(), simd => sums::mix(simd, out, sums, values, shares))
            }

            fn medians(out: &mut [f64], columns: &[&[Self]], weights: &[f64]) {
                dispatch!(level(), simd => median::medians(simd, out, columns, weights))
            }

            fn transpose(lines: &[&[Self]], columns: Range<usize>, out: &mut [Self], stride: usize) {
                dispatch!(level(), simd => {
                    transpose::transpose::<_, $four<_>>(simd, lines, columns, out, stride)
                })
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

            fn log_loss_floors(
                offsets: &[f64],
                step: f64,
                columns: &[&[Self]],
                weights: &[f64],
            ) -> Vec<f64> {
                let blend = losses::Blend { offsets, step, weights: Some(weights) };
                dispatch!(level(), simd => floors::changes(simd, blend, columns))
            }

            fn add_distances(sums: &mut DistanceSums, rows: Rows<'_, Self>) {
                dispatch!(level(), simd => distances::add(simd, sums, rows))
            }

            fn split(values: &[Self], flags: &[u8], sides: [&mut [Self]; 2]) -> [usize; 2] {
                dispatch!(level(), simd => ranks::split(simd, values, flags, sides))
            }

            fn add_to_ceiling(
                ceiling: &mut RocCeiling,
                offsets: &[f32],
                step: f32,
                values: &[Self],
            ) {
                dispatch!(level(), simd => {
                    ranks::ceiling::add(simd, ceiling, offsets, step, values)
                })
            }

            fn pairs_below(
                held: Side<'_, Self>,
                asking: Side<'_, Self>,
                buffers: &mut RankBuffers<Self>,
            ) -> f64 {
                dispatch!(level(), simd => ranks::pairs_below(simd, held, asking, buffers))
            }

            fn to_probabilities(logits: &mut [Self], width: usize) {
                dispatch!(level(), simd => rows::to_probabilities::<_, _, $four<_>>(simd, logits, width))
            }

            fn to_logarithms(values: &mut [Self]) {
                dispatch!(level(), simd => rows::to_logarithms(simd, values))
            }

            fn row_maxima(values: &[Self], width: usize, out: &mut [Self]) {
                dispatch!(level(), simd => {
                    rows::fold_rows::<_, _, $four<_>, true>(simd, values, width, out)
                })
            }

            fn first_unnormalized(
                values: &[Self],
                width: usize,
                slack: f64,
            ) -> Option<(usize, f64)> {
                dispatch!(level(), simd => {
                    rows::first_unnormalized::<_, _, $four<_>>(simd, values, width, slack)
                })
            }
        }
    )*};
}

precision!(f32: F32, f32x4, f64: F64, f64x4);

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
