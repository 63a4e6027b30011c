use std::sync::Arc;

use batchwise_tensor_core::{Permutation, Seed};

use super::weighted::positive;
use crate::Error;

/// One source of a mixture, and the draws of an epoch that are its own.
#[derive(Debug)]
pub(crate) struct Part {
    first_sample: usize,
    first_draw: usize,
    draws: usize,
    /// The order that its samples are gone through in, round and round.
    cycle: Permutation,
}

impl Part {
    pub fn share(
        seed: Seed,
        lengths: &[usize],
        weights: &[f64],
        draws: usize,
    ) -> Result<Vec<Self>, Error> {
        if weights.len() != lengths.len() {
            let expected = format!("{}, one for each part", lengths.len());
            return Err(Error::option(
                "the number of weights",
                weights.len(),
                expected,
            ));
        }
        let weights = positive(weights)?;
        let total: f64 = weights.iter().map(|&(_, weight)| weight).sum();
        let (mut parts, mut sum, mut first_draw) = (Vec::new(), 0.0, 0);
        let (mut first_sample, mut counted) = (0, 0);
        for (part, weight) in weights {
            if lengths[part] == 0 {
                return Err(Error::option(
                    format_args!("the weight of empty part {part}"),
                    "above 0",
                    0,
                ));
            }
            first_sample += lengths[counted..part].iter().sum::<usize>();
            counted = part;
            sum += weight;
            let end = if sum < total {
                ((sum / total * draws as f64).round() as usize).min(draws)
            } else {
                draws
            };
            if end == first_draw && draws > 0 {
                let enough = format!("enough for part {part}, which would never be drawn");
                return Err(Error::option("the number of draws", draws, enough));
            }
            let cycle = Permutation::new(lengths[part], seed.split("mixture part", 0, part as u64));
            parts.push(Self {
                first_sample,
                first_draw,
                draws: end - first_draw,
                cycle,
            });
            first_draw = end;
        }
        Ok(parts)
    }
}

/// One epoch's draws from all parts, shuffled together.
#[derive(Debug)]
pub(crate) struct Mixture {
    parts: Arc<[Part]>,
    /// Where each part's cycle stood when the epoch began.
    turns: Vec<usize>,
    order: Permutation,
}

impl Mixture {
    pub fn new(seed: Seed, epoch: u64, parts: Arc<[Part]>, draws: usize) -> Self {
        let turn = |part: &Part| {
            (u128::from(epoch) * part.draws as u128 % part.cycle.len() as u128) as usize
        };
        Self {
            turns: parts.iter().map(turn).collect(),
            parts,
            order: Permutation::new(draws, seed),
        }
    }

    pub fn fill(&self, start: usize, out: &mut [usize]) {
        self.order.fill(start, out);
        for draw in out {
            let number = self.parts.partition_point(|part| part.first_draw <= *draw) - 1;
            let Part {
                first_sample,
                first_draw,
                cycle,
                ..
            } = &self.parts[number];
            let position = ((*draw - first_draw) % cycle.len() + self.turns[number]) % cycle.len();
            *draw = first_sample + cycle.get(position).expect("inside the cycle");
        }
    }
}
