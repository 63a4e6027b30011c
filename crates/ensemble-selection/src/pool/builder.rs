use std::sync::Arc;

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::{AnyView, ArrayLike, Element, Integer, Kind};
use ndarray::ArrayView;

use super::{ClassScores, ModelPredictions, Outputs, Pool, Task};
use crate::{Error, limits};

/// The options of a [`Pool`]. It ends with the task, which checks everything.
///
/// ```
/// use batchwise_ensemble_selection::prelude::*;
///
/// let predictions = [vec![f32::NAN, 0.9], vec![0.6, 0.9]];
/// let pool = Pool::builder()
///     .names(["forest", "bayes"])
///     .row_weights([9.0, 1.0])
///     .skip_invalid()
///     .binary(Probabilities(&predictions), [0, 1])?;
/// assert_eq!(pool.skipped(), [0]);
/// # Ok::<(), batchwise_ensemble_selection::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct PoolBuilder {
    names: Option<Vec<String>>,
    weights: Option<Result<Vec<f64>, usize>>,
    skip_invalid: bool,
}

impl PoolBuilder {
    /// Names the models, for tables and errors.
    pub fn names(mut self, names: impl IntoIterator<Item: ToString>) -> Self {
        let names = names.into_iter().take(limits::MODELS + 1);
        self.names = Some(names.map(|name| name.to_string()).collect());
        self
    }

    /// Makes each row count by its weight, in every objective and measure.
    pub fn row_weights(mut self, weights: impl ArrayLike<Elem: Element>) -> Self {
        let weights = weights.as_view();
        let fits = weights.len() <= limits::VALUES;
        self.weights = Some(if fits {
            Ok(to_f64(weights))
        } else {
            Err(weights.len())
        });
        self
    }

    /// Leaves out a model with an invalid prediction, which is otherwise an error. It keeps its
    /// position, gets weight 0, and is listed by [`Pool::skipped`] and by the ensemble.
    pub fn skip_invalid(mut self) -> Self {
        self.skip_invalid = true;
        self
    }

    /// As [`Pool::regression`].
    ///
    /// # Errors
    ///
    /// As [`Pool`] lists them.
    pub fn regression<'a, Form>(
        self,
        predictions: impl ModelPredictions<'a, Form>,
        targets: impl ArrayLike<Elem: Element>,
    ) -> Result<Pool<'a>, Error> {
        let targets = AnyView::new(targets.as_view());
        self.build(
            Task::Regression,
            Kind::Values,
            erase(predictions)?,
            &targets,
        )
    }

    /// As [`Pool::binary`].
    ///
    /// # Errors
    ///
    /// As [`Pool`] lists them.
    pub fn binary<'a, Form>(
        self,
        predictions: impl ClassScores<Inner: ModelPredictions<'a, Form>>,
        targets: impl ArrayLike<Elem: Integer>,
    ) -> Result<Pool<'a>, Error> {
        let (kind, predictions) = predictions.into_parts();
        self.build(
            Task::Binary,
            kind,
            erase(predictions)?,
            &AnyView::new(targets.as_view()),
        )
    }

    /// As [`Pool::multiclass`].
    ///
    /// # Errors
    ///
    /// As [`Pool`] lists them.
    pub fn multiclass<'a, Form>(
        self,
        predictions: impl ClassScores<Inner: ModelPredictions<'a, Form>>,
        targets: impl ArrayLike<Elem: Integer>,
    ) -> Result<Pool<'a>, Error> {
        let (kind, predictions) = predictions.into_parts();
        let views = erase(predictions)?;
        let &[_, classes @ 2..=usize::MAX] = views[0].shape() else {
            return Err(Error::Shape {
                model: 0,
                name: self.names.and_then(|names| names.into_iter().next()),
                found: views[0].shape().to_vec(),
                expected: "[rows, classes], with at least two classes".into(),
            });
        };
        self.build(
            Task::Multiclass(classes),
            kind,
            views,
            &AnyView::new(targets.as_view()),
        )
    }

    fn build<'a>(
        self,
        task: Task,
        kind: Kind,
        views: Vec<AnyView<'a>>,
        targets: &AnyView<'_>,
    ) -> Result<Pool<'a>, Error> {
        let (models, names) = (views.len(), self.names);
        if let Some(names) = &names {
            Error::check_len("names (one a model)", names.len(), models)?;
        }
        let outputs = Outputs::new(task, kind, views, (0..models).collect(), names.as_deref())?;
        let rows = outputs.rows;
        limits::check("rows", rows, limits::VALUES)?;
        Error::check_len("targets (one a row)", targets.len(), rows)?;
        let targets: Arc<[f64]> = targets.floats(0..rows, &mut Vec::new()).into();
        check_targets(task, &targets)?;
        let weights = self.weights.transpose().map_err(|count| Error::Count {
            what: "row weights",
            count,
            limit: limits::VALUES,
        })?;
        if let Some(weights) = &weights {
            Error::check_len("row weights (one a row)", weights.len(), rows)?;
            check_weights("row weight", weights)?;
        }

        let mut faults = outputs.faults(names.as_deref());
        if !faults.is_empty() && (!self.skip_invalid || faults.len() == models) {
            return Err(faults.swap_remove(0).1);
        }
        let skipped: Vec<usize> = faults.into_iter().map(|(model, _)| model).collect();
        let usable = (0..models)
            .filter(|model| skipped.binary_search(model).is_err())
            .collect();
        let pool = Pool {
            outputs,
            targets,
            weights,
            models,
            names,
            skipped,
        };
        Ok(if pool.skipped.is_empty() {
            pool
        } else {
            pool.with_models(usable)
        })
    }
}

fn erase<'a, Form>(models: impl ModelPredictions<'a, Form>) -> Result<Vec<AnyView<'a>>, Error> {
    Ok(models.into_views()?.into_iter().map(AnyView::new).collect())
}

fn to_f64<T: Element, D: ndarray::Dimension>(values: ArrayView<'_, T, D>) -> Vec<f64> {
    values.iter().map(|value| value.to_f64()).collect()
}

fn check_targets(task: Task, targets: &[f64]) -> Result<(), Error> {
    if task == Task::Regression {
        let range = [-limits::MAGNITUDE, limits::MAGNITUDE];
        return check_range("target", targets, range, "finite, and within 1e90 of 0");
    }
    let last = task.width().max(2) - 1;
    check_range(
        "target",
        targets,
        [0.0, last as f64],
        &format!("a class from 0 to {last}"),
    )
}

/// Refuses weights that are negative, not finite, or all 0.
pub(crate) fn check_weights(what: &'static str, weights: &[f64]) -> Result<(), Error> {
    check_range(what, weights, [0.0, limits::MAGNITUDE], "from 0 to 1e90")?;
    if weights.iter().all(|&weight| weight == 0.0) {
        return Err(Error::ZeroWeights { what });
    }
    Ok(())
}

fn check_range(
    what: &'static str,
    values: &[f64],
    [low, high]: [f64; 2],
    expected: &str,
) -> Result<(), Error> {
    match f64::first_outside(values, low, high) {
        None => Ok(()),
        Some(position) => Err(Error::Value {
            what,
            position,
            value: values[position],
            expected: expected.into(),
        }),
    }
}
