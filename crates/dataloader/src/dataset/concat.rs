use super::source::{Gather, Gathered, Source, gather_inner};
use crate::Error;
use crate::fetched::{Fetched, Numbers, Request};

/// Sources of one type, end to end. [`Order::mixture`](crate::Order::mixture) draws from them by
/// weight.
pub fn concat<S: Source>(parts: impl IntoIterator<Item = S>) -> Concat<S> {
    let parts: Vec<S> = parts.into_iter().collect();
    let mut starts = vec![0usize];
    for part in &parts {
        starts.push(starts[starts.len() - 1].saturating_add(part.sample_count()));
    }
    Concat { parts, starts }
}

/// Two sources of different types with the same kind of sample, end to end.
pub fn chain<A: Source, B: Source<Sample = A::Sample>>(
    first: A,
    second: B,
) -> Concat<Either<A, B>> {
    concat([Either::First(first), Either::Second(second)])
}

/// See [`concat()`] and [`chain`].
#[derive(Debug, Clone)]
pub struct Concat<S> {
    parts: Vec<S>,
    /// Where each part starts, and where the last one ends.
    starts: Vec<usize>,
}

impl<S: Source> Concat<S> {
    /// The length of each part.
    pub fn lengths(&self) -> Vec<usize> {
        self.parts.iter().map(S::sample_count).collect()
    }

    fn part_of(&self, index: usize) -> usize {
        self.starts.partition_point(|&start| start <= index) - 1
    }
}

impl<S: Source> Source for Concat<S> {
    type Sample = S::Sample;
    const RANDOM_MAPS: u64 = S::RANDOM_MAPS;

    fn sample_count(&self) -> usize {
        self.starts[self.parts.len()]
    }

    fn check(&self) -> Result<(), Error> {
        let total: u128 = self.lengths().into_iter().map(|len| len as u128).sum();
        if usize::try_from(total).is_err() {
            let most = format!("at most {}", usize::MAX);
            return Err(Error::option("the length of the concat", total, most));
        }
        self.parts.iter().try_for_each(S::check)
    }

    fn fetch(&self, indices: &[usize], request: Request<'_>) -> Fetched<S::Sample> {
        let mut wanted: Vec<_> = indices
            .iter()
            .enumerate()
            .map(|(slot, &index)| (self.part_of(index), slot))
            .collect();
        wanted.sort_unstable();
        let mut results: Vec<_> = indices.iter().map(|_| None).collect();
        for group in wanted.chunk_by(|left, right| left.0 == right.0) {
            let (part, slots) = (group[0].0, group.iter().map(|&(_, slot)| slot));
            let inner: Vec<_> = slots
                .clone()
                .map(|slot| indices[slot] - self.starts[part])
                .collect();
            let keys: Vec<_> = slots.clone().map(|slot| request.keys.at(slot)).collect();
            let fetched = self.parts[part].fetch(
                &inner,
                Request {
                    keys: Numbers::List(&keys),
                    ..request
                },
            );
            slots
                .zip(fetched.into_results())
                .for_each(|(slot, result)| results[slot] = Some(result));
        }
        results
            .into_iter()
            .map(|result| result.expect("every index is in a part"))
            .collect()
    }
}

impl<S: Gather> Gather for Concat<S> {
    const GATHERS: bool = S::GATHERS;

    fn gather_across(picks: &[(&Self, usize)]) -> Gathered<Self> {
        gather_inner(picks, |concat, index| {
            let part = concat.part_of(index);
            (&concat.parts[part], index - concat.starts[part])
        })
    }
}

/// One part of a [`chain`].
#[derive(Debug, Clone)]
pub enum Either<A, B> {
    /// The first source.
    First(A),
    /// The second source.
    Second(B),
}

impl<A: Source, B: Source<Sample = A::Sample>> Source for Either<A, B> {
    type Sample = A::Sample;
    const RANDOM_MAPS: u64 = A::RANDOM_MAPS + B::RANDOM_MAPS;

    fn sample_count(&self) -> usize {
        match self {
            Self::First(source) => source.sample_count(),
            Self::Second(source) => source.sample_count(),
        }
    }

    fn check(&self) -> Result<(), Error> {
        match self {
            Self::First(source) => source.check(),
            Self::Second(source) => source.check(),
        }
    }

    fn fetch(&self, indices: &[usize], request: Request<'_>) -> Fetched<A::Sample> {
        match self {
            Self::First(source) => source.fetch(indices, request),
            Self::Second(source) => source.fetch(indices, request),
        }
    }
}

impl<A: Gather, B: Source<Sample = A::Sample>> Gather for Either<A, B> {}
