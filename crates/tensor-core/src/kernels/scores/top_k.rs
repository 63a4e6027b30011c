use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Reals;
use super::reals::{Counter, Vector, all_within, load};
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
    let mut saw_nan = false;
    // Each arm compiles to a loop of its own, in which the number of vectors is known.
    macro_rules! add_up {
        (|$start:ident, $target:ident| $rank:expr) => {{
            let (mut counts, mut totals) = ([0usize; 2], [0.0; 2]);
            for (row, &target) in targets.iter().enumerate() {
                let Ok($target) = usize::try_from(target) else {
                    continue;
                };
                let $start = row * classes;
                let hit = usize::from($rank < k);
                match weights {
                    None => counts = [counts[0] + hit, counts[1] + 1],
                    Some(weights) => {
                        let weight = weights[row];
                        totals = [
                            totals[0] + weight * f64::from(hit as u8),
                            totals[1] + weight,
                        ];
                    }
                }
            }
            [totals[0] + counts[0] as f64, totals[1] + counts[1] as f64]
        }};
    }
    let [hits, rows] = match classes.div_ceil(Vector::<F, S>::LEN) {
        1 => add_up!(|start, target| narrow_rank::<S, Vector<F, S>>(
            &scores[start..],
            classes,
            1,
            target,
            &mut nan
        )),
        2 => add_up!(|start, target| narrow_rank::<S, Vector<F, S>>(
            &scores[start..],
            classes,
            2,
            target,
            &mut nan
        )),
        vectors if classes <= 64 => {
            add_up!(|start, target| narrow_rank::<S, Vector<F, S>>(
                &scores[start..],
                classes,
                vectors,
                target,
                &mut nan
            ))
        }
        _ => add_up!(|start, target| wide_rank::<S, Vector<F, S>>(
            simd,
            &scores[start..start + classes],
            target,
            &mut saw_nan
        )),
    };
    Hits {
        hits,
        rows,
        saw_nan: saw_nan || nan.any_true(),
    }
}

/// The target's rank in a row of at most 64 scores, with which `scores` begins.
#[inline(always)]
fn narrow_rank<S: Simd, V: Lanes<S>>(
    scores: &[V::Element],
    classes: usize,
    vectors: usize,
    target: usize,
    nan: &mut V::Mask,
) -> usize {
    let simd = nan.token();
    let own = V::splat(simd, scores[target]);
    let (mut above, mut level) = (0u64, 0u64);
    for first in (0..vectors).map(|vector| vector * V::LEN) {
        let x: V = load(simd, scores, first);
        above |= x.simd_gt(own).to_bitmask() << first;
        level |= x.simd_ge(own).to_bitmask() << first;
        *nan |= x.is_nan();
    }
    let beaten_by = above & (u64::MAX >> (64 - classes)) | level & ((1 << target) - 1);
    beaten_by.count_ones() as usize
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
