//! Slices and ragged rows as sources.

use batchwise_tensor_core::memory::prefetch;
use batchwise_tensor_core::{Collate, Ragged};

use super::source::{Gather, Gathered, Source};
use crate::Stack;
use crate::fetched::{Fetched, Made, Request};

impl<T: Clone> Source for [T] {
    type Sample = T;

    fn sample_count(&self) -> usize {
        self.len()
    }

    fn fetch(&self, indices: &[usize], _: Request<'_>) -> Fetched<T> {
        lend(self, indices).cloned().collect::<Vec<T>>().into()
    }

    fn collate<C: Collate<T>>(
        &self,
        indices: &[usize],
        _: Request<'_>,
        collate: &C,
    ) -> Made<C::Batch> {
        collate.collate(lend(self, indices)).into()
    }
}

impl<T: Clone + Stack> Gather for [T] {
    const GATHERS: bool = true;

    fn gather(&self, indices: &[usize]) -> Gathered<Self> {
        T::stack(lend(self, indices))
    }
}

fn lend<'a, T>(
    samples: &'a [T],
    indices: &[usize],
) -> impl ExactSizeIterator<Item = &'a T> + Clone {
    // Asked for together, the scattered samples arrive together and not one after another.
    indices.iter().for_each(|&index| prefetch(samples, index));
    indices.iter().map(move |&index| &samples[index])
}

impl<T: Clone> Source for Ragged<T> {
    type Sample = Vec<T>;

    fn sample_count(&self) -> usize {
        self.len()
    }

    fn fetch(&self, indices: &[usize], _: Request<'_>) -> Fetched<Vec<T>> {
        lend(self.offsets(), indices).for_each(|&start| prefetch(self.values(), start));
        indices
            .iter()
            .map(|&index| self[index].to_vec())
            .collect::<Vec<_>>()
            .into()
    }
}

impl<T: Clone> Gather for Ragged<T> where Vec<T>: Stack {}
