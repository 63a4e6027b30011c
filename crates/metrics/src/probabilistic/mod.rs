//! How good predicted probabilities are, given as [`Logits`](crate::Logits) or
//! [`Probabilities`](crate::Probabilities).
//!
//! Logits go through log-sum-exp, so that neither large ones nor sure ones lose precision. A logit
//! of minus infinity is a masked class.

mod calibration;
mod losses;

pub use calibration::{
    CalibrationError, CalibrationNorm, Reliability, ReliabilityBin, ReliabilityCurve,
};
pub use losses::{BrierScore, LogLoss, LogLossReduction, Perplexity};
