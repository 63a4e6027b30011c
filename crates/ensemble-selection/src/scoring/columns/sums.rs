//! Adding up columns into blends, and rows into totals.

use std::convert::Infallible;
use std::ops::Range;

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::parallel;

use super::{Columns, Reader};
use crate::pool::{GROUP, cut};
use crate::scoring::Blend;

/// With fewer models than this, a blend's sums would be a large share of the pool, and working
/// them out again costs no more than the candidates do.
pub(crate) const MANY_MODELS: usize = 8;
/// Enough tasks to keep the threads evenly busy.
const TASKS: usize = 16;

impl<F: Precision> Columns<'_, F> {
    /// What a blend's sums take, or 0 if they are worked out again each time.
    pub fn sums_bytes(&self) -> usize {
        let bytes = self.len() * size_of::<f64>();
        if self.pool.outputs.models() >= MANY_MODELS || bytes <= 1 << 20 {
            bytes
        } else {
            0
        }
    }

    /// Adds `weight` times a model to a blend's sums, if they are kept.
    pub fn add(&self, sums: &mut Vec<f64>, slot: usize, weight: f64) {
        sums.resize(self.sums_bytes() / size_of::<f64>(), 0.0);
        let width = self.width();
        let cost = if self.ready_rows > 0 {
            4 * width
        } else {
            self.pool.outputs.row_cost()
        };
        let Ok(()) = parallel::try_for_rows(sums, width, cost + 8 * width, |first, sums| {
            let mut reader = Reader::default();
            for rows in self.blocks(first..first + sums.len() / width) {
                let sums = &mut sums[(rows.start - first) * width..(rows.end - first) * width];
                F::add_scaled(sums, self.read(&[slot], rows, &mut reader)[0], weight);
            }
            Ok::<(), Infallible>(())
        });
    }

    /// A blend's sums for some rows.
    pub fn sums<'s>(
        &self,
        blend: &'s Blend,
        rows: Range<usize>,
        reader: &mut Reader<F>,
        room: &'s mut Vec<f64>,
    ) -> &'s [f64] {
        if !blend.sums.is_empty() {
            return &blend.sums[rows.start * self.width()..rows.end * self.width()];
        }
        self.combine(
            if blend.total > 0.0 {
                &blend.weights
            } else {
                &[]
            },
            rows,
            reader,
            room,
        );
        room
    }

    /// Replaces `out` with the sum of each slot's values times its weight.
    pub fn combine(
        &self,
        weights: &[f64],
        rows: Range<usize>,
        reader: &mut Reader<F>,
        out: &mut Vec<f64>,
    ) {
        out.clear();
        out.resize(rows.len() * self.width(), 0.0);
        let (slots, weights): (Vec<usize>, Vec<f64>) = members_of(weights).into_iter().unzip();
        for (slots, weights) in slots.chunks(GROUP).zip(weights.chunks(GROUP)) {
            F::add_columns(out, &self.read(slots, rows.clone(), reader), weights);
        }
    }

    /// One total for each slot. `add` gives the terms of a few slots on a block of rows, and takes
    /// about `cost` for each value.
    pub fn totals<B: Default>(
        &self,
        slots: &[usize],
        rows: Range<usize>,
        cost: usize,
        add: impl Fn(&[usize], Range<usize>, &mut B) -> Vec<f64> + Sync,
    ) -> Vec<f64> {
        let reading = if rows.end > self.ready_rows {
            self.pool.outputs.row_cost()
        } else {
            0
        };
        let pays = parallel::pays(rows.len(), slots.len() * (cost * self.width()).max(reading));
        // Slots that share a task share the work of making the blend ready.
        let parts = cut(
            rows,
            (4 * GROUP / slots.len()).clamp(1, 4) * self.block_rows(),
        );
        let tasks = if pays {
            TASKS.div_ceil(parts.clone().count())
        } else {
            1
        };
        let groups = cut(
            0..slots.len(),
            slots.len().div_ceil(tasks).next_multiple_of(GROUP),
        );
        let tasks = parts.flat_map(|part| groups.clone().map(move |group| (group, part.clone())));
        let sums = run(tasks, pays, |(group, part)| {
            let mut buffers = B::default();
            let blocks = self
                .blocks(part)
                .map(|rows| add(&slots[group.clone()], rows, &mut buffers));
            let sums = blocks.reduce(|mut sums, terms| {
                sums.iter_mut()
                    .zip(terms)
                    .for_each(|(sum, term)| *sum += term);
                sums
            });
            (group, sums.unwrap_or_default())
        });
        let mut totals = vec![0.0; slots.len()];
        for (group, sums) in sums {
            totals[group]
                .iter_mut()
                .zip(sums)
                .for_each(|(total, sum)| *total += sum);
        }
        totals
    }
}

/// Runs the tasks, on threads if that `pays`.
pub(crate) fn run<T: Send, R: Send>(
    tasks: impl IntoIterator<Item = T>,
    pays: bool,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    if pays {
        parallel::map(tasks, work)
    } else {
        tasks.into_iter().map(work).collect()
    }
}

/// The slots that have a weight, each with that weight.
pub(crate) fn members_of(weights: &[f64]) -> Vec<(usize, f64)> {
    weights
        .iter()
        .copied()
        .enumerate()
        .filter(|&(_, weight)| weight > 0.0)
        .collect()
}
