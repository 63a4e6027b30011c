//! Arrays as sources. Their first axis counts the samples.

use batchwise_tensor_core::{Element, memory};
use ndarray::{
    Array, ArrayBase, ArrayView, Axis, Data, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn, RemoveAxis,
};

use super::gather::{gather, gather_across};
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
                owned_samples(array, indices)
            }
        }
    )*};
}

ranks!(Ix2 => Ix1, Ix3 => Ix2, Ix4 => Ix3, Ix5 => Ix4, Ix6 => Ix5, IxDyn => IxDyn);

fn owned_samples<T: Element, D: RemoveAxis>(
    array: ArrayView<'_, T, D>,
    indices: &[usize],
) -> Vec<Array<T, D::Smaller>> {
    let samples = indices
        .iter()
        .map(|&index| array.index_axis(Axis(0), index));
    let warm = |sample: ArrayView<'_, T, D::Smaller>| {
        sample
            .to_slice()
            .into_iter()
            .for_each(memory::prefetch_start);
    };
    let owned = |sample: ArrayView<'_, T, D::Smaller>| {
        let values = sample
            .to_slice()
            .map_or_else(|| sample.iter().copied().collect(), <[T]>::to_vec);
        Array::from_shape_vec(sample.raw_dim(), values).expect("a value for each element")
    };
    memory::look_ahead(samples, warm).map(owned).collect()
}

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

    fn gather_across(picks: &[(&Self, usize)]) -> Gathered<Self> {
        gather_across(picks.iter().map(|&(array, index)| (array.view(), index)))
    }
}
