//! Reading a row-major range from a view in another layout.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewD, ArrayViewMutD, Axis, Slice};

use crate::memory::prefetch;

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
pub(super) fn gather<T: Copy>(view: &ArrayViewD<'_, T>, range: Range<usize>, mut out: &mut [T]) {
    if let Some(all) = view.as_slice() {
        return out.copy_from_slice(&all[range]);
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
                Ok(matrix) if items.strides()[0] == 1 => transpose(matrix, part),
                _ => ArrayViewMutD::from_shape(items.raw_dim(), part)
                    .expect("the part was cut to this shape")
                    .assign(&items),
            }
        }
        (start, out) = (start + len, rest);
    }
}

/// Copies a matrix whose columns are contiguous, four columns at a time.
fn transpose<T: Copy>(matrix: ArrayView2<'_, T>, out: &mut [T]) {
    let (width, stride) = (matrix.ncols(), matrix.strides()[1].unsigned_abs());
    let column = |index| {
        matrix
            .index_axis_move(Axis(1), index)
            .to_slice()
            .expect("columns are contiguous")
    };
    if width < 4 {
        for index in 0..width {
            for (row, &value) in out.chunks_exact_mut(width).zip(column(index)) {
                row[index] = value;
            }
        }
        return;
    }
    for first in (0..width).step_by(4).map(|first| first.min(width - 4)) {
        let [a, b, c, d] = [0, 1, 2, 3].map(|offset| column(first + offset));
        // Short pieces of distant columns are too scattered for the hardware to see coming.
        for line in (0..a.len().min(64)).step_by(64 / size_of::<T>()) {
            (8..12).for_each(|ahead| prefetch(a, ahead * stride + line));
        }
        let values = a.iter().zip(b).zip(c).zip(d);
        for (row, (((&a, &b), &c), &d)) in out.chunks_exact_mut(width).zip(values) {
            row[first..first + 4].copy_from_slice(&[a, b, c, d]);
        }
    }
}
