use batchwise_tensor_core::saved;
use serde::{Deserialize, Serialize};

use super::{Classes, MAX_CLASSES, Need, Rows, Weights};
use crate::error::require;
use crate::{AnyView, Error, Kind, Observations, Result};

/// What the caller declared about the targets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    /// One class a row, of as many as the predictions show.
    #[default]
    Classes,
    Binary,
    Multilabel,
}

/// The options that say how predictions of classes are read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub task: Task,
    pub class_axis: Option<usize>,
    pub ignore_index: Option<i64>,
    pub num_classes: Option<usize>,
    #[serde(with = "saved::exact")]
    pub threshold: Option<f64>,
}

const SHAPES: &str =
    "scores need one more axis than the targets, for the classes, and labels the same shape";
const AMBIGUOUS: &str = "say `.multilabel()` for a 0 or 1 target in each class or `.binary()` for a mask, \
    or pass class indices in place of one-hot targets";

impl Reading {
    /// The class that `ignore_index` names, which averages leave out.
    #[inline]
    pub fn ignored_class(&self) -> Option<usize> {
        self.ignore_index
            .filter(|_| self.task != Task::Multilabel)?
            .try_into()
            .ok()
    }

    /// Runs `work` on logits, probabilities or labels.
    #[inline]
    pub fn decisions<R>(
        &self,
        batch: &Observations<'_>,
        work: impl FnOnce(&Rows<'_>) -> Result<R>,
    ) -> Result<R> {
        self.rows(
            batch,
            Need::Classes,
            &[Kind::Values],
            "Logits, Probabilities or Labels",
            work,
        )
    }

    /// Runs `work` on logits or probabilities.
    #[inline]
    pub fn probabilities<R>(
        &self,
        batch: &Observations<'_>,
        work: impl FnOnce(&Rows<'_>) -> Result<R>,
    ) -> Result<R> {
        self.rows(
            batch,
            Need::Sums,
            &[Kind::Labels, Kind::Values],
            "Logits or Probabilities",
            work,
        )
    }

    /// Runs `work` on scores of any kind.
    #[inline]
    pub fn scores<R>(
        &self,
        batch: &Observations<'_>,
        work: impl FnOnce(&Rows<'_>) -> Result<R>,
    ) -> Result<R> {
        self.rows(
            batch,
            Need::Scores,
            &[Kind::Labels],
            "Logits, Probabilities or Values",
            work,
        )
    }

    #[inline]
    fn rows<R>(
        &self,
        batch: &Observations<'_>,
        need: Need,
        refused: &[Kind],
        expected: &'static str,
        work: impl FnOnce(&Rows<'_>) -> Result<R>,
    ) -> Result<R> {
        if refused.contains(&batch.kind) {
            return Err(Error::Kind {
                kind: batch.kind,
                expected,
            });
        }
        let moved;
        let mut views = [&batch.predictions, &batch.targets];
        if let Some(axis) = self.class_axis {
            moved = self.move_class_axis(batch, axis)?;
            views = moved.each_ref();
        }
        work(&self.lay_out(batch, need, views)?)
    }

    /// The predictions and targets, with the class axis last in those that have one.
    fn move_class_axis<'a>(
        &self,
        batch: &Observations<'a>,
        axis: usize,
    ) -> Result<[AnyView<'a>; 2]> {
        let (mut predictions, mut targets) = (batch.predictions.clone(), batch.targets.clone());
        let rank = predictions.shape().len();
        let multilabel = self.task == Task::Multilabel && rank == targets.shape().len();
        if multilabel || rank > targets.shape().len() {
            require(
                axis < rank,
                "class_axis",
                axis,
                "an axis that the predictions have",
            )?;
            let order: Vec<usize> = (0..rank)
                .filter(|&other| other != axis)
                .chain([axis])
                .collect();
            predictions = predictions.permuted_axes(&order);
            if multilabel {
                targets = targets.permuted_axes(&order);
            }
        }
        Ok([predictions, targets])
    }

    #[inline]
    fn lay_out<'a>(
        &'a self,
        batch: &'a Observations<'a>,
        need: Need,
        [predictions, targets]: [&'a AnyView<'a>; 2],
    ) -> Result<Rows<'a>> {
        let (given, mut shape) = (predictions.shape(), targets.shape());
        let misfit = |advice| {
            Err(Error::shape(
                batch.predictions.shape(),
                batch.targets.shape(),
                advice,
            ))
        };
        // Shapes are a few numbers long, too short to pay for a call to `memcmp`.
        if !given.iter().take(shape.len()).eq(shape) {
            return misfit(SHAPES);
        }
        let len = shape.iter().product();
        let (width, classes) = match (self.task, batch.kind, &given[shape.len()..]) {
            (Task::Multilabel, _, []) if shape.last().is_some_and(|&labels| labels > 0) => {
                shape = &shape[..shape.len() - 1];
                (1, Classes::Multilabel(given[shape.len()]))
            }
            (Task::Multilabel, ..) => {
                return misfit(
                    "multilabel predictions and targets have one shape, with an axis of classes",
                );
            }
            (Task::Classes, Kind::Labels, []) => (
                1,
                self.num_classes
                    .map_or(Classes::AtLeast(0), Classes::Exactly),
            ),
            (Task::Binary, _, []) => (1, Classes::Exactly(2)),
            (_, Kind::Labels, _) => return misfit(SHAPES),
            (_, _, []) if shape.len() > 1 => return misfit(AMBIGUOUS),
            (_, _, [] | [1]) => (1, Classes::Exactly(2)),
            (Task::Binary, _, &[width]) if width > 2 => {
                return misfit("binary rows have one score or two");
            }
            (_, _, &[width]) if width > 1 => (width, Classes::Exactly(width)),
            _ => return misfit(SHAPES),
        };
        require(
            classes.len() <= MAX_CLASSES,
            "the number of classes",
            classes.len(),
            "at most 16777216",
        )?;
        if let Some(declared) = self.num_classes {
            require(declared > 0, "num_classes", declared, "at least 1")?;
            require(
                declared == classes.len(),
                "the number of classes",
                classes.len(),
                "the number that `num_classes` or `class_names` declared",
            )?;
        }
        if let Some(threshold) = self.threshold {
            require(
                (0.0..=1.0).contains(&threshold),
                "threshold",
                threshold,
                "a probability from 0 to 1",
            )?;
            require(
                width <= 2,
                "threshold",
                threshold,
                "none, since the highest of three or more scores wins",
            )?;
        }
        let labels = if classes.is_multilabel() {
            classes.len()
        } else {
            1
        };
        let weights = Weights::of(batch, shape, labels)?;
        Ok(Rows {
            reading: self,
            need,
            kind: batch.kind,
            predictions,
            targets,
            weights,
            classes,
            len,
            width,
            labels,
        })
    }
}
