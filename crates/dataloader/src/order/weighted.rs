//! Drawing samples by weight.

use std::slice;

use batchwise_tensor_core::{Seed, memory, parallel};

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
    let mut drawable = memory::with_capacity(&[weights.len()])?;
    let entries = weights
        .iter()
        .enumerate()
        .filter(|&(_, &weight)| weight > 0.0);
    drawable.extend(entries.map(|(index, weight)| (index, weight / largest)));
    Ok(drawable)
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
    pub fn new(weights: &[(usize, f64)]) -> Result<Self, Error> {
        let scale = weights.len() as f64 / weights.iter().map(|&(_, weight)| weight).sum::<f64>();
        let cell = |&(index, weight): &(usize, f64)| Cell {
            share: weight * scale,
            samples: [index; 2],
        };
        let mut cells = memory::with_capacity(&[weights.len()])?;
        cells.extend(weights.iter().map(cell));
        let (mut short, mut long): (Vec<usize>, Vec<usize>) =
            (0..cells.len()).partition(|&cell| cells[cell].share < 1.0);
        while let (Some(taker), Some(&giver)) = (short.pop(), long.last()) {
            cells[taker].samples[1] = cells[giver].samples[0];
            cells[giver].share -= 1.0 - cells[taker].share;
            if cells[giver].share < 1.0 {
                short.extend(long.pop());
            }
        }
        Ok(Self(cells))
    }

    pub fn fill(&self, seed: Seed, start: usize, out: &mut [usize]) {
        // The whole part of a random multiple picks the cell, and its fraction the sample.
        let draw = |slot: usize| {
            let point = u128::from(seed.mix((start + slot) as u64).value()) * self.0.len() as u128;
            (&self.0[(point >> 64) as usize], fraction(point as u64))
        };
        let warm = |(cell, _)| memory::prefetch_start(slice::from_ref(cell));
        for ((cell, part), out) in memory::look_ahead((0..out.len()).map(draw), warm).zip(out) {
            *out = cell.samples[usize::from(part >= cell.share)];
        }
    }
}

/// `draws` different samples. Each waits an exponential time at the rate of its weight, and the
/// first to arrive are drawn (Efraimidis and Spirakis).
pub(crate) fn distinct(
    seed: Seed,
    weights: &[(usize, f64)],
    draws: usize,
) -> Result<Vec<usize>, Error> {
    // An arrival is one word: the time, with the index in place of its last bits.
    let last = weights.last().map_or(0, |&(index, _)| index as u64);
    let index_bits = (last + 1).next_power_of_two() - 1;
    let arrival = |&(index, weight): &(usize, f64)| {
        // The system's `ln` may round differently from one machine to the next.
        let wait = -libm::log(1.0 - fraction(seed.mix(index as u64).value())) / weight;
        wait.abs().to_bits() & !index_bits | index as u64
    };
    let mut arrivals = Vec::new();
    memory::write_rows(&mut arrivals, [weights.len(), 1], 256, |rows, out| {
        out.map(&weights[rows], arrival);
        Ok::<(), Error>(())
    })?;
    if draws < arrivals.len() {
        arrivals.select_nth_unstable(draws);
        arrivals.truncate(draws);
        arrivals.shrink_to_fit();
    }
    parallel::sort_by(&mut arrivals, u64::cmp);
    Ok(arrivals
        .into_iter()
        .map(|arrival| (arrival & index_bits) as usize)
        .collect())
}

/// Random bits as a number in `[0, 1)`.
fn fraction(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 53) as f64
}
