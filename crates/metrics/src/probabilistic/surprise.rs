//! Minus the logarithm of the probability of each target.

use batchwise_tensor_core::kernels::math::{self, Function};
use batchwise_tensor_core::kernels::scores::Reals;
use batchwise_tensor_core::simd::vectorize;

use crate::input::{Block, combine};
use crate::state::Loss;
use crate::{Kind, Result};

/// A block's losses, before their logarithms are taken.
pub(super) enum Surprises {
    /// Each is `behind + ln(1 + others)`, where the target's logit is `behind` the highest.
    Logits { behind: Vec<f64>, others: Vec<f64> },
    /// Each is minus the logarithm of this.
    Probabilities(Vec<f64>),
    /// The losses themselves.
    Known(Vec<f64>),
}

impl Surprises {
    pub fn of(block: &Block<'_>, clip: f64) -> Result<Self> {
        let is_binary = block.rows.width == 1;
        if is_binary && block.rows.kind == Kind::Logits {
            return block.logistic(Some(block.targets)).map(Self::Known);
        }
        let mut own = if is_binary {
            block.map_scores(|score| score)
        } else {
            block.scores.pick(block.targets)
        };
        if block.rows.kind == Kind::Logits {
            let [max, others] = block.sum_exp(1.0)?;
            combine(&mut own, &max, |own, max| max - own);
            return Ok(Self::Logits {
                behind: own,
                others,
            });
        }
        block.check_probabilities()?;
        combine(&mut own, block.targets, move |score, target| {
            let own = if is_binary & (target == 0) {
                1.0 - score
            } else {
                score
            };
            if own > clip { own } else { clip }
        });
        block.blank(&mut own, 1.0);
        Ok(Self::Probabilities(own))
    }

    /// The loss of each row, which is anything where that does not count.
    pub fn each(self) -> Vec<f64> {
        match self {
            Self::Known(losses) => losses,
            Self::Logits { behind, mut others } => {
                math::apply(Function::Ln1p, &mut others);
                combine(&mut others, &behind, |excess, behind| excess + behind);
                others
            }
            Self::Probabilities(mut own) => {
                math::apply(Function::Ln, &mut own);
                own.iter_mut().for_each(|log| *log = 0.0 - *log);
                own
            }
        }
    }

    pub fn mean(self, block: &Block<'_>) -> Loss {
        if block.weights.is_none() {
            // A sum of logarithms is the logarithm of a product, which takes far fewer steps.
            match &self {
                Self::Known(_) => {}
                Self::Logits { behind, others } => {
                    let mut mean: Loss = block.mean(behind, |behind, _| behind);
                    let mut others = in_sixteens(others, |a, b| a + b + a * b);
                    math::apply(Function::Ln1p, &mut others);
                    mean.total += others.iter().sum::<f64>();
                    return mean;
                }
                Self::Probabilities(own) => {
                    let mut products = in_sixteens(own, |a, b| a * b);
                    if Reals::F64(&products).all_within(f64::MIN_POSITIVE, 1.0) {
                        math::apply(Function::Ln, &mut products);
                        let counted = if block.skips {
                            block.counted().count()
                        } else {
                            own.len()
                        };
                        return Loss {
                            total: 0.0 - products.iter().sum::<f64>(),
                            weight: counted as f64,
                        };
                    }
                }
            }
        }
        block.mean(&self.each(), |loss, _| loss)
    }
}

/// Joins up to sixteen values into each result.
fn in_sixteens(values: &[f64], join: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let mut runs = values.chunks(values.len().div_ceil(16).next_multiple_of(8));
    let mut joined = runs.next().unwrap_or_default().to_vec();
    vectorize(
        #[inline(always)]
        || {
            for run in runs {
                joined
                    .iter_mut()
                    .zip(run)
                    .for_each(|(all, &value)| *all = join(*all, value));
            }
        },
    );
    joined
}
