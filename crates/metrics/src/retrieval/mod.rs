//! How well scores put each query's relevant documents first, averaged over the queries.
//!
//! `update` takes `[queries, documents]` scores and relevances, padded with an `ignore_index`, and
//! one weight a query. `update_grouped` takes flat rows with a query id each, which may be split
//! over batches and ranks, and keeps 24 bytes a row. A relevance above 0 is relevant.
//!
//! Documents whose scores tie share their places, so the order of the rows never matters.

mod options;
mod queries;
mod standing;

use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{AnyView, ArrayLike, Element, Integer, Observations, Predictions, Result};
use options::Options;
use queries::Queries;
use standing::Measure;

/// What becomes of a query with no relevant document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EmptyQueries {
    /// It is an error: the default for nDCG, MAP and recall, which would divide by zero.
    Error,
    /// It scores 0: the default for the others.
    Zero,
    /// It is left out of the mean.
    Skip,
}

macro_rules! retrieval {
    ($(#[$doc:meta])* $name:ident($($k:ident)?), $measure:ident, $empty:ident, $label:literal, $call:literal => $result:literal) => {
        metric! {
            $(#[$doc])*
            $name($($k: usize)?) -> f64, Maximize;
            example: $call => $result;
            options: {
                options: Options = Options { top_k: None$(.or(Some($k)))?, ignore_index: None, empty_queries: EmptyQueries::$empty }
            }
            state: Queries;
            check: |this| require(this.options.top_k != Some(0), "top_k", 0, "at least 1");
            name: |this| this.options.top_k.map_or($label.into(), |k| format!("{}@{k}", $label));
            measure: |this, batch| Queries::of_matrix(&this.options, Measure::$measure, batch);
            compute: |this| this.state.mean(&this.options, Measure::$measure);
        }

        impl $name {
            setter! {
                /// Looks only at each query's `k` highest scores.
                top_k(k: usize) => options.top_k = Some(k)
            }
            setter! {
                /// Leaves out the documents whose relevance is `index`, such as padding.
                ignore_index(index: i64) => options.ignore_index = Some(index)
            }
            setter! {
                /// What becomes of a query with no relevant document.
                empty_queries(action: EmptyQueries) => options.empty_queries = action
            }

            /// Adds documents that each name their query, in any order.
            ///
            /// # Errors
            ///
            /// As [`Metric::update`](crate::Metric::update), and if there is not one id a document.
            pub fn update_grouped(
                &mut self,
                scores: impl Predictions,
                relevances: impl ArrayLike<Elem: Element>,
                queries: impl ArrayLike<Elem: Integer>,
            ) -> Result<()> {
                self.add_grouped(scores, relevances, queries, None)
            }

            /// As [`Self::update_grouped`], with the weight of its query for each document.
            ///
            /// # Errors
            ///
            /// As [`Self::update_grouped`], and if a weight is missing, negative or NaN. If the
            /// documents of a query differ in weight, the result is undefined.
            pub fn update_grouped_weighted(
                &mut self,
                scores: impl Predictions,
                relevances: impl ArrayLike<Elem: Element>,
                queries: impl ArrayLike<Elem: Integer>,
                weights: impl ArrayLike<Elem: Element>,
            ) -> Result<()> {
                self.add_grouped(scores, relevances, queries, Some(AnyView::new(weights.as_view())))
            }

            fn add_grouped<P: Predictions>(
                &mut self,
                scores: P,
                relevances: impl ArrayLike<Elem: Element>,
                queries: impl ArrayLike<Elem: Integer>,
                weights: Option<AnyView<'_>>,
            ) -> Result<()> {
                self.check()?;
                self.counted()?;
                let (scores, queries) = (scores.into_array(), queries.as_view());
                let batch = Observations {
                    kind: P::KIND,
                    predictions: AnyView::new(scores.as_view()),
                    targets: AnyView::new(relevances.as_view()),
                    weights,
                };
                self.state.keep(&self.options, &batch, queries.shape(), queries::id_bits(queries.view())?)
            }

            /// The result for these documents alone, each of which names its query.
            ///
            /// # Errors
            ///
            /// As [`Self::update_grouped`] and [`Metric::compute`](crate::Metric::compute).
            pub fn score_grouped(
                &self,
                scores: impl Predictions,
                relevances: impl ArrayLike<Elem: Element>,
                queries: impl ArrayLike<Elem: Integer>,
            ) -> Result<f64> {
                let mut fresh = self.with_state(Queries::default());
                fresh.update_grouped(scores, relevances, queries)?;
                crate::Metric::compute(&fresh)
            }
        }
    };
}

retrieval! {
    /// Normalised discounted cumulative gain: each relevance over `log2(1 + rank)`, as a share of
    /// what the best order gives.
    Ndcg(), Ndcg, Error, "nDCG", "Ndcg::new().score_grouped(Values(&[0.9, 0.1, 0.5]), &[0, 2, 1], &[7, 7, 8])" => 0.81546
}

retrieval! {
    /// The mean precision at the ranks of the relevant documents. With `top_k`, the mean is over
    /// those that are in the top `k`.
    MeanAveragePrecision(), AveragePrecision, Error, "MAP",
    "MeanAveragePrecision::new().score(Values(&array![[0.9, 0.5, 0.1]]), &array![[1, 0, 1]])" => 0.8333
}

retrieval! {
    /// One over the rank of the first relevant document.
    MeanReciprocalRank(), ReciprocalRank, Zero, "MRR",
    "MeanReciprocalRank::new().score(Values(&array![[0.9, 0.5, 0.1]]), &array![[0, 1, 1]])" => 0.5
}

retrieval! {
    /// The relevant documents in the top `k`, over `k`.
    PrecisionAtK(k), Precision, Zero, "Precision",
    "PrecisionAtK::new(2).score(Values(&array![[0.9, 0.5, 0.1]]), &array![[0, 1, 1]])" => 0.5
}

retrieval! {
    /// The share of the relevant documents that are in the top `k`.
    RecallAtK(k), Recall, Error, "Recall",
    "RecallAtK::new(1).score(Values(&array![[0.9, 0.5, 0.1]]), &array![[1, 0, 1]])" => 0.5
}

retrieval! {
    /// The share of queries with a relevant document in the top `k`.
    HitRateAtK(k), HitRate, Zero, "Hit rate",
    "HitRateAtK::new(2).score(Values(&array![[0.9, 0.5, 0.1]]), &array![[0, 1, 0]])" => 1.0
}
