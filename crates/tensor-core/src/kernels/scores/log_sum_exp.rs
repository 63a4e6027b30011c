use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Reals;
use super::reals::{Counter, Vector, largest, load_part};
use crate::kernels::math::{self, Function, Lanes, Real, exp_nonpositive};
use crate::memory::prefetch;

/// Scores that stay in the nearest cache between finding their maximum and adding them up.
const PIECE: usize = 1024;
/// The widest row that is too short to fill vectors of its own.
const NARROW: usize = 32;

/// Writes each row's log-sum-exp in two parts: its highest score, and the `excess` over that.
///
/// A log-probability is `(score - max) - excess`, which keeps its precision however large the
/// scores are and however sure the row is. The excess is NaN for a row with a NaN, plus infinity
/// or no finite score, and both parts are 0 for a skipped row.
pub fn log_sum_exp(
    scores: Reals<'_>,
    classes: usize,
    targets: Option<&[i64]>,
    max: &mut [f64],
    excess: &mut [f64],
) {
    assert!(scores.len() == max.len() * classes && max.len() == excess.len());
    on_reals!(scores, |simd, scores| rows(
        simd, scores, classes, targets, max, excess
    ));
    math::apply(Function::Ln1p, excess);
}

#[simd]
fn rows<S: Simd, F: Real>(
    simd: S,
    scores: &[F],
    classes: usize,
    targets: Option<&[i64]>,
    max: &mut [f64],
    others: &mut [f64],
) {
    let skipped = |row: usize| targets.is_some_and(|targets| targets[row] < 0);
    if classes <= NARROW {
        narrow_rows(simd, scores, classes, max, others);
        (0..max.len())
            .filter(|&row| skipped(row))
            .for_each(|row| (max[row], others[row]) = (0.0, 0.0));
        return;
    }
    for (row, (max, others)) in max.iter_mut().zip(others).enumerate() {
        let (mut start, end) = (row * classes, (row + 1) * classes);
        if skipped(row) {
            (*max, *others) = (0.0, 0.0);
            continue;
        }
        *max = F::MIN.to_f64();
        let (mut sum, mut peaks) = (0.0, 0);
        while start < end {
            let len = PIECE.min(end - start);
            let local = largest::<S, Vector<F, S>>(simd, scores, start..start + len).0[0].to_f64();
            if local > *max {
                if peaks > 0 {
                    sum = (sum + peaks as f64) * (*max - local).exp();
                }
                (*max, peaks) = (local, 0);
            }
            let shift = Vector::<F, S>::splat(simd, F::from_f64(*max));
            let (below, level) = sum_exp(&scores[start..], len, shift);
            (sum, peaks, start) = (sum + below, peaks + level, start + len);
        }
        *others = if peaks > 0 {
            sum + (peaks - 1) as f64
        } else {
            f64::NAN
        };
    }
}

/// Turns tiles of rows on their side, so that each lane holds a row.
#[inline(always)]
fn narrow_rows<S: Simd, F: Real>(
    simd: S,
    scores: &[F],
    classes: usize,
    max: &mut [f64],
    others: &mut [f64],
) {
    const TILE: usize = 32;
    let mut tile = [[F::ZERO; TILE]; NARROW];
    let tile = &mut tile[..classes];
    let (mut tops, mut sums) = ([F::ZERO; TILE], [F::ZERO; TILE]);
    for ((rows, max), others) in scores
        .chunks(TILE * classes)
        .zip(max.chunks_mut(TILE))
        .zip(others.chunks_mut(TILE))
    {
        for (lane, row) in (0..TILE).zip(rows.chunks_exact(classes)) {
            tile.iter_mut()
                .zip(row)
                .for_each(|(column, &score)| column[lane] = score);
        }
        for first in (0..max.len()).step_by(Vector::<F, S>::LEN) {
            let lanes = first..first + Vector::<F, S>::LEN;
            let mut top = Vector::<F, S>::from_slice(simd, &tile[0][lanes.clone()]);
            for column in &tile[1..] {
                top = top.max(Vector::<F, S>::from_slice(simd, &column[lanes.clone()]));
            }
            let (zero, one) = (top.constant(0.0), top.constant(1.0));
            let (mut sum, mut peaks) = (zero, -one);
            for column in &*tile {
                let gap = Vector::<F, S>::from_slice(simd, &column[lanes.clone()]) - top;
                peaks += gap.simd_eq(zero).select(one, zero);
                sum += gap.simd_eq(zero).select(zero, exp_nonpositive(gap));
            }
            top.store_slice(&mut tops[lanes.clone()]);
            (sum + peaks).store_slice(&mut sums[lanes]);
        }
        max.iter_mut()
            .zip(&tops)
            .for_each(|(out, top)| *out = top.to_f64());
        others
            .iter_mut()
            .zip(&sums)
            .for_each(|(out, sum)| *out = sum.to_f64());
    }
}

/// Of the first `len` scores: the sum of `exp(score - max)` over those below `max`, and the
/// number that equal it. Their ones would swamp a small sum.
#[inline(always)]
fn sum_exp<S: Simd, V: Lanes<S>>(scores: &[V::Element], len: usize, max: V) -> (f64, usize) {
    let (simd, zero) = (max.token(), max.constant(0.0));
    let (mut sum, mut peaks) = (zero, Counter::<S, V>::new(simd));
    let mut add = {
        #[inline(always)]
        |x: V| {
            let gap = x - max;
            let peak = gap.simd_eq(zero);
            peaks.add(peak);
            sum += peak.select(zero, exp_nonpositive(gap));
        }
    };
    for chunk in scores[..len].chunks_exact(V::LEN) {
        prefetch(chunk, PIECE);
        add(V::from_slice(simd, chunk));
    }
    let rest = len % V::LEN;
    if rest > 0 {
        add(load_part(simd, scores, len - rest, rest));
    }
    (crate::Element::to_f64(sum.reduce_sum()), peaks.total())
}
