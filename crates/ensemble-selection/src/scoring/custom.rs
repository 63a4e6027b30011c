//! Any metric or closure, on each candidate's whole blend.

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{AnyView, BoxError, Observations, memory, parallel};
use ndarray::{ArrayView, ArrayView1};

use super::{Blend, Columns, Scorer};
use crate::objective::{CustomObjective, Function, Trial};
use crate::{Error, Pool, Task};

/// The cost of a call and of each value, for a function that we know nothing about.
const COST: [usize; 2] = [16_000, 32];

pub(super) struct Custom<'p, F> {
    pool: &'p Pool<'p>,
    objective: &'p CustomObjective,
    columns: Columns<'p, F>,
    targets: Targets<F>,
}

/// The targets in the type that a metric reads fastest.
enum Targets<F> {
    Classes(Vec<i64>),
    LikePredictions(Vec<F>),
    Exact,
}

impl<'p, F: Precision> Custom<'p, F> {
    pub fn new(pool: &'p Pool<'p>, objective: &'p CustomObjective) -> Result<Self, Error> {
        let given = pool.targets.iter().copied();
        let targets = if pool.task() != Task::Regression {
            Targets::Classes(given.map(|class| class as i64).collect())
        } else if given
            .clone()
            .all(|target| F::from_f64(target).to_f64() == target)
        {
            Targets::LikePredictions(given.map(F::from_f64).collect())
        } else {
            Targets::Exact
        };
        Ok(Self {
            pool,
            objective,
            columns: Columns::whole(&pool.outputs)?,
            targets,
        })
    }

    /// Blends each candidate into a buffer of `T`, and scores that.
    fn score_each<T: Precision>(
        &self,
        blend: &Blend,
        slots: &[usize],
        weight: f64,
        score: impl Fn(&[T]) -> Result<f64, BoxError> + Sync,
    ) -> Result<Vec<f64>, Error> {
        let (len, total) = (blend.sums.len(), blend.total + weight);
        let chunks = parallel::map_chunks(slots.len(), COST[0] + len * COST[1], |chunk| {
            let mut blended = memory::zeros::<T>(&[len])?;
            let score = |&slot: &usize| {
                let terms = blend.sums.iter().zip(self.columns.get(slot));
                vectorize(
                    #[inline(always)]
                    || {
                        // Dividing keeps a probability from passing 1, as a reciprocal would not.
                        for (out, (sum, value)) in blended.iter_mut().zip(terms) {
                            *out = T::from_f64((sum + weight * value.to_f64()) / total);
                        }
                    },
                );
                let objective = || self.objective.name.clone();
                score(&blended).map_err(|source| Error::Objective {
                    objective: objective(),
                    source,
                })
            };
            slots[chunk]
                .iter()
                .map(score)
                .collect::<Result<Vec<_>, _>>()
        });
        Ok(chunks.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    }
}

impl<F: Precision> Scorer for Custom<'_, F> {
    fn len(&self) -> usize {
        self.pool.outputs.len()
    }

    fn add(&self, sums: &mut [f64], slot: usize, weight: f64) {
        F::add_scaled(sums, self.columns.get(slot), weight);
    }

    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        let (pool, weights) = (self.pool, self.pool.weights.as_deref());
        let (task, rows) = (pool.task(), pool.rows());
        match &self.objective.function {
            Function::Closure(score) => self.score_each(blend, slots, weight, |blended| {
                let predictions = ArrayView::from_shape((rows, task.width()), blended)?;
                score(&Trial {
                    predictions,
                    targets: &pool.targets,
                    weights,
                })
            }),
            Function::Metric(score) => self.score_each::<F>(blend, slots, weight, |blended| {
                score(&Observations {
                    kind: pool.blended_kind(),
                    predictions: AnyView::new(ArrayView::from_shape(task.shape(rows), blended)?),
                    targets: match &self.targets {
                        Targets::Classes(classes) => AnyView::new(ArrayView1::from(classes)),
                        Targets::LikePredictions(values) => AnyView::new(ArrayView1::from(values)),
                        Targets::Exact => AnyView::new(ArrayView1::from(&pool.targets)),
                    },
                    weights: weights.map(|weights| AnyView::new(ArrayView1::from(weights))),
                })
            }),
        }
    }
}
