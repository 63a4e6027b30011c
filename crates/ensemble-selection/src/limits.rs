//! The largest inputs and options that are accepted.

use crate::Error;

/// Models in a pool or a plan.
pub const MODELS: usize = 1_000_000;
/// Models whose every pair is compared, by [`Diversity`](crate::Diversity).
pub const PAIRED_MODELS: usize = 10_000;
/// Rows times classes in one model's predictions, and rows or features in a plan.
pub const VALUES: usize = u32::MAX as usize;
/// Greedy rounds, in all bags together.
pub const ROUNDS: usize = 10_000_000;
/// The size of a regression value or a row weight, so that a sum of weighted squares is finite.
pub const MAGNITUDE: f64 = 1e90;

/// Refuses a count of 0, or one above `limit`.
pub(crate) fn check(what: &'static str, count: usize, limit: usize) -> Result<(), Error> {
    if (1..=limit).contains(&count) {
        return Ok(());
    }
    Err(Error::Count { what, count, limit })
}
