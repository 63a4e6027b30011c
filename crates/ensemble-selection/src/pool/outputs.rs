//! Models' predictions as they were given, and reading them as plain slices.

use std::convert::Infallible;
use std::ops::Range;

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::kernels::scores::argmax;
use batchwise_tensor_core::{AnyView, Kind, parallel};
use serde::{Deserialize, Serialize};

use crate::{Error, limits};

/// Values that are worked on together, so that they stay in the nearest caches.
const BLOCK: usize = 4096;
/// How far from 1 a row of probabilities may sum. It allows for `bf16`, and for rounded files.
const SLACK: f64 = 0.05;

/// What the models predict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Task {
    /// One quantity a row.
    Regression,
    /// One score a row, for class 1.
    Binary,
    /// One score for each of this many classes.
    Multiclass(usize),
}

impl Task {
    /// The number of values in a row.
    pub(crate) fn width(self) -> usize {
        match self {
            Self::Regression | Self::Binary => 1,
            Self::Multiclass(classes) => classes,
        }
    }

    /// The shape of one model's predictions.
    pub(crate) fn shape(self, rows: usize) -> Vec<usize> {
        match self {
            Self::Regression | Self::Binary => vec![rows],
            Self::Multiclass(classes) => vec![rows, classes],
        }
    }

    /// The class that each row of probabilities predicts. The lower class wins a tie.
    pub(crate) fn classes<F: Precision>(self, values: &[F]) -> Vec<i64> {
        if self == Self::Binary {
            return values
                .iter()
                .map(|value| i64::from(value.to_f64() > 0.5))
                .collect();
        }
        let mut classes = vec![0; values.len() / self.width()];
        argmax(F::reals(values), self.width(), None, &mut classes);
        classes
    }
}

/// Buffers for [`Outputs::read`].
#[derive(Debug, Default)]
pub(crate) struct Scratch<F> {
    converted: Vec<F>,
    prepared: Vec<F>,
}

/// Borrowed predictions. A model's `slot` is its place here, and its `id` is the user's index.
#[derive(Debug, Clone)]
pub(crate) struct Outputs<'a> {
    pub task: Task,
    pub kind: Kind,
    pub views: Vec<AnyView<'a>>,
    pub ids: Vec<usize>,
    pub rows: usize,
    /// Where each row is in the views, in rising order, if some are left out.
    pub picked: Option<Vec<usize>>,
}

impl<'a> Outputs<'a> {
    /// Checks that the views have the shape of `task`, and one number of rows.
    pub fn new(
        task: Task,
        kind: Kind,
        views: Vec<AnyView<'a>>,
        ids: Vec<usize>,
        names: Option<&[String]>,
    ) -> Result<Self, Error> {
        let rows = views[0].shape().first().copied().unwrap_or(0);
        let shape = task.shape(rows);
        if let Some(slot) = views.iter().position(|view| view.shape() != shape) {
            let expected = match task {
                _ if slot > 0 => format!("{shape:?}, like the first model"),
                Task::Multiclass(classes) => format!("[rows, {classes}]"),
                _ => "[rows]: one number a row".into(),
            };
            return Err(Error::Shape {
                model: ids[slot],
                name: names.map(|names| names[ids[slot]].clone()),
                found: views[slot].shape().to_vec(),
                expected,
            });
        }
        limits::check("predictions a model", views[0].len().max(1), limits::VALUES)?;
        Ok(Self {
            task,
            kind,
            views,
            ids,
            rows,
            picked: None,
        })
    }

    /// Only these rows, which rise.
    pub fn with_rows(mut self, mut rows: Vec<usize>) -> Self {
        if let Some(picked) = &self.picked {
            rows.iter_mut().for_each(|row| *row = picked[*row]);
        }
        (self.rows, self.picked) = (rows.len(), Some(rows));
        self
    }

    pub fn slot_of(&self, id: usize) -> Result<usize, Error> {
        self.ids
            .binary_search(&id)
            .map_err(|_| Error::Skipped { model: id })
    }

    pub fn models(&self) -> usize {
        self.views.len()
    }

    /// The number of values that one model gives.
    pub fn len(&self) -> usize {
        self.rows * self.task.width()
    }

    /// Whether they are read as `f64`. Every other type is read as `f32`.
    pub fn is_f64(&self) -> bool {
        self.views[0].downcast::<f64>().is_some()
    }

    /// The cost of reading one row of one model, as `parallel` counts it.
    pub fn row_cost(&self) -> usize {
        self.task.width() * if self.kind == Kind::Logits { 24 } else { 4 }
    }

    /// Cuts `rows` into ranges that fit the nearest caches.
    pub fn blocks(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let (step, end) = (BLOCK.div_ceil(self.task.width()), rows.end);
        rows.step_by(step)
            .map(move |start| start..end.min(start + step))
    }

    /// A model's values or probabilities, if they can be used where they lie.
    pub fn as_slice<F: Precision>(&self, slot: usize) -> Option<&'a [F]> {
        let as_given = self.kind != Kind::Logits && self.picked.is_none();
        self.views[slot].as_slice().filter(|_| as_given)
    }

    /// A model's values or probabilities for some rows, of which there is at least one.
    pub fn read<'s, F: Precision>(
        &'s self,
        slot: usize,
        rows: Range<usize>,
        Scratch {
            converted,
            prepared,
        }: &'s mut Scratch<F>,
    ) -> &'s [F] {
        let (view, width) = (&self.views[slot], self.task.width());
        prepared.clear();
        if let Some(picked) = &self.picked {
            let (first, last) = (picked[rows.start], picked[rows.end - 1]);
            let span = view.floats(first * width..(last + 1) * width, converted);
            let starts = picked[rows].iter().map(|row| (row - first) * width);
            if width == 1 {
                prepared.extend(starts.map(|start| span[start]));
            } else {
                starts.for_each(|start| prepared.extend_from_slice(&span[start..start + width]));
            }
        } else {
            let values = view.floats(rows.start * width..rows.end * width, converted);
            if self.kind != Kind::Logits {
                return values;
            }
            prepared.extend_from_slice(values);
        }
        if self.kind == Kind::Logits {
            F::to_probabilities(prepared, width);
        }
        prepared
    }

    /// Adds `weight` times a model's values or probabilities to `sums`.
    pub fn add_to<F: Precision>(&self, sums: &mut [f64], slot: usize, weight: f64) {
        let width = self.task.width();
        let Ok(()) = parallel::try_for_rows(sums, width, self.row_cost(), |first, sums| {
            let mut scratch = Scratch::default();
            for rows in self.blocks(first..first + sums.len() / width) {
                let sums = &mut sums[(rows.start - first) * width..(rows.end - first) * width];
                F::add_scaled(sums, self.read(slot, rows, &mut scratch), weight);
            }
            Ok::<(), Infallible>(())
        });
    }

    /// The first invalid prediction of each model that has one, in the order of the models.
    pub fn faults(&self, names: Option<&[String]>) -> Vec<(usize, Error)> {
        let mut faults = if self.is_f64() {
            self.scan::<f64>()
        } else {
            self.scan::<f32>()
        };
        faults.dedup_by_key(|(slot, _)| *slot);
        let describe = |(slot, Fault { row, value, rule }): (usize, Fault)| {
            let model = self.ids[slot];
            let name = names.map(|names| names[model].clone());
            (
                slot,
                Error::Prediction {
                    model,
                    name,
                    row,
                    value,
                    rule,
                },
            )
        };
        faults.into_iter().map(describe).collect()
    }

    fn scan<F: Precision>(&self) -> Vec<(usize, Fault)> {
        let (rows, width) = (self.rows, self.task.width());
        // Cutting the rows of all models as one range keeps threads busy when models are few.
        let chunks = parallel::map_chunks(self.models() * rows, width * size_of::<F>(), |chunk| {
            let mut scratch = Vec::new();
            let slots = chunk.start / rows.max(1)..chunk.end.div_ceil(rows.max(1));
            let faults = slots.filter_map(|slot| {
                let first = slot * rows;
                let part = chunk.start.saturating_sub(first)..rows.min(chunk.end - first);
                self.blocks(part).find_map(|block| {
                    let range = block.start * width..block.end * width;
                    let mut fault =
                        self.check::<F>(self.views[slot].floats(range, &mut scratch))?;
                    fault.row += block.start;
                    Some((slot, fault))
                })
            });
            faults.collect::<Vec<_>>()
        });
        chunks.into_iter().flatten().collect()
    }

    fn check<F: Precision>(&self, values: &[F]) -> Option<Fault> {
        let width = self.task.width();
        let outside = |low: f64, high: f64, rule| {
            let at = F::first_outside(values, low, high)?;
            Some(Fault {
                row: at / width,
                value: values[at].to_f64(),
                rule,
            })
        };
        let largest = -F::MIN.to_f64();
        match (self.kind, self.task) {
            (Kind::Probabilities, _) => outside(0.0, 1.0, "a probability must be from 0 to 1")
                .or_else(|| {
                    let unnormalized = || F::first_unnormalized(values, width, SLACK);
                    let (row, value) = (width > 1).then(unnormalized)??;
                    Some(Fault {
                        row,
                        value,
                        rule: "a row of probabilities must sum to 1",
                    })
                }),
            (Kind::Logits, Task::Binary) => {
                outside(f64::NEG_INFINITY, f64::INFINITY, "a logit must be a number")
            }
            (Kind::Logits, _) => {
                // Masked classes are the rare case, so one test clears most blocks.
                outside(-largest, largest, "")?;
                let (value, rule) = (f64::NEG_INFINITY, "a row needs one finite logit");
                outside(value, largest, "a logit must be finite or minus infinity").or_else(|| {
                    let masked = |row: &[F]| row.iter().all(|logit| logit.to_f64() == value);
                    let row = values.chunks(width).position(masked)?;
                    Some(Fault { row, value, rule })
                })
            }
            _ => {
                let largest = largest.min(limits::MAGNITUDE);
                outside(
                    -largest,
                    largest,
                    "a value must be finite, and within 1e90 of 0",
                )
            }
        }
    }
}

struct Fault {
    row: usize,
    value: f64,
    rule: &'static str,
}
