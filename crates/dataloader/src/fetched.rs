//! One batch's samples on their way to the collator, with those that failed set aside.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use batchwise_tensor_core::{BoxError, Collate};

/// A number for each slot of a batch.
#[derive(Debug, Clone, Copy)]
pub enum Numbers<'a> {
    /// Consecutive numbers from this one.
    From(usize),
    List(&'a [usize]),
}

impl Numbers<'_> {
    #[inline]
    pub fn at(&self, slot: usize) -> usize {
        match self {
            Self::From(first) => first + slot,
            Self::List(numbers) => numbers[slot],
        }
    }
}

/// What a source is told about the batch that it is fetching.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub epoch: u64,
    /// What tells each sample apart from the others of the epoch, for random maps.
    pub keys: Numbers<'a>,
    pub cancelled: &'a AtomicBool,
}

#[derive(Debug, thiserror::Error)]
#[error("nobody is waiting for this batch")]
struct Cancelled;

impl Request<'_> {
    /// Runs a user's code for one sample, unless the pass has been dropped.
    #[inline]
    pub fn run<T>(&self, work: impl FnOnce() -> Result<T, BoxError>) -> Result<T, BoxError> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(Cancelled.into());
        }
        guard(work)
    }
}

/// Turns a panic into an error, so that it neither kills a worker nor strands the consumer.
#[inline]
pub fn guard<T>(work: impl FnOnce() -> Result<T, BoxError>) -> Result<T, BoxError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let message = owned.or(payload.downcast_ref::<&str>().copied());
        Err(format!("panicked: {}", message.unwrap_or("(no message)")).into())
    })
}

/// Errors with the number of what failed, in rising order.
pub type Failures = Vec<(usize, BoxError)>;

/// The good samples in order, and the slots of the bad ones.
#[derive(Debug)]
pub struct Fetched<T> {
    samples: Vec<T>,
    failures: Failures,
}

/// A batch of the good samples, and the slots of the bad ones.
#[derive(Debug)]
pub struct Made<B> {
    pub batch: Result<B, BoxError>,
    pub failures: Failures,
}

impl<T> Fetched<T> {
    /// Each slot's outcome in turn.
    pub fn into_results(self) -> impl Iterator<Item = Result<T, BoxError>> {
        let slots = 0..self.samples.len() + self.failures.len();
        let (mut samples, mut failures) = (
            self.samples.into_iter(),
            self.failures.into_iter().peekable(),
        );
        slots.map(
            move |slot| match failures.next_if(|failure| failure.0 == slot) {
                Some((_, error)) => Err(error),
                None => Ok(samples.next().expect("every slot is a sample or a failure")),
            },
        )
    }

    /// Runs `work` on each good sample and its slot.
    pub fn and_then<U>(self, mut work: impl FnMut(usize, T) -> Result<U, BoxError>) -> Fetched<U> {
        if self.failures.is_empty() {
            return self
                .samples
                .into_iter()
                .enumerate()
                .map(|(slot, sample)| work(slot, sample))
                .collect();
        }
        self.into_results()
            .enumerate()
            .map(|(slot, sample)| work(slot, sample?))
            .collect()
    }

    #[inline]
    pub fn collate<C: Collate<T>>(self, collate: &C) -> Made<C::Batch> {
        Made {
            batch: guard(|| collate.collate_owned(self.samples)),
            failures: self.failures,
        }
    }
}

impl<T> Default for Fetched<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for Fetched<T> {
    fn from(samples: Vec<T>) -> Self {
        Self {
            samples,
            failures: Vec::new(),
        }
    }
}

impl<T> FromIterator<Result<T, BoxError>> for Fetched<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Result<T, BoxError>>>(results: I) -> Self {
        let results = results.into_iter();
        let mut fetched = Self::from(Vec::with_capacity(results.size_hint().0));
        for (slot, result) in results.enumerate() {
            match result {
                Ok(sample) => fetched.samples.push(sample),
                Err(error) => fetched.failures.push((slot, error)),
            }
        }
        fetched
    }
}

impl<B> From<Result<B, BoxError>> for Made<B> {
    fn from(batch: Result<B, BoxError>) -> Self {
        Self {
            batch,
            failures: Vec::new(),
        }
    }
}
