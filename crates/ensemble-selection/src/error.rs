use batchwise_tensor_core::BoxError;

/// What can go wrong in building a pool, selecting from it, or predicting.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There are none of something, or more than the [limit](crate::limits).
    #[error("the number of {what} is {count}, but it must be from 1 to {limit}")]
    Count {
        /// What was counted.
        what: &'static str,
        /// How many there are.
        count: usize,
        /// The most that there may be.
        limit: usize,
    },
    /// Two things that go together differ in length.
    #[error("{found} {what} were given, but {expected} are needed")]
    Length {
        /// What was counted, and what it should match.
        what: &'static str,
        /// How many there are.
        found: usize,
        /// How many there should be.
        expected: usize,
    },
    /// A model's predictions have the wrong shape.
    #[error("{} has predictions of shape {found:?}, but needs {expected}", label(*.model, .name))]
    Shape {
        /// The model's position.
        model: usize,
        /// Its name, if it has one.
        name: Option<String>,
        /// The shape of that model's predictions.
        found: Vec<usize>,
        /// What it should be.
        expected: String,
    },
    /// A prediction is NaN or out of range.
    #[error("{} gives {value:?} in row {row}, but {rule}", label(*.model, .name))]
    Prediction {
        /// The model's position.
        model: usize,
        /// Its name, if it has one.
        name: Option<String>,
        /// The first row at fault.
        row: usize,
        /// The value at fault, or the row's sum.
        value: f64,
        /// The rule that it breaks.
        rule: &'static str,
    },
    /// A target or a weight is NaN or out of range.
    #[error("the {what} at position {position} is {value}, but it must be {expected}")]
    Value {
        /// What the value is.
        what: &'static str,
        /// Its row, or its model.
        position: usize,
        /// The value.
        value: f64,
        /// What it should be.
        expected: String,
    },
    /// Row weights or model weights add up to nothing.
    #[error("every {what} is 0, but at least one must be positive")]
    ZeroWeights {
        /// Which weights.
        what: &'static str,
    },
    /// An option is out of range.
    #[error("{name} is {value}, but it must be {expected}")]
    Option {
        /// The option.
        name: &'static str,
        /// Its value.
        value: f64,
        /// What it should be.
        expected: String,
    },
    /// A scorecard lacks the metric to rank by.
    #[error("{} has no score named {metric:?}; it has {available:?}", label(*.model, .name))]
    MissingMetric {
        /// The model's position.
        model: usize,
        /// Its name, if it has one.
        name: Option<String>,
        /// The metric that was asked for.
        metric: String,
        /// The metrics on its scorecard.
        available: Vec<String>,
    },
    /// Two scorecards disagree on whether more of a metric is better.
    #[error("{} gives {metric:?} the opposite direction to the models before it", label(*.model, .name))]
    MixedDirections {
        /// The position of the first model that disagrees.
        model: usize,
        /// Its name, if it has one.
        name: Option<String>,
        /// The metric.
        metric: String,
    },
    /// An objective, selector, measure or combiner does not apply to this task.
    #[error("{what} needs {needs}")]
    Unsupported {
        /// What was asked for.
        what: String,
        /// What it works with.
        needs: &'static str,
    },
    /// A model that the pool skipped was given a weight.
    #[error("model {model} has a weight, but the pool skipped it for an invalid prediction")]
    Skipped {
        /// The model's position.
        model: usize,
    },
    /// There is nothing to select.
    #[error("no model can be selected: {reason}")]
    NoModel {
        /// Why not.
        reason: String,
    },
    /// A custom objective returned an error.
    #[error("the objective {objective:?} failed{}: {source}", culprit(*.model, .name, *.alone))]
    Objective {
        /// The objective's name.
        objective: String,
        /// The position of the model that was being tried. `None` for a finished ensemble.
        model: Option<usize>,
        /// Its name, if it has one.
        name: Option<String>,
        /// Whether that model was scored alone, and not as it joined a blend.
        alone: bool,
        /// Its error.
        source: BoxError,
    },
    /// Memory was refused.
    #[error(transparent)]
    Memory(#[from] batchwise_tensor_core::Error),
}

impl Error {
    /// Refuses `found` unless it is `expected`.
    pub(crate) fn check_len(what: &'static str, found: usize, expected: usize) -> Result<(), Self> {
        if found == expected {
            return Ok(());
        }
        Err(Self::Length {
            what,
            found,
            expected,
        })
    }

    /// Refuses a proportion outside `(0, 1]`.
    pub(crate) fn check_proportion(name: &'static str, value: f64) -> Result<(), Self> {
        if value > 0.0 && value <= 1.0 {
            return Ok(());
        }
        let expected = "above 0 and at most 1".into();
        Err(Self::Option {
            name,
            value,
            expected,
        })
    }
}

fn label(model: usize, name: &Option<String>) -> String {
    match name {
        Some(name) => format!("model {model} ({name:?})"),
        None => format!("model {model}"),
    }
}

fn culprit(model: Option<usize>, name: &Option<String>, alone: bool) -> String {
    match model {
        Some(model) if alone => format!(" on {}", label(model, name)),
        Some(model) => format!(" on a blend that {} joined", label(model, name)),
        None => String::new(),
    }
}
