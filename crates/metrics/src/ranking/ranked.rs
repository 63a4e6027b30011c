//! The state behind the ranking metrics: every score, or counts in bins.

use std::borrow::Cow;

use batchwise_tensor_core::kernels::scores::{Entry, Labelled};
use batchwise_tensor_core::{parallel, saved, simd::vectorize};
use serde::{Deserialize, Serialize};

use super::column::{Column, Sorted};
use super::kept::{Kept, Part};
use crate::error::{require, same};
use crate::input::{Block, Classes, MAX_CLASSES, Need, Reading, Rows, is_weight};
use crate::state::{Additions, NO_CELL, State, Tally, append_weights};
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
    kept: Kept,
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
                        binned: rows.needing(Need::Scores).fold_with(
                            rows.labels,
                            || 2 * layout.cells(),
                            |tally, block| add_to_bins(tally, block, bins),
                        )?,
                        ..Self::default()
                    }
                }
                None => {
                    let (part, weights) = Part::measure(rows)?;
                    Self {
                        kept: part.into(),
                        weights,
                        ..Self::default()
                    }
                }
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
        self.kept.len() / self.layout.map_or(1, |layout| layout.columns)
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
        // Neighbouring columns share lines of the cache, so some are copied together.
        let together = (layout.columns / 8).clamp(1, 16);
        let chunks = parallel::map_chunks(
            columns.len(),
            256 * (self.rows() + layout.bins.unwrap_or(0)),
            |range| {
                let mut results = Vec::new();
                for group in columns[range].chunks(together) {
                    let own = match layout.bins {
                        Some(bins) => group
                            .iter()
                            .map(|column| sort_bins(&totals[2 * bins * column..][..2 * bins]))
                            .collect(),
                        None if layout.columns == 1 => vec![self.all_scores(layout)],
                        None => {
                            let parts = self.kept.columns(group, layout.columns).into_iter();
                            parts
                                .map(|part| column(part, self.weights[..].into(), layout))
                                .collect()
                        }
                    };
                    results.extend(
                        group
                            .iter()
                            .zip(own)
                            .map(|(&index, column)| work(index, column)),
                    );
                }
                results
            },
        );
        chunks.into_iter().flatten().collect()
    }

    /// Every score of every column as one binary problem.
    pub fn pooled(&self) -> Result<Column<'_>> {
        let layout = self.layout()?;
        let Some(bins) = layout.bins else {
            return Ok(self.all_scores(layout));
        };
        let mut totals = vec![0.0; 2 * bins];
        self.binned
            .parts()
            .for_each(|(cell, weight)| totals[cell % (2 * bins)] += weight);
        Ok(sort_bins(&totals))
    }

    fn all_scores(&self, layout: Layout) -> Column<'_> {
        let weights = match layout.columns {
            1 => Cow::from(&self.weights),
            width => self
                .weights
                .iter()
                .flat_map(|&weight| std::iter::repeat_n(weight, width))
                .collect(),
        };
        match layout.multilabel && self.kept.has_ignored() {
            true => column(self.kept.clone().into(), weights, layout),
            false => Column::Exact {
                rows: Cow::Borrowed(&self.kept),
                weights,
            },
        }
    }

    /// Every kept score, row by row, with NaN for an ignored label.
    pub fn labelled(&self) -> Labelled<'_> {
        self.kept.labelled()
    }

    /// The nearest value in the precision of the kept scores.
    pub fn round(&self, value: f64) -> f64 {
        if self.kept.is_narrow() {
            (value as f32).into()
        } else {
            value
        }
    }
}

/// Scores with a weight each or none, without those that are ignored.
fn column(mut part: Part, mut weights: Cow<'_, [f64]>, layout: Layout) -> Column<'_> {
    if layout.multilabel && !part.scores().all_within(f64::NEG_INFINITY, f64::INFINITY) {
        part.drop_ignored(1, weights.to_mut());
    }
    Column::Exact {
        rows: Cow::Owned(part.into()),
        weights,
    }
}

fn add_to_bins(tally: &mut Tally, block: &Block<'_>, bins: usize) -> Result<()> {
    let (probabilities, &Rows { width, labels, .. }) = (block.probabilities()?, block.rows);
    let (bin, stride) = (block.binning(bins), 2 * bins as u32);
    if width == 1 {
        let mut cells = block.cells(&probabilities, move |probability, target| {
            2 * bin(probability) + target
        });
        if labels > 1 {
            block.shift_by_label(&mut cells, stride);
        }
        tally.add_all(2 * bins * labels, cells.len(), block.additions(&cells));
        return Ok(());
    }
    let (mut cells, shifts) = (
        vec![0; probabilities.len()],
        Vec::from_iter((0..width as u32).map(|class| class * stride)),
    );
    vectorize(
        #[inline(always)]
        || {
            cells
                .iter_mut()
                .zip(&probabilities)
                .for_each(|(cell, &probability)| *cell = 2 * bin(probability));
            for (row, &target) in cells.chunks_exact_mut(width).zip(block.targets) {
                row.iter_mut()
                    .zip(&shifts)
                    .for_each(|(cell, shift)| *cell += shift);
                match usize::try_from(target) {
                    Ok(target) => row[target] += 1,
                    Err(_) => row.fill(NO_CELL),
                }
            }
        },
    );
    let weights = block.weights.map(|weights| block.repeated(weights));
    tally.add_all(
        2 * bins * width,
        cells.len(),
        Additions {
            weights: weights.as_deref(),
            ..block.additions(&cells)
        },
    );
    Ok(())
}

/// Bins as rows that all score their lower edge.
fn sort_bins(totals: &[f64]) -> Column<'static> {
    let bins = (totals.len() / 2) as f64;
    let used = totals
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, weight)| **weight > 0.0);
    let entries: Vec<Entry> = used
        .map(|(cell, &weight)| Sorted::entry((cell / 2) as f64 / bins, cell % 2 == 1, weight))
        .collect();
    Column::Binned(Sorted::new(entries))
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
        self.kept.append(other.kept);
        self.binned.absorb(other.binned);
    }

    fn is_valid(&self) -> bool {
        if !self.kept.is_valid() {
            return false;
        }
        let Some(layout) = self.layout else {
            return self.kept.len() == 0 && self.weights.is_empty() && self.binned.fits(0);
        };
        (1..=MAX_CLASSES).contains(&layout.columns)
            && layout
                .bins
                .is_none_or(|_| self.kept.len() == 0 && (1..=MAX_BINS).contains(&layout.cells()))
            && self.binned.fits(2 * layout.cells())
            && self.binned.is_valid()
            && self.kept.len().is_multiple_of(layout.columns)
            && (self.weights.is_empty() || self.weights.len() == self.rows())
            && self
                .weights
                .iter()
                .all(|&weight| weight > 0.0 && is_weight(weight))
            && (layout.multilabel || !self.kept.has_ignored())
    }
}
