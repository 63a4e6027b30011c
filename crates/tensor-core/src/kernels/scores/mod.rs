//! Predictions against targets: ranks, argmax, log-sum-exp, pair counts and sorting.
//!
//! Row kernels take a [`Matrix`], and skip a row whose target is negative.

/// Runs a kernel on [`Reals`] of either type, at this CPU's level.
macro_rules! on_reals {
    ($reals:expr, |$simd:ident, $values:ident| $body:expr) => {
        match $reals {
            super::Reals::F32($values) => fearless_simd::dispatch!(crate::simd::level(), $simd => $body),
            super::Reals::F64($values) => fearless_simd::dispatch!(crate::simd::level(), $simd => $body),
        }
    };
}

mod argmax;
mod buckets;
mod matrix;
mod pair_counter;
mod pairs;
mod ranker;
mod reals;
mod softmax;
mod sort;
#[cfg(test)]
mod tests;
mod top_k;
mod transpose;

pub use argmax::{argmax, best_classes};
pub use matrix::Matrix;
pub use pair_counter::{Goal, PairCounter, PairSums};
pub use pairs::Labelled;
pub use ranker::Ranker;
pub use reals::{RealBuffer, Reals};
pub use softmax::{NARROW, logistic, sum_exp, sum_probabilities};
pub use sort::{Entry, sorted};
pub use top_k::target_ranks;
pub use transpose::{Transpose, transpose};
