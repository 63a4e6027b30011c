//! The outputs that all encoders share: mostly-off matrices, dense or sparse, and checked codes.

use std::ops::Range;

use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{Csr, Element, Ragged, memory, parallel};
use ndarray::{Array, Dimension};

use crate::error::ensure;
use crate::{Error, Place};

/// From this many bytes, allocators take fresh pages from the system, which are already zero.
const FRESH_PAGES: usize = 32 << 20;
/// Rows are filled this many bytes at a time, so that they are marked while still in cache.
const BLOCK: usize = 16 << 10;

/// Replaces `values` with `rows` rows of `off`, on which `mark` then sets what is on. It gets a
/// range of rows, and those rows.
#[inline]
pub(crate) fn mark_rows<T: Element>(
    values: &mut Vec<T>,
    [rows, width]: [usize; 2],
    off: T,
    mark: impl Fn(Range<usize>, &mut [T]) + Sync,
) -> Result<(), Error> {
    let len = memory::checked_len::<T>(&[rows, width])?;
    let row_bytes = width * size_of::<T>();
    if rows * row_bytes >= FRESH_PAGES && values.capacity() < len && off.to_f64().to_bits() == 0 {
        *values = memory::zeros(&[rows, width])?;
        return parallel::try_for_rows(values, width, row_bytes, |first, chunk| {
            mark(first..first + chunk.len() / width, chunk);
            Ok(())
        });
    }
    // Division is slow enough to show in a small call.
    let step = if rows * row_bytes <= BLOCK {
        rows
    } else {
        BLOCK.div_ceil(row_bytes)
    };
    memory::write_rows(values, [rows, width], row_bytes / 2, |mut rows, out| {
        vectorize(
            #[inline(always)]
            || {
                while !rows.is_empty() {
                    let block = rows.start..rows.end.min(rows.start + step);
                    rows.start = block.end;
                    let off = out.fill(block.len() * width, off);
                    mark(block, off);
                }
            },
        );
        Ok(())
    })
}

/// The array of `shape` that `write` makes.
#[inline]
pub(crate) fn build<T, D: Dimension>(
    shape: D,
    write: impl FnOnce(&mut Vec<T>) -> Result<(), Error>,
) -> Result<Array<T, D>, Error> {
    let mut values = Vec::new();
    write(&mut values)?;
    memory::checked_len::<T>(shape.slice())?;
    Ok(Array::from_shape_vec(shape, values).expect("written for this shape"))
}

/// As [`build`], into the buffer of `out` if that is large enough. `write` may fail only to
/// allocate, and `out` is then as it was.
#[inline]
pub(crate) fn rebuild<T, D: Dimension>(
    out: &mut Array<T, D>,
    shape: D,
    write: impl FnOnce(&mut Vec<T>) -> Result<(), Error>,
) -> Result<(), Error> {
    let fits = memory::checked_len::<T>(shape.slice())? <= out.len();
    *out = build(shape.clone(), |values| {
        if fits {
            let empty = Array::from_shape_vec(D::zeros(shape.ndim()), Vec::new())
                .expect("it has an empty axis");
            *values = std::mem::replace(out, empty).into_raw_vec_and_offset().0;
        }
        write(values)
    })?;
    Ok(())
}

/// A sparse matrix that is `on` at these columns of each row.
pub(crate) fn sparse<T: Element>(
    width: usize,
    columns: Ragged<u32>,
    on: T,
) -> Result<Csr<T>, Error> {
    let mut values = memory::with_capacity(&[columns.values().len()])?;
    values.resize(columns.values().len(), on);
    Ok(Csr::from_parts(width, columns, values)?)
}

/// Refuses a width whose columns a `u32` cannot number.
pub(crate) fn check_width(width: usize) -> Result<(), Error> {
    ensure!(
        width < u32::MAX as usize,
        "{width} columns are too many: the limit is {}",
        u32::MAX - 1
    );
    Ok(())
}

/// `code` as a `T`, if that holds it exactly.
#[inline(always)]
pub(crate) fn exactly<T: Element>(code: i64) -> Option<T> {
    let narrowed = T::wrapping_from(code);
    (narrowed.to_i64() == code).then_some(narrowed)
}

#[cold]
pub(crate) fn too_narrow<T: Element>(place: Place, value: String, code: i64) -> Error {
    Error::Narrow {
        place,
        value,
        code,
        target: T::NAME,
    }
}

/// Joins parts that were made on different threads.
pub(crate) fn concat<'a, T: Copy + 'a>(
    parts: impl Iterator<Item = &'a Ragged<T>> + Clone,
) -> Result<Ragged<T>, Error> {
    let rows: usize = parts.clone().map(Ragged::len).sum();
    let mut offsets = memory::with_capacity(&[rows + 1])?;
    let mut values = memory::with_capacity(&[parts.clone().map(|part| part.values().len()).sum()])?;
    offsets.push(0);
    for part in parts {
        offsets.extend(part.offsets()[1..].iter().map(|end| values.len() + end));
        values.extend_from_slice(part.values());
    }
    Ok(Ragged::from_parts(values, offsets)?)
}
