use std::cmp::Ordering;
use std::ops::ControlFlow;
use std::sync::Arc;

use batchwise_tensor_core::Seed;
use batchwise_tensor_core::kernels::blend::Precision;

use super::search::{Path, Penalty, Search, loss};
use super::{Selector, counts};
use crate::pool::{Outputs, Tile};
use crate::scoring::{Judge, check_task, members_of};
use crate::{Combiner, Ensemble, Error, Objective, Pool, Task};

const PLAIN_ROUNDS: usize = 25;
const PENALIZED_ROUNDS: usize = 50;
/// Below this the penalties stop growing, or they would spread weight over plainly bad models.
const FEWEST_ROWS: f64 = 50.0;
/// The strengths of the run on squared error that stands in for another objective.
const STAND_IN: Penalty = Penalty {
    concentration: 16.0,
    weakness: 1.0,
};
/// Random halves of the rows on which a custom objective's noise is measured.
const HALVINGS: u64 = 8;

/// The recommended selector, which resists overfitting the validation rows.
///
/// It averages the weights of up to three greedy runs:
///
/// 1. a plain one;
/// 2. one with two penalties, which spread weight over models that the rows cannot tell apart and
///    keep out weak models that help only by luck;
/// 3. for an objective that is not smooth, a penalised one on squared error, which sees how close
///    each row was. It is left out if it scores clearly worse on the objective.
///
/// The penalties fade as the rows grow. Of identical models, only the first is used. The
/// [history](Ensemble::history) has the rounds of the first run and then of the second.
///
/// ```
/// use batchwise_ensemble_selection::prelude::*;
///
/// // Two rows cannot show that the first model is better than its near twin.
/// let predictions = [[0.20, 0.80], [0.21, 0.79], [0.90, 0.10]];
/// let pool = Pool::binary(Probabilities(&predictions), [0, 1])?;
/// assert_eq!(GreedySelector::new().select(&pool, Objective::Brier)?.members(), [0]);
/// assert_eq!(AutoSelector::new().select(&pool, Objective::Brier)?.members(), [0, 1]);
/// # Ok::<(), batchwise_ensemble_selection::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct AutoSelector;

impl AutoSelector {
    /// It has no options. [`Ensemble::truncate`] makes its result smaller.
    pub fn new() -> Self {
        Self
    }
}

impl Selector for AutoSelector {
    fn select(&self, pool: &Pool<'_>, objective: Objective) -> Result<Ensemble, Error> {
        check_task(&objective, pool.task())?;
        // This goes first, so that its working copy is gone before the next one is made.
        let smooth = match (&objective, pool.task()) {
            (Objective::LogLoss | Objective::Rmse | Objective::Brier, _) => None,
            (_, Task::Regression) => Some(smooth_weights(pool, &Objective::Rmse)?),
            _ => Some(smooth_weights(pool, &Objective::Brier)?),
        };
        let judge = Judge::new(pool, &objective, PLAIN_ROUNDS + PENALIZED_ROUNDS)?;
        judge.best_single()?;
        let runs = Runs::new(&judge, strengths(&objective))?;
        let mut weights = sum(
            &shares(&judge, &runs.plain),
            &shares(&judge, &runs.penalized),
        );
        if let Some(smooth) = smooth {
            let loss_of = |weights| judge.score(weights).map(|score| loss(&objective, score));
            // The runs on the objective are fitted to these rows, so they look better than they are.
            if loss_of(&smooth)? <= loss_of(&weights)? + runs.penalty.concentration / 2.0 {
                weights = sum(&weights, &smooth);
            }
        }
        let history = [runs.plain.scores, runs.penalized.scores].concat();
        Ensemble::assemble(judge, &weights, Some(history))
    }
}

/// The penalties before they are scaled to the rows. The study's development tasks chose them.
fn strengths(objective: &Objective) -> Penalty {
    let (concentration, weakness) = match objective {
        Objective::LogLoss => (8.0, 0.25),
        Objective::Rmse | Objective::Brier => (8.0, 0.5),
        Objective::Mae => (16.0, 1.0),
        Objective::RocAuc | Objective::Custom(_) => (16.0, 2.0),
        Objective::Accuracy => (40.0, 6.0),
    };
    Penalty {
        concentration,
        weakness,
    }
}

fn smooth_weights(pool: &Pool<'_>, objective: &Objective) -> Result<Vec<f64>, Error> {
    let judge = Judge::new(pool, objective, PLAIN_ROUNDS + PENALIZED_ROUNDS)?;
    Ok(shares(&judge, &Runs::new(&judge, STAND_IN)?.penalized))
}

/// A plain run, and a penalised one that takes its scale from it.
struct Runs {
    plain: Path,
    penalty: Penalty,
    penalized: Path,
}

impl Runs {
    fn new(judge: &Judge<'_>, strengths: Penalty) -> Result<Self, Error> {
        let distinct = if judge.pool.outputs.is_f64() {
            distinct::<f64>
        } else {
            distinct::<f32>
        };
        let slots = distinct(&judge.pool.outputs, judge.singles());
        let run =
            |search: Search| search.run(judge, slots.clone(), &mut |_| ControlFlow::Continue(()));
        let plain = run(Search::new(PLAIN_ROUNDS))?;
        let rows = effective_rows(judge.pool);
        let (noise, rows) = (noise(judge, &plain, rows), rows.max(FEWEST_ROWS));
        let penalty = Penalty {
            concentration: strengths.concentration * noise / rows,
            weakness: strengths.weakness / rows.sqrt(),
        };
        let penalized = run(Search {
            penalty: Some(penalty),
            ..Search::new(PENALIZED_ROUNDS)
        })?;
        Ok(Self {
            plain,
            penalty,
            penalized,
        })
    }
}

/// How many equally weighted rows would tell as much as the pool's.
fn effective_rows(pool: &Pool<'_>) -> f64 {
    let Some(weights) = &pool.weights else {
        return pool.rows() as f64;
    };
    let total = pool.total_weight();
    weights
        .iter()
        .map(|weight| (weight / total).powi(2))
        .sum::<f64>()
        .recip()
}

/// The scale of one row's loss under the plain run: a little over half its standard deviation.
fn noise(judge: &Judge<'_>, plain: &Path, rows: f64) -> f64 {
    let loss = loss(judge.objective, plain.scores[plain.best - 1]);
    match judge.objective {
        Objective::LogLoss => 0.5,
        Objective::Rmse | Objective::Brier => loss,
        Objective::Mae => loss / 2.0,
        Objective::Accuracy => loss.sqrt() / 2.0 + 0.02,
        Objective::RocAuc => loss.sqrt() / 4.0 + 0.01,
        Objective::Custom(_) => 0.6 * standard_error(judge, &shares(judge, plain)) * rows.sqrt(),
    }
}

/// Measured by how far the score differs between random halves of the rows, or 0 if it cannot be.
///
/// A half is made with weights of 0, so that a closure with data of its own for each row still
/// sees every row. An objective may well refuse weights, or be undefined on a half.
fn standard_error(judge: &Judge<'_>, weights: &[f64]) -> f64 {
    let (pool, members) = (judge.pool, members_of(weights));
    let squared_gap = |halving: u64| {
        let mut rng = Seed::new(0).split("halves", 0, halving).rng();
        let sides: Vec<u8> = (0..pool.rows()).map(|_| rng.below(2) as u8).collect();
        let [first, second] = [0, 1].map(|side| {
            let mut half = pool.clone();
            let weight = |row: usize| {
                if sides[row] == side {
                    pool.weight(row)
                } else {
                    0.0
                }
            };
            half.weights = Some(Arc::new((0..pool.rows()).map(weight).collect()));
            half.score_of_members(Combiner::Mean, &members, judge.objective)
                .ok()
        });
        Some((first? - second?).powi(2)).filter(|gap| gap.is_finite())
    };
    let gaps: Vec<f64> = (0..HALVINGS).filter_map(squared_gap).collect();
    (gaps.iter().sum::<f64>() / gaps.len().max(1) as f64).sqrt() / 2.0
}

/// The slots that do not repeat an earlier one, in rising order.
fn distinct<F: Precision>(outputs: &Outputs<'_>, scores: &[f64]) -> Vec<usize> {
    let [mut left, mut right] = [Tile::<F>::default(), Tile::default()];
    let mut compare = |a: usize, b: usize| {
        scores[a].total_cmp(&scores[b]).then_with(|| {
            let mut orders = outputs.blocks(0..outputs.rows).filter_map(|rows| {
                outputs
                    .read(&[a], rows.clone(), &mut left)
                    .partial_cmp(&outputs.read(&[b], rows, &mut right))
            });
            orders
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        })
    };
    let mut slots: Vec<usize> = (0..outputs.models()).collect();
    slots.sort_by(|&a, &b| compare(a, b));
    slots.dedup_by(|a, b| compare(*a, *b).is_eq());
    slots.sort_unstable();
    slots
}

/// A run's weights, which sum to 1.
fn shares(judge: &Judge<'_>, path: &Path) -> Vec<f64> {
    let counts = counts(judge.singles().len(), path.best_prefix());
    counts
        .into_iter()
        .map(|count| count / path.best as f64)
        .collect()
}

fn sum(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter()
        .zip(right)
        .map(|(left, right)| left + right)
        .collect()
}
