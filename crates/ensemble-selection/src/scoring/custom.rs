//! Handing each candidate's whole blend to a metric or a closure.

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::{AnyView, BoxError, Observations};
use ndarray::{ArrayView, ArrayView1};

use super::workers::Workers;
use super::{Blend, Columns, Layout, Reader, Scorer};
use crate::objective::{CustomObjective, Function, Trial};
use crate::{Error, Pool, Task};

/// The cost of a call and of each value, for a function that we know nothing about.
const COST: [usize; 2] = [16_000, 32];

pub(super) struct Custom<'p, F> {
    objective: &'p CustomObjective,
    columns: Columns<'p, F>,
    workers: Workers<Buffers<F>>,
    /// The targets as a closure gets them.
    floats: Vec<f64>,
    /// Classes in the type that a metric reads fastest.
    classes: Vec<i64>,
}

#[derive(Default)]
struct Buffers<F> {
    reader: Reader<F>,
    sums: Vec<f64>,
    /// The blend, for a metric.
    blended: Vec<F>,
    /// The blend, for a closure.
    wide: Vec<f64>,
}

impl<'p, F: Precision> Custom<'p, F> {
    pub fn new(
        pool: &'p Pool<'p>,
        objective: &'p CustomObjective,
        rounds: usize,
    ) -> Result<Self, Error> {
        let (rows, len) = (pool.rows(), pool.outputs.len());
        let (mut floats, mut classes, mut element) = (Vec::new(), Vec::new(), size_of::<F>());
        if let Function::Closure(_) = objective.function {
            pool.targets.read(0..rows, &mut floats);
            element = size_of::<f64>();
        } else if pool.task() != Task::Regression {
            classes.extend((0..rows).map(|row| pool.class(row) as i64));
        }
        let mut room = pool
            .room()
            .saturating_sub(8 * (floats.len() + classes.len()));
        let workers = Workers::new(pool, &mut room, len * element, COST[0] + len * COST[1]);
        let columns = Columns::new(pool, Layout::Whole, rounds, room)?;
        Ok(Self {
            objective,
            columns,
            workers,
            floats,
            classes,
        })
    }

    fn score(
        &self,
        blend: &Blend,
        slot: usize,
        weight: f64,
        buffers: &mut Buffers<F>,
    ) -> Result<f64, BoxError> {
        const WHOLE: &str = "a blend has every row";
        let Buffers {
            reader,
            sums,
            blended,
            wide,
        } = buffers;
        let (pool, width) = (self.columns.pool, self.columns.width());
        let (rows, shares) = (pool.rows(), [weight, blend.total + weight]);
        let is_closure = matches!(self.objective.function, Function::Closure(_));
        if is_closure {
            wide.resize(rows * width, 0.0);
        } else {
            blended.resize(rows * width, F::ZERO);
        }
        for block in self.columns.blocks(0..rows) {
            let range = block.start * width..block.end * width;
            let sums = self.columns.sums(blend, block.clone(), reader, sums);
            let values = self.columns.read(&[slot], block, reader)[0];
            if is_closure {
                F::mix_wide(&mut wide[range], sums, values, shares);
            } else {
                F::mix(&mut blended[range], sums, values, shares);
            }
        }
        let weights = pool.weights_of(0..rows);
        match &self.objective.function {
            Function::Closure(score) => score(&Trial {
                predictions: ArrayView::from_shape((rows, width), wide).expect(WHOLE),
                targets: &self.floats,
                weights,
            }),
            Function::Metric(score) => score(&Observations {
                kind: pool.blended_kind(),
                predictions: AnyView::new(
                    ArrayView::from_shape(pool.task().shape(rows), blended).expect(WHOLE),
                ),
                targets: match pool.task() {
                    Task::Regression => pool.targets.view(),
                    _ => AnyView::new(ArrayView1::from(&self.classes)),
                },
                weights: weights.map(|weights| AnyView::new(ArrayView1::from(weights))),
            }),
        }
    }
}

impl<F: Precision> Scorer for Custom<'_, F> {
    fn add(&self, blend: &mut Blend, slot: usize, weight: f64) {
        self.columns.add(&mut blend.sums, slot, weight);
    }

    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        let pool = self.columns.pool;
        self.workers.map(slots, |slot, buffers| {
            self.score(blend, slot, weight, buffers).map_err(|source| {
                let model = pool.outputs.merge.is_none().then(|| pool.outputs.ids[slot]);
                Error::Objective {
                    objective: self.objective.name.clone(),
                    model,
                    name: model
                        .zip(pool.names())
                        .map(|(model, names)| names[model].clone()),
                    alone: blend.total == 0.0,
                    source,
                }
            })
        })
    }
}
