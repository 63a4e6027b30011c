use super::{Candidate, Keep, Ranking, Selector, counts};
use crate::scoring::Judge;
use crate::{Ensemble, Error, Objective, Pool, limits};

/// Keeps the models that score best alone.
///
/// On scorecards it [prunes](Self::prune) the models themselves. On a pool it
/// [selects](Selector::select) them with equal weights, and a round adds the next best.
/// Ties keep their order, and a score of NaN ranks last.
///
/// ```
/// use batchwise_ensemble_selection::prelude::*;
///
/// let trained = |model, r2| {
///     Some(Candidate::new(model, Scorecard::new().with("r2", r2, Direction::Maximize)))
/// };
/// let candidates = [trained("a", 0.1), None, trained("c", 0.9), trained("d", 0.7)];
/// let kept = BestPerformanceSelector::proportion(0.5).prune(candidates, "r2")?;
/// assert_eq!([kept[0].model, kept[1].model], ["c", "d"]);
/// # Ok::<(), batchwise_ensemble_selection::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct BestPerformanceSelector {
    keep: Keep,
}

impl BestPerformanceSelector {
    /// Keeps `floor(n * proportion)` models and at least one, where `n` counts every model passed
    /// in, failed and skipped ones too. The proportion means the decimal that was typed, so 0.29
    /// of 100 is 29.
    pub fn proportion(proportion: f64) -> Self {
        Self {
            keep: Keep::Proportion(proportion),
        }
    }

    /// Keeps this many models, or all if there are fewer.
    pub fn count(count: usize) -> Self {
        Self {
            keep: Keep::Count(count),
        }
    }

    /// The best candidates by `metric`, in that metric's direction, the best first.
    ///
    /// An item is a [`Candidate`] or an `Option` of one. `None` is a model that failed to train,
    /// and is never kept.
    ///
    /// # Errors
    ///
    /// [`Error::MissingMetric`] or [`Error::MixedDirections`] for a scorecard at fault,
    /// [`Error::NoModel`] if every model failed, [`Error::Count`] for no candidates or a count of
    /// 0, and [`Error::Option`] for a proportion outside `(0, 1]`.
    pub fn prune<M>(
        &self,
        candidates: impl IntoIterator<Item: Into<Option<Candidate<M>>>>,
        metric: &str,
    ) -> Result<Vec<Candidate<M>>, Error> {
        self.rank(candidates, metric).map(Ranking::into_kept)
    }

    /// As [`Self::prune`], but gives the whole ranking, which prints as a table.
    ///
    /// # Errors
    ///
    /// As [`Self::prune`].
    pub fn rank<M>(
        &self,
        candidates: impl IntoIterator<Item: Into<Option<Candidate<M>>>>,
        metric: &str,
    ) -> Result<Ranking<M>, Error> {
        let candidates: Vec<_> = candidates
            .into_iter()
            .take(limits::MODELS + 1)
            .map(Into::into)
            .collect();
        limits::check("models", candidates.len(), limits::MODELS)?;
        let keep = self.keep.of(candidates.len())?;
        Ranking::new(candidates, metric, keep)
    }
}

impl Selector for BestPerformanceSelector {
    fn select(&self, pool: &Pool<'_>, objective: Objective) -> Result<Ensemble, Error> {
        let keep = self.keep.of(pool.models())?;
        let judge = Judge::new(pool, &objective, 1)?;
        let best = judge.ranked(judge.slots()).into_iter().take(keep);
        Ensemble::assemble(judge, &counts(pool.outputs.models(), best), None)
    }
}
