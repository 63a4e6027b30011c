//! Using an ensemble on new rows.

use std::borrow::Cow;

use batchwise_tensor_core::{AnyView, Float};
use ndarray::{Array, Dimension};

use super::Ensemble;
use crate::pool::{Given, Outputs};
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
        let interleaved = predictions.interleaved();
        let views = predictions.into_views()?;
        Error::check_len(
            "models' predictions (as in the pool)",
            views.len(),
            self.weights().len(),
        )?;
        let members = Given {
            views: self
                .members
                .iter()
                .map(|&model| AnyView::new(views[model].view()))
                .collect(),
            interleaved: interleaved.map(|all| all.with_models(&self.members)),
            element_bytes: size_of::<P::Elem>(),
        };
        self.blend(members)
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
        self.blend(Given::new(predictions)?)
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
        self.blend_into(&self.outputs(Given::new(predictions)?)?, out)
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
        pool.score_of_members(self.combiner(), &self.slots(&pool.outputs)?, &objective)
    }

    /// Each member's slot in `outputs`, and its weight.
    pub(crate) fn slots(&self, outputs: &Outputs<'_>) -> Result<Vec<(usize, f64)>, Error> {
        self.members
            .iter()
            .map(|&id| Ok((outputs.slot_of(id)?, self.weights()[id])))
            .collect()
    }

    fn blend<F: Float, D: Dimension>(&self, members: Given<'_>) -> Result<Array<F, D>, Error> {
        let (members, mut values) = (self.outputs(members)?, Vec::new());
        self.blend_into(&members, &mut values)?;
        let mut shape = D::zeros(self.task().rank());
        for (axis, &len) in members.views[0].shape().iter().enumerate() {
            shape[axis] = len;
        }
        Ok(Array::from_shape_vec(shape, values).expect("a blend has the shape of each member"))
    }

    fn blend_into<F: Float>(&self, members: &Outputs<'_>, out: &mut Vec<F>) -> Result<(), Error> {
        let merge = &self.merge;
        // With nothing in `out` to lose, the members are checked in the pass that merges them.
        if out.is_empty() && merge.write(members, true, out)? {
            return Ok(());
        }
        if let Some((_, fault)) = members.faults(self.names()).into_iter().next() {
            return Err(fault);
        }
        merge.combiner.check_values(members)?;
        merge.write(members, false, out).map(drop)
    }

    fn outputs<'a>(&'a self, members: Given<'a>) -> Result<Outputs<'a>, Error> {
        Error::check_len(
            "models' predictions (one a member)",
            members.views.len(),
            self.members.len(),
        )?;
        Outputs::new(
            self.task(),
            self.input(),
            members,
            Cow::from(&self.members),
            self.names(),
        )
    }
}
