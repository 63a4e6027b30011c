use std::fmt::Debug;

use crate::{BoxError, Kind, Result};

/// Why a metric refused its input or has no result. A call that fails leaves the state as it was.
///
/// Rows are numbered from 0 within the batch, in row-major order over all axes but the classes.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The predictions and the targets do not fit together.
    #[error(
        "predictions of shape {predictions:?} do not fit targets of shape {targets:?}: {advice}"
    )]
    Shape {
        /// The shape of the predictions.
        predictions: Vec<usize>,
        /// The shape of the targets.
        targets: Vec<usize>,
        /// What would fit.
        advice: String,
    },
    /// There is not one weight, or one query id, for each row.
    #[error("{what} of shape {shape:?} do not fit rows of shape {rows:?}")]
    RowCount {
        /// What was given for the rows.
        what: &'static str,
        /// Its shape.
        shape: Vec<usize>,
        /// The shape of the rows.
        rows: Vec<usize>,
    },
    /// The metric cannot use this kind of prediction.
    #[error("this metric cannot use {kind}: it takes {expected}")]
    Kind {
        /// The kind that was given.
        kind: Kind,
        /// The kinds that it takes.
        expected: &'static str,
    },
    /// A prediction, a target or a weight is NaN or out of range.
    #[error("row {row} has the {what} {value}, but expected {expected}")]
    Value {
        /// The first row at fault.
        row: usize,
        /// Which input holds the value, such as `"target"`.
        what: &'static str,
        /// The value at fault.
        value: f64,
        /// What is allowed there.
        expected: String,
    },
    /// An option is out of range or does not suit the input, or a size is past a limit.
    #[error("{name} is {value}, but expected {expected}")]
    Setting {
        /// The option or size.
        name: &'static str,
        /// Its value.
        value: String,
        /// What is allowed.
        expected: &'static str,
    },
    /// Two states, or a state and a batch, cannot be added up.
    #[error(
        "cannot combine states that differ in {what}: {ours} here, and {theirs} in what was added"
    )]
    Mismatch {
        /// What differs.
        what: &'static str,
        /// Its value in the receiver.
        ours: String,
        /// Its value in the other state or the batch.
        theirs: String,
    },
    /// An option that changes what is counted was set after an update.
    #[error(
        "`{name}` was set after an update, and the rows before it cannot be counted again: \
         set it before the first update, or call `reset()`"
    )]
    LateOption {
        /// The option.
        name: &'static str,
    },
    /// The metric has no value for these rows.
    #[error("the result is undefined: {reason}")]
    Undefined {
        /// Why not.
        reason: String,
    },
    /// Memory for a result or a copy was refused.
    #[error(transparent)]
    Memory(#[from] batchwise_tensor_core::Error),
    /// A metric from outside this crate failed, or the plotting library did.
    #[error(transparent)]
    Other(BoxError),
}

impl Error {
    #[cold]
    pub(crate) fn shape(predictions: &[usize], targets: &[usize], advice: &str) -> Self {
        let advice = match (predictions.first(), targets.first()) {
            (Some(ours), Some(theirs)) if ours != theirs => {
                format!(
                    "{advice} (row {} is missing from one of them)",
                    ours.min(theirs)
                )
            }
            _ => advice.into(),
        };
        Self::Shape {
            predictions: predictions.into(),
            targets: targets.into(),
            advice,
        }
    }

    #[cold]
    pub(crate) fn value(
        row: usize,
        what: &'static str,
        value: f64,
        expected: impl Into<String>,
    ) -> Self {
        Self::Value {
            row,
            what,
            value,
            expected: expected.into(),
        }
    }

    #[cold]
    pub(crate) fn mismatch(what: &'static str, ours: impl Debug, theirs: impl Debug) -> Self {
        Self::Mismatch {
            what,
            ours: format!("{ours:?}"),
            theirs: format!("{theirs:?}"),
        }
    }

    #[cold]
    pub(crate) fn undefined(reason: impl Into<String>) -> Self {
        Self::Undefined {
            reason: reason.into(),
        }
    }

    #[cold]
    pub(crate) fn empty() -> Self {
        Self::undefined("there were no updates, or every row was ignored or had no weight")
    }

    /// The error of any metric, as itself if it is one of ours.
    pub(crate) fn of_metric(error: impl Into<BoxError>) -> Self {
        error
            .into()
            .downcast()
            .map_or_else(Self::Other, |ours| *ours)
    }
}

/// Refuses the setting `name` unless it is `valid`.
#[inline]
pub(crate) fn require(
    valid: bool,
    name: &'static str,
    value: impl Debug,
    expected: &'static str,
) -> Result<()> {
    if valid {
        Ok(())
    } else {
        Err(Error::Setting {
            name,
            value: format!("{value:?}"),
            expected,
        })
    }
}

/// Refuses to combine two states unless they agree on `what`.
#[inline]
pub(crate) fn same<T: PartialEq + Debug>(what: &'static str, ours: &T, theirs: &T) -> Result<()> {
    if ours == theirs {
        Ok(())
    } else {
        Err(Error::mismatch(what, ours, theirs))
    }
}
