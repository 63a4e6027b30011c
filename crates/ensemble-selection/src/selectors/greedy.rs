use std::borrow::Cow;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use batchwise_tensor_core::Seed;

use super::search::{Path, Search};
use super::{Keep, Selector, counts};
use crate::sampling::{choose, share, sorted, stratified, take_evenly};
use crate::scoring::Judge;
use crate::{Ensemble, Error, Objective, Pool, limits};

/// Caruana's ensemble selection: each round adds the model that most improves the mean so far,
/// and a model may be added again and again.
///
/// The first prefix of the rounds with the best score is kept. Scores within the
/// [tolerance](Self::tolerance) tie, and a tie goes to a current member and then to the lowest
/// index. With `rounds(25)` this is AutoGluon's weighted ensemble.
///
/// ```
/// use std::ops::ControlFlow;
/// use batchwise_ensemble_selection::prelude::*;
///
/// let predictions = [[1.0, 1.0], [-2.0, -2.0], [5.0, 5.0]];
/// let pool = Pool::regression(&predictions, [0.0, 0.0])?;
/// let ensemble = GreedySelector::new()
///     .on_round(|round| match round.score {
///         0.0 => ControlFlow::Break(()),
///         _ => ControlFlow::Continue(()),
///     })
///     .select(&pool, Objective::Rmse)?;
/// assert_eq!(ensemble.history(), [1.0, 0.5, 0.0]);
/// assert_eq!(ensemble.weights(), [2.0 / 3.0, 1.0 / 3.0, 0.0]);
/// # Ok::<(), batchwise_ensemble_selection::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct GreedySelector<'c> {
    search: Search,
    bags: usize,
    bag_proportion: f64,
    prune: Option<Keep>,
    subsample: usize,
    seed: u64,
    on_round: Option<Callback<'c>>,
}

/// A finished round, as [`GreedySelector::on_round`] sees it.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Round {
    /// How many rounds are finished, in all bags together.
    pub done: usize,
    /// How many there will be.
    pub total: usize,
    /// The model that was added.
    pub model: usize,
    /// The score of this bag's models so far.
    pub score: f64,
}

type OnRound<'c> = dyn FnMut(Round) -> ControlFlow<()> + Send + 'c;

#[derive(Clone)]
struct Callback<'c>(Arc<Mutex<OnRound<'c>>>);

impl fmt::Debug for Callback<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Callback")
    }
}

impl Default for GreedySelector<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'c> GreedySelector<'c> {
    /// 100 rounds on every model and row.
    pub fn new() -> Self {
        Self {
            search: Search::new(100),
            bags: 1,
            bag_proportion: 1.0,
            prune: None,
            subsample: usize::MAX,
            seed: 0,
            on_round: None,
        }
    }

    /// The number of rounds.
    pub fn rounds(mut self, rounds: usize) -> Self {
        self.search.rounds = rounds;
        self
    }

    /// Starts with the `count` best models, once each, as that many rounds more. They are always
    /// kept, which guards against overfitting in the first rounds.
    pub fn start_from_top(mut self, count: usize) -> Self {
        self.search.start = count;
        self
    }

    /// Selects `bags` times, each among a random `proportion` of the models, and averages the
    /// weights. With several bags, [`Ensemble::history`] has the average's score after each.
    pub fn bagging(mut self, bags: usize, proportion: f64) -> Self {
        (self.bags, self.bag_proportion) = (bags, proportion);
        self
    }

    /// Selects among only this proportion of the models, the best by their own scores.
    pub fn prune(mut self, proportion: f64) -> Self {
        self.prune = Some(Keep::Proportion(proportion));
        self
    }

    /// Once there are this many members, only they are tried. Bags are cut to it one by one, and
    /// their average is then cut to its heaviest members.
    pub fn max_members(mut self, members: usize) -> Self {
        self.search.max_members = members;
        self
    }

    /// Selects on at most this many random rows, with their weights and with each class's share
    /// kept. [`Ensemble::history`] is on those rows, and every other score is on all of them.
    pub fn subsample(mut self, rows: usize) -> Self {
        self.subsample = rows;
        self
    }

    /// The seed of bagging and subsampling, 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// How close to the best score another must be to tie, as a share of it. 1e-12 by default.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.search.tolerance = tolerance;
        self
    }

    /// Calls `callback` after each round, on the thread that selects. `Break` ends the selection
    /// with the best that it has so far.
    pub fn on_round(mut self, callback: impl FnMut(Round) -> ControlFlow<()> + Send + 'c) -> Self {
        self.on_round = Some(Callback(Arc::new(Mutex::new(callback))));
        self
    }

    fn check(&self) -> Result<(), Error> {
        let Search {
            rounds,
            max_members,
            tolerance,
            ..
        } = self.search;
        limits::check("bags", self.bags, limits::ROUNDS)?;
        limits::check("rounds", rounds.saturating_mul(self.bags), limits::ROUNDS)?;
        limits::check("members", max_members.min(1), limits::MODELS)?;
        limits::check("rows to sample", self.subsample.min(1), limits::VALUES)?;
        Error::check_proportion("the proportion of models in a bag", self.bag_proportion)?;
        if !(0.0..1.0).contains(&tolerance) {
            let expected = "at least 0 and below 1".into();
            return Err(Error::Option {
                name: "the tolerance",
                value: tolerance,
                expected,
            });
        }
        Ok(())
    }

    /// The rows and models to select on.
    fn narrow<'p, 'a>(
        &self,
        pool: &'p Pool<'a>,
        objective: &Objective,
    ) -> Result<Cow<'p, Pool<'a>>, Error> {
        let mut narrowed = Cow::Borrowed(pool);
        if self.subsample < pool.rows() {
            let order = stratified(pool, Seed::new(self.seed).split("subsample", 0, 0))?;
            let rows = take_evenly(order, self.subsample).0;
            narrowed = Cow::Owned(pool.clone().with_rows(sorted(rows, pool.rows()))?);
        }
        if let Some(keep) = self.prune {
            let keep = keep.of(pool.models())?;
            let mut slots =
                Judge::new(&narrowed, objective, 1).map(|judge| judge.ranked(judge.slots()))?;
            slots.truncate(keep);
            slots.sort_unstable();
            narrowed = Cow::Owned(narrowed.into_owned().with_models(&slots));
        }
        Ok(narrowed)
    }

    /// The weights by slot, and the history.
    fn weigh(&self, judge: &Judge<'_>) -> Result<(Vec<f64>, Vec<f64>), Error> {
        let ids = &judge.pool.outputs.ids;
        let bag_len = share(ids.len(), self.bag_proportion);
        let rounds = self.search.len(bag_len);
        let (mut weights, mut history) = (vec![0.0; ids.len()], Vec::new());
        for bag in 0..self.bags {
            let slots = choose(
                ids.len(),
                bag_len,
                Seed::new(self.seed).split("bag", 0, bag as u64),
            )?;
            let path = self.search.run(judge, slots, &mut |path: &Path| {
                let Some(Callback(callback)) = &self.on_round else {
                    return ControlFlow::Continue(());
                };
                let last = path.picks.len() - 1;
                callback.lock().unwrap_or_else(PoisonError::into_inner)(Round {
                    done: bag * rounds + last + 1,
                    total: self.bags * rounds,
                    model: ids[path.picks[last]],
                    score: path.scores[last],
                })
            })?;
            let counts = counts(ids.len(), path.best_prefix());
            if self.bags == 1 {
                return Ok((counts, path.scores));
            }
            for (weight, count) in weights.iter_mut().zip(counts) {
                *weight += count / path.best as f64;
            }
            history.push(judge.score(&weights)?);
            if path.stopped {
                break;
            }
        }
        for slot in judge
            .heaviest_first(&weights)
            .into_iter()
            .skip(self.search.max_members)
        {
            weights[slot] = 0.0;
        }
        Ok((weights, history))
    }
}

impl Selector for GreedySelector<'_> {
    fn select(&self, pool: &Pool<'_>, objective: Objective) -> Result<Ensemble, Error> {
        self.check()?;
        let narrowed = self.narrow(pool, &objective)?;
        let judge = Judge::new(&narrowed, &objective, self.search.rounds * self.bags)?;
        let (weights, history) = self.weigh(&judge)?;
        if let Cow::Borrowed(_) = narrowed {
            return Ensemble::assemble(judge, &weights, Some(history));
        }
        drop(judge);
        let weights = pool.by_slot(&narrowed.by_id(&weights, 0.0));
        Ensemble::assemble(Judge::new(pool, &objective, 1)?, &weights, Some(history))
    }
}
