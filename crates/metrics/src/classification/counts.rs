//! The state behind most classification metrics: four totals for each class.

use std::hint::select_unpredictable;

use batchwise_tensor_core::{memory::prefetch, simd::vectorize};
use serde::{Deserialize, Serialize};

use crate::input::{Block, Classes, MAX_CLASSES, Reading, Rows, outside};
use crate::state::{Loss, State, Tally};
use crate::{Error, Metric, Result};

/// A metric that follows from a binary confusion matrix, so that
/// [`BestThreshold`](crate::BestThreshold) can try it at every threshold. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not depend on a threshold",
    note = "pass a metric of predicted classes, such as `FScore::new(Average::Binary)` or `Accuracy::new()`"
)]
#[expect(private_interfaces, reason = "the private types seal the trait")]
pub trait FromCounts: Metric<Output = f64, Error = Error> {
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

    pub fn cells(self) -> [f64; 4] {
        [
            self.true_negatives,
            self.false_positives,
            self.false_negatives,
            self.true_positives,
        ]
    }

    pub fn support(self) -> f64 {
        self.true_positives + self.false_negatives
    }

    pub fn predicted(self) -> f64 {
        self.true_positives + self.false_positives
    }

    pub fn negatives(self) -> f64 {
        self.true_negatives + self.false_positives
    }

    /// Whether the class is among the targets or the predictions.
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
        let mut counts = rows.fold(|counts: &mut Self, block| {
            let predicted = block.predicted()?;
            if rows.classes.is_multilabel() {
                counts.add_labels(block, &predicted, extra);
            } else {
                counts.add_classes(block, &predicted, extra);
            }
            Ok(())
        })?;
        counts.classes.absorb(rows.classes);
        Ok(counts)
    }

    pub fn declare_classes(&mut self, count: usize) -> bool {
        self.classes.declare(count)
    }

    fn add_classes(&mut self, block: &Block<'_>, predicted: &[i64], extra: Extra<'_>) {
        let classes = classes_in(block, predicted, self.classes);
        self.classes.absorb(Classes::AtLeast(classes));
        self.outcomes.reserve(4 * classes, 2 * predicted.len());
        for_pairs(block, predicted, classes, |target, class, weight| {
            self.outcomes
                .add(4 * target + 2 + usize::from(class == target), weight);
            self.outcomes.add(
                4 * class + 1,
                f64::from_bits(select_unpredictable(class == target, 0, weight.to_bits())),
            );
        });
        if let Extra::Distance(power) = extra {
            for_pairs(block, predicted, classes, |target, class, weight| {
                self.extra
                    .add((target.abs_diff(class) as f64).powi(power), weight);
            });
        }
    }

    fn add_labels(&mut self, block: &Block<'_>, predicted: &[i64], extra: Extra<'_>) {
        let labels = block.rows.labels;
        self.outcomes.reserve(4 * labels, predicted.len());
        for (row, (classes, targets)) in predicted
            .chunks(labels)
            .zip(block.targets.chunks(labels))
            .enumerate()
        {
            let weight = block.weight(row * labels);
            let counted = classes
                .iter()
                .zip(targets)
                .enumerate()
                .filter(|(_, (_, target))| **target >= 0);
            let cells =
                counted.map(|(label, (class, target))| (label, (2 * target + class) as usize));
            cells
                .clone()
                .for_each(|(label, cell)| self.outcomes.add(4 * label + cell, weight));
            if let Extra::Sample(score) = extra {
                let mut own = [0u32; 4];
                cells.for_each(|(_, cell)| own[cell] += 1);
                if own != [0; 4] {
                    self.extra
                        .add(score(Outcomes::new(own.map(f64::from))), weight);
                }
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
pub(super) fn classes_in(block: &Block<'_>, predicted: &[i64], known: Classes) -> usize {
    let Classes::AtLeast(_) = block.rows.classes else {
        return block.rows.classes.len();
    };
    let (pairs, last) = (predicted.iter().zip(block.targets), known.len() as i64 - 1);
    vectorize(
        #[inline(always)]
        move || {
            let news = pairs.clone().fold(0, |any, (&class, &target)| {
                any | (outside(class, last) | outside(target, last)) & !target
            });
            if news >= 0 {
                return known.len();
            }
            pairs
                .map(|(&class, &target)| if target < 0 { 0 } else { class.max(target) })
                .fold(last, i64::max) as usize
                + 1
        },
    )
}

/// Calls `add` with each target, predicted class and weight. Equal pairs may come as one.
#[inline]
pub(super) fn for_pairs(
    block: &Block<'_>,
    predicted: &[i64],
    classes: usize,
    mut add: impl FnMut(usize, usize, f64),
) {
    if block.weights.is_some() || classes > FEW || predicted.len() < 256 {
        return block
            .counted()
            .for_each(|(row, target)| add(target, predicted[row] as usize, block.weight(row)));
    }
    let counts = count_few(block.targets, predicted);
    for (target, class) in
        (0..classes).flat_map(|target| (0..classes).map(move |class| (target, class)))
    {
        add(
            target,
            class,
            (counts[0][target * FEW + class] + counts[1][target * FEW + class]).into(),
        );
    }
}

/// Up to this many classes, counting pairs in integers first is quicker than adding floats.
const FEW: usize = 32;

/// Two matrices, for even and odd rows, so that a run of equal pairs does not wait on one counter.
/// A last cell takes the rows that do not count.
fn count_few(targets: &[i64], predicted: &[i64]) -> [[u32; FEW * FEW + 1]; 2] {
    let mut counts = [[0; FEW * FEW + 1]; 2];
    let mut cells = vec![(FEW * FEW) as u32; targets.len().next_multiple_of(8)];
    vectorize(
        #[inline(always)]
        || {
            for ((cell, &target), &class) in cells.iter_mut().zip(targets).zip(predicted) {
                // A row that does not count is negative here, and so far past the last cell.
                *cell = ((target.wrapping_mul(FEW as i64).wrapping_add(class) | target >> 63)
                    as u32)
                    .min((FEW * FEW) as u32);
            }
        },
    );
    for (line, cells) in cells.as_chunks::<8>().0.iter().enumerate() {
        // The next block arrives from memory while this one is counted.
        prefetch(targets, targets.len() + 8 * line);
        prefetch(predicted, targets.len() + 8 * line);
        for (row, &cell) in cells.iter().enumerate() {
            counts[row % 2][cell as usize] += 1;
        }
    }
    counts
}
