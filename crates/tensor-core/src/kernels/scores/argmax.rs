use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Reals;
use super::matrix::{Matrix, Shape, fold_rows, store};
use super::reals::{Ints, Vector, choose, integer, narrow};
use crate::kernels::math::{Lanes, Real};
use crate::memory::prefetch;

/// The bytes from which a row pays for finding the best of its own lanes.
const WIDE: usize = 448;

/// Writes the class of each row's highest score, the lowest such class if they tie. A skipped row
/// gets any class.
///
/// Returns `true` if every score lies within `bounds`, which NaN never does. Those of skipped rows
/// may or may not be looked at.
pub fn best_classes(
    scores: Matrix<'_>,
    bounds: [f64; 2],
    targets: Option<&[i32]>,
    out: &mut [i32],
) -> bool {
    let shape = scores.shape;
    assert!(shape.rows == out.len() && shape.classes > 1);
    on_reals!(scores.values, |simd, values| rows(
        simd, values, shape, bounds, targets, out
    ))
}

/// As [`best_classes`] for rows of `classes` scores and 64-bit labels. Returns `true` if a row that
/// was not skipped has a NaN, and perhaps if a skipped row has.
pub fn argmax(scores: Reals<'_>, classes: usize, targets: Option<&[i64]>, out: &mut [i64]) -> bool {
    let signs =
        targets.map(|targets| Vec::from_iter(targets.iter().map(|target| target.signum() as i32)));
    let (scores, mut best) = (
        Matrix::by_rows(scores, [out.len(), classes]),
        vec![0; out.len()],
    );
    let is_sound = best_classes(
        scores,
        [f64::NEG_INFINITY, f64::INFINITY],
        signs.as_deref(),
        &mut best,
    );
    out.iter_mut()
        .zip(best)
        .for_each(|(out, class)| *out = class.into());
    !is_sound
}

#[simd]
fn rows<S: Simd, F: Real>(
    simd: S,
    values: &[F],
    shape: Shape,
    bounds: [f64; 2],
    targets: Option<&[i32]>,
    out: &mut [i32],
) -> bool {
    let (low, high) = (
        Vector::<F, S>::splat(simd, F::from_f64(bounds[0])),
        F::from_f64(bounds[1]),
    );
    let (lowest, mut within) = (low.constant(f64::NEG_INFINITY), low.simd_eq(low));
    let mut highest = lowest;
    if shape.is_by_rows() && shape.classes >= WIDE / size_of::<F>() {
        for (row, (scores, out)) in values.chunks_exact(shape.classes).zip(out).enumerate() {
            *out = 0;
            if targets.is_none_or(|targets| targets[row] >= 0) {
                let (class, max) = wide(scores, low, &mut within);
                (*out, highest) = (class as i32, highest.max(max));
            }
        }
    } else {
        let (zero, one) = (
            integer::<S, Vector<F, S>>(simd, 0),
            integer::<S, Vector<F, S>>(simd, 1),
        );
        fold_rows(
            simd,
            values,
            shape,
            #[inline(always)]
            |_| (lowest, zero, zero),
            #[inline(always)]
            |(max, best, class), _, x: Vector<F, S>| {
                *best = best.max(x.simd_gt(*max).to_vector() & *class);
                *class += one;
                *max = max.max(x);
                within &= x.simd_ge(low);
            },
            #[inline(always)]
            |first, (max, best, _)| {
                highest = highest.max(max);
                store(best, out, first, narrow::<F>);
            },
        );
    }
    (within & highest.simd_le(high)).all_true()
}

/// The best class of a row of at least four vectors, and its score in every lane.
///
/// One pass notes, for each lane, which stretch of four vectors first reached its maximum.
#[inline(always)]
fn wide<S: Simd, V: Lanes<S>>(row: &[V::Element], low: V, within: &mut V::Mask) -> (usize, V) {
    let (simd, len) = (low.token(), 4 * V::LEN);
    let last = row.len() - len;
    let load = {
        #[inline(always)]
        |stretch: &[V::Element]| {
            [
                V::from_slice(simd, &stretch[..V::LEN]),
                V::from_slice(simd, &stretch[V::LEN..2 * V::LEN]),
                V::from_slice(simd, &stretch[2 * V::LEN..3 * V::LEN]),
                V::from_slice(simd, &stretch[3 * V::LEN..len]),
            ]
        }
    };
    let (mut max, mut found) = (low.constant(f64::NEG_INFINITY), integer::<S, V>(simd, 0));
    let mut visit = {
        #[inline(always)]
        |stretch: &[V::Element], start: Ints<S, V>| {
            for line in 0..size_of_val(stretch) / 64 {
                prefetch(stretch, (2048 + 64 * line) / size_of::<V::Element>());
            }
            let [a, b, c, d] = load(stretch);
            *within &= (a.simd_ge(low) & b.simd_ge(low)) & (c.simd_ge(low) & d.simd_ge(low));
            let local = a.max(b).max(c.max(d));
            found = choose::<S, Ints<S, V>>(local.simd_gt(max), start, found);
            max = max.max(local);
        }
    };
    let mut start = integer::<S, V>(simd, 0);
    for stretch in row[..row.len() - 1].chunks_exact(len) {
        visit(stretch, start);
        start += integer::<S, V>(simd, len);
    }
    visit(&row[last..last + len], integer::<S, V>(simd, last));

    let top = V::splat(simd, max.reduce_max());
    let start =
        choose::<S, Ints<S, V>>(max.simd_eq(top), found, integer::<S, V>(simd, last)).reduce_min();
    let (start, mut equal) = (narrow::<V::Element>(start) as usize, 1 << (len - 1));
    for (vector, x) in load(&row[start..]).into_iter().enumerate() {
        equal |= x.simd_eq(top).to_bitmask() << (vector * V::LEN);
    }
    (start + equal.trailing_zeros() as usize, top)
}
