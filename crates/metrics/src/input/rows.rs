use std::ops::Range;

use batchwise_tensor_core::kernels::scores::{RealBuffer, Reals};
use batchwise_tensor_core::{parallel, simd::vectorize};

use super::{Block, Classes, MAX_CLASSES, Reading, Weights};
use crate::state::State;
use crate::{AnyView, Error, Kind, Result};

/// The most targets in a block, and about the most scores.
const BLOCK: [usize; 2] = [2048, 1 << 15];

/// Predictions of classes and their targets, with shapes that fit and the classes last.
pub(crate) struct Rows<'a> {
    pub reading: &'a Reading,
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
    /// The work for one target, as [`parallel`] counts it.
    #[inline]
    pub fn cost(&self) -> usize {
        24 + 4 * self.width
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
        self.fold_groups(self.labels, add)
    }

    /// As [`Self::fold`], with blocks of whole groups of `group` targets.
    #[inline]
    pub fn fold_groups<S: State>(
        &self,
        group: usize,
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
        let chunk = |groups: Range<usize>| measure(groups.start * group..groups.end * group);
        parallel::try_reduce(
            self.len / group,
            group.saturating_mul(self.cost()),
            chunk,
            S::plus,
        )
    }

    /// Runs `work` on each block of a range of targets in which any counts.
    pub fn for_blocks(
        &self,
        range: Range<usize>,
        group: usize,
        work: &mut dyn FnMut(&Block<'_>) -> Result<()>,
    ) -> Result<()> {
        let step = if range.len() <= BLOCK[0] && range.len() * self.width <= BLOCK[1] {
            range.len()
        } else {
            // Rows that are spread over memory are collected a cache line's worth at a time.
            let fewest = if self.predictions.has_contiguous_rows() {
                1
            } else {
                32
            };
            (BLOCK[1] / self.width)
                .clamp(fewest, BLOCK[0])
                .next_multiple_of(group)
        };
        let (mut converted, mut marked, mut repeated) = (Vec::new(), Vec::new(), Vec::new());
        let (mut label_buffer, mut score_buffer) = (Vec::new(), RealBuffer::default());
        let mut first = range.start;
        while first < range.end {
            let block = first..range.end.min(first + step);
            let weights = match &self.weights {
                Some(weights) => Some(weights.read(block.clone(), &mut repeated)?),
                None => None,
            };
            let targets = self.read_targets(block.clone(), weights, &mut converted, &mut marked)?;
            if targets.iter().any(|&target| target >= 0) {
                let (mut labels, mut scores) = (&[][..], Reals::F32(&[]));
                if self.kind == Kind::Labels {
                    labels = self.predictions.integers(block.clone(), &mut label_buffer);
                } else {
                    scores = self.predictions.reals(
                        first * self.width..block.end * self.width,
                        &mut score_buffer,
                    );
                }
                work(&Block {
                    rows: self,
                    first,
                    targets,
                    weights,
                    labels,
                    scores,
                })?;
            }
            first = block.end;
        }
        Ok(())
    }

    /// Checked targets, negative where a row is ignored or has no weight.
    #[inline]
    fn read_targets<'s>(
        &'s self,
        range: Range<usize>,
        weights: Option<&[f64]>,
        converted: &'s mut Vec<i64>,
        marked: &'s mut Vec<i64>,
    ) -> Result<&'s [i64]> {
        let mut targets = if self.targets.is_float() {
            // A fraction or NaN becomes a class that is out of range.
            let whole = |&target: &f64| {
                if target == target as i64 as f64 {
                    target as i64
                } else {
                    i64::MAX
                }
            };
            *converted = self
                .targets
                .floats(range.clone(), &mut Vec::new())
                .iter()
                .map(whole)
                .collect();
            converted
        } else {
            self.targets.integers(range.clone(), converted)
        };
        // Without an index to ignore, class 0 stands in: it is in range anyway.
        let (limit, mut ignored) = (self.limit() as u64, self.reading.ignore_index.unwrap_or(0));
        let stands_out = self.reading.ignore_index.is_none_or(|index| index < 0);
        if weights.is_some() || !stands_out {
            let skipped = self.reading.ignore_index;
            ignored = i64::MIN;
            marked.clear();
            marked.extend(targets.iter().map(|&target| {
                if Some(target) == skipped {
                    i64::MIN
                } else {
                    target.max(-1)
                }
            }));
            for (target, &weight) in marked.iter_mut().zip(weights.unwrap_or_default()) {
                *target = if weight > 0.0 { *target } else { i64::MIN };
            }
            targets = marked;
        }
        let wrong = |&target: &i64| (target as u64 >= limit) & (target != ignored);
        if vectorize(
            #[inline(always)]
            || {
                targets
                    .iter()
                    .fold(0, |any, target| any | i64::from(wrong(target)))
                    != 0
            },
        ) {
            let index = range.start + targets.iter().position(wrong).unwrap_or(0);
            let value = self.targets.floats(index..index + 1, &mut Vec::new())[0];
            let expected = format!("a class from 0 to {}, or the `ignore_index`", limit - 1);
            return Err(Error::value(index / self.labels, "target", value, expected));
        }
        Ok(targets)
    }
}
