//! Handing a blend to a metric or a closure.

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::{AnyView, Observations};
use ndarray::{ArrayView, ArrayView1};

use super::Scorer;
use super::whole::Whole;
use crate::objective::{CustomObjective, Function, Trial};
use crate::{Error, Pool, Task};

pub(super) fn scorer<'p, F: Precision>(
    pool: &'p Pool<'p>,
    objective: &'p CustomObjective,
) -> Result<Box<dyn Scorer + 'p>, Error> {
    const WHOLE: &str = "a blend has every row";
    let (task, rows, weights) = (pool.task(), pool.rows(), pool.weights.as_deref());
    let failed = |source| Error::Objective {
        objective: objective.name.clone(),
        source,
    };
    Ok(match &objective.function {
        Function::Closure(score) => Box::new(Whole::<F, f64>::new(pool, move |blended| {
            let predictions = ArrayView::from_shape((rows, task.width()), blended).expect(WHOLE);
            score(&Trial {
                predictions,
                targets: &pool.targets,
                weights,
            })
            .map_err(failed)
        })?),
        Function::Metric(score) => {
            let targets = Targets::<F>::new(pool);
            Box::new(Whole::<F, F>::new(pool, move |blended| {
                let predictions = ArrayView::from_shape(task.shape(rows), blended).expect(WHOLE);
                let batch = Observations {
                    kind: pool.blended_kind(),
                    predictions: AnyView::new(predictions),
                    targets: targets.view(),
                    weights: weights.map(|weights| AnyView::new(ArrayView1::from(weights))),
                };
                score(&batch).map_err(failed)
            })?)
        }
    })
}

/// The targets in the type that a metric reads fastest.
enum Targets<'p, F> {
    Classes(Vec<i64>),
    LikePredictions(Vec<F>),
    Exact(&'p [f64]),
}

impl<'p, F: Precision> Targets<'p, F> {
    fn new(pool: &'p Pool<'_>) -> Self {
        let given = pool.targets.iter().copied();
        if pool.task() != Task::Regression {
            Self::Classes(given.map(|class| class as i64).collect())
        } else if given
            .clone()
            .all(|target| F::from_f64(target).to_f64() == target)
        {
            Self::LikePredictions(given.map(F::from_f64).collect())
        } else {
            Self::Exact(&pool.targets)
        }
    }

    fn view(&self) -> AnyView<'_> {
        match self {
            Self::Classes(classes) => AnyView::new(ArrayView1::from(classes)),
            Self::LikePredictions(values) => AnyView::new(ArrayView1::from(values)),
            Self::Exact(values) => AnyView::new(ArrayView1::from(*values)),
        }
    }
}
