//! Using an ensemble on new rows.

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::{AnyView, Float};
use ndarray::{Array, ArrayView, Dimension};

use super::{Combiner, Ensemble};
use crate::pool::Outputs;
use crate::{Error, ModelPredictions, Objective, Pool};

impl Ensemble {
    /// Blends predictions for new rows, given for every model of the pool.
    ///
    /// They must be of the [kind](Self::input) that the pool held. A classifier's result is always
    /// probabilities. Only the members' predictions are read.
    ///
    /// ```
    /// use batchwise_ensemble_selection::{ndarray::array, prelude::*};
    ///
    /// let logits = array![[-1.0f32, 2.0], [1.0, 0.0]];
    /// let pool = Pool::binary(Logits(&logits), [0, 1])?;
    /// let ensemble = Ensemble::new(&pool, &[1.0, 0.0], Objective::LogLoss)?;
    /// assert_eq!(ensemble.predict(&array![[0.0f32], [f32::NAN]])?, array![0.5]);
    /// # Ok::<(), batchwise_ensemble_selection::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Length`] for the wrong number of models, [`Error::Shape`] or [`Error::Prediction`]
    /// for a member's predictions, and [`Error::Memory`].
    pub fn predict<'a, Form, P: ModelPredictions<'a, Form>>(
        &self,
        predictions: P,
    ) -> Result<Array<P::Elem, P::Dim>, Error> {
        let views = predictions.into_views()?;
        Error::check_len(
            "models' predictions (as in the pool)",
            views.len(),
            self.weights().len(),
        )?;
        self.blend(
            self.members
                .iter()
                .map(|&model| views[model].view())
                .collect(),
        )
    }

    /// As [`Self::predict`], given only the predictions of [`Self::members`], in that order.
    ///
    /// # Errors
    ///
    /// As [`Self::predict`].
    pub fn predict_members<'a, Form, P: ModelPredictions<'a, Form>>(
        &self,
        predictions: P,
    ) -> Result<Array<P::Elem, P::Dim>, Error> {
        self.blend(predictions.into_views()?)
    }

    /// As [`Self::predict_members`], in row-major order into a buffer that is reused.
    ///
    /// # Errors
    ///
    /// As [`Self::predict`]. `out` is then as it was.
    pub fn predict_members_into<'a, Form, P: ModelPredictions<'a, Form>>(
        &self,
        predictions: P,
        out: &mut Vec<P::Elem>,
    ) -> Result<(), Error> {
        self.blend_into(predictions.into_views()?, out)
    }

    /// The score of [`Self::predict`] on another pool of the same models, such as their
    /// predictions on test rows. That pool says what kind of prediction it holds.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] or [`Error::Unsupported`] if the pool has other models or another task,
    /// [`Error::Skipped`] if it skipped a member, and those of [`Objective`].
    pub fn evaluate(&self, pool: &Pool<'_>, objective: Objective) -> Result<f64, Error> {
        Error::check_len(
            "models (as in the ensemble's pool)",
            pool.models(),
            self.weights().len(),
        )?;
        let renamed = self
            .names()
            .zip(pool.names())
            .is_some_and(|(ours, theirs)| ours != theirs);
        if pool.task() != self.task() || renamed {
            let needs = "a pool with the same task, and the same models in the same order";
            return Err(Error::Unsupported {
                what: format!("this {:?} ensemble", self.task()),
                needs,
            });
        }
        score(
            pool,
            self.combiner(),
            &self.slots(&pool.outputs)?,
            &objective,
        )
    }

    /// Each member's slot in `outputs`, and its weight.
    pub(crate) fn slots(&self, outputs: &Outputs<'_>) -> Result<Vec<(usize, f64)>, Error> {
        self.members
            .iter()
            .map(|&id| Ok((outputs.slot_of(id)?, self.weights()[id])))
            .collect()
    }

    fn blend<F: Float, D: Dimension>(
        &self,
        members: Vec<ArrayView<'_, F, D>>,
    ) -> Result<Array<F, D>, Error> {
        let (shape, mut values) = (members[0].raw_dim(), Vec::new());
        self.blend_into(members, &mut values)?;
        Ok(Array::from_shape_vec(shape, values).expect("a blend has the shape of each member"))
    }

    fn blend_into<F: Float, D: Dimension>(
        &self,
        members: Vec<ArrayView<'_, F, D>>,
        out: &mut Vec<F>,
    ) -> Result<(), Error> {
        let outputs = self.checked(members.into_iter().map(AnyView::new).collect())?;
        self.combiner().apply(&outputs, &self.slots(&outputs)?, out)
    }

    fn checked<'a>(&self, views: Vec<AnyView<'a>>) -> Result<Outputs<'a>, Error> {
        Error::check_len(
            "models' predictions (one a member)",
            views.len(),
            self.members.len(),
        )?;
        let (ids, names) = (self.members.clone(), self.names());
        let outputs = Outputs::new(self.task(), self.input(), views, ids, names)?;
        match outputs.faults(names).into_iter().next() {
            Some((_, fault)) => Err(fault),
            None => Ok(outputs),
        }
    }
}

/// The slots that have a weight, each with that weight.
pub(crate) fn members_of(weights: &[f64]) -> Vec<(usize, f64)> {
    weights
        .iter()
        .copied()
        .enumerate()
        .filter(|&(_, weight)| weight > 0.0)
        .collect()
}

/// The score of `members`, which are slots and weights, merged as `predict` merges them.
pub(crate) fn score(
    pool: &Pool<'_>,
    combiner: Combiner,
    members: &[(usize, f64)],
    objective: &Objective,
) -> Result<f64, Error> {
    fn as_type<F: Precision>(
        pool: &Pool<'_>,
        combiner: Combiner,
        members: &[(usize, f64)],
        objective: &Objective,
    ) -> Result<f64, Error> {
        let mut blended = Vec::<F>::new();
        combiner.apply(&pool.outputs, members, &mut blended)?;
        pool.score_of(&blended, objective)
    }
    let score = if pool.outputs.is_f64() {
        as_type::<f64>
    } else {
        as_type::<f32>
    };
    score(pool, combiner, members, objective)
}
