//! The loader for anything iterable, and streams that can be read more than once.

mod builder;
mod cutter;
pub(crate) mod pass;
mod reader;
mod replay;

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use batchwise_tensor_core::BoxError;

use crate::collate::{Batcher, Stacked};
use crate::run::{Inline, Mode, Pass, Runner, lock};
use crate::transform::{Plain, Transform, Tried};
use crate::{Batches, Builder, Checkpoint, Error, Stats};
use pass::{Recipe, Samples, StreamPass, Streamed};
pub use replay::{Cursor, Reopen, Replay, Stream, reopen};

/// Batches from anything iterable: a collection, a channel, or a file reader.
///
/// Any stream can be iterated once, by value. A collection or a [`reopen`]ed stream can be
/// iterated again and again through [`Self::iter`] or a reference, and each pass is the next epoch.
///
/// ```
/// use batchwise_dataloader::{StreamLoader, ndarray::array};
///
/// let lines = "1\n2\n3".lines().map(str::parse::<i64>);
/// let loader = StreamLoader::try_builder(lines).batch_size(2).build()?;
/// let batches: Vec<_> = loader.into_iter().collect::<Result<_, _>>()?;
/// assert_eq!(batches, [array![1, 2], array![3]]);
/// # Ok::<(), batchwise_dataloader::Error>(())
/// ```
///
/// With a [`Shard`](crate::Shard), every rank reads the whole stream and maps only its share. A
/// checkpoint resumes by reading the stream again up to its position, with no maps. Both need a
/// stream that gives the same items in the same order each time.
pub struct StreamLoader<D, X = Plain, C = Stacked, W = Inline> {
    stream: Arc<D>,
    /// Copies the stream, should it be wanted by value while an earlier pass still reads it.
    copy: OnceLock<fn(&D) -> D>,
    recipe: Arc<Recipe<X, C>>,
    runner: Arc<Runner>,
    mode: PhantomData<W>,
}

impl<D: Stream> StreamLoader<D> {
    /// Starts on a loader whose samples are the items of `stream`.
    pub fn builder(stream: D) -> Builder<Streamed<D, Plain>> {
        Builder::new(Streamed {
            stream,
            transform: Plain,
            window: None,
        })
    }

    /// Starts on a loader for a stream of `Result`s, such as a csv reader. An `Err` is a bad sample.
    pub fn try_builder<T, E: Into<BoxError>>(stream: D) -> Builder<Streamed<D, Tried>>
    where
        D: Stream<Item = Result<T, E>>,
    {
        Builder::new(Streamed {
            stream,
            transform: Tried,
            window: None,
        })
    }
}

impl<D, X, C, W> StreamLoader<D, X, C, W> {
    /// Starts a pass, as [`DataLoader::iter`](crate::DataLoader::iter).
    pub fn iter(&self) -> Batches<StreamPass<D::Pass, X, C>>
    where
        D: Replay,
        X: Transform<D::Item>,
        C: Batcher<Samples<X::Output>>,
        W: Mode<StreamPass<D::Pass, X, C>>,
    {
        self.copy.get_or_init(|| D::clone);
        self.recipe
            .start(&self.runner, W::LAUNCH, || D::replay(&self.stream))
    }

    /// As [`DataLoader::set_epoch`](crate::DataLoader::set_epoch). A program that builds a new
    /// loader for each epoch calls this to get a new shuffle.
    pub fn set_epoch(&self, epoch: u64) {
        lock(&self.runner.progress).set_epoch(epoch);
    }

    /// As [`DataLoader::checkpoint`](crate::DataLoader::checkpoint). A loader that is iterated by
    /// value has it on [`Batches::checkpoint`].
    pub fn checkpoint(&self) -> Checkpoint {
        self.runner.checkpoint()
    }

    /// The counters of the latest pass.
    pub fn stats(&self) -> Stats {
        self.runner.stats()
    }
}

impl<D: Stream, X, C, W> IntoIterator for StreamLoader<D, X, C, W>
where
    X: Transform<D::Item>,
    C: Batcher<Samples<X::Output>>,
    W: Mode<StreamPass<D::Iter, X, C>>,
{
    type Item = Result<C::Batch, Error>;
    type IntoIter = Batches<StreamPass<D::Iter, X, C>>;

    fn into_iter(self) -> Self::IntoIter {
        let copy =
            |shared: Arc<D>| self.copy.get().expect("only `iter` shares the stream")(&shared);
        let stream = Arc::try_unwrap(self.stream).unwrap_or_else(copy);
        self.recipe.start(&self.runner, W::LAUNCH, || stream.open())
    }
}

// The bound is a trait of our own: `&D: IntoIterator` would overflow trait resolution in users'
// unrelated code.
impl<D: Replay, X, C, W> IntoIterator for &StreamLoader<D, X, C, W>
where
    X: Transform<D::Item>,
    C: Batcher<Samples<X::Output>>,
    W: Mode<StreamPass<D::Pass, X, C>>,
{
    type Item = Result<<StreamPass<D::Pass, X, C> as Pass>::Batch, Error>;
    type IntoIter = Batches<StreamPass<D::Pass, X, C>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<D, X, C, W> fmt::Debug for StreamLoader<D, X, C, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamLoader")
            .field("at", &self.checkpoint())
            .finish_non_exhaustive()
    }
}
