use std::ops::Range;

use batchwise_tensor_core::kernels::scores::{RealBuffer, Reals};
use batchwise_tensor_core::{parallel, simd::vectorize};

use super::{Block, Classes, MAX_CLASSES, Reading, Weights, outside};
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

    /// As [`Self::fold`] for states of about `size` totals, in chunks that are long enough to pay
    /// for one each.
    pub fn fold_large<S: State>(
        &self,
        size: usize,
        add: impl Fn(&mut S, &Block<'_>) -> Result<()> + Sync,
    ) -> Result<S> {
        let chunks = (self.len / size.saturating_mul(2).max(1)).max(1);
        let step = self.len.div_ceil(chunks).next_multiple_of(self.labels);
        if step <= parallel::chunk_len(self.len, self.cost()) || self.width > 1 {
            return self.fold(add);
        }
        let states = parallel::map((0..self.len).step_by(step), |first| {
            let mut state = S::default();
            self.for_blocks(
                first..self.len.min(first + step),
                self.labels,
                &mut |block| add(&mut state, block),
            )?;
            Ok(state)
        });
        states
            .into_iter()
            .try_fold(S::default(), |all, state: Result<S>| Ok(all.plus(state?)))
    }

    /// The number of classes, as far as the first targets show it.
    pub fn likely_classes(&self) -> usize {
        let mut buffer = Vec::new();
        let first = self
            .targets
            .integers(0..self.len.min(64), &mut buffer)
            .iter()
            .filter(|&&target| Some(target) != self.reading.ignore_index);
        first.fold(self.classes.len(), |most, &target| {
            most.max(target.clamp(0, 1 << 14) as usize)
        })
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
        let (limit, mut ignored) = (self.limit() as i64, self.reading.ignore_index.unwrap_or(0));
        let stands_out = self.reading.ignore_index.is_none_or(|index| index < 0);
        if weights.is_some() || !stands_out {
            let skipped = self.reading.ignore_index;
            ignored = i64::MIN;
            marked.resize(targets.len(), 0);
            vectorize(
                #[inline(always)]
                || {
                    let (skips, skipped) = (skipped.is_some(), skipped.unwrap_or(0));
                    for (out, &target) in marked.iter_mut().zip(targets) {
                        *out = if skips & (target == skipped) {
                            i64::MIN
                        } else {
                            target.max(-1)
                        };
                    }
                    for (target, &weight) in marked.iter_mut().zip(weights.unwrap_or_default()) {
                        *target = if weight > 0.0 { *target } else { i64::MIN };
                    }
                },
            );
            targets = marked;
        }
        // `x | -x` is negative unless `x` is 0, and keeps the loop free of branches.
        let fault = move |&target: &i64| {
            outside(target, limit - 1) & ((target ^ ignored) | (target ^ ignored).wrapping_neg())
        };
        if vectorize(
            #[inline(always)]
            || targets.iter().fold(0, |any, target| any | fault(target)) < 0,
        ) {
            let index = range.start
                + targets
                    .iter()
                    .position(|target| fault(target) < 0)
                    .unwrap_or(0);
            let value = self.targets.floats(index..index + 1, &mut Vec::new())[0];
            let expected = format!("a class from 0 to {}, or the `ignore_index`", limit - 1);
            return Err(Error::value(index / self.labels, "target", value, expected));
        }
        Ok(targets)
    }
}
