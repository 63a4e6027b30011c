//! Metrics that follow from means, variances and a covariance.

use batchwise_tensor_core::saved;
use serde::{Deserialize, Serialize};

use crate::input::Pairs;
use crate::state::State;
use crate::{Error, Result};

regression! {
    /// The share of the targets' variance that the predictions account for: 1 is perfect, and 0 is
    /// no better than their mean. It is undefined if the targets are constant.
    R2(), Maximize, |_| "R2".into(), "R2::new().score(Values(&[1.0, 1.0, 2.0, 2.0]), &[0.0, 1.0, 2.0, 3.0])" => 0.6;
    state: Moments, separate: true;
    measure: |_, pairs| Moments::of_errors(pairs);
    compute: |errors| errors.explained(errors.xx + errors.weight * errors.x * errors.x);
}

regression! {
    /// As [`R2`], but forgiving a constant offset in the predictions.
    ExplainedVariance(), Maximize, |_| "Explained variance".into(),
    "ExplainedVariance::new().score(Values(&[11.0, 12.0]), &[1.0, 2.0])" => 1.0;
    state: Moments, separate: true;
    measure: |_, pairs| Moments::of_errors(pairs);
    compute: |errors| errors.explained(errors.xx);
}

regression! {
    /// The linear correlation of predictions and targets. It is undefined if either is constant.
    Pearson(), Maximize, |_| "Pearson".into(),
    "Pearson::new().score(Values(&[2.5, 0.0, 2.0, 8.0]), &[3.0, -0.5, 2.0, 7.0])" => 0.98487;
    state: Moments, separate: true;
    measure: |_, pairs| Moments::measure(pairs, |prediction, _| prediction);
    compute: |moments| correlation(moments.weight, moments.xy, [moments.xx, moments.yy]);
}

fn too_large() -> Error {
    Error::undefined("the values are too large to square in f64")
}

/// A covariance over the root of two variances.
pub(super) fn correlation(weight: f64, shared: f64, spreads: [f64; 2]) -> Result<f64> {
    match spreads {
        _ if weight == 0.0 => Err(Error::empty()),
        [_, ..=0.0] => Err(Error::undefined("the targets are constant")),
        [..=0.0, _] => Err(Error::undefined("the predictions are constant")),
        [x, y] if !(x + y).is_finite() => Err(too_large()),
        [x, y] => Ok((shared / x.sqrt() / y.sqrt()).clamp(-1.0, 1.0)),
    }
}

/// The means of some `x` and of the targets `y`, and sums of products about those means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Moments {
    #[serde(with = "saved::exact")]
    weight: f64,
    #[serde(with = "saved::exact")]
    x: f64,
    #[serde(with = "saved::exact")]
    y: f64,
    #[serde(with = "saved::exact")]
    xx: f64,
    #[serde(with = "saved::exact")]
    yy: f64,
    #[serde(with = "saved::exact")]
    xy: f64,
}

impl Moments {
    fn of_errors(pairs: &Pairs<'_>) -> Result<Self> {
        Self::measure(pairs, |prediction, target| prediction - target)
    }

    #[inline]
    fn measure(pairs: &Pairs<'_>, x_of: impl Fn(f64, f64) -> f64) -> Result<Self> {
        let weight = pairs.weight();
        if weight == 0.0 {
            return Ok(Self::default());
        }
        // Sums about a row of at least half the mean weight cancel little, and not at all if the
        // values are constant.
        let heavy = |weights: &[f64]| {
            weights
                .iter()
                .position(|&own| own * 2.0 * weights.len() as f64 >= weight)
        };
        let pivot = pairs.weights.and_then(heavy).unwrap_or(0);
        let y0 = pairs.targets.at(pivot);
        let x0 = x_of(pairs.predictions.at(pivot), y0);
        let [x, y, xx, yy, xy] = pairs.sums(
            #[inline(always)]
            |prediction, target| {
                let (x, y) = (x_of(prediction, target) - x0, target - y0);
                [x, y, x * x, y * y, x * y]
            },
        );
        if !(xx + yy).is_finite() {
            pairs.check_finite()?;
            return Err(too_large());
        }
        let (dx, dy) = (x / weight, y / weight);
        Ok(Self {
            weight,
            x: x0 + dx,
            y: y0 + dy,
            xx: (xx - x * dx).max(0.0),
            yy: (yy - y * dy).max(0.0),
            xy: xy - x * dy,
        })
    }

    fn explained(&self, left_over: f64) -> Result<f64> {
        match self.yy {
            _ if self.weight == 0.0 => Err(Error::empty()),
            0.0 => Err(Error::undefined(
                "the targets are constant, so there is no variance to explain",
            )),
            variance if !(variance + left_over).is_finite() => Err(too_large()),
            variance => Ok(1.0 - left_over / variance),
        }
    }
}

impl State for Moments {
    fn absorb(&mut self, other: Self) {
        if self.weight == 0.0 {
            *self = other;
            return;
        }
        let share = other.weight / (self.weight + other.weight);
        let (dx, dy, between) = (other.x - self.x, other.y - self.y, self.weight * share);
        self.weight += other.weight;
        self.x += dx * share;
        self.y += dy * share;
        self.xx += other.xx + between * dx * dx;
        self.yy += other.yy + between * dy * dy;
        self.xy += other.xy + between * dx * dy;
    }

    fn is_valid(&self) -> bool {
        let Self {
            weight,
            x,
            y,
            xx,
            yy,
            xy,
        } = *self;
        [weight, x, y, xx, yy, xy]
            .iter()
            .all(|value| value.is_finite() && (weight > 0.0 || *value == 0.0))
            && xx >= 0.0
            && yy >= 0.0
    }
}
