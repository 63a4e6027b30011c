use batchwise_tensor_core::saved;
use serde::{Deserialize, Serialize};

use super::surprise::Surprises;
use crate::bootstrap::mean_resampler;
use crate::error::require;
use crate::input::{MAX_CLASSES, Reading};
use crate::state::{Loss, State, Tally};
use crate::{Error, Observations, Resampler, Result};

fn cross_entropy(reading: &Reading, clip: f64, batch: &Observations<'_>) -> Result<Loss> {
    reading.probabilities(batch, |rows| {
        rows.fold(|mean: &mut Loss, block| {
            mean.absorb(Surprises::of(block, clip)?.mean(block));
            Ok(())
        })
    })
}

macro_rules! log_loss {
    ($(#[$doc:meta])* $name:ident, $direction:ident, $label:literal, $call:literal => $result:literal,
     $state:ty, $measure:expr, $compute:expr $(, $setter:ident)? $(; of the mean: $finish:expr)?) => {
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
            $(also: {
                fn resampler(&self, batch: &Observations<'_>) -> Option<Resampler> {
                    self.reading.probabilities(batch, |rows| {
                        mean_resampler(rows, &|block| Ok(Surprises::of(block, self.clip)?.each()), $finish)
                    }).ok()?
                }
            })?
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
    Loss, cross_entropy, |this| this.state.get(), multilabel; of the mean: |loss| loss
}

log_loss! {
    /// The exponential of the [`LogLoss`] over all tokens. Targets are not shifted: each row of
    /// logits is scored against the target at its own position.
    Perplexity, Minimize, "Perplexity",
    "Perplexity::new().ignore_index(-100).score(Logits(&array![[[3.0, 3.0], [0.0, 9.0]]]), &array![[0, -100]])" => 2.0,
    Loss, cross_entropy, |this| Ok(this.state.get()?.exp()); of the mean: f64::exp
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
            rows.fold_with(
                1,
                || rows.limit(),
                |state: &mut Self, block| {
                    state.loss.absorb(Surprises::of(block, clip)?.mean(block));
                    let cells = block.cells(block.targets, |_, target| target);
                    state
                        .targets
                        .add_all(rows.limit(), cells.len(), block.additions(&cells));
                    Ok(())
                },
            )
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
