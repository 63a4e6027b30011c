use batchwise_tensor_core::kernels::blend::Precision;
use serde::{Deserialize, Serialize};

use crate::pool::{Outputs, Tile};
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

    /// Whether it cannot merge negative values.
    pub(super) fn refuses_negatives(self, task: Task) -> bool {
        (self, task) == (Self::GeometricMean, Task::Regression)
    }

    /// Refuses the first of the members' values that it cannot merge.
    pub(crate) fn check_values(self, members: &Outputs<'_>) -> Result<(), Error> {
        if !self.refuses_negatives(members.task) {
            return Ok(());
        }
        let mut tile = Tile::default();
        for slot in members.slots() {
            for rows in members.blocks(0..members.rows) {
                let values = members.given(&[slot], rows.clone(), &mut tile)[0];
                if let Some(at) = f64::first_outside(values, 0.0, f64::MAX) {
                    return Err(Error::Prediction {
                        model: members.ids[slot],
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
}
