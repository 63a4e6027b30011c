use std::ops::Range;

use batchwise_tensor_core::kernels::blend::{Precision, SMALLEST_PROBABILITY};
use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{Float, memory};
use serde::{Deserialize, Serialize};

use crate::pool::{Outputs, Scratch};
use crate::{Error, Task};

/// How an [`Ensemble`](crate::Ensemble) merges its members' predictions.
///
/// For classifiers, every result is a probability, and a row of several classes sums to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Combiner {
    /// The weighted mean, which is what selectors optimise.
    #[default]
    Mean,
    /// The weighted geometric mean, which for classifiers is the mean of their logits.
    /// Probabilities are clipped at 1e-15, and a negative value is an error.
    GeometricMean,
    /// The weighted median, or the midpoint where the weights split evenly.
    Median,
    /// The lowest member's prediction. A row that is then all 0 gives every class an equal share.
    Min,
    /// The highest member's prediction.
    Max,
    /// Each class's share of the votes, when each member votes for its likeliest class.
    Vote,
    /// As [`Self::Vote`], with each vote counting by the member's weight.
    WeightedVote,
}

impl Combiner {
    pub(super) fn check(self, task: Task) -> Result<(), Error> {
        if matches!(self, Self::Vote | Self::WeightedVote) && task == Task::Regression {
            return Err(Error::Unsupported {
                what: "a vote".into(),
                needs: "classifiers",
            });
        }
        Ok(())
    }

    /// Replaces `out` with the merged predictions of `members`, which are slots and weights.
    pub(crate) fn apply<T: Float>(
        self,
        outputs: &Outputs<'_>,
        members: &[(usize, f64)],
        out: &mut Vec<T>,
    ) -> Result<(), Error> {
        self.check_values(outputs, members)?;
        let effort = if matches!(self, Self::Median | Self::GeometricMean) {
            16
        } else {
            1
        };
        let cost = members.len() * outputs.row_cost() * effort;
        memory::write_rows(
            out,
            [outputs.rows, outputs.task.width()],
            cost,
            |rows, out| {
                for rows in outputs.blocks(rows) {
                    out.map(&self.merge(outputs, members, rows), |&value| {
                        T::from_f64(value)
                    });
                }
                Ok(())
            },
        )
    }

    fn check_values(self, outputs: &Outputs<'_>, members: &[(usize, f64)]) -> Result<(), Error> {
        if (self, outputs.task) != (Self::GeometricMean, Task::Regression) {
            return Ok(());
        }
        let mut scratch = Scratch::default();
        for &(slot, _) in members {
            for rows in outputs.blocks(0..outputs.rows) {
                let values = outputs.read(slot, rows.clone(), &mut scratch);
                if let Some(at) = f64::first_outside(values, 0.0, f64::MAX) {
                    return Err(Error::Prediction {
                        model: outputs.ids[slot],
                        name: None,
                        row: rows.start + at,
                        value: values[at],
                        rule: "a geometric mean needs values of at least 0",
                    });
                }
            }
        }
        Ok(())
    }

    fn merge(
        self,
        outputs: &Outputs<'_>,
        members: &[(usize, f64)],
        rows: Range<usize>,
    ) -> Vec<f64> {
        let block = Block {
            outputs,
            members,
            rows,
        };
        if outputs.is_f64() {
            block.merge::<f64>(self)
        } else {
            block.merge::<f32>(self)
        }
    }
}

/// A few rows of the members.
struct Block<'b> {
    outputs: &'b Outputs<'b>,
    members: &'b [(usize, f64)],
    rows: Range<usize>,
}

impl Block<'_> {
    fn merge<F: Precision>(&self, combiner: Combiner) -> Vec<f64> {
        let width = self.outputs.task.width();
        let mut merged = match combiner {
            Combiner::Mean => return self.mean(true, F::add_scaled),
            Combiner::Vote | Combiner::WeightedVote => {
                return self.mean(
                    combiner == Combiner::WeightedVote,
                    |votes, values: &[F], weight| {
                        for (votes, class) in votes
                            .chunks_mut(width)
                            .zip(self.outputs.task.classes(values))
                        {
                            match votes {
                                [positive] => *positive += weight * class as f64,
                                _ => votes[class as usize] += weight,
                            }
                        }
                    },
                );
            }
            Combiner::GeometricMean => self.geometric_mean::<F>(),
            Combiner::Median => self.median::<F>(),
            Combiner::Min => self.extreme::<F>(f64::INFINITY, |new, old| new < old),
            Combiner::Max => self.extreme::<F>(f64::NEG_INFINITY, |new, old| new > old),
        };
        for row in merged.chunks_mut(width).filter(|_| width > 1) {
            match row.iter().sum() {
                0.0 => row.fill(1.0 / width as f64),
                total => row.iter_mut().for_each(|value| *value /= total),
            }
        }
        merged
    }

    fn fold<F: Precision>(
        &self,
        start: f64,
        mut add: impl FnMut(&mut [f64], &[F], f64),
    ) -> Vec<f64> {
        let mut merged = vec![start; self.rows.len() * self.outputs.task.width()];
        let mut scratch = Scratch::default();
        for &(slot, weight) in self.members {
            add(
                &mut merged,
                self.outputs.read(slot, self.rows.clone(), &mut scratch),
                weight,
            );
        }
        merged
    }

    /// The weights are added up in the order of the terms, so a mean of ones is exactly 1.
    fn mean<F: Precision>(&self, weighted: bool, add: impl Fn(&mut [f64], &[F], f64)) -> Vec<f64> {
        let mut total = 0.0;
        let mut sums = self.fold(0.0, |sums, values, weight| {
            let weight = if weighted { weight } else { 1.0 };
            add(sums, values, weight);
            total += weight;
        });
        sums.iter_mut().for_each(|sum| *sum /= total);
        sums
    }

    fn geometric_mean<F: Precision>(&self) -> Vec<f64> {
        let task = self.outputs.task;
        let mut means = self.mean(true, |sums, values: &[F], weight| {
            if task == Task::Regression {
                F::add_scaled_ln(sums, values, weight, f64::MIN_POSITIVE);
                for (sum, &value) in sums.iter_mut().zip(values) {
                    *sum = if value == F::ZERO {
                        f64::NEG_INFINITY
                    } else {
                        *sum
                    };
                }
                return;
            }
            F::add_scaled_ln(sums, values, weight, SMALLEST_PROBABILITY);
            if task == Task::Binary {
                let others: Vec<f64> = values.iter().map(|value| 1.0 - value.to_f64()).collect();
                f64::add_scaled_ln(sums, &others, -weight, SMALLEST_PROBABILITY);
            }
        });
        match task {
            Task::Regression => means.iter_mut().for_each(|mean| *mean = mean.exp()),
            _ => f64::to_probabilities(&mut means, task.width()),
        }
        means
    }

    fn extreme<F: Precision>(&self, start: f64, beats: impl Fn(f64, f64) -> bool) -> Vec<f64> {
        self.fold(start, |extremes, values: &[F], _| {
            vectorize(
                #[inline(always)]
                || {
                    for (old, new) in extremes.iter_mut().zip(values) {
                        *old = if beats(new.to_f64(), *old) {
                            new.to_f64()
                        } else {
                            *old
                        };
                    }
                },
            );
        })
    }

    fn median<F: Precision>(&self) -> Vec<f64> {
        let mut scratch: Vec<Scratch<F>> =
            self.members.iter().map(|_| Scratch::default()).collect();
        let columns = self.members.iter().zip(&mut scratch);
        let columns: Vec<_> = columns
            .map(|(&(slot, weight), scratch)| {
                (self.outputs.read(slot, self.rows.clone(), scratch), weight)
            })
            .collect();
        let half = self.members.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
        // Weights such as sixths do not add up to exactly a half.
        let (nearly, beyond) = (half * (1.0 - 1e-12), half * (1.0 + 1e-12));
        let mut sorted = Vec::new();
        let median = |at: usize| {
            sorted.clear();
            sorted.extend(
                columns
                    .iter()
                    .map(|(values, weight)| (values[at].to_f64(), *weight)),
            );
            sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let (mut below, mut lower) = (0.0, f64::NAN);
            for &(value, weight) in &sorted {
                if below < nearly {
                    lower = value;
                }
                below += weight;
                if below > beyond {
                    return lower.midpoint(value);
                }
            }
            lower
        };
        (0..columns[0].0.len()).map(median).collect()
    }
}
