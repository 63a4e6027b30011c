use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Reals;
use super::matrix::{Matrix, Shape, fold_rows, store};
use super::reals::{Ints, Vector, choose, integer, narrow};
use crate::kernels::math::{Lanes, Real};
use crate::memory::prefetch;

/// The bytes from which a row pays for finding the best of its own lanes.
const WIDE: usize = 448;
/// The bytes from which a row is read at four places at once, as memory delivers more that way.
const LONG: usize = 1 << 15;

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
    on_reals!(scores.values, |simd, values| match shape.classes
        * size_of_val(&values[..values.len().min(1)])
    {
        WIDE..LONG if shape.is_by_rows() =>
            wide_rows::<_, _, 1>(simd, values, shape.classes, bounds, targets, out),
        LONG.. if shape.is_by_rows() =>
            wide_rows::<_, _, 4>(simd, values, shape.classes, bounds, targets, out),
        _ => in_lanes(simd, values, shape, bounds, out),
    })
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
fn in_lanes<S: Simd, F: Real>(
    simd: S,
    values: &[F],
    shape: Shape,
    [low, high]: [f64; 2],
    out: &mut [i32],
) -> bool {
    let low = Vector::<F, S>::splat(simd, F::from_f64(low));
    let (lowest, mut within) = (low.constant(f64::NEG_INFINITY), low.simd_eq(low));
    let (zero, one) = (
        integer::<S, Vector<F, S>>(simd, 0),
        integer::<S, Vector<F, S>>(simd, 1),
    );
    let mut highest = lowest;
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
    (within & highest.simd_le(F::from_f64(high))).all_true()
}

#[simd]
fn wide_rows<S: Simd, F: Real, const PARTS: usize>(
    simd: S,
    values: &[F],
    classes: usize,
    [low, high]: [f64; 2],
    targets: Option<&[i32]>,
    out: &mut [i32],
) -> bool {
    let (low, mut within) = (Vector::<F, S>::splat(simd, F::from_f64(low)), true);
    for (row, out) in out.iter_mut().enumerate() {
        *out = 0;
        if targets.is_none_or(|targets| targets[row] >= 0) {
            let (class, is_sound) =
                wide::<S, _, PARTS>(&values[row * classes..][..classes], low, F::from_f64(high));
            (*out, within) = (class as i32, within & is_sound);
        }
    }
    within
}

/// The best class of a row, and whether its scores are within bounds. Each of its `PARTS` has at
/// least four vectors.
///
/// One pass notes, for each part and lane, which stretch of four vectors first reached its maximum.
#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "adapters that are not inlined spill the vectors"
)]
fn wide<S: Simd, V: Lanes<S>, const PARTS: usize>(
    row: &[V::Element],
    low: V,
    high: V::Element,
) -> (usize, bool) {
    let (simd, len, size) = (low.token(), 4 * V::LEN, row.len().div_ceil(PARTS));
    let (offset, last) = (
        |part: usize| (part * size).min(row.len() - size),
        size - len,
    );
    let parts: [&[V::Element]; PARTS] = std::array::from_fn(|part| &row[offset(part)..][..size]);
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
    let (mut max, mut found) = (
        [low.constant(f64::NEG_INFINITY); PARTS],
        [integer::<S, V>(simd, 0); PARTS],
    );
    let mut within = low.simd_eq(low);
    let mut visit = {
        #[inline(always)]
        |start: usize, lanes: Ints<S, V>| {
            for part in 0..PARTS {
                let stretch = &parts[part][start..start + len];
                for line in 0..size_of_val(stretch) / 64 {
                    prefetch(
                        stretch,
                        (2048 / PARTS.min(2) + 64 * line) / size_of::<V::Element>(),
                    );
                }
                let [a, b, c, d] = load(stretch);
                within &= (a.simd_ge(low) & b.simd_ge(low)) & (c.simd_ge(low) & d.simd_ge(low));
                let local = a.max(b).max(c.max(d));
                found[part] = choose::<S, Ints<S, V>>(local.simd_gt(max[part]), lanes, found[part]);
                max[part] = max[part].max(local);
            }
        }
    };
    let (mut start, mut lanes) = (0, integer::<S, V>(simd, 0));
    while start < last {
        visit(start, lanes);
        (start, lanes) = (start + len, lanes + integer::<S, V>(simd, len));
    }
    visit(last, integer::<S, V>(simd, last));

    let (mut best, mut top) = (0, max[0].reduce_max());
    for part in 1..PARTS {
        if max[part].reduce_max() > top {
            (best, top) = (part, max[part].reduce_max());
        }
    }
    let top = V::splat(simd, top);
    let start = choose::<S, Ints<S, V>>(
        max[best].simd_eq(top),
        found[best],
        integer::<S, V>(simd, last),
    )
    .reduce_min();
    let (start, mut equal) = (
        offset(best) + narrow::<V::Element>(start) as usize,
        1 << (len - 1),
    );
    let vectors = load(&row[start..start + len]);
    for vector in 0..4 {
        equal |= vectors[vector].simd_eq(top).to_bitmask() << (vector * V::LEN);
    }
    (
        start + equal.trailing_zeros() as usize,
        (within & top.simd_le(high)).all_true(),
    )
}
