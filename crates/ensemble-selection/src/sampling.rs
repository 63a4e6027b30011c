//! Random subsets that keep each class's share.

use batchwise_tensor_core::{Permutation, Seed, memory};

use crate::pool::{BLOCK, cut};
use crate::{Error, Pool, Task};

/// `count` of `0..len`, chosen at random, in rising order.
pub(crate) fn choose(len: usize, count: usize, seed: Seed) -> Result<Vec<usize>, Error> {
    let chosen = sorted(shuffled(len, count, seed)?, len);
    Ok(chosen.into_iter().map(|index| index as usize).collect())
}

/// The first `count` of `0..len` in a random order. `len` fits 32 bits.
pub(crate) fn shuffled(len: usize, count: usize, seed: Seed) -> Result<Vec<u32>, Error> {
    let (permutation, mut order) = (Permutation::new(len, seed), Vec::new());
    memory::write_rows(&mut order, [count, 1], 32, |positions, out| {
        let mut block = vec![0; positions.len().min(BLOCK)];
        for positions in cut(positions, BLOCK) {
            permutation.fill(positions.start, &mut block[..positions.len()]);
            out.map(&block[..positions.len()], |&index| index as u32);
        }
        Ok::<(), Error>(())
    })?;
    Ok(order)
}

/// Sorts numbers that are all different and below `len`.
pub(crate) fn sorted(mut numbers: Vec<u32>, len: usize) -> Vec<u32> {
    if numbers.len() < len / 256 {
        numbers.sort_unstable();
        return numbers;
    }
    let mut present = vec![0u64; len.div_ceil(64)];
    for number in numbers.drain(..) {
        present[number as usize / 64] |= 1 << (number % 64);
    }
    for (word, mut bits) in (0..).zip(present) {
        while bits != 0 {
            numbers.push(64 * word + bits.trailing_zeros());
            bits &= bits - 1;
        }
    }
    numbers
}

/// A pool's rows in a random order, but with each class together. Taking evenly spaced ones then
/// gives a stratified sample.
pub(crate) fn stratified(pool: &Pool<'_>, seed: Seed) -> Result<Vec<u32>, Error> {
    let order = shuffled(pool.rows(), pool.rows(), seed)?;
    Ok(match pool.task() {
        Task::Regression => order,
        task => by_class(&order, task.width().max(2), |row| pool.class(row)),
    })
}

/// Sorts every row by its class, which is below `classes`. A class's rows keep their order.
pub(crate) fn by_class(order: &[u32], classes: usize, class: impl Fn(usize) -> usize) -> Vec<u32> {
    let (mut starts, mut total) = (vec![0u32; classes], 0);
    (0..order.len()).for_each(|row| starts[class(row)] += 1);
    for start in &mut starts {
        (*start, total) = (total, total + *start);
    }
    let mut grouped = vec![0; order.len()];
    for rows in order.chunks(BLOCK) {
        // Looking up a block's classes first lets their cache misses overlap.
        let classes: Vec<usize> = rows.iter().map(|&row| class(row as usize)).collect();
        for (&row, class) in rows.iter().zip(classes) {
            grouped[starts[class] as usize] = row;
            starts[class] += 1;
        }
    }
    grouped
}

/// Splits `order` into `count` evenly spaced items and the rest, each in that order.
pub(crate) fn take_evenly(mut order: Vec<u32>, count: usize) -> (Vec<u32>, Vec<u32>) {
    let len = order.len();
    let (mut taken, mut owed) = (Vec::with_capacity(count), len / 2);
    order.retain(|&item| {
        owed += count;
        let is_taken = owed >= len;
        if is_taken {
            owed -= len;
            taken.push(item);
        }
        !is_taken
    });
    (taken, order)
}

/// `floor(len * proportion)` for the proportion as it was typed, and at least 1.
///
/// The product can fall just short, as `100.0 * 0.29` does. But `count / len` rounds to the very
/// float that the same number does when typed as a decimal, so comparing those two is exact.
pub(crate) fn share(len: usize, proportion: f64) -> usize {
    let nearest = (len as f64 * proportion).round() as usize;
    let too_many = nearest as f64 / len as f64 > proportion;
    (nearest - usize::from(too_many)).max(1)
}
