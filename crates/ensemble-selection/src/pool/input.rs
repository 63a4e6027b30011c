//! The forms in which users hold many models' predictions.

use batchwise_tensor_core::{AnyView, ArrayLike, Float, Kind, Logits, Probabilities};
use ndarray::{ArrayView, Dimension, RemoveAxis};

use super::Interleaved;
use crate::{Error, limits};

type Views<'a, F, D> = Vec<ArrayView<'a, F, D>>;

/// Borrowed predictions of several models, in any layout:
///
/// - one array whose first axis is the models, as `&array` or a view;
/// - one array a model, as `&[..]` or `&vec` of arrays, views, `Vec`s or slices.
///
/// The compiler infers `Form`, which only keeps those two apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a borrowed set of models' predictions",
    note = "pass `&array` with the models on the first axis, or `&[first, second]` with one float array a model",
    note = "an `Ensemble` remembers whether it takes `Logits` or `Probabilities`, so `predict` takes the bare array"
)]
pub trait ModelPredictions<'a, Form> {
    /// The float type.
    type Elem: Float + 'a;
    /// The rank of one model's predictions.
    type Dim: Dimension;

    /// One view a model.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] for no models, or more than [`limits::MODELS`].
    fn into_views(self) -> Result<Views<'a, Self::Elem, Self::Dim>, Error>;

    /// The memory of one array in which the models lie side by side.
    #[doc(hidden)]
    fn interleaved(&self) -> Option<Interleaved<'a>> {
        None
    }
}

/// The form with the models on the first axis of one array.
#[derive(Debug)]
pub enum Stacked {}

/// The form with one array a model.
#[derive(Debug)]
pub enum Listed {}

impl<'a, F: Float, D: RemoveAxis> ModelPredictions<'a, Stacked> for ArrayView<'a, F, D> {
    type Elem = F;
    type Dim = D::Smaller;

    fn into_views(self) -> Result<Views<'a, F, D::Smaller>, Error> {
        let models = self.shape().first().copied().unwrap_or(0);
        limits::check("models", models, limits::MODELS)?;
        Ok(self.into_outer_iter().collect())
    }

    fn interleaved(&self) -> Option<Interleaved<'a>> {
        Interleaved::new(self)
    }
}

impl<'a, A> ModelPredictions<'a, Stacked> for &'a A
where
    A: ArrayLike<Elem: Float, Dim: RemoveAxis> + ?Sized,
{
    type Elem = A::Elem;
    type Dim = <A::Dim as Dimension>::Smaller;

    fn into_views(self) -> Result<Views<'a, Self::Elem, Self::Dim>, Error> {
        A::as_view(self).into_views()
    }

    fn interleaved(&self) -> Option<Interleaved<'a>> {
        Interleaved::new(&A::as_view(*self))
    }
}

impl<'a, A> ModelPredictions<'a, Listed> for &'a A
where
    A: ArrayLike<Elem: ArrayLike<Elem: Float>> + ?Sized,
{
    type Elem = <A::Elem as ArrayLike>::Elem;
    type Dim = <A::Elem as ArrayLike>::Dim;

    fn into_views(self) -> Result<Views<'a, Self::Elem, Self::Dim>, Error> {
        let models = A::as_view(self);
        limits::check("models", models.len(), limits::MODELS)?;
        Ok(models.into_iter().map(ArrayLike::as_view).collect())
    }
}

/// Predictions whose float type is known only at run time.
pub(crate) struct Given<'a> {
    pub views: Vec<AnyView<'a>>,
    pub interleaved: Option<Interleaved<'a>>,
    pub element_bytes: usize,
}

impl<'a> Given<'a> {
    pub fn new<Form, P: ModelPredictions<'a, Form>>(predictions: P) -> Result<Self, Error> {
        let interleaved = predictions.interleaved();
        Ok(Self {
            views: predictions
                .into_views()?
                .into_iter()
                .map(AnyView::new)
                .collect(),
            interleaved,
            element_bytes: size_of::<P::Elem>(),
        })
    }
}

/// Classifiers' predictions, wrapped in [`Probabilities`] or [`Logits`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say what kind of prediction it holds",
    note = "wrap the predictions in `Probabilities(..)` or `Logits(..)`"
)]
pub trait ClassScores {
    /// What is wrapped.
    type Inner;

    /// The kind of prediction, and the predictions.
    fn into_parts(self) -> (Kind, Self::Inner);
}

impl<A> ClassScores for Probabilities<A> {
    type Inner = A;

    fn into_parts(self) -> (Kind, A) {
        (Kind::Probabilities, self.0)
    }
}

impl<A> ClassScores for Logits<A> {
    type Inner = A;

    fn into_parts(self) -> (Kind, A) {
        (Kind::Logits, self.0)
    }
}
