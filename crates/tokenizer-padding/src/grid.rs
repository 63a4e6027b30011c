//! The planes, labels and attention masks that padded and packed batches share.

use std::ops::Range;

use batchwise_tensor_core::memory::{self, Writer};
use batchwise_tensor_core::{Integer, simd::vectorize};
use ndarray::{Array2, Array4, ArrayView2};

use crate::row::cast;
use crate::{Error, IGNORE_INDEX};

/// Replaces `values` with a matrix, each row of which `write` must fill.
pub(crate) fn write<T: Copy + Send>(
    values: &mut Vec<T>,
    shape: [usize; 2],
    write: impl Fn(usize, &mut Writer<'_, T>) + Sync,
) -> Result<(), Error> {
    memory::write_rows(
        values,
        shape,
        shape[1].saturating_mul(size_of::<T>()),
        |rows, out| {
            vectorize(
                #[inline(always)]
                || {
                    for row in rows {
                        write(row, out);
                    }
                },
            );
            Ok(())
        },
    )
}

/// A matrix of `background` in the buffer `values`, each row of which `touch_up` then changes.
pub(crate) fn paint<T: Copy + Send + Sync>(
    mut values: Vec<T>,
    shape: [usize; 2],
    background: T,
    touch_up: impl Fn(usize, &mut [T]) + Sync,
) -> Result<Array2<T>, Error> {
    write(
        &mut values,
        shape,
        #[inline(always)]
        |row, out| touch_up(row, out.fill(shape[1], background)),
    )?;
    Ok(matrix(values, shape))
}

pub(crate) fn matrix<T>(values: Vec<T>, shape: [usize; 2]) -> Array2<T> {
    Array2::from_shape_vec(shape, values).expect("the buffer was written in this shape")
}

pub(crate) fn view<T>(values: &[T], shape: [usize; 2]) -> ArrayView2<'_, T> {
    ArrayView2::from_shape(shape, values).expect("the buffer was written in this shape")
}

/// Unwraps a plane that is made on first use. Only its memory can fail, and the batch's ids
/// already took as much.
pub(crate) fn lazy<T>(plane: Result<Array2<T>, Error>) -> Array2<T> {
    plane.unwrap_or_else(|error| panic!("{error}"))
}

#[inline(always)]
pub(crate) fn count_from<T: Integer>(first: usize, out: &mut [T]) {
    for (step, out) in out.iter_mut().enumerate() {
        *out = T::wrapping_from((first + step) as i64);
    }
}

#[inline(always)]
pub(crate) fn copy<T: Integer>(values: &[impl Integer], out: &mut [T]) {
    for (out, &value) in out.iter_mut().zip(values) {
        *out = cast(value);
    }
}

/// Labels that hold the ids in each of a row's `learned` ranges, moved `shift` columns left.
pub(crate) fn labels<T: Integer, L: IntoIterator<Item = Range<usize>>>(
    ids: &[T],
    shape: [usize; 2],
    shift: usize,
    learned: impl Fn(usize) -> L + Sync,
) -> Result<Array2<i64>, Error> {
    paint(
        Vec::new(),
        shape,
        IGNORE_INDEX,
        #[inline(always)]
        |row, out| {
            for columns in learned(row)
                .into_iter()
                .filter(|columns| !columns.is_empty())
            {
                let out = &mut out[columns.start - shift..];
                copy(&ids[row * shape[1]..][columns], out);
            }
        },
    )
}

/// A `[rows, 1, width, width]` mask that is `on` at the `keys` of each row and query.
pub(crate) fn attention<T: Copy + Send + Sync>(
    [rows, width]: [usize; 2],
    [off, on]: [T; 2],
    keys: impl Fn(usize, usize) -> Range<usize> + Sync,
) -> Result<Array4<T>, Error> {
    let shape = [rows, 1, width, width];
    let mut values = memory::with_capacity(&shape)?;
    write(
        &mut values,
        [rows * width, width],
        #[inline(always)]
        |query, out| {
            let keys = keys(query / width, query % width);
            out.fill(keys.start, off);
            out.fill(keys.len(), on);
            out.fill(width - keys.end, off);
        },
    )?;
    Ok(Array4::from_shape_vec(shape, values).expect("the buffer was written in this shape"))
}
