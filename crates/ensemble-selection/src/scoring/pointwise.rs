//! Objectives that add up one term for each value: log loss, and squared and absolute error.

use std::iter::repeat_n;
use std::sync::Arc;

use batchwise_tensor_core::kernels::blend::{Loss, Precision};
use batchwise_tensor_core::parallel;

use super::{Blend, Columns, Scorer};
use crate::{Error, Objective, Pool, Task};

pub(crate) struct Pointwise<'p, F> {
    pub loss: Loss,
    pub models: usize,
    /// For log loss, only the true class's probability.
    pub columns: Columns<'p, F>,
    /// What each value should be, or 0 for log loss.
    pub targets: Arc<[f64]>,
    /// The weight of each value's row.
    pub weights: Option<Vec<f64>>,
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

impl<'p, F: Precision> Pointwise<'p, F> {
    pub fn new(pool: &'p Pool<'p>, objective: &Objective) -> Result<Self, Error> {
        let (rows, task) = (pool.rows(), pool.task());
        let loss = match objective {
            Objective::LogLoss => Loss::Log,
            Objective::Mae => Loss::Absolute,
            _ => Loss::Square,
        };
        let (columns, targets): (_, Arc<[f64]>) = match (loss, task) {
            (Loss::Log, _) => (true_class(pool)?, repeat_n(0.0, rows).collect()),
            (_, Task::Multiclass(classes)) => {
                let mut hot = vec![0.0; rows * classes];
                (0..rows).for_each(|row| hot[row * classes + pool.class(row)] = 1.0);
                (Columns::whole(&pool.outputs)?, hot.into())
            }
            _ => (Columns::whole(&pool.outputs)?, pool.targets.clone()),
        };
        let spread = |weights: &Vec<f64>| {
            weights
                .iter()
                .flat_map(|&weight| repeat_n(weight, targets.len() / rows))
                .collect()
        };
        // Two columns hold each error twice.
        let repeats = if (loss, task) == (Loss::Square, Task::Multiclass(2)) {
            2.0
        } else {
            1.0
        };
        Ok(Self {
            loss,
            models: pool.outputs.models(),
            columns,
            weights: pool.weights.as_ref().map(spread),
            targets,
            mean: Mean {
                divisor: repeats * pool.total_weight(),
                root: matches!(objective, Objective::Rmse),
            },
        })
    }
}

fn true_class<'p, F: Precision>(pool: &Pool<'p>) -> Result<Columns<'p, F>, Error> {
    let width = pool.task().width();
    if width == 1 {
        let flips: Vec<F> = pool
            .targets
            .iter()
            .map(|class| F::from_f64(1.0 - class))
            .collect();
        return Columns::<F>::by_block(&pool.outputs, pool.rows(), |rows, values, out| {
            for (value, &flip) in out.copy(values).iter_mut().zip(&flips[rows]) {
                *value = F::from_f64((*value - flip).to_f64().abs());
            }
        });
    }
    let positions: Vec<usize> = (0..pool.rows())
        .map(|row| row * width + pool.class(row))
        .collect();
    Columns::by_block(&pool.outputs, pool.rows(), |rows, values, out| {
        let first = rows.start * width;
        out.map(&positions[rows], |position| values[position - first]);
    })
}

impl<F: Precision> Scorer for Pointwise<'_, F> {
    fn len(&self) -> usize {
        self.targets.len()
    }

    fn add(&self, sums: &mut [f64], slot: usize, weight: f64) {
        F::add_scaled(sums, self.columns.get(slot), weight);
    }

    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        let (scale, sums) = (blend.scale(weight), blend.sums.iter().zip(&*self.targets));
        let offsets: Vec<f64> = sums.map(|(sum, target)| sum * scale - target).collect();
        let columns = self.columns.pick(slots.iter().copied());
        let totals = total_losses(
            self.loss,
            &offsets,
            weight * scale,
            &columns,
            self.weights.as_deref(),
        );
        Ok(totals
            .into_iter()
            .map(|total| self.mean.of(total))
            .collect())
    }
}

/// [`Precision::total_losses`], on threads if that pays.
pub(crate) fn total_losses<F: Precision>(
    loss: Loss,
    offsets: &[f64],
    step: f64,
    columns: &[&[F]],
    weights: Option<&[f64]>,
) -> Vec<f64> {
    let cost = offsets.len()
        * if loss == Loss::Log && weights.is_some() {
            16
        } else {
            3
        };
    // The kernel is fastest on columns in fours.
    let chunk = match parallel::chunk_len(columns.len(), cost) {
        few if columns.len() < 8 => few,
        many => many.next_multiple_of(4),
    };
    let totals = |columns| F::total_losses(loss, offsets, step, columns, weights);
    parallel::map(columns.chunks(chunk), totals).concat()
}
