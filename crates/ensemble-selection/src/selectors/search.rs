//! One run of Caruana's forward selection with replacement.

use std::ops::ControlFlow;

use batchwise_tensor_core::Direction;

use crate::scoring::Judge;
use crate::{Error, Objective};

#[derive(Debug, Clone, Copy)]
pub(super) struct Search {
    /// Rounds in which every candidate is tried.
    pub rounds: usize,
    /// How many of the best models are taken before those.
    pub start: usize,
    pub max_members: usize,
    pub tolerance: f64,
    pub penalty: Option<Penalty>,
}

/// A preference among weights, which the rows have to overcome.
#[derive(Debug, Clone, Copy)]
pub(super) struct Penalty {
    /// The factor on the sum of the squared weights. It spreads weight over models that are alike.
    pub concentration: f64,
    /// The share of the loss that is replaced by the members' own mean loss. It keeps out weak
    /// models that help by luck.
    pub weakness: f64,
}

/// Every round's pick, and the score after it.
#[derive(Debug, Default)]
pub(super) struct Path {
    pub picks: Vec<usize>,
    pub scores: Vec<f64>,
    /// The length of the first best prefix.
    pub best: usize,
    pub stopped: bool,
}

impl Path {
    pub fn best_prefix(&self) -> impl Iterator<Item = usize> {
        self.picks[..self.best].iter().copied()
    }
}

impl Search {
    pub fn new(rounds: usize) -> Self {
        Self {
            rounds,
            start: 0,
            max_members: usize::MAX,
            tolerance: 1e-12,
            penalty: None,
        }
    }

    /// How many rounds a run among this many candidates has.
    pub fn len(&self, candidates: usize) -> usize {
        self.start.min(self.max_members).min(candidates) + self.rounds
    }

    /// Selects among `slots`, which rise. `observe` sees the path after each round.
    pub fn run(
        &self,
        judge: &Judge<'_>,
        mut slots: Vec<usize>,
        observe: &mut dyn FnMut(&Path) -> ControlFlow<()>,
    ) -> Result<Path, Error> {
        let rounds = self.len(slots.len());
        let mut starters = judge.ranked(slots.clone());
        starters.truncate(rounds - self.rounds);
        let (mut path, mut blend) = (Path::default(), judge.empty());
        let (mut tally, mut costs) = (Tally::default(), Vec::new());
        while path.picks.len() < rounds && !path.stopped {
            if tally.members == self.max_members {
                slots.retain(|&slot| blend.weight(slot) > 0.0);
            }
            let tried = starters
                .get(path.picks.len())
                .map_or(&slots[..], std::slice::from_ref);
            let scores = judge.scores(&blend, tried, 1.0)?;
            let after = |slot: usize| {
                tally.with(
                    blend.weight(slot),
                    loss(judge.objective, judge.singles()[slot]),
                )
            };
            let cost = |(&slot, &score): (&usize, &f64)| match self.penalty {
                Some(penalty) => penalty.apply(loss(judge.objective, score), after(slot)),
                None => lower_is_better(judge.direction(), score),
            };
            let tried_costs: Vec<f64> = tried.iter().zip(&scores).map(cost).collect();
            let tied = self.tied_for_least(&tried_costs);
            let chosen = tied
                .min_by_key(|&at| blend.weight(tried[at]) == 0.0)
                .unwrap_or(0);
            tally = after(tried[chosen]);
            judge.add(&mut blend, tried[chosen], 1.0);
            costs.push(tried_costs[chosen]);
            path.picks.push(tried[chosen]);
            path.scores.push(scores[chosen]);
            path.stopped = observe(&path).is_break();
        }
        let shortest = starters.len().clamp(1, costs.len());
        path.best = shortest
            + self
                .tied_for_least(&costs[shortest - 1..])
                .next()
                .unwrap_or(0);
        Ok(path)
    }

    /// The positions of the costs within the tolerance of the least. NaN is never among them.
    fn tied_for_least(&self, costs: &[f64]) -> impl Iterator<Item = usize> {
        let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
        let slack = if least.is_finite() {
            self.tolerance * least.abs()
        } else {
            0.0
        };
        (0..costs.len()).filter(move |&at| costs[at] <= least + slack)
    }
}

fn lower_is_better(direction: Direction, score: f64) -> f64 {
    match direction {
        Direction::Maximize => -score,
        Direction::Minimize => score,
    }
}

/// A score as a mean of the rows' losses, where it is one.
pub(super) fn loss(objective: &Objective, score: f64) -> f64 {
    match objective {
        Objective::Rmse => score * score,
        Objective::Accuracy | Objective::RocAuc => 1.0 - score,
        _ => lower_is_better(objective.direction(), score),
    }
}

/// Totals over the picks so far.
#[derive(Clone, Copy, Default)]
struct Tally {
    members: usize,
    picks: f64,
    squared_counts: f64,
    own_losses: f64,
}

impl Tally {
    /// After one more pick of a model that has `count` already.
    fn with(self, count: f64, own_loss: f64) -> Self {
        Self {
            members: self.members + usize::from(count == 0.0),
            picks: self.picks + 1.0,
            squared_counts: self.squared_counts + 2.0 * count + 1.0,
            own_losses: self.own_losses + own_loss,
        }
    }
}

impl Penalty {
    fn apply(self, loss: f64, tally: Tally) -> f64 {
        (1.0 - self.weakness) * loss
            + self.weakness * tally.own_losses / tally.picks
            + self.concentration * tally.squared_counts / (tally.picks * tally.picks)
    }
}
