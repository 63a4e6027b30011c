use std::fmt;

use batchwise_tensor_core::saved::{self, Version};
use serde::{Deserialize, Serialize};

use crate::{Direction, Metric, Observations};

/// A metric as a training loop follows it: the latest batch, this epoch, and the epochs before.
///
/// It is a [`Metric`] whose result is this epoch's, and it prints as a line of a log.
///
/// ```
/// use batchwise_metrics::prelude::*;
///
/// let mut accuracy = Tracker::new(Accuracy::new());
/// accuracy.update(Labels(&[1, 0]), &[1, 1])?;
/// accuracy.update(Labels(&[1, 1]), &[1, 1])?;
/// assert_eq!(accuracy.to_string(), "Accuracy: epoch 75.00 % - batch 100.00 %");
/// accuracy.end_epoch()?;
/// assert_eq!(accuracy.best_epoch(), Some((0, 0.75)));
///
/// let mut loss = Tracker::new(RunningMean::new("Loss"));
/// loss.record(|loss| loss.update_weighted(0.25, 32))?;
/// assert_eq!(loss.to_string(), "Loss: epoch 0.2500 - batch 0.2500");
/// # Ok::<(), batchwise_metrics::Error>(())
/// ```
///
/// # Errors
///
/// Those of the metric inside.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tracker<M> {
    version: Version<1>,
    /// The metric with nothing seen.
    fresh: M,
    epoch: M,
    batch: Option<M>,
    #[serde(with = "saved::exact")]
    history: Vec<f64>,
}

impl<M: Metric<Output = f64>> Tracker<M> {
    /// Follows `metric`. What it has seen already belongs to the first epoch.
    pub fn new(metric: M) -> Self {
        let mut fresh = metric.clone();
        fresh.reset();
        Self {
            version: Version,
            fresh,
            epoch: metric,
            batch: None,
            history: Vec::new(),
        }
    }

    /// Adds the batch that `update` gives to a fresh metric. This serves the metrics whose input
    /// is not a pair of arrays: text, grouped retrieval and [`RunningMean`](crate::RunningMean).
    ///
    /// # Errors
    ///
    /// That of `update`, or of merging the batch into the epoch.
    pub fn record(
        &mut self,
        update: impl FnOnce(&mut M) -> Result<(), M::Error>,
    ) -> Result<(), M::Error> {
        let mut batch = self.fresh.clone();
        batch.reset();
        update(&mut batch)?;
        self.epoch.merge(&batch)?;
        self.batch = Some(batch);
        Ok(())
    }

    /// The result for the latest batch alone.
    ///
    /// # Errors
    ///
    /// If it is undefined for that batch, or this epoch has had none.
    pub fn batch(&self) -> Result<f64, M::Error> {
        self.batch.as_ref().unwrap_or(&self.fresh).compute()
    }

    /// The metric with this epoch's batches.
    pub fn metric(&self) -> &M {
        &self.epoch
    }

    /// Adds this epoch's result to the history, returns it, and starts the next epoch.
    ///
    /// # Errors
    ///
    /// If the result is undefined. The epoch then goes on.
    pub fn end_epoch(&mut self) -> Result<f64, M::Error> {
        let result = self.epoch.compute()?;
        self.history.push(result);
        self.epoch.reset();
        self.batch = None;
        Ok(result)
    }

    /// The result of each epoch that has ended.
    pub fn history(&self) -> &[f64] {
        &self.history
    }

    /// The number, from 0, and the result of the best epoch that has ended: the first if they tie.
    pub fn best_epoch(&self) -> Option<(usize, f64)> {
        self.history
            .iter()
            .copied()
            .enumerate()
            .min_by(|left, right| self.direction().best_first(left.1, right.1))
    }
}

/// Merging adds the other's current epoch and takes its latest batch, but not its history.
/// Resetting also forgets the history.
impl<M: Metric<Output = f64>> Metric for Tracker<M> {
    type Output = f64;
    type Error = M::Error;

    fn name(&self) -> String {
        self.epoch.name()
    }

    fn direction(&self) -> Direction {
        self.epoch.direction()
    }

    fn format(&self, value: f64) -> String {
        self.epoch.format(value)
    }

    fn measure(&self, batch: &Observations<'_>) -> Result<Self, M::Error> {
        let epoch = self.epoch.measure(batch)?;
        Ok(Self {
            version: Version,
            fresh: self.fresh.clone(),
            batch: Some(epoch.clone()),
            epoch,
            history: Vec::new(),
        })
    }

    fn check_merge(&self, other: &Self) -> Result<(), M::Error> {
        self.epoch.check_merge(&other.epoch)
    }

    fn absorb(&mut self, other: Self) {
        self.epoch.absorb(other.epoch);
        self.batch = other.batch.or(self.batch.take());
    }

    fn compute(&self) -> Result<f64, M::Error> {
        self.epoch.compute()
    }

    fn reset(&mut self) {
        self.epoch.reset();
        self.batch = None;
        self.history.clear();
    }
}

/// An undefined result shows as `n/a`.
impl<M: Metric<Output = f64>> fmt::Display for Tracker<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [epoch, batch] = [self.compute(), self.batch()]
            .map(|result| result.map_or("n/a".into(), |value| self.format(value)));
        write!(
            f,
            "{}: epoch {epoch} - batch {batch}",
            batchwise_tensor_core::Table::printable(&self.name())
        )
    }
}
