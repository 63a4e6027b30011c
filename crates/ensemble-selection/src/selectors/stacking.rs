use batchwise_tensor_core::kernels::blend::Precision;

use super::surfaces::{Likelihood, Surface};
use super::{Selector, simplex};
use crate::scoring::{Judge, Squares, check_task};
use crate::{Ensemble, Error, Objective, Pool};

/// Steps stop once the loss is provably within this share of the least.
const TOLERANCE: f64 = 1e-9;
/// A move within a step has to be worth more than rounding, as a share of the loss.
const SLOPE_TOLERANCE: f64 = 1e-12;
const MOST_STEPS: usize = 100;
/// The fewest models that a step may bring in.
const NEWCOMERS: usize = 24;

/// The best weights of all that are at least 0 and sum to 1, for log loss, RMSE or Brier score.
///
/// No selector scores better on the pool's rows, and none overfits few rows more readily. Most
/// weights come out as exactly 0. A round is one step of Newton's method.
///
/// ```
/// use batchwise_ensemble_selection::prelude::*;
///
/// let predictions = [[1.0, 1.0], [-3.0, -3.0], [0.0, 9.0]];
/// let pool = Pool::regression(&predictions, [0.0, 0.0])?;
/// let ensemble = StackingSelector::new().select(&pool, Objective::Rmse)?;
/// assert_eq!(ensemble.weights(), [0.75, 0.25, 0.0]);
/// # Ok::<(), batchwise_ensemble_selection::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct StackingSelector;

impl StackingSelector {
    /// It has no options.
    pub fn new() -> Self {
        Self
    }
}

impl Selector for StackingSelector {
    fn select(&self, pool: &Pool<'_>, objective: Objective) -> Result<Ensemble, Error> {
        if !matches!(
            objective,
            Objective::LogLoss | Objective::Rmse | Objective::Brier
        ) {
            let needs = "`Objective::LogLoss`, `Objective::Rmse` or `Objective::Brier`";
            return Err(Error::Unsupported {
                what: "StackingSelector".into(),
                needs,
            });
        }
        check_task(&objective, pool.task())?;
        if pool.outputs.is_f64() {
            stack::<f64>(pool, &objective)
        } else {
            stack::<f32>(pool, &objective)
        }
    }
}

fn stack<F: Precision>(pool: &Pool<'_>, objective: &Objective) -> Result<Ensemble, Error> {
    if let Objective::LogLoss = objective {
        let surface = Likelihood::<F>::new(pool)?;
        let (weights, history) = descend(&surface);
        return Ensemble::assemble(
            Judge::with(pool, objective, surface.terms)?,
            &weights,
            Some(history),
        );
    }
    let surface = Squares::<F>::new(pool, objective, 1)?;
    let (weights, history) = descend(&surface);
    Ensemble::assemble(
        Judge::with(pool, objective, surface)?,
        &weights,
        Some(history),
    )
}

/// Weights by slot, and their total loss.
struct Point {
    weights: Vec<f64>,
    loss: f64,
}

impl Point {
    fn new(surface: &dyn Surface, weights: Vec<f64>) -> Self {
        Self {
            loss: surface.loss(&weights),
            weights,
        }
    }

    fn toward(&self, surface: &dyn Surface, goal: &[f64], step: f64) -> Self {
        let between = |(ours, goal): (&f64, &f64)| (1.0 - step) * ours + step * goal;
        Self::new(
            surface,
            self.weights.iter().zip(goal).map(between).collect(),
        )
    }
}

/// The weights by slot, and the score after each step.
fn descend(surface: &dyn Surface) -> (Vec<f64>, Vec<f64>) {
    let mut point = Point::new(surface, surface.best_single());
    if let Some(helpers) = surface.helpers(&point.weights) {
        let mut mixes = [1e-1, 1e-3, 1e-6]
            .into_iter()
            .map(|step| point.toward(surface, &helpers, step));
        point = mixes.find(|mixed| mixed.loss < point.loss).unwrap_or(point);
    }
    let mut history = vec![surface.score(point.loss)];
    for _ in 0..MOST_STEPS {
        let Some(next) =
            newton_goal(surface, &point).and_then(|goal| advance(surface, &point, goal))
        else {
            break;
        };
        point = next;
        history.push(surface.score(point.loss));
    }
    (point.weights, history)
}

/// The minimum of the loss's quadratic model, over the members and the most promising others.
/// `None` if `point` is as good as any.
fn newton_goal(surface: &dyn Surface, point: &Point) -> Option<Vec<f64>> {
    let (slopes, models) = (surface.slopes(&point.weights), point.weights.len());
    let level: f64 = slopes
        .iter()
        .zip(&point.weights)
        .map(|(slope, weight)| slope * weight)
        .sum();

    // By convexity, no weights can gain more than the steepest slope promises.
    let mut others: Vec<usize> = (0..models).collect();
    others.retain(|&slot| level - slopes[slot] > TOLERANCE * point.loss);
    if others.is_empty() {
        return None;
    }
    others.retain(|&slot| point.weights[slot] == 0.0);
    others.sort_by(|&a, &b| slopes[a].total_cmp(&slopes[b]));
    let mut active: Vec<usize> = (0..models)
        .filter(|&slot| point.weights[slot] > 0.0)
        .collect();
    active.extend(others.into_iter().take(NEWCOMERS.max(2 * active.len())));
    active.sort_unstable();

    let pick = |values: &[f64]| active.iter().map(|&slot| values[slot]).collect::<Vec<_>>();
    let (distances, mut solved) = (
        surface.distances(&point.weights, &active),
        pick(&point.weights),
    );
    simplex::minimize(
        &distances,
        pick(&slopes),
        SLOPE_TOLERANCE * point.loss,
        &mut solved,
    );
    let mut goal = vec![0.0; models];
    active
        .iter()
        .zip(solved)
        .for_each(|(&slot, weight)| goal[slot] = weight);
    Some(goal)
}

/// The longest step towards `goal` that lowers the loss, if any does.
fn advance(surface: &dyn Surface, from: &Point, goal: Vec<f64>) -> Option<Point> {
    let whole = (!surface.plunges(&from.weights, &goal)).then(|| Point::new(surface, goal.clone()));
    let steps = std::iter::successors(Some(0.8), |step| Some(step / 4.0)).take(8);
    let mut tries = whole
        .into_iter()
        .chain(steps.map(|step| from.toward(surface, &goal, step)));
    tries.find(|to| to.loss < from.loss * (1.0 - 1e-14))
}
