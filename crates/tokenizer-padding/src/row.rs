//! Rows of ids as callers hold them, and their checked conversion to the output type.

use std::borrow::Cow;

use batchwise_tensor_core::{ArrayLike, Element, Integer, parallel, simd::vectorize};
use ndarray::Ix1;

use crate::Error;

/// One row of token ids: a slice, `Vec`, `[T; N]` or one-dimensional array of any integer type,
/// an [`Encoding`](crate::Encoding), or a reference to one of those.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a row of token ids",
    note = "pass many rows, each a slice or `Vec` of integers: `[&ids]` for one row, `encodings.iter().map(|e| e.get_ids())` for a tokenizer's output"
)]
pub trait TokenRow {
    /// The type of an id.
    type Id: Integer;

    /// The ids, without any padding.
    fn token_ids(&self) -> Cow<'_, [Self::Id]>;

    /// The type id of each of [`Self::token_ids`], if the row has its own.
    fn token_type_ids(&self) -> Option<&[u32]> {
        None
    }
}

impl<A: ArrayLike<Dim = Ix1, Elem: Integer>> TokenRow for A {
    type Id = A::Elem;

    #[inline]
    fn token_ids(&self) -> Cow<'_, [A::Elem]> {
        let view = self.as_view();
        view.to_slice()
            .map_or_else(|| view.to_vec().into(), Cow::from)
    }
}

/// Rows as plain slices, which threads can share whatever the caller's type is.
pub(crate) type Slices<'a, I> = [Cow<'a, [I]>];

pub(crate) fn slices<'a, R: TokenRow + 'a>(
    rows: impl IntoIterator<Item = &'a R>,
) -> Vec<Cow<'a, [R::Id]>> {
    rows.into_iter().map(R::token_ids).collect()
}

pub(crate) fn lengths<I: Integer>(rows: &Slices<'_, I>) -> Vec<usize> {
    rows.iter().map(|row| row.len()).collect()
}

/// `value` as a `T`. `what` names it in the error.
pub(crate) fn narrow<T: Integer>(what: &'static str, value: impl Integer) -> Result<T, Error> {
    let value = value.to_i128();
    match T::from_i128(value) {
        Some(narrow) if holds::<T>(value) => Ok(narrow),
        _ => Err(Error::OutOfRange {
            what,
            value,
            type_name: T::NAME,
        }),
    }
}

/// A value whose range has been checked, as a `T`.
#[inline(always)]
pub(crate) fn cast<T: Integer>(value: impl Integer) -> T {
    T::wrapping_from(value.to_i64())
}

/// Whether [`cast`] keeps `value`.
#[inline(always)]
fn holds<T: Integer>(value: i128) -> bool {
    T::from_i128(value).is_some() && i64::try_from(value).is_ok()
}

/// Whether [`cast`] keeps every `I`.
#[inline(always)]
fn holds_all<T: Integer, I: Integer>() -> bool {
    let bits = (8 * size_of::<I>() as u32).min(126);
    let (least, most) = match I::from_i128(-1) {
        Some(_) => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
        None => (0, (1 << bits) - 1),
    };
    holds::<T>(least) && holds::<T>(most)
}

/// As [`check_ids`] for each of `count` parts of about `width` ids, on threads if that pays. `part`
/// gives one's input row and ids.
#[inline]
pub(crate) fn check_parts<'a, T: Integer, I: Integer>(
    [count, width]: [usize; 2],
    part: impl Fn(usize) -> (usize, &'a [I]) + Sync,
) -> Result<(), Error> {
    if holds_all::<T, I>() {
        return Ok(());
    }
    let check = |parts: std::ops::Range<usize>| {
        parts
            .map(&part)
            .try_for_each(|(row, ids)| check_ids::<T, I>(row, ids))
    };
    parallel::try_reduce(count, width * size_of::<I>() / 2 + 128, check, |(), ()| ())
}

/// Checks that [`cast`] keeps each of `ids`. It costs nothing where `T` holds every `I`.
#[inline]
pub(crate) fn check_ids<T: Integer, I: Integer>(row: usize, ids: &[I]) -> Result<(), Error> {
    if holds_all::<T, I>() {
        return Ok(());
    }
    let (least, most) = vectorize(
        #[inline(always)]
        || {
            let (mut least, mut most) = (I::ZERO, I::ZERO);
            for &id in ids {
                (least, most) = (least.min(id), most.max(id));
            }
            (least, most)
        },
    );
    match [least.to_i128(), most.to_i128()]
        .into_iter()
        .find(|&id| !holds::<T>(id))
    {
        None => Ok(()),
        Some(value) => Err(Error::IdOutOfRange {
            row,
            value,
            type_name: T::from_i128(value).map_or(T::NAME, |_| i64::NAME),
        }),
    }
}
