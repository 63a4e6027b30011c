//! How good predicted probabilities are, given as [`Logits`](crate::Logits) or
//! [`Probabilities`](crate::Probabilities).
//!
//! Logits go through log-sum-exp, so that neither large ones nor sure ones lose precision. A logit
//! of minus infinity is a masked class.

mod brier;
mod calibration;
mod losses;
mod surprise;

pub use brier::BrierScore;
pub use calibration::{
    CalibrationError, CalibrationNorm, Reliability, ReliabilityBin, ReliabilityCurve,
};
pub use losses::{LogLoss, LogLossReduction, Perplexity};
