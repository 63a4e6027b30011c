//! A block's scores as probabilities.

use batchwise_tensor_core::kernels::math::{self, Function};
use batchwise_tensor_core::kernels::scores::{Reals, logistic, sum_exp, sum_probabilities};
use batchwise_tensor_core::simd::vectorize;

use super::Block;
use crate::{Kind, Result};

/// How far from 1 a row of probabilities may sum. It allows for `bf16`, and for rounded files.
const SLACK: f64 = 0.05;

/// Changes each value, with the help of another.
#[inline]
pub(crate) fn combine<T: Copy>(values: &mut [f64], others: &[T], change: impl Fn(f64, T) -> f64) {
    vectorize(
        #[inline(always)]
        || {
            for (value, &other) in values.iter_mut().zip(others) {
                *value = change(*value, other);
            }
        },
    );
}

impl Block<'_> {
    /// Refuses probabilities out of range, and a row of them that does not sum to 1, as sigmoids
    /// would not.
    pub fn check_probabilities(&self) -> Result<()> {
        if self.rows.width == 1 {
            return self.check_scores();
        }
        let mut sums = vec![0.0; self.targets.len()];
        if !sum_probabilities(self.scores, &mut sums) {
            self.check_scores()?;
        }
        self.blank(&mut sums, 1.0);
        if Reals::F64(&sums).all_within(1.0 - SLACK, 1.0 + SLACK) {
            return Ok(());
        }
        let row = sums
            .iter()
            .position(|sum| !(1.0 - SLACK..=1.0 + SLACK).contains(sum))
            .unwrap_or(0);
        Err(self.error(row, "total probability", sums[row], "1 over its classes"))
    }

    /// Gives the rows that do not count a harmless value.
    pub fn blank(&self, values: &mut [f64], blank: f64) {
        if self.skips {
            combine(
                values,
                self.targets,
                move |value, target| if target < 0 { blank } else { value },
            );
        }
    }

    /// Each row's highest logit, and the sum of `exp(scale * (logit - max))` over the others,
    /// which is 0 where the row does not count.
    pub fn sum_exp(&self, scale: f64) -> Result<[Vec<f64>; 2]> {
        let (mut max, mut others) = (vec![0.0; self.targets.len()], vec![0.0; self.targets.len()]);
        sum_exp(self.scores, scale, self.targets, &mut max, &mut others);
        self.blank(&mut others, 0.0);
        if Reals::F64(&others).all_within(0.0, f64::MAX) {
            return Ok([max, others]);
        }
        self.check_within(
            [f64::NEG_INFINITY, self.largest()],
            "logit",
            "a number below infinity",
        )?;
        let index = others.iter().position(|sum| sum.is_nan()).unwrap_or(0);
        Err(self.error(
            index,
            "highest logit",
            f64::NEG_INFINITY,
            "a class that is not masked",
        ))
    }

    /// The largest finite value of the scores' type.
    fn largest(&self) -> f64 {
        Some(self.scores.round(f64::MAX))
            .filter(|value| value.is_finite())
            .unwrap_or(f32::MAX.into())
    }

    /// `change` of each score that lies row by row, unchecked.
    #[inline]
    pub fn map_scores(&self, change: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut values = vec![0.0; self.flat().len()];
        match self.flat() {
            Reals::F32(scores) => {
                combine(&mut values, scores, move |_, score| change(score.into()))
            }
            Reals::F64(scores) => combine(&mut values, scores, move |_, score| change(score)),
        }
        values
    }

    /// Each row's value once for each of its scores.
    pub fn repeated(&self, values: &[f64]) -> Vec<f64> {
        let mut all = Vec::with_capacity(values.len() * self.rows.width);
        values
            .iter()
            .for_each(|&value| all.extend(std::iter::repeat_n(value, self.rows.width)));
        all
    }

    /// How far each logit is below its row's highest, and that row's [sum](Self::sum_exp).
    fn gaps(&self) -> Result<[Vec<f64>; 2]> {
        let [max, others] = self.sum_exp(1.0)?;
        let mut gaps = self.repeated(&max);
        match self.flat() {
            Reals::F32(scores) => combine(&mut gaps, scores, |max, score| f64::from(score) - max),
            Reals::F64(scores) => combine(&mut gaps, scores, |max, score| score - max),
        }
        Ok([gaps, others])
    }

    /// The logit of every class against the rest, from two or more logits a row. It has the order
    /// of the probability, but does not run into 0 or 1.
    pub fn log_odds(&self) -> Result<Vec<f64>> {
        let width = self.rows.width;
        if width == 2 {
            let mut logits = self.map_scores(|logit| logit);
            logits
                .as_chunks_mut()
                .0
                .iter_mut()
                .for_each(|row: &mut [f64; 2]| *row = [row[0] - row[1], row[1] - row[0]]);
            if !Reals::F64(&logits).all_within(f64::MIN, f64::MAX) {
                self.sum_exp(1.0)?;
            }
            return Ok(logits);
        }
        let [mut odds, others] = self.gaps()?;
        let mut rest = odds.clone();
        math::apply(Function::Exp, &mut rest);
        // The highest class's own term is exactly 1, so nothing cancels.
        combine(&mut rest, &self.repeated(&others), |own, others| {
            others + (1.0 - own)
        });
        math::apply(Function::Ln, &mut rest);
        // Far enough ahead, the others' sum is too small for the scores' type.
        for (row, _) in self.counted().filter(|&(row, _)| others[row] < 1e-30) {
            let gaps = &odds[row * width..][..width];
            let behind = || gaps.iter().copied().filter(|&gap| gap < 0.0);
            let second = behind().fold(f64::MIN, f64::max);
            let best = gaps.iter().position(|&gap| gap == 0.0).unwrap_or(0);
            rest[row * width + best] =
                second + behind().map(|gap| (gap - second).exp()).sum::<f64>().ln();
        }
        combine(&mut odds, &rest, |gap, rest| gap - rest);
        Ok(odds)
    }

    /// The probability of each binary logit, or with `targets` their losses.
    pub fn logistic(&self, targets: Option<&[i32]>) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.targets.len()];
        logistic(self.flat(), targets, &mut values);
        self.check_scores().map(|()| values)
    }

    /// Every score as a probability.
    pub fn probabilities(&self) -> Result<Vec<f64>> {
        if self.rows.kind != Kind::Logits {
            self.check_scores()?;
            return Ok(self.map_scores(|probability| probability));
        }
        if self.rows.width == 1 {
            return self.logistic(None);
        }
        let [mut values, others] = self.gaps()?;
        math::apply(Function::Exp, &mut values);
        combine(&mut values, &self.repeated(&others), |own, others| {
            own / (1.0 + others)
        });
        Ok(values)
    }

    /// Gives which of `bins` equal bins holds a probability. In the scores' own precision, 0.7
    /// starts the eighth of ten.
    #[inline(always)]
    pub fn binning(&self, bins: usize) -> impl Fn(f64) -> u32 + Copy + use<> {
        let (is_narrow, count) = (self.largest() < f64::MAX, f64::from(bins as u32));
        #[inline(always)]
        move |probability| {
            let place = probability * count;
            let place = if is_narrow {
                f64::from(place as f32)
            } else {
                place
            };
            let place = if place < count - 1.0 {
                place
            } else {
                count - 1.0
            };
            // Adding 2^52 leaves a whole number in the low bits, where a cast would not be vectorised.
            ((place.floor() + (1u64 << 52) as f64).to_bits() as u32).min(bins as u32 - 1)
        }
    }
}
