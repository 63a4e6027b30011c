//! ROC pair counts for probabilities, as greedy selection needs them thousands of times over.

mod buckets;
pub(super) mod ceiling;
mod ties;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

pub use ceiling::{RocCeiling, ScoreRange};

use crate::kernels::math::Real;

/// The scores of one class's rows.
#[derive(Debug, Clone, Copy)]
pub struct Side<'a, F> {
    /// Probabilities, or logits if the [`RankBuffers`] are for those. None is NaN.
    pub scores: &'a [F],
    /// One for each score. Both sides have weights, or neither has.
    pub weights: Option<&'a [f64]>,
}

/// Buffers for [`Precision::pairs_below`](super::Precision::pairs_below).
#[derive(Debug, Clone, Default)]
pub struct RankBuffers<F> {
    /// Whether the scores are logits. It decides only how they are spread over buckets.
    pub logits: bool,
    buckets: buckets::Buckets<F>,
    ties: ties::Ties<F>,
}

#[inline(always)]
pub(super) fn pairs_below<S: Simd, F: Real>(
    simd: S,
    held: Side<'_, F>,
    asking: Side<'_, F>,
    buffers: &mut RankBuffers<F>,
) -> f64 {
    assert_eq!(held.weights.is_some(), asking.weights.is_some());
    if held.scores.is_empty() {
        return 0.0;
    }
    match buffers.ties.pairs_below(held, asking) {
        Some(pairs) => pairs,
        None => buckets::pairs_below(simd, held, asking, &mut buffers.buckets, buffers.logits),
    }
}

/// Never falls as a probability rises. A float's bits are close to its logarithm, so this is close
/// to the logit, and spreads out what crowds near 0 and 1.
#[inline(always)]
fn key<F: Real>(score: F) -> i32 {
    let bits = |value: F| ((value.to_f64() as f32).to_bits() as i32).max(0);
    bits(score) - bits(F::ONE - score)
}

/// Resizes without the spare room that growing a `Vec` leaves.
#[inline(always)]
fn fit<T: Copy>(values: &mut Vec<T>, len: usize, fill: T) {
    values.reserve_exact(len.saturating_sub(values.len()));
    values.resize(len, fill);
}

/// The room that [`Precision::split`](super::Precision::split) needs past the last value.
pub const SPLIT_SLACK: usize = 16;

#[simd]
pub(super) fn split<S: Simd, F: Real>(
    simd: S,
    values: &[F],
    flags: &[u8],
    [unflagged, flagged]: [&mut [F]; 2],
) -> [usize; 2] {
    assert_eq!(values.len(), flags.len());
    let lanes = F::Native::<S>::LEN;
    let (values, last_values) = values.as_chunks::<16>();
    let (flags, last_flags) = flags.as_chunks::<16>();
    let (mut low, mut high) = (0, 0);
    for (values, flags) in values.iter().zip(flags) {
        // The product moves each byte's low bit into the top byte.
        let gather = |bytes: u64| bytes.wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let bytes = u128::from_le_bytes(*flags);
        let bits = gather(bytes as u64) | gather((bytes >> 64) as u64) << 8;
        for (index, values) in values.chunks_exact(lanes).enumerate() {
            let (values, all) = (F::Native::<S>::from_slice(simd, values), (1 << lanes) - 1);
            let bits = bits >> (index * lanes) & all;
            values
                .compress(SimdMask::from_bitmask(simd, bits))
                .store_slice(&mut flagged[high..high + lanes]);
            values
                .compress(SimdMask::from_bitmask(simd, bits ^ all))
                .store_slice(&mut unflagged[low..low + lanes]);
            let count = bits.count_ones() as usize;
            (low, high) = (low + lanes - count, high + count);
        }
    }
    for (&value, &flag) in last_values.iter().zip(last_flags) {
        (unflagged[low], flagged[high]) = (value, value);
        (low, high) = (low + usize::from(flag == 0), high + usize::from(flag));
    }
    [low, high]
}
