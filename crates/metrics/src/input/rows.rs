use std::ops::Range;

use batchwise_tensor_core::kernels::scores::{Matrix, NARROW, RealBuffer, Reals};
use batchwise_tensor_core::{parallel, simd::vectorize};

use super::{Block, Buffer, Classes, MAX_CLASSES, Reading, Weights};
use crate::state::{Ahead, MOST_CHUNKS, State, fold_chunks};
use crate::{AnyView, Error, Kind, Result};

/// The most targets in a block, and about the most scores.
const BLOCK: [usize; 2] = [2048, 1 << 15];

/// What a metric reads from the predictions.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    /// The predicted classes.
    Classes,
    /// Where each target stands among its row's scores.
    Ranks,
    /// Sums over each row's scores.
    Sums,
    /// Those and the predicted classes.
    Confidence,
    /// The scores, row by row.
    Scores,
}

/// Predictions of classes and their targets, with shapes that fit and the classes last.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub reading: &'a Reading,
    pub need: Need,
    pub kind: Kind,
    pub predictions: &'a AnyView<'a>,
    pub targets: &'a AnyView<'a>,
    pub weights: Option<Weights<'a>>,
    pub classes: Classes,
    /// The number of targets.
    pub len: usize,
    /// Predictions for each target: 1 for labels, and for binary and multilabel scores.
    pub width: usize,
    /// Targets in each row: 1 unless multilabel.
    pub labels: usize,
}

impl Rows<'_> {
    /// The same rows, read for something else.
    #[inline]
    pub fn needing(&self, need: Need) -> Self {
        Self { need, ..*self }
    }

    /// The work for one target, as [`parallel`] counts it.
    #[inline]
    pub fn cost(&self) -> usize {
        match self.need {
            Need::Classes | Need::Ranks => 10 + 4 * self.width,
            _ => 24 + 8 * self.width,
        }
    }

    /// Every class that a target or a label may be is below this.
    #[inline]
    pub fn limit(&self) -> usize {
        match self.classes {
            Classes::AtLeast(_) => MAX_CLASSES,
            Classes::Exactly(classes) => classes,
            Classes::Multilabel(_) => 2,
        }
    }

    /// Adds every block to a state, on threads if that pays.
    #[inline]
    pub fn fold<S: State>(
        &self,
        add: impl Fn(&mut S, &Block<'_>) -> Result<()> + Sync,
    ) -> Result<S> {
        self.fold_with(self.labels, || 0, add)
    }

    /// As [`Self::fold`], with blocks of whole groups of `group` targets, and chunks that are long
    /// enough to pay for a state of about `size` totals each.
    #[inline]
    pub fn fold_with<S: State>(
        &self,
        group: usize,
        size: impl FnOnce() -> usize,
        add: impl Fn(&mut S, &Block<'_>) -> Result<()> + Sync,
    ) -> Result<S> {
        let measure = |range: Range<usize>| {
            let mut state = S::default();
            self.for_blocks(range, group, &mut |block| add(&mut state, block))?;
            Ok(state)
        };
        if !parallel::pays(self.len, self.cost()) {
            return measure(0..self.len);
        }
        fold_chunks(
            self.len,
            self.chunk_len(size()).next_multiple_of(group),
            measure,
        )
    }

    fn chunk_len(&self, size: usize) -> usize {
        let affordable = self.len.saturating_mul(self.cost()) / size.saturating_mul(12).max(1);
        let most = 1 << affordable.clamp(1, MOST_CHUNKS).ilog2();
        let len = parallel::chunk_len(self.len, self.cost()).max(self.len.div_ceil(most));
        match self.is_spread() {
            true if self.width > NARROW => {
                len.max(self.len.div_ceil(2).min(1024)).next_multiple_of(16)
            }
            _ if len >= 256 => len.next_multiple_of(16),
            _ => len,
        }
    }

    /// Whether the scores of a row lie far apart.
    #[inline]
    fn is_spread(&self) -> bool {
        self.width > 1 && !self.predictions.has_contiguous_rows()
    }

    /// Whether scores that lie class by class are read where they are.
    fn takes_any_order(&self) -> bool {
        match self.need {
            Need::Classes | Need::Ranks => true,
            Need::Sums | Need::Confidence => self.width <= NARROW,
            Need::Scores => false,
        }
    }

    /// The number of classes, as far as some targets from all over a large batch show it.
    pub fn likely_classes(&self) -> usize {
        let (Classes::AtLeast(_), 2048..) = (self.classes, self.len) else {
            return self.classes.len();
        };
        let highest = |part: usize| {
            self.targets.classes(
                (self.len - 16) / 7 * part,
                self.reading.ignore_index,
                &mut [0; 16],
            )[1]
        };
        (0..8)
            .map(highest)
            .fold(0, i32::max)
            .min(MAX_CLASSES as i32 - 1) as usize
            + 1
    }

    /// Runs `work` on each block of a range of targets in which any counts.
    pub fn for_blocks(
        &self,
        range: Range<usize>,
        group: usize,
        work: &mut dyn FnMut(&Block<'_>) -> Result<()>,
    ) -> Result<()> {
        let (is_spread, mut first) = (self.is_spread(), range.start);
        let in_place = |rows| {
            (is_spread && self.takes_any_order()).then(|| self.predictions.by_classes(rows))?
        };
        let step = match self.width {
            _ if range.len() <= BLOCK[0] && range.len() * self.width <= BLOCK[1] => range.len(),
            ..=NARROW => (BLOCK[1] / self.width / 16 * 16)
                .min(BLOCK[0])
                .next_multiple_of(group),
            // Rows that are spread over memory are collected a cache line's worth at a time.
            _ => (BLOCK[1] / self.width)
                .max(if is_spread { 16 } else { 1 })
                .next_multiple_of(group),
        };
        let (mut target_buffer, mut class_buffer) = (Buffer::new(), Buffer::new());
        let (mut weight_buffer, mut score_buffer) = (Vec::new(), RealBuffer::default());
        while first < range.end {
            let mut rows = first..range.end.min(first + step);
            if is_spread && self.width > NARROW {
                // A class's run of scores streams from memory only if it is long.
                let longer = first..range.end.min(first + 1024usize.next_multiple_of(group));
                rows = in_place(longer.clone()).map_or(rows, |_| longer);
            }
            let weights = match &self.weights {
                Some(weights) => Some(weights.read(rows.clone(), &mut weight_buffer)?),
                None => None,
            };
            let targets = target_buffer.take(rows.len());
            let [lowest, highest] = self.read_targets(
                first,
                weights.filter(|read| read.1).map(|read| read.0),
                targets,
            )?;
            let weights = weights.map(|read| read.0);
            if highest >= 0 {
                let scores = match in_place(rows.clone()) {
                    _ if self.kind == Kind::Labels => Matrix::by_rows(Reals::F32(&[]), [0, 1]),
                    Some(scores) => scores,
                    None => Matrix::by_rows(
                        self.predictions
                            .reals(first * self.width..rows.end * self.width, &mut score_buffer),
                        [rows.len(), self.width],
                    ),
                };
                let mut block = Block {
                    rows: self,
                    first,
                    targets,
                    skips: lowest < 0,
                    highest,
                    weights,
                    scores,
                    predicted: &[],
                };
                if self.need == Need::Classes || self.need == Need::Confidence {
                    let predicted = class_buffer.take(rows.len());
                    block.highest = highest.max(block.predict(predicted)?);
                    block.predicted = predicted;
                }
                work(&block)?;
            }
            first = rows.end;
        }
        Ok(())
    }

    /// The targets from `first` on.
    pub fn ahead(&self, first: usize) -> Ahead<'_> {
        self.targets
            .as_bytes()
            .map_or(Ahead(&[0], 0), |(bytes, size)| {
                Ahead(&bytes[first * size..], size)
            })
    }

    /// Writes checked targets, -1 where a row is ignored or has no weight, and gives the extremes.
    #[inline]
    fn read_targets(
        &self,
        first: usize,
        weights: Option<&[f64]>,
        out: &mut [i32],
    ) -> Result<[i32; 2]> {
        let mut extremes = self.targets.classes(first, self.reading.ignore_index, out);
        if let Some(weights) = weights {
            extremes = vectorize(
                #[inline(always)]
                || {
                    let (mut lowest, mut highest) = (i32::MAX, -1);
                    for (target, &weight) in out.iter_mut().zip(weights) {
                        *target |= -i32::from(weight == 0.0);
                        (lowest, highest) = (lowest.min(*target), highest.max(*target));
                    }
                    [lowest, highest]
                },
            );
        }
        if extremes[1] < self.limit() as i32 {
            return Ok(extremes);
        }
        Err(self.out_of_range(
            self.targets,
            first,
            out,
            "target",
            ", or the `ignore_index`",
        ))
    }

    /// Names the first of `classes`, read from `view`, that is out of range.
    #[cold]
    pub fn out_of_range(
        &self,
        view: &AnyView<'_>,
        first: usize,
        classes: &[i32],
        what: &'static str,
        or: &str,
    ) -> Error {
        let index = first
            + classes
                .iter()
                .position(|&class| class >= self.limit() as i32)
                .unwrap_or(0);
        let value = view.floats(index..index + 1, &mut Vec::new())[0];
        Error::value(
            index / self.labels,
            what,
            value,
            format!("a class from 0 to {}{or}", self.limit() - 1),
        )
    }
}
