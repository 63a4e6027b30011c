use batchwise_tensor_core::kernels::math::{self, Function};
use batchwise_tensor_core::saved;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::input::{Block, MAX_CLASSES, Reading};
use crate::state::{Loss, State, Tally};
use crate::{Error, Kind, Observations, Result};

/// Minus the logarithm of the probability of each target.
fn surprises(block: &Block<'_>, clip: f64) -> Result<Vec<f64>> {
    let width = block.rows.width;
    if block.rows.kind == Kind::Logits && width > 1 {
        let [max, mut losses] = block.log_sum_exp()?;
        block.counted().for_each(|(row, target)| {
            losses[row] += max[row] - block.scores.at(row * width + target)
        });
        return Ok(losses);
    }
    block.check_scores(true)?;
    block.check_sums()?;
    let mut losses = if width == 1 {
        block.widened()
    } else {
        vec![1.0; block.targets.len()]
    };
    // The targets of rows that do not count are negative, and what they give is never read.
    let signs = block
        .targets
        .iter()
        .map(|&target| f64::from(1 - 2 * (target as i32 & 1)));
    if block.rows.kind == Kind::Logits {
        // ln(1 + e^x) = max(x, 0) + ln(1 + e^-|x|), where x is the logit against the target.
        let mut tails: Vec<f64> = losses.iter().map(|logit| -logit.abs()).collect();
        math::apply(Function::Exp, &mut tails);
        math::apply(Function::Ln1p, &mut tails);
        for ((loss, tail), sign) in losses.iter_mut().zip(tails).zip(signs) {
            *loss = (sign * *loss).max(0.0) + tail;
        }
        return Ok(losses);
    }
    if width == 1 {
        losses
            .iter_mut()
            .zip(signs)
            .for_each(|(own, sign)| *own = ((1.0 + sign) / 2.0 - sign * *own).max(clip));
    } else {
        block.counted().for_each(|(row, target)| {
            losses[row] = block.scores.at(row * width + target).max(clip)
        });
    }
    math::apply(Function::Ln, &mut losses);
    losses.iter_mut().for_each(|loss| *loss = 0.0 - *loss);
    Ok(losses)
}

fn cross_entropy(reading: &Reading, clip: f64, batch: &Observations<'_>) -> Result<Loss> {
    reading.probabilities(batch, |rows| {
        rows.fold(|mean: &mut Loss, block| {
            mean.absorb(block.mean(&surprises(block, clip)?));
            Ok(())
        })
    })
}

macro_rules! log_loss {
    ($(#[$doc:meta])* $name:ident, $direction:ident, $label:literal, $call:literal => $result:literal,
     $state:ty, $measure:expr, $compute:expr $(, $setter:ident)?) => {
        metric! {
            $(#[$doc])*
            $name() -> f64, $direction;
            example: $call => $result;
            options: { reading: Reading = Reading::default(), #[serde(with = "saved::exact")] clip: f64 = 1e-15 }
            setters: classes $(, $setter)?;
            state: $state;
            check: |this| require((0.0..1.0).contains(&this.clip), "clip", this.clip, "a probability below 1");
            name: |_| $label.into();
            measure: |this, batch| $measure(&this.reading, this.clip, batch);
            compute: $compute;
        }

        impl $name {
            setter! {
                /// The least probability that a target is taken to have: 1e-15 by default, for
                /// every float type. Logits are never clipped.
                clip(probability: f64) => clip = probability
            }
        }
    };
}

log_loss! {
    /// The cross-entropy in nats: the mean of minus the logarithm of the target's probability.
    LogLoss, Minimize, "Log loss", "LogLoss::new().score(Probabilities(&[0.5, 0.5]), &[0, 1])" => 0.69315,
    Loss, cross_entropy, |this| this.state.get(), multilabel
}

log_loss! {
    /// The exponential of the [`LogLoss`] over all tokens. Targets are not shifted: each row of
    /// logits is scored against the target at its own position.
    Perplexity, Minimize, "Perplexity",
    "Perplexity::new().ignore_index(-100).score(Logits(&array![[[3.0, 3.0], [0.0, 9.0]]]), &array![[0, -100]])" => 2.0,
    Loss, cross_entropy, |this| Ok(this.state.get()?.exp())
}

log_loss! {
    /// The share of [`LogLoss`] saved over always predicting how common each class is: 1 is
    /// perfect, and 0 is no better. It is undefined if all targets are of one class.
    LogLossReduction, Maximize, "Log loss reduction",
    "LogLossReduction::new().score(Probabilities(&[0.2, 0.8]), &[0, 1])" => 0.6781,
    WithPrior, WithPrior::measure, |this| this.state.reduction()
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct WithPrior {
    loss: Loss,
    /// The weight of each class among the targets.
    targets: Tally,
}

impl WithPrior {
    fn measure(reading: &Reading, clip: f64, batch: &Observations<'_>) -> Result<Self> {
        reading.probabilities(batch, |rows| {
            rows.fold(|state: &mut Self, block| {
                state.loss.absorb(block.mean(&surprises(block, clip)?));
                state.targets.reserve(rows.limit(), block.targets.len());
                block
                    .counted()
                    .for_each(|(row, target)| state.targets.add(target, block.weight(row)));
                Ok(())
            })
        })
    }

    fn reduction(&self) -> Result<f64> {
        let loss = self.loss.get()?;
        let sizes = self.targets.totals(
            self.targets
                .parts()
                .map(|(class, _)| class + 1)
                .max()
                .unwrap_or(0),
        )?;
        let total: f64 = sizes.iter().sum();
        let entropy: f64 = sizes
            .iter()
            .filter(|&&size| size > 0.0)
            .map(|size| size / total * (total / size).ln())
            .sum();
        if entropy > 0.0 {
            Ok(1.0 - loss / entropy)
        } else {
            Err(Error::undefined(
                "the targets have only one class, so the prior has no loss",
            ))
        }
    }
}

impl State for WithPrior {
    fn absorb(&mut self, other: Self) {
        self.loss.absorb(other.loss);
        self.targets.absorb(other.targets);
    }

    fn is_valid(&self) -> bool {
        self.loss.is_valid() && self.targets.fits(MAX_CLASSES) && self.targets.is_valid()
    }
}

metric! {
    /// The mean squared error of the probabilities: that of class 1 for two classes, and summed
    /// over the classes for more.
    BrierScore() -> f64, Minimize;
    example: "BrierScore::new().score(Probabilities(&[0.1, 0.7]), &[0, 1])" => 0.05;
    options: { reading: Reading = Reading::default() }
    setters: classes, multilabel;
    state: Loss;
    name: |_| "Brier score".into();
    measure: |this, batch| this.reading.probabilities(batch, |rows| rows.fold(add_squared_errors));
    compute: |this| this.state.get();
}

fn add_squared_errors(mean: &mut Loss, block: &Block<'_>) -> Result<()> {
    let (mut errors, width) = (block.probabilities()?, block.rows.width);
    block.check_sums()?;
    if width == 1 {
        errors
            .iter_mut()
            .zip(block.targets)
            .for_each(|(error, &target)| *error = (*error - f64::from(target as i32)).powi(2));
    } else {
        block
            .counted()
            .for_each(|(row, target)| errors[row * width + target] -= 1.0);
        let scale = if width == 2 { 0.5 } else { 1.0 };
        errors = errors
            .chunks_exact(width)
            .map(ndarray::aview1)
            .map(|row| scale * row.dot(&row))
            .collect();
    }
    mean.absorb(block.mean(&errors));
    Ok(())
}
