//! Random subsets that keep each class's share.

use batchwise_tensor_core::{Permutation, Seed, memory};

use crate::{Error, Pool, Task};

/// `count` of `0..len`, chosen at random, in rising order.
pub(crate) fn choose(len: usize, count: usize, seed: Seed) -> Result<Vec<usize>, Error> {
    let mut chosen = shuffled(len, count, seed)?;
    chosen.sort_unstable();
    Ok(chosen)
}

/// The first `count` of `0..len` in a random order.
pub(crate) fn shuffled(len: usize, count: usize, seed: Seed) -> Result<Vec<usize>, Error> {
    let mut order = memory::zeros(&[count])?;
    Permutation::new(len, seed).fill(0, &mut order);
    Ok(order)
}

/// A pool's rows in a random order, but with each class together. Taking evenly spaced ones then
/// gives a stratified sample.
pub(crate) fn stratified(pool: &Pool<'_>, seed: Seed) -> Result<Vec<usize>, Error> {
    let mut order = shuffled(pool.rows(), pool.rows(), seed)?;
    if pool.task() != Task::Regression {
        order.sort_by_key(|&row| pool.class(row));
    }
    Ok(order)
}

/// Splits `order` into `count` evenly spaced items and the rest, each in that order.
pub(crate) fn take_evenly(mut order: Vec<usize>, count: usize) -> (Vec<usize>, Vec<usize>) {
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
