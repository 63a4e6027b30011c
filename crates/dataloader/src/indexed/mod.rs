//! The loader for data with a length and an index.

mod builder;
mod epoch;
mod plan;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::collate::{Batcher, Stacked};
use crate::dataset::Source;
use crate::run::{Inline, Mode, Runner, lock};
use crate::{Batches, Builder, Checkpoint, Stats};
pub use builder::Indexed;
pub use epoch::Epoch;
use plan::Planner;

/// Batches from any [`Source`]: `Vec`s, arrays, tuples of them, or a [`Dataset`](crate::Dataset).
/// Each pass over it is the next epoch.
///
/// ```
/// use batchwise_dataloader::{DataLoader, ndarray::array};
///
/// let loader = DataLoader::builder(vec![1, 2, 3])
///     .map(|number| Ok(number * 10))
///     .batch_size(2)
///     .workers(2)
///     .build()?;
/// let batches: Vec<_> = loader.iter().collect::<Result<_, _>>()?;
/// assert_eq!(batches, [array![10, 20], array![30]]);
/// # Ok::<(), batchwise_dataloader::Error>(())
/// ```
pub struct DataLoader<S, C = Stacked, W = Inline> {
    parts: Arc<(S, C)>,
    planner: Planner,
    runner: Arc<Runner>,
    mode: PhantomData<W>,
}

impl<S: Source> DataLoader<S> {
    /// Starts on a loader that reads `source`.
    pub fn builder(source: S) -> Builder<Indexed<S>> {
        Builder::new(Indexed {
            source,
            sampler: None,
        })
    }
}

impl<S, C: Batcher<S>, W: Mode<Epoch<S, C>>> DataLoader<S, C, W> {
    /// Starts a pass: the rest of a resumed epoch, or else the next epoch.
    ///
    /// After a pass that was left part-way, one process goes on to the next epoch. One of several
    /// ranks with a shuffled order or a batch sampler cannot know that the others did, so its next
    /// pass is one [`Error::EpochUnclear`](crate::Error::EpochUnclear) until [`Self::set_epoch`].
    pub fn iter(&self) -> Batches<Epoch<S, C>> {
        self.runner.start(W::LAUNCH, |ticket| {
            Ok(Epoch::new(
                self.parts.clone(),
                self.planner.plan(ticket.epoch, ticket.position)?,
            ))
        })
    }

    /// The number of batches in the next pass, which is the same on every rank. It is 0 if the
    /// batch sampler fails: that pass gives its error.
    pub fn len(&self) -> usize {
        let (epoch, position) = lock(&self.runner.progress).upcoming();
        self.planner
            .plan(epoch, position)
            .map_or(0, |plan| plan.steps.count())
    }

    /// Whether the next pass has no batches.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Makes the next pass this epoch, from its start, or from the checkpoint if the loader was
    /// resumed inside it. A loop that cuts epochs short on purpose calls this before it saves.
    pub fn set_epoch(&self, epoch: u64) {
        lock(&self.runner.progress).set_epoch(epoch);
    }

    /// Where the loader is: after the latest batch, or at the next epoch if that was the last.
    pub fn checkpoint(&self) -> Checkpoint {
        self.runner.checkpoint()
    }

    /// The counters of the latest pass.
    pub fn stats(&self) -> Stats {
        self.runner.stats()
    }
}

impl<S, C: Batcher<S>, W: Mode<Epoch<S, C>>> IntoIterator for &DataLoader<S, C, W> {
    type Item = Result<C::Batch, crate::Error>;
    type IntoIter = Batches<Epoch<S, C>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<S, C: Batcher<S>, W: Mode<Epoch<S, C>>> IntoIterator for DataLoader<S, C, W> {
    type Item = Result<C::Batch, crate::Error>;
    type IntoIter = Batches<Epoch<S, C>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<S, C, W> fmt::Debug for DataLoader<S, C, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataLoader")
            .field("at", &self.runner.checkpoint())
            .finish_non_exhaustive()
    }
}
