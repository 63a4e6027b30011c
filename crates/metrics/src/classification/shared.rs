//! One pass over a batch for all the metrics of a tuple that count its classes.
//!
//! Only rows without weights are shared. Their counts are whole, so each metric gets to the bit
//! what it would alone. Where these give `None`, as for bad input, the metric reads the batch itself.

use super::confusion::Cells;
use super::counts::{Counts, Extra};
use crate::input::Reading;
use crate::{Kind, Observations, Shared};

/// Up to this many classes, a confusion matrix costs no more than the counts that follow from it.
const FEW: usize = 64;

/// What has been counted under one way of reading the batch.
#[derive(Default)]
pub(super) struct Counted {
    /// `Some(None)` once it is known that there are too many classes.
    cells: Option<Option<Cells>>,
    counts: Option<Counts>,
}

impl Counted {
    /// The entry for `reading`, if the batch is worth sharing.
    pub fn of<'s>(
        reading: &Reading,
        batch: &Observations<'_>,
        shared: &'s mut Shared,
    ) -> Option<&'s mut Self> {
        if batch.weights.is_some() || batch.predictions.len() < 4096 {
            return None;
        }
        let all: &mut Vec<(Reading, Self)> = shared.get();
        let index = all
            .iter()
            .position(|(own, _)| own == reading)
            .unwrap_or_else(|| {
                all.push((*reading, Self::default()));
                all.len() - 1
            });
        Some(&mut all[index].1)
    }

    /// The confusion matrix, if there are few classes.
    pub fn cells(&mut self, reading: &Reading, batch: &Observations<'_>) -> Option<&Cells> {
        let measure = || {
            reading
                .decisions(batch, |rows| Cells::measure(rows, FEW))
                .ok()
        };
        self.cells.get_or_insert_with(measure).as_ref()
    }

    pub fn counts(&mut self, reading: &Reading, batch: &Observations<'_>) -> Option<&Counts> {
        if self.counts.is_none() {
            self.counts = match self.cells(reading, batch) {
                Some(cells) => Some(cells.to_counts()),
                None => reading
                    .decisions(batch, |rows| Counts::measure(rows, Extra::Nothing))
                    .ok(),
            };
        }
        self.counts.as_ref()
    }

    /// The counts, for a metric that alone would only compare: if they are there already, or if
    /// finding the best of many scores is most of the work either way.
    pub fn cheap_counts(&mut self, reading: &Reading, batch: &Observations<'_>) -> Option<&Counts> {
        let is_wide =
            batch.kind != Kind::Labels && batch.predictions.len() >= 8 * batch.targets.len();
        (self.counts.is_some() || self.cells.is_some() || is_wide)
            .then(|| self.counts(reading, batch))?
    }
}

/// The [`Counts`] of a batch, without an [`Extra`].
pub(super) fn counts(
    reading: &Reading,
    batch: &Observations<'_>,
    shared: &mut Shared,
) -> Option<Counts> {
    Counted::of(reading, batch, shared)?
        .counts(reading, batch)
        .cloned()
}
