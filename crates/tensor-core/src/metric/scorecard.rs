use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Table;
use crate::saved::{self, Version};

/// Whether more or less of a metric is better.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// More is better, as for accuracy.
    Maximize,
    /// Less is better, as for a loss.
    Minimize,
}

impl Direction {
    /// Orders two scores with the better one first, and NaN after every number.
    pub fn best_first(self, left: f64, right: f64) -> Ordering {
        let order = match self {
            Self::Maximize => right.partial_cmp(&left),
            Self::Minimize => left.partial_cmp(&right),
        };
        order.unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
    }
}

/// One line of a [`Scorecard`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The metric's name.
    pub name: String,
    /// Its result.
    #[serde(with = "saved::exact")]
    pub value: f64,
    /// Whether more or less is better.
    pub direction: Direction,
}

/// One model's scores, by name. It prints as a table.
///
/// ```
/// use batchwise_tensor_core::{Direction, Scorecard};
///
/// let card = Scorecard::new().with("r2", 0.9, Direction::Maximize);
/// assert_eq!(card.get("r2").map(|score| score.value), Some(0.9));
/// assert_eq!(card.to_string(), "metric   score  better\nr2      0.9000  higher");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Scorecard {
    version: Version<1>,
    scores: Vec<Score>,
}

impl Scorecard {
    /// No scores.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a score, in place of any other with that name.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: f64, direction: Direction) -> Self {
        let score = Score {
            name: name.into(),
            value,
            direction,
        };
        match self.scores.iter_mut().find(|old| old.name == score.name) {
            Some(old) => *old = score,
            None => self.scores.push(score),
        }
        self
    }

    /// The score with this name.
    pub fn get(&self, name: &str) -> Option<&Score> {
        self.scores.iter().find(|score| score.name == name)
    }

    /// Every score, in the order they were added.
    pub fn scores(&self) -> &[Score] {
        &self.scores
    }
}

impl fmt::Display for Scorecard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(4);
        let mut table = Table::new(["metric", "score", "better"]);
        for Score {
            name,
            value,
            direction,
        } in &self.scores
        {
            let better = match direction {
                Direction::Maximize => "higher",
                Direction::Minimize => "lower",
            };
            table.push([name, &format!("{value:.digits$}"), better]);
        }
        table.fmt(f)
    }
}
