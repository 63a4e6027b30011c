use std::fmt;

use batchwise_tensor_core::{Table, saved};

use super::Average;
use super::counts::{Counts, Extra, Outcomes};
use super::ratios::{Formula, Ratio};
use crate::input::Reading;
use crate::names::Names;
use crate::{Direction, Scorecard};

metric! {
    /// Precision, recall and F1 for each class and on average, from one pass over the predictions.
    ///
    /// ```
    /// use batchwise_metrics::prelude::*;
    ///
    /// let metric = ClassificationReport::new().class_names(["cat", "dog"]);
    /// let report = metric.score(Labels(&[0, 1, 1]), &[0, 0, 1])?;
    /// assert_eq!(report.classes[0].recall, 0.5);
    /// println!("{report}");
    /// # Ok::<(), batchwise_metrics::Error>(())
    /// ```
    ClassificationReport() -> Report, Maximize;
    options: {
        reading: Reading = Reading::default(),
        names: Names = Names::default(),
        #[serde(with = "saved::exact")]
        zero_division: f64 = 0.0,
    }
    setters: classes, multilabel, threshold, class_names;
    state: Counts;
    check: |this| Formula { ratio: Ratio::Recall, average: Average::Macro, zero_division: this.zero_division, reading: &this.reading }.check();
    name: |_| "Classification report".into();
    measure: |this, batch| this.reading.decisions(batch, |rows| Counts::measure(rows, Extra::Nothing));
    beside: |this, batch, shared| super::shared::counts(&this.reading, batch, shared);
    compute: |this| Ok(Report::new(&this.state.outcomes()?, &this.reading, &this.names, this.zero_division));
}

impl ClassificationReport {
    /// What 0/0 counts as, from 0 to 1. The default is 0.
    #[must_use]
    pub fn zero_division(self, zero_division: f64) -> Self {
        Self {
            zero_division,
            ..self
        }
    }
}

/// One line of a [`Report`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ClassScores {
    /// The number of the class, or `None` for an average.
    pub class: Option<usize>,
    /// The name of the class or of the average.
    pub name: String,
    /// As [`Precision`](crate::Precision).
    pub precision: f64,
    /// As [`Recall`](crate::Recall).
    pub recall: f64,
    /// As [`FScore`](crate::FScore).
    pub f1: f64,
    /// The weight of its targets.
    pub support: f64,
}

/// The result of a [`ClassificationReport`]. It prints as a table, with `{:.2}` for fewer digits.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The classes that are among the targets or predictions, except an ignored one.
    pub classes: Vec<ClassScores>,
    /// The share of rows that were right, unless they are multilabel.
    pub accuracy: Option<f64>,
    /// As [`Average::Micro`].
    pub micro_average: ClassScores,
    /// As [`Average::Macro`].
    pub macro_average: ClassScores,
    /// As [`Average::Weighted`].
    pub weighted_average: ClassScores,
}

impl Report {
    pub(super) fn new(
        classes: &[Outcomes],
        reading: &Reading,
        names: &Names,
        zero_division: f64,
    ) -> Self {
        let line = |class, name, support, average, score: &dyn Fn(Formula<'_>) -> f64| {
            let ratios = [Ratio::Precision, Ratio::Recall, Ratio::F(1.0)];
            let [precision, recall, f1] = ratios.map(|ratio| {
                score(Formula {
                    ratio,
                    average,
                    zero_division,
                    reading,
                })
            });
            ClassScores {
                class,
                name,
                precision,
                recall,
                f1,
                support,
            }
        };
        let support = classes.iter().map(|class| class.support()).sum();
        let averaged = |name: &str, average| {
            line(None, name.into(), support, average, &|formula| {
                formula.of_classes(classes).unwrap_or(zero_division)
            })
        };
        let micro_average = averaged("micro avg", Average::Micro);
        let present = classes
            .iter()
            .enumerate()
            .filter(|&(index, class)| class.is_present() && Some(index) != reading.ignored_class());
        Self {
            classes: present
                .map(|(index, &class)| {
                    line(
                        Some(index),
                        names.of(index),
                        class.support(),
                        Average::Binary,
                        &|formula| formula.of_class(class),
                    )
                })
                .collect(),
            accuracy: (reading.task != crate::input::Task::Multilabel)
                .then_some(micro_average.recall),
            micro_average,
            macro_average: averaged("macro avg", Average::Macro),
            weighted_average: averaged("weighted avg", Average::Weighted),
        }
    }

    /// The accuracy and the averages, under the names that their own metrics have.
    pub fn scorecard(&self) -> Scorecard {
        let mut card = Scorecard::new();
        if let Some(accuracy) = self.accuracy {
            card = card.with("Accuracy", accuracy, Direction::Maximize);
        }
        let lines = [
            &self.micro_average,
            &self.macro_average,
            &self.weighted_average,
        ];
        for (average, line) in [Average::Micro, Average::Macro, Average::Weighted]
            .into_iter()
            .zip(lines)
        {
            for (name, value) in [
                ("Precision", line.precision),
                ("Recall", line.recall),
                ("F1", line.f1),
            ] {
                card = card.with(average.name(name), value, Direction::Maximize);
            }
        }
        card
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(4);
        let cells = |line: &ClassScores| {
            let [precision, recall, f1] =
                [line.precision, line.recall, line.f1].map(|score| format!("{score:.digits$}"));
            [
                line.name.clone(),
                precision,
                recall,
                f1,
                show_count(line.support, digits),
            ]
        };
        let mut table = Table::new(["class", "precision", "recall", "f1", "support"]);
        self.classes.iter().for_each(|line| table.push(cells(line)));
        table.push([""]);
        let [name, precision, recall, f1, support] = cells(&self.micro_average);
        match self.accuracy {
            Some(_) => table.push(["accuracy", "", "", &recall, &support]),
            None => table.push([name, precision, recall, f1, support]),
        }
        table.push(cells(&self.macro_average));
        table.push(cells(&self.weighted_average));
        table.fmt(f)
    }
}

/// A total of weights, without decimals if it is whole.
pub(crate) fn show_count(count: f64, digits: usize) -> String {
    format!("{count:.*}", if count.fract() == 0.0 { 0 } else { digits })
}
