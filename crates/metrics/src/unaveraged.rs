use serde::{Deserialize, Serialize};

use crate::{Direction, Error, Metric, Observations, Result, Shared};

/// A metric whose result is an average over classes or outputs.
pub trait Averaged: Metric<Error = Error> {
    /// The result for one of them: `f64`, or `Option<f64>` where some may be undefined.
    type Part;

    /// The result for each class or output.
    ///
    /// # Errors
    ///
    /// As [`Metric::compute`].
    fn parts(&self) -> Result<Vec<Self::Part>>;
}

/// A metric that gives one result for each class or output. `per_class()` and `per_output()` make
/// one.
///
/// ```
/// use batchwise_metrics::prelude::*;
///
/// let mut recall = Recall::new(Average::Macro).per_class();
/// recall.update(Labels(&[0, 1, 1]), &[0, 0, 1])?;
/// assert_eq!(recall.compute()?, [0.5, 1.0]);
/// assert_eq!(recall.averaged().compute()?, 0.75);
/// # Ok::<(), batchwise_metrics::Error>(())
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Unaveraged<M>(pub(crate) M);

impl<M> Unaveraged<M> {
    /// The metric inside, which gives the average over the same rows.
    pub fn averaged(&self) -> &M {
        &self.0
    }
}

impl<M: Averaged> Metric for Unaveraged<M> {
    type Output = Vec<M::Part>;
    type Error = Error;

    fn name(&self) -> String {
        format!("{}, unaveraged", self.0.name())
    }

    fn direction(&self) -> Direction {
        self.0.direction()
    }

    fn measure(&self, batch: &Observations<'_>) -> Result<Self> {
        self.0.measure(batch).map(Self)
    }

    fn measure_beside(&self, batch: &Observations<'_>, shared: &mut Shared) -> Result<Self> {
        self.0.measure_beside(batch, shared).map(Self)
    }

    fn check_merge(&self, other: &Self) -> Result<()> {
        self.0.check_merge(&other.0)
    }

    fn absorb(&mut self, other: Self) {
        self.0.absorb(other.0);
    }

    fn compute(&self) -> Result<Self::Output> {
        self.0.parts()
    }

    fn reset(&mut self) {
        self.0.reset();
    }
}
