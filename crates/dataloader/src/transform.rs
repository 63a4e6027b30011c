//! What happens to each sample between the source and the collator.

use batchwise_tensor_core::{BoxError, Rng, Seed};

use crate::fetched::{Fetched, Request};

/// A chain of maps over samples of type `T`.
pub trait Transform<T> {
    /// What each sample becomes.
    type Output;

    #[doc(hidden)]
    const RANDOM_MAPS: u64 = 0;

    #[doc(hidden)]
    fn apply(&self, samples: Fetched<T>, request: Request<'_>) -> Fetched<Self::Output>;

    /// Whether a stream's item is a failure before anything is done to it.
    #[doc(hidden)]
    fn is_fault(_item: &T) -> bool {
        false
    }

    /// The error inside such an item.
    #[doc(hidden)]
    fn into_fault(_item: T) -> Option<BoxError> {
        None
    }
}

/// Samples are taken as they come.
#[derive(Debug, Clone, Copy)]
pub struct Plain;

impl<T> Transform<T> for Plain {
    type Output = T;

    #[inline]
    fn apply(&self, samples: Fetched<T>, _: Request<'_>) -> Fetched<T> {
        samples
    }
}

/// Samples come as `Result`s.
#[derive(Debug, Clone, Copy)]
pub struct Tried;

impl<T, E: Into<BoxError>> Transform<Result<T, E>> for Tried {
    type Output = T;

    fn apply(&self, samples: Fetched<Result<T, E>>, _: Request<'_>) -> Fetched<T> {
        samples.and_then(|_, sample| sample.map_err(Into::into))
    }

    fn is_fault(item: &Result<T, E>) -> bool {
        item.is_err()
    }

    fn into_fault(item: Result<T, E>) -> Option<BoxError> {
        item.err().map(Into::into)
    }
}

/// A closure that maps each sample.
#[derive(Debug, Clone, Copy)]
pub struct Mapping<F>(pub(crate) F);

impl<T, U, F: Fn(T) -> Result<U, BoxError>> Transform<T> for Mapping<F> {
    type Output = U;

    fn apply(&self, samples: Fetched<T>, request: Request<'_>) -> Fetched<U> {
        samples.and_then(|_, sample| request.run(|| self.0(sample)))
    }
}

/// A closure that maps each sample with a generator of its own.
#[derive(Debug, Clone, Copy)]
pub struct RandomMapping<F> {
    seed: Seed,
    map: F,
}

impl<F> RandomMapping<F> {
    /// `earlier` counts the random maps before this one, which may have been given the same seed.
    pub(crate) fn new(seed: u64, earlier: u64, map: F) -> Self {
        Self {
            seed: Seed::new(seed).mix(earlier),
            map,
        }
    }
}

impl<T, U, F: Fn(T, &mut Rng) -> Result<U, BoxError>> Transform<T> for RandomMapping<F> {
    type Output = U;
    const RANDOM_MAPS: u64 = 1;

    fn apply(&self, samples: Fetched<T>, request: Request<'_>) -> Fetched<U> {
        samples.and_then(|slot, sample| {
            let mut rng = self
                .seed
                .split("map", request.epoch, request.keys.at(slot) as u64)
                .rng();
            request.run(|| (self.map)(sample, &mut rng))
        })
    }
}

impl<T, A: Transform<T>, B: Transform<A::Output>> Transform<T> for (A, B) {
    type Output = B::Output;
    const RANDOM_MAPS: u64 = A::RANDOM_MAPS + B::RANDOM_MAPS;

    fn apply(&self, samples: Fetched<T>, request: Request<'_>) -> Fetched<B::Output> {
        self.1.apply(self.0.apply(samples, request), request)
    }

    fn is_fault(item: &T) -> bool {
        A::is_fault(item)
    }

    fn into_fault(item: T) -> Option<BoxError> {
        A::into_fault(item)
    }
}
