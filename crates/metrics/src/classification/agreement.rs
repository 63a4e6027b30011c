//! Metrics that allow for classes of unequal size.

use batchwise_tensor_core::saved;
use serde::{Deserialize, Serialize};

use super::Average;
use super::counts::{Counts, Extra, Outcomes};
use crate::error::require;
use crate::input::Reading;
use crate::{Error, Result};

metric! {
    /// The mean recall of the classes that are among the targets.
    BalancedAccuracy() -> f64, Maximize;
    example: "BalancedAccuracy::new().score(Labels(&[0, 2, 1, 1]), &[0, 0, 1, 1])" => 0.75;
    options: { reading: Reading = Reading::default() }
    setters: classes, threshold;
    state: Counts;
    name: |_| "Balanced accuracy".into();
    measure: |this, batch| this.reading.decisions(batch, |rows| Counts::measure(rows, Extra::Nothing));
    beside: |this, batch, shared| super::shared::counts(&this.reading, batch, shared);
    compute: |this| mean_recall(&this.state.outcomes()?).ok_or_else(Error::empty);
}

from_counts!(BalancedAccuracy, |_, classes| mean_recall(&classes));

#[inline]
fn mean_recall(classes: &[Outcomes]) -> Option<f64> {
    let present = classes.iter().filter(|class| class.support() > 0.0);
    Average::Macro.mean(present.map(|class| (class.true_positives / class.support(), 1.0)))
}

metric! {
    /// The correlation of predicted and true classes, from -1 to 1. It is undefined if either
    /// has only one class, unless `zero_division` gives a value.
    MatthewsCorrelation() -> f64, Maximize;
    example: "MatthewsCorrelation::new().score(Labels(&[1, 0, 1, 1]), &[1, 1, 1, 0])" => -0.3333;
    options: { reading: Reading = Reading::default(), #[serde(with = "saved::exact")] zero_division: Option<f64> = None }
    setters: classes, threshold, zero_division;
    state: Counts;
    check: |this| check_zero_division(this.zero_division);
    name: |_| "Matthews correlation".into();
    measure: |this, batch| this.reading.decisions(batch, |rows| Counts::measure(rows, Extra::Nothing));
    beside: |this, batch, shared| super::shared::counts(&this.reading, batch, shared);
    compute: |this| correlation(&this.state.outcomes()?)
        .or(this.zero_division)
        .ok_or_else(|| Error::undefined("the targets or the predictions are all of one class; `zero_division` can give this a value"));
}

from_counts!(MatthewsCorrelation, |this, classes| correlation(&classes)
    .or(this.zero_division));

fn check_zero_division(value: Option<f64>) -> Result<()> {
    require(
        value.is_none_or(|value| value.abs() <= 1.0),
        "zero_division",
        value,
        "a number from -1 to 1",
    )
}

#[inline]
fn correlation(classes: &[Outcomes]) -> Option<f64> {
    let spread = |size: fn(Outcomes) -> f64| {
        let total: f64 = classes.iter().map(|&class| size(class)).sum();
        classes
            .iter()
            .map(|&class| size(class) * (total - size(class)))
            .sum::<f64>()
            .sqrt()
    };
    let term = |class: &Outcomes| {
        class.true_positives * class.true_negatives - class.false_positives * class.false_negatives
    };
    let scale = spread(Outcomes::support) * spread(Outcomes::predicted);
    (scale > 0.0).then(|| (classes.iter().map(term).sum::<f64>() / scale).clamp(-1.0, 1.0))
}

/// What a disagreement costs in [`CohenKappa`], for classes that have an order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KappaWeights {
    /// The distance between the two class numbers.
    Linear,
    /// The square of that distance.
    Quadratic,
}

metric! {
    /// Agreement beyond what chance would give: 1 is perfect and 0 is chance. It is undefined if
    /// targets and predictions are all of the same class, unless `zero_division` gives a value.
    CohenKappa() -> f64, Maximize;
    example: "CohenKappa::new().score(Labels(&[0, 1, 1, 1]), &[0, 0, 1, 1])" => 0.5;
    options: {
        reading: Reading = Reading::default(),
        weights: Option<KappaWeights> = None,
        #[serde(with = "saved::exact")]
        zero_division: Option<f64> = None,
    }
    setters: classes, threshold, zero_division;
    state: Counts;
    check: |this| check_zero_division(this.zero_division);
    name: |this| match this.weights {
        None => "Cohen's kappa",
        Some(KappaWeights::Linear) => "Cohen's kappa (linear)",
        Some(KappaWeights::Quadratic) => "Cohen's kappa (quadratic)",
    }.into();
    measure: |this, batch| this.reading.decisions(batch, |rows| Counts::measure(rows, match this.weights {
        None => Extra::Nothing,
        Some(KappaWeights::Linear) => Extra::Distance(1),
        Some(KappaWeights::Quadratic) => Extra::Distance(2),
    }));
    beside: |this, batch, shared| this.weights.is_none().then(|| super::shared::counts(&this.reading, batch, shared))?;
    compute: |this| kappa(&this.state.outcomes()?, this.weights, this.state.extra.total)
        .or(this.zero_division)
        .ok_or_else(|| Error::undefined("targets and predictions are all of one class; `zero_division` can give this a value"));
}

impl CohenKappa {
    setter! {
        /// Makes a near miss cost less than a far one.
        weights(weights: KappaWeights) => weights = Some(weights)
    }
}

// With two classes, every distance is 1.
from_counts!(CohenKappa, |this, classes| kappa(&classes, None, 0.0)
    .or(this.zero_division));

/// One minus the cost that was seen over the cost that the sizes of the classes would give.
#[inline]
fn kappa(classes: &[Outcomes], weights: Option<KappaWeights>, distance: f64) -> Option<f64> {
    let total = |size: fn(Outcomes) -> f64| classes.iter().map(|&class| size(class)).sum::<f64>();
    let (rows, predictions) = (total(Outcomes::support), total(Outcomes::predicted));
    let shares = || {
        classes
            .iter()
            .map(|class| [class.support() / rows, class.predicted() / predictions])
            .zip(0u32..)
    };
    let by_chance: f64 = match weights {
        None => shares()
            .map(|([target, predicted], _)| target * (1.0 - predicted))
            .sum(),
        Some(KappaWeights::Linear) => {
            // A distance is the number of gaps between classes that lie between the two.
            let mut below = [0.0; 2];
            let split = |([target, predicted], _): ([f64; 2], u32)| {
                below = [below[0] + target, below[1] + predicted];
                below[0] * (1.0 - below[1]) + below[1] * (1.0 - below[0])
            };
            shares().map(split).sum()
        }
        Some(KappaWeights::Quadratic) => {
            let [target, predicted] = [0, 1].map(|side| {
                shares()
                    .map(|(share, class)| share[side] * f64::from(class))
                    .sum::<f64>()
            });
            let spread = |(share, class): ([f64; 2], u32)| {
                share[0] * (f64::from(class) - target).powi(2)
                    + share[1] * (f64::from(class) - predicted).powi(2)
            };
            shares().map(spread).sum::<f64>() + (target - predicted).powi(2)
        }
    };
    let seen = if weights.is_some() {
        distance
    } else {
        total(|class| class.false_negatives)
    };
    (by_chance > 0.0).then(|| 1.0 - seen / rows / by_chance)
}
