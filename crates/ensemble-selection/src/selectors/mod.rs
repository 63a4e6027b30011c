//! The ways to choose an ensemble.

mod auto;
mod best_diverse;
mod best_performance;
mod diversity;
mod greedy;
mod overlaps;
mod ranking;
mod search;
mod simplex;
mod stacking;
mod surfaces;

pub use auto::AutoSelector;
pub use best_diverse::BestDiverseSelector;
pub use best_performance::BestPerformanceSelector;
pub use diversity::Diversity;
pub use greedy::{GreedySelector, Round};
pub use ranking::{Candidate, Ranking};
pub use stacking::StackingSelector;

use crate::sampling::share;
use crate::{CrossValidation, Ensemble, Error, Objective, Pool, limits};

/// A way to turn a pool into an ensemble. [`AutoSelector`] is the one to start with.
///
/// The same pool and options give the same ensemble on any number of threads.
pub trait Selector {
    /// Chooses the members and their weights.
    ///
    /// # Errors
    ///
    /// [`Error::Option`] or [`Error::Count`] for an option out of range, [`Error::NoModel`] if no
    /// model has a usable score, and those of [`Objective`].
    fn select(&self, pool: &Pool<'_>, objective: Objective) -> Result<Ensemble, Error>;

    /// What to expect on new data: selects without each fold in turn, and scores the predictions
    /// for the folds left out, all together. Each class is spread evenly over the folds.
    ///
    /// ```
    /// use batchwise_ensemble_selection::prelude::*;
    ///
    /// // Each model is perfect on one row, which says nothing about the other.
    /// let predictions = [[0.0, 4.0], [4.0, 0.0]];
    /// let pool = Pool::regression(&predictions, [0.0, 0.0])?;
    /// let selector = GreedySelector::new();
    /// assert_eq!(selector.select(&pool, Objective::Mae)?.score(), 2.0);
    /// assert_eq!(selector.cross_validate(&pool, Objective::Mae, 2, 0)?.score, 4.0);
    /// # Ok::<(), batchwise_ensemble_selection::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Option`] unless there are from 2 folds to one a row, and those of [`Self::select`].
    fn cross_validate(
        &self,
        pool: &Pool<'_>,
        objective: Objective,
        folds: usize,
        seed: u64,
    ) -> Result<CrossValidation, Error> {
        let select = |pool: &Pool<'_>| self.select(pool, objective.clone());
        let run = if pool.outputs.blends_in_f64(&objective) {
            CrossValidation::run::<f64>
        } else {
            CrossValidation::run::<f32>
        };
        run(&select, pool, &objective, folds, seed)
    }
}

/// How many models to keep.
#[derive(Debug, Clone, Copy)]
enum Keep {
    Proportion(f64),
    Count(usize),
}

impl Keep {
    /// The number out of `models`. A count may be more than there are.
    fn of(self, models: usize) -> Result<usize, Error> {
        match self {
            Self::Proportion(proportion) => {
                Error::check_proportion("the proportion of models to keep", proportion)?;
                Ok(share(models, proportion))
            }
            Self::Count(count) => {
                limits::check("models to keep", count.min(1), limits::MODELS).map(|()| count)
            }
        }
    }
}

/// One weight for each of `models` slots: how often it is among `picks`.
fn counts(models: usize, picks: impl IntoIterator<Item = usize>) -> Vec<f64> {
    let mut counts = vec![0.0; models];
    picks.into_iter().for_each(|slot| counts[slot] += 1.0);
    counts
}
