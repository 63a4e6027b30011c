use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use batchwise_tensor_core::{BoxError, Rng, Seed};

use super::pass::{Recipe, Samples, Streamed};
use super::{Stream, StreamLoader};
use crate::collate::Batcher;
use crate::error::check_range;
use crate::transform::{Mapping, RandomMapping, Transform};
use crate::{Builder, Checkpoint, Error};

/// A read of a live stream can block for ever, so a drop waits only this long for the workers.
const PATIENCE: Duration = Duration::from_secs(1);

/// A builder with the transform `N` after `X`.
type Then<D, X, N, C, W> = Builder<Streamed<D, (X, N)>, C, W>;

/// The options of a [`StreamLoader`] alone.
impl<D: Stream, X: Transform<D::Item>, C, W> Builder<Streamed<D, X>, C, W> {
    /// How many samples [`Self::shuffle`] holds and draws from. The default is 10,000, or 16
    /// batches if that is more, or the window of the checkpoint that is resumed.
    pub fn shuffle_window(mut self, samples: usize) -> Self {
        self.input.window = Some(samples);
        self
    }

    /// Runs `map` on each of this rank's samples, in parallel if there are workers.
    pub fn map<U, F>(self, map: F) -> Then<D, X, Mapping<F>, C, W>
    where
        F: Fn(X::Output) -> Result<U, BoxError>,
    {
        self.then(Mapping(map))
    }

    /// As [`map`](#method.map-1), with a generator that depends only on `seed`, the epoch and the
    /// sample's place in the stream.
    pub fn map_random<U, F>(self, seed: u64, map: F) -> Then<D, X, RandomMapping<F>, C, W>
    where
        F: Fn(X::Output, &mut Rng) -> Result<U, BoxError>,
    {
        self.then(RandomMapping::new(seed, X::RANDOM_MAPS, map))
    }

    fn then<N>(self, next: N) -> Then<D, X, N, C, W> {
        self.rebuild(
            |Streamed {
                 stream,
                 transform,
                 window,
             },
             batcher| {
                (
                    Streamed {
                        stream,
                        transform: (transform, next),
                        window,
                    },
                    batcher,
                )
            },
        )
    }

    /// Checks the options and starts the workers. Nothing is read yet.
    ///
    /// # Errors
    ///
    /// [`Error::Option`] for bad options, and [`Error::Checkpoint`] for a checkpoint of another
    /// order. Resumed inside an epoch, a stream that states another length, or ends before the
    /// position, gives that error as its first batch.
    pub fn build(self) -> Result<StreamLoader<D, X, C, W>, Error>
    where
        C: Batcher<Samples<X::Output>>,
    {
        let (
            Streamed {
                stream,
                transform,
                window,
            },
            mut options,
        ) = (self.input, self.options);
        let batching = options.batching()?;
        let seed = options.order.plain_seed().flatten();
        if let (Some(window), None) = (window, seed) {
            return Err(Error::option(
                "shuffle_window",
                window,
                "given together with `shuffle(seed)`",
            ));
        }
        let saved = options.resume.take();
        let window = window.or(saved.as_ref().and_then(|saved| saved.window));
        let window = window.unwrap_or(batching.size.saturating_mul(16).max(10_000));
        check_range("shuffle_window", window, 1, usize::MAX)?;
        let mut start = Checkpoint::start(
            if seed.is_some() {
                "shuffled stream"
            } else {
                "stream"
            },
            seed,
        );
        start.window = seed.and(Some(window));
        let runner = options.runner(start.resume(saved)?, seed.is_some(), Some(PATIENCE))?;
        let shuffle = seed.map(|seed| (Seed::new(seed), window));
        let recipe = Arc::new(Recipe {
            transform,
            batcher: self.batcher,
            batching,
            shuffle,
        });
        Ok(StreamLoader {
            stream: Arc::new(stream),
            copy: OnceLock::new(),
            recipe,
            runner,
            mode: PhantomData,
        })
    }
}
