//! The median of many values, found in a narrow band about that of a sample.

use batchwise_tensor_core::kernels::scores::{Entry, sorted};
use batchwise_tensor_core::{parallel, simd::vectorize};

use crate::input::{for_each_where, sums};
use crate::{Error, Result};

/// The values between two bounds.
#[derive(Default)]
struct Band {
    /// The weight of the values below it, and of all values.
    below: f64,
    total: f64,
    /// The bits of each value, which from 0 up are in its order.
    values: Vec<u64>,
    weights: Vec<f64>,
}

/// The median of values from 0 up, with one weight each or none.
pub(super) fn median(values: &[f64], weights: &[f64]) -> Result<f64> {
    if values.is_empty() {
        return Err(Error::empty());
    }
    if values.len() >= 4096
        && let Some(median) =
            Band::new(values, weights, likely_bounds(values, weights)).median(values.len())?
    {
        return Ok(median);
    }
    let total = if weights.is_empty() {
        values.len() as f64
    } else {
        weights.iter().sum()
    };
    let bits = values.iter().map(|value| value.to_bits()).collect();
    let all = Band {
        below: 0.0,
        total,
        values: bits,
        weights: weights.into(),
    }
    .median(values.len())?;
    Ok(all.expect("the median is among all the values"))
}

/// Bounds that hold the median, unless the sample is off by some standard errors.
fn likely_bounds(values: &[f64], weights: &[f64]) -> [f64; 2] {
    let size = (values.len() / 16).min(4096);
    let step = values.len() / size;
    // An uneven step keeps clear of any period in the rows.
    let rows = (0..size).map(|index| index * step + index * index % step);
    let mut sample: Vec<_> = rows
        .map(|row| {
            (
                values[row].to_bits(),
                weights.get(row).copied().unwrap_or(1.0),
            )
        })
        .collect();
    sample.sort_unstable_by_key(|&(bits, _)| bits);
    let (total, squares) = sample
        .iter()
        .fold((0.0, 0.0), |(total, squares), (_, weight)| {
            (total + weight, squares + weight * weight)
        });
    [-1.6, 1.6].map(|margin: f64| {
        let (goal, mut passed) = (total / 2.0 + margin * f64::sqrt(squares), 0.0);
        let found = sample.iter().find(|(_, weight)| {
            passed += weight;
            passed >= goal
        });
        found.map_or(f64::INFINITY, |&(bits, _)| {
            if goal > 0.0 {
                f64::from_bits(bits)
            } else {
                0.0
            }
        })
    })
}

impl Band {
    fn new(values: &[f64], weights: &[f64], bounds: [f64; 2]) -> Self {
        let chunks = parallel::map_chunks(values.len(), 16, |rows| {
            let mut band = Self::default();
            for start in rows.clone().step_by(2048) {
                let rows = start..rows.end.min(start + 2048);
                band.add(&values[rows.clone()], weights.get(rows), bounds);
            }
            band
        });
        let join = |mut all: Self, more: Self| {
            all.values.extend(more.values);
            all.weights.extend(more.weights);
            Self {
                below: all.below + more.below,
                total: all.total + more.total,
                ..all
            }
        };
        chunks.into_iter().reduce(join).unwrap_or_default()
    }

    fn add(&mut self, values: &[f64], weights: Option<&[f64]>, [low, high]: [f64; 2]) {
        vectorize(
            #[inline(always)]
            || {
                let [below, total] = sums(values, values, weights, |value, _| {
                    [if value < low { 1.0 } else { 0.0 }, 1.0]
                });
                (self.below, self.total) = (self.below + below, self.total + total);
                for_each_where(
                    values,
                    |value| (value >= low) & (value <= high),
                    #[inline(always)]
                    |row| {
                        self.values.push(values[row].to_bits());
                        self.weights.extend(weights.map(|weights| weights[row]));
                    },
                );
            },
        );
    }

    /// The median of all `len` values, if it is in the band.
    fn median(mut self, len: usize) -> Result<Option<f64>> {
        if self.weights.is_empty() {
            let (below, size) = (self.below as usize, self.values.len());
            if self.total != len as f64 || (len - 1) / 2 < below || len / 2 >= below + size {
                return Ok(None);
            }
            let (lower, &mut upper, _) = self.values.select_nth_unstable(len / 2 - below);
            let lower = lower
                .iter()
                .copied()
                .max()
                .filter(|_| len.is_multiple_of(2));
            return Ok(Some(
                f64::from_bits(lower.unwrap_or(upper)).midpoint(f64::from_bits(upper)),
            ));
        }
        let sorted = sorted(self.values.len(), &|first, out| {
            for ((out, &bits), weight) in out
                .iter_mut()
                .zip(&self.values[first..])
                .zip(&self.weights[first..])
            {
                *out = Entry::new(bits as i64, weight.to_bits());
            }
        })?;
        // Where the weights split evenly, up to rounding, the median lies between two values.
        let half = self.total / 2.0;
        let slack = half * f64::EPSILON * (len as f64).min(1e3);
        let reaching = |goal: f64| {
            let mut passed = self.below;
            let found = sorted.iter().find(|entry| {
                passed += f64::from_bits(entry.payload());
                passed >= goal
            });
            found
                .or(sorted.last().filter(|_| sorted.len() == len))
                .filter(|_| self.below < goal || self.below == 0.0)
                .map(|entry| entry.value())
        };
        Ok(reaching(half - slack)
            .zip(reaching(half + slack))
            .map(|(lower, upper)| lower.midpoint(upper)))
    }
}
