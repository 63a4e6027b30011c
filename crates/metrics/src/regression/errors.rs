//! Means, and the maximum, of an error in each value.

use batchwise_tensor_core::kernels::math::{self, Function};
use batchwise_tensor_core::saved;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::input::{Pairs, Table, combine};
use crate::state::{Loss, Outputs, State};
use crate::{Error, Result};

/// The mean of `error`, which must not be finite if a prediction or a target is not. Checking the
/// total then checks every value.
#[inline]
fn mean(pairs: &Pairs<'_>, error: impl Fn(f64, f64) -> f64) -> Result<Loss> {
    let [total] = pairs.sums(|prediction, target| [error(prediction, target)]);
    if !total.is_finite() {
        pairs.check_finite()?;
        return Err(Error::undefined(
            "the errors are too large to add up in f64",
        ));
    }
    Ok(Loss {
        total,
        weight: pairs.weight(),
    })
}

fn squared(pairs: &Pairs<'_>) -> Result<Loss> {
    mean(pairs, |prediction, target| {
        (prediction - target) * (prediction - target)
    })
}

regression! {
    /// The mean of `|prediction - target|`.
    MeanAbsoluteError(), Minimize, |_| "MAE".into(), "MeanAbsoluteError::new().score(Values(&[1.0, 5.0]), &[2.0, 2.0])" => 2.0;
    state: Loss, separate: false;
    measure: |_, pairs| mean(pairs, |prediction, target| (prediction - target).abs());
    compute: Loss::get;
}

regression! {
    /// The mean of `(prediction - target)²`, added up in `f64`.
    MeanSquaredError(), Minimize, |_| "MSE".into(), "MeanSquaredError::new().score(Values(&[1.0, 5.0]), &[2.0, 2.0])" => 5.0;
    state: Loss, separate: false;
    measure: |_, pairs| squared(pairs);
    compute: Loss::get;
}

regression! {
    /// The root of the [`MeanSquaredError`], taken for each output before they are averaged.
    RootMeanSquaredError(), Minimize, |_| "RMSE".into(), "RootMeanSquaredError::new().score(Values(&[1.0, 9.0]), &[2.0, 2.0])" => 5.0;
    state: Loss, separate: true;
    measure: |_, pairs| squared(pairs);
    compute: |mean| Ok(mean.get()?.sqrt());
}

regression! {
    /// The mean of `(ln(1 + prediction) - ln(1 + target))²`, for values above -1.
    MeanSquaredLogError(), Minimize, |_| "MSLE".into(), "MeanSquaredLogError::new().score(Values(&[1.0]), &[3.0])" => 0.48045;
    state: Loss, separate: false;
    measure: |_, pairs| squared_log(pairs);
    compute: Loss::get;
}

fn squared_log(pairs: &Pairs<'_>) -> Result<Loss> {
    pairs.check_above([-1.0; 2], ["a finite number above -1"; 2])?;
    // One logarithm of the ratio is quicker than two, and does not cancel.
    let mut gaps = pairs.map(|prediction, target| {
        ((prediction - target).abs() / (1.0 + prediction.min(target))).min(f64::MAX)
    });
    math::apply(Function::Ln1p, &mut gaps);
    mean(&pairs.with(&gaps, &gaps), |gap, _| gap * gap)
}

regression! {
    /// The mean of `|prediction - target| / |target|`, as a fraction. A target of 0 is an error.
    MeanAbsolutePercentageError(), Minimize, |_| "MAPE".into(),
    "MeanAbsolutePercentageError::new().score(Values(&[1.0, 5.0]), &[2.0, 4.0])" => 0.375;
    state: Loss, separate: false;
    measure: |_, pairs| relative(pairs);
    compute: Loss::get;
}

fn relative(pairs: &Pairs<'_>) -> Result<Loss> {
    mean(pairs, |prediction, target| {
        ((prediction - target) / target).abs()
    })
    .map_err(|error| {
        match pairs
            .counted()
            .find(|&index| pairs.targets.at(index) == 0.0)
        {
            Some(index) => Error::value(
                pairs.row(index),
                "target",
                0.0,
                "another number: no percentage of 0 is defined",
            ),
            None => error,
        }
    })
}

regression! {
    /// The mean of `2 |prediction - target| / (|prediction| + |target|)`, from 0 to 2. Predicting
    /// a target of 0 exactly is no error.
    SymmetricMeanAbsolutePercentageError(), Minimize, |_| "SMAPE".into(),
    "SymmetricMeanAbsolutePercentageError::new().score(Values(&[1.0, 0.0]), &[3.0, 0.0])" => 0.5;
    state: Loss, separate: false;
    measure: |_, pairs| mean(pairs, |prediction, target| {
        2.0 * (prediction - target).abs() / (prediction.abs() + target.abs()).max(f64::MIN_POSITIVE)
    });
    compute: Loss::get;
}

regression! {
    /// The loss of a prediction of the quantile `alpha`: a shortfall costs `alpha` a unit, and an
    /// excess `1 - alpha`.
    PinballLoss(alpha), Minimize, |this| format!("Pinball loss ({})", this.alpha),
    "PinballLoss::new(0.9).score(Values(&[1.0, 3.0]), &[2.0, 2.0])" => 0.5;
    check: |this| require((0.0..=1.0).contains(&this.alpha), "alpha", this.alpha, "a quantile from 0 to 1");
    state: Loss, separate: false;
    measure: |&Self { alpha, .. }, pairs| mean(pairs, move |prediction, target| {
        (target - prediction) * if target > prediction { alpha } else { alpha - 1.0 }
    });
    compute: Loss::get;
}

regression! {
    /// The mean deviance of the Tweedie distribution with this `power`: 0 is normal, 1 is Poisson
    /// and 2 is gamma. Unless it is 0, predictions must be positive. Targets must not be negative
    /// from power 1, and must be positive from power 2.
    TweedieDeviance(power), Minimize, |this| format!("Tweedie deviance ({})", this.power),
    "TweedieDeviance::new(1.0).score(Values(&[1.0, 2.0]), &[0.0, 2.0])" => 1.0;
    check: |&Self { power, .. }| {
        require(power.is_finite() && (power <= 0.0 || power >= 1.0), "power", power, "a number of at most 0 or at least 1")
    };
    state: Loss, separate: false;
    measure: |this, pairs| deviance(pairs, this.power);
    compute: Loss::get;
}

fn deviance(pairs: &Pairs<'_>, power: f64) -> Result<Loss> {
    if power == 0.0 {
        return squared(pairs);
    }
    let positive = "a finite number above 0";
    let (bound, expected) = match power {
        ..0.0 => (f64::NEG_INFINITY, "a finite number"),
        ..2.0 => (0f64.next_down(), "a finite number from 0 up"),
        _ => (0.0, positive),
    };
    pairs.check_above([0.0, bound], [positive, expected])?;
    let raised = |mut values: Vec<f64>, exponent: f64| {
        math::apply(Function::Ln, &mut values);
        values.iter_mut().for_each(|value| *value *= exponent);
        math::apply(Function::Exp, &mut values);
        values
    };
    let (first, second) = (1.0 / (1.0 - power), 1.0 / (2.0 - power));
    let mut halves;
    if power == 1.0 {
        halves = pairs.map(|mean, target| if target > 0.0 { target / mean } else { 1.0 });
        math::apply(Function::Ln, &mut halves);
        pairs.change(&mut halves, |log, mean, target| {
            target * log - target + mean
        });
    } else if power == 2.0 {
        let ratios = pairs.map(|mean, target| target / mean);
        halves = ratios.clone();
        math::apply(Function::Ln, &mut halves);
        combine(&mut halves, &ratios, |log, ratio| ratio - log - 1.0);
    } else if power == 1.5 {
        halves =
            pairs.map(|mean, target| 2.0 * (target.sqrt() - mean.sqrt()).powi(2) / mean.sqrt());
    } else {
        halves = raised(pairs.map(|mean, _| mean), 1.0 - power);
        pairs.change(&mut halves, move |slope, mean, target| {
            slope * (mean * second - target * first)
        });
        let own = raised(pairs.map(|_, target| target.max(0.0)), 2.0 - power);
        combine(&mut halves, &own, move |rest, own| {
            own * first * second + rest
        });
    }
    // Rounding can leave a perfect prediction just below 0.
    mean(&pairs.with(&halves, &halves), |half, _| {
        if half < 0.0 { 0.0 } else { 2.0 * half }
    })
    .map_err(|_| Error::undefined("the deviance is out of the range of f64"))
}

metric! {
    /// The largest `|prediction - target|`, over all outputs. A weight matters only if it is 0.
    MaxError() -> f64, Minimize;
    example: "MaxError::new().score(Values(&[1.0, 5.0]), &[2.0, 2.0])" => 3.0;
    options: { separate: bool = false }
    setters: per_output;
    state: Outputs<Largest>;
    name: |_| "Max error".into();
    measure: |this, batch| Table::new(batch, this.separate)?.measure(&Largest::measure);
    compute: |this| Ok(crate::Averaged::parts(this)?.into_iter().fold(0.0, f64::max));
}

impl crate::Averaged for MaxError {
    type Part = f64;

    fn parts(&self) -> Result<Vec<f64>> {
        self.counted()?
            .each(|largest| largest.0.ok_or_else(Error::empty))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Largest(#[serde(with = "saved::exact")] Option<f64>);

impl Largest {
    fn measure(pairs: &Pairs<'_>) -> Result<Self> {
        pairs.check_finite()?;
        let mut errors = pairs.map(|prediction, target| (prediction - target).abs());
        for (error, &weight) in errors.iter_mut().zip(pairs.weights.unwrap_or_default()) {
            *error = if weight > 0.0 { *error } else { -1.0 };
        }
        // From 0 up, floats are in the order of their bits, whose maximum is vectorised.
        let largest = batchwise_tensor_core::simd::vectorize(
            #[inline(always)]
            || {
                errors
                    .iter()
                    .map(|error| error.to_bits() as i64)
                    .fold(-1, i64::max)
            },
        );
        Ok(Self(u64::try_from(largest).ok().map(f64::from_bits)))
    }
}

impl State for Largest {
    fn absorb(&mut self, other: Self) {
        self.0 = self.0.into_iter().chain(other.0).reduce(f64::max);
    }

    fn is_valid(&self) -> bool {
        self.0.is_none_or(|error| error >= 0.0)
    }
}
