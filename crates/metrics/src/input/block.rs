use batchwise_tensor_core::kernels::scores::{Matrix, Reals, best_classes};
use batchwise_tensor_core::simd::vectorize;

use super::{Rows, sums};
use crate::state::{Additions, Mean, NO_CELL};
use crate::{Error, Kind, Result};

/// The logit of a probability.
pub(crate) fn logit(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}

/// Some [`Rows`]. The targets, weights and predicted classes are checked, and each method checks
/// the scores that it reads.
pub(crate) struct Block<'a> {
    pub rows: &'a Rows<'a>,
    /// The index of the first target in the batch.
    pub first: usize,
    /// -1 where a row does not count. Such a row's scores can be anything.
    pub targets: &'a [i32],
    /// Whether there is such a row.
    pub skips: bool,
    /// The highest target or label that counts.
    pub highest: i32,
    pub weights: Option<&'a [f64]>,
    /// The predictions, unless they are labels.
    pub scores: Matrix<'a>,
    /// The predicted classes, if the metric needs them. All are in range.
    pub predicted: &'a [i32],
}

impl<'a> Block<'a> {
    #[inline(always)]
    pub fn weight(&self, index: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[index])
    }

    /// The index and the target of each row that counts.
    #[inline(always)]
    pub fn counted(&self) -> impl Iterator<Item = (usize, usize)> {
        let targets = self.targets.iter().enumerate();
        targets.filter_map(|(index, &target)| Some((index, target.try_into().ok()?)))
    }

    /// The weighted mean of `term` of a value and its target, over the targets that count.
    #[inline]
    pub fn mean<T: Copy, const SIGNED: bool, const SHARE: bool>(
        &self,
        values: &[T],
        term: impl Fn(T, i32) -> f64,
    ) -> Mean<SIGNED, SHARE> {
        if !self.skips && self.weights.is_none() {
            let [total] = vectorize(
                #[inline(always)]
                || {
                    sums(
                        values,
                        self.targets,
                        None,
                        #[inline(always)]
                        |value, target| [term(value, target)],
                    )
                },
            );
            return Mean {
                total,
                weight: values.len() as f64,
            };
        }
        let [total, weight] = vectorize(
            #[inline(always)]
            || {
                sums(
                    values,
                    self.targets,
                    self.weights,
                    #[inline(always)]
                    |value, target| {
                        // Masks in place of a choice keep the compiler from branching.
                        let counts = !i64::from(target >> 31) as u64;
                        [
                            f64::from_bits(term(value, target).to_bits() & counts),
                            f64::from_bits(1f64.to_bits() & counts),
                        ]
                    },
                )
            },
        );
        Mean { total, weight }
    }

    /// `cell` of each value and its target, where that counts.
    #[inline]
    pub fn cells<T: Copy>(&self, values: &[T], cell: impl Fn(T, u32) -> u32) -> Vec<u32> {
        let mut cells = vec![NO_CELL; values.len()];
        vectorize(
            #[inline(always)]
            || {
                for ((out, &value), &target) in cells.iter_mut().zip(values).zip(self.targets) {
                    *out = cell(value, target.max(0) as u32) | (target >> 31) as u32;
                }
            },
        );
        cells
    }

    /// Moves the cells of each label of multilabel rows `stride` past those of the label before.
    pub fn shift_by_label(&self, cells: &mut [u32], stride: u32) {
        let labels = self.rows.labels as u32;
        let shifts = Vec::from_iter((0..labels).map(|label| label * stride))
            .repeat(64usize.div_ceil(labels as usize));
        vectorize(
            #[inline(always)]
            || {
                for cells in cells.chunks_mut(shifts.len()) {
                    // `NO_CELL` stays itself.
                    cells
                        .iter_mut()
                        .zip(&shifts)
                        .for_each(|(cell, shift)| *cell = cell.saturating_add(*shift));
                }
            },
        );
    }

    /// Each row's weight, to be added to its cell.
    pub fn additions<'c>(&'c self, cells: &'c [u32]) -> Additions<'c> {
        Additions {
            cells,
            weights: self.weights,
            ahead: self.rows.ahead(self.first + self.targets.len()),
        }
    }

    /// The scores, which lie row by row if there is one a row or the metric needs them so.
    #[inline]
    pub fn flat(&self) -> Reals<'a> {
        self.scores
            .as_rows()
            .expect("these scores were read row by row")
    }

    /// The lowest and the highest that a score may be.
    #[inline]
    fn bounds(&self) -> [f64; 2] {
        match self.rows.kind {
            Kind::Probabilities => [0.0, 1.0],
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        }
    }

    /// Refuses a NaN, or a probability out of range, in a row that counts.
    pub fn check_scores(&self) -> Result<()> {
        match self.rows.kind {
            Kind::Probabilities => {
                self.check_within(self.bounds(), "probability", "a number from 0 to 1")
            }
            _ => self.check_within(self.bounds(), "score", "a number"),
        }
    }

    pub(super) fn check_within(
        &self,
        [low, high]: [f64; 2],
        what: &'static str,
        expected: &str,
    ) -> Result<()> {
        let width = self.rows.width;
        let is_sound = |rows: std::ops::Range<usize>| {
            let scores = self.scores.as_rows();
            scores.is_some_and(|scores| {
                scores
                    .slice(rows.start * width..rows.end * width)
                    .all_within(low, high)
            })
        };
        if is_sound(0..self.targets.len()) {
            return Ok(());
        }
        for (row, _) in self
            .counted()
            .filter(|&(row, _)| width < 16 || !is_sound(row..row + 1))
        {
            let mut values = (0..width).map(|class| self.scores.at(row, class));
            if let Some(value) = values.find(|value| !(low..=high).contains(value)) {
                return Err(self.error(row, what, value, expected));
            }
        }
        Ok(())
    }

    pub(super) fn error(
        &self,
        index: usize,
        what: &'static str,
        value: f64,
        expected: &str,
    ) -> Error {
        Error::value(
            (self.first + index) / self.rows.labels,
            what,
            value,
            expected,
        )
    }

    /// Writes the predicted class of each target, and gives the highest label that counts.
    #[inline]
    pub(super) fn predict(&self, out: &mut [i32]) -> Result<i32> {
        if self.rows.kind == Kind::Labels {
            return self.read_labels(out);
        }
        let is_sound = match self.rows.reading.threshold {
            None if self.rows.width > 1 => {
                best_classes(self.scores, self.bounds(), Some(self.targets), out)
            }
            threshold => self.cut(threshold.unwrap_or(0.5), out),
        };
        if !is_sound {
            self.check_scores()?;
        }
        Ok(0)
    }

    fn read_labels(&self, out: &mut [i32]) -> Result<i32> {
        let labels = self.rows.predictions;
        let [_, mut highest] = labels.classes(self.first, None, out);
        if self.skips {
            highest = vectorize(
                #[inline(always)]
                || {
                    out.iter_mut()
                        .zip(self.targets)
                        .fold(0, |highest, (label, &target)| {
                            *label &= !(target >> 31);
                            highest.max(*label)
                        })
                },
            );
        }
        if highest < self.rows.limit() as i32 {
            return Ok(highest);
        }
        Err(self.rows.out_of_range(labels, self.first, out, "label", ""))
    }

    /// Writes whether each binary score is above `threshold`, and says if all are surely in range.
    fn cut(&self, threshold: f64, out: &mut [i32]) -> bool {
        #[inline(always)]
        fn above<T: Copy + PartialOrd>(
            scores: &[T],
            [cut, low, high]: [T; 3],
            out: &mut [i32],
        ) -> bool {
            let mut within = 0;
            for (out, &score) in out.iter_mut().zip(scores) {
                *out = (score > cut).into();
                within += u32::from(score >= low) & u32::from(score <= high);
            }
            within as usize == scores.len()
        }
        let is_logit = self.rows.kind == Kind::Logits;
        // In the scores' own precision, 0.3 is not above a threshold of 0.3.
        let cut = self.scores.round(if is_logit {
            logit(threshold)
        } else {
            threshold
        });
        if self.rows.width == 2 {
            for (row, out) in out.iter_mut().enumerate() {
                let against = if is_logit {
                    self.scores.at(row, 0)
                } else {
                    0.0
                };
                *out = (self.scores.at(row, 1) - against > cut).into();
            }
            return false;
        }
        let [low, high] = self.bounds();
        vectorize(
            #[inline(always)]
            || match self.flat() {
                Reals::F32(scores) => above(scores, [cut as f32, low as f32, high as f32], out),
                Reals::F64(scores) => above(scores, [cut, low, high], out),
            },
        )
    }
}
