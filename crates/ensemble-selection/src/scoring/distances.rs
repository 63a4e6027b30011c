//! The distances between models, worked out for a few models at a time as they are needed.

use std::ops::Range;

use batchwise_tensor_core::kernels::blend::{DistanceSums, Loss, Norm, Precision, Rows};
use batchwise_tensor_core::parallel;

use super::columns::run;
use super::{Columns, Frame, if_any};
use crate::pool::cut;

/// Values a model that are read together.
const BLOCK: usize = 800;
/// Up to this many products, summing them in `f64` costs about a millisecond.
const FEW_PRODUCTS: usize = 1 << 24;
/// The tasks that a pass is cut into, if it can be. Each has sums of its own.
const TASKS: usize = 16;
/// A pass takes hardly longer for this many models than it takes to read the pool.
pub(crate) const FEWEST_IN_PASS: usize = 23;
/// The most models of a pass, so that a block of each stays in the second cache.
pub(crate) const MOST_IN_PASS: usize = 107;

/// Where the values come from.
pub(crate) struct Source<'s, F> {
    pub columns: &'s Columns<'s, F>,
    /// Sets the targets and weights of some rows.
    pub frame: &'s (dyn Fn(Range<usize>, &mut Frame<F>) + Sync),
}

/// Weighted sums over all values. A model is named by its place in `slots`.
pub(crate) struct Distances {
    norm: Norm,
    slots: Vec<usize>,
    /// A model that is nearly as close to the targets as any.
    reference: usize,
    /// Whether blocks are summed in `f32`.
    narrow: bool,
    /// Each model's distance from the targets.
    pub to_targets: Vec<f64>,
    /// Each model's distance from every model, or nothing until it is fetched.
    pub rows: Vec<Vec<f64>>,
}

impl Distances {
    /// Finds every distance from the targets, and fetches the `first` models that look closest.
    /// If `exact`, nothing is summed in `f32`.
    pub fn new<F: Precision>(
        source: &Source<'_, F>,
        norm: Norm,
        slots: Vec<usize>,
        first: usize,
        exact: bool,
    ) -> Self {
        let models = slots.len();
        let products = (models * models / 2).saturating_mul(source.columns.len());
        let mut distances = Self {
            norm,
            slots,
            reference: 0,
            narrow: !exact && size_of::<F>() == 4 && products > FEW_PRODUCTS,
            to_targets: Vec::new(),
            rows: Vec::new(),
        };
        let mut order = closest_first(&distances.glance(source));
        // A reference that turns out to be far off has cost the others their digits. The closest
        // model by those rough figures is far closer, so this seldom repeats and soon ends.
        for _ in 0..32 {
            (distances.reference, distances.rows) = (order[0], vec![Vec::new(); models]);
            let own = distances.pass(source, &order[..first.min(MOST_IN_PASS).min(models)]);
            order = closest_first(&own);
            // Outside this range, products may have overflowed or underflowed in `f32`.
            let unsound = distances.narrow && !own.iter().all(|own| (1e-15..1e30).contains(own));
            let near = own[distances.reference] <= 16.0 * own[order[0]];
            distances.narrow &= !unsound;
            distances.to_targets = own;
            if near && !unsound {
                break;
            }
        }
        distances
    }

    /// The distance between every two models.
    pub fn of_all<F: Precision>(
        source: &Source<'_, F>,
        norm: Norm,
        slots: Vec<usize>,
        exact: bool,
    ) -> Self {
        let all: Vec<usize> = (0..slots.len()).collect();
        let mut distances = Self::new(source, norm, slots, usize::MAX, exact);
        distances.fetch(source, &all);
        distances
    }

    pub fn is_narrow(&self) -> bool {
        self.narrow
    }

    pub fn has(&self, model: usize) -> bool {
        !self.rows[model].is_empty()
    }

    /// Fills in the rows of these models, which are all different.
    pub fn fetch<F: Precision>(&mut self, source: &Source<'_, F>, models: &[usize]) {
        let wanted: Vec<usize> = models
            .iter()
            .copied()
            .filter(|&model| !self.has(model))
            .collect();
        for leaders in wanted.chunks(MOST_IN_PASS) {
            self.pass(source, leaders);
        }
    }

    /// Each model's squared error on the first rows.
    fn glance<F: Precision>(&self, source: &Source<'_, F>) -> Vec<f64> {
        let rows = 0..block_rows(source).min(source.columns.pool.rows());
        let mut frame = Frame::default();
        (source.frame)(rows.clone(), &mut frame);
        let columns = source.columns.read(&self.slots, rows, &mut frame.reader);
        F::total_losses(
            Loss::Square,
            &frame.targets,
            -1.0,
            &columns,
            if_any(&frame.weights),
        )
    }

    /// Fills in the rows of `leaders`, from one look at them and at the models that have no row.
    /// Gives those models' distances from the targets.
    fn pass<F: Precision>(&mut self, source: &Source<'_, F>, leaders: &[usize]) -> Vec<f64> {
        let (models, rows, lead) = (self.slots.len(), source.columns.pool.rows(), leaders.len());
        let mut others: Vec<usize> = (0..models).filter(|&model| !self.has(model)).collect();
        others.retain(|model| !leaders.contains(model));

        // The sums of all tasks stay far smaller than the pool. Where that leaves too few parts of
        // the rows, the other models are cut into groups too.
        let (len, step) = (source.columns.len(), block_rows(source));
        let pays = parallel::pays(len, (lead + others.len()) * (4 + lead / 2));
        let parts = if pays {
            (len / (32 * lead).max(2 * BLOCK)).clamp(1, TASKS)
        } else {
            1
        };
        let parts = cut(0..rows, rows.div_ceil(parts).next_multiple_of(step));
        let groups = if pays {
            TASKS / parts.clone().count()
        } else {
            1
        };
        let groups = cut(
            0..others.len().max(1),
            others.len().div_ceil(groups).max(2 * lead),
        );
        let group = |range: Range<usize>| {
            [leaders, &others[range.start..range.end.min(others.len())]].concat()
        };
        let groups: Vec<Vec<usize>> = groups.map(group).collect();
        let tasks =
            (0..groups.len()).flat_map(|group| parts.clone().map(move |part| (group, part)));
        let mut sums = run(tasks, pays, |(group, part)| {
            self.sum(source, &groups[group], lead, group == 0, part)
        });

        for &leader in leaders {
            self.rows[leader] = self
                .rows
                .iter()
                .map(|row| row.get(leader).copied().unwrap_or(0.0))
                .collect();
        }
        let mut to_targets = vec![0.0; models];
        for (index, (group, sums)) in groups
            .iter()
            .zip(sums.chunks_mut(parts.count()))
            .enumerate()
        {
            let (total, later) = sums.split_first_mut().expect("there is a row");
            later.iter().for_each(|part| total.merge(part));
            for (at, &model) in group
                .iter()
                .enumerate()
                .skip(if index == 0 { 0 } else { lead })
            {
                let distance = |row: usize| total.between(row, at + 1).clamp(0.0, f64::INFINITY);
                to_targets[model] = distance(0);
                for (row, &leader) in (1..).zip(&leaders[..at.min(lead)]) {
                    self.rows[leader][model] = distance(row);
                    if at < lead {
                        self.rows[model][leader] = distance(row);
                    }
                }
            }
        }
        to_targets
    }

    fn sum<F: Precision>(
        &self,
        source: &Source<'_, F>,
        models: &[usize],
        lead: usize,
        among_lead: bool,
        rows: Range<usize>,
    ) -> DistanceSums {
        let slots = models
            .iter()
            .chain([&self.reference])
            .map(|&model| self.slots[model]);
        let (slots, mut frame): (Vec<usize>, _) = (slots.collect(), Frame::default());
        let mut sums = DistanceSums::new(
            self.norm,
            [models.len() + 1, lead + 1],
            among_lead,
            self.narrow,
        );
        for rows in cut(rows, block_rows(source)) {
            (source.frame)(rows.clone(), &mut frame);
            let columns = source.columns.read(&slots, rows, &mut frame.reader);
            let rows = Rows {
                targets: &frame.targets,
                columns: &columns[..models.len()],
                reference: columns[models.len()],
                weights: if_any(&frame.weights),
            };
            F::add_distances(&mut sums, rows);
        }
        sums.shrink();
        sums
    }
}

fn block_rows<F: Precision>(source: &Source<'_, F>) -> usize {
    (BLOCK / source.columns.width()).max(1)
}

/// The positions of the distances, from the least. NaN is last.
fn closest_first(distances: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..distances.len()).collect();
    order.sort_by(|&a, &b| distances[a].abs().total_cmp(&distances[b].abs()));
    order
}
