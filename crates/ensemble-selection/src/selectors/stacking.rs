use batchwise_tensor_core::kernels::blend::{Loss, Precision, SMALLEST_PROBABILITY};

use super::{Selector, counts, simplex};
use crate::scoring::{Judge, Pointwise, check_task, residual_gram, total_losses};
use crate::{Ensemble, Error, Objective, Pool};

/// Steps stop once the loss is provably within this share of the least.
const TOLERANCE: f64 = 1e-9;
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
        let (weights, history) = if pool.outputs.is_f64() {
            descend(&Pointwise::<f64>::new(pool, &objective)?)?
        } else {
            descend(&Pointwise::<f32>::new(pool, &objective)?)?
        };
        Ensemble::assemble(&Judge::new(pool, &objective, 1)?, &weights, Some(history))
    }
}

/// Weights by slot, their blend, and its total loss.
struct Point {
    weights: Vec<f64>,
    blend: Vec<f64>,
    loss: f64,
}

impl Point {
    fn new<F: Precision>(terms: &Pointwise<'_, F>, weights: Vec<f64>) -> Self {
        let mut blend = vec![0.0; terms.targets.len()];
        for (slot, &weight) in weights
            .iter()
            .enumerate()
            .filter(|(_, weight)| **weight > 0.0)
        {
            F::add_scaled(&mut blend, terms.columns.get(slot), weight);
        }
        let loss = losses(terms, &[&blend])[0];
        Self {
            weights,
            blend,
            loss,
        }
    }

    fn toward<F: Precision>(&self, terms: &Pointwise<'_, F>, goal: &[f64], step: f64) -> Self {
        let between = |(ours, goal): (&f64, &f64)| (1.0 - step) * ours + step * goal;
        Self::new(terms, self.weights.iter().zip(goal).map(between).collect())
    }
}

fn losses<F, T: Precision>(terms: &Pointwise<'_, F>, columns: &[&[T]]) -> Vec<f64> {
    let offsets: Vec<f64> = terms.targets.iter().map(|target| -target).collect();
    total_losses(terms.loss, &offsets, 1.0, columns, terms.weights.as_deref())
}

/// The weights by slot, and the score after each step.
fn descend<F: Precision>(terms: &Pointwise<'_, F>) -> Result<(Vec<f64>, Vec<f64>), Error> {
    let mut point = start(terms);
    let mut history = vec![terms.mean.of(point.loss)];
    for _ in 0..MOST_STEPS {
        let Some(goal) = newton_goal(terms, &point)? else {
            break;
        };
        let Some(next) = advance(terms, &point, Point::new(terms, goal)) else {
            break;
        };
        point = next;
        history.push(terms.mean.of(point.loss));
    }
    Ok((point.weights, history))
}

/// The best single model. For log loss, a little of others is mixed in for the rows that it rules
/// out, since the clip leaves those rows without a slope.
fn start<F: Precision>(terms: &Pointwise<'_, F>) -> Point {
    let columns = terms.columns.pick(0..terms.models);
    let lowest = |of: &dyn Fn(usize) -> f64| {
        (0..terms.models).fold(0, |a, b| if of(b) < of(a) { b } else { a })
    };
    let singles = losses(terms, &columns);
    let best = Point::new(terms, counts(terms.models, [lowest(&|slot| singles[slot])]));
    if terms.loss != Loss::Log {
        return best;
    }
    let (mut covered, mut helpers) = (best.blend.clone(), Vec::new());
    for row in 0..covered.len() {
        if covered[row] < 1e-4
            && terms
                .weights
                .as_ref()
                .is_none_or(|weights| weights[row] > 0.0)
        {
            let helper = lowest(&|slot| -columns[slot][row].to_f64());
            if columns[helper][row].to_f64() > 10.0 * covered[row] {
                F::add_scaled(&mut covered, columns[helper], 1.0);
                helpers.push(helper);
            }
        }
    }
    if helpers.is_empty() {
        return best;
    }
    let mut goal = counts(terms.models, helpers.iter().copied());
    goal.iter_mut()
        .for_each(|count| *count /= helpers.len() as f64);
    let mut mixes = [1e-1, 1e-3, 1e-6]
        .into_iter()
        .map(|step| best.toward(terms, &goal, step));
    mixes.find(|mixed| mixed.loss < best.loss).unwrap_or(best)
}

/// The minimum of the loss's quadratic model, over the members and the most promising others.
/// `None` if `point` is as good as any.
fn newton_goal<F: Precision>(
    terms: &Pointwise<'_, F>,
    point: &Point,
) -> Result<Option<Vec<f64>>, Error> {
    // Near q, -ln p is (p - 2q)^2 / 2q^2 and a constant, so both losses are least squares.
    let weight = |at: usize| terms.weights.as_ref().map_or(1.0, |weights| weights[at]);
    let (targets, weights) = if terms.loss == Loss::Log {
        let curvature = |(at, &q): (usize, &f64)| {
            if q > SMALLEST_PROBABILITY {
                weight(at) / (2.0 * q * q)
            } else {
                0.0
            }
        };
        let weights: Vec<f64> = point.blend.iter().enumerate().map(curvature).collect();
        (point.blend.iter().map(|q| 2.0 * q).collect(), Some(weights))
    } else {
        (terms.targets.to_vec(), terms.weights.clone())
    };
    let residuals: Vec<f64> = point
        .blend
        .iter()
        .zip(&targets)
        .map(|(q, y)| q - y)
        .collect();
    let columns = terms.columns.pick(0..terms.models);
    let slopes = total_losses(Loss::Product, &residuals, 2.0, &columns, weights.as_deref());
    let level: f64 = slopes
        .iter()
        .zip(&point.weights)
        .map(|(slope, weight)| slope * weight)
        .sum();

    // By convexity, no weights can gain more than the steepest slope promises.
    let mut others: Vec<usize> = (0..terms.models).collect();
    others.retain(|&slot| level - slopes[slot] > TOLERANCE * point.loss);
    if others.is_empty() {
        return Ok(None);
    }
    others.retain(|&slot| point.weights[slot] == 0.0);
    others.sort_by(|&a, &b| slopes[a].total_cmp(&slopes[b]));
    let mut active: Vec<usize> = (0..terms.models)
        .filter(|&slot| point.weights[slot] > 0.0)
        .collect();
    active.extend(others.into_iter().take(NEWCOMERS.max(2 * active.len())));
    active.sort_unstable();

    let columns = terms.columns.pick(active.iter().copied());
    let gram = residual_gram::<F, f64>(&columns, &targets, weights.as_deref())?;
    let mut solved: Vec<f64> = active.iter().map(|&slot| point.weights[slot]).collect();
    simplex::minimize(&gram, &mut solved);
    let mut goal = vec![0.0; terms.models];
    active
        .into_iter()
        .zip(solved)
        .for_each(|(slot, weight)| goal[slot] = weight);
    Ok(Some(goal))
}

/// The longest step towards `goal` that lowers the loss, if any does.
fn advance<F: Precision>(terms: &Pointwise<'_, F>, from: &Point, goal: Point) -> Option<Point> {
    let improves = |to: &Point| to.loss < from.loss * (1.0 - 1e-14);
    // A probability that falls far in one step takes many to come back, as each only doubles it.
    let counted = |at: usize| {
        terms
            .weights
            .as_ref()
            .is_none_or(|weights| weights[at] > 0.0)
    };
    let plunges = terms.loss == Loss::Log
        && (0..from.blend.len()).any(|at| goal.blend[at] < 0.01 * from.blend[at] && counted(at));
    if !plunges && improves(&goal) {
        return Some(goal);
    }
    let steps = std::iter::successors(Some(0.8), |step| Some(step / 4.0));
    steps
        .take(8)
        .map(|step| from.toward(terms, &goal.weights, step))
        .find(improves)
}
