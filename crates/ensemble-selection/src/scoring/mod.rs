//! Scoring a running blend with each of many candidates added to it.
//!
//! Each objective prepares what makes this fast, within the [room](Pool::room) that it has.
//! Models are named by their slots throughout.

mod accuracy;
mod columns;
mod contests;
mod custom;
mod distances;
mod margins;
mod pointwise;
mod roc_auc;
mod squares;
mod workers;

use batchwise_tensor_core::Direction;
use batchwise_tensor_core::kernels::blend::Precision;

pub(crate) use columns::{Columns, Layout, Reader, members_of, run};
pub(crate) use distances::{Distances, Source};
pub(crate) use pointwise::{Frame, Pointwise, if_any};
pub(crate) use squares::Squares;

use crate::{Error, Objective, Pool, Task};

/// One objective's fast path on one pool.
pub(crate) trait Scorer {
    /// Adds `weight` times a model to [`Blend::sums`].
    fn add(&self, blend: &mut Blend, slot: usize, weight: f64);

    /// The score that `blend` would have after each candidate joined it with `weight`.
    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error>;

    /// For each candidate with weight 1, a score that it cannot beat or else NaN, if those are far
    /// quicker to find than the scores.
    fn bounds(&self, _: &Blend, _: &[usize]) -> Option<Vec<f64>> {
        None
    }
}

/// A weighted sum of models, in the layout of the scorer that it belongs to.
#[derive(Debug, Clone)]
pub(crate) struct Blend {
    /// Empty until a model is added, and for good if the scorer keeps none.
    sums: Vec<f64>,
    weights: Vec<f64>,
    total: f64,
}

impl Blend {
    pub fn empty(pool: &Pool<'_>) -> Self {
        Self {
            sums: Vec::new(),
            weights: vec![0.0; pool.outputs.models()],
            total: 0.0,
        }
    }

    pub fn weight(&self, slot: usize) -> f64 {
        self.weights[slot]
    }

    /// What turns a sum into a mean, once a candidate has joined with `weight`.
    fn scale(&self, weight: f64) -> f64 {
        (self.total + weight).recip()
    }
}

/// An objective made ready for a pool.
pub(crate) struct Judge<'p> {
    pub pool: &'p Pool<'p>,
    pub objective: &'p Objective,
    scorer: Box<dyn Scorer + 'p>,
    singles: Vec<f64>,
}

impl<'p> Judge<'p> {
    /// `rounds` is about how often every model will be tried, and decides what is worth preparing.
    pub fn new(pool: &'p Pool<'p>, objective: &'p Objective, rounds: usize) -> Result<Self, Error> {
        Self::build(pool, objective, rounds, None)
    }

    /// For a few blends, when each model's own score is known.
    pub fn knowing(
        pool: &'p Pool<'p>,
        objective: &'p Objective,
        singles: Vec<f64>,
    ) -> Result<Self, Error> {
        Self::build(pool, objective, 0, Some(singles))
    }

    /// With a scorer that was made for this pool and objective.
    pub fn with(
        pool: &'p Pool<'p>,
        objective: &'p Objective,
        scorer: impl Scorer + 'p,
    ) -> Result<Self, Error> {
        let singles = scorer.scores(&Blend::empty(pool), &pool.outputs.slots(), 1.0)?;
        Ok(Self {
            pool,
            objective,
            scorer: Box::new(scorer),
            singles,
        })
    }

    fn build(
        pool: &'p Pool<'p>,
        objective: &'p Objective,
        rounds: usize,
        singles: Option<Vec<f64>>,
    ) -> Result<Self, Error> {
        check_task(objective, pool.task())?;
        let (outputs, empty, slots) = (&pool.outputs, Blend::empty(pool), pool.outputs.slots());
        let binary_logits = outputs.has_logits() && outputs.task == Task::Binary;
        // One model's logits rank its rows even where no float could tell the probabilities apart.
        let known = match (objective, outputs.is_f64()) {
            _ if singles.is_some() => singles,
            (Objective::RocAuc, true) if binary_logits => Some(rank_logits::<f64>(pool)?),
            (Objective::RocAuc, false) if binary_logits => Some(rank_logits::<f32>(pool)?),
            _ => None,
        };
        // Log loss takes the true class's probability straight from such a logit.
        let wide = match objective {
            Objective::LogLoss if binary_logits => outputs.is_f64(),
            _ => outputs.blends_in_f64(objective),
        };
        let scorer = if wide {
            scorer::<f64>(pool, objective, rounds)?
        } else {
            scorer::<f32>(pool, objective, rounds)?
        };
        let singles = match known {
            Some(singles) => singles,
            None => scorer.scores(&empty, &slots, 1.0)?,
        };
        Ok(Self {
            pool,
            objective,
            scorer,
            singles,
        })
    }

    pub fn direction(&self) -> Direction {
        self.objective.direction()
    }

    pub fn slots(&self) -> Vec<usize> {
        self.pool.outputs.slots()
    }

    /// Each model's own score.
    pub fn singles(&self) -> &[f64] {
        &self.singles
    }

    /// Frees the working memory.
    pub fn into_singles(self) -> Vec<f64> {
        self.singles
    }

    /// `slots` from the best model to the worst. Ties keep their order.
    pub fn ranked(&self, mut slots: Vec<usize>) -> Vec<usize> {
        slots.sort_by(|&a, &b| {
            self.direction()
                .best_first(self.singles[a], self.singles[b])
        });
        slots
    }

    /// The first of the models that score best alone.
    pub fn best_single(&self) -> Result<usize, Error> {
        let best = self.ranked(self.slots())[0];
        if self.singles[best].is_nan() {
            let reason = format!("every model's {:?} is NaN", self.objective.name());
            return Err(Error::NoModel { reason });
        }
        Ok(best)
    }

    pub fn empty(&self) -> Blend {
        Blend::empty(self.pool)
    }

    pub fn add(&self, blend: &mut Blend, slot: usize, weight: f64) {
        self.scorer.add(blend, slot, weight);
        blend.weights[slot] += weight;
        blend.total += weight;
    }

    /// The score that `blend` would have after each of `slots` joined it with `weight`.
    pub fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        if blend.total == 0.0 {
            return Ok(slots.iter().map(|&slot| self.singles[slot]).collect());
        }
        self.scorer.scores(blend, slots, weight)
    }

    /// For each of `slots` with weight 1, a score that it cannot beat or else NaN, if the objective
    /// has a quick way to those.
    pub fn bounds(&self, blend: &Blend, slots: &[usize]) -> Option<Vec<f64>> {
        (blend.total > 0.0).then(|| self.scorer.bounds(blend, slots))?
    }

    /// The members, heaviest first and then best first.
    pub fn heaviest_first(&self, weights: &[f64]) -> Vec<usize> {
        let members = (0..weights.len()).filter(|&slot| weights[slot] > 0.0);
        let mut members = self.ranked(members.collect());
        members.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        members
    }

    /// The score of the first of `members`, of the first two, and so on.
    pub fn scores_by_size(&self, members: &[usize], weights: &[f64]) -> Result<Vec<f64>, Error> {
        let (mut blend, mut scores) = (self.empty(), Vec::new());
        for &slot in members {
            scores.push(self.scores(&blend, &[slot], weights[slot])?[0]);
            if scores.len() < members.len() {
                self.add(&mut blend, slot, weights[slot]);
            }
        }
        Ok(scores)
    }

    /// The score of the weighted mean.
    pub fn score(&self, weights: &[f64]) -> Result<f64, Error> {
        let (mut blend, members) = (self.empty(), self.heaviest_first(weights));
        for &slot in &members[1..] {
            self.add(&mut blend, slot, weights[slot]);
        }
        Ok(self.scores(&blend, &members[..1], weights[members[0]])?[0])
    }
}

pub(crate) fn check_task(objective: &Objective, task: Task) -> Result<(), Error> {
    let needs = match (objective, task) {
        (Objective::Custom(_), _) | (Objective::Rmse | Objective::Mae, Task::Regression) => {
            return Ok(());
        }
        (Objective::Rmse | Objective::Mae, _) => "a regression pool",
        (_, Task::Regression) => "a binary or multiclass pool",
        _ => return Ok(()),
    };
    Err(Error::Unsupported {
        what: objective.name().into(),
        needs,
    })
}

fn scorer<'p, F: Precision>(
    pool: &'p Pool<'p>,
    objective: &'p Objective,
    rounds: usize,
) -> Result<Box<dyn Scorer + 'p>, Error> {
    let many_tries = rounds > 2 && pool.outputs.models() >= columns::MANY_MODELS;
    Ok(match objective {
        Objective::Rmse | Objective::Brier if squares::pay(pool, rounds) => {
            Box::new(Squares::<F>::new(pool, objective, rounds)?)
        }
        Objective::LogLoss | Objective::Rmse | Objective::Mae | Objective::Brier => {
            Box::new(Pointwise::<F>::new(pool, objective, rounds, pool.room())?)
        }
        Objective::Accuracy if many_tries => Box::new(margins::Margins::<F>::new(pool)?),
        Objective::Accuracy => Box::new(accuracy::Accuracy::<F>::new(pool, rounds, pool.room())?),
        Objective::RocAuc => Box::new(roc_auc::Ranks::<F>::new(pool, Layout::Whole, rounds)?),
        Objective::Custom(custom) => Box::new(custom::Custom::<F>::new(pool, custom, rounds)?),
    })
}

fn rank_logits<F: Precision>(pool: &Pool<'_>) -> Result<Vec<f64>, Error> {
    roc_auc::Ranks::<F>::new(pool, Layout::AsGiven, 1)?.scores(
        &Blend::empty(pool),
        &pool.outputs.slots(),
        1.0,
    )
}
