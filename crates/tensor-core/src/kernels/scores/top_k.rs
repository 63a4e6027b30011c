use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::matrix::{Matrix, Shape, fold_rows, load_as, store};
use super::reals::{Counter, Ints, Vector, all_within, integer, narrow};
use crate::kernels::math::{Lanes, Real};
use crate::memory::prefetch;

/// Writes how many scores of each row beat its target's. The lower class wins a tie, and a skipped
/// row gets any number.
///
/// Returns `true` if a row that was not skipped has a NaN, and perhaps if a skipped row has.
pub fn target_ranks(scores: Matrix<'_>, targets: &[i32], out: &mut [i32]) -> bool {
    let shape = scores.shape;
    assert!(shape.rows == out.len() && shape.rows == targets.len() && shape.classes > 1);
    on_reals!(scores.values, |simd, values| rows(
        simd, values, shape, targets, out
    ))
}

#[simd]
fn rows<S: Simd, F: Real>(
    simd: S,
    values: &[F],
    shape: Shape,
    targets: &[i32],
    out: &mut [i32],
) -> bool {
    if shape.is_by_rows() && shape.classes >= 32 {
        let mut saw_nan = false;
        for ((row, &target), out) in values.chunks_exact(shape.classes).zip(targets).zip(out) {
            if let Ok(target) = usize::try_from(target) {
                *out = wide_rank::<S, Vector<F, S>>(simd, row, target, &mut saw_nan) as i32;
            }
        }
        return saw_nan;
    }
    let own: Vec<F> = targets
        .iter()
        .enumerate()
        .map(|(row, &target)| values[shape.index(row, target.max(0) as usize)])
        .collect();
    let mut nan = <Vector<F, S> as SimdBase<S>>::Mask::splat(simd, false);
    fold_rows(
        simd,
        values,
        shape,
        #[inline(always)]
        |first| {
            let own: Vector<F, S> = load_as(simd, &own, first, |score| score);
            let target: Ints<S, Vector<F, S>> = load_as(simd, targets, first, Into::into);
            (own, target, integer::<S, Vector<F, S>>(simd, 0))
        },
        #[inline(always)]
        |(own, target, rank), _, x: Vector<F, S>| {
            // The target counts down, and so is above 0 for the classes before it.
            let is_earlier = target.simd_gt(integer::<S, Vector<F, S>>(simd, 0));
            *target -= integer::<S, Vector<F, S>>(simd, 1);
            *rank -= (x.simd_gt(*own) | (x.simd_eq(*own) & is_earlier)).to_vector();
            nan |= x.is_nan();
        },
        #[inline(always)]
        |first, (.., rank)| store(rank, out, first, narrow::<F>),
    );
    nan.any_true()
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
