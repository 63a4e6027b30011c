//! Reading a row-major range from a view in another layout.

use std::ops::Range;

use ndarray::{
    ArrayView2, ArrayViewD, ArrayViewMut1, ArrayViewMut2, ArrayViewMutD, Axis, Ix1, Slice,
};

use crate::kernels::scores::{Transpose, transpose};

/// The range, if it lies within a part of `view` that is in row-major order.
pub(super) fn borrow<T>(mut view: ArrayViewD<'_, T>, mut range: Range<usize>) -> Option<&[T]> {
    if range.is_empty() {
        return Some(&[]);
    }
    loop {
        if let Some(all) = view.to_slice() {
            return Some(&all[range]);
        }
        let item_len: usize = view.shape()[1..].iter().product();
        let (item, offset) = (range.start / item_len, range.start % item_len);
        if offset + range.len() > item_len {
            return None;
        }
        (view, range) = (
            view.index_axis_move(Axis(0), item),
            offset..offset + range.len(),
        );
    }
}

/// Copies the range into `out`.
pub(super) fn gather<T: Transpose>(
    view: &ArrayViewD<'_, T>,
    range: Range<usize>,
    mut out: &mut [T],
) {
    if let Some(all) = view.as_slice() {
        return out.copy_from_slice(&all[range]);
    }
    if let Ok(line) = view.view().into_dimensionality::<Ix1>() {
        return ArrayViewMut1::from(out).assign(&line.slice_axis(Axis(0), range.into()));
    }
    // Along the first axis, a range is part of one item, some whole items, and part of another.
    let item_len: usize = view.shape()[1..].iter().product();
    let one_by_one = view.ndim() > 2 && item_len >= 256;
    let mut start = range.start;
    while start < range.end {
        let (item, offset, left) = (start / item_len, start % item_len, range.end - start);
        let whole = if offset == 0 && !one_by_one {
            left / item_len
        } else {
            0
        };
        let len = match whole {
            0 => left.min(item_len - offset),
            _ => whole * item_len,
        };
        let (part, rest) = out.split_at_mut(len);
        if whole == 0 {
            gather(&view.index_axis(Axis(0), item), offset..offset + len, part);
        } else {
            let items = view.slice_axis(Axis(0), Slice::from(item..item + whole));
            match items.view().into_dimensionality() {
                Ok(matrix) => gather_matrix(matrix, part),
                _ => ArrayViewMutD::from_shape(items.raw_dim(), part)
                    .expect("the part was cut to this shape")
                    .assign(&items),
            }
        }
        (start, out) = (start + len, rest);
    }
}

fn gather_matrix<T: Transpose>(matrix: ArrayView2<'_, T>, out: &mut [T]) {
    if matrix.strides()[0] != 1 {
        return ArrayViewMut2::from_shape(matrix.raw_dim(), out)
            .expect("the part was cut to this shape")
            .assign(&matrix);
    }
    let column = |index| {
        matrix
            .index_axis_move(Axis(1), index)
            .to_slice()
            .expect("columns are contiguous")
    };
    transpose(
        column,
        matrix.ncols(),
        matrix.strides()[1].unsigned_abs(),
        out,
    );
}

/// A range of the rows of a view whose last axis was moved there in a row-major array, if they are
/// neighbours in memory: the elements from the first on, and the stride of that axis.
pub(super) fn planes<'a, T>(
    view: &ArrayViewD<'a, T>,
    rows: Range<usize>,
) -> Option<(&'a [T], usize)> {
    let (&width, shape) = view.shape().split_last()?;
    let run = usize::try_from(view.strides()[shape.len()])
        .ok()
        .filter(|&run| run > 1)?;
    let mut expected = 1;
    for (&len, &stride) in shape
        .iter()
        .zip(view.strides())
        .rev()
        .filter(|(len, _)| **len > 1)
    {
        expected *= if expected == run { width } else { 1 };
        if stride != expected as isize {
            return None;
        }
        expected *= len;
    }
    let (item, offset) = (rows.start / run, rows.start % run);
    let all = view
        .to_slice_memory_order()
        .filter(|_| offset + rows.len() <= run)?;
    Some((&all[item * run * width + offset..], run))
}
