//! The state behind the retrieval metrics, and how batches are read into it.

use std::ops::Range;

use batchwise_tensor_core::kernels::scores::{Entry, Reals, sort};
use batchwise_tensor_core::{memory, parallel, saved};
use serde::{Deserialize, Serialize};

use super::EmptyQueries;
use super::standing::{Measure, Standing};
use crate::input::Weights;
use crate::state::{Share, State, append};
use crate::{Error, Kind, Observations, Result};

const MAX_RELEVANCE: f64 = 1e100;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Options {
    pub top_k: Option<usize>,
    pub ignore_index: Option<i64>,
    pub empty_queries: EmptyQueries,
}

impl Options {
    fn is_ignored(&self, relevance: f64) -> bool {
        self.ignore_index
            .is_some_and(|index| relevance == index as f64)
    }

    /// Checks the documents that count, and says whether all do. `row` numbers one for an error.
    fn check(
        &self,
        kind: Kind,
        scores: &[f64],
        relevances: &[f64],
        row: impl Fn(usize) -> usize,
    ) -> Result<bool> {
        let (low, high, what, expected) = match kind {
            Kind::Probabilities => (0.0, 1.0, "probability", "a number from 0 to 1"),
            _ => (f64::NEG_INFINITY, f64::INFINITY, "score", "a number"),
        };
        if self.ignore_index.is_none_or(|index| index < 0)
            && Reals::F64(relevances).all_within(0.0, MAX_RELEVANCE)
            && Reals::F64(scores).all_within(low, high)
        {
            return Ok(true);
        }
        for (index, (&score, &relevance)) in scores.iter().zip(relevances).enumerate() {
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
        Ok(false)
    }

    /// What a query with this result adds to the mean.
    fn add(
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

    fn k(&self) -> usize {
        self.top_k.unwrap_or(usize::MAX)
    }
}

fn check_shapes(batch: &Observations<'_>) -> Result<()> {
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Queries {
    /// The queries that came whole.
    mean: Share,
    /// The documents that came with the id of their query.
    ids: Vec<i64>,
    #[serde(with = "saved::exact")]
    scores: Vec<f64>,
    #[serde(with = "saved::exact")]
    relevances: Vec<f64>,
}

impl Queries {
    /// Scores queries whose documents are the last axis.
    pub fn of_matrix(
        options: &Options,
        measure: Measure,
        batch: &Observations<'_>,
    ) -> Result<Self> {
        check_shapes(batch)?;
        let (&width, shape) = batch.targets.shape().split_last().unwrap_or((&1, &[]));
        let weights = Weights::of(batch, shape, 1)?;
        let mean_of = |queries: Range<usize>| {
            let (mut mean, mut standing) = (Share::default(), Standing::default());
            let [
                mut score_buffer,
                mut relevance_buffer,
                mut weight_buffer,
                mut kept_scores,
                mut kept_relevances,
            ] = Default::default();
            for query in queries {
                let weight = match &weights {
                    Some(weights) => weights.read(query..query + 1, &mut weight_buffer)?[0],
                    None => 1.0,
                };
                if weight == 0.0 {
                    continue;
                }
                let range = query * width..(query + 1) * width;
                let mut scores = batch.predictions.floats(range.clone(), &mut score_buffer);
                let mut relevances = batch.targets.floats(range, &mut relevance_buffer);
                if !options.check(batch.kind, scores, relevances, |_| query)? {
                    for (kept, all) in [
                        (&mut kept_scores, scores),
                        (&mut kept_relevances, relevances),
                    ] {
                        kept.clear();
                        kept.extend(
                            all.iter()
                                .zip(relevances)
                                .filter(|(_, relevance)| !options.is_ignored(**relevance))
                                .map(|(value, _)| value),
                        );
                    }
                    (scores, relevances) = (&kept_scores, &kept_relevances);
                }
                if !scores.is_empty() {
                    let result = standing.score(measure, options.k(), scores, relevances);
                    options.add(&mut mean, result, weight, || {
                        format!("the query in row {query}")
                    })?;
                }
            }
            Ok::<Share, Error>(mean)
        };
        let queries = batch.targets.len().checked_div(width).unwrap_or(0);
        Ok(Self {
            mean: parallel::try_reduce(queries, 64 * width, mean_of, Share::plus)?,
            ..Self::default()
        })
    }

    /// Keeps documents until all of their query has come.
    pub fn keep(
        &mut self,
        options: &Options,
        batch: &Observations<'_>,
        shape: &[usize],
        ids: &mut dyn Iterator<Item = i128>,
    ) -> Result<()> {
        check_shapes(batch)?;
        if shape != batch.targets.shape() {
            return Err(Error::RowCount {
                what: "query ids",
                shape: shape.into(),
                rows: batch.targets.shape().into(),
            });
        }
        let (len, mut buffers) = (batch.targets.len(), (Vec::new(), Vec::new()));
        let (scores, relevances) = (
            batch.predictions.floats(0..len, &mut buffers.0),
            batch.targets.floats(0..len, &mut buffers.1),
        );
        options.check(batch.kind, scores, relevances, |row| row)?;
        let mut kept = Self {
            mean: Share::default(),
            ids: memory::with_capacity(&[len])?,
            scores: memory::with_capacity(&[len])?,
            relevances: memory::with_capacity(&[len])?,
        };
        for (row, id) in ids
            .enumerate()
            .filter(|&(row, _)| !options.is_ignored(relevances[row]))
        {
            if !(i64::MIN.into()..=u64::MAX.into()).contains(&id) {
                return Err(Error::value(
                    row,
                    "query id",
                    id as f64,
                    "one that fits 64 bits",
                ));
            }
            kept.ids.push(id as i64);
            kept.scores.push(scores[row]);
            kept.relevances.push(relevances[row]);
        }
        self.absorb(kept);
        Ok(())
    }

    pub fn mean(&self, options: &Options, measure: Measure) -> Result<f64> {
        let mut rows = memory::with_capacity(&[self.ids.len()])?;
        rows.extend(
            self.ids
                .iter()
                .zip(0..)
                .map(|(&id, row)| Entry::new(id, row)),
        );
        if !self.ids.is_sorted() {
            sort(&mut rows)?;
        }
        let queries: Vec<&[Entry]> = rows
            .chunk_by(|left, right| left.key() == right.key())
            .collect();
        let mean_of = |range: Range<usize>| {
            let (mut mean, mut standing, mut scores, mut relevances) =
                (Share::default(), Standing::default(), vec![], vec![]);
            for query in &queries[range] {
                for (own, all) in [
                    (&mut scores, &self.scores),
                    (&mut relevances, &self.relevances),
                ] {
                    own.clear();
                    own.extend(query.iter().map(|entry| all[entry.payload() as usize]));
                }
                let result = standing.score(measure, options.k(), &scores, &relevances);
                options.add(&mut mean, result, 1.0, || {
                    format!("query {}", query[0].key())
                })?;
            }
            Ok::<Share, Error>(mean)
        };
        let cost = 128 * rows.len() / queries.len().max(1);
        parallel::try_reduce(queries.len(), cost, mean_of, Share::plus)?
            .plus(self.mean)
            .get()
    }
}

impl State for Queries {
    fn absorb(&mut self, other: Self) {
        self.mean.absorb(other.mean);
        append(&mut self.ids, other.ids);
        append(&mut self.scores, other.scores);
        append(&mut self.relevances, other.relevances);
    }

    fn is_valid(&self) -> bool {
        self.mean.is_valid()
            && [self.scores.len(), self.relevances.len()] == [self.ids.len(); 2]
            && Reals::F64(&self.scores).all_within(f64::NEG_INFINITY, f64::INFINITY)
            && Reals::F64(&self.relevances).all_within(0.0, MAX_RELEVANCE)
    }
}
