use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Reals;
use super::reals::{Vector, largest, load};
use crate::kernels::math::{Lanes, Real};

/// Writes the index of each row's highest score, the lowest such index if they tie. A skipped
/// row gets any class. Returns `true` if a row that was not skipped has a NaN, and perhaps if a skipped
/// row has.
pub fn argmax(scores: Reals<'_>, classes: usize, targets: Option<&[i64]>, out: &mut [i64]) -> bool {
    assert!(scores.len() == out.len() * classes && classes > 0);
    on_reals!(scores, |simd, scores| rows(
        simd, scores, classes, targets, out
    ))
}

#[simd]
fn rows<S: Simd, F: Real>(
    simd: S,
    scores: &[F],
    classes: usize,
    targets: Option<&[i64]>,
    out: &mut [i64],
) -> bool {
    let mut saw_nan = false;
    if classes == 2 {
        for (out, &[first, second]) in out.iter_mut().zip(scores.as_chunks().0) {
            *out = (second > first).into();
            saw_nan |= first.partial_cmp(&second).is_none();
        }
        return saw_nan;
    }
    for (row, out) in out.iter_mut().enumerate() {
        if targets.is_some_and(|targets| targets[row] < 0) {
            *out = 0;
            continue;
        }
        let start = row * classes;
        let (max, nan) = largest::<S, Vector<F, S>>(simd, scores, start..start + classes);
        saw_nan |= nan;
        *out = position(&scores[start..], classes, max).min(classes - 1) as i64;
    }
    saw_nan
}

/// Where `value` first stands. Searching 64 scores at a time spares narrow rows a branch that
/// cannot be predicted.
#[inline(always)]
fn position<S: Simd, V: Lanes<S>>(scores: &[V::Element], classes: usize, value: V) -> usize {
    let mut start = 0;
    loop {
        let mut equal = 0u64;
        for vector in 0..(classes - start).min(64).div_ceil(V::LEN) {
            let x: V = load(value.token(), scores, start + vector * V::LEN);
            equal |= x.simd_eq(value).to_bitmask() << (vector * V::LEN);
        }
        if equal != 0 || start + 64 >= classes {
            return start + equal.trailing_zeros() as usize;
        }
        start += 64;
    }
}
