//! Predictions against targets: ranks, argmax, log-sum-exp, pair counts and sorting.
//!
//! Row kernels take `classes` scores a row, and skip a row whose target is negative.

/// Runs a kernel on [`Reals`] of either type, at this CPU's level.
macro_rules! on_reals {
    ($reals:expr, |$simd:ident, $values:ident| $body:expr) => {
        match $reals {
            Reals::F32($values) => fearless_simd::dispatch!(crate::simd::level(), $simd => $body),
            Reals::F64($values) => fearless_simd::dispatch!(crate::simd::level(), $simd => $body),
        }
    };
}

mod argmax;
mod buckets;
mod log_sum_exp;
mod pairs;
mod reals;
mod sort;
#[cfg(test)]
mod tests;
mod top_k;

pub use argmax::argmax;
pub use log_sum_exp::log_sum_exp;
pub use pairs::{PairCounts, count_pairs, partial_roc_area, precision_sum};
pub use reals::{RealBuffer, Reals};
pub use sort::{Entry, sort};
pub use top_k::{Hits, top_k_hits};
