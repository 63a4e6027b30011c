use std::hint::select_unpredictable;

use fearless_simd::{SimdElement, prelude::*};
use fearless_simd_macros::simd;

use super::Reals;
use super::reals::{Counter, Vector, all_within};
use crate::kernels::math::{Lanes, Real};
use crate::memory::prefetch;

/// What [`top_k_hits`] found.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Hits {
    /// The weight of the rows whose target is among the best.
    pub hits: f64,
    /// The weight of the rows that were not skipped.
    pub rows: f64,
    /// Set if one of those rows has a NaN, and perhaps if a skipped row has.
    pub saw_nan: bool,
}

/// Adds up the rows in which fewer than `k` scores beat the target's. The lower index wins a tie.
pub fn top_k_hits(
    scores: Reals<'_>,
    classes: usize,
    targets: &[i64],
    weights: Option<&[f64]>,
    k: usize,
) -> Hits {
    assert!(scores.len() == targets.len() * classes && classes <= i32::MAX as usize);
    on_reals!(scores, |simd, scores| hits(
        simd, scores, classes, targets, weights, k
    ))
}

/// The widest row that is compared through masks, with no loop of its own.
const NARROW: usize = 64;

#[simd]
fn hits<S: Simd, F: Real>(
    simd: S,
    scores: &[F],
    classes: usize,
    targets: &[i64],
    weights: Option<&[f64]>,
    k: usize,
) -> Hits {
    let mut nan = <Vector<F, S> as SimdBase<S>>::Mask::splat(simd, false);
    let mut found = Hits::default();
    // Each use compiles to a loop of its own, in which the number of vectors is known.
    macro_rules! add_up {
        (|$start:ident, $target:ident| $hit:expr) => {{
            let mut hits = 0usize;
            let rows = targets
                .iter()
                .enumerate()
                .filter_map(|(row, &target)| Some((row, usize::try_from(target).ok()?)));
            if let Some(weights) = weights {
                let (mut right, mut all) = (0.0, 0.0);
                for (row, $target) in rows {
                    let ($start, weight) = (row * classes, weights[row]);
                    right += f64::from_bits(select_unpredictable($hit, weight.to_bits(), 0));
                    all += weight;
                }
                (found.hits, found.rows) = (right, all);
            } else {
                for (row, $target) in rows {
                    let $start = row * classes;
                    hits += usize::from($hit);
                }
            }
            hits
        }};
    }
    let hits = match classes.div_ceil(Vector::<F, S>::LEN) {
        _ if classes == 2 && k == 1 && weights.is_none() => {
            let right = |(&[first, second], &target): (&[F; 2], &i64)| {
                usize::from(i64::from(second > first) == target)
            };
            found.saw_nan = !all_within(simd, scores, f64::NEG_INFINITY, f64::INFINITY);
            scores.as_chunks().0.iter().zip(targets).map(right).sum()
        }
        1 if k == 1 => add_up!(|start, target| narrow_hit::<S, Vector<F, S>>(
            scores,
            start,
            [classes, 1],
            target,
            1,
            &mut nan
        )),
        2 if k == 1 => add_up!(|start, target| narrow_hit::<S, Vector<F, S>>(
            scores,
            start,
            [classes, 2],
            target,
            1,
            &mut nan
        )),
        vectors if classes <= NARROW => {
            add_up!(|start, target| narrow_hit::<S, Vector<F, S>>(
                scores,
                start,
                [classes, vectors],
                target,
                k,
                &mut nan
            ))
        }
        _ => add_up!(|start, target| wide_rank::<S, Vector<F, S>>(
            simd,
            &scores[start..start + classes],
            target,
            &mut found.saw_nan
        ) < k),
    };
    if weights.is_none() {
        let skipped: u64 = targets.iter().map(|&target| target as u64 >> 63).sum();
        (found.hits, found.rows) = (hits as f64, (targets.len() as u64 - skipped) as f64);
    }
    found.saw_nan |= nan.any_true();
    found
}

/// Whether the target is among the best `k` of a row of `classes` scores, which take up `vectors`.
#[inline(always)]
fn narrow_hit<S: Simd, V: Lanes<S>>(
    scores: &[V::Element],
    start: usize,
    [classes, vectors]: [usize; 2],
    target: usize,
    k: usize,
    nan: &mut V::Mask,
) -> bool {
    let simd = nan.token();
    let mut padded;
    let row = match scores[start..].get(..vectors * V::LEN) {
        Some(row) => row,
        None => {
            padded = [V::Element::default(); NARROW];
            padded[..classes].copy_from_slice(&scores[start..start + classes]);
            &padded[..vectors * V::LEN]
        }
    };
    prefetch(row, 1024 / size_of::<V::Element>());
    let own = V::splat(simd, row[target]);
    let lane = |index: usize| <V::Element as SimdElement>::Mask::from(index as i32);
    let (mut beaten, mut rivals) = (V::Mask::splat(simd, false), Counter::<S, V>::new(simd));
    for first in (0..vectors).map(|vector| vector * V::LEN) {
        let x = V::from_slice(simd, &row[first..first + V::LEN]);
        let lanes = <V::Mask as SimdMask<S>>::Ints::from_fn(simd, lane) + lane(first);
        let beats = (x.simd_gt(own) & lanes.simd_lt(lane(classes)))
            | (x.simd_ge(own) & lanes.simd_lt(lane(target)));
        beaten |= beats;
        rivals.add(beats);
        *nan |= x.is_nan();
    }
    if k == 1 {
        !beaten.any_true()
    } else {
        rivals.total() < k
    }
}

#[inline(always)]
fn wide_rank<S: Simd, V: Lanes<S>>(
    simd: S,
    row: &[V::Element],
    target: usize,
    saw_nan: &mut bool,
) -> usize {
    let own = V::splat(simd, row[target]);
    let (mut above, mut below) = (Counter::<S, V>::new(simd), Counter::<S, V>::new(simd));
    let line = 64 / size_of::<V::Element>();
    let mut lines = row.chunks_exact(line);
    for chunk in &mut lines {
        prefetch(chunk, 32 * line);
        for lanes in chunk.chunks_exact(V::LEN) {
            let x = V::from_slice(simd, lanes);
            above.add(x.simd_gt(own));
            below.add(x.simd_lt(own));
        }
    }
    // The last line overlaps what was counted already.
    let overlap = V::splat(simd, ((line - lines.remainder().len()) as u8).into());
    for (vector, lanes) in row[row.len() - line..].chunks_exact(V::LEN).enumerate() {
        let fresh =
            V::from_fn(simd, |lane| ((vector * V::LEN + lane) as u8).into()).simd_ge(overlap);
        let x = V::from_slice(simd, lanes);
        above.add(x.simd_gt(own) & fresh);
        below.add(x.simd_lt(own) & fresh);
    }
    let above = above.total();
    if above + below.total() + 1 == row.len() {
        return above;
    }
    // Whatever is neither above nor below is a tie or a NaN.
    *saw_nan |= !all_within(simd, row, f64::NEG_INFINITY, f64::INFINITY);
    let ties: u32 = row[..target]
        .iter()
        .map(|&x| u32::from(x == row[target]))
        .sum();
    above + ties as usize
}
