//! What a metric is, so that ensemble selection can use one without knowing the metrics crate.

mod predictions;
mod scorecard;
mod shared;
mod traits;
mod tuple;

pub use predictions::{Kind, Labels, Logits, Observations, Predictions, Probabilities, Values};
pub use scorecard::{Direction, Score, Scorecard};
pub use shared::Shared;
pub use traits::{Metric, Resampler};
pub use tuple::Scalars;
