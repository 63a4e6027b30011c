use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use batchwise_tensor_core::{BatchSampler, BoxError, Rng};

use super::plan::Planner;
use super::{DataLoader, Epoch};
use crate::builder::Input;
use crate::collate::Batcher;
use crate::dataset::{self, Map, Source};
use crate::run::Mode;
use crate::transform::{Mapping, RandomMapping};
use crate::{Builder, Error, Order};

/// What the builder of a [`DataLoader`] reads.
#[derive(Clone)]
pub struct Indexed<S> {
    pub(super) source: S,
    pub(super) sampler: Option<Arc<dyn BatchSampler>>,
}

impl<S> Input for Indexed<S> {
    type Source = S;
}

impl<S> fmt::Debug for Indexed<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Indexed").finish_non_exhaustive()
    }
}

/// The options of a [`DataLoader`] alone.
impl<S: Source, C, W> Builder<Indexed<S>, C, W> {
    /// Reads the samples in this order. It takes the place of [`Self::shuffle`].
    pub fn order(mut self, order: Order) -> Self {
        self.options.order = order;
        self
    }

    /// Lets `sampler` decide the batches, in place of `batch_size`, `drop_last` and `order`. With
    /// [`Self::shuffle`], it gets another seed for each epoch.
    pub fn batch_sampler(mut self, sampler: impl BatchSampler + 'static) -> Self {
        self.input.sampler = Some(Arc::new(sampler));
        self
    }

    /// Runs `map` on each sample, as [`dataset::map`].
    pub fn map<U, F>(self, map: F) -> Builder<Indexed<Map<S, Mapping<F>>>, C, W>
    where
        F: Fn(S::Sample) -> Result<U, BoxError>,
    {
        self.wrap(|source| dataset::map(source, map))
    }

    /// Runs `map` on each sample with a generator of its own, as [`dataset::map_random`].
    pub fn map_random<U, F>(
        self,
        seed: u64,
        map: F,
    ) -> Builder<Indexed<Map<S, RandomMapping<F>>>, C, W>
    where
        F: Fn(S::Sample, &mut Rng) -> Result<U, BoxError>,
    {
        self.wrap(|source| dataset::map_random(source, seed, map))
    }

    fn wrap<N>(self, wrap: impl FnOnce(S) -> N) -> Builder<Indexed<N>, C, W> {
        self.rebuild(|Indexed { source, sampler }, batcher| {
            (
                Indexed {
                    source: wrap(source),
                    sampler,
                },
                batcher,
            )
        })
    }

    /// Checks the options and starts the workers.
    ///
    /// # Errors
    ///
    /// [`Error::Option`] or [`Error::Conflict`] for bad options, [`Error::Length`] or
    /// [`Error::Index`] for parts that do not fit the data, [`Error::Start`] if the batch sampler
    /// fails, and [`Error::Checkpoint`] for a checkpoint of other data or another order.
    pub fn build(self) -> Result<DataLoader<S, C, W>, Error>
    where
        C: Batcher<S>,
        W: Mode<Epoch<S, C>>,
    {
        let Indexed { source, sampler } = self.input;
        source.check()?;
        let mut options = self.options;
        let (planner, start) = Planner::new(source.sample_count(), sampler, &mut options)?;
        let at = start.resume(options.resume.take())?;
        planner.plan(at.epoch, at.position)?;
        let runner = options.runner(at, planner.varies(), None)?;
        Ok(DataLoader {
            parts: Arc::new((source, self.batcher)),
            planner,
            mode: PhantomData,
            runner,
        })
    }
}
