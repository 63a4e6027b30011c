use std::borrow::Cow;

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::kernels::math::{self, Function};
use batchwise_tensor_core::kernels::scores::{self, Reals};
use batchwise_tensor_core::simd::vectorize;

use super::Rows;
use super::pairs::sums;
use crate::state::Mean;
use crate::{Error, Kind, Result};

/// How far from 1 a row of probabilities may sum. It allows for `bf16`, and for rounded files.
const SLACK: f64 = 0.05;

/// The logit of a probability.
pub(crate) fn logit(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}

/// Negative unless `class` is in `0..=last`. A bitwise or of these checks many classes quickly.
#[inline(always)]
pub(crate) fn outside(class: i64, last: i64) -> i64 {
    class | last.wrapping_sub(class)
}

/// Some [`Rows`]. The targets and weights are checked, and each method checks the predictions
/// that it reads.
pub(crate) struct Block<'a> {
    pub rows: &'a Rows<'a>,
    /// The index of the first target in the batch.
    pub first: usize,
    /// Negative where a row does not count. Such a row's predictions can be anything.
    pub targets: &'a [i64],
    pub weights: Option<&'a [f64]>,
    /// The predictions if they are labels.
    pub labels: &'a [i64],
    /// The predictions if they are not.
    pub scores: Reals<'a>,
}

impl Block<'_> {
    #[inline(always)]
    pub fn weight(&self, index: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[index])
    }

    /// The index and the target of each row that counts.
    #[inline(always)]
    pub fn counted(&self) -> impl Iterator<Item = (usize, usize)> {
        self.targets
            .iter()
            .enumerate()
            .filter_map(|(index, &target)| Some((index, target.try_into().ok()?)))
    }

    /// The weighted mean of one value a target, over those that count.
    pub fn mean<const SIGNED: bool, const SHARE: bool>(
        &self,
        values: &[f64],
    ) -> Mean<SIGNED, SHARE> {
        let mut weights = self
            .weights
            .map_or_else(|| vec![1.0; values.len()], <[f64]>::to_vec);
        let [total, weight] = vectorize(
            #[inline(always)]
            || {
                for (weight, &target) in weights.iter_mut().zip(self.targets) {
                    *weight = if target < 0 { 0.0 } else { *weight };
                }
                sums(values, values, Some(&weights), |value, _| [value, 1.0])
            },
        );
        Mean { total, weight }
    }

    /// Refuses a NaN, or a probability out of range, in a row that counts. A kernel that has
    /// already looked for NaN passes on whether it `may_have_nan`.
    #[inline]
    pub fn check_scores(&self, may_have_nan: bool) -> Result<()> {
        match self.rows.kind {
            Kind::Probabilities => {
                self.check_within([0.0, 1.0], "probability", "a number from 0 to 1")
            }
            _ if may_have_nan => {
                self.check_within([f64::NEG_INFINITY, f64::INFINITY], "score", "a number")
            }
            _ => Ok(()),
        }
    }

    /// Refuses a row of probabilities that counts and does not sum to 1, as sigmoids would not.
    /// This comes after [`Self::check_scores`].
    pub fn check_sums(&self) -> Result<()> {
        let (width, mut start) = (self.rows.width, 0);
        if self.rows.kind != Kind::Probabilities || width == 1 {
            return Ok(());
        }
        while let Some((row, sum)) = match self.scores {
            Reals::F32(all) => f32::first_unnormalized(&all[start * width..], width, SLACK),
            Reals::F64(all) => f64::first_unnormalized(&all[start * width..], width, SLACK),
        } {
            if self.targets[start + row] >= 0 {
                return Err(self.error(
                    start + row,
                    "total probability",
                    sum,
                    "1 over its classes",
                ));
            }
            start += row + 1;
        }
        Ok(())
    }

    fn check_within(
        &self,
        [low, high]: [f64; 2],
        what: &'static str,
        expected: &str,
    ) -> Result<()> {
        if self.scores.all_within(low, high) {
            return Ok(());
        }
        for (index, _) in self.counted() {
            let row = self
                .scores
                .slice(index * self.rows.width..(index + 1) * self.rows.width);
            if !row.all_within(low, high) {
                let value = (0..row.len())
                    .map(|class| row.at(class))
                    .find(|value| !(low..=high).contains(value));
                return Err(self.error(index, what, value.unwrap_or(f64::NAN), expected));
            }
        }
        Ok(())
    }

    fn error(&self, index: usize, what: &'static str, value: f64, expected: &str) -> Error {
        Error::value(
            (self.first + index) / self.rows.labels,
            what,
            value,
            expected,
        )
    }

    /// The predicted class of each target.
    pub fn predicted(&self) -> Result<Cow<'_, [i64]>> {
        let Rows {
            kind,
            width,
            reading,
            ..
        } = *self.rows;
        if kind == Kind::Labels {
            return self.checked_labels().map(Cow::Borrowed);
        }
        let mut classes = vec![0; self.targets.len()];
        if width > 1 && reading.threshold.is_none() {
            self.check_scores(scores::argmax(
                self.scores,
                width,
                Some(self.targets),
                &mut classes,
            ))?;
            return Ok(classes.into());
        }
        self.check_scores(true)?;
        let threshold = reading.threshold.unwrap_or(0.5);
        // In the scores' own precision, 0.3 is not above a threshold of 0.3.
        let cut = self.scores.round(if kind == Kind::Logits {
            logit(threshold)
        } else {
            threshold
        });
        match width {
            1 => map_scores(self.scores, &mut classes, |score| (score > cut).into()),
            _ => classes.iter_mut().enumerate().for_each(|(row, class)| {
                let against = if kind == Kind::Logits {
                    self.scores.at(2 * row)
                } else {
                    0.0
                };
                *class = (self.scores.at(2 * row + 1) - against > cut).into();
            }),
        }
        Ok(classes.into())
    }

    fn checked_labels(&self) -> Result<&[i64]> {
        let last = self.rows.limit() as i64 - 1;
        let fault = move |(&label, &target): (&i64, &i64)| outside(label, last) & !target;
        let pairs = || self.labels.iter().zip(self.targets);
        if vectorize(
            #[inline(always)]
            || pairs().fold(0, |any, pair| any | fault(pair)) >= 0,
        ) {
            return Ok(self.labels);
        }
        let index = pairs().position(|pair| fault(pair) < 0).unwrap_or(0);
        Err(self.error(
            index,
            "label",
            self.labels[index] as f64,
            &format!("a class from 0 to {last}"),
        ))
    }

    /// Each row's highest logit, and by how much its log-sum-exp exceeds that.
    pub fn log_sum_exp(&self) -> Result<[Vec<f64>; 2]> {
        let (mut max, mut excess) = (vec![0.0; self.targets.len()], vec![0.0; self.targets.len()]);
        scores::log_sum_exp(
            self.scores,
            self.rows.width,
            Some(self.targets),
            &mut max,
            &mut excess,
        );
        if !Reals::F64(&excess).all_within(0.0, f64::MAX) {
            self.check_within(
                [f64::NEG_INFINITY, self.largest_finite()],
                "logit",
                "a number below infinity",
            )?;
            let index = excess
                .iter()
                .position(|excess| excess.is_nan())
                .unwrap_or(0);
            return Err(self.error(
                index,
                "highest logit",
                f64::NEG_INFINITY,
                "a class that is not masked",
            ));
        }
        Ok([max, excess])
    }

    fn largest_finite(&self) -> f64 {
        if let Reals::F32(_) = self.scores {
            f32::MAX.into()
        } else {
            f64::MAX
        }
    }

    /// Which of `bins` equal bins holds a probability. In the scores' own precision, 0.7 starts
    /// the eighth of ten.
    #[inline(always)]
    pub fn bin(&self, probability: f64, bins: usize) -> usize {
        (self.scores.round(probability * f64::from(bins as u32)) as u32 as usize).min(bins - 1)
    }

    /// The scores as they are, unchecked.
    pub fn widened(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.scores.len()];
        map_scores(self.scores, &mut values, |score| score);
        values
    }

    /// The log-probability of every class, from two or more logits a row.
    fn log_softmax(&self) -> Result<Vec<f64>> {
        let ([max, excess], mut values) = (self.log_sum_exp()?, self.widened());
        for ((row, max), excess) in values
            .chunks_exact_mut(self.rows.width)
            .zip(max)
            .zip(excess)
        {
            row.iter_mut()
                .for_each(|value| *value = (*value - max) - excess);
        }
        Ok(values)
    }

    /// The logit of every class against the rest, from two or more logits a row. It has the order
    /// of the probability, but does not run into 0 or 1.
    pub fn log_odds(&self) -> Result<Vec<f64>> {
        let (width, mut logits) = (self.rows.width, self.widened());
        if width == 2 {
            logits
                .as_chunks_mut()
                .0
                .iter_mut()
                .for_each(|row: &mut [f64; 2]| *row = [row[0] - row[1], row[1] - row[0]]);
            if !Reals::F64(&logits).all_within(f64::MIN, f64::MAX) {
                self.log_sum_exp()?;
            }
            return Ok(logits);
        }
        // Below the highest class, the probability is at most a half, and `1 - p` is precise.
        let mut odds = self.log_softmax()?;
        let mut rest = odds.clone();
        math::apply(Function::Exp, &mut rest);
        rest.iter_mut()
            .for_each(|probability| *probability = -*probability);
        math::apply(Function::Ln1p, &mut rest);
        odds.iter_mut()
            .zip(rest)
            .for_each(|(odds, rest)| *odds -= rest);
        // The highest class is set against the log-sum-exp of the others.
        let mut best = vec![0; self.targets.len()];
        scores::argmax(self.scores, width, Some(self.targets), &mut best);
        self.counted()
            .for_each(|(row, _)| logits[row * width + best[row] as usize] = f64::NEG_INFINITY);
        let (mut max, mut excess) = (vec![0.0; best.len()], vec![0.0; best.len()]);
        scores::log_sum_exp(
            Reals::F64(&logits),
            width,
            Some(self.targets),
            &mut max,
            &mut excess,
        );
        for (row, _) in self.counted() {
            let index = row * width + best[row] as usize;
            match self.scores.at(index) - max[row] {
                _ if excess[row].is_nan() => odds[index] = f64::INFINITY,
                // Classes that tie for the top keep the same value.
                0.0 => {}
                lead => odds[index] = lead - excess[row],
            }
        }
        Ok(odds)
    }

    /// Every score as a probability.
    pub fn probabilities(&self) -> Result<Vec<f64>> {
        if self.rows.kind == Kind::Logits && self.rows.width > 1 {
            let mut values = self.log_softmax()?;
            math::apply(Function::Exp, &mut values);
            return Ok(values);
        }
        self.check_scores(true)?;
        let mut values = self.widened();
        if self.rows.kind == Kind::Logits {
            math::apply(Function::Exp, &mut values);
            values.iter_mut().for_each(|odds| {
                *odds = if *odds < f64::INFINITY {
                    *odds / (1.0 + *odds)
                } else {
                    1.0
                }
            });
        }
        Ok(values)
    }
}

fn map_scores<T>(scores: Reals<'_>, out: &mut [T], convert: impl Fn(f64) -> T) {
    vectorize(
        #[inline(always)]
        || match scores {
            Reals::F32(scores) => out
                .iter_mut()
                .zip(scores)
                .for_each(|(out, &score)| *out = convert(score.into())),
            Reals::F64(scores) => out
                .iter_mut()
                .zip(scores)
                .for_each(|(out, &score)| *out = convert(score)),
        },
    );
}
