//! Many models' predictions on the same rows, checked once.

mod builder;
mod faults;
mod input;
mod interleaved;
mod outputs;
mod targets;
mod task;

use std::ops::Range;
use std::sync::Arc;

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::{AnyView, ArrayLike, Element, Integer, Kind};
use ndarray::ArrayView;

pub use builder::PoolBuilder;
pub(crate) use builder::check_weights;
pub(crate) use input::Given;
pub use input::{ClassScores, ModelPredictions};
use interleaved::Interleaved;
pub(crate) use outputs::{BLOCK, GROUP, Outputs, Tile, cut};
pub(crate) use targets::Targets;
use targets::pick_rows;
pub use task::Task;

use crate::ensemble::Merge;
use crate::scoring::Judge;
use crate::{Combiner, Error, Objective};

/// Many models' predictions on the same validation rows, with those rows' targets.
///
/// The predictions are borrowed in any of the forms of [`ModelPredictions`], and checked once.
/// Logits become probabilities before they are blended. [`Pool::builder`] adds model names and
/// row weights.
///
/// ```
/// use batchwise_ensemble_selection::{ndarray::array, prelude::*};
///
/// let predictions = array![[1.0f32, 1.0], [-2.0, 2.0]]; // [models, rows]
/// let pool = Pool::regression(&predictions, [0.0, 0.0])?;
/// assert_eq!(pool.scores(Objective::Mae)?, [1.0, 2.0]);
/// # Ok::<(), batchwise_ensemble_selection::Error>(())
/// ```
///
/// # Errors
///
/// Every constructor gives:
///
/// - [`Error::Count`] for no models or no rows, or more than the [limits](crate::limits);
/// - [`Error::Shape`] or [`Error::Length`] if the models, targets, names or weights do not match;
/// - [`Error::Prediction`] for NaN, an infinite value, a probability outside `[0, 1]`, or a row
///   of probabilities that does not sum to 1;
/// - [`Error::Value`] or [`Error::ZeroWeights`] for a bad target or weight.
#[derive(Debug, Clone)]
pub struct Pool<'a> {
    pub(crate) outputs: Outputs<'a>,
    pub(crate) targets: Arc<Targets>,
    pub(crate) weights: Option<Arc<Vec<f64>>>,
    /// How many the user gave, which may be more than `outputs` holds.
    models: usize,
    names: Option<Arc<[String]>>,
    skipped: Vec<usize>,
}

impl<'a> Pool<'a> {
    /// Starts a pool with names, row weights, or models to skip.
    pub fn builder() -> PoolBuilder {
        PoolBuilder::default()
    }

    /// Predicted quantities, `[models, rows]`.
    ///
    /// # Errors
    ///
    /// As [`Pool`] lists them.
    pub fn regression<Form>(
        predictions: impl ModelPredictions<'a, Form>,
        targets: impl ArrayLike<Elem: Element>,
    ) -> Result<Self, Error> {
        Self::builder().regression(predictions, targets)
    }

    /// Scores for class 1, `[models, rows]`, and targets of 0 or 1.
    ///
    /// # Errors
    ///
    /// As [`Pool`] lists them.
    pub fn binary<Form>(
        predictions: impl ClassScores<Inner: ModelPredictions<'a, Form>>,
        targets: impl ArrayLike<Elem: Integer>,
    ) -> Result<Self, Error> {
        Self::builder().binary(predictions, targets)
    }

    /// Scores for every class, `[models, rows, classes]`, and each row's class.
    ///
    /// # Errors
    ///
    /// As [`Pool`] lists them.
    pub fn multiclass<Form>(
        predictions: impl ClassScores<Inner: ModelPredictions<'a, Form>>,
        targets: impl ArrayLike<Elem: Integer>,
    ) -> Result<Self, Error> {
        Self::builder().multiclass(predictions, targets)
    }

    /// What the models predict.
    pub fn task(&self) -> Task {
        self.outputs.task
    }

    /// The number of models, skipped ones included.
    pub fn models(&self) -> usize {
        self.models
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.outputs.rows
    }

    /// The models' names, if they were given.
    pub fn names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// The models that [`PoolBuilder::skip_invalid`] left out.
    pub fn skipped(&self) -> &[usize] {
        &self.skipped
    }

    /// Each model's own score. A skipped model's is NaN.
    ///
    /// # Errors
    ///
    /// As [`Objective`] lists them.
    pub fn scores(&self, objective: Objective) -> Result<Vec<f64>, Error> {
        let judge = Judge::new(self, &objective, 1)?;
        Ok(self.by_id(judge.singles(), f64::NAN))
    }

    /// One value for each model that the user gave, from one for each slot.
    pub(crate) fn by_id(&self, by_slot: &[f64], absent: f64) -> Vec<f64> {
        let mut values = vec![absent; self.models];
        for (&id, &value) in self.outputs.ids.iter().zip(by_slot) {
            values[id] = value;
        }
        values
    }

    /// The reverse of [`Self::by_id`].
    pub(crate) fn by_slot(&self, by_id: &[f64]) -> Vec<f64> {
        pick(by_id, &self.outputs.ids)
    }

    pub(crate) fn total_weight(&self) -> f64 {
        self.weights
            .as_ref()
            .map_or(self.rows() as f64, |weights| weights.iter().sum())
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The weights of some rows, if the pool has any.
    pub(crate) fn weights_of(&self, rows: Range<usize>) -> Option<&[f64]> {
        self.weights.as_ref().map(|weights| &weights[rows])
    }

    #[inline]
    pub(crate) fn class(&self, row: usize) -> usize {
        self.targets.class(row)
    }

    /// The bytes that a selection may still take, if it is to need no more than one copy of the
    /// predictions. Each thread's small buffers get a share, and a small pool is not held to it.
    pub(crate) fn room(&self) -> usize {
        let weights = self
            .weights
            .as_ref()
            .map_or(0, |weights| size_of_val(&weights[..]));
        let picked = self
            .outputs
            .picked
            .as_ref()
            .map_or(0, |rows| size_of_val(&rows[..]));
        (self.outputs.bytes.max(4 << 20) / 32 * 31)
            .saturating_sub(self.targets.bytes() + weights + picked)
    }

    /// The pool with only these slots, which rise.
    pub(crate) fn with_models(mut self, slots: &[usize]) -> Self {
        self.outputs = self.outputs.with_models(slots);
        self
    }

    /// The pool with only these rows, which rise. No prediction is copied.
    pub(crate) fn with_rows(mut self, rows: Vec<u32>) -> Result<Self, Error> {
        self.targets = Arc::new(self.targets.pick(&rows));
        self.weights = self
            .weights
            .map(|weights| Arc::new(pick_rows(&weights, &rows)));
        self.outputs = self.outputs.with_rows(rows);
        if self.total_weight() == 0.0 {
            return Err(Error::ZeroWeights {
                what: "row weight in a sample or fold",
            });
        }
        Ok(self)
    }

    /// The score of `members`, which are slots and weights, merged as `predict` merges them.
    pub(crate) fn score_of_members(
        &self,
        combiner: Combiner,
        members: &[(usize, f64)],
        objective: &Objective,
    ) -> Result<f64, Error> {
        let (slots, weights): (Vec<usize>, _) = members.iter().copied().unzip();
        let mut alone = self.with_outputs(self.outputs.with_models(&slots));
        if slots.len() > 1 || combiner != Combiner::Mean {
            combiner.check_values(&alone.outputs)?;
            alone.outputs.merge = Some(Merge { combiner, weights });
        }
        Ok(Judge::new(&alone, objective, 1)?.singles()[0])
    }

    /// The score of one blended prediction for this pool's rows.
    pub(crate) fn score_of<F: Precision>(
        &self,
        blended: &[F],
        objective: &Objective,
    ) -> Result<f64, Error> {
        let shape = self.task().shape(self.rows());
        let view = ArrayView::from_shape(shape, blended).expect("a blend has every row");
        let given = Given {
            views: vec![AnyView::new(view)],
            interleaved: None,
            element_bytes: size_of::<F>(),
        };
        let mut outputs = Outputs::new(
            self.task(),
            self.blended_kind(),
            given,
            vec![0].into(),
            None,
        )?;
        // As a merge of one, it is not taken for a model of the pool.
        outputs.merge = Some(Merge {
            combiner: Combiner::Mean,
            weights: vec![1.0],
        });
        Ok(Judge::new(&self.with_outputs(outputs), objective, 1)?.singles()[0])
    }

    fn with_outputs<'b>(&self, outputs: Outputs<'b>) -> Pool<'b> {
        Pool {
            outputs,
            targets: self.targets.clone(),
            weights: self.weights.clone(),
            models: self.models,
            names: self.names.clone(),
            skipped: Vec::new(),
        }
    }

    /// What a blend of these models holds.
    pub(crate) fn blended_kind(&self) -> Kind {
        match self.task() {
            Task::Regression => Kind::Values,
            _ => Kind::Probabilities,
        }
    }
}

fn pick<T: Clone>(values: &[T], positions: &[usize]) -> Vec<T> {
    positions
        .iter()
        .map(|&position| values[position].clone())
        .collect()
}
