//! Areas under the ROC and precision-recall curves.

use batchwise_tensor_core::kernels::scores::{count_pairs, partial_roc_area, precision_sum};
use batchwise_tensor_core::{parallel, saved};

use super::column::{Column, Sorted};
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
        let (scores, positive) = match &column {
            Column::Exact {
                scores,
                positive,
                weights,
            } if weights.is_empty() => (scores.reals(), positive),
            Column::Exact { .. } => return Ok(self.of_sorted(&column.sorted()?, Ties::Together)),
            Column::Binned(sorted) => return Ok(self.of_sorted(sorted, ties)),
        };
        if self == Self::Roc(1.0) {
            let pairs = count_pairs(scores, positive)?;
            return Ok(pairs.roc_auc().map(|area| (area, pairs.positives as f64)));
        }
        let positives = positive.iter().filter(|&&positive| positive).count() as f64;
        let negatives = positive.len() as f64 - positives;
        let sum = match self {
            Self::Roc(max_fpr) => partial_roc_area(scores, positive, max_fpr * negatives)?,
            Self::Precision => precision_sum(scores, positive)?,
        };
        Ok(self.normalise(sum, [positives, negatives]))
    }

    pub fn of_sorted(self, sorted: &Sorted, ties: Ties) -> Option<(f64, f64)> {
        let limit = match self {
            Self::Roc(max_fpr) if max_fpr < 1.0 => max_fpr * sorted.totals()[1],
            _ => f64::INFINITY,
        };
        let (mut sum, mut found, mut above) = (0.0, 0.0, 0.0);
        for step in sorted.steps() {
            let (hits, misses) = (step.positives, step.negatives);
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
                (_, Ties::Together) => hits * (found + hits) / (found + hits + above + misses),
                _ if hits == 0.0 => 0.0,
                (_, Ties::PositivesFirst) => hits * (found + hits) / (found + hits + above),
                _ if above + misses == 0.0 => hits,
                // The integral of the precision as the positives come in, however finely.
                _ => hits - (above + misses) * (hits / (found + above + misses)).ln_1p(),
            };
            (found, above) = (found + hits, above + misses);
        }
        self.normalise(sum, [found, above])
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
        let mean_of = |rows: std::ops::Range<usize>| {
            let mut mean = Loss::default();
            for row in rows {
                let column =
                    state.select(layout, row * layout.columns..(row + 1) * layout.columns, 1);
                let undefined = || {
                    self.area
                        .undefined(&format!("the labels of row {row}, among those that count,"))
                };
                mean.add(
                    self.area
                        .of_sorted(&column.sorted()?, Ties::Together)
                        .ok_or_else(undefined)?
                        .0,
                    state.weight(row),
                );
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
