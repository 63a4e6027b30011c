use std::borrow::Cow;

use ndarray::{Array, ArrayBase, ArrayRef, ArrayView, ArrayView1, Data, Dimension, Ix1};

use crate::{Error, memory};

/// Anything that can be read as an array: a slice, a `Vec`, a `[T; N]`, an [`ndarray`] array or
/// view in any layout, or a reference to one of those.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read as an array",
    note = "pass a slice, a `Vec` or an ndarray array; give a flat buffer its shape with `ArrayView::from_shape`"
)]
pub trait ArrayLike {
    /// The element type.
    type Elem;
    /// The rank.
    type Dim: Dimension;

    /// Borrows the elements without copying them.
    fn as_view(&self) -> ArrayView<'_, Self::Elem, Self::Dim>;
}

macro_rules! one_dimensional {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> ArrayLike for $type {
            type Elem = T;
            type Dim = Ix1;

            #[inline]
            fn as_view(&self) -> ArrayView1<'_, T> {
                ArrayView1::from(&self[..])
            }
        }
    )*};
}

one_dimensional!([T] [T], [T] Vec<T>, [T, const N: usize] [T; N]);

impl<S: Data, D: Dimension> ArrayLike for ArrayBase<S, D> {
    type Elem = S::Elem;
    type Dim = D;

    #[inline]
    fn as_view(&self) -> ArrayView<'_, S::Elem, D> {
        self.view()
    }
}

impl<T, D: Dimension> ArrayLike for ArrayRef<T, D> {
    type Elem = T;
    type Dim = D;

    #[inline]
    fn as_view(&self) -> ArrayView<'_, T, D> {
        self.view()
    }
}

impl<A: ArrayLike + ?Sized> ArrayLike for &A {
    type Elem = A::Elem;
    type Dim = A::Dim;

    #[inline]
    fn as_view(&self) -> ArrayView<'_, A::Elem, A::Dim> {
        (**self).as_view()
    }
}

/// The elements of `view` in row-major order, borrowed if they lie that way.
///
/// # Errors
///
/// [`Error::TooLarge`] if the copy cannot be allocated, as for a vast broadcast view.
#[inline]
pub fn row_major<T: Clone, D: Dimension>(view: ArrayView<'_, T, D>) -> Result<Cow<'_, [T]>, Error> {
    if let Some(values) = view.to_slice() {
        return Ok(Cow::Borrowed(values));
    }
    let mut values = memory::with_capacity(view.shape())?;
    view.iter().for_each(|value| values.push(value.clone()));
    Ok(Cow::Owned(values))
}

/// Takes an array apart into its elements in row-major order and its shape, which is what
/// candle, burn and ort build a tensor from.
///
/// A row-major array gives up its buffer without a copy. ndarray's `into_raw_vec_and_offset`
/// alone would give the wrong elements for a transposed or sliced array.
///
/// ```
/// use batchwise_tensor_core::{into_vec_and_shape, ndarray::{array, s}};
///
/// let tail = array![[1, 2], [3, 4]].slice_move(s![1.., ..]);
/// assert_eq!(into_vec_and_shape(tail), (vec![3, 4], vec![1, 2]));
/// ```
pub fn into_vec_and_shape<T, D: Dimension>(array: Array<T, D>) -> (Vec<T>, Vec<usize>) {
    let shape = array.shape().to_vec();
    if !array.is_standard_layout() {
        return (array.into_iter().collect(), shape);
    }
    let len = array.len();
    let (mut values, offset) = array.into_raw_vec_and_offset();
    let start = offset.unwrap_or(0);
    values.truncate(start + len);
    values.drain(..start);
    (values, shape)
}
