//! The states that metrics share. Each adds up, and knows which loaded values are possible.

mod histogram;
mod mean;
mod outputs;
mod tally;

pub(crate) use histogram::{Additions, Ahead, NO_CELL};
pub(crate) use mean::{Loss, Mean, Share, Signed};
pub(crate) use outputs::Outputs;
pub(crate) use tally::Tally;

use std::ops::Range;

use batchwise_tensor_core::parallel;

use crate::Result;

/// The most states that one batch is counted into, so that memory does not grow with it.
pub(crate) const MOST_CHUNKS: usize = 128;

/// What a metric remembers. The default has seen nothing.
pub(crate) trait State: Default + Send {
    /// Refuses a state of another shape.
    fn check_merge(&self, other: &Self) -> Result<()> {
        let _ = other;
        Ok(())
    }

    /// Adds a state that [`Self::check_merge`] accepted.
    fn absorb(&mut self, other: Self);

    /// Whether updates could have led to this state. A valid one is safe to use with any options.
    fn is_valid(&self) -> bool;

    /// The work of computing a result, as [`parallel`] counts it.
    fn cost(&self) -> usize {
        64
    }

    /// Both states together.
    #[inline]
    fn plus(mut self, other: Self) -> Self {
        self.absorb(other);
        self
    }
}

/// Measures each `step` of `0..len` on threads, and adds up the states in order.
pub(crate) fn fold_chunks<S: State>(
    len: usize,
    step: usize,
    measure: impl Fn(Range<usize>) -> Result<S> + Sync,
) -> Result<S> {
    let states = parallel::map((0..len).step_by(step), |first| {
        measure(first..len.min(first + step))
    });
    states
        .into_iter()
        .try_fold(S::default(), |all, state| Ok(all.plus(state?)))
}

/// Empties a state, and says whether it had seen anything.
#[inline]
pub(crate) fn discard<S: Default + PartialEq>(state: &mut S) -> bool {
    std::mem::take(state) != S::default()
}

/// Appends to rows that are kept, leaving at most half as much again unused.
pub(crate) fn append<T: Copy>(values: &mut Vec<T>, more: Vec<T>) {
    if values.is_empty() {
        *values = more;
        return;
    }
    if values.capacity() - values.len() < more.len() {
        values.reserve_exact(more.len().max(values.len() / 2));
    }
    values.extend(more);
}

/// As [`append`] for the weights of two runs of rows, where none at all means that each is 1.
pub(crate) fn append_weights(weights: &mut Vec<f64>, mut more: Vec<f64>, rows: [usize; 2]) {
    if !(weights.is_empty() && more.is_empty()) {
        weights.resize(rows[0], 1.0);
        more.resize(rows[1], 1.0);
        append(weights, more);
    }
}
