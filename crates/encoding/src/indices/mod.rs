//! Encodings of indices, with nothing to fit.

mod cumulative;
mod multi_hot;
mod one_hot;

use std::convert::Infallible;

use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{Integer, parallel};
use ndarray::{Axis, Dimension};

use crate::{Error, Place};
pub use cumulative::Cumulative;
pub use multi_hot::{IndexSet, MultiHot};
pub use one_hot::{OneHot, one_hot};

/// Refuses an index that is neither below `len` nor the ignored one.
#[inline]
fn check_indices<I: Integer>(indices: &[I], len: usize, ignored: Option<i64>) -> Result<(), Error> {
    let (limit, ignores, ignored) = (len as u64, ignored.is_some(), ignored.unwrap_or(0));
    let bad =
        move |index: &I| (index.to_index() >= limit) & !(ignores & (index.to_i64() == ignored));
    // With no early exit the loop vectorises, and bad input is rare.
    let any_in = |rows: std::ops::Range<usize>| {
        Ok::<_, Infallible>(vectorize(
            #[inline(always)]
            || {
                indices[rows]
                    .iter()
                    .fold(0, |any, index| any | u64::from(bad(index)))
            },
        ))
    };
    let Ok(any) = parallel::try_reduce(indices.len(), size_of::<I>(), any_in, |any, more| {
        any | more
    });
    match (any != 0).then(|| indices.iter().position(bad)).flatten() {
        Some(row) => Err(Error::Index {
            place: Place::row(row),
            value: indices[row].to_i128(),
            len,
        }),
        None => Ok(()),
    }
}

/// `shape` with a new axis of length `len` at `axis`.
#[inline]
fn with_axis<D: Dimension>(shape: &D, axis: usize, len: usize) -> D::Larger {
    let mut larger = shape.insert_axis(Axis(axis));
    larger[axis] = len;
    larger
}
