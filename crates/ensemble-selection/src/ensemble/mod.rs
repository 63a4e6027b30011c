//! The result of a selection.

mod combiner;
mod merge;
mod predict;
mod saved;

use std::fmt;

use batchwise_tensor_core::saved::Version;
use batchwise_tensor_core::{Direction, Kind, Table};

pub use combiner::Combiner;
pub(crate) use merge::{Merge, MergeBuffers};
use saved::Record;

use crate::pool::check_weights;
use crate::scoring::{Judge, members_of};
use crate::{Error, Objective, Pool, Task};

/// Weights for a pool's models, and how they scored on its rows.
///
/// It prints as a table, and is saved with serde. Its scores are those of the weighted mean on
/// the rows that it was selected on, so they are optimistic:
/// [`Selector::cross_validate`](crate::Selector::cross_validate) and [`Self::evaluate`] are not.
///
/// ```
/// use batchwise_ensemble_selection::prelude::*;
///
/// let predictions = [[1.0, 1.0], [-3.0, -3.0], [9.0, 9.0]];
/// let pool = Pool::builder().names(["a", "b", "c"]).regression(&predictions, [0.0, 0.0])?;
/// let ensemble = Ensemble::new(&pool, &[3.0, 1.0, 0.0], Objective::Mae)?;
/// assert_eq!(
///     format!("{ensemble:.2}"),
///     "model  weight  MAE so far\n\
///      a        0.75        1.00\n\
///      b        0.25        0.00\n\
///      2 of 3 models: MAE 0.00, against 1.00 for a alone"
/// );
/// # Ok::<(), batchwise_ensemble_selection::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Ensemble {
    record: Record,
    /// The models with a positive weight, in rising order.
    members: Vec<usize>,
    merge: Merge,
}

impl Ensemble {
    /// An ensemble with weights of your own, one a model, which are scaled to sum to 1. A
    /// [`Selector`](crate::Selector) of your own ends with this.
    ///
    /// # Errors
    ///
    /// [`Error::Length`], [`Error::Value`] or [`Error::ZeroWeights`] for bad weights,
    /// [`Error::Skipped`] if a skipped model has one, and those of [`Objective`].
    pub fn new(pool: &Pool<'_>, weights: &[f64], objective: Objective) -> Result<Self, Error> {
        Error::check_len("model weights (one a model)", weights.len(), pool.models())?;
        check_weights("model weight", weights)?;
        if let Some(&model) = pool.skipped().iter().find(|&&model| weights[model] > 0.0) {
            return Err(Error::Skipped { model });
        }
        // Sums of weights must be safe to invert.
        let heaviest = weights.iter().copied().fold(0.0, f64::max);
        let relative: Vec<f64> = weights.iter().map(|weight| weight / heaviest).collect();
        Self::assemble(
            Judge::new(pool, &objective, 1)?,
            &pool.by_slot(&relative),
            None,
        )
    }

    /// Scores `weights`, which are by slot and need not sum to 1. Without a `history`, each
    /// member counts as a round.
    pub(crate) fn assemble(
        judge: Judge<'_>,
        weights: &[f64],
        history: Option<Vec<f64>>,
    ) -> Result<Self, Error> {
        let (pool, objective) = (judge.pool, judge.objective);
        let best = judge.best_single()?;
        let total: f64 = weights.iter().sum();
        let shares: Vec<f64> = weights.iter().map(|weight| weight / total).collect();
        // A share can underflow.
        let weights: Vec<f64> = weights
            .iter()
            .zip(&shares)
            .map(|(&w, &s)| if s > 0.0 { w } else { 0.0 })
            .collect();
        let order = judge.heaviest_first(&weights);
        let mut by_size = judge.scores_by_size(&order[..order.len() - 1], &weights)?;
        drop(judge);

        // The fast paths round in their own ways. The score to report is that of `predict`.
        let score =
            |members: &[(usize, f64)]| pool.score_of_members(Combiner::Mean, members, objective);
        by_size.push(score(&members_of(&shares))?);
        let best_single_score = if order == [best] {
            by_size[0]
        } else {
            score(&[(best, 1.0)])?
        };
        let ids = &pool.outputs.ids;
        Ok(Self::from_record(Record {
            version: Version,
            task: pool.task(),
            input: pool.outputs.kind,
            combiner: Combiner::Mean,
            weights: pool.by_id(&shares, 0.0),
            names: pool.names().map(<[String]>::to_vec),
            skipped: pool.skipped().to_vec(),
            objective: objective.name().into(),
            direction: objective.direction(),
            best_single: ids[best],
            best_single_score,
            history: history.unwrap_or_else(|| by_size.clone()),
            heaviest_first: order.into_iter().map(|slot| ids[slot]).collect(),
            scores_by_size: by_size,
        }))
    }

    fn from_record(record: Record) -> Self {
        let mut members = record.heaviest_first.clone();
        members.sort_unstable();
        let merge = Merge {
            combiner: record.combiner,
            weights: members.iter().map(|&model| record.weights[model]).collect(),
        };
        Self {
            record,
            members,
            merge,
        }
    }

    /// One weight for each model of the pool. They sum to 1.
    pub fn weights(&self) -> &[f64] {
        &self.record.weights
    }

    /// The models with a positive weight, in rising order.
    pub fn members(&self) -> &[usize] {
        &self.members
    }

    /// The name of each model of the pool, if they were given.
    pub fn names(&self) -> Option<&[String]> {
        self.record.names.as_deref()
    }

    /// The models that the pool left out for an invalid prediction.
    pub fn skipped(&self) -> &[usize] {
        &self.record.skipped
    }

    /// What the models predict.
    pub fn task(&self) -> Task {
        self.record.task
    }

    /// What [`Self::predict`] takes: the kind of prediction that the pool held.
    pub fn input(&self) -> Kind {
        self.record.input
    }

    /// How the members' predictions are merged.
    pub fn combiner(&self) -> Combiner {
        self.record.combiner
    }

    /// The objective's name.
    pub fn objective(&self) -> &str {
        &self.record.objective
    }

    /// The score on the pool's rows.
    pub fn score(&self) -> f64 {
        self.record.scores_by_size[self.members.len() - 1]
    }

    /// The model that scored best alone, and its score.
    pub fn best_single(&self) -> (usize, f64) {
        (self.record.best_single, self.record.best_single_score)
    }

    /// How much better the score is than the best single model's. Positive is better, whatever
    /// the objective's direction.
    pub fn gain(&self) -> f64 {
        let (ours, single) = (self.score(), self.record.best_single_score);
        match self.record.direction {
            Direction::Maximize => ours - single,
            Direction::Minimize => single - ours,
        }
    }

    /// The score after each round of the selector, whose own page says what a round is.
    pub fn history(&self) -> &[f64] {
        &self.record.history
    }

    /// The trade-off between score and size: the score of the heaviest member alone, of the two
    /// heaviest, and so on. [`Self::truncate`] gives each of those ensembles.
    pub fn scores_by_size(&self) -> &[f64] {
        &self.record.scores_by_size
    }

    /// Keeps only the heaviest members, and scales their weights to sum to 1.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] for 0 members.
    pub fn truncate(&self, members: usize) -> Result<Self, Error> {
        crate::limits::check(
            "members",
            members.min(self.members.len()),
            self.members.len(),
        )?;
        let mut record = self.record.clone();
        if members < self.members.len() {
            record.scores_by_size.truncate(members);
            record
                .heaviest_first
                .drain(members..)
                .for_each(|model| record.weights[model] = 0.0);
            let total: f64 = record.weights.iter().sum();
            record
                .weights
                .iter_mut()
                .for_each(|weight| *weight /= total);
        }
        Ok(Self::from_record(record))
    }

    /// The same members, merged in another way. [`Self::evaluate`] scores the result.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] for a vote among regression models.
    pub fn with_combiner(&self, combiner: Combiner) -> Result<Self, Error> {
        combiner.check(self.task())?;
        Ok(Self::from_record(Record {
            combiner,
            ..self.record.clone()
        }))
    }

    fn label(&self, model: usize) -> String {
        self.names()
            .map_or_else(|| format!("model {model}"), |names| names[model].clone())
    }
}

impl fmt::Display for Ensemble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (record, digits) = (&self.record, f.precision().unwrap_or(4));
        let number = |value: f64| format!("{value:.digits$}");
        let mut table = Table::new(["model", "weight", &format!("{} so far", record.objective)]);
        for (&model, &score) in record.heaviest_first.iter().zip(&record.scores_by_size) {
            table.push([
                self.label(model),
                number(record.weights[model]),
                number(score),
            ]);
        }
        let mut summary = format!(
            "{} of {} models: {} {}, against {} for {} alone",
            self.members.len(),
            record.weights.len(),
            record.objective,
            number(self.score()),
            number(record.best_single_score),
            self.label(record.best_single),
        );
        if record.combiner != Combiner::Mean {
            summary += &format!("; scored by Mean, predicts by {:?}", record.combiner);
        }
        if !record.skipped.is_empty() {
            let labels: Vec<String> = record
                .skipped
                .iter()
                .map(|&model| self.label(model))
                .collect();
            summary += &format!("; skipped as invalid: {}", labels.join(", "));
        }
        write!(f, "{table}\n{}", Table::printable(&summary))
    }
}
