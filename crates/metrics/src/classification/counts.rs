//! The state behind most classification metrics: four totals for each class.

use batchwise_tensor_core::simd::vectorize;
use serde::{Deserialize, Serialize};

use crate::input::{Block, Classes, MAX_CLASSES, Reading, Rows, sums};
use crate::state::{Additions, Loss, Share, State, Tally};
use crate::{Error, Metric, Result};

/// A metric that follows from a binary confusion matrix, so that
/// [`BestThreshold`](crate::BestThreshold) can try it at every threshold. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not depend on a threshold",
    note = "pass a metric of predicted classes, such as `FScore::new(Average::Binary)` or `Accuracy::new()`"
)]
#[expect(private_interfaces, reason = "the private types seal the trait")]
pub trait FromCounts: Metric<Output = f64, Error = Error> + Sync {
    #[doc(hidden)]
    fn reading(&self) -> Reading;

    #[doc(hidden)]
    fn check_options(&self) -> Result<()>;

    /// The result for the outcomes of classes 0 and 1, if it is defined.
    #[doc(hidden)]
    fn of_outcomes(&self, classes: [Outcomes; 2]) -> Option<f64>;
}

macro_rules! from_counts {
    ($name:ident, $formula:expr) => {
        #[expect(private_interfaces, reason = "the private types seal the trait")]
        impl $crate::FromCounts for $name {
            fn reading(&self) -> Reading {
                self.reading
            }

            fn check_options(&self) -> $crate::Result<()> {
                self.check()
            }

            #[inline]
            fn of_outcomes(&self, classes: [Outcomes; 2]) -> Option<f64> {
                ($formula as fn(&Self, [Outcomes; 2]) -> Option<f64>)(self, classes)
            }
        }
    };
}

/// How one class fared against the rest.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Outcomes {
    pub true_negatives: f64,
    pub false_positives: f64,
    pub false_negatives: f64,
    pub true_positives: f64,
}

impl Outcomes {
    /// From totals in the order `2 * target + predicted`.
    #[inline]
    pub fn new(
        [
            true_negatives,
            false_positives,
            false_negatives,
            true_positives,
        ]: [f64; 4],
    ) -> Self {
        Self {
            true_negatives,
            false_positives,
            false_negatives,
            true_positives,
        }
    }

    #[inline]
    pub fn cells(self) -> [f64; 4] {
        [
            self.true_negatives,
            self.false_positives,
            self.false_negatives,
            self.true_positives,
        ]
    }

    #[inline]
    pub fn support(self) -> f64 {
        self.true_positives + self.false_negatives
    }

    #[inline]
    pub fn predicted(self) -> f64 {
        self.true_positives + self.false_positives
    }

    #[inline]
    pub fn negatives(self) -> f64 {
        self.true_negatives + self.false_positives
    }

    /// Whether the class is among the targets or the predictions.
    #[inline]
    pub fn is_present(self) -> bool {
        self.support() + self.false_positives > 0.0
    }

    /// Fills in the true negatives of classes that exclude each other.
    pub fn complete(classes: &mut [Self]) {
        let total: f64 = classes.iter().map(|class| class.support()).sum();
        for class in classes {
            class.true_negatives = (total - class.support() - class.false_positives).max(0.0);
        }
    }
}

/// What a metric needs from each row besides the counts.
#[derive(Clone, Copy)]
pub(super) enum Extra<'a> {
    Nothing,
    /// A score of each multilabel row's own outcomes.
    Sample(&'a (dyn Fn(Outcomes) -> f64 + Sync)),
    /// The distance from the predicted class to the target, to this power.
    Distance(i32),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Counts {
    pub classes: Classes,
    /// The [`Outcomes`] of each class. True negatives are kept only for multilabel rows.
    outcomes: Tally,
    /// The mean of the [`Extra`].
    pub extra: Loss,
}

impl Counts {
    pub fn measure(rows: &Rows<'_>, extra: Extra<'_>) -> Result<Self> {
        let mut counts = rows.fold_with(
            rows.labels,
            || 8 * rows.likely_classes(),
            |counts: &mut Self, block| {
                if rows.classes.is_multilabel() {
                    counts.add_labels(block, extra);
                } else {
                    counts.add_classes(block, extra);
                }
                Ok(())
            },
        )?;
        counts.classes.absorb(rows.classes);
        Ok(counts)
    }

    /// From the four cells of each label, or the weight of each target and predicted class.
    pub fn from_parts(
        classes: Classes,
        parts: impl Iterator<Item = ((usize, usize), f64)>,
    ) -> Self {
        let mut outcomes = Tally::default();
        outcomes.reserve(4 * classes.len(), 4 * classes.len());
        for ((row, column), weight) in parts {
            if classes.is_multilabel() {
                outcomes.add(4 * row + column, weight);
            } else if row == column {
                outcomes.add(4 * row + 3, weight);
            } else {
                outcomes.add(4 * row + 2, weight);
                outcomes.add(4 * column + 1, weight);
            }
        }
        Self {
            classes,
            outcomes,
            extra: Loss::default(),
        }
    }

    /// The rows that were right, if each has one class.
    pub fn share_right(&self) -> Share {
        let mut share = Share::default();
        for (cell, weight) in self.outcomes.parts().filter(|(cell, _)| cell % 4 >= 2) {
            share.add(f64::from(cell % 4 == 3), weight);
        }
        share
    }

    pub fn declare_classes(&mut self, count: usize) -> bool {
        self.classes.declare(count)
    }

    fn add_classes(&mut self, block: &Block<'_>, extra: Extra<'_>) {
        let (classes, rows) = (classes_in(block, self.classes), block.targets.len());
        self.classes.absorb(Classes::AtLeast(classes));
        if let Extra::Distance(power) = extra {
            self.extra
                .absorb(block.mean(block.predicted, move |class, target| {
                    let distance = f64::from((class - target).abs());
                    distance * if power == 2 { distance } else { 1.0 }
                }));
        }
        if let Some(pairs) = pair_totals(block, classes) {
            self.outcomes.reserve(4 * classes, rows);
            for (target, row) in pairs.chunks_exact(classes).enumerate() {
                let mut missed = 0.0;
                for (class, &weight) in row.iter().enumerate().filter(|&(class, _)| class != target)
                {
                    self.outcomes.add(4 * class + 1, weight);
                    missed += weight;
                }
                self.outcomes.add(4 * target + 2, missed);
                self.outcomes.add(4 * target + 3, row[target]);
            }
            return;
        }
        // A hit adds to one cell, and a miss to two.
        let mut cells = block.cells(block.predicted, |class, target| {
            4 * target + 2 + u32::from(class as u32 == target)
        });
        self.outcomes
            .add_all(4 * classes, 2 * rows, block.additions(&cells));
        let mut misses = 0;
        for row in 0..rows {
            let is_miss = cells[row] & 1 == 0;
            cells[misses] = row as u32;
            misses += usize::from(is_miss);
        }
        let cells = &mut cells[..misses];
        let weights = block
            .weights
            .map(|all| Vec::from_iter(cells.iter().map(|&row| all[row as usize])));
        cells
            .iter_mut()
            .for_each(|row| *row = 4 * block.predicted[*row as usize] as u32 + 1);
        self.outcomes.add_all(
            4 * classes,
            misses,
            Additions {
                weights: weights.as_deref(),
                ..block.additions(cells)
            },
        );
    }

    fn add_labels(&mut self, block: &Block<'_>, extra: Extra<'_>) {
        let labels = block.rows.labels;
        let cells = add_label_outcomes(&mut self.outcomes, block);
        let Extra::Sample(score) = extra else { return };
        for (row, cells) in cells.chunks_exact(labels).enumerate() {
            let mut own = [0u32; 4];
            for &cell in cells {
                let outcome = cell & (1 << 31 | 3);
                own = std::array::from_fn(|index| own[index] + u32::from(outcome == index as u32));
            }
            if own != [0; 4] {
                self.extra.add(
                    score(Outcomes::new(own.map(f64::from))),
                    block.weight(row * labels),
                );
            }
        }
    }

    /// The outcomes of each class, of which there are at least two unless multilabel.
    pub fn outcomes(&self) -> Result<Vec<Outcomes>> {
        if self.outcomes.parts().next().is_none() {
            return Err(Error::empty());
        }
        let len = self
            .classes
            .len()
            .max(if self.classes.is_multilabel() { 1 } else { 2 });
        let mut classes: Vec<_> = self
            .outcomes
            .totals(4 * len)?
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(Outcomes::new)
            .collect();
        if !self.classes.is_multilabel() {
            Outcomes::complete(&mut classes);
        }
        Ok(classes)
    }
}

impl State for Counts {
    fn check_merge(&self, other: &Self) -> Result<()> {
        self.classes.join(other.classes).map(drop)
    }

    fn absorb(&mut self, other: Self) {
        self.classes.absorb(other.classes);
        self.outcomes.absorb(other.outcomes);
        self.extra.absorb(other.extra);
    }

    fn is_valid(&self) -> bool {
        self.classes.len() <= MAX_CLASSES
            && self.outcomes.fits(4 * self.classes.len())
            && self.outcomes.is_valid()
            && self.extra.is_valid()
    }
}

/// The number of classes, as far as those that are `known` and this block show it.
pub(super) fn classes_in(block: &Block<'_>, known: Classes) -> usize {
    match block.rows.classes {
        Classes::AtLeast(_) => known.len().max(block.highest as usize + 1),
        classes => classes.len(),
    }
}

/// Adds multilabel rows to four cells for each label, and gives the cell of each target.
pub(super) fn add_label_outcomes(tally: &mut Tally, block: &Block<'_>) -> Vec<u32> {
    let mut cells = block.cells(block.predicted, |class, target| 2 * target + class as u32);
    block.shift_by_label(&mut cells, 4);
    tally.add_all(4 * block.rows.labels, cells.len(), block.additions(&cells));
    cells
}

/// The weight of each target (the row) and predicted class, if there are few enough classes.
pub(super) fn pair_totals(block: &Block<'_>, classes: usize) -> Option<Vec<f64>> {
    if classes == 2 {
        return Some(binary_totals(block).into());
    }
    if classes > 32 || 4 * classes * classes > block.targets.len() {
        return None;
    }
    let cells = block.cells(block.predicted, move |class, target| {
        target * classes as u32 + class as u32
    });
    Some(block.additions(&cells).totals(classes * classes))
}

fn binary_totals(block: &Block<'_>) -> [f64; 4] {
    let (predicted, targets) = (block.predicted, block.targets);
    vectorize(
        #[inline(always)]
        || {
            if block.weights.is_some() {
                return sums(
                    predicted,
                    targets,
                    block.weights,
                    #[inline(always)]
                    |class, target| {
                        let is = |cell: i32| f64::from(i32::from(2 * target + class == cell));
                        [is(0), is(1), is(2), is(3)]
                    },
                );
            }
            let mut counts = [0u32; 4];
            for (&class, &target) in predicted.iter().zip(targets) {
                for (cell, count) in (0..).zip(&mut counts) {
                    *count += u32::from(2 * target + class == cell);
                }
            }
            counts.map(f64::from)
        },
    )
}
