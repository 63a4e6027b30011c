//! How a loader gets from a source to a batch.

use batchwise_tensor_core::{BoxError, Collate};

use super::{DefaultCollate, Stack};
use crate::dataset::{Gather, Source};
use crate::fetched::{Made, Request};

/// A way to make batches from the source `S`.
pub trait Batcher<S> {
    /// What the loader hands out.
    type Batch;

    /// Whether making a batch only copies memory.
    #[doc(hidden)]
    const COPIES: bool = false;

    #[doc(hidden)]
    fn batch(&self, source: &S, indices: &[usize], request: Request<'_>) -> Made<Self::Batch>;
}

/// The default: [`DefaultCollate`]'s batches, with arrays gathered straight into them.
#[derive(Debug, Clone, Copy)]
pub struct Stacked;

impl<S: Gather> Batcher<S> for Stacked {
    type Batch = <S::Sample as Stack>::Batch;
    const COPIES: bool = S::GATHERS;

    #[inline]
    fn batch(&self, source: &S, indices: &[usize], request: Request<'_>) -> Made<Self::Batch> {
        if S::GATHERS {
            source.gather(indices).into()
        } else {
            source.collate(indices, request, &DefaultCollate)
        }
    }
}

/// What [`Builder::collate_fn`](crate::Builder::collate_fn) sets.
#[derive(Debug, Clone, Copy)]
pub struct Collated<C>(pub(crate) C);

impl<S: Source, C: Collate<S::Sample>> Batcher<S> for Collated<C> {
    type Batch = C::Batch;

    #[inline]
    fn batch(&self, source: &S, indices: &[usize], request: Request<'_>) -> Made<C::Batch> {
        source.collate(indices, request, &self.0)
    }
}

/// What [`Builder::map_batch`](crate::Builder::map_batch) sets.
#[derive(Debug, Clone, Copy)]
pub struct MapBatch<C, F>(pub(crate) C, pub(crate) F);

impl<S, U, C: Batcher<S>, F: Fn(C::Batch) -> Result<U, BoxError>> Batcher<S> for MapBatch<C, F> {
    type Batch = U;

    fn batch(&self, source: &S, indices: &[usize], request: Request<'_>) -> Made<U> {
        let Made { batch, failures } = self.0.batch(source, indices, request);
        Made {
            batch: batch.and_then(|batch| request.run(|| self.1(batch))),
            failures,
        }
    }
}
