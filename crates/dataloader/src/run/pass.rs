use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::Sender;

use super::pool::Task;
use crate::Error;
use crate::fetched::{Failures, Made, Numbers, guard};

/// One pass over a loader's data.
pub trait Pass {
    /// What it hands out.
    type Batch;

    /// Whether a step only copies memory. Such a step is quicker to make than a sleeping thread is
    /// to wake, so a consumer that would wait for the workers joins them.
    #[doc(hidden)]
    const COPIES: bool = false;

    /// Takes the next step that nobody has taken, and makes it. The last step says that it is, and
    /// so there is always one. An error ends the pass.
    #[doc(hidden)]
    fn step(&self, cancelled: &AtomicBool) -> Option<Numbered<Self::Batch>>;

    /// Bounds on the number of batches.
    #[doc(hidden)]
    fn size_hint(&self) -> (usize, Option<usize>);
}

pub type Numbered<B> = (usize, Result<Step<B>, Error>);

/// What one step gives this rank.
#[derive(Debug)]
pub struct Step<B> {
    /// `None` if the pass has no batches at all.
    pub batch: Option<Result<B, Error>>,
    /// The number of good samples.
    pub samples: usize,
    /// The bad samples, by index.
    pub failures: Failures,
    /// An item of another rank's share that this rank failed to read.
    pub unread: Option<Error>,
    /// The position after this step, or `None` if it ends the epoch.
    pub next: Option<usize>,
    /// The number of samples that `drop_last` left out after this step.
    pub dropped: usize,
}

impl<B> Step<B> {
    /// The only step of a pass with no batches.
    pub fn empty() -> Self {
        Self {
            batch: None,
            samples: 0,
            failures: Vec::new(),
            unread: None,
            next: None,
            dropped: 0,
        }
    }

    /// Makes batch `number` from `len` samples, whose `indices` name them in errors.
    #[inline]
    pub fn make(
        number: usize,
        len: usize,
        indices: Numbers<'_>,
        make: impl FnOnce() -> Made<B>,
    ) -> Self {
        let Made {
            batch,
            mut failures,
        } = guard(|| Ok(make())).unwrap_or_else(|error| Err(error).into());
        let batch = batch.map_err(|source| {
            let good = (0..len).filter(|slot| {
                failures
                    .binary_search_by_key(slot, |failure| failure.0)
                    .is_err()
            });
            Error::Collate {
                batch: number,
                indices: good.map(|slot| indices.at(slot)).collect(),
                source,
            }
        });
        failures
            .iter_mut()
            .for_each(|failure| failure.0 = indices.at(failure.0));
        Self {
            batch: Some(batch),
            samples: len - failures.len(),
            failures,
            ..Self::empty()
        }
    }
}

/// A pass, and whether anyone still wants its batches.
#[derive(Debug)]
pub struct Running<P> {
    pub pass: P,
    pub cancelled: AtomicBool,
}

/// Makes the task that workers run for each step of a pass.
pub type Launch<P> = fn(Arc<Running<P>>, Sender<Numbered<<P as Pass>::Batch>>) -> Task;

/// Where the batches of `P` are made: [`Inline`] or [`Threaded`].
#[diagnostic::on_unimplemented(
    message = "worker threads cannot share this loader's data",
    note = "with `.workers(..)`, the data, maps and collator must be `Send + Sync + 'static`: pass owned data or an `Arc`, and `move` closures"
)]
pub trait Mode<P: Pass> {
    #[doc(hidden)]
    const LAUNCH: Option<Launch<P>>;
}

/// Batches are made on the thread that asks for them, so the data can be borrowed.
#[derive(Debug, Clone, Copy)]
pub struct Inline;

impl<P: Pass> Mode<P> for Inline {
    const LAUNCH: Option<Launch<P>> = None;
}

/// What [`Builder::workers`](crate::Builder::workers) sets.
#[derive(Debug, Clone, Copy)]
pub struct Threaded;

impl<P: Pass<Batch: Send> + Send + Sync + 'static> Mode<P> for Threaded {
    const LAUNCH: Option<Launch<P>> = Some(|running, results| {
        Arc::new(move || {
            if !running.cancelled.load(Ordering::Relaxed)
                && let Some(step) = running.pass.step(&running.cancelled)
            {
                // This fails only if the consumer has gone.
                let _ = results.send(step);
            }
        })
    });
}
