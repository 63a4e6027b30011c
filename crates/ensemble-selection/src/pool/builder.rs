use std::sync::Arc;

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::{AnyView, ArrayLike, Element, Integer, Kind};

use super::{BLOCK, ClassScores, Given, ModelPredictions, Outputs, Pool, Targets, Task, cut};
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
        self.weights = Some(if weights.len() <= limits::VALUES {
            Ok(to_f64(&AnyView::new(weights)))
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
            Given::new(predictions)?,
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
            Given::new(predictions)?,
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
        let given = Given::new(predictions)?;
        let &[_, classes @ 2..=usize::MAX] = given.views[0].shape() else {
            return Err(Error::Shape {
                model: 0,
                name: self.names.and_then(|names| names.into_iter().next()),
                found: given.views[0].shape().to_vec(),
                expected: "[rows, classes], with at least two classes".into(),
            });
        };
        self.build(
            Task::Multiclass(classes),
            kind,
            given,
            &AnyView::new(targets.as_view()),
        )
    }

    fn build<'a>(
        self,
        task: Task,
        kind: Kind,
        given: Given<'a>,
        targets: &AnyView<'_>,
    ) -> Result<Pool<'a>, Error> {
        let (models, names) = (given.views.len(), self.names);
        if let Some(names) = &names {
            Error::check_len("names (one a model)", names.len(), models)?;
        }
        let outputs = Outputs::new(task, kind, given, (0..models).collect(), names.as_deref())?;
        let rows = outputs.rows;
        limits::check("rows", rows, limits::VALUES)?;
        Error::check_len("targets (one a row)", targets.len(), rows)?;
        let targets = Arc::new(Targets::new(task, targets)?);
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
        let usable: Vec<usize> = (0..models)
            .filter(|model| skipped.binary_search(model).is_err())
            .collect();
        let pool = Pool {
            outputs,
            targets,
            weights: weights.map(Arc::new),
            models,
            names: names.map(Into::into),
            skipped,
        };
        Ok(if pool.skipped.is_empty() {
            pool
        } else {
            pool.with_models(&usable)
        })
    }
}

fn to_f64(view: &AnyView<'_>) -> Vec<f64> {
    let (mut values, mut scratch) = (Vec::with_capacity(view.len()), Vec::new());
    for block in cut(0..view.len(), BLOCK) {
        values.extend_from_slice(view.floats(block, &mut scratch));
    }
    values
}

/// Refuses weights that are negative, not finite, or all 0.
pub(crate) fn check_weights(what: &'static str, weights: &[f64]) -> Result<(), Error> {
    if let Some(position) = f64::first_outside(weights, 0.0, limits::MAGNITUDE) {
        return Err(Error::Value {
            what,
            position,
            value: weights[position],
            expected: "from 0 to 1e90".into(),
        });
    }
    if weights.iter().all(|&weight| weight == 0.0) {
        return Err(Error::ZeroWeights { what });
    }
    Ok(())
}
