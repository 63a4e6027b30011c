use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::require;
use crate::input::Classes;

/// How the results of the classes become one number. For each class's own, see `per_class()`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Average {
    /// The result of class 1 of two.
    Binary,
    /// The result of all classes pooled.
    Micro,
    /// The plain mean over the classes that occur.
    Macro,
    /// The mean over the classes, each weighted by its targets.
    Weighted,
    /// The mean over multilabel rows of each row's own result.
    Samples,
}

impl Average {
    /// Refuses classes that this average does not suit.
    pub(crate) fn check(self, classes: Classes) -> Result<()> {
        match self {
            Self::Binary => require(
                !classes.is_multilabel() && classes.len() <= 2,
                "average",
                self,
                "Micro, Macro or Weighted, since the rows are not binary",
            ),
            Self::Samples => require(
                classes.is_multilabel(),
                "average",
                self,
                "another, unless the rows are `.multilabel()`",
            ),
            _ => Ok(()),
        }
    }

    /// A metric's name under this average.
    pub(crate) fn name(self, metric: &str) -> String {
        match self {
            Self::Binary => metric.into(),
            _ => format!("{metric} ({})", format!("{self:?}").to_lowercase()),
        }
    }

    /// The macro or weighted mean of each class's result and support, unless nothing has weight.
    #[inline]
    pub(crate) fn mean(self, classes: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
        let (total, weight) = classes.fold((0.0, 0.0), |(total, weight), (value, support)| {
            let share = if self == Self::Weighted { support } else { 1.0 };
            (total + value * share, weight + share)
        });
        (weight > 0.0).then(|| total / weight)
    }
}
