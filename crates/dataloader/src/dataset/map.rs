use batchwise_tensor_core::{BoxError, Rng};

use super::source::{Gather, Source};
use crate::fetched::{Fetched, Request};
use crate::transform::{Mapping, RandomMapping, Transform};
use crate::{Error, Stack};

/// Runs `map` on each sample as it is read, on the workers if there are any.
pub fn map<S: Source, U, F>(source: S, map: F) -> Map<S, Mapping<F>>
where
    F: Fn(S::Sample) -> Result<U, BoxError>,
{
    Map {
        source,
        transform: Mapping(map),
    }
}

/// As [`map`], with a generator that depends only on `seed`, the epoch and the sample.
///
/// The draws are the same for any workers, ranks and batch size. A sample that an
/// [`Order`](crate::Order) repeats within an epoch gets other draws each time. Two sources side
/// by side get the same draws from the same seed, so an image and its mask can be cropped alike.
pub fn map_random<S: Source, U, F>(source: S, seed: u64, map: F) -> Map<S, RandomMapping<F>>
where
    F: Fn(S::Sample, &mut Rng) -> Result<U, BoxError>,
{
    Map {
        source,
        transform: RandomMapping::new(seed, S::RANDOM_MAPS, map),
    }
}

/// See [`map`] and [`map_random`].
#[derive(Debug, Clone, Copy)]
pub struct Map<S, X> {
    source: S,
    transform: X,
}

impl<S: Source, X: Transform<S::Sample>> Source for Map<S, X> {
    type Sample = X::Output;
    const RANDOM_MAPS: u64 = S::RANDOM_MAPS + X::RANDOM_MAPS;

    fn sample_count(&self) -> usize {
        self.source.sample_count()
    }

    fn check(&self) -> Result<(), Error> {
        self.source.check()
    }

    fn fetch(&self, indices: &[usize], request: Request<'_>) -> Fetched<X::Output> {
        self.transform
            .apply(self.source.fetch(indices, request), request)
    }
}

impl<S: Source, X: Transform<S::Sample, Output: Stack>> Gather for Map<S, X> {}
