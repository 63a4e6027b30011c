use std::cmp::Reverse;
use std::ops::Range;

use batchwise_tensor_core::{Ragged, Rng, memory};

use crate::Error;

/// Row indices, the longest row first. Rows of one length keep their input order.
#[derive(Debug, Clone)]
pub(crate) struct ByLength {
    pub rows: Vec<usize>,
    /// Each length that occurs, and where its rows are in `rows`.
    pub runs: Vec<(usize, Range<usize>)>,
}

impl ByLength {
    /// `longest` is at least the greatest of `lengths`.
    pub fn new(lengths: &[usize], longest: usize) -> Result<Self, Error> {
        let (mut rows, mut runs) = (memory::zeros(&[lengths.len()])?, Vec::new());
        let mut end = 0;
        let mut push_run = |length, count| {
            runs.push((length, end..end + count));
            end += count;
            end - count
        };
        // A counting sort, unless its table would cost more than comparing does.
        if longest / 16 <= lengths.len() {
            let mut next: Vec<usize> = memory::zeros(&[longest + 1])?;
            lengths.iter().for_each(|&length| next[length] += 1);
            for (length, next) in next.iter_mut().enumerate().rev().filter(|slot| *slot.1 > 0) {
                *next = push_run(length, *next);
            }
            // A store to a place that was only just loaded would hold up the loads after it.
            let mut places = [0; 256];
            for (first, lengths) in (0..).step_by(256).zip(lengths.chunks(256)) {
                for (place, &length) in places.iter_mut().zip(lengths) {
                    *place = next[length];
                    next[length] += 1;
                    memory::prefetch(&rows, *place);
                }
                (first..)
                    .zip(&places[..lengths.len()])
                    .for_each(|(row, &place)| rows[place] = row);
            }
        } else {
            let mut keyed = Vec::from_iter(lengths.iter().copied().map(Reverse).zip(0..));
            keyed.sort_unstable();
            rows.iter_mut()
                .zip(&keyed)
                .for_each(|(row, key)| *row = key.1);
            for run in keyed.chunk_by(|a, b| a.0 == b.0) {
                push_run(run[0].0.0, run.len());
            }
        }
        Ok(Self { rows, runs })
    }

    /// Puts the rows of each length in a random order.
    pub fn shuffle_ties(&mut self, rng: &mut Rng) {
        for (_, run) in &self.runs {
            rng.shuffle(&mut self.rows[run.clone()]);
        }
    }
}

/// The rows of `groups` in a random order.
pub(crate) fn shuffle_groups(
    groups: &Ragged<usize>,
    rng: &mut Rng,
) -> Result<Ragged<usize>, Error> {
    let mut order = Vec::from_iter(groups.rows());
    rng.shuffle(&mut order);
    let mut values = memory::with_capacity(&[groups.values().len()])?;
    let ends = order.iter().enumerate().map(|(place, group)| {
        memory::prefetch(order.get(place + 8).unwrap_or(group), 0);
        values.extend_from_slice(group);
        values.len()
    });
    let offsets = [0].into_iter().chain(ends).collect();
    Ok(Ragged::from_parts(values, offsets)?)
}
