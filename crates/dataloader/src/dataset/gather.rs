//! Copying the samples of arrays straight into a batch, in whichever way their layout is read fastest.

use batchwise_tensor_core::kernels::gather::gather_rows;
use batchwise_tensor_core::memory::{self, Writer};
use batchwise_tensor_core::{BoxError, Element};
use ndarray::{Array, ArrayView, ArrayViewMut, Axis, RemoveAxis};

use crate::collate::dense;

/// Strided samples of up to this many elements are copied a column at a time.
const NARROW: usize = 64;
/// How many rows go through the columns together, so that their part of the batch stays in cache.
const BLOCK: usize = 128;
/// The cost of an element that is alone in its cache line, as `parallel` counts it.
const MISS: usize = 128;

pub(super) fn gather<T: Element, D: RemoveAxis>(
    array: ArrayView<'_, T, D>,
    indices: &[usize],
) -> Result<Array<T, D>, BoxError> {
    let mut shape = array.raw_dim();
    shape[0] = indices.len();
    let width: usize = array.shape()[1..].iter().product();
    let sample = |index| array.index_axis(Axis(0), index);
    let (all, column_major) = (array.as_slice(), array.strides()[0].abs() == 1);
    let scattered = all.is_none() && column_major && !consecutive(indices);
    let cost = width * if scattered { MISS } else { size_of::<T>() };
    let mut values = Vec::new();
    memory::write_rows(&mut values, [indices.len(), width], cost, |rows, out| {
        let indices = &indices[rows];
        match all {
            Some(all) if consecutive(indices) => {
                out.copy(&all[indices[0] * width..][..indices.len() * width]);
            }
            Some(all) => gather_rows(|index| &all[index * width..][..width], width, indices, out),
            None if sample(0).is_standard_layout() => {
                let row = |index| {
                    sample(index)
                        .to_slice()
                        .expect("all samples have one layout")
                };
                gather_rows(row, width, indices, out);
            }
            None if column_major || width <= NARROW => by_column(&array, width, indices, out),
            None => {
                for sample in indices.iter().map(|&index| sample(index)) {
                    ArrayViewMut::from_shape(sample.raw_dim(), out.fill(width, T::ZERO))?
                        .assign(&sample);
                }
            }
        }
        Ok::<(), BoxError>(())
    })?;
    Ok(Array::from_shape_vec(shape, values)?)
}

fn consecutive(indices: &[usize]) -> bool {
    !indices.is_empty() && indices.windows(2).all(|pair| pair[0] + 1 == pair[1])
}

fn by_column<T: Element, D: RemoveAxis>(
    array: &ArrayView<'_, T, D>,
    width: usize,
    indices: &[usize],
    out: &mut Writer<'_, T>,
) {
    for indices in indices.chunks(BLOCK) {
        let rows = out.fill(indices.len() * width, T::ZERO);
        for (column, lane) in array.lanes(Axis(0)).into_iter().enumerate() {
            for (row, &index) in rows.chunks_exact_mut(width).zip(indices) {
                row[column] = lane[index];
            }
        }
    }
}

/// As [`gather`], with each sample from an array of its own.
pub(super) fn gather_across<'a, T: Element, D: RemoveAxis>(
    picks: impl Iterator<Item = (ArrayView<'a, T, D>, usize)>,
) -> Result<Array<T, D>, BoxError> {
    let samples = Vec::from_iter(picks.map(|(array, index)| array.index_axis_move(Axis(0), index)));
    Ok(dense::stack(samples.iter())?.into_dimensionality()?)
}
