//! Scoring candidates side by side, when each needs buffers as large as a model.

use std::sync::{Mutex, PoisonError};

use batchwise_tensor_core::parallel;

use crate::pool::cut;
use crate::{Error, Pool};

/// Buffers that last from round to round, no more of them than there is room for.
pub(super) struct Workers<B> {
    /// The most that may run at once, if that is fewer than the threads.
    most: usize,
    cost: usize,
    idle: Mutex<Vec<B>>,
}

impl<B: Default + Send> Workers<B> {
    /// Takes what they need from `room`, at `bytes` each. `cost` is that of one candidate.
    pub fn new(pool: &Pool<'_>, room: &mut usize, bytes: usize, cost: usize) -> Self {
        let models = pool.outputs.models();
        let threads = if parallel::pays(models, cost) {
            rayon::current_num_threads().min(models)
        } else {
            1
        };
        let fitting = (*room / bytes.max(1)).max(1);
        *room = room.saturating_sub(bytes * fitting.min(threads));
        Self {
            most: if fitting < threads {
                fitting
            } else {
                usize::MAX
            },
            cost,
            idle: Mutex::default(),
        }
    }

    /// The score of each slot, which must not depend on what the buffers held before.
    pub fn map(
        &self,
        slots: &[usize],
        score: impl Fn(usize, &mut B) -> Result<f64, Error> + Sync,
    ) -> Result<Vec<f64>, Error> {
        let step = parallel::chunk_len(slots.len(), self.cost).max(slots.len().div_ceil(self.most));
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let chunks = parallel::map(cut(0..slots.len(), step), |chunk| {
            let mut buffers = idle().pop().unwrap_or_default();
            let scores: Result<Vec<f64>, Error> = slots[chunk]
                .iter()
                .map(|&slot| score(slot, &mut buffers))
                .collect();
            idle().push(buffers);
            scores
        });
        Ok(chunks.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    }
}
