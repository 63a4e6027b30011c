//! Arrays as sources. Their first axis counts the samples.

use batchwise_tensor_core::kernels::gather::gather_rows;
use batchwise_tensor_core::{BoxError, Element, memory};
use ndarray::{
    Array, ArrayBase, ArrayView, ArrayViewMut, Axis, Data, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn,
    RemoveAxis,
};

use super::source::{Gather, Gathered, Source};
use crate::fetched::{Fetched, Request};
use crate::{Error, Stack};

/// The rank of an array that holds samples.
pub trait Rank: RemoveAxis {
    type Sample<T>;

    fn samples<T: Element>(
        array: ArrayView<'_, T, Self>,
        indices: &[usize],
    ) -> Vec<Self::Sample<T>>;
}

impl Rank for Ix1 {
    type Sample<T> = T;

    fn samples<T: Element>(array: ArrayView<'_, T, Ix1>, indices: &[usize]) -> Vec<T> {
        indices.iter().map(|&index| array[index]).collect()
    }
}

macro_rules! ranks {
    ($($rank:ty => $smaller:ty),*) => {$(
        impl Rank for $rank {
            type Sample<T> = Array<T, $smaller>;

            fn samples<T: Element>(array: ArrayView<'_, T, Self>, indices: &[usize]) -> Vec<Array<T, $smaller>> {
                if let Some(all) = array.as_slice() {
                    // Asked for together, the scattered rows arrive together.
                    let width: usize = array.shape()[1..].iter().product();
                    indices.iter().for_each(|&index| memory::prefetch(all, index * width));
                }
                let sample = |&index| array.index_axis(Axis(0), index).as_standard_layout().into_owned();
                indices.iter().map(sample).collect()
            }
        }
    )*};
}

ranks!(Ix2 => Ix1, Ix3 => Ix2, Ix4 => Ix3, Ix5 => Ix4, Ix6 => Ix5, IxDyn => IxDyn);

impl<S: Data<Elem: Element>, D: Rank> Source for ArrayBase<S, D> {
    type Sample = D::Sample<S::Elem>;

    fn sample_count(&self) -> usize {
        self.shape().first().copied().unwrap_or(0)
    }

    fn check(&self) -> Result<(), Error> {
        crate::error::check_range(
            "the rank of an array of samples",
            self.ndim(),
            1,
            usize::MAX,
        )
    }

    fn fetch(&self, indices: &[usize], _: Request<'_>) -> Fetched<Self::Sample> {
        D::samples(self.view(), indices).into()
    }
}

impl<S: Data<Elem: Element>, D: Rank> Gather for ArrayBase<S, D>
where
    D::Sample<S::Elem>: Stack<Batch = Array<S::Elem, D>>,
{
    const GATHERS: bool = true;

    fn gather(&self, indices: &[usize]) -> Gathered<Self> {
        gather(self.view(), indices)
    }
}

pub(super) fn gather<T: Element, D: RemoveAxis>(
    array: ArrayView<'_, T, D>,
    indices: &[usize],
) -> Result<Array<T, D>, BoxError> {
    let mut shape = array.raw_dim();
    shape[0] = indices.len();
    let width: usize = array.shape()[1..].iter().product();
    let sample = |index| array.index_axis(Axis(0), index);
    let mut values = Vec::new();
    memory::write_rows(
        &mut values,
        [indices.len(), width],
        width * size_of::<T>(),
        |rows, out| {
            let indices = &indices[rows];
            if let Some(all) = array.as_slice() {
                gather_rows(|index| &all[index * width..][..width], width, indices, out);
            } else if sample(0).is_standard_layout() {
                let row = |index| {
                    sample(index)
                        .to_slice()
                        .expect("all samples have one layout")
                };
                gather_rows(row, width, indices, out);
            } else {
                for sample in indices.iter().map(|&index| sample(index)) {
                    ArrayViewMut::from_shape(sample.raw_dim(), out.fill(width, T::ZERO))?
                        .assign(&sample);
                }
            }
            Ok::<(), BoxError>(())
        },
    )?;
    Ok(Array::from_shape_vec(shape, values)?)
}
