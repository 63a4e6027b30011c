//! One binary problem: scores, which of them are positive, and their order.

use std::borrow::Cow;

use batchwise_tensor_core::kernels::scores::{Entry, Reals, sort};
use batchwise_tensor_core::{memory, saved};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::state::append;

/// Scores in the precision that they came in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Saved", into = "Saved")]
pub(super) enum Scores<'a> {
    F32(Cow<'a, [f32]>),
    F64(Cow<'a, [f64]>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Saved {
    F32(#[serde(with = "saved::exact")] Vec<f32>),
    F64(#[serde(with = "saved::exact")] Vec<f64>),
}

impl From<Saved> for Scores<'_> {
    fn from(saved: Saved) -> Self {
        match saved {
            Saved::F32(scores) => Self::F32(scores.into()),
            Saved::F64(scores) => Self::F64(scores.into()),
        }
    }
}

impl From<Scores<'_>> for Saved {
    fn from(scores: Scores<'_>) -> Self {
        match scores {
            Scores::F32(scores) => Self::F32(scores.into()),
            Scores::F64(scores) => Self::F64(scores.into()),
        }
    }
}

impl<'a> From<Reals<'a>> for Scores<'a> {
    fn from(reals: Reals<'a>) -> Self {
        match reals {
            Reals::F32(scores) => Self::F32(scores.into()),
            Reals::F64(scores) => Self::F64(scores.into()),
        }
    }
}

impl Default for Scores<'_> {
    fn default() -> Self {
        Self::F64(Cow::default())
    }
}

impl Scores<'_> {
    pub fn reals(&self) -> Reals<'_> {
        match self {
            Self::F32(scores) => Reals::F32(scores),
            Self::F64(scores) => Reals::F64(scores),
        }
    }

    /// Adds more scores, in the wider of the two precisions.
    pub fn append(&mut self, other: Self) {
        let widen = |scores: &[f32]| {
            scores
                .iter()
                .map(|&score| f64::from(score))
                .collect::<Vec<_>>()
        };
        match (&mut *self, other) {
            (_, other) if other.reals().is_empty() => {}
            (Self::F32(ours), Self::F32(theirs)) => append(ours.to_mut(), theirs.into()),
            (Self::F64(ours), Self::F64(theirs)) => append(ours.to_mut(), theirs.into()),
            (Self::F64(ours), theirs) if ours.is_empty() => *self = theirs,
            (Self::F64(ours), Self::F32(theirs)) => append(ours.to_mut(), widen(&theirs)),
            (Self::F32(ours), Self::F64(theirs)) => {
                *self = Self::F64([widen(ours), theirs.into()].concat().into())
            }
        }
    }
}

pub(super) enum Column<'a> {
    Exact {
        scores: Scores<'a>,
        positive: Cow<'a, [bool]>,
        /// One for each score, or none.
        weights: Cow<'a, [f64]>,
    },
    Binned(Sorted),
}

impl Column<'_> {
    pub fn sorted(self) -> Result<Sorted> {
        let (scores, positive, weights) = match self {
            Self::Exact {
                scores,
                positive,
                weights,
            } => (scores, positive, weights),
            Self::Binned(sorted) => return Ok(sorted),
        };
        let (scores, mut entries) = (scores.reals(), Vec::new());
        memory::write_rows(&mut entries, [positive.len(), 1], 32, |rows, out| {
            let mut row = rows.start;
            out.map(&positive[rows], |&positive| {
                row += 1;
                Sorted::entry(
                    scores.at(row - 1),
                    positive,
                    weights.get(row - 1).copied().unwrap_or(1.0),
                )
            });
            Ok::<(), crate::Error>(())
        })?;
        sort(&mut entries)?;
        Ok(Sorted(entries))
    }
}

/// Rows from the highest score down.
pub(super) struct Sorted(pub Vec<Entry>);

/// The weight of the rows that share a score.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub score: f64,
    pub positives: f64,
    pub negatives: f64,
}

impl Sorted {
    /// A row, with its class in the sign of its weight.
    #[inline]
    pub fn entry(score: f64, positive: bool, weight: f64) -> Entry {
        Entry::by_value(-score, weight.to_bits() | u64::from(!positive) << 63)
    }

    /// The score, the class and the weight of an [entry](Self::entry).
    #[inline]
    pub fn row(entry: Entry) -> (f64, bool, f64) {
        (
            0.0 - entry.value(),
            entry.payload() >> 63 == 0,
            f64::from_bits(entry.payload()).abs(),
        )
    }

    /// The groups of tied rows.
    pub fn ties(&self) -> impl Iterator<Item = &[Entry]> {
        self.0.chunk_by(|left, right| left.key() == right.key())
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> {
        self.ties().map(|tied| {
            let mut step = Step {
                score: Self::row(tied[0]).0,
                positives: 0.0,
                negatives: 0.0,
            };
            for signed in tied.iter().map(|entry| f64::from_bits(entry.payload())) {
                step.positives += signed.max(0.0);
                step.negatives -= signed.min(0.0);
            }
            step
        })
    }

    /// The weight of all positives and of all negatives, added in the order of the steps.
    pub fn totals(&self) -> [f64; 2] {
        self.steps().fold([0.0; 2], |[positives, negatives], step| {
            [positives + step.positives, negatives + step.negatives]
        })
    }
}
