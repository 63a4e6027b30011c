//! Metrics that are a ratio of one class's outcomes, averaged over the classes.

use super::Average;
use super::counts::{Counts, Extra, Outcomes};
use crate::error::require;
use crate::input::Reading;
use crate::{Averaged, Error, Observations, Result};

/// A ratio of outcomes.
#[derive(Clone, Copy)]
pub(super) enum Ratio {
    Precision,
    Recall,
    Specificity,
    F(f64),
    Jaccard,
}

/// A ratio with the options that turn it into a metric.
#[derive(Clone, Copy)]
pub(super) struct Formula<'a> {
    pub ratio: Ratio,
    pub average: Average,
    pub zero_division: f64,
    pub reading: &'a Reading,
}

impl Formula<'_> {
    pub fn check(self) -> Result<()> {
        if let Ratio::F(beta) = self.ratio {
            require(
                (0.0..=1e6).contains(&beta),
                "beta",
                beta,
                "a number from 0 to 1e6",
            )?;
        }
        require(
            (0.0..=1.0).contains(&self.zero_division),
            "zero_division",
            self.zero_division,
            "a number from 0 to 1",
        )
    }

    #[inline(always)]
    pub fn of_class(self, class: Outcomes) -> f64 {
        let hits = class.true_positives;
        let (part, whole) = match self.ratio {
            Ratio::Precision => (hits, class.predicted()),
            Ratio::Recall => (hits, class.support()),
            Ratio::Specificity => (class.true_negatives, class.negatives()),
            Ratio::F(beta) => (
                (1.0 + beta * beta) * hits,
                beta * beta * class.support() + class.predicted(),
            ),
            Ratio::Jaccard => (hits, class.support() + class.false_positives),
        };
        if whole > 0.0 {
            (part / whole).min(1.0)
        } else {
            self.zero_division
        }
    }

    #[inline(always)]
    pub fn of_classes(self, classes: &[Outcomes]) -> Option<f64> {
        match self.average {
            Average::Binary => classes.get(1).map(|&class| self.of_class(class)),
            Average::Micro => {
                let pooled = std::array::from_fn(|cell| {
                    classes.iter().map(|class| class.cells()[cell]).sum()
                });
                Some(self.of_class(Outcomes::new(pooled)))
            }
            Average::Macro | Average::Weighted => {
                let ignored = self.reading.ignored_class();
                let present = classes
                    .iter()
                    .enumerate()
                    .filter(|&(index, class)| class.is_present() && Some(index) != ignored);
                self.average
                    .mean(present.map(|(_, &class)| (self.of_class(class), class.support())))
            }
            Average::Samples => None,
        }
    }

    fn measure(self, batch: &Observations<'_>) -> Result<Counts> {
        let sample = |row| self.of_class(row);
        let extra = if self.average == Average::Samples {
            Extra::Sample(&sample)
        } else {
            Extra::Nothing
        };
        let counts = self
            .reading
            .decisions(batch, |rows| Counts::measure(rows, extra))?;
        self.average.check(counts.classes)?;
        Ok(counts)
    }

    fn compute(self, counts: &Counts) -> Result<f64> {
        if self.average == Average::Samples {
            return counts.extra.get();
        }
        self.of_classes(&counts.outcomes()?).ok_or_else(|| {
            Error::undefined("no class is among the targets, so there is none to average")
        })
    }
}

macro_rules! ratio {
    ($(#[$doc:meta])* $name:ident, $label:expr, $ratio:expr, $call:literal => $result:literal $(, $beta:ident)?) => {
        metric! {
            $(#[$doc])*
            ///
            /// For a class, 0/0 counts as 0 unless `zero_division` says otherwise. Macro averages
            /// leave out the ignored class, and those in neither targets nor predictions.
            $name(average: Average) -> f64, Maximize;
            example: $call => $result;
            options: {
                reading: Reading = Reading::default(),
                average: Average = average,
                #[serde(with = "batchwise_tensor_core::saved::exact")]
                zero_division: f64 = 0.0,
                $(#[serde(with = "batchwise_tensor_core::saved::exact")] $beta: f64 = 1.0,)?
            }
            setters: classes, multilabel, threshold, per_class;
            state: Counts;
            check: |this| this.formula().check();
            name: |this| this.average.name(&($label as fn(&Self) -> String)(this));
            measure: |this, batch| this.formula().measure(batch);
            beside: |this, batch, shared| {
                let counts = (this.average != Average::Samples).then(|| super::shared::counts(&this.reading, batch, shared))?;
                counts.filter(|counts| this.average.check(counts.classes).is_ok())
            };
            compute: |this| this.formula().compute(&this.state);
        }

        impl $name {
            setter! {
                /// What 0/0 counts as, from 0 to 1.
                zero_division(value: f64) => zero_division = value
            }

            #[inline]
            fn formula(&self) -> Formula<'_> {
                let ratio = ($ratio as fn(&Self) -> Ratio)(self);
                Formula { ratio, average: self.average, zero_division: self.zero_division, reading: &self.reading }
            }
        }

        impl Averaged for $name {
            type Part = f64;

            fn parts(&self) -> Result<Vec<f64>> {
                self.check()?;
                Ok(self.counted()?.outcomes()?.into_iter().map(|class| self.formula().of_class(class)).collect())
            }
        }

        from_counts!($name, |this, classes| this.formula().of_classes(&classes));
    };
}

ratio! {
    /// The share of a class's predictions that were right: `tp / (tp + fp)`.
    Precision, |_| "Precision".into(), |_| Ratio::Precision,
    "Precision::new(Average::Binary).score(Labels(&[1, 1, 1, 0]), &[1, 0, 0, 0])" => 0.3333
}

ratio! {
    /// The share of a class's targets that were found: `tp / (tp + fn)`.
    Recall, |_| "Recall".into(), |_| Ratio::Recall,
    "Recall::new(Average::Macro).score(Labels(&[0, 2, 1, 1]), &[0, 0, 1, 1])" => 0.5
}

ratio! {
    /// The share of other classes' rows that were not taken for a class: `tn / (tn + fp)`.
    Specificity, |_| "Specificity".into(), |_| Ratio::Specificity,
    "Specificity::new(Average::Binary).score(Labels(&[1, 1, 0]), &[1, 0, 0])" => 0.5
}

ratio! {
    /// The harmonic mean of precision and recall: F1, or F-beta with [`beta`](Self::beta).
    FScore, |this| format!("F{}", this.beta), |this| Ratio::F(this.beta),
    "FScore::new(Average::Macro).score(Labels(&[2, 1, 0, 1]), &[2, 1, 0, 0])" => 0.7778, beta
}

impl FScore {
    setter! {
        /// How many times as much recall matters as precision. The default is 1.
        beta(beta: f64) => beta = beta
    }
}

ratio! {
    /// Intersection over union (IoU): `tp / (tp + fp + fn)`.
    Jaccard, |_| "Jaccard".into(), |_| Ratio::Jaccard,
    "Jaccard::new(Average::Binary).score(Labels(&array![[1, 1], [0, 0]]), &array![[1, 0], [0, 0]])" => 0.5
}

ratio! {
    /// The Dice coefficient of all rows pooled, which equals F1: `2tp / (2tp + fp + fn)`.
    Dice, |_| "Dice".into(), |_| Ratio::F(1.0),
    "Dice::new(Average::Binary).score(Labels(&array![[1, 1], [0, 0]]), &array![[1, 0], [0, 0]])" => 0.6667
}
