use batchwise_tensor_core::saved::Version;
use serde::{Deserialize, Serialize};

use super::RocCurve;
use super::column::Step;
use crate::classification::Outcomes;
use crate::error::require;
use crate::input::logit;
use crate::{Average, Direction, Error, FromCounts, Kind, Metric, Observations, Result};

/// The result of [`BestThreshold`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Threshold {
    /// The probability, also for logits, above which a row is positive: pass it to a metric's
    /// `threshold`. For [`Values`](crate::Values), it is on their scale.
    pub threshold: f64,
    /// The metric there.
    pub score: f64,
}

/// The threshold at which a metric of binary rows is best.
///
/// It lies midway between two neighbouring scores, and is the highest of equally good ones.
///
/// ```
/// use batchwise_metrics::prelude::*;
///
/// let (scores, targets) = (Probabilities(&[0.1, 0.2, 0.3, 0.4]), [0, 0, 1, 1]);
/// let f1 = FScore::new(Average::Binary);
/// let best = BestThreshold::new(f1.clone()).score(scores, &targets)?;
/// assert_eq!((best.threshold, best.score), (0.25, 1.0));
/// assert_eq!(f1.threshold(best.threshold).score(scores, &targets)?, 1.0);
/// # Ok::<(), batchwise_metrics::Error>(())
/// ```
///
/// # Errors
///
/// As [`RocCurve`], and if the rows are not binary or the metric is undefined at every threshold.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BestThreshold<M> {
    version: Version<1>,
    metric: M,
    curve: RocCurve,
}

impl<M: FromCounts> BestThreshold<M> {
    /// Searches for the best of `metric`, whose options also say how rows are read. Rows that it
    /// has seen play no part, since it kept no scores.
    pub fn new(mut metric: M) -> Self {
        metric.reset();
        Self {
            version: Version,
            curve: RocCurve::like(metric.reading()),
            metric,
        }
    }

    /// Tries only the edges of this many equal bins, in constant memory.
    #[must_use]
    pub fn bins(self, count: usize) -> Self {
        Self {
            curve: self.curve.bins(count),
            ..self
        }
    }
}

impl<M: FromCounts> Metric for BestThreshold<M> {
    type Output = Threshold;
    type Error = Error;

    fn name(&self) -> String {
        format!("Best threshold for {}", self.metric.name())
    }

    fn direction(&self) -> Direction {
        self.metric.direction()
    }

    fn measure(&self, batch: &Observations<'_>) -> Result<Self> {
        self.metric.check_options()?;
        let curve = self.curve.measure(batch)?;
        if let Ok(layout) = curve.ranked()?.layout() {
            let classes = layout.classes();
            require(
                Average::Binary.check(classes).is_ok(),
                "the number of classes",
                classes,
                "binary rows for a threshold",
            )?;
        }
        Ok(Self {
            version: Version,
            metric: self.metric.clone(),
            curve,
        })
    }

    fn check_merge(&self, other: &Self) -> Result<()> {
        self.metric.check_merge(&other.metric)?;
        self.curve.check_merge(&other.curve)
    }

    fn absorb(&mut self, other: Self) {
        self.curve.absorb(other.curve);
    }

    fn compute(&self) -> Result<Threshold> {
        let sign = if self.direction() == Direction::Maximize {
            1.0
        } else {
            -1.0
        };
        search(&self.curve, sign, &|steps, [positives, negatives]| {
            let result = |step: &Step| {
                let cells = [
                    negatives - step.negatives,
                    step.negatives,
                    positives - step.positives,
                    step.positives,
                ];
                let classes = [[cells[3], cells[2], cells[1], cells[0]], cells].map(Outcomes::new);
                self.metric
                    .of_outcomes(classes)
                    .map_or(f64::NEG_INFINITY, |score| sign * score)
            };
            steps.iter().map(result).collect()
        })
    }

    fn reset(&mut self) {
        self.curve.reset();
    }
}

/// Gives `sign` times the metric at each step, or minus infinity, from the totals of the classes.
type Merits<'a> = dyn Fn(&[Step], [f64; 2]) -> Vec<f64> + Sync + 'a;

/// Rounding in the totals must not decide between equally good thresholds.
const SLACK: f64 = 1e-13;

fn search(curve: &RocCurve, sign: f64, merits: &Merits<'_>) -> Result<Threshold> {
    let state = curve.ranked()?;
    let layout = state.layout()?;
    let sorted = state
        .map_columns(&[layout.columns - 1], |_, column| column.sorted())?
        .remove(0);
    // A threshold that makes `high` positive and `low` negative, if one can be written down.
    let between = |high: Option<f64>, low: Option<f64>| {
        let is_logit = layout.kind == Kind::Logits;
        let shown = |score: f64| {
            if is_logit {
                1.0 / (1.0 + (-score).exp())
            } else {
                score
            }
        };
        let [bottom, top] = if layout.kind == Kind::Values {
            [f64::NEG_INFINITY, f64::INFINITY]
        } else {
            [0.0, 1.0]
        };
        let [below, above] = [low.map_or(bottom, shown), high.map_or(top, shown)];
        if layout.bins.is_some() {
            // A bin starts at its lower edge, and no threshold makes a probability of 0 positive.
            return (above > 0.0)
                .then(|| high.map_or(1.0, |edge| f64::from((edge as f32).next_down())));
        }
        [below.midpoint(above), below]
            .into_iter()
            .find(|&threshold| {
                let cut = state.round(if is_logit {
                    logit(threshold)
                } else {
                    threshold
                });
                low.is_none_or(|low| low <= cut) && high.is_none_or(|high| high > cut)
            })
    };
    let better = |best: Option<Threshold>, next: Threshold| match best {
        Some(best) if sign * (next.score - best.score) <= SLACK => Some(best),
        _ => Some(next),
    };
    let stretches = sorted.sizes().count();
    let bests = sorted.scan(1.., |number, steps| {
        // A cut lies between a step and the next, or below the very last.
        let merits = merits(
            &steps[..steps.len() - usize::from(number < stretches)],
            sorted.totals,
        );
        let at = |cut: usize| {
            let high = Some(steps[cut].score).filter(|score| !score.is_nan());
            let threshold = between(high, steps.get(cut + 1).map(|step| step.score))?;
            Some(Threshold {
                threshold,
                score: sign * merits[cut],
            })
        };
        let top = merits.iter().fold(
            f64::MIN,
            |top, &merit| if merit > top { merit } else { top },
        );
        let from = |least: f64| {
            (0..merits.len())
                .filter({
                    let merits = &merits;
                    move |&cut| merits[cut] >= least
                })
                .filter_map(at)
        };
        from(top - SLACK)
            .next()
            .or_else(|| from(f64::MIN).fold(None, better))
    });
    let best = bests.into_iter().flatten().fold(None, better);
    best.ok_or_else(|| Error::undefined("the metric has no value at any threshold"))
}
