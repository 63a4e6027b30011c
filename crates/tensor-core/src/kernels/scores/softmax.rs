//! What a row's softmax is divided by, and what its probabilities add up to.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Reals;
use super::matrix::{Matrix, Shape, fold_rows, load_as, store};
use super::reals::{Counter, Ints, Vector, choose, first_lanes, integer, largest, load, load_part};
use crate::kernels::math::{Lanes, Real, power_of_two, rounder};
use crate::memory::prefetch;

/// Scores that stay in the nearest cache between finding their maximum and adding them up.
const PIECE: usize = 1024;
/// The widest row that [`sum_exp`] takes in either order. A wider one fills vectors of its own.
pub const NARROW: usize = 128;

/// Writes each row's highest score, and the sum of `exp(scale * (score - max))` over the `others`.
///
/// The row's log-sum-exp is `max + ln(1 + others)`, and the two parts keep their precision however
/// large the scores are and however sure the row is. The sum is NaN for a row with a
/// NaN, plus infinity or no finite score. A skipped row gets anything.
pub fn sum_exp(
    scores: Matrix<'_>,
    scale: f64,
    targets: &[i32],
    max: &mut [f64],
    others: &mut [f64],
) {
    let shape = scores.shape;
    assert!([targets.len(), max.len(), others.len()] == [shape.rows; 3]);
    assert!(shape.classes > 1);
    assert!(shape.classes <= NARROW || shape.is_by_rows());
    on_reals!(scores.values, |simd, values| match shape.classes {
        ..=NARROW => narrow(simd, values, shape, scale, max, others),
        classes => wide(simd, values, classes, scale, targets, max, others),
    });
}

/// `2^x` from -1/2 to 1/2, within 1e-7: the polynomial of its degree with the least error.
const SINGLE_TERMS: [f64; 6] = [
    1.0,
    LN_2 - 1.8e-7,
    0.240_222_42,
    0.055_507_336,
    0.009_671_513,
    0.001_326_472_7,
];

/// The series of `2^x`.
const DOUBLE_TERMS: [f64; 14] = {
    let (mut terms, mut n) = ([1.0; 14], 1);
    while n < terms.len() {
        terms[n] = terms[n - 1] * LN_2 / n as f64;
        n += 1;
    }
    terms
};

/// `exp(scale * gap)` for gaps up to 0, in about half the steps of a general `exp`. Its error grows
/// with the gap, to about what rounding the gap by one place would cause.
#[derive(Clone, Copy)]
struct Exp<V> {
    rate: V,
    /// The gap at which the power of two becomes 0.
    lowest: V,
}

impl<V> Exp<V> {
    #[inline(always)]
    fn new<S: Simd>(simd: S, scale: f64) -> Self
    where
        V: Lanes<S>,
    {
        let (zero, rate) = (V::splat(simd, Default::default()), scale * LOG2_E);
        Self {
            rate: zero.constant(rate),
            lowest: zero.constant(-V::Element::BIAS / rate),
        }
    }

    /// The result as a factor and a power of two. NaN stays NaN.
    #[inline(always)]
    fn of<S: Simd>(self, gap: V) -> (V, V)
    where
        V: Lanes<S>,
    {
        let gap = self.lowest.simd_gt(gap).select(self.lowest, gap);
        let rounder = gap.constant(rounder::<V::Element>());
        let rounded = gap.mul_add(self.rate, rounder);
        let rest = gap.mul_sub(self.rate, rounded - rounder);
        let terms: &[f64] = if size_of::<V::Element>() == 4 {
            &SINGLE_TERMS
        } else {
            &DOUBLE_TERMS
        };
        let mut factor = gap.constant(terms[terms.len() - 1]);
        for term in (0..terms.len() - 1).rev() {
            factor = factor.mul_add(rest, gap.constant(terms[term]));
        }
        (factor, power_of_two(rounded))
    }

    /// Adds the term of a gap below 0 to `sum`, or gives the lanes whose ones would swamp it.
    #[inline(always)]
    fn add_below<S: Simd>(self, sum: &mut V, gap: V) -> V::Mask
    where
        V: Lanes<S>,
    {
        let ((factor, power), zero) = (self.of(gap), gap.constant(0.0));
        let is_peak = gap.simd_eq(zero);
        *sum = factor.mul_add(is_peak.select(zero, power), *sum);
        is_peak
    }
}

/// Writes the probability of each binary logit, none of them NaN, or with `targets` minus the
/// logarithm of the probability of each target.
pub fn logistic(logits: Reals<'_>, targets: Option<&[i32]>, out: &mut [f64]) {
    assert!(logits.len() == out.len() && targets.is_none_or(|targets| targets.len() == out.len()));
    on_reals!(logits, |simd, logits| binary(simd, logits, targets, out));
}

#[simd]
fn binary<S: Simd, F: Real>(simd: S, logits: &[F], targets: Option<&[i32]>, out: &mut [f64]) {
    let exp = Exp::<F::Line<S>>::new(simd, 1.0);
    let (zero, one) = (exp.rate.constant(0.0), exp.rate.constant(1.0));
    for first in
        (0..logits.len().div_ceil(F::Line::<S>::LEN)).map(|vector| vector * F::Line::<S>::LEN)
    {
        prefetch(logits, first + 2048 / size_of::<F>());
        let x: F::Line<S> = load_as(simd, logits, first, |logit| logit);
        let (factor, power) = exp.of(-x.abs());
        let other = factor * power;
        let result = match targets {
            Some(targets) => {
                let targets: Ints<S, F::Line<S>> = load_as(simd, targets, first, Into::into);
                choose::<S, F::Line<S>>(targets.simd_gt(integer::<S, F::Line<S>>(simd, 0)), -x, x)
                    .max(zero)
                    + ln_1p_small(other)
            }
            None => x.simd_gt(zero).select(one, other) / (one + other),
        };
        store(result, out, first, F::to_f64);
    }
}

/// `ln(1 + x)` for `x` from 0 to 1, as `2 atanh(x / (2 + x))`.
#[inline(always)]
fn ln_1p_small<S: Simd, V: Lanes<S>>(x: V) -> V {
    let s = x / (x + x.constant(2.0));
    let (square, last) = (s * s, if size_of::<V::Element>() == 4 { 6 } else { 15 });
    let mut series = x.constant(2.0 / (2 * last + 1) as f64);
    for term in (0..last).rev() {
        series = series.mul_add(square, x.constant(2.0 / (2 * term + 1) as f64));
    }
    series * s
}

#[simd]
fn narrow<S: Simd, F: Real>(
    simd: S,
    values: &[F],
    shape: Shape,
    scale: f64,
    max: &mut [f64],
    others: &mut [f64],
) {
    let exp = Exp::<Vector<F, S>>::new(simd, scale);
    let (zero, one) = (exp.rate.constant(0.0), exp.rate.constant(1.0));
    fold_rows(
        simd,
        values,
        shape,
        #[inline(always)]
        |_| zero.constant(f64::NEG_INFINITY),
        #[inline(always)]
        |top, _, x: Vector<F, S>| *top = top.max(x),
        #[inline(always)]
        |first, top| store(top, max, first, F::to_f64),
    );
    fold_rows(
        simd,
        values,
        shape,
        #[inline(always)]
        |first| (load_as(simd, max, first, F::from_f64), zero, -one),
        #[inline(always)]
        |(top, sum, peaks): &mut (Vector<F, S>, _, _), _, x: Vector<F, S>| {
            *peaks += exp.add_below(sum, x - *top).select(one, zero);
        },
        #[inline(always)]
        |first, (_, sum, peaks)| store(sum + peaks, others, first, F::to_f64),
    );
}

#[simd]
fn wide<S: Simd, F: Real>(
    simd: S,
    values: &[F],
    classes: usize,
    scale: f64,
    targets: &[i32],
    max: &mut [f64],
    others: &mut [f64],
) {
    let exp = Exp::<Vector<F, S>>::new(simd, scale);
    for (row, (max, others)) in max.iter_mut().zip(others).enumerate() {
        if targets[row] < 0 {
            continue;
        }
        let (mut start, end) = (row * classes, (row + 1) * classes);
        *max = F::MIN.to_f64();
        let (mut sum, mut peaks) = (0.0, 0);
        while start < end {
            let len = PIECE.min(end - start);
            let local = largest::<S, Vector<F, S>>(simd, values, start..start + len).to_f64();
            if local > *max {
                if peaks > 0 {
                    sum = (sum + peaks as f64) * (scale * (*max - local)).exp();
                }
                (*max, peaks) = (local, 0);
            }
            let shift = Vector::<F, S>::splat(simd, F::from_f64(*max));
            let (below, level) = match local == *max {
                true => piece::<S, _, true>(&values[start..], len, shift, exp),
                false => piece::<S, _, false>(&values[start..], len, shift, exp),
            };
            (sum, peaks, start) = (sum + below, peaks + level, start + len);
        }
        *others = if peaks > 0 {
            sum + (peaks - 1) as f64
        } else {
            f64::NAN
        };
    }
}

/// Of the first `len` scores: the sum of the terms of those below `max`, and the number that equal
/// it, which is 0 unless `HAS_PEAK`.
#[inline(always)]
fn piece<S: Simd, V: Lanes<S>, const HAS_PEAK: bool>(
    scores: &[V::Element],
    len: usize,
    max: V,
    exp: Exp<V>,
) -> (f64, usize) {
    let simd = max.token();
    let (mut sums, mut peaks) = ([max.constant(0.0); 2], Counter::<S, V>::new(simd));
    let mut add = {
        #[inline(always)]
        |sum: &mut V, x: V| {
            if HAS_PEAK {
                peaks.add(exp.add_below(sum, x - max));
            } else {
                let (factor, power) = exp.of(x - max);
                *sum = factor.mul_add(power, *sum);
            }
        }
    };
    for pair in scores[..len].chunks_exact(2 * V::LEN) {
        for line in 0..size_of_val(pair).div_ceil(64) {
            prefetch(pair, PIECE + 64 * line / size_of::<V::Element>());
        }
        add(&mut sums[0], V::from_slice(simd, &pair[..V::LEN]));
        add(&mut sums[1], V::from_slice(simd, &pair[V::LEN..]));
    }
    for start in (len - len % (2 * V::LEN)..len).step_by(V::LEN) {
        add(&mut sums[0], load_part(simd, scores, start, len - start));
    }
    (
        crate::Element::to_f64((sums[0] + sums[1]).reduce_sum()),
        peaks.total(),
    )
}

/// Writes the sum of each row of several probabilities. Returns `true` if all lie from 0 to 1.
pub fn sum_probabilities(scores: Matrix<'_>, out: &mut [f64]) -> bool {
    let shape = scores.shape;
    assert!(shape.rows == out.len() && shape.classes > 1);
    on_reals!(scores.values, |simd, values| totals(
        simd, values, shape, out
    ))
}

#[simd]
fn totals<S: Simd, F: Real>(simd: S, values: &[F], shape: Shape, out: &mut [f64]) -> bool {
    let zero = Vector::<F, S>::splat(simd, F::ZERO);
    let (mut within, mut highest) = (zero.simd_eq(zero), zero);
    if shape.is_by_rows() && shape.classes >= 48 {
        let lanes = Vector::<F, S>::LEN;
        for (start, out) in (0..values.len()).step_by(shape.classes).zip(out) {
            *out = 0.0;
            for (index, piece) in values[start..start + shape.classes]
                .chunks(PIECE)
                .enumerate()
            {
                let (mut sums, whole) = ([zero; 2], piece.len() / (2 * lanes) * 2 * lanes);
                for pair in piece.chunks_exact(2 * lanes) {
                    prefetch(pair, 2048 / size_of::<F>());
                    let a = Vector::<F, S>::from_slice(simd, &pair[..lanes]);
                    let b = Vector::<F, S>::from_slice(simd, &pair[lanes..]);
                    within &= a.simd_ge(zero) & b.simd_ge(zero);
                    (highest, sums) = (highest.max(a.max(b)), [sums[0] + a, sums[1] + b]);
                }
                for rest in (whole..piece.len()).step_by(lanes) {
                    let x: Vector<F, S> = load(simd, values, start + index * PIECE + rest);
                    let x =
                        first_lanes::<S, Vector<F, S>>(simd, piece.len() - rest).select(x, zero);
                    within &= x.simd_ge(zero);
                    (highest, sums[0]) = (highest.max(x), sums[0] + x);
                }
                *out += (sums[0] + sums[1]).reduce_sum().to_f64();
            }
        }
    } else {
        fold_rows(
            simd,
            values,
            shape,
            #[inline(always)]
            |_| (zero, zero),
            #[inline(always)]
            |(sum, max), _, x: Vector<F, S>| {
                within &= x.simd_ge(zero);
                (*sum, *max) = (*sum + x, max.max(x));
            },
            #[inline(always)]
            |first, (sum, max)| {
                highest = highest.max(max);
                store(sum, out, first, F::to_f64);
            },
        );
    }
    (within & highest.simd_le(F::ONE)).all_true()
}
