//! Slices and ragged rows as sources.

use std::slice;

use batchwise_tensor_core::memory::{look_ahead, prefetch_start};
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

    fn gather_across(picks: &[(&Self, usize)]) -> Gathered<Self> {
        T::stack(prefetched(
            picks.iter().map(|&(samples, index)| &samples[index]),
        ))
    }
}

fn lend<'a, T>(
    samples: &'a [T],
    indices: &[usize],
) -> impl ExactSizeIterator<Item = &'a T> + Clone {
    prefetched(indices.iter().map(move |&index| &samples[index]))
}

fn prefetched<'a, T: 'a>(
    samples: impl ExactSizeIterator<Item = &'a T> + Clone,
) -> impl ExactSizeIterator<Item = &'a T> + Clone {
    look_ahead(samples, |sample| prefetch_start(slice::from_ref(sample)))
}

impl<T: Clone> Source for Ragged<T> {
    type Sample = Vec<T>;

    fn sample_count(&self) -> usize {
        self.len()
    }

    fn fetch(&self, indices: &[usize], _: Request<'_>) -> Fetched<Vec<T>> {
        let rows = Vec::from_iter(indices.iter().map(|&index| &self[index]));
        Vec::from_iter(look_ahead(rows.iter().copied(), prefetch_start).map(<[T]>::to_vec)).into()
    }
}

impl<T: Clone> Gather for Ragged<T> where Vec<T>: Stack {}
