//! Streaming, mergeable machine-learning metrics that match scikit-learn.
//!
//! Every metric is a [`Metric`]: `update` it with batches, `merge` other ranks into it, `compute`
//! the result and `reset` it, or `score` in one call. Any split gives the one-call answer, and
//! every state is a serde value. Predictions say what they are: [`Logits`], [`Probabilities`],
//! [`Labels`] or [`Values`].
//!
//! ```
//! use batchwise_metrics::{ndarray::array, prelude::*};
//!
//! let logits = array![[0.1f32, 2.0, 0.3], [1.5, 0.2, 0.1], [9.0, 0.0, 0.0]];
//! let mut accuracy = Tracker::new(Accuracy::new().ignore_index(-100));
//! accuracy.update(Logits(&logits), &[1, 2, -100])?;
//! assert_eq!(accuracy.compute()?, 0.5);
//! assert_eq!(accuracy.to_string(), "Accuracy: epoch 50.00 % - batch 50.00 %");
//! # Ok::<(), batchwise_metrics::Error>(())
//! ```
//!
//! Swapping predictions and targets does not compile:
//!
//! ```compile_fail,E0277
//! # use batchwise_metrics::prelude::*;
//! Accuracy::new().score(&[0, 1], Labels(&[0, 1]));
//! ```
//!
//! | for | see |
//! |---|---|
//! | predicted classes | [`Accuracy`], [`FScore`], [`ClassificationReport`] and the rest of [`classification`] |
//! | the order of scores | [`RocAuc`], [`AveragePrecision`], [`BestThreshold`] and the curves of [`ranking`] |
//! | probabilities | [`LogLoss`], [`Perplexity`], [`CalibrationError`] and the rest of [`probabilistic`] |
//! | quantities | [`MeanSquaredError`], [`R2`], [`Spearman`] and the rest of [`regression`] |
//! | search results | [`Ndcg`], [`MeanReciprocalRank`] and the rest of [`retrieval`] |
//! | generated text | [`WordErrorRate`], [`Bleu`], [`RougeL`] and the rest of [`text`] |
//! | a training loop | tuples of metrics, [`Metric::scorecard`], [`RunningMean`], [`Tracker`] |
//! | whether a difference is real | [`Bootstrap`] |
//!
//! Options come before the first update: changing how rows are counted after it is an
//! [error](Error::LateOption). The `half` feature reads `f16` and `bf16`, and `plot` adds `to_svg`
//! to curves and confusion matrices.

#[macro_use]
mod define;

mod bootstrap;
pub mod classification;
mod error;
mod input;
mod names;
#[cfg(feature = "plot")]
mod plot;
pub mod probabilistic;
pub mod ranking;
pub mod regression;
pub mod retrieval;
mod running_mean;
mod state;
pub mod text;
mod tracker;
mod unaveraged;

#[cfg(feature = "half")]
pub use batchwise_tensor_core::half;
pub use batchwise_tensor_core::{
    AnyView, ArrayLike, BoxError, Direction, Element, Float, Integer, Kind, Labels, Logits, Metric,
    Observations, Predictions, Probabilities, Resampler, Scalars, Score, Scorecard, Shared, Values,
};
pub use ndarray;

pub use bootstrap::{Bootstrap, Comparison, Interval};
pub use error::Error;
pub use running_mean::RunningMean;
pub use tracker::Tracker;
pub use unaveraged::{Averaged, Unaveraged};
#[doc(no_inline)]
pub use {classification::*, probabilistic::*, ranking::*, regression::*, retrieval::*, text::*};

type Result<T, E = Error> = std::result::Result<T, E>;

/// The names that most programs need.
pub mod prelude {
    pub use crate::classification::{
        Accuracy, Average, BalancedAccuracy, ClassificationReport, CohenKappa, ConfusionMatrix,
        Dice, ExactMatch, FScore, HammingLoss, Jaccard, KappaWeights, MatthewsCorrelation,
        Precision, Recall, Specificity,
    };
    pub use crate::probabilistic::{
        BrierScore, CalibrationError, CalibrationNorm, LogLoss, LogLossReduction, Perplexity,
        ReliabilityCurve,
    };
    pub use crate::ranking::{
        AveragePrecision, BestThreshold, PrecisionRecallCurve, RocAuc, RocCurve,
    };
    pub use crate::regression::*;
    pub use crate::retrieval::*;
    pub use crate::text::{
        Bleu, CharErrorRate, Chrf, Hypotheses, RougeL, RougeMeasure, RougeN, WordErrorRate,
    };
    pub use crate::{
        Bootstrap, Direction, Labels, Logits, Metric, Probabilities, RunningMean, Scorecard,
        Tracker, Values,
    };
}
