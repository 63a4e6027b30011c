use std::borrow::Borrow;
use std::marker::PhantomData;
use std::ops::Range;

use batchwise_tensor_core::ArrayLike;
use ndarray::{ArrayView1, ArrayView2, Axis, Dimension, Ix1, Ix2};

use super::Record;
use crate::Error;
use crate::error::{ensure, same_len};

/// A borrowed table of categories.
///
/// | input | is |
/// |---|---|
/// | a slice, a `Vec` or an array of rank 1 | one column |
/// | an array of rank 2, in any layout | rows by columns |
/// | [`ByColumn`] | a list of columns |
/// | [`ByRow`] | a list of rows |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a table",
    note = "pass one column as a slice, an ndarray array of rank 2, `ByColumn(&[..])` or `ByRow(&[..])`"
)]
pub trait Tabular: Sync {
    /// One value.
    type Cell;

    /// The numbers of rows and of columns. With no rows, a table may not know its columns.
    fn shape(&self) -> Result<(usize, Option<usize>), Error>;

    /// Some rows of one column. Both are inside the shape.
    fn column(&self, column: usize, rows: Range<usize>) -> impl Iterator<Item = &Self::Cell>;

    /// A whole row, if its cells lie together. This only makes reading quicker.
    fn whole_row(&self, _row: usize) -> Option<&[Self::Cell]> {
        None
    }
}

impl<A: ArrayLike + Sync> Tabular for A {
    type Cell = A::Elem;

    fn shape(&self) -> Result<(usize, Option<usize>), Error> {
        let view = self.as_view();
        ensure!(
            matches!(view.ndim(), 1 | 2),
            "a table has 1 or 2 axes, but this array has {}",
            view.ndim()
        );
        Ok((view.shape()[0], view.shape().get(1).copied().or(Some(1))))
    }

    #[inline]
    fn column(&self, column: usize, rows: Range<usize>) -> impl Iterator<Item = &A::Elem> {
        some(
            matrix(self.as_view()).index_axis_move(Axis(1), column),
            rows,
        )
    }

    #[inline]
    fn whole_row(&self, row: usize) -> Option<&[A::Elem]> {
        matrix(self.as_view())
            .index_axis_move(Axis(0), row)
            .to_slice()
    }
}

#[inline]
fn matrix<T, D: Dimension>(view: ndarray::ArrayView<'_, T, D>) -> ArrayView2<'_, T> {
    match view.ndim() {
        1 => view
            .into_dimensionality::<Ix1>()
            .map(|column| column.insert_axis(Axis(1))),
        _ => view.into_dimensionality::<Ix2>(),
    }
    .expect("the rank was checked with the shape")
}

#[inline]
fn some<T>(column: ArrayView1<'_, T>, rows: Range<usize>) -> impl Iterator<Item = &T> {
    // ndarray's own iterator asks at every step whether the column is contiguous.
    rows.map(move |row| column.index_axis_move(Axis(0), row).into_scalar())
}

/// A table as a list of columns of one length: `ByColumn(&[&cities, &countries])`.
#[derive(Debug)]
pub struct ByColumn<'a, C>(pub &'a [C]);

impl<C: ArrayLike<Dim = Ix1> + Sync> Tabular for ByColumn<'_, C> {
    type Cell = C::Elem;

    fn shape(&self) -> Result<(usize, Option<usize>), Error> {
        let rows = common_len("column", self.0.iter().map(|column| column.as_view().len()))?;
        Ok((rows.unwrap_or(0), Some(self.0.len())))
    }

    #[inline]
    fn column(&self, column: usize, rows: Range<usize>) -> impl Iterator<Item = &C::Elem> {
        some(self.0[column].as_view(), rows)
    }
}

/// A table as a list of rows of one length: `ByRow(&[["Oslo", "no"], ["Lund", "se"]])`.
#[derive(Debug)]
pub struct ByRow<'a, R>(pub &'a [R]);

impl<R: ArrayLike<Dim = Ix1> + Sync> Tabular for ByRow<'_, R> {
    type Cell = R::Elem;

    fn shape(&self) -> Result<(usize, Option<usize>), Error> {
        Ok((
            self.0.len(),
            common_len("row", self.0.iter().map(|row| row.as_view().len()))?,
        ))
    }

    #[inline]
    fn column(&self, column: usize, rows: Range<usize>) -> impl Iterator<Item = &R::Elem> {
        self.0[rows]
            .iter()
            .map(move |row| row.as_view().index_axis_move(Axis(0), column).into_scalar())
    }

    #[inline]
    fn whole_row(&self, row: usize) -> Option<&[R::Elem]> {
        self.0[row].as_view().to_slice()
    }
}

// Derived, these would ask for lists that are `Copy` themselves.
macro_rules! copy {
    ($($table:ident),*) => {$(
        impl<L> Copy for $table<'_, L> {}

        impl<L> Clone for $table<'_, L> {
            fn clone(&self) -> Self {
                *self
            }
        }
    )*};
}

copy!(ByColumn, ByRow);

/// A loader's samples as a table.
pub(crate) struct Records<'a, K, R>(Vec<&'a R>, PhantomData<fn(K)>);

impl<'a, K, R> FromIterator<&'a R> for Records<'a, K, R> {
    fn from_iter<I: IntoIterator<Item = &'a R>>(samples: I) -> Self {
        Self(samples.into_iter().collect(), PhantomData)
    }
}

impl<K, R: Record<K>> Tabular for Records<'_, K, R> {
    type Cell = R::Value;

    fn shape(&self) -> Result<(usize, Option<usize>), Error> {
        Ok((
            self.0.len(),
            common_len("row", self.0.iter().map(|row| row.values().len()))?,
        ))
    }

    #[inline]
    fn column(&self, column: usize, rows: Range<usize>) -> impl Iterator<Item = &R::Value> {
        self.0[rows].iter().map(move |row| &row.values()[column])
    }

    #[inline]
    fn whole_row(&self, row: usize) -> Option<&[R::Value]> {
        Some(self.0[row].values())
    }
}

/// Values, or references to them, as one column.
pub(crate) struct Borrowed<'a, B, V>(&'a [B], PhantomData<fn(V)>);

impl<'a, B, V> Borrowed<'a, B, V> {
    pub fn new(values: &'a [B]) -> Self {
        Self(values, PhantomData)
    }
}

impl<B: Borrow<V> + Sync, V> Tabular for Borrowed<'_, B, V> {
    type Cell = V;

    fn shape(&self) -> Result<(usize, Option<usize>), Error> {
        Ok((self.0.len(), Some(1)))
    }

    #[inline]
    fn column(&self, _: usize, rows: Range<usize>) -> impl Iterator<Item = &V> {
        self.0[rows].iter().map(B::borrow)
    }
}

fn common_len(
    what: &str,
    mut lengths: impl Iterator<Item = usize>,
) -> Result<Option<usize>, Error> {
    let Some(first) = lengths.next() else {
        return Ok(None);
    };
    for (len, number) in lengths.zip(1usize..) {
        same_len(format_args!("the length of {what} {number}"), len, first)?;
    }
    Ok(Some(first))
}

pub(crate) const BLOCK: usize = 512;

/// Cuts rows into blocks that stay in cache while each of their columns is read in turn.
#[inline]
pub(crate) fn blocks(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone()
        .step_by(BLOCK)
        .map(move |start| start..rows.end.min(start + BLOCK))
}
