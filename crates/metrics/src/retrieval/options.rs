//! Which documents and queries count, and what they may hold.

use batchwise_tensor_core::kernels::scores::Reals;
use serde::{Deserialize, Serialize};

use super::EmptyQueries;
use crate::state::Share;
use crate::{Error, Kind, Observations, Result};

pub(super) const MAX_RELEVANCE: f64 = 1e100;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Options {
    pub top_k: Option<usize>,
    pub ignore_index: Option<i64>,
    pub empty_queries: EmptyQueries,
}

impl Options {
    pub fn is_ignored(&self, relevance: f64) -> bool {
        self.ignore_index
            .is_some_and(|index| relevance == index as f64)
    }

    /// Whether every document counts and is in range.
    pub fn is_plain(&self, kind: Kind, scores: Reals<'_>, relevances: &[f64]) -> bool {
        self.ignore_index.is_none_or(|index| index < 0) && is_in_range(kind, scores, relevances)
    }

    /// Checks the documents that count. `row` numbers one for an error.
    pub fn check(
        &self,
        kind: Kind,
        scores: Reals<'_>,
        relevances: &[f64],
        row: impl Fn(usize) -> usize,
    ) -> Result<()> {
        if is_in_range(kind, scores, relevances) {
            return Ok(());
        }
        let (low, high, what, expected) = limits(kind);
        for (index, &relevance) in relevances.iter().enumerate() {
            let score = scores.at(index);
            if self.is_ignored(relevance) {
            } else if !(0.0..=MAX_RELEVANCE).contains(&relevance) {
                return Err(Error::value(
                    row(index),
                    "relevance",
                    relevance,
                    "a number from 0 to 1e100, or the `ignore_index`",
                ));
            } else if !(low..=high).contains(&score) {
                return Err(Error::value(row(index), what, score, expected));
            }
        }
        Ok(())
    }

    /// What a query with this result adds to the mean.
    pub fn add(
        &self,
        mean: &mut Share,
        result: Option<f64>,
        weight: f64,
        query: impl FnOnce() -> String,
    ) -> Result<()> {
        match (result, self.empty_queries) {
            (Some(result), _) => mean.add(result, weight),
            (None, EmptyQueries::Zero) => mean.add(0.0, weight),
            (None, EmptyQueries::Skip) => {}
            (None, EmptyQueries::Error) => {
                let advice = "`empty_queries` can skip such queries or score them 0";
                return Err(Error::undefined(format!(
                    "{} has no relevant document; {advice}",
                    query()
                )));
            }
        }
        Ok(())
    }

    pub fn k(&self) -> usize {
        self.top_k.unwrap_or(usize::MAX)
    }
}

/// The lowest and the highest score, what one is called, and what is expected of it.
pub(super) fn limits(kind: Kind) -> (f64, f64, &'static str, &'static str) {
    match kind {
        Kind::Probabilities => (0.0, 1.0, "probability", "a number from 0 to 1"),
        _ => (f64::NEG_INFINITY, f64::INFINITY, "score", "a number"),
    }
}

fn is_in_range(kind: Kind, scores: Reals<'_>, relevances: &[f64]) -> bool {
    let (low, high, ..) = limits(kind);
    Reals::F64(relevances).all_within(0.0, MAX_RELEVANCE) && scores.all_within(low, high)
}

pub(super) fn check_shapes(batch: &Observations<'_>) -> Result<()> {
    match (batch.predictions.shape(), batch.targets.shape()) {
        _ if batch.kind == Kind::Labels => Err(Error::Kind {
            kind: batch.kind,
            expected: "Logits, Probabilities or Values",
        }),
        (given, shape) if given != shape => Err(Error::shape(
            given,
            shape,
            "expected one score for each relevance",
        )),
        _ => Ok(()),
    }
}
