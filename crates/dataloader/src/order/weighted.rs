//! Drawing samples by weight.

use batchwise_tensor_core::{Seed, parallel};

use crate::Error;

/// The index and weight of each entry that can be drawn. The largest weight becomes 1, so that no
/// sum overflows.
pub(crate) fn positive(weights: &[f64]) -> Result<Vec<(usize, f64)>, Error> {
    if let Some(index) = weights
        .iter()
        .position(|weight| !(0.0..f64::INFINITY).contains(weight))
    {
        return Err(Error::option(
            format_args!("weight {index}"),
            weights[index],
            "finite and not negative",
        ));
    }
    let largest = weights.iter().copied().fold(0.0, f64::max);
    if largest == 0.0 {
        return Err(Error::option("the sum of the weights", 0, "above 0"));
    }
    let drawable = weights
        .iter()
        .enumerate()
        .filter(|&(_, &weight)| weight > 0.0);
    Ok(drawable
        .map(|(index, weight)| (index, weight / largest))
        .collect())
}

/// Walker's alias table: equally likely cells, each shared by at most two samples.
#[derive(Debug)]
pub(crate) struct Aliases(Vec<Cell>);

#[derive(Debug)]
struct Cell {
    /// The part of the cell that belongs to the first sample.
    share: f64,
    samples: [usize; 2],
}

impl Aliases {
    pub fn new(weights: &[(usize, f64)]) -> Self {
        let scale = weights.len() as f64 / weights.iter().map(|&(_, weight)| weight).sum::<f64>();
        let cell = |&(index, weight): &(usize, f64)| Cell {
            share: weight * scale,
            samples: [index; 2],
        };
        let mut cells: Vec<Cell> = weights.iter().map(cell).collect();
        let (mut short, mut long): (Vec<usize>, Vec<usize>) =
            (0..cells.len()).partition(|&cell| cells[cell].share < 1.0);
        while let (Some(taker), Some(&giver)) = (short.pop(), long.last()) {
            cells[taker].samples[1] = cells[giver].samples[0];
            cells[giver].share -= 1.0 - cells[taker].share;
            if cells[giver].share < 1.0 {
                short.extend(long.pop());
            }
        }
        Self(cells)
    }

    pub fn fill(&self, seed: Seed, start: usize, out: &mut [usize]) {
        for (slot, out) in out.iter_mut().enumerate() {
            // The whole part of a random multiple picks the cell, and its fraction the sample.
            let point = u128::from(seed.mix((start + slot) as u64).value()) * self.0.len() as u128;
            let cell = &self.0[(point >> 64) as usize];
            *out = cell.samples[usize::from(fraction(point as u64) >= cell.share)];
        }
    }
}

/// `draws` different samples. Each waits an exponential time at the rate of its weight, and the
/// first to arrive are drawn (Efraimidis and Spirakis).
pub(crate) fn distinct(seed: Seed, weights: &[(usize, f64)], draws: usize) -> Vec<usize> {
    let arrival = |&(index, weight): &(usize, f64)| {
        // The system's `ln` may round differently from one machine to the next.
        let wait = -libm::log(1.0 - fraction(seed.mix(index as u64).value())) / weight;
        u128::from(wait.abs().to_bits()) << 64 | index as u128
    };
    let mut arrivals: Vec<u128> = weights.iter().map(arrival).collect();
    if draws < arrivals.len() {
        arrivals.select_nth_unstable(draws);
        arrivals.truncate(draws);
    }
    parallel::sort_by(&mut arrivals, u128::cmp);
    arrivals
        .into_iter()
        .map(|arrival| arrival as usize)
        .collect()
}

/// Random bits as a number in `[0, 1)`.
fn fraction(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 53) as f64
}
