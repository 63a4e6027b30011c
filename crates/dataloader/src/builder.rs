use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use batchwise_tensor_core::BoxError;

use crate::collate::{Batcher, Collated, MapBatch, Stacked};
use crate::error::check_range;
use crate::run::{Inline, Pool, Progress, Runner, Threaded};
use crate::steps::Batching;
use crate::{Checkpoint, Error, Order, Shard};

const MOST_WORKERS: usize = 1024;
const DEEPEST_PREFETCH: usize = 1 << 16;

/// The options of a [`DataLoader`](crate::DataLoader) or a [`StreamLoader`](crate::StreamLoader).
/// They can be given in any order, except that maps apply in theirs, and `build` checks them.
#[must_use = "call `build` to get the loader"]
#[derive(Clone)]
pub struct Builder<K, C = Stacked, W = Inline> {
    pub(crate) input: K,
    pub(crate) batcher: C,
    pub(crate) options: Options,
    mode: PhantomData<W>,
}

/// What a builder reads. `Source` is what its batcher sees.
pub trait Input {
    type Source;
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub batch_size: Option<usize>,
    pub drop_last: bool,
    pub order: Order,
    pub shard: Shard,
    pub resume: Option<Checkpoint>,
    workers: usize,
    prefetch: Option<usize>,
    timeout: Option<Duration>,
    skips: usize,
}

impl<K> Builder<K> {
    pub(crate) fn new(input: K) -> Self {
        Self {
            input,
            batcher: Stacked,
            options: Options::default(),
            mode: PhantomData,
        }
    }
}

impl<K, C, W> Builder<K, C, W> {
    /// The number of samples in each of this rank's batches. The default is 1.
    pub fn batch_size(mut self, size: usize) -> Self {
        self.options.batch_size = Some(size);
        self
    }

    /// Leaves out the samples that do not fill a last batch on every rank.
    /// [`Stats::dropped`](crate::Stats::dropped) counts them.
    pub fn drop_last(mut self) -> Self {
        self.options.drop_last = true;
        self
    }

    /// Reads the samples in another random order each epoch. Give every rank the same seed.
    pub fn shuffle(mut self, seed: u64) -> Self {
        self.options.order = Order::shuffled(seed);
        self
    }

    /// Keeps this rank's share. Every sample comes on exactly one rank, and all ranks take the
    /// same number of steps: the last ones share out the rows, and a batch is empty only where
    /// no split avoids it.
    pub fn shard(mut self, shard: Shard) -> Self {
        self.options.shard = shard;
        self
    }

    /// Starts where `checkpoint` was taken.
    pub fn resume(mut self, checkpoint: Checkpoint) -> Self {
        self.options.resume = Some(checkpoint);
        self
    }

    /// As [`Self::resume`], for a program that starts afresh when it has no checkpoint.
    pub fn resume_if_some(mut self, checkpoint: Option<Checkpoint>) -> Self {
        self.options.resume = checkpoint;
        self
    }

    /// Leaves up to `most` bad samples a pass out of this rank's batches, where each would have
    /// been an error. [`Stats::skipped`](crate::Stats::skipped) lists them. A skip only shortens its
    /// batch, so ranks stay in step.
    pub fn skip_errors(mut self, most: usize) -> Self {
        self.options.skips = most;
        self
    }

    /// Makes batches ahead of time on `count` threads, up to 1024, which live as long as the
    /// loader. The batches and their order are those of no workers, which is the default.
    pub fn workers(mut self, count: usize) -> Builder<K, C, Threaded> {
        self.options.workers = count;
        Builder {
            input: self.input,
            batcher: self.batcher,
            options: self.options,
            mode: PhantomData,
        }
    }

    /// The most batches that workers make ahead of the consumer, up to 65,536. The default is two
    /// for each worker and two more. With no workers it has no effect.
    pub fn prefetch(mut self, batches: usize) -> Self {
        self.options.prefetch = Some(batches);
        self
    }

    /// Ends a pass with [`Error::Timeout`] when a batch keeps the consumer waiting this long. It
    /// needs workers. A stalled thread cannot be killed, so it is detached and replaced.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// Makes batches with a [`Collate`](crate::Collate) in place of
    /// [`DefaultCollate`](crate::DefaultCollate): a collator, a tuple with one for each field, or
    /// a closure `|samples: &[&T]| Ok(..)`.
    pub fn collate_fn<N>(self, collate: N) -> Builder<K, Collated<N>, W>
    where
        C: Unset,
    {
        self.rebuild(|input, _| (input, Collated(collate)))
    }

    /// Runs `map` on each whole batch, on the workers if there are any. Arrays are still gathered
    /// with no step for each sample, which makes this the fast way to scale or encode them.
    pub fn map_batch<U, F>(self, map: F) -> Builder<K, MapBatch<C, F>, W>
    where
        K: Input,
        C: Batcher<K::Source>,
        F: Fn(C::Batch) -> Result<U, BoxError>,
    {
        self.rebuild(|input, batcher| (input, MapBatch(batcher, map)))
    }

    pub(crate) fn rebuild<L, N>(self, change: impl FnOnce(K, C) -> (L, N)) -> Builder<L, N, W> {
        let (input, batcher) = change(self.input, self.batcher);
        Builder {
            input,
            batcher,
            options: self.options,
            mode: PhantomData,
        }
    }
}

/// A batcher that `collate_fn` can replace with nothing lost.
#[diagnostic::on_unimplemented(message = "`collate_fn` comes once, and before any `map_batch`")]
pub trait Unset {}
impl Unset for Stacked {}

impl<K, C, W> fmt::Debug for Builder<K, C, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}

impl Options {
    pub fn batching(&self) -> Result<Batching, Error> {
        let size = self.batch_size.unwrap_or(1);
        check_range("batch_size", size, 1, usize::MAX)?;
        Ok(Batching {
            size,
            drop_last: self.drop_last,
            shard: self.shard,
        })
    }

    /// Starts the workers. `varies` is whether the order depends on the epoch, and `patience` how
    /// long a drop waits for busy workers when there is no timeout.
    pub fn runner(
        &self,
        at: Checkpoint,
        varies: bool,
        patience: Option<Duration>,
    ) -> Result<Arc<Runner>, Error> {
        let Self {
            workers,
            timeout,
            skips,
            ..
        } = *self;
        check_range("workers", workers, 0, MOST_WORKERS)?;
        let prefetch = self.prefetch.unwrap_or(2 * workers + 2);
        check_range("prefetch", prefetch, 1, DEEPEST_PREFETCH)?;
        if timeout.is_some() && workers == 0 {
            return Err(Error::option("workers", 0, "at least 1 for a timeout"));
        }
        let patience = patience.into_iter().chain(timeout).min();
        Ok(Arc::new(Runner {
            progress: Mutex::new(Progress::new(at, varies && self.shard.world() > 1)),
            pool: (workers > 0)
                .then(|| Pool::new(workers, patience))
                .transpose()?,
            prefetch,
            timeout,
            skips,
        }))
    }
}
