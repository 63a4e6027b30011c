use std::fmt;

use batchwise_tensor_core::{Table, memory};
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::counts::{Counts, Outcomes, add_label_outcomes, classes_in, pair_totals};
use super::report::{Report, show_count};
use super::shared::Counted;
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
    measure: |this, batch| this.reading.decisions(batch, |rows| Cells::measure(rows, MAX_CLASSES));
    beside: |this, batch, shared| Counted::of(&this.reading, batch, shared)?.cells(&this.reading, batch).cloned();
    compute: |this| Ok(Confusion {
        counts: this.state.matrix()?,
        multilabel: this.state.classes.is_multilabel(),
        reading: this.reading,
        names: this.names.clone(),
    });
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Cells {
    classes: Classes,
    /// Numbered by [`cell`], or four for each class if multilabel.
    counts: Tally,
}

/// Numbers the cells square by square from the corner, so that a new class moves none of them.
#[inline]
fn cell(target: u32, predicted: u32) -> u32 {
    let side = target.max(predicted);
    side * side + side + target - predicted
}

/// The target and the predicted class of a [`cell`].
fn position(cell: usize) -> (usize, usize) {
    let side = f64::from(cell as u32).sqrt() as usize;
    let offset = cell - side * side;
    (offset.min(side), side.min(2 * side - offset))
}

impl Cells {
    /// Refuses more than the `most` classes.
    pub fn measure(rows: &Rows<'_>, most: usize) -> Result<Self> {
        let check = |classes| {
            require(
                classes <= most,
                "the number of classes",
                classes,
                "at most 16384 in a confusion matrix",
            )
        };
        if !rows.classes.is_multilabel() {
            check(rows.classes.len())?;
        }
        let size = match rows.classes {
            Classes::Multilabel(labels) => 4 * labels,
            _ => rows.likely_classes().saturating_pow(2),
        };
        let mut cells = rows.fold_with(
            rows.labels,
            || size,
            |cells: &mut Self, block| {
                if rows.classes.is_multilabel() {
                    add_label_outcomes(&mut cells.counts, block);
                    return Ok(());
                }
                let classes = classes_in(block, cells.classes);
                check(classes)?;
                cells.classes.absorb(Classes::AtLeast(classes));
                let len = classes * classes;
                if let Some(pairs) = pair_totals(block, classes) {
                    cells.counts.reserve(len, len);
                    for (target, row) in (0..).zip(pairs.chunks_exact(classes)) {
                        (0..).zip(row).for_each(|(class, &weight)| {
                            cells.counts.add(cell(target, class) as usize, weight)
                        });
                    }
                } else {
                    // If the chunks were cut for about this many cells, each pays for an array at once.
                    let expected = if rows.width == 1 && rows.len.min(2 * size) >= len {
                        len
                    } else {
                        block.targets.len()
                    };
                    let own =
                        block.cells(block.predicted, |class, target| cell(target, class as u32));
                    cells.counts.add_all(len, expected, block.additions(&own));
                }
                Ok(())
            },
        )?;
        cells.classes.absorb(rows.classes);
        Ok(cells)
    }

    pub fn to_counts(&self) -> Counts {
        let place = |cell| {
            if self.classes.is_multilabel() {
                (cell / 4, cell % 4)
            } else {
                position(cell)
            }
        };
        Counts::from_parts(
            self.classes,
            self.counts
                .parts()
                .map(|(cell, weight)| (place(cell), weight)),
        )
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
        let ([rows, columns], (dense, listed)) = (self.shape(), self.counts.split());
        let mut matrix = Vec::new();
        if self.classes.is_multilabel() {
            matrix = self.counts.totals(4 * rows)?;
        } else {
            let total = |cell: u32| dense.get(cell as usize).copied().unwrap_or(0.0);
            match dense {
                [] => matrix = memory::zeros(&[rows, columns])?,
                _ => memory::write_rows(
                    &mut matrix,
                    [rows, columns],
                    24 * columns,
                    |targets, out| {
                        for target in targets {
                            (0..)
                                .zip(out.fill(columns, 0.0))
                                .for_each(|(class, out)| *out = total(cell(target as u32, class)));
                        }
                        Ok::<(), Error>(())
                    },
                )?,
            }
            for &(cell, count) in listed {
                let (target, class) = position(cell);
                matrix[target * columns + class] += count;
            }
        }
        Ok(Array2::from_shape_vec([rows, columns], matrix).expect("it has this shape"))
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
