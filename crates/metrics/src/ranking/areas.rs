//! Areas under the ROC and precision-recall curves.

use batchwise_tensor_core::kernels::scores::{Goal, Labelled, PairCounter, PairSums, Reals};
use batchwise_tensor_core::{memory, parallel, saved};

use super::column::{Column, Sorted, Step};
use super::kept::mark_positives;
use super::ranked::{Layout, Ranked};
use super::resample::resampler;
use crate::error::require;
use crate::input::Reading;
use crate::state::{Loss, State};
use crate::{Average, Averaged, Error, Observations, Resampler, Result};

/// Which area is measured.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Area {
    /// Under the ROC curve, up to this false positive rate.
    Roc(f64),
    Precision,
}

/// How rows that share a score are taken to be ordered.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ties {
    Together,
    PositivesFirst,
    NegativesFirst,
}

impl Area {
    /// The area and the weight of the positives, if the area is defined.
    fn of(self, column: Column<'_>, ties: Ties) -> Result<Option<(f64, f64)>> {
        Ok(match column {
            Column::Exact { rows, weights } if weights.is_empty() => {
                self.of_sums(rows.labelled().sums(self.goal())?)
            }
            Column::Exact { .. } => self.of_sorted(&column.sorted()?, Ties::Together),
            Column::Binned(sorted) => self.of_sorted(&sorted, ties),
        })
    }

    fn goal(self) -> Goal {
        match self {
            Self::Roc(max_fpr) => Goal::Area(max_fpr),
            Self::Precision => Goal::Precisions,
        }
    }

    fn of_sums(self, PairSums { sum, sizes }: PairSums) -> Option<(f64, f64)> {
        self.normalise(sum, sizes.map(|size| size as f64))
    }

    fn of_sorted(self, sorted: &Sorted, ties: Ties) -> Option<(f64, f64)> {
        let sums = sorted.scan(0.., |_, steps| self.under(steps, sorted.totals[1], ties));
        self.normalise(sums.iter().sum(), sorted.totals)
    }

    /// The area, in units of weight, from the first of `steps` to the last.
    pub fn under(self, steps: &[Step], negatives: f64, ties: Ties) -> f64 {
        let limit = match self {
            Self::Roc(max_fpr) if max_fpr < 1.0 => max_fpr * negatives,
            _ => f64::INFINITY,
        };
        if ties == Ties::Together && limit == f64::INFINITY {
            let (before, after) = (&steps[..steps.len() - 1], &steps[1..]);
            let term = |a: Step, b: Step| match self {
                Self::Roc(_) => (b.negatives - a.negatives) * (a.positives + b.positives) / 2.0,
                Self::Precision => {
                    (b.positives - a.positives) * b.positives / (b.positives + b.negatives)
                }
            };
            return before.iter().zip(after).map(|(&a, &b)| term(a, b)).sum();
        }
        let mut sum = 0.0;
        for (before, step) in steps.iter().zip(&steps[1..]) {
            let (found, above) = (before.positives, before.negatives);
            let (hits, misses) = (step.positives - found, step.negatives - above);
            sum += match (self, ties) {
                (Self::Roc(_), _) => {
                    let width = misses.min((limit - above).max(0.0));
                    let climbed = match ties {
                        Ties::Together if width < misses => width / misses / 2.0,
                        Ties::Together => 0.5,
                        Ties::PositivesFirst => 1.0,
                        Ties::NegativesFirst => 0.0,
                    };
                    width * (found + hits * climbed)
                }
                _ if hits == 0.0 => 0.0,
                (_, Ties::PositivesFirst) => hits * (found + hits) / (found + hits + above),
                _ if above + misses == 0.0 => hits,
                // The integral of the precision as the positives come in, however finely.
                _ => hits - (above + misses) * (hits / (found + above + misses)).ln_1p(),
            };
        }
        sum
    }

    /// Turns an area in units of weight into the metric, beside the weight of the positives.
    pub fn normalise(self, sum: f64, [positives, negatives]: [f64; 2]) -> Option<(f64, f64)> {
        let area = match self {
            Self::Roc(_) if negatives == 0.0 => return None,
            Self::Roc(1.0) => sum / (positives * negatives),
            Self::Roc(max_fpr) => {
                // McClish's correction, after which chance gives 0.5 at any limit.
                let chance = max_fpr * max_fpr / 2.0;
                0.5 * (1.0 + (sum / (positives * negatives) - chance) / (max_fpr - chance))
            }
            Self::Precision => sum / positives,
        };
        (positives > 0.0).then(|| (area.clamp(0.0, 1.0), positives))
    }

    pub fn undefined(self, place: &str) -> Error {
        Error::undefined(match self {
            Self::Roc(_) => {
                format!("{place} have only one class, and ROC needs both positives and negatives")
            }
            Self::Precision => format!("{place} have no positives, so there is no recall"),
        })
    }
}

/// An area with the options that turn it into a metric.
#[derive(Clone, Copy)]
pub(super) struct Formula<'a> {
    pub area: Area,
    pub average: Option<Average>,
    pub reading: &'a Reading,
}

impl Formula<'_> {
    /// The average, and the columns that a mean over classes takes.
    pub fn plan(self, layout: Layout) -> Result<(Average, Vec<usize>)> {
        let is_binary = layout.columns <= 2 && !layout.multilabel;
        let average = self.average.unwrap_or(if is_binary {
            Average::Binary
        } else {
            Average::Macro
        });
        average.check(layout.classes())?;
        let first = if average == Average::Binary {
            layout.columns - 1
        } else {
            0
        };
        Ok((average, (first..layout.columns).collect()))
    }

    fn check(self, bins: Option<usize>) -> Result<()> {
        if let Area::Roc(max_fpr) = self.area {
            require(
                max_fpr > 0.0 && max_fpr <= 1.0,
                "max_fpr",
                max_fpr,
                "a rate above 0 and at most 1",
            )?;
        }
        require(
            bins.is_none() || self.average != Some(Average::Samples),
            "average",
            Average::Samples,
            "another, since bins keep no rows",
        )
    }

    fn measure(self, bins: Option<usize>, batch: &Observations<'_>) -> Result<Ranked> {
        let state = Ranked::measure(self.reading, bins, batch)?;
        if let (Some(average), Ok(layout)) = (self.average, state.layout()) {
            average.check(layout.classes())?;
        }
        Ok(state)
    }

    /// The result for binary scores that all count alike, read where they lie.
    fn in_place(self, batch: &Observations<'_>) -> Result<Option<f64>> {
        let scores = batch
            .predictions
            .as_slice()
            .map(Reals::F32)
            .or_else(|| batch.predictions.as_slice().map(Reals::F64));
        let is_plain = batch.weights.is_none()
            && self.reading.ignore_index.is_none()
            && matches!(self.average, None | Some(Average::Binary));
        let Some(scores) = scores.filter(|scores| is_plain && !scores.is_empty()) else {
            return Ok(None);
        };
        self.reading.scores(batch, |rows| {
            // A class axis may have put the rows in another order.
            if rows.width > 1
                || rows.classes.is_multilabel()
                || rows.predictions.as_bytes().is_none()
            {
                return Ok(None);
            }
            let mut positive = memory::zeros(&[rows.len])?;
            parallel::try_for_rows(&mut positive, 1, 13, |first, out| {
                rows.for_blocks(first..first + out.len(), 1, &mut |block| {
                    mark_positives(block, &mut out[block.first - first..]);
                    block.check_scores()
                })
            })?;
            let area = self
                .area
                .of_sums(Labelled::from_iter([(scores, &positive[..])]).sums(self.area.goal())?);
            area.map(|(area, _)| Some(area))
                .ok_or_else(|| self.area.undefined("the targets"))
        })
    }

    fn compute(self, state: &Ranked, ties: Ties) -> Result<f64> {
        let layout = state.layout()?;
        let area = match self.plan(layout)? {
            (Average::Micro, _) => self.area.of(state.pooled()?, ties)?.map(|(area, _)| area),
            (Average::Samples, _) => return self.mean_of_rows(state, layout),
            (average, columns) => average.mean(
                state
                    .map_columns(&columns, |_, column| self.area.of(column, ties))?
                    .into_iter()
                    .flatten(),
            ),
        };
        area.ok_or_else(|| self.area.undefined("the targets"))
    }

    fn mean_of_rows(self, state: &Ranked, layout: Layout) -> Result<f64> {
        let (width, labelled) = (layout.columns, state.labelled());
        let mean_of = |rows: std::ops::Range<usize>| {
            let (mut mean, mut counter, mut split) = (
                Loss::default(),
                PairCounter::default(),
                vec![0.0; 2 * width],
            );
            for (at, scores, positive) in labelled.pieces(rows.start * width..rows.end * width) {
                for (index, positive) in positive.chunks_exact(width).enumerate() {
                    let (row, mut ends) = (rows.start + at.start / width + index, [0, width]);
                    for (label, &positive) in positive.iter().enumerate() {
                        let score = scores.at(index * width + label);
                        (split[ends[0]], split[ends[1]]) = (score, score);
                        let counts = usize::from(!score.is_nan());
                        ends = [
                            ends[0] + (counts & usize::from(positive)),
                            ends[1] + (counts & usize::from(!positive)),
                        ];
                    }
                    let classes = [&split[..ends[0]], &split[width..ends[1]]].map(Reals::F64);
                    let undefined = || {
                        self.area
                            .undefined(&format!("the labels of row {row}, among those that count,"))
                    };
                    let (area, _) = self
                        .area
                        .of_sums(counter.sums(self.area.goal(), classes))
                        .ok_or_else(undefined)?;
                    mean.add(area, state.weight(row));
                }
            }
            Ok::<Loss, Error>(mean)
        };
        parallel::try_reduce(state.rows(), 256 * layout.columns, mean_of, Loss::plus)?.get()
    }
}

macro_rules! area {
    ($(#[$doc:meta])* $name:ident, $label:expr, $area:expr, $call:literal => $result:literal $(, $max_fpr:ident)?) => {
        metric! {
            $(#[$doc])*
            ///
            /// With two classes it is that of class 1. With more, or multilabel, it is the plain
            /// mean over the classes for which it is defined, unless `average` says otherwise.
            $name() -> f64, Maximize;
            example: $call => $result;
            options: {
                reading: Reading = Reading::default(),
                average: Option<Average> = None,
                bins: Option<usize> = None,
                $(#[serde(with = "saved::exact")] $max_fpr: f64 = 1.0,)?
            }
            setters: classes, multilabel, bins, per_class;
            state: Ranked;
            check: |this| this.formula().check(this.bins);
            name: |this| this.average.unwrap_or(Average::Binary).name(&($label as fn(&Self) -> String)(this));
            measure: |this, batch| this.formula().measure(this.bins, batch);
            compute: |this| this.formula().compute(&this.state, Ties::Together);
            also: {
                fn evaluate(&self, batch: &Observations<'_>) -> Result<f64> {
                    self.check()?;
                    match self.bins.is_none().then(|| self.formula().in_place(batch)).transpose()?.flatten() {
                        Some(area) => Ok(area),
                        None => self.measure(batch)?.compute(),
                    }
                }

                fn resampler(&self, batch: &Observations<'_>) -> Option<Resampler> {
                    self.bins.is_none().then(|| resampler(self.formula(), batch))?
                }
            }
        }

        impl $name {
            /// How the classes' areas become one.
            #[must_use]
            pub fn average(self, average: Average) -> Self {
                Self { average: Some(average), ..self }
            }

            /// The lowest and the highest that the exact result can be, whatever the order of the
            /// rows inside each bin. Without [`bins`](Self::bins), both are the result.
            ///
            /// # Errors
            ///
            /// As [`Metric::compute`](crate::Metric::compute).
            pub fn bounds(&self) -> Result<std::ops::RangeInclusive<f64>> {
                self.check()?;
                let bound = |ties| self.formula().compute(self.counted()?, ties);
                Ok(bound(Ties::NegativesFirst)?..=bound(Ties::PositivesFirst)?)
            }

            fn formula(&self) -> Formula<'_> {
                Formula { area: ($area as fn(&Self) -> Area)(self), average: self.average, reading: &self.reading }
            }
        }

        impl Averaged for $name {
            type Part = Option<f64>;

            /// One area for each column of scores, so a single one for one score a row.
            fn parts(&self) -> Result<Vec<Option<f64>>> {
                self.check()?;
                let (area, columns) = (self.formula().area, Vec::from_iter(0..self.counted()?.layout()?.columns));
                self.state.map_columns(&columns, |_, column| Ok(area.of(column, Ties::Together)?.map(|(area, _)| area)))
            }
        }
    };
}

area! {
    /// The area under the ROC curve: the chance that a positive row outscores a negative one,
    /// with a tie as half.
    RocAuc,
    |this| if this.max_fpr == 1.0 { "ROC-AUC".into() } else { format!("ROC-AUC to FPR {}", this.max_fpr) },
    |this| Area::Roc(this.max_fpr),
    "RocAuc::new().score(Probabilities(&[0.1, 0.4, 0.35, 0.8]), &[0, 0, 1, 1])" => 0.75, max_fpr
}

impl RocAuc {
    /// Measures only up to this false positive rate, scaled so that chance still gives 0.5.
    #[must_use]
    pub fn max_fpr(self, max_fpr: f64) -> Self {
        Self { max_fpr, ..self }
    }
}

area! {
    /// The mean, over the positive rows, of the precision at their score, with no interpolation.
    AveragePrecision, |_| "Average precision".into(), |_| Area::Precision,
    "AveragePrecision::new().score(Probabilities(&[0.1, 0.4, 0.35, 0.8]), &[0, 0, 1, 1])" => 0.8333
}
