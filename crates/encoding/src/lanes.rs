//! Reading mostly-off arrays back, one lane along the class axis at a time.

use std::hint::black_box;
use std::ops::Range;

use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{Element, row_major};
use ndarray::{ArrayView, ArrayView3, ArrayViewMut2, Axis, Dimension, Ix2, s};

use crate::{Error, Place};

/// The values that are read at a time.
const BLOCK: usize = 1 << 13;

/// The lanes of an array as `[outer, inner, class]`, numbered in row-major order.
pub(crate) struct Lanes<'a, T>(ArrayView3<'a, T>);

/// Runs `work` on the lanes of `view` along `axis`.
pub(crate) fn with_lanes<T: Element, D: Dimension, R>(
    view: ArrayView<'_, T, D>,
    axis: usize,
    work: impl FnOnce(Lanes<'_, T>) -> Result<R, Error>,
) -> Result<R, Error> {
    if let Ok(matrix) = view.view().into_dimensionality::<Ix2>() {
        let rows = if axis == 0 {
            matrix.reversed_axes()
        } else {
            matrix
        };
        return work(Lanes(rows.insert_axis(Axis(0))));
    }
    let (before, rest) = view.shape().split_at(axis);
    let shape = (before.iter().product(), rest[0], rest[1..].iter().product());
    let values = row_major(view.view())?;
    let planes = ArrayView3::from_shape(shape, &values).expect("the same number of values");
    work(Lanes(planes.permuted_axes(if shape.2 == 1 {
        [2, 0, 1]
    } else {
        [0, 2, 1]
    })))
}

impl<T: Element> Lanes<'_, T> {
    pub fn len(&self) -> usize {
        self.0.dim().0 * self.0.dim().1
    }

    /// What reading one costs, as `parallel` counts it.
    pub fn cost(&self) -> usize {
        self.0.dim().2 * size_of::<T>() + 32
    }

    /// Gives `read` a few of `rows` at a time, and their values end to end.
    pub fn blocks(
        &self,
        mut rows: Range<usize>,
        mut read: impl FnMut(Range<usize>, &[T]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let ((_, inner, depth), mut copy) = (self.0.dim(), Vec::new());
        if let Some(values) = self.0.as_slice().filter(|values| values.len() <= BLOCK) {
            return read(rows.clone(), &values[rows.start * depth..rows.end * depth]);
        }
        let across = self.0.strides()[1].abs() < self.0.strides()[2].abs();
        let step = BLOCK
            .div_ceil(depth.max(1))
            .max(if across { 32 } else { 1 });
        while !rows.is_empty() {
            let (outer, first) = (rows.start / inner, rows.start % inner);
            let len = step.min(rows.len()).min(inner - first);
            let block = self.0.slice(s![outer, first..first + len, ..]);
            let values = block.to_slice().unwrap_or_else(|| {
                copy.resize(len * depth, T::ZERO);
                if across {
                    for class in 0..depth {
                        (0..len).for_each(|row| copy[row * depth + class] = block[[row, class]]);
                    }
                } else {
                    let rows = ArrayViewMut2::from_shape((len, depth), &mut copy);
                    rows.expect("made to fit").assign(&block);
                }
                &copy
            });
            read(rows.start..rows.start + len, values)?;
            rows.start += len;
        }
        Ok(())
    }

    /// Gives `read` each of `rows`, its values, and the positions of those that are not `off`.
    #[inline]
    pub fn marks(
        &self,
        rows: Range<usize>,
        off: T,
        mut read: impl FnMut(usize, &[T], &[usize]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (depth, mut marks) = (self.0.dim().2, Vec::new());
        self.blocks(rows, |rows, values| {
            marks.clear();
            marks.reserve(rows.len());
            push_marks(values, off, &mut marks);
            let (mut start, mut next) = (0, 0);
            for row in rows {
                let first = next;
                while let Some(mark) = marks.get_mut(next).filter(|mark| **mark < start + depth) {
                    *mark -= start;
                    next += 1;
                }
                read(row, &values[start..start + depth], &marks[first..next])?;
                start += depth;
            }
            Ok(())
        })
    }
}

fn push_marks<T: Element>(values: &[T], off: T, marks: &mut Vec<usize>) {
    let (groups, rest) = values.as_chunks::<32>();
    vectorize(
        #[inline(always)]
        || {
            // Were the compiler to see these, it would treat a few apart and spoil the vectors.
            let (weights, off) = (
                black_box(std::array::from_fn::<u32, 32, _>(|at| 1 << at)),
                off,
            );
            for (number, group) in groups.iter().enumerate() {
                let mut bits = 0;
                for (&value, weight) in group.iter().zip(weights) {
                    bits |= weight & u32::from(value != off).wrapping_neg();
                }
                while bits != 0 {
                    marks.push(32 * number + bits.trailing_zeros() as usize);
                    bits &= bits - 1;
                }
            }
        },
    );
    marks.extend((values.len() - rest.len()..values.len()).filter(|&at| values[at] != off));
}

/// Says why the value at a marked position is not `on`, if it is not.
#[inline(always)]
pub(crate) fn check_on<T: Element>(
    value: T,
    position: usize,
    [on, off]: [T; 2],
) -> Result<(), String> {
    if value == on {
        return Ok(());
    }
    Err(format!(
        "it has {value} at {position}, which is neither {on} nor {off}"
    ))
}

#[cold]
pub(crate) fn undecodable(row: usize, reason: String) -> Error {
    Error::Decode {
        place: Place::row(row),
        reason,
    }
}
