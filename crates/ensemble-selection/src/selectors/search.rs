//! One run of Caruana's forward selection with replacement.

use std::ops::ControlFlow;

use batchwise_tensor_core::Direction;

use crate::scoring::{Blend, Judge};
use crate::{Error, Objective};

/// Among fewer candidates, bounds cannot spare enough of them to pay.
const FEWEST_TO_BOUND: usize = 12;
/// The candidates with the best bounds, which are scored to set the bar for the others.
const FIRST_SCORED: usize = 4;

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
        let mut screen = Screen::default();
        while path.picks.len() < rounds && !path.stopped {
            if tally.members == self.max_members {
                slots.retain(|&slot| blend.weight(slot) > 0.0);
            }
            let tried = starters
                .get(path.picks.len())
                .map_or(&slots[..], std::slice::from_ref);
            let after = |slot: usize| {
                tally.with(
                    blend.weight(slot),
                    loss(judge.objective, judge.singles()[slot]),
                )
            };
            let cost = |slot: usize, score: f64| match self.penalty {
                Some(penalty) => penalty.apply(loss(judge.objective, score), after(slot)),
                None => lower_is_better(judge.direction(), score),
            };
            let scores = match screen.bounds(judge, &blend, tried) {
                Some(bounds) => self.contenders(judge, &blend, tried, &bounds, &cost)?,
                None => judge.scores(&blend, tried, 1.0)?,
            };
            screen.learn(&scores);
            let tried_costs: Vec<f64> = tried
                .iter()
                .zip(&scores)
                .map(|(&slot, &score)| cost(slot, score))
                .collect();
            let tied = self.tied_for_least(&tried_costs);
            let chosen = tied
                .min_by_key(|&at| blend.weight(tried[at]) == 0.0)
                .unwrap_or(0);
            tally = after(tried[chosen]);
            costs.push(tried_costs[chosen]);
            path.picks.push(tried[chosen]);
            path.scores.push(scores[chosen]);
            path.stopped = observe(&path).is_break();
            if path.picks.len() < rounds && !path.stopped {
                judge.add(&mut blend, tried[chosen], 1.0);
            }
        }
        let shortest = starters.len().clamp(1, costs.len());
        path.best = shortest
            + self
                .tied_for_least(&costs[shortest - 1..])
                .next()
                .unwrap_or(0);
        Ok(path)
    }

    /// The scores of the slots whose bounds leave them a chance to win or tie, and NaN for the
    /// others. `cost` never falls as a slot's score gets worse.
    fn contenders(
        &self,
        judge: &Judge<'_>,
        blend: &Blend,
        slots: &[usize],
        bounds: &[f64],
        cost: &dyn Fn(usize, f64) -> f64,
    ) -> Result<Vec<f64>, Error> {
        // `max` turns a NaN, which rules out nothing, into the best of hopes.
        let hope = |(&slot, &bound): (&usize, &f64)| cost(slot, bound).max(f64::NEG_INFINITY);
        let hopes: Vec<f64> = slots.iter().zip(bounds).map(hope).collect();
        let mut order: Vec<usize> = (0..slots.len()).collect();
        order.sort_by(|&a, &b| hopes[a].total_cmp(&hopes[b]));
        let (mut scores, mut least) = (vec![f64::NAN; slots.len()], f64::INFINITY);
        let (mut waiting, mut most) = (&order[..], FIRST_SCORED);
        loop {
            let hopeful = waiting
                .iter()
                .take(most)
                .take_while(|&&at| hopes[at] <= self.reach(least));
            let batch: Vec<usize> = hopeful.map(|&at| slots[at]).collect();
            if batch.is_empty() {
                return Ok(scores);
            }
            for (&at, score) in waiting.iter().zip(judge.scores(blend, &batch, 1.0)?) {
                (scores[at], least) = (score, least.min(cost(slots[at], score)));
            }
            (waiting, most) = (&waiting[batch.len()..], 4 * most);
        }
    }

    /// The highest cost that ties with `least`.
    fn reach(&self, least: f64) -> f64 {
        if least.is_finite() {
            least + self.tolerance * least.abs()
        } else {
            least
        }
    }

    /// The positions of the costs within the tolerance of the least. NaN is never among them.
    fn tied_for_least(&self, costs: &[f64]) -> impl Iterator<Item = usize> {
        let reach = self.reach(costs.iter().copied().fold(f64::INFINITY, f64::min));
        (0..costs.len()).filter(move |&at| costs[at] <= reach)
    }
}

/// Decides in which rounds to ask for bounds. Among ties or near twins they rule out too few
/// candidates, so each failure earns a longer rest.
#[derive(Default)]
struct Screen {
    asked: bool,
    rest: usize,
    resting: usize,
}

impl Screen {
    fn bounds(&mut self, judge: &Judge<'_>, blend: &Blend, slots: &[usize]) -> Option<Vec<f64>> {
        let ready = self.resting == 0 && slots.len() >= FEWEST_TO_BOUND;
        let bounds = ready.then(|| judge.bounds(blend, slots)).flatten();
        (self.asked, self.resting) = (bounds.is_some(), self.resting.saturating_sub(1));
        bounds
    }

    fn learn(&mut self, scores: &[f64]) {
        if self.asked {
            let spared = scores.iter().filter(|score| score.is_nan()).count();
            self.rest = if 3 * spared < scores.len() {
                2 * self.rest + 2
            } else {
                0
            };
            self.resting = self.rest;
        }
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
