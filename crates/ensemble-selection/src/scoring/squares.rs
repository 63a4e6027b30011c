//! Squared error from the distances between models. A blend's error is its members' mean error
//! less their spread, so once a member's distances are known, a round does not look at the rows.

use std::cell::{Ref, RefCell};

use batchwise_tensor_core::kernels::blend::{Norm, Precision};

use super::distances::{FEWEST_IN_PASS, MOST_IN_PASS};
use super::{Blend, Distances, Pointwise, Scorer, Source};
use crate::{Error, Objective, Pool};

/// The most rounds that are played ahead to guess the coming members.
const FORESIGHT: usize = 400;
/// This few models are not worth the risk of another pass.
const STRAGGLERS: usize = 40;

/// What the distances take in a selection of this many rounds.
fn bytes(models: usize, rounds: usize) -> usize {
    models * models.min(rounds.saturating_mul(2).max(FEWEST_IN_PASS)) * size_of::<f64>()
}

/// Whether the distances fit, and are quicker to find than `rounds` passes over the pool.
pub(super) fn pay(pool: &Pool<'_>, rounds: usize) -> bool {
    rounds > 1 && bytes(pool.outputs.models(), rounds) <= pool.room() / 2
}

pub(crate) struct Squares<'p, F> {
    pub errors: Pointwise<'p, F>,
    distances: RefCell<Distances>,
    rounds: usize,
}

impl<'p, F: Precision> Squares<'p, F> {
    pub fn new(pool: &'p Pool<'p>, objective: &Objective, rounds: usize) -> Result<Self, Error> {
        // Two or three passes over many models together are not worth a copy.
        let errors = Pointwise::new(pool, objective, 1, 0)?;
        let slots = pool.outputs.slots();
        let first = if slots.len() <= FEWEST_IN_PASS + STRAGGLERS {
            slots.len()
        } else {
            FEWEST_IN_PASS
        };
        let source = Source {
            columns: &errors.columns,
            frame: &|rows, frame| errors.frame(rows, frame),
        };
        let distances = Distances::new(&source, Norm::Square, slots, first, false);
        Ok(Self {
            errors,
            distances: RefCell::new(distances),
            rounds,
        })
    }

    /// The distances, with rows for at least these slots.
    pub fn distances(&self, slots: &[usize]) -> Ref<'_, Distances> {
        let errors = &self.errors;
        let source = Source {
            columns: &errors.columns,
            frame: &|rows, frame| errors.frame(rows, frame),
        };
        self.distances.borrow_mut().fetch(&source, slots);
        self.distances.borrow()
    }

    /// `newcomer`, and the other models without a row that later rounds are likely to pick. A wrong
    /// guess costs only time.
    ///
    /// The rounds are played ahead as if each such model lay off the known ones in a direction of
    /// its own, so that the distance between two of them is the sum of their offsets.
    fn coming(&self, blend: &Blend, newcomer: usize) -> Vec<usize> {
        let distances = self.distances.borrow();
        let Distances {
            to_targets, rows, ..
        } = &*distances;
        let (known, mut unknown): (Vec<usize>, Vec<usize>) =
            (0..rows.len()).partition(|&slot| distances.has(slot));
        let mut offsets = vec![0.0; rows.len()];
        for &slot in &known {
            f64::add_scaled(&mut offsets, &rows[slot], 1.0 / known.len() as f64);
        }
        let spread = known.iter().map(|&slot| offsets[slot]).sum::<f64>()
            / (2 * known.len() - 2).max(1) as f64;
        offsets.iter_mut().for_each(|offset| *offset -= spread);

        let (mut sums, mut total) = (blend.sums.clone(), blend.total);
        let cost =
            |slot: usize, sums: &[f64], total: f64| (total + 1.0) * to_targets[slot] - sums[slot];
        let (mut coming, mut pick) = (Vec::new(), newcomer);
        let left = self
            .rounds
            .saturating_sub(blend.total as usize)
            .min(FORESIGHT);
        for _ in 0..=left + left / 16 {
            if distances.has(pick) {
                f64::add_scaled(&mut sums, &rows[pick], 1.0);
            } else {
                known
                    .iter()
                    .for_each(|&slot| sums[slot] += rows[slot][pick]);
                unknown
                    .iter()
                    .for_each(|&slot| sums[slot] += offsets[slot] + offsets[pick]);
                sums[pick] -= 2.0 * offsets[pick];
                if !coming.contains(&pick) {
                    coming.push(pick);
                }
            }
            total += 1.0;
            let costs = (0..rows.len()).map(|slot| (slot, cost(slot, &sums, total)));
            pick = costs
                .fold((0, f64::INFINITY), |least, next| {
                    if next.1 < least.1 { next } else { least }
                })
                .0;
        }
        unknown.retain(|slot| !coming.contains(slot));
        unknown.sort_by(|&a, &b| cost(a, &sums, total).total_cmp(&cost(b, &sums, total)));
        let spare = FEWEST_IN_PASS.saturating_sub(coming.len()).max(4);
        let spare = if unknown.len() <= spare + STRAGGLERS {
            unknown.len()
        } else {
            spare
        };
        coming.extend(&unknown[..spare]);
        coming.truncate(MOST_IN_PASS);
        coming
    }
}

impl<F: Precision> Scorer for Squares<'_, F> {
    /// The sums are each model's weighted distances from the members.
    fn add(&self, blend: &mut Blend, slot: usize, weight: f64) {
        blend.sums.resize(blend.weights.len(), 0.0);
        let known = self.distances.borrow().has(slot);
        let wanted = if known {
            Vec::new()
        } else {
            self.coming(blend, slot)
        };
        f64::add_scaled(&mut blend.sums, &self.distances(&wanted).rows[slot], weight);
    }

    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        let own = &self.distances.borrow().to_targets;
        let (mut errors, mut spread, total) = (0.0, 0.0, blend.total + weight);
        for ((weight, own), sum) in blend
            .weights
            .iter()
            .zip(own)
            .zip(&blend.sums)
            .filter(|((weight, _), _)| **weight > 0.0)
        {
            (errors, spread) = (errors + weight * own, spread + weight * sum / 2.0);
        }
        let score = |&slot: &usize| {
            let spread = spread + weight * blend.sums.get(slot).unwrap_or(&0.0);
            self.errors
                .mean
                .of((total * (errors + weight * own[slot]) - spread) / (total * total))
        };
        Ok(slots.iter().map(score).collect())
    }
}
