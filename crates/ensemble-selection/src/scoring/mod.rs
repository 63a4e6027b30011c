//! Scoring a running blend with each of many candidates added to it.
//!
//! Each objective lays the pool out once in the way that makes this fast, in at most one copy.
//! Models are named by their slots throughout.

mod accuracy;
mod columns;
mod custom;
mod gram;
mod pointwise;
mod roc_auc;
mod whole;

use batchwise_tensor_core::Direction;
use batchwise_tensor_core::kernels::blend::Precision;

pub(crate) use columns::Columns;
pub(crate) use gram::residual_gram;
pub(crate) use pointwise::{Pointwise, total_losses};

use crate::{Error, Objective, Pool, Task};

/// One objective's fast path on one pool.
trait Scorer {
    /// The length of [`Blend::sums`].
    fn len(&self) -> usize;

    /// Adds `weight` times a model to the sums.
    fn add(&self, sums: &mut [f64], slot: usize, weight: f64);

    /// The score that `blend` would have after each candidate joined it with `weight`.
    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error>;
}

/// A weighted sum of models, in the layout of the scorer that it belongs to.
#[derive(Debug, Clone)]
pub(crate) struct Blend {
    sums: Vec<f64>,
    weights: Vec<f64>,
    total: f64,
}

impl Blend {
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
        check_task(objective, pool.task())?;
        let scorer = if pool.outputs.is_f64() {
            scorer::<f64>(pool, objective, rounds)?
        } else {
            scorer::<f32>(pool, objective, rounds)?
        };
        let mut judge = Self {
            pool,
            objective,
            scorer,
            singles: Vec::new(),
        };
        judge.singles = judge.scorer.scores(&judge.empty(), &judge.slots(), 1.0)?;
        Ok(judge)
    }

    pub fn direction(&self) -> Direction {
        self.objective.direction()
    }

    pub fn slots(&self) -> Vec<usize> {
        (0..self.pool.outputs.models()).collect()
    }

    /// Each model's own score.
    pub fn singles(&self) -> &[f64] {
        &self.singles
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
        let weights = vec![0.0; self.pool.outputs.models()];
        Blend {
            sums: vec![0.0; self.scorer.len()],
            weights,
            total: 0.0,
        }
    }

    pub fn add(&self, blend: &mut Blend, slot: usize, weight: f64) {
        self.scorer.add(&mut blend.sums, slot, weight);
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

    /// The members, heaviest first and then best first.
    pub fn heaviest_first(&self, weights: &[f64]) -> Vec<usize> {
        let members = (0..weights.len()).filter(|&slot| weights[slot] > 0.0);
        let mut members = self.ranked(members.collect());
        members.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        members
    }

    /// The score of the heaviest member, of the two heaviest, and so on.
    pub fn scores_by_size(&self, weights: &[f64]) -> Result<Vec<f64>, Error> {
        let mut blend = self.empty();
        let join = |slot: usize| {
            let score = self.scores(&blend, &[slot], weights[slot])?[0];
            self.add(&mut blend, slot, weights[slot]);
            Ok(score)
        };
        self.heaviest_first(weights).into_iter().map(join).collect()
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
    Ok(match objective {
        Objective::Rmse | Objective::Brier if gram::pays(pool.outputs.models(), rounds) => {
            Box::new(gram::Gram::new(Pointwise::<F>::new(pool, objective)?)?)
        }
        Objective::LogLoss | Objective::Rmse | Objective::Mae | Objective::Brier => {
            Box::new(Pointwise::<F>::new(pool, objective)?)
        }
        Objective::Accuracy if rounds == 1 => {
            let score = |blended: &[F]| Ok(accuracy::of_blend(pool, blended));
            Box::new(whole::Whole::<F, F>::new(pool, score)?)
        }
        Objective::Accuracy => Box::new(accuracy::Margins::<F>::new(pool)?),
        Objective::RocAuc => Box::new(roc_auc::Ranks::<F>::new(pool)?),
        Objective::Custom(custom) => custom::scorer::<F>(pool, custom)?,
    })
}
