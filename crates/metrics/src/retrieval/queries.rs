//! The state behind the retrieval metrics, and how batches are read into it.

use std::ops::Range;

use batchwise_tensor_core::kernels::math::Real;
use batchwise_tensor_core::kernels::scores::{Entry, Reals, sorted};
use batchwise_tensor_core::{memory, parallel, saved};
use ndarray::{ArrayView, Dimension};
use serde::{Deserialize, Serialize};

use super::options::{MAX_RELEVANCE, Options, check_shapes, limits};
use super::standing::{Measure, Standing};
use crate::error::require;
use crate::input::{Weights, check_weight, is_weight};
use crate::state::{Share, State, append, append_weights};
use crate::{AnyView, Error, Integer, Observations, Result};

/// The mean over some queries, each a row of `width` documents.
fn mean_of_rows<F: Real>(
    options: &Options,
    measure: Measure,
    batch: &Observations<'_>,
    weights: Option<Weights<'_>>,
    width: usize,
    queries: Range<usize>,
) -> Result<Share> {
    let (mut mean, mut standing) = (Share::default(), Standing::default());
    let (
        [mut score_buffer, mut kept_scores],
        [mut relevance_buffer, mut weight_buffer, mut kept_relevances],
    ) = Default::default();
    let step = (2048 / width.max(1)).max(if batch.predictions.has_contiguous_rows() {
        1
    } else {
        16
    });
    for first in queries.clone().step_by(step) {
        let rows = first..queries.end.min(first + step);
        let weights = match &weights {
            Some(weights) => Some(weights.read(rows.clone(), &mut weight_buffer)?.0),
            None => None,
        };
        let scores: &[F] = batch
            .predictions
            .floats(first * width..rows.end * width, &mut score_buffer);
        let relevances = batch
            .targets
            .floats(first * width..rows.end * width, &mut relevance_buffer);
        let is_plain = options.is_plain(batch.kind, F::as_reals(scores), relevances);
        for (query, (mut scores, mut relevances)) in rows.zip(
            scores
                .chunks_exact(width)
                .zip(relevances.chunks_exact(width)),
        ) {
            let weight = weights.map_or(1.0, |weights| weights[query - first]);
            if weight == 0.0 {
                continue;
            }
            if !is_plain {
                kept_scores.resize(width, F::ZERO);
                kept_relevances.resize(width, 0.0);
                let mut len = 0;
                for (&score, &relevance) in scores.iter().zip(relevances) {
                    (kept_scores[len], kept_relevances[len]) = (score, relevance);
                    len += usize::from(!options.is_ignored(relevance));
                }
                (scores, relevances) = (&kept_scores[..len], &kept_relevances[..len]);
                options.check(batch.kind, F::as_reals(scores), relevances, |_| query)?;
            }
            if !scores.is_empty() {
                let result = standing.score(measure, options.k(), scores, relevances);
                options.add(&mut mean, result, weight, || {
                    format!("the query in row {query}")
                })?;
            }
        }
    }
    Ok(mean)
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
    /// For each of those documents the weight of its query, or none.
    #[serde(with = "saved::exact")]
    weights: Vec<f64>,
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
        require(
            width < 1 << 32,
            "the number of documents of a query",
            width,
            "below 2^32",
        )?;
        let mean_of = |queries: Range<usize>| match batch.predictions.fits_f32() {
            true => mean_of_rows::<f32>(options, measure, batch, weights, width, queries),
            false => mean_of_rows::<f64>(options, measure, batch, weights, width, queries),
        };
        let queries = batch.targets.len().checked_div(width).unwrap_or(0);
        Ok(Self {
            mean: parallel::try_reduce(queries, 64 * width, mean_of, Share::plus)?,
            ..Self::default()
        })
    }

    /// Keeps documents until all of their query has come. The `ids` are of this `shape`.
    pub fn keep(
        &mut self,
        options: &Options,
        batch: &Observations<'_>,
        shape: &[usize],
        mut ids: Vec<i64>,
    ) -> Result<()> {
        check_shapes(batch)?;
        if shape != batch.targets.shape() {
            return Err(Error::RowCount {
                what: "query ids",
                shape: shape.into(),
                rows: batch.targets.shape().into(),
            });
        }
        let copy = |view: &AnyView<'_>| {
            let mut all = Vec::new();
            memory::write_rows(&mut all, [view.len(), 1], 16, |rows, out| {
                let mut buffer = Vec::new();
                for first in rows.clone().step_by(2048) {
                    out.copy(view.floats(first..rows.end.min(first + 2048), &mut buffer));
                }
                Ok::<(), Error>(())
            })
            .map(|()| all)
        };
        let (mut scores, mut relevances) = (copy(&batch.predictions)?, copy(&batch.targets)?);
        let mut weights = Vec::new();
        if let Some(given) = &batch.weights {
            if given.shape() != shape {
                return Err(Error::RowCount {
                    what: "weights",
                    shape: given.shape().into(),
                    rows: shape.into(),
                });
            }
            weights = copy(given)?;
            weights
                .iter()
                .enumerate()
                .try_for_each(|(row, &weight)| check_weight(row, weight))?;
        }
        if weights.contains(&0.0) || !options.is_plain(batch.kind, Reals::F64(&scores), &relevances)
        {
            let mut end = 0;
            for row in 0..ids.len() {
                if weights.get(row) != Some(&0.0) && !options.is_ignored(relevances[row]) {
                    let (low, high, ..) = limits(batch.kind);
                    if !((low..=high).contains(&scores[row])
                        && (0.0..=MAX_RELEVANCE).contains(&relevances[row]))
                    {
                        options.check(
                            batch.kind,
                            Reals::F64(&scores[row..=row]),
                            &relevances[row..=row],
                            |_| row,
                        )?;
                    }
                    (ids[end], scores[end], relevances[end]) =
                        (ids[row], scores[row], relevances[row]);
                    if !weights.is_empty() {
                        weights[end] = weights[row];
                    }
                    end += 1;
                }
            }
            ids.truncate(end);
            [&mut scores, &mut relevances, &mut weights]
                .into_iter()
                .for_each(|values| values.truncate(end));
        }
        self.absorb(Self {
            mean: Share::default(),
            ids,
            scores,
            relevances,
            weights,
        });
        Ok(())
    }

    /// Each run of neighbouring documents of one query, in the order of the queries, as its
    /// first row in the bits above its end.
    fn runs(&self) -> Result<Vec<Entry>> {
        require(
            self.ids.len() <= u32::MAX as usize,
            "the number of grouped documents",
            self.ids.len(),
            "below 2^32",
        )?;
        let ids = &self.ids[..];
        let run = |rows: Range<usize>| {
            Entry::new(ids[rows.start], (rows.start as u64) << 32 | rows.end as u64)
        };
        let mut starts = Vec::new();
        for (index, ids) in ids.chunks(64).enumerate() {
            let first = 64 * index;
            let before = self.ids.get(first.wrapping_sub(1));
            if ids.iter().fold(before.is_none(), |differs, id| {
                differs | (Some(id) != before)
            }) {
                starts.extend(
                    (first..first + ids.len())
                        .filter(|&row| row == 0 || self.ids[row] != self.ids[row - 1]),
                );
            }
            // Runs this short save nothing.
            if starts.len() > 4096 + first / 2 {
                return Ok(sorted(self.ids.len(), &|first, out| {
                    (first..)
                        .zip(out)
                        .for_each(|(row, out)| *out = run(row..row + 1))
                })?);
            }
        }
        starts.push(ids.len());
        Ok(sorted(starts.len() - 1, &|first, out| {
            out.iter_mut()
                .zip(starts[first..].windows(2))
                .for_each(|(out, ends)| *out = run(ends[0]..ends[1]));
        })?)
    }

    pub fn mean(&self, options: &Options, measure: Measure) -> Result<f64> {
        let runs = self.runs()?;
        let queries: Vec<&[Entry]> = runs
            .chunk_by(|left, right| left.key() == right.key())
            .collect();
        let rows = |run: &Entry| (run.payload() >> 32) as usize..run.payload() as u32 as usize;
        let mean_of = |range: Range<usize>| {
            let (mut mean, mut standing, mut buffers) = (
                Share::default(),
                Standing::default(),
                [vec![], vec![], vec![]],
            );
            for &query in &queries[range] {
                let [scores, relevances, weights] = buffers.each_mut();
                let columns = [
                    (scores, &self.scores),
                    (relevances, &self.relevances),
                    (weights, &self.weights),
                ];
                let [scores, relevances, weights] = columns.map(|(own, all)| match query {
                    _ if all.is_empty() => &all[..],
                    [run] => &all[rows(run)],
                    _ => {
                        own.clear();
                        match query.iter().all(|run| rows(run).len() == 1) {
                            true => own.extend(query.iter().map(|run| all[rows(run).start])),
                            false => query
                                .iter()
                                .for_each(|run| own.extend_from_slice(&all[rows(run)])),
                        }
                        &own[..]
                    }
                });
                let weight = weights.first().copied().unwrap_or(1.0);
                if let Some(other) = weights.iter().find(|&&other| other != weight) {
                    let id = query[0].key();
                    return Err(Error::undefined(format!(
                        "query {id} has the weights {weight} and {other}, but a query has one weight"
                    )));
                }
                let result = standing.score(measure, options.k(), scores, relevances);
                options.add(&mut mean, result, weight, || {
                    format!("query {}", query[0].key())
                })?;
            }
            Ok::<Share, Error>(mean)
        };
        let cost = 128 * self.ids.len() / queries.len().max(1);
        parallel::try_reduce(queries.len(), cost, mean_of, Share::plus)?
            .plus(self.mean)
            .get()
    }
}

/// The 64 bits of each query id.
pub(super) fn id_bits<T: Integer, D: Dimension>(ids: ArrayView<'_, T, D>) -> Result<Vec<i64>> {
    let fits = |id: &T| (i64::MIN.into()..=u64::MAX.into()).contains(&id.to_i128());
    if size_of::<T>() > 8
        && let Some((row, id)) = ids.iter().enumerate().find(|(_, id)| !fits(id))
    {
        return Err(Error::value(
            row,
            "query id",
            id.to_f64(),
            "one that fits 64 bits",
        ));
    }
    let mut bits = memory::with_capacity(&[ids.len()])?;
    bits.extend(
        ids.as_standard_layout()
            .as_slice()
            .unwrap_or_default()
            .iter()
            .map(|id| id.to_i128() as i64),
    );
    Ok(bits)
}

impl State for Queries {
    fn absorb(&mut self, other: Self) {
        self.mean.absorb(other.mean);
        append_weights(
            &mut self.weights,
            other.weights,
            [self.ids.len(), other.ids.len()],
        );
        append(&mut self.ids, other.ids);
        append(&mut self.scores, other.scores);
        append(&mut self.relevances, other.relevances);
    }

    fn is_valid(&self) -> bool {
        self.mean.is_valid()
            && [self.scores.len(), self.relevances.len()] == [self.ids.len(); 2]
            && (self.weights.is_empty() || self.weights.len() == self.ids.len())
            && self
                .weights
                .iter()
                .all(|&weight| weight > 0.0 && is_weight(weight))
            && Reals::F64(&self.scores).all_within(f64::NEG_INFINITY, f64::INFINITY)
            && Reals::F64(&self.relevances).all_within(0.0, MAX_RELEVANCE)
    }
}
