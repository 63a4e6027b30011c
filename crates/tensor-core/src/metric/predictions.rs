use std::fmt;

use crate::{AnyView, ArrayLike, Element, Float, Integer};

/// What the numbers that a model gave stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// See [`Logits`].
    Logits,
    /// See [`Probabilities`].
    Probabilities,
    /// See [`Labels`].
    Labels,
    /// See [`Values`].
    Values,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// An array that says what [`Kind`] of prediction it holds. The kind is never guessed from the
/// values, and targets cannot be passed in its place.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say what kind of prediction it holds",
    note = "wrap the predictions in `Logits(..)`, `Probabilities(..)` or `Values(..)` for floats, or `Labels(..)` for integers",
    note = "predictions come first, then targets"
)]
pub trait Predictions {
    /// The kind of prediction.
    const KIND: Kind;
    /// The array inside.
    type Array: ArrayLike<Elem: Element>;

    /// Unwraps the array.
    fn into_array(self) -> Self::Array;
}

macro_rules! kind {
    ($(#[$doc:meta])* $name:ident: $element:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy)]
        pub struct $name<A>(pub A);

        impl<A: ArrayLike<Elem: $element>> Predictions for $name<A> {
            const KIND: Kind = Kind::$name;
            type Array = A;

            #[inline]
            fn into_array(self) -> A {
                self.0
            }
        }
    };
}

kind!(
    /// Scores before a softmax or sigmoid.
    Logits: Float
);
kind!(
    /// Scores in `[0, 1]`.
    Probabilities: Float
);
kind!(
    /// Predicted classes.
    Labels: Integer
);
kind!(
    /// Predicted quantities, as a regression model gives them.
    Values: Float
);

/// One batch as a [`Metric`](crate::Metric) sees it. Nothing in it has been checked yet.
#[derive(Debug, Clone)]
pub struct Observations<'a> {
    /// What the predictions are.
    pub kind: Kind,
    /// What the model gave.
    pub predictions: AnyView<'a>,
    /// What it should have given.
    pub targets: AnyView<'a>,
    /// How much each row counts, if not 1.
    pub weights: Option<AnyView<'a>>,
}
