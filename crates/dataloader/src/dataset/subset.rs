use std::borrow::Borrow;

use batchwise_tensor_core::Collate;

use super::source::{Gather, Gathered, Source, gather_inner};
use crate::Error;
use crate::fetched::{Fetched, Made, Request};

/// The samples of `source` at `indices`, such as one part of a [`Split`](crate::Split). An index
/// past the end is an error when the loader is built.
pub fn subset<S: Source>(source: S, indices: impl IntoIterator<Item: Borrow<usize>>) -> Subset<S> {
    Subset {
        source,
        indices: indices.into_iter().map(|index| *index.borrow()).collect(),
    }
}

/// See [`subset`].
#[derive(Debug, Clone)]
pub struct Subset<S> {
    source: S,
    indices: Vec<usize>,
}

impl<S> Subset<S> {
    fn inner(&self, indices: &[usize]) -> Vec<usize> {
        indices.iter().map(|&index| self.indices[index]).collect()
    }
}

impl<S: Source> Source for Subset<S> {
    type Sample = S::Sample;
    const RANDOM_MAPS: u64 = S::RANDOM_MAPS;

    fn sample_count(&self) -> usize {
        self.indices.len()
    }

    fn check(&self) -> Result<(), Error> {
        self.source.check()?;
        Error::check_indices("the subset", &self.indices, self.source.sample_count())
    }

    fn fetch(&self, indices: &[usize], request: Request<'_>) -> Fetched<S::Sample> {
        self.source.fetch(&self.inner(indices), request)
    }

    fn collate<C: Collate<S::Sample>>(
        &self,
        indices: &[usize],
        request: Request<'_>,
        collate: &C,
    ) -> Made<C::Batch> {
        self.source.collate(&self.inner(indices), request, collate)
    }
}

impl<S: Gather> Gather for Subset<S> {
    const GATHERS: bool = S::GATHERS;

    fn gather(&self, indices: &[usize]) -> Gathered<Self> {
        self.source.gather(&self.inner(indices))
    }

    fn gather_across(picks: &[(&Self, usize)]) -> Gathered<Self> {
        gather_inner(picks, |subset, index| {
            (&subset.source, subset.indices[index])
        })
    }
}
