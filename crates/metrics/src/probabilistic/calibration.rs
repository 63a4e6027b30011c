use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::input::{Block, Need, Reading, combine};
use crate::state::{Additions, Tally};
use crate::{Error, Kind, Observations, Result};

const MAX_BINS: usize = 1 << 20;

/// How [`CalibrationError`] combines the gaps of the bins.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CalibrationNorm {
    /// Their weighted mean: the expected calibration error.
    #[default]
    L1,
    /// The root of their weighted mean square.
    L2,
    /// The largest.
    Max,
}

/// The rows of one bin of a [`Reliability`] curve.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct ReliabilityBin {
    /// The lowest probability that belongs to the bin.
    pub low: f64,
    /// Where the next bin starts. The last bin also holds 1.
    pub high: f64,
    /// The weight of the rows.
    pub weight: f64,
    /// Their mean predicted probability.
    pub confidence: f64,
    /// The share of them in which the prediction came true.
    pub frequency: f64,
}

/// The result of a [`ReliabilityCurve`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Reliability {
    /// The bins that have rows, from the lowest up.
    pub bins: Vec<ReliabilityBin>,
}

impl Reliability {
    /// The [`CalibrationError`] of the same rows.
    pub fn error(&self, norm: CalibrationNorm) -> f64 {
        let total: f64 = self.bins.iter().map(|bin| bin.weight).sum();
        let gaps = self
            .bins
            .iter()
            .map(|bin| ((bin.confidence - bin.frequency).abs(), bin.weight / total));
        match norm {
            CalibrationNorm::L1 => gaps.map(|(gap, share)| gap * share).sum(),
            CalibrationNorm::L2 => gaps
                .map(|(gap, share)| gap * gap * share)
                .sum::<f64>()
                .sqrt(),
            CalibrationNorm::Max => gaps.map(|(gap, _)| gap).fold(0.0, f64::max),
        }
    }
}

metric! {
    /// The gap between predicted probability and how often the prediction came true, in 15 equal
    /// bins by default. One score a target is judged as the probability of class 1, and several by
    /// the highest.
    CalibrationError() -> f64, Minimize;
    example: "CalibrationError::new().bins(10).score(Probabilities(&[0.95, 1.0]), &[1, 0])" => 0.475;
    options: { reading: Reading = Reading::default(), bins: usize = 15, norm: CalibrationNorm = CalibrationNorm::L1 }
    setters: classes, multilabel, bins;
    state: Tally;
    check: |this| check(this.bins, &this.state);
    name: |this| match this.norm {
        CalibrationNorm::L1 => "Calibration error".into(),
        norm => format!("Calibration error ({norm:?})"),
    };
    measure: |this, batch| measure(&this.reading, this.bins, batch);
    compute: |this| Ok(reliability(&this.state, this.bins)?.error(this.norm));
}

impl CalibrationError {
    /// How the gaps of the bins are combined.
    #[must_use]
    pub fn norm(self, norm: CalibrationNorm) -> Self {
        Self { norm, ..self }
    }
}

metric! {
    /// The bins behind the [`CalibrationError`].
    ///
    /// ```
    /// use batchwise_metrics::prelude::*;
    ///
    /// let curve = ReliabilityCurve::new().bins(2).score(Probabilities(&[0.1, 0.8, 0.9]), &[0, 0, 1])?;
    /// assert_eq!((curve.bins[1].weight, curve.bins[1].frequency), (2.0, 0.5));
    /// # Ok::<(), batchwise_metrics::Error>(())
    /// ```
    ReliabilityCurve() -> Reliability, Minimize;
    options: { reading: Reading = Reading::default(), bins: usize = 15 }
    setters: classes, multilabel, bins;
    state: Tally;
    check: |this| check(this.bins, &this.state);
    name: |_| "Reliability curve".into();
    measure: |this, batch| measure(&this.reading, this.bins, batch);
    compute: |this| reliability(&this.state, this.bins);
}

fn check(bins: usize, tally: &Tally) -> Result<()> {
    require(
        (1..=MAX_BINS).contains(&bins),
        "bins",
        bins,
        "from 1 to 1048576",
    )?;
    require(
        tally.fits(3 * bins),
        "bins",
        bins,
        "as many as the saved state has",
    )
}

/// Each bin has three cells: the weight of its misses and of its hits, and its total confidence.
fn measure(reading: &Reading, bins: usize, batch: &Observations<'_>) -> Result<Tally> {
    reading.probabilities(batch, |rows| {
        let rows = rows.needing(if rows.width > 1 {
            Need::Confidence
        } else {
            Need::Sums
        });
        rows.fold_with(
            rows.labels,
            || 3 * bins,
            |tally: &mut Tally, block| {
                let (mut confidences, bin) = (confidences(block)?, block.binning(bins));
                let mut cells = block.cells(&confidences, move |confidence, _| 3 * bin(confidence));
                let outcomes = match rows.width {
                    1 => block.cells(&cells, |first, target| first.wrapping_add(target)),
                    _ => {
                        let hits = block.cells(block.predicted, |class, target| {
                            u32::from(class as u32 == target)
                        });
                        cells
                            .iter()
                            .zip(hits)
                            .map(|(first, hit)| first.saturating_add(hit))
                            .collect()
                    }
                };
                tally.add_all(3 * bins, 2 * cells.len(), block.additions(&outcomes));
                cells
                    .iter_mut()
                    .for_each(|cell| *cell = cell.saturating_add(2));
                if let Some(weights) = block.weights {
                    combine(&mut confidences, weights, |confidence, weight| {
                        confidence * weight
                    });
                }
                tally.add_all(
                    3 * bins,
                    cells.len(),
                    Additions {
                        weights: Some(&confidences),
                        ..block.additions(&cells)
                    },
                );
                Ok(())
            },
        )
    })
}

/// The probability of class 1 from one score a target, and of the predicted class from several.
fn confidences(block: &Block<'_>) -> Result<Vec<f64>> {
    if block.rows.width == 1 {
        return block.probabilities();
    }
    if block.rows.kind == Kind::Logits {
        let [mut confidences, others] = block.sum_exp(1.0)?;
        combine(&mut confidences, &others, |_, others| 1.0 / (1.0 + others));
        return Ok(confidences);
    }
    block.check_probabilities()?;
    Ok(block.scores.pick(block.predicted))
}

fn reliability(tally: &Tally, count: usize) -> Result<Reliability> {
    let totals = tally.totals(3 * count)?;
    let bin = |(index, &[misses, hits, confidence]): (usize, &[f64; 3])| {
        let (weight, [low, high]) = (
            misses + hits,
            [index, index + 1].map(|edge| edge as f64 / count as f64),
        );
        (weight > 0.0).then(|| ReliabilityBin {
            low,
            high,
            weight,
            confidence: (confidence / weight).min(1.0),
            frequency: hits / weight,
        })
    };
    let bins: Vec<_> = totals
        .as_chunks()
        .0
        .iter()
        .enumerate()
        .filter_map(bin)
        .collect();
    if bins.is_empty() {
        Err(Error::empty())
    } else {
        Ok(Reliability { bins })
    }
}
