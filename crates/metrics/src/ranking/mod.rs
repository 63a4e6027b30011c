//! How well scores put the positive rows first, at every threshold at once.
//!
//! These take [`Logits`](crate::Logits), [`Probabilities`](crate::Probabilities) or
//! [`Values`](crate::Values). With more than two classes, each is ranked against the rest. They
//! are exact, and keep 5 bytes for each `f32` score, unless `bins` asks for constant memory.

mod areas;
mod column;
mod curves;
mod kept;
mod ranked;
mod resample;
mod threshold;

pub use areas::{AveragePrecision, RocAuc};
pub use curves::{Curve, Curves, PrecisionRecallCurve, RocCurve};
pub use threshold::{BestThreshold, Threshold};
