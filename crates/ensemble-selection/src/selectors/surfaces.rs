//! The losses that stacking descends, as functions of the weights.

use std::ops::Range;

use batchwise_tensor_core::kernels::blend::{Loss, Norm, Precision, SMALLEST_PROBABILITY};
use batchwise_tensor_core::parallel;
use batchwise_tensor_core::simd::vectorize;

use super::counts;
use crate::scoring::{
    Blend, Distances, Frame, Pointwise, Reader, Source, Squares, if_any, members_of,
};
use crate::{Error, Objective, Pool};

/// A convex total loss. Weights are by slot, and sum to 1.
pub(super) trait Surface {
    /// All the weight on the first best model.
    fn best_single(&self) -> Vec<f64>;

    fn loss(&self, weights: &[f64]) -> f64;

    /// A total loss as the objective's score.
    fn score(&self, loss: f64) -> f64;

    /// The gradient, give or take a constant.
    fn slopes(&self, weights: &[f64]) -> Vec<f64>;

    /// For each pair of `active` slots, half the second derivative as weight moves between them.
    fn distances(&self, weights: &[f64], active: &[usize]) -> Vec<Vec<f64>>;

    /// Weights to mix in a little of, if the slopes at `weights` leave out some rows.
    fn helpers(&self, _weights: &[f64]) -> Option<Vec<f64>> {
        None
    }

    /// Whether the whole step would be slow to come back from.
    fn plunges(&self, _from: &[f64], _to: &[f64]) -> bool {
        false
    }
}

fn all_on_least(losses: &[f64]) -> Vec<f64> {
    counts(losses.len(), [first_least(losses.iter().copied())])
}

fn first_least(values: impl Iterator<Item = f64>) -> usize {
    values
        .enumerate()
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .map_or(0, |(at, _)| at)
}

impl<F: Precision> Surface for Squares<'_, F> {
    fn best_single(&self) -> Vec<f64> {
        all_on_least(&self.distances(&[]).to_targets)
    }

    fn loss(&self, weights: &[f64]) -> f64 {
        let (slopes, distances) = (self.slopes(weights), self.distances(&[]));
        let term =
            |(slot, weight): (usize, f64)| weight * (distances.to_targets[slot] + slopes[slot]);
        (members_of(weights).into_iter().map(term).sum::<f64>() / 2.0).max(0.0)
    }

    fn score(&self, loss: f64) -> f64 {
        self.errors.mean.of(loss)
    }

    fn slopes(&self, weights: &[f64]) -> Vec<f64> {
        let (members, weights): (Vec<usize>, Vec<f64>) = members_of(weights).into_iter().unzip();
        let distances = self.distances(&members);
        let mut slopes = distances.to_targets.clone();
        for (slot, weight) in members.into_iter().zip(weights) {
            f64::add_scaled(&mut slopes, &distances.rows[slot], -weight);
        }
        slopes
    }

    fn distances(&self, _: &[f64], active: &[usize]) -> Vec<Vec<f64>> {
        let distances = self.distances(active);
        let row = |&slot: &usize| {
            active
                .iter()
                .map(|&other| distances.rows[slot][other])
                .collect()
        };
        active.iter().map(row).collect()
    }
}

/// Log loss.
pub(super) struct Likelihood<'p, F> {
    pub terms: Pointwise<'p, F>,
}

impl<'p, F: Precision> Likelihood<'p, F> {
    pub fn new(pool: &'p Pool<'p>) -> Result<Self, Error> {
        // The rest of the room is for the distances.
        let terms = Pointwise::new(pool, &Objective::LogLoss, usize::MAX, pool.room() / 8 * 7)?;
        Ok(Self { terms })
    }

    /// Sets the targets to the blend, and the weights to those of the rows.
    fn blend(&self, weights: &[f64], rows: Range<usize>, frame: &mut Frame<F>) {
        self.terms.frame(rows.clone(), frame);
        self.terms
            .columns
            .combine(weights, rows, &mut frame.reader, &mut frame.targets);
    }

    /// What `work` gives for each block of rows, when it reads about this many models.
    fn each_block<R: Send>(
        &self,
        models: usize,
        work: impl Fn(Range<usize>, &mut Frame<F>) -> R + Sync,
    ) -> Vec<R> {
        let columns = &self.terms.columns;
        let chunks = parallel::map_chunks(columns.pool.rows(), 4 * models + 16, |rows| {
            let mut frame = Frame::default();
            columns
                .blocks(rows)
                .map(|rows| work(rows, &mut frame))
                .collect::<Vec<_>>()
        });
        chunks.into_iter().flatten().collect()
    }
}

/// Replaces each weight with `function` of it and its row's probability. The clip leaves a row
/// that is all but ruled out with no slope and no bend.
fn reweigh<F>(frame: &mut Frame<F>, function: impl Fn(f64, f64) -> f64) {
    frame.weights.resize(frame.targets.len(), 1.0);
    vectorize(
        #[inline(always)]
        || {
            for (weight, &chance) in frame.weights.iter_mut().zip(&frame.targets) {
                *weight = if chance > SMALLEST_PROBABILITY {
                    function(*weight, chance)
                } else {
                    0.0
                };
            }
        },
    );
}

impl<F: Precision> Surface for Likelihood<'_, F> {
    fn best_single(&self) -> Vec<f64> {
        let pool = self.terms.columns.pool;
        all_on_least(
            &self
                .terms
                .totals(Loss::Log, &Blend::empty(pool), &pool.outputs.slots(), 1.0),
        )
    }

    fn loss(&self, weights: &[f64]) -> f64 {
        let losses = self.each_block(members_of(weights).len(), |rows, frame| {
            self.blend(weights, rows, frame);
            let blend = &frame.targets[..];
            f64::total_losses(Loss::Log, blend, 0.0, &[blend], if_any(&frame.weights))[0]
        });
        losses.into_iter().sum()
    }

    fn score(&self, loss: f64) -> f64 {
        self.terms.mean.of(loss)
    }

    fn slopes(&self, weights: &[f64]) -> Vec<f64> {
        let (columns, slots) = (&self.terms.columns, self.terms.columns.pool.outputs.slots());
        let blocks = self.each_block(slots.len(), |rows, frame| {
            self.blend(weights, rows.clone(), frame);
            reweigh(frame, |weight, chance| weight / chance);
            columns.map(&slots, rows, &mut frame.reader, |columns| {
                F::total_losses(Loss::Product, &frame.weights, -1.0, columns, None)
            })
        });
        let mut slopes = vec![0.0; slots.len()];
        blocks
            .iter()
            .for_each(|block| f64::add_scaled(&mut slopes, block, 1.0));
        slopes
    }

    fn distances(&self, weights: &[f64], active: &[usize]) -> Vec<Vec<f64>> {
        let frame = |rows: Range<usize>, frame: &mut Frame<F>| {
            self.blend(weights, rows, frame);
            reweigh(frame, |weight, chance| weight / (2.0 * chance * chance));
        };
        let source = Source {
            columns: &self.terms.columns,
            frame: &frame,
        };
        Distances::of_all(&source, Norm::Square, active.to_vec(), false).rows
    }

    /// For each row that the blend rules out, the model that likes it best.
    fn helpers(&self, weights: &[f64]) -> Option<Vec<f64>> {
        let (columns, pool) = (&self.terms.columns, self.terms.columns.pool);
        let (slots, mut covering, mut helpers) =
            (pool.outputs.slots(), weights.to_vec(), Vec::new());
        let (mut reader, mut covered) = (Reader::default(), Vec::new());
        for rows in columns.blocks(0..pool.rows()) {
            columns.combine(&covering, rows.clone(), &mut reader, &mut covered);
            for (at, row) in rows.clone().enumerate() {
                if covered[at] >= 1e-4 || pool.weight(row) == 0.0 {
                    continue;
                }
                let chances = columns.read(&slots, row..row + 1, &mut reader);
                let helper = first_least(chances.iter().map(|chance| -chance[0].to_f64()));
                if chances[helper][0].to_f64() > 10.0 * covered[at] {
                    F::add_scaled(
                        &mut covered,
                        columns.read(&[helper], rows.clone(), &mut reader)[0],
                        1.0,
                    );
                    covering[helper] += 1.0;
                    helpers.push(helper);
                }
            }
        }
        let mut shares = counts(slots.len(), helpers.iter().copied());
        shares
            .iter_mut()
            .for_each(|share| *share /= helpers.len() as f64);
        (!helpers.is_empty()).then_some(shares)
    }

    /// A probability that falls far in one step takes many to come back, as each only doubles it.
    fn plunges(&self, from: &[f64], to: &[f64]) -> bool {
        let (columns, pool) = (&self.terms.columns, self.terms.columns.pool);
        let blocks = self.each_block(2 * members_of(to).len(), |rows, frame| {
            let Frame {
                reader,
                targets: before,
                weights: after,
            } = frame;
            columns.combine(from, rows.clone(), reader, before);
            columns.combine(to, rows.clone(), reader, after);
            let mut changes = rows.zip(before.iter().zip(&*after));
            changes.any(|(row, (before, after))| *after < 0.01 * before && pool.weight(row) > 0.0)
        });
        blocks.contains(&true)
    }
}
