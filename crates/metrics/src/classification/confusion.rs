use std::fmt;

use batchwise_tensor_core::{Table, memory};
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::counts::{Outcomes, classes_in, for_pairs};
use super::report::{Report, show_count};
use crate::error::require;
use crate::input::{Classes, Reading, Rows};
use crate::names::Names;
use crate::state::{State, Tally};
use crate::{Error, Result};

/// A matrix of this many classes takes 2 GiB.
const MAX_CLASSES: usize = 1 << 14;

metric! {
    /// How often each class was taken for each other, for at most 16,384 classes.
    ///
    /// ```
    /// use batchwise_metrics::{ndarray::array, prelude::*};
    ///
    /// let metric = ConfusionMatrix::new().class_names(["cat", "dog"]);
    /// let confusion = metric.score(Labels(&[0, 1, 1]), &[0, 0, 1])?;
    /// assert_eq!(confusion.counts(), array![[1.0, 1.0], [0.0, 1.0]]);
    /// println!("{confusion}\n\n{}", confusion.report());
    /// # Ok::<(), batchwise_metrics::Error>(())
    /// ```
    ConfusionMatrix() -> Confusion, Maximize;
    options: { reading: Reading = Reading::default(), names: Names = Names::default() }
    setters: classes, multilabel, threshold, class_names;
    state: Cells;
    name: |_| "Confusion matrix".into();
    measure: |this, batch| this.reading.decisions(batch, Cells::measure);
    compute: |this| Ok(Confusion {
        counts: this.state.matrix()?,
        multilabel: this.state.classes.is_multilabel(),
        reading: this.reading,
        names: this.names.clone(),
    });
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Cells {
    classes: Classes,
    /// Numbered by [`cell`], or four for each class if multilabel.
    counts: Tally,
}

/// Numbers the cells square by square from the corner, so that a new class moves none of them.
#[inline]
fn cell(target: usize, predicted: usize) -> usize {
    let side = target.max(predicted);
    side * side + side + target - predicted
}

/// The target and the predicted class of a [`cell`].
fn position(cell: usize) -> (usize, usize) {
    let side = cell.isqrt();
    let offset = cell - side * side;
    (offset.min(side), side.min(2 * side - offset))
}

impl Cells {
    fn measure(rows: &Rows<'_>) -> Result<Self> {
        let check = |classes| {
            require(
                classes <= MAX_CLASSES,
                "the number of classes",
                classes,
                "at most 16384 in a confusion matrix",
            )
        };
        if !rows.classes.is_multilabel() {
            check(rows.classes.len())?;
        }
        let likely = rows.likely_classes().saturating_pow(2);
        // A chunk of labels has at least this many rows, so its array is paid for from the start.
        let expected = if rows.width == 1 {
            rows.len.min(likely)
        } else {
            0
        };
        let mut cells = rows.fold_large(likely, |cells: &mut Self, block| {
            let predicted = block.predicted()?;
            if let Classes::Multilabel(labels) = rows.classes {
                cells.counts.reserve(4 * labels, predicted.len());
                for (index, target) in block.counted() {
                    cells.counts.add(
                        4 * (index % labels) + 2 * target + predicted[index] as usize,
                        block.weight(index),
                    );
                }
                return Ok(());
            }
            let classes = classes_in(block, &predicted, cells.classes);
            check(classes)?;
            cells.classes.absorb(Classes::AtLeast(classes));
            cells
                .counts
                .reserve(classes * classes, expected.max(predicted.len()));
            for_pairs(block, &predicted, classes, |target, class, weight| {
                cells.counts.add(cell(target, class), weight)
            });
            Ok(())
        })?;
        cells.classes.absorb(rows.classes);
        Ok(cells)
    }

    fn declare_classes(&mut self, count: usize) -> bool {
        self.classes.declare(count) && self.shape()[1] <= MAX_CLASSES
    }

    fn shape(&self) -> [usize; 2] {
        [
            self.classes.len(),
            if self.classes.is_multilabel() {
                4
            } else {
                self.classes.len()
            },
        ]
    }

    fn matrix(&self) -> Result<Array2<f64>> {
        if self.counts.parts().next().is_none() {
            return Err(Error::empty());
        }
        let mut matrix = Array2::from_shape_vec(self.shape(), memory::zeros(&self.shape())?)
            .expect("it has this shape");
        for (cell, count) in self.counts.parts() {
            matrix[if self.classes.is_multilabel() {
                (cell / 4, cell % 4)
            } else {
                position(cell)
            }] += count;
        }
        Ok(matrix)
    }
}

impl State for Cells {
    fn check_merge(&self, other: &Self) -> Result<()> {
        self.classes.join(other.classes).map(drop)
    }

    fn absorb(&mut self, other: Self) {
        self.classes.absorb(other.classes);
        self.counts.absorb(other.counts);
    }

    fn is_valid(&self) -> bool {
        let [rows, columns] = self.shape();
        rows <= crate::input::MAX_CLASSES
            && columns <= MAX_CLASSES
            && self.counts.fits(rows * columns)
            && self.counts.is_valid()
    }
}

/// The result of a [`ConfusionMatrix`]. It prints as a table.
#[derive(Debug, Clone, PartialEq)]
pub struct Confusion {
    counts: Array2<f64>,
    multilabel: bool,
    reading: Reading,
    names: Names,
}

impl Confusion {
    /// A row for each true class and a column for each predicted one. For multilabel input, the
    /// columns are a class's true negatives, false positives, false negatives and true positives.
    pub fn counts(&self) -> ArrayView2<'_, f64> {
        self.counts.view()
    }

    /// The report of the same rows, without reading them again. 0/0 counts as 0.
    pub fn report(&self) -> Report {
        let mut classes = vec![Outcomes::default(); self.counts.nrows()];
        if self.multilabel {
            for (class, row) in classes.iter_mut().zip(self.counts.rows()) {
                *class = Outcomes::new([row[0], row[1], row[2], row[3]]);
            }
        } else {
            for ((target, predicted), &count) in self.counts.indexed_iter() {
                if target == predicted {
                    classes[target].true_positives = count;
                } else {
                    classes[target].false_negatives += count;
                    classes[predicted].false_positives += count;
                }
            }
        }
        Report::new(&classes, &self.reading, &self.names, 0.0)
    }

    /// What the rows and the columns stand for, and the name of each.
    pub(crate) fn axes(&self) -> [(&'static str, Vec<String>); 2] {
        let classes: Vec<String> = (0..self.counts.nrows())
            .map(|class| self.names.of(class))
            .collect();
        match self.multilabel {
            true => [
                ("class", classes),
                ("outcome", ["tn", "fp", "fn", "tp"].map(String::from).into()),
            ],
            false => [("true", classes.clone()), ("predicted", classes)],
        }
    }
}

impl fmt::Display for Confusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(2);
        let [(down, rows), (across, columns)] = self.axes();
        let mut table = Table::new([format!("{down} \\ {across}")].into_iter().chain(columns));
        for (name, row) in rows.into_iter().zip(self.counts.rows()) {
            table.push(
                [name]
                    .into_iter()
                    .chain(row.iter().map(|&count| show_count(count, digits))),
            );
        }
        table.fmt(f)
    }
}
