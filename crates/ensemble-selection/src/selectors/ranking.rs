//! Models in the order of one metric of their scorecards.

use std::fmt;

use batchwise_tensor_core::{Scorecard, Table};

use crate::Error;

/// A trained model, or anything that stands for one, with its scores.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Candidate<M> {
    /// The model.
    pub model: M,
    /// Its scores.
    pub scores: Scorecard,
    /// What tables and errors call it, beside its position.
    pub name: Option<String>,
}

impl<M> Candidate<M> {
    /// A model and its scores.
    pub fn new(model: M, scores: Scorecard) -> Self {
        Self {
            model,
            scores,
            name: None,
        }
    }

    /// Names it, for tables and errors.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }
}

/// Candidates from the best to the worst, and how many are kept. It prints as a table.
/// [`BestPerformanceSelector::rank`](crate::BestPerformanceSelector::rank) makes one.
#[derive(Debug, Clone)]
pub struct Ranking<M> {
    metric: String,
    entries: Vec<Entry<M>>,
    failed: Vec<usize>,
    kept: usize,
}

#[derive(Debug, Clone)]
struct Entry<M> {
    position: usize,
    score: f64,
    candidate: Candidate<M>,
}

impl<M> Ranking<M> {
    pub(super) fn new(
        candidates: Vec<Option<Candidate<M>>>,
        metric: &str,
        keep: usize,
    ) -> Result<Self, Error> {
        let (mut entries, mut failed, mut direction) = (Vec::new(), Vec::new(), None);
        for (model, candidate) in candidates.into_iter().enumerate() {
            let Some(candidate) = candidate else {
                failed.push(model);
                continue;
            };
            let Some(score) = candidate.scores.get(metric) else {
                let available = candidate
                    .scores
                    .scores()
                    .iter()
                    .map(|score| score.name.clone())
                    .collect();
                return Err(Error::MissingMetric {
                    model,
                    name: candidate.name,
                    metric: metric.into(),
                    available,
                });
            };
            if *direction.get_or_insert(score.direction) != score.direction {
                return Err(Error::MixedDirections {
                    model,
                    name: candidate.name,
                    metric: metric.into(),
                });
            }
            entries.push(Entry {
                position: model,
                score: score.value,
                candidate,
            });
        }
        let Some(direction) = direction else {
            return Err(Error::NoModel {
                reason: "every model failed to train".into(),
            });
        };
        entries.sort_by(|a, b| direction.best_first(a.score, b.score));
        Ok(Self {
            metric: metric.into(),
            kept: keep.min(entries.len()),
            entries,
            failed,
        })
    }

    /// Every trained candidate with its position in the input, the best first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, &Candidate<M>)> {
        self.entries
            .iter()
            .map(|entry| (entry.position, &entry.candidate))
    }

    /// The positions of the models that failed to train.
    pub fn failed(&self) -> &[usize] {
        &self.failed
    }

    /// The candidates that are kept, the best first.
    pub fn into_kept(self) -> Vec<Candidate<M>> {
        self.entries
            .into_iter()
            .take(self.kept)
            .map(|entry| entry.candidate)
            .collect()
    }
}

impl<M> fmt::Display for Ranking<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(4);
        let mut table = Table::new(["model", "rank", &self.metric, "kept"]);
        for (
            rank,
            Entry {
                position,
                score,
                candidate,
            },
        ) in (1..).zip(&self.entries)
        {
            table.push([
                candidate
                    .name
                    .clone()
                    .unwrap_or_else(|| format!("model {position}")),
                rank.to_string(),
                format!("{score:.digits$}"),
                if rank <= self.kept { "yes" } else { "no" }.into(),
            ]);
        }
        for position in &self.failed {
            table.push([&format!("model {position}"), "", "failed", "no"]);
        }
        table.fmt(f)
    }
}
