//! Predicted quantities, given as [`Values`](crate::Values), against true ones.
//!
//! At rank 2 or more, the last axis holds the outputs, and the result is the plain mean of theirs.
//! `per_output()` gives each. NaN and infinity are errors, except in a row whose weight is 0.

#[macro_use]
mod define;

mod errors;
mod median;
mod moments;
mod order;

pub use errors::{
    MaxError, MeanAbsoluteError, MeanAbsolutePercentageError, MeanSquaredError,
    MeanSquaredLogError, PinballLoss, RootMeanSquaredError, SymmetricMeanAbsolutePercentageError,
    TweedieDeviance,
};
pub use moments::{ExplainedVariance, Pearson, R2};
pub use order::{Kendall, MedianAbsoluteError, Spearman};
