use std::cell::Cell;
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use batchwise_tensor_core::{BoxError, Seed};

use super::Stream;
use super::cutter::{Cut, Cutter};
use super::reader::Reader;
use crate::builder::Input;
use crate::checkpoint::same_length;
use crate::collate::Batcher;
use crate::dataset::{Gather, Source};
use crate::fetched::{Fetched, Request};
use crate::run::{Launch, Pass, Runner, Step, lock};
use crate::steps::{Batching, Steps};
use crate::transform::Transform;
use crate::{Batches, Error, Stack};

/// What the builder of a [`StreamLoader`](super::StreamLoader) reads.
#[derive(Debug, Clone)]
pub struct Streamed<D, X> {
    pub(super) stream: D,
    pub(super) transform: X,
    pub(super) window: Option<usize>,
}

impl<D: Stream, X: Transform<D::Item>> Input for Streamed<D, X> {
    type Source = Samples<X::Output>;
}

/// One batch's samples, as the source that a [`Batcher`] takes them from.
pub struct Samples<T>(Cell<Fetched<T>>, usize);

impl<T> Source for Samples<T> {
    type Sample = T;

    fn sample_count(&self) -> usize {
        self.1
    }

    #[inline]
    fn fetch(&self, _: &[usize], _: Request<'_>) -> Fetched<T> {
        self.0.take()
    }
}

impl<T: Stack> Gather for Samples<T> {}

impl<T> fmt::Debug for Samples<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Samples").field(&self.1).finish()
    }
}

/// How a stream becomes batches.
pub(super) struct Recipe<X, C> {
    pub transform: X,
    pub batcher: C,
    pub batching: Batching,
    /// The seed and the size of the window.
    pub shuffle: Option<(Seed, usize)>,
}

impl<X, C> Recipe<X, C> {
    pub fn start<I: Iterator>(
        self: &Arc<Self>,
        runner: &Arc<Runner>,
        launch: Option<Launch<StreamPass<I, X, C>>>,
        open: impl FnOnce() -> Result<I, BoxError>,
    ) -> Batches<StreamPass<I, X, C>>
    where
        X: Transform<I::Item>,
        C: Batcher<Samples<X::Output>>,
    {
        runner.start(launch, |ticket| {
            let (epoch, position) = (ticket.epoch, ticket.position);
            let stream = open().map_err(|source| Error::Start { epoch, source })?;
            let (least, most) = stream.size_hint();
            let len = most.filter(|&most| most == least);
            let saved = &mut lock(&runner.progress).at.samples;
            // Between epochs a stream may grow, but not under a position inside one.
            same_length(saved.filter(|_| position > 0), len)?;
            *saved = len;
            let steps = |len| Steps::sized(position..len, self.batching).count();
            let shuffle = self
                .shuffle
                .map(|(seed, window)| (seed.split("window", epoch, 0).rng(), window));
            Ok(StreamPass {
                cutter: Mutex::new(Cutter::new(
                    Reader::new(stream, shuffle),
                    self.batching,
                    position,
                )),
                recipe: self.clone(),
                epoch,
                size_hint: (steps(least), most.map(steps)),
            })
        })
    }
}

/// One pass over a [`StreamLoader`](super::StreamLoader). Workers take turns to read, and map and
/// collate side by side.
pub struct StreamPass<I: Iterator, X, C> {
    cutter: Mutex<Cutter<I>>,
    recipe: Arc<Recipe<X, C>>,
    epoch: u64,
    size_hint: (usize, Option<usize>),
}

impl<I: Iterator, X: Transform<I::Item>, C: Batcher<Samples<X::Output>>> StreamPass<I, X, C> {
    #[inline]
    fn make(&self, number: usize, cut: Cut<I::Item>, cancelled: &AtomicBool) -> Step<C::Batch> {
        let Cut {
            items,
            places,
            unread,
            left_out,
            next,
            dropped,
        } = cut;
        let mut step = items.map_or_else(Step::empty, |items| {
            let (len, keys) = (items.len(), places.numbers());
            let request = Request {
                epoch: self.epoch,
                keys,
                cancelled,
            };
            Step::make(number, len, keys, || {
                let samples = self.recipe.transform.apply(items.into(), request);
                self.recipe
                    .batcher
                    .batch(&Samples(Cell::new(samples), len), &[], request)
            })
        });
        step.failures.extend(left_out);
        Step {
            unread,
            next,
            dropped,
            ..step
        }
    }
}

impl<I: Iterator, X: Transform<I::Item>, C: Batcher<Samples<X::Output>>> Pass
    for StreamPass<I, X, C>
{
    type Batch = C::Batch;

    #[inline]
    fn step(&self, cancelled: &AtomicBool) -> Option<(usize, Result<Step<C::Batch>, Error>)> {
        let (number, cut) = lock(&self.cutter).next::<X>()?;
        Some((number, cut.map(|cut| self.make(number, cut, cancelled))))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.size_hint
    }
}

impl<I: ExactSizeIterator, X: Transform<I::Item>, C: Batcher<Samples<X::Output>>> ExactSizeIterator
    for Batches<StreamPass<I, X, C>>
{
}

impl<I: Iterator, X, C> fmt::Debug for StreamPass<I, X, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamPass")
            .field("epoch", &self.epoch)
            .finish_non_exhaustive()
    }
}
