//! Objectives that add up one term for each value: log loss, and squared and absolute error.

use std::iter::repeat_n;
use std::ops::Range;

use batchwise_tensor_core::kernels::blend::{Loss, Precision};
use batchwise_tensor_core::simd::vectorize;

use super::{Blend, Columns, Layout, Reader, Scorer};
use crate::{Error, Objective, Pool, Task};

/// From offsets, a step, columns and any weights, to each column's total.
type Kernel<'k, F> = dyn Fn(&[f64], f64, &[&[F]], &[f64]) -> Vec<f64> + Sync + 'k;

pub(crate) struct Pointwise<'p, F> {
    pub loss: Loss,
    /// For log loss, only the true class's probability.
    pub columns: Columns<'p, F>,
    pub mean: Mean,
}

/// How a total loss becomes a score.
#[derive(Clone, Copy)]
pub(crate) struct Mean {
    divisor: f64,
    root: bool,
}

impl Mean {
    pub fn of(self, total: f64) -> f64 {
        // Rounding can leave a perfect blend's total just below 0.
        let mean = total.max(0.0) / self.divisor;
        if self.root { mean.sqrt() } else { mean }
    }
}

/// What each value of a block of rows is measured against.
#[derive(Default)]
pub(crate) struct Frame<F> {
    pub reader: Reader<F>,
    pub targets: Vec<f64>,
    /// Empty if every value counts alike.
    pub weights: Vec<f64>,
}

/// The weights of a [`Frame`], as the kernels take them.
pub(crate) fn if_any(weights: &[f64]) -> Option<&[f64]> {
    (!weights.is_empty()).then_some(weights)
}

impl<'p, F: Precision> Pointwise<'p, F> {
    /// As [`Columns::new`].
    pub fn new(
        pool: &'p Pool<'p>,
        objective: &Objective,
        passes: usize,
        room: usize,
    ) -> Result<Self, Error> {
        let (loss, layout) = match objective {
            Objective::LogLoss => (Loss::Log, Layout::TrueClass),
            Objective::Mae => (Loss::Absolute, Layout::Whole),
            _ => (Loss::Square, Layout::Whole),
        };
        // Two columns hold each error twice.
        let repeats = if (loss, pool.task()) == (Loss::Square, Task::Multiclass(2)) {
            2.0
        } else {
            1.0
        };
        Ok(Self {
            loss,
            columns: Columns::new(pool, layout, passes, room)?,
            mean: Mean {
                divisor: repeats * pool.total_weight(),
                root: matches!(objective, Objective::Rmse),
            },
        })
    }

    /// Sets what each value of some rows should be, which is 0 for log loss, and its row's weight.
    pub fn frame(&self, rows: Range<usize>, frame: &mut Frame<F>) {
        let (pool, width) = (self.columns.pool, self.columns.width());
        frame.weights.clear();
        match pool.weights_of(rows.clone()) {
            Some(weights) if width == 1 => frame.weights.extend_from_slice(weights),
            Some(weights) => weights
                .iter()
                .for_each(|&weight| frame.weights.extend(repeat_n(weight, width))),
            None => {}
        }
        if self.loss != Loss::Log && width == 1 {
            return pool.targets.read(rows, &mut frame.targets);
        }
        frame.targets.clear();
        frame.targets.resize(rows.len() * width, 0.0);
        for (row, hot) in rows
            .zip(frame.targets.chunks_mut(width))
            .filter(|_| width > 1)
        {
            hot[pool.class(row)] = 1.0;
        }
    }

    /// The total `loss` of the errors that `blend` would have after each of `slots` joined it.
    pub fn totals(&self, loss: Loss, blend: &Blend, slots: &[usize], weight: f64) -> Vec<f64> {
        let takes_logarithms = loss == Loss::Log && self.columns.pool.weights.is_some();
        let kernel = |offsets: &[f64], step, columns: &[&[F]], weights: &[f64]| {
            F::total_losses(loss, offsets, step, columns, if_any(weights))
        };
        self.add_up(
            blend,
            slots,
            weight,
            if takes_logarithms { 16 } else { 3 },
            &kernel,
        )
    }

    fn add_up(
        &self,
        blend: &Blend,
        slots: &[usize],
        weight: f64,
        cost: usize,
        kernel: &Kernel<'_, F>,
    ) -> Vec<f64> {
        let (pool, scale) = (self.columns.pool, blend.scale(weight));
        let add =
            |slots: &[usize], rows: Range<usize>, (frame, room): &mut (Frame<F>, Vec<f64>)| {
                self.frame(rows.clone(), frame);
                let Frame {
                    reader,
                    targets: offsets,
                    weights,
                } = frame;
                let sums = self.columns.sums(blend, rows.clone(), reader, room);
                vectorize(
                    #[inline(always)]
                    || {
                        for (offset, sum) in offsets.iter_mut().zip(sums) {
                            *offset = sum * scale - *offset;
                        }
                    },
                );
                self.columns.map(slots, rows, reader, |columns| {
                    kernel(offsets, weight * scale, columns, weights)
                })
            };
        self.columns.totals(slots, 0..pool.rows(), cost, add)
    }
}

impl<F: Precision> Scorer for Pointwise<'_, F> {
    fn add(&self, blend: &mut Blend, slot: usize, weight: f64) {
        self.columns.add(&mut blend.sums, slot, weight);
    }

    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        let totals = self.totals(self.loss, blend, slots, weight).into_iter();
        Ok(totals.map(|total| self.mean.of(total)).collect())
    }

    /// Only weighted log loss, which takes a logarithm a row, has a much quicker bound.
    fn bounds(&self, blend: &Blend, slots: &[usize]) -> Option<Vec<f64>> {
        if self.loss != Loss::Log || self.columns.pool.weights.is_none() {
            return None;
        }
        // The margin is for the rounding of this total and of the candidates'.
        let current = self.totals(Loss::Log, blend, &slots[..1], 0.0)[0] * (1.0 - 1e-12);
        let changes = self
            .add_up(blend, slots, 1.0, 3, &F::log_loss_floors)
            .into_iter();
        Some(
            changes
                .map(|change| self.mean.of(current + change))
                .collect(),
        )
    }
}
