//! The saved form of an ensemble, and the checks that it passes as it loads.

use batchwise_tensor_core::saved::{Version, exact};
use batchwise_tensor_core::{Direction, Kind};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Combiner, Ensemble};
use crate::{Task, limits};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Ensemble", deny_unknown_fields)]
pub(super) struct Record {
    pub version: Version<1>,
    pub task: Task,
    pub input: Kind,
    pub combiner: Combiner,
    #[serde(with = "exact")]
    pub weights: Vec<f64>,
    pub names: Option<Vec<String>>,
    pub skipped: Vec<usize>,
    pub objective: String,
    pub direction: Direction,
    pub best_single: usize,
    #[serde(with = "exact")]
    pub best_single_score: f64,
    #[serde(with = "exact")]
    pub history: Vec<f64>,
    /// The members.
    pub heaviest_first: Vec<usize>,
    #[serde(with = "exact")]
    pub scores_by_size: Vec<f64>,
}

impl Record {
    /// The first rule that this breaks.
    fn broken_rule(&self) -> Option<&'static str> {
        let (models, order) = (self.weights.len(), &self.heaviest_first);
        let weight = |model: usize| self.weights.get(model).copied().unwrap_or(f64::NAN);
        let mut members = order.clone();
        members.sort_unstable();
        let classifies = matches!(self.input, Kind::Probabilities | Kind::Logits);
        let rules = [
            (
                self.weights.iter().all(|&weight| weight >= 0.0)
                    && (self.weights.iter().sum::<f64>() - 1.0).abs() < 1e-9,
                "`weights` must be at least 0 and sum to 1",
            ),
            (
                members
                    .into_iter()
                    .eq((0..models).filter(|&model| weight(model) > 0.0))
                    && order.is_sorted_by(|&a, &b| weight(a) >= weight(b)),
                "`heaviest_first` must list the models that have a weight, by falling weight",
            ),
            (
                self.scores_by_size.len() == order.len(),
                "`scores_by_size` needs one score a member",
            ),
            (
                self.best_single < models,
                "`best_single` must be one of the models",
            ),
            (
                self.names
                    .as_ref()
                    .is_none_or(|names| names.len() == models),
                "`names` needs one name a model",
            ),
            (
                self.skipped.is_sorted_by(|a, b| a < b)
                    && self.skipped.iter().all(|&model| weight(model) == 0.0),
                "`skipped` must list models that have no weight, in rising order",
            ),
            (
                match self.task {
                    Task::Regression => self.input == Kind::Values,
                    Task::Binary => classifies,
                    Task::Multiclass(classes) => {
                        classifies && (2..=limits::VALUES).contains(&classes)
                    }
                },
                "`task` must be regression on values, or at least two classes on probabilities or logits",
            ),
            (
                self.combiner.check(self.task).is_ok(),
                "a vote needs classifiers",
            ),
        ];
        rules
            .into_iter()
            .find(|(holds, _)| !holds)
            .map(|(_, rule)| rule)
    }
}

impl Serialize for Ensemble {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.record.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Ensemble {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let record = Record::deserialize(deserializer)?;
        match record.broken_rule() {
            Some(rule) => Err(D::Error::custom(format_args!(
                "not a valid ensemble: {rule}"
            ))),
            None => Ok(Self::from_record(record)),
        }
    }
}
