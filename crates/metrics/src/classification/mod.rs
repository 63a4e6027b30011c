//! Predicted classes against true ones: binary, multiclass and multilabel.
//!
//! These take [`Labels`](crate::Labels), or [`Logits`](crate::Logits) and
//! [`Probabilities`](crate::Probabilities), of which the highest wins and the lower class wins a
//! tie. One score a row is binary, and is compared with a threshold.

#[macro_use]
mod counts;

mod accuracy;
mod agreement;
mod average;
mod confusion;
mod equal;
mod ratios;
mod report;
mod shared;

pub use accuracy::{Accuracy, ExactMatch, HammingLoss};
pub use agreement::{BalancedAccuracy, CohenKappa, KappaWeights, MatthewsCorrelation};
pub use average::Average;
pub use confusion::{Confusion, ConfusionMatrix};
pub use counts::FromCounts;
pub(crate) use counts::Outcomes;
pub use ratios::{Dice, FScore, Jaccard, Precision, Recall, Specificity};
#[cfg(feature = "plot")]
pub(crate) use report::show_count;
pub use report::{ClassScores, ClassificationReport, Report};
