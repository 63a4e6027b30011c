//! A bootstrap of an area that sorts once, and then only adds up counts.

use ndarray::Array1;

use super::areas::{Area, Formula};
use super::column::Sorted;
use super::ranked::Ranked;
use crate::{AnyView, Average, Observations, Resampler};

/// One class's rows from the highest score down, each as the number of the sample that holds it.
#[derive(Default)]
struct Order {
    negatives: Vec<u32>,
    positives: Vec<u32>,
    /// For each positive: the negatives above it, and those at or above it.
    rivals: Vec<[u32; 2]>,
    /// For each positive: the positives at or above it.
    found: Vec<u32>,
}

impl Order {
    fn new(sorted: &Sorted) -> Self {
        let mut order = Self::default();
        for tied in sorted.ties() {
            let above = order.negatives.len() as u32;
            for (_, positive, sample) in tied.iter().copied().map(Sorted::row) {
                if positive {
                    &mut order.positives
                } else {
                    &mut order.negatives
                }
                .push(sample as u32 - 1);
            }
            order
                .rivals
                .resize(order.positives.len(), [above, order.negatives.len() as u32]);
            order
                .found
                .resize(order.positives.len(), order.positives.len() as u32);
        }
        order
    }

    fn area(&self, area: Area, counts: &[u8]) -> Option<(f64, f64)> {
        let running = |samples: &[u32]| {
            let (mut totals, mut total) = (vec![0u32; samples.len() + 1], 0);
            for (out, &sample) in totals[1..].iter_mut().zip(samples) {
                total += u32::from(counts[sample as usize]);
                *out = total;
            }
            (totals, total)
        };
        let (above, negatives) = running(&self.negatives);
        let rows = self
            .positives
            .iter()
            .map(|&sample| counts[sample as usize])
            .zip(&self.rivals);
        let (sum, positives) = if area == Area::Precision {
            let (found, positives) = running(&self.positives);
            let precision = |((count, &[_, reached]), &level): ((u8, &[u32; 2]), &u32)| {
                let found = found[level as usize];
                f64::from(count) * f64::from(found)
                    / f64::from((found + above[reached as usize]).max(1))
            };
            (rows.zip(&self.found).map(precision).sum(), positives.into())
        } else {
            let (twice_lost, positives) = rows.fold(
                (0u64, 0u64),
                |(lost, positives), (count, &[higher, reached])| {
                    let rivals =
                        u64::from(above[higher as usize]) + u64::from(above[reached as usize]);
                    (
                        lost + u64::from(count) * rivals,
                        positives + u64::from(count),
                    )
                },
            );
            (
                (2 * positives * u64::from(negatives) - twice_lost) as f64 / 2.0,
                positives as f64,
            )
        };
        area.normalise(sum, [positives, negatives.into()])
    }
}

pub(super) fn resampler(formula: Formula<'_>, batch: &Observations<'_>) -> Option<Resampler> {
    let (area, samples) = (formula.area, *batch.targets.shape().first()?);
    // Totals are kept in 32 bits, and no sample is drawn more than 255 times.
    let fits = batch.targets.len() <= u32::MAX as usize / 255
        || (batch.targets.len() == samples && samples < 1 << 31);
    if batch.weights.is_some() || !fits || matches!(area, Area::Roc(..1.0)) {
        return None;
    }
    // A weight stays with its row through masking and sorting, so it can carry the sample's number.
    let numbers = Array1::from_iter(1..=samples);
    let numbered = Observations {
        weights: Some(AnyView::new(numbers.view())),
        ..batch.clone()
    };
    let state = Ranked::measure(formula.reading, None, &numbered).ok()?;
    let (average, columns) = formula.plan(state.layout().ok()?).ok()?;
    if matches!(average, Average::Micro | Average::Samples) {
        return None;
    }
    let orders = state
        .map_columns(&columns, |_, column| Ok(Order::new(&column.sorted()?)))
        .ok()?;
    Some(Box::new(move |counts| {
        average.mean(orders.iter().filter_map(|order| order.area(area, counts)))
    }))
}
