//! Rows of class scores: their sums and maxima, and turning logits into probabilities.
//!
//! `V` is a vector of four lanes. Narrow rows go through it four at a time, which wastes fewer
//! lanes than the widest vector would, and adds across lanes once for all four.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::kernels::math::{Lanes, Real, exp_nonpositive, ln};
use crate::memory::prefetch;

/// The widest row that counts as narrow.
const NARROW: usize = 32;
/// How many values ahead narrow rows are fetched: about the block that a caller will read next.
const AHEAD: usize = 4096;
/// Rows that go through each step together.
const ROWS: usize = 128;
/// The most values of narrow rows that go through a softmax together.
const STRETCH: usize = 1024;

#[simd]
pub(super) fn first_unnormalized<S: Simd, F: Real, V: Lanes<S, Element = F>>(
    simd: S,
    values: &[F],
    width: usize,
    slack: f64,
) -> Option<(usize, f64)> {
    let (rows, mut sums) = (values.len() / width, [F::ZERO; ROWS]);
    let is_off = |sum: &F| (sum.to_f64() - 1.0).abs() > slack;
    for first in (0..rows).step_by(ROWS) {
        let sums = &mut sums[..ROWS.min(rows - first)];
        fold_rows::<S, F, V, false>(simd, &values[first * width..], width, sums);
        if sums.iter().fold(false, |any, sum| any | is_off(sum)) {
            let row = sums.iter().position(is_off)?;
            return Some((first + row, sums[row].to_f64()));
        }
    }
    None
}

// A function passed by name would be called through a shim, which is not inlined.
#[allow(clippy::redundant_closure)]
#[simd]
pub(super) fn to_logarithms<S: Simd, F: Real>(simd: S, values: &mut [F]) {
    map(
        simd,
        values,
        #[inline(always)]
        |x| ln(x),
    );
}

#[allow(clippy::redundant_closure)]
#[simd]
pub(super) fn to_probabilities<S: Simd, F: Real, V: Lanes<S, Element = F>>(
    simd: S,
    values: &mut [F],
    width: usize,
) {
    if width == 1 {
        return map(
            simd,
            values,
            #[inline(always)]
            |x| sigmoid(x),
        );
    }
    let (mut factors, mut spread) = ([F::ZERO; ROWS], [F::ZERO; STRETCH + NARROW]);
    let step = (STRETCH / width / 4 * 4).clamp(1, ROWS) * width;
    for start in (0..values.len()).step_by(step) {
        let (len, values) = (step.min(values.len() - start), &mut values[start..]);
        let factors = &mut factors[..len / width];
        fold_rows::<S, F, V, true>(simd, values, width, factors);
        by_row::<S, F, V>(
            simd,
            &mut values[..len],
            width,
            factors,
            &mut spread,
            #[inline(always)]
            |value, highest| value - highest,
        );
        map(
            simd,
            &mut values[..len],
            #[inline(always)]
            |x| exp_nonpositive(x),
        );
        fold_rows::<S, F, V, false>(simd, values, width, factors);
        factors.iter_mut().for_each(|sum| *sum = F::ONE / *sum);
        by_row::<S, F, V>(
            simd,
            &mut values[..len],
            width,
            factors,
            &mut spread,
            #[inline(always)]
            |value, scale| value * scale,
        );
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
    if !tail.is_empty() {
        let last = function(load_short(simd, tail));
        tail.copy_from_slice(&last.as_slice()[..tail.len()]);
    }
}

/// Replaces each value with `function` of it and its row's factor.
#[inline(always)]
fn by_row<S: Simd, F: Real, V: Lanes<S, Element = F>>(
    simd: S,
    values: &mut [F],
    width: usize,
    factors: &[F],
    spread: &mut [F],
    function: impl Fn(F, F) -> F,
) {
    if width > NARROW {
        for (row, &factor) in values.chunks_exact_mut(width).zip(factors) {
            row.iter_mut()
                .for_each(|value| *value = function(*value, factor));
        }
        return;
    }
    // Each row's store runs on into the next row, which then overwrites it.
    for (row, &factor) in factors.iter().enumerate() {
        let (factor, out) = (V::splat(simd, factor), &mut spread[row * width..][..NARROW]);
        for (index, out) in out.chunks_exact_mut(4).enumerate() {
            if 4 * index < width {
                factor.store_slice(out);
            }
        }
    }
    for (value, &factor) in values.iter_mut().zip(&*spread) {
        *value = function(*value, factor);
    }
}

/// Writes the maximum, or else the sum, of as many rows as `out` holds. A row's result does not
/// depend on where it lies.
#[simd]
pub(super) fn fold_rows<S: Simd, F: Real, V: Lanes<S, Element = F>, const MAX: bool>(
    simd: S,
    values: &[F],
    width: usize,
    out: &mut [F],
) {
    if width > NARROW {
        for (row, out) in values.chunks_exact(width).zip(out) {
            let folded = fold_wide::<S, F::Native<S>, MAX>(simd, row);
            *out = if MAX {
                folded.reduce_max()
            } else {
                folded.reduce_sum()
            };
        }
        return;
    }
    // With a known number of vectors a row, the loops unroll and need no bounds checks.
    match width.div_ceil(4) {
        1 => fold_narrow::<S, V, MAX, 1>(simd, values, width, out),
        2 => fold_narrow::<S, V, MAX, 2>(simd, values, width, out),
        3 => fold_narrow::<S, V, MAX, 3>(simd, values, width, out),
        4 => fold_narrow::<S, V, MAX, 4>(simd, values, width, out),
        _ => fold_narrow::<S, V, MAX, 0>(simd, values, width, out),
    }
}

/// A row takes `VECTORS` vectors, or any number if that is 0.
#[inline(always)]
fn fold_narrow<S: Simd, V: Lanes<S>, const MAX: bool, const VECTORS: usize>(
    simd: S,
    values: &[V::Element],
    width: usize,
    out: &mut [V::Element],
) {
    let vectors = if VECTORS == 0 {
        width.div_ceil(4)
    } else {
        VECTORS
    };
    // The last vector of a row reaches past it.
    let reach = 3 * width + 4 * vectors;
    let roomy = match values.len().checked_sub(reach) {
        Some(room) => (room / (4 * width) + 1).min(out.len() / 4),
        None => 0,
    };
    let (quads, rest) = out.split_at_mut(4 * roomy);
    for (quad, out) in quads.chunks_exact_mut(4).enumerate() {
        let four = &values[4 * quad * width..][..reach];
        (0..vectors).for_each(|line| prefetch(four, AHEAD + 16 * line));
        fold_four::<S, V, MAX>(simd, four, width, vectors).store_slice(out);
    }
    for (quad, out) in (roomy..).zip(rest.chunks_mut(4)) {
        let (mut padded, len) = ([V::Element::default(); 4 * NARROW], out.len() * width);
        padded[..len].copy_from_slice(&values[4 * quad * width..][..len]);
        let folded = fold_four::<S, V, MAX>(simd, &padded, width, vectors);
        for (out, &folded) in out.iter_mut().zip(folded.as_slice()) {
            *out = folded;
        }
    }
}

#[inline(always)]
fn fold<S: Simd, V: Lanes<S>, const MAX: bool>(a: V, b: V) -> V {
    if MAX { a.max(b) } else { a + b }
}

/// Keeps the lanes of `vector` from `low` up to `high`, and makes the others count for nothing.
#[inline(always)]
fn only<S: Simd, V: Lanes<S>, const MAX: bool>(vector: V, [low, high]: [usize; 2]) -> V {
    let lanes = V::from_fn(
        vector.token(),
        #[inline(always)]
        |lane| (lane as u8).into(),
    );
    let kept =
        lanes.simd_ge(V::Element::from(low as u8)) & lanes.simd_lt(V::Element::from(high as u8));
    kept.select(
        vector,
        vector.constant(if MAX { f64::NEG_INFINITY } else { 0.0 }),
    )
}

#[inline(always)]
fn fold_wide<S: Simd, V: Lanes<S>, const MAX: bool>(simd: S, row: &[V::Element]) -> V {
    let last = V::from_slice(simd, &row[row.len() - V::LEN..]);
    let mut folded = only::<S, V, MAX>(last, [V::LEN - row.len() % V::LEN, V::LEN]);
    let mut pairs = row.chunks_exact(2 * V::LEN);
    for pair in &mut pairs {
        let (a, b) = pair.split_at(V::LEN);
        let both = fold::<S, V, MAX>(V::from_slice(simd, a), V::from_slice(simd, b));
        folded = fold::<S, V, MAX>(folded, both);
    }
    match pairs.remainder().get(..V::LEN) {
        Some(odd) => fold::<S, V, MAX>(folded, V::from_slice(simd, odd)),
        None => folded,
    }
}

/// The result of each of four narrow rows.
#[inline(always)]
fn fold_four<S: Simd, V: Lanes<S>, const MAX: bool>(
    simd: S,
    values: &[V::Element],
    width: usize,
    vectors: usize,
) -> V {
    if vectors == 1 && width == 2 {
        return across::<S, V, MAX>(
            V::from_slice(simd, &values[..4]),
            V::from_slice(simd, &values[4..8]),
        );
    }
    let last = 4 * (vectors - 1);
    let mut rows = [V::splat(simd, V::Element::default()); 4];
    for (index, folded) in rows.iter_mut().enumerate() {
        let (whole, part) = values[index * width..index * width + last + 4].split_at(last);
        *folded = only::<S, V, MAX>(V::from_slice(simd, part), [0, width - last]);
        for vector in whole.chunks_exact(4) {
            *folded = fold::<S, V, MAX>(*folded, V::from_slice(simd, vector));
        }
    }
    let [a, b, c, d] = rows;
    across::<S, V, MAX>(across::<S, V, MAX>(a, b), across::<S, V, MAX>(c, d))
}

/// Folds each pair of neighbouring lanes, of `a` and then of `b`.
#[inline(always)]
fn across<S: Simd, V: Lanes<S>, const MAX: bool>(a: V, b: V) -> V {
    let (even, odd) = a.deinterleave(b);
    fold::<S, V, MAX>(even, odd)
}

#[inline(always)]
fn load_short<S: Simd, F: Real>(simd: S, values: &[F]) -> F::Native<S> {
    SimdBase::from_fn(simd, |lane| values.get(lane).copied().unwrap_or(F::ZERO))
}
