//! The state behind the ranking metrics: every score, or counts in bins.

use std::borrow::Cow;

use batchwise_tensor_core::kernels::scores::{Entry, Reals};
use batchwise_tensor_core::{Float, memory, parallel, saved, simd::vectorize};
use serde::{Deserialize, Serialize};

use super::column::{Column, Scores, Sorted};
use crate::error::{require, same};
use crate::input::{Block, Classes, MAX_CLASSES, Reading, Rows, is_weight};
use crate::state::{State, Tally, append, append_weights};
use crate::{Error, Kind, Observations, Result};

/// The most bins, over all classes.
const MAX_BINS: usize = 1 << 26;

/// What all the rows of a state have in common.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Layout {
    pub kind: Kind,
    /// Scores in a row: 1 for binary rows.
    pub columns: usize,
    pub multilabel: bool,
    pub bins: Option<usize>,
}

impl Layout {
    pub fn classes(self) -> Classes {
        if self.multilabel {
            Classes::Multilabel(self.columns)
        } else {
            Classes::Exactly(self.columns.max(2))
        }
    }

    /// The class that a column scores.
    pub fn class(self, column: usize) -> usize {
        if self.columns == 1 && !self.multilabel {
            1
        } else {
            column
        }
    }

    fn cells(self) -> usize {
        self.columns.saturating_mul(self.bins.unwrap_or(0))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Ranked {
    layout: Option<Layout>,
    /// Row by row. Multiclass logits are kept as log-odds against the rest, and NaN is an ignored label.
    scores: Scores<'static>,
    positive: Vec<bool>,
    /// One for each row, or none.
    #[serde(with = "saved::exact")]
    weights: Vec<f64>,
    /// In place of the rows: the negatives and positives of each bin of each column.
    binned: Tally,
}

impl Ranked {
    pub fn measure(
        reading: &Reading,
        bins: Option<usize>,
        batch: &Observations<'_>,
    ) -> Result<Self> {
        let work = |rows: &Rows<'_>| {
            let (columns, multilabel) = (rows.width * rows.labels, rows.classes.is_multilabel());
            // Bins hold probabilities, whatever was given.
            let kind = if bins.is_some() {
                Kind::Probabilities
            } else {
                rows.kind
            };
            let layout = Layout {
                kind,
                columns,
                multilabel,
                bins,
            };
            let state = match bins {
                Some(bins) => {
                    require(
                        (1..=MAX_BINS).contains(&layout.cells()),
                        "bins",
                        bins,
                        "at least 1, and at most 67108864 over all classes",
                    )?;
                    Self {
                        binned: rows.fold(|tally, block| add_to_bins(tally, block, bins))?,
                        ..Self::default()
                    }
                }
                None if rows.predictions.fits_f32() => {
                    Self::keep(rows, |scores| Scores::F32(scores.into()))?
                }
                None => Self::keep(rows, |scores| Scores::F64(scores.into()))?,
            };
            Ok(Self {
                layout: Some(layout),
                ..state
            })
        };
        if bins.is_some() {
            reading.probabilities(batch, work)
        } else {
            reading.scores(batch, work)
        }
    }

    fn keep<F: Float>(rows: &Rows<'_>, wrap: fn(Vec<F>) -> Scores<'static>) -> Result<Self> {
        let (len, columns) = (rows.len / rows.labels, rows.width * rows.labels);
        let (mut scores, mut positive) = (
            memory::zeros::<F>(&[len, columns])?,
            memory::zeros(&[len, columns])?,
        );
        let mut weights = memory::zeros(&[if rows.weights.is_some() { len } else { 0 }])?;
        let step = parallel::chunk_len(len, rows.labels * rows.cost());
        let mut weight_chunks = weights.chunks_mut(step);
        let chunks = scores
            .chunks_mut(step * columns)
            .zip(positive.chunks_mut(step * columns))
            .enumerate();
        let tasks = chunks.map(|chunk| (chunk, weight_chunks.next().unwrap_or_default()));
        let counted = parallel::map(tasks, |((chunk, (scores, positive)), weights)| {
            let first = chunk * step * rows.labels;
            let (mut written, mut counted) = (0, 0);
            rows.for_blocks(
                first..first + scores.len() / rows.width,
                rows.labels,
                &mut |block| {
                    let start = block.first - first;
                    let range = start * rows.width..(start + block.targets.len()) * rows.width;
                    scores[written..range.start].fill(F::from_f64(f64::NAN));
                    let (scores_out, positive_out) =
                        (&mut scores[range.clone()], &mut positive[range.clone()]);
                    counted += vectorize(
                        #[inline(always)]
                        || copy_block(block, scores_out, positive_out),
                    )?;
                    let own = block
                        .weights
                        .unwrap_or_default()
                        .iter()
                        .step_by(rows.labels);
                    weights
                        .iter_mut()
                        .skip(start / rows.labels)
                        .zip(own)
                        .for_each(|(out, &weight)| *out = weight);
                    written = range.end;
                    Ok(())
                },
            )?;
            scores[written..].fill(F::from_f64(f64::NAN));
            Ok(counted)
        });
        if counted.into_iter().sum::<Result<usize>>()? < rows.len {
            let counts: Vec<bool> = scores
                .chunks_exact(columns)
                .map(|row| row.iter().any(|score| !score.to_f64().is_nan()))
                .collect();
            retain_rows(&mut scores, &counts);
            retain_rows(&mut positive, &counts);
            retain_rows(&mut weights, &counts);
        }
        Ok(Self {
            scores: wrap(scores),
            positive,
            weights,
            ..Self::default()
        })
    }

    pub fn declare_classes(&self, count: usize) -> bool {
        self.layout
            .is_none_or(|layout| layout.classes().len() == count)
    }

    /// The layout, once some row has counted.
    pub fn layout(&self) -> Result<Layout> {
        self.layout
            .filter(|_| self.rows() > 0 || self.binned.parts().next().is_some())
            .ok_or_else(Error::empty)
    }

    /// The number of rows that are kept.
    pub fn rows(&self) -> usize {
        self.positive.len() / self.layout.map_or(1, |layout| layout.columns)
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    /// Runs `work` on each of `columns`, on threads if that pays.
    pub fn map_columns<R: Send>(
        &self,
        columns: &[usize],
        work: impl Fn(usize, Column<'_>) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let layout = self.layout()?;
        let totals = self.binned.totals(2 * layout.cells())?;
        let column = |column: usize| match layout.bins {
            Some(bins) => Column::Binned(sort_bins(&totals[2 * bins * column..][..2 * bins])),
            None => self.select(layout, column..self.positive.len(), layout.columns),
        };
        let chunks = parallel::map_chunks(
            columns.len(),
            256 * (self.rows() + layout.bins.unwrap_or(0)),
            |range| {
                columns[range]
                    .iter()
                    .map(|&index| work(index, column(index)))
                    .collect::<Vec<_>>()
            },
        );
        chunks.into_iter().flatten().collect()
    }

    /// Every score of every column as one binary problem.
    pub fn pooled(&self) -> Result<Column<'_>> {
        let layout = self.layout()?;
        let Some(bins) = layout.bins else {
            return Ok(self.select(layout, 0..self.positive.len(), 1));
        };
        let mut totals = vec![0.0; 2 * bins];
        self.binned
            .parts()
            .for_each(|(cell, weight)| totals[cell % (2 * bins)] += weight);
        Ok(Column::Binned(sort_bins(&totals)))
    }

    /// Every `step`th kept score of `range`, without those that are ignored.
    pub fn select(&self, layout: Layout, range: std::ops::Range<usize>, step: usize) -> Column<'_> {
        let scores = self.scores.reals();
        if step == 1 && (layout.columns == 1 || self.weights.is_empty()) {
            let (scores, positive) = (
                scores.slice(range.clone()),
                self.positive[range.clone()].into(),
            );
            if !layout.multilabel || scores.all_within(f64::NEG_INFINITY, f64::INFINITY) {
                let weights = self.weights.get(range).unwrap_or_default().into();
                return Column::Exact {
                    scores: scores.into(),
                    positive,
                    weights,
                };
            }
        }
        let len = range.len().div_ceil(step);
        let indices = range
            .step_by(step)
            .filter(|&index| !(layout.multilabel && scores.at(index).is_nan()));
        fn collect<T: Clone>(len: usize, values: impl Iterator<Item = T>) -> Cow<'static, [T]> {
            let mut all = Vec::with_capacity(len);
            values.for_each(|value| all.push(value));
            all.into()
        }
        Column::Exact {
            scores: match scores {
                Reals::F32(all) => {
                    Scores::F32(collect(len, indices.clone().map(|index| all[index])))
                }
                Reals::F64(all) => {
                    Scores::F64(collect(len, indices.clone().map(|index| all[index])))
                }
            },
            positive: collect(len, indices.clone().map(|index| self.positive[index])),
            weights: match self.weights.is_empty() {
                true => Cow::default(),
                false => collect(
                    len,
                    indices.map(|index| self.weights[index / layout.columns]),
                ),
            },
        }
    }

    /// The nearest value in the precision of the kept scores.
    pub fn round(&self, value: f64) -> f64 {
        self.scores.reals().round(value)
    }
}

/// Copies a block, with NaN for the targets that do not count, and returns how many do.
#[inline(always)]
fn copy_block<F: Float>(
    block: &Block<'_>,
    scores: &mut [F],
    positive: &mut [bool],
) -> Result<usize> {
    let (width, normalised) = (
        block.rows.width,
        block.rows.kind == Kind::Logits && block.rows.width > 1,
    );
    let log_odds = if normalised {
        block.log_odds()?
    } else {
        block.check_scores(true).map(|()| Vec::new())?
    };
    match if normalised {
        Reals::F64(&log_odds)
    } else {
        block.scores
    } {
        Reals::F32(given) => scores
            .iter_mut()
            .zip(given)
            .for_each(|(out, &score)| *out = F::from_f64(score.into())),
        Reals::F64(given) => scores
            .iter_mut()
            .zip(given)
            .for_each(|(out, &score)| *out = F::from_f64(score)),
    }
    if width == 1 {
        positive
            .iter_mut()
            .zip(block.targets)
            .for_each(|(out, &target)| *out = target as u8 == 1);
    } else {
        block
            .counted()
            .for_each(|(row, target)| positive[row * width + target] = true);
    }
    let skipped = block
        .targets
        .iter()
        .map(|&target| (target as u64 >> 63) as usize)
        .sum::<usize>();
    if skipped > 0 {
        for (row, _) in scores
            .chunks_exact_mut(width)
            .zip(block.targets)
            .filter(|(_, target)| **target < 0)
        {
            row.fill(F::from_f64(f64::NAN));
        }
    }
    Ok(block.targets.len() - skipped)
}

fn retain_rows<T: Copy>(values: &mut Vec<T>, keep: &[bool]) {
    let (width, mut end) = (values.len() / keep.len(), 0);
    for (row, &keep) in keep.iter().enumerate() {
        (0..width).for_each(|offset| values[end + offset] = values[row * width + offset]);
        end += width * usize::from(keep);
    }
    values.truncate(end);
    values.shrink_to_fit();
}

fn add_to_bins(tally: &mut Tally, block: &Block<'_>, bins: usize) -> Result<()> {
    let (probabilities, &Rows { width, labels, .. }) = (block.probabilities()?, block.rows);
    tally.reserve(2 * bins * width * labels, probabilities.len());
    for (index, target) in block.counted() {
        let first = if labels > 1 { index % labels } else { 0 };
        for (class, &probability) in probabilities[index * width..][..width].iter().enumerate() {
            let positive = target == if width == 1 { 1 } else { class };
            tally.add(
                2 * ((first + class) * bins + block.bin(probability, bins)) + usize::from(positive),
                block.weight(index),
            );
        }
    }
    Ok(())
}

/// Bins as rows that all score their lower edge.
fn sort_bins(totals: &[f64]) -> Sorted {
    let bins = (totals.len() / 2) as f64;
    let used = totals
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, weight)| **weight > 0.0);
    let entries: Vec<Entry> = used
        .map(|(cell, &weight)| Sorted::entry((cell / 2) as f64 / bins, cell % 2 == 1, weight))
        .collect();
    Sorted(entries)
}

impl State for Ranked {
    fn check_merge(&self, other: &Self) -> Result<()> {
        match (&self.layout, &other.layout) {
            (Some(ours), Some(theirs)) => {
                same("the kind or the shape of their scores", ours, theirs)
            }
            _ => Ok(()),
        }
    }

    fn absorb(&mut self, other: Self) {
        let rows = [self.rows(), other.rows()];
        self.layout = self.layout.or(other.layout);
        append_weights(&mut self.weights, other.weights, rows);
        self.scores.append(other.scores);
        append(&mut self.positive, other.positive);
        self.binned.absorb(other.binned);
    }

    fn is_valid(&self) -> bool {
        let scores = self.scores.reals();
        let Some(layout) = self.layout else {
            return scores.is_empty()
                && self.positive.is_empty()
                && self.weights.is_empty()
                && self.binned.fits(0);
        };
        (1..=MAX_CLASSES).contains(&layout.columns)
            && layout
                .bins
                .is_none_or(|_| scores.is_empty() && (1..=MAX_BINS).contains(&layout.cells()))
            && self.binned.fits(2 * layout.cells())
            && self.binned.is_valid()
            && [self.positive.len(), self.rows() * layout.columns] == [scores.len(); 2]
            && (self.weights.is_empty() || self.weights.len() == self.rows())
            && self
                .weights
                .iter()
                .all(|&weight| weight > 0.0 && is_weight(weight))
            && (layout.multilabel || scores.all_within(f64::NEG_INFINITY, f64::INFINITY))
    }
}
