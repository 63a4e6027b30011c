use std::fmt;
use std::sync::Arc;

use batchwise_tensor_core::{BoxError, Direction, Metric, Observations};
use ndarray::ArrayView2;

/// The score that a selector optimises. Row weights apply to each.
///
/// ```
/// use batchwise_ensemble_selection::prelude::*;
///
/// let worst_error = Objective::from_fn("worst error", Direction::Minimize, |trial| {
///     let errors = trial.predictions.iter().zip(trial.targets).map(|(p, y)| (p - y).abs());
///     Ok(errors.fold(0.0, f64::max))
/// });
/// let predictions = [[0.0, 3.0], [2.0, 2.0]];
/// let pool = Pool::regression(&predictions, [0.0, 0.0])?;
/// assert_eq!(pool.scores(worst_error)?, [3.0, 2.0]);
/// # Ok::<(), batchwise_ensemble_selection::Error>(())
/// ```
///
/// # Errors
///
/// Whatever takes an objective gives:
///
/// - [`Error::Unsupported`](crate::Error::Unsupported) if it does not fit the pool's task, or for
///   ROC-AUC on rows of one class;
/// - [`Error::Objective`](crate::Error::Objective) if a custom one fails;
/// - [`Error::Memory`](crate::Error::Memory) if its working copy of the pool is refused.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Objective {
    /// The mean of `-ln p`, where `p` is the true class's probability, clipped at 1e-15.
    LogLoss,
    /// The share of rows whose likeliest class is the true one. The lower class wins a tie.
    Accuracy,
    /// The area under the ROC curve. For several classes, the mean of each against the rest, over
    /// those that occur.
    RocAuc,
    /// The root of the mean squared error, for regression.
    Rmse,
    /// The mean absolute error, for regression.
    Mae,
    /// The mean squared error of the probabilities: of class 1 for two classes, and otherwise
    /// summed over the classes.
    Brier,
    /// Made by [`Self::metric`] or [`Self::from_fn`].
    Custom(CustomObjective),
}

/// A metric or a closure as an [`Objective`].
#[derive(Clone)]
pub struct CustomObjective {
    pub(crate) name: String,
    direction: Direction,
    pub(crate) function: Function,
}

type Scored = Result<f64, BoxError>;

#[derive(Clone)]
pub(crate) enum Function {
    Metric(Arc<dyn Fn(&Observations<'_>) -> Scored + Send + Sync>),
    Closure(Arc<dyn Fn(&Trial<'_>) -> Scored + Send + Sync>),
}

/// A blend of models, as the closure of [`Objective::from_fn`] sees it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Trial<'a> {
    /// Probabilities as `[rows, classes]`, or one column for a binary or regression pool.
    pub predictions: ArrayView2<'a, f64>,
    /// Each row's quantity or class. Subsampling and cross-validation give only some of the rows.
    pub targets: &'a [f64],
    /// Each row's weight, if the pool has any.
    pub weights: Option<&'a [f64]>,
}

impl Objective {
    /// Any metric with one number as its result. It is given probabilities or values, and runs on
    /// several threads at once. Whatever state it has is ignored.
    pub fn metric<M: Metric<Output = f64> + Send + Sync + 'static>(metric: M) -> Self {
        Self::Custom(CustomObjective {
            name: metric.name(),
            direction: metric.direction(),
            function: Function::Metric(Arc::new(move |batch| {
                let score = metric
                    .measure(batch)
                    .and_then(|measured| measured.compute());
                score.map_err(Into::into)
            })),
        })
    }

    /// A closure, which runs on several threads at once. A score of NaN ranks last.
    pub fn from_fn(
        name: impl Into<String>,
        direction: Direction,
        score: impl Fn(&Trial<'_>) -> Result<f64, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let function = Function::Closure(Arc::new(score));
        Self::Custom(CustomObjective {
            name: name.into(),
            direction,
            function,
        })
    }

    /// The name in tables.
    pub fn name(&self) -> &str {
        match self {
            Self::LogLoss => "log loss",
            Self::Accuracy => "accuracy",
            Self::RocAuc => "ROC-AUC",
            Self::Rmse => "RMSE",
            Self::Mae => "MAE",
            Self::Brier => "Brier score",
            Self::Custom(custom) => &custom.name,
        }
    }

    /// Whether more or less is better.
    pub fn direction(&self) -> Direction {
        match self {
            Self::Accuracy | Self::RocAuc => Direction::Maximize,
            Self::LogLoss | Self::Rmse | Self::Mae | Self::Brier => Direction::Minimize,
            Self::Custom(custom) => custom.direction,
        }
    }
}

impl fmt::Debug for CustomObjective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CustomObjective")
            .field("name", &self.name)
            .field("direction", &self.direction)
            .finish_non_exhaustive()
    }
}
