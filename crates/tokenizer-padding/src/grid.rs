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

/// Makes `mask` `[rows, 1, width, width]`, and `on` at the `keys` of each row and query. Its buffer
/// is used if it is large enough, and if memory is refused it is as it was.
pub(crate) fn attention<T: Copy + Send + Sync>(
    mask: &mut Array4<T>,
    [rows, width]: [usize; 2],
    [off, on]: [T; 2],
    keys: impl Fn(usize, usize) -> Range<usize> + Sync,
) -> Result<(), Error> {
    let shape = [rows, 1, width, width];
    let len = memory::checked_len::<T>(&shape)?;
    // Each query is a window on these, since copies of one length are quicker than fills of many.
    let mut steps = memory::with_capacity(&[2, width * rows.min(1)])?;
    steps.extend(
        [on, off]
            .into_iter()
            .flat_map(|value| std::iter::repeat_n(value, width * rows.min(1))),
    );
    let mut values = match len <= mask.len() {
        true => {
            std::mem::replace(mask, no_mask())
                .into_raw_vec_and_offset()
                .0
        }
        false => memory::with_capacity(&shape)?,
    };
    let cost = width * size_of::<T>() + 64;
    memory::write_rows(&mut values, [rows * width, width], cost, |queries, out| {
        let (mut row, mut query) = (queries.start / width.max(1), queries.start % width.max(1));
        vectorize(
            #[inline(always)]
            || {
                for _ in queries {
                    let keys = keys(row, query);
                    let out = out.copy(&steps[width - keys.end..][..width]);
                    if keys.start > 0 {
                        out[..keys.start].fill(off);
                    }
                    (row, query) = if query + 1 < width {
                        (row, query + 1)
                    } else {
                        (row + 1, 0)
                    };
                }
            },
        );
        Ok::<(), Error>(())
    })?;
    *mask = Array4::from_shape_vec(shape, values).expect("the buffer was written in this shape");
    Ok(())
}

/// The mask that `write` makes.
pub(crate) fn new_mask<T>(
    write: impl FnOnce(&mut Array4<T>) -> Result<(), Error>,
) -> Result<Array4<T>, Error> {
    let mut mask = no_mask();
    write(&mut mask)?;
    Ok(mask)
}

fn no_mask<T>() -> Array4<T> {
    Array4::from_shape_vec([0; 4], Vec::new()).expect("it has no values")
}
