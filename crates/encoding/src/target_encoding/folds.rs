//! Cross-fitting: each fold of rows is encoded from the others.

use batchwise_tensor_core::{Element, Float, Permutation, Ragged, Seed, memory, parallel};
use ndarray::ArrayView1;

use super::totals::{Options, ROW_COST, Totals};
use crate::Error;
use crate::error::ensure;
use crate::input::BLOCK;

/// The rows of each fold, rising. No fold is empty.
pub(super) struct Folds(Ragged<usize>);

impl Folds {
    /// Five folds of one size, as near as can be.
    pub fn random(rows: usize, seed: u64) -> Result<Self, Error> {
        let order = Permutation::new(rows, Seed::new(seed).split("target folds", 0, 0));
        let mut folds = Vec::new();
        memory::write_rows(&mut folds, [rows, 1], 48, |rows, out| {
            let mut places = [0; BLOCK];
            for block in crate::input::blocks(rows) {
                order.fill(block.start, &mut places[..block.len()]);
                out.map(&places[..block.len()], |place| (place % 5) as u8);
            }
            Ok::<(), Error>(())
        })?;
        Self::counted(&folds, 5)
    }

    pub fn given(folds: &[usize]) -> Result<Self, Error> {
        let last = folds.iter().copied().max().unwrap_or(0);
        if last < folds.len() {
            return Self::counted(folds, last + 1);
        }
        let mut names = folds.to_vec();
        names.sort_unstable();
        names.dedup();
        let ranks = folds
            .iter()
            .map(|fold| names.partition_point(|name| name < fold));
        Self::counted(&Vec::from_iter(ranks), names.len())
    }

    fn counted<F: Copy + Into<usize>>(folds: &[F], count: usize) -> Result<Self, Error> {
        let mut next = vec![0; count];
        folds.iter().for_each(|&fold| next[fold.into()] += 1);
        let mut offsets = vec![0];
        for next in next.iter_mut().filter(|size| **size > 0) {
            let start = offsets[offsets.len() - 1];
            offsets.push(start + std::mem::replace(next, start));
        }
        ensure!(
            offsets.len() != 2,
            "cross-fitting needs rows in at least two folds"
        );
        let (mut rows, mut places) = (memory::zeros(&[folds.len()])?, [0; BLOCK]);
        for (first, folds) in (0..).step_by(BLOCK).zip(folds.chunks(BLOCK)) {
            // A store to a place that was only just loaded would hold up the loads after it.
            for (place, &fold) in places.iter_mut().zip(folds) {
                *place = next[fold.into()];
                next[fold.into()] += 1;
            }
            (first..)
                .zip(&places[..folds.len()])
                .for_each(|(row, &place)| rows[place] = row);
        }
        Ok(Self(Ragged::from_parts(rows, offsets)?))
    }

    /// The outputs of one column, fold after fold. `groups` has the group of each row in `totals`,
    /// which count them all, as does the one group of `overall`.
    pub fn encode<T: Float>(
        &self,
        options: &Options,
        [totals, overall]: [&Totals; 2],
        groups: &[u32],
        targets: ArrayView1<'_, impl Element>,
    ) -> Result<Vec<T>, Error> {
        let (kind, outputs) = (options.target, options.target.outputs());
        let mut encoded = memory::zeros::<T>(&[groups.len(), outputs])?;
        let cost = groups.len() / self.0.len().max(1) * ROW_COST;
        let step = parallel::chunk_len(self.0.len(), cost);
        let mut rest = &mut encoded[..];
        let tasks = (0..self.0.len()).step_by(step).map(|first| {
            let folds = first..self.0.len().min(first + step);
            let rows = self.0.offsets()[folds.end] - self.0.offsets()[first];
            (
                folds,
                rest.split_off_mut(..rows * outputs)
                    .expect("each row is in one fold"),
            )
        });
        let done = parallel::map(tasks, |(folds, mut out)| {
            // A fold numbers the groups that it has, so that its cost is that of its rows.
            let mut places = vec![u32::MAX; totals.groups()];
            let (mut present, mut own, mut table) = (Vec::new(), Totals::default(), Vec::new());
            for rows in folds.map(|fold| &self.0[fold]) {
                let mut local = Vec::from_iter(rows.iter().map(|&row| groups[row]));
                for group in &mut local {
                    let place = &mut places[*group as usize];
                    if *place == u32::MAX {
                        *place = present.len() as u32;
                        present.push(*group as usize);
                    }
                    *group = *place;
                }
                own.grow(kind, 0);
                own.reserve(kind, present.len())?;
                own.grow(kind, present.len());
                own.add_rows(kind, &local, |at| targets[rows[at]].to_f64());
                let mut others = overall.clone();
                (0..present.len()).for_each(|place| others.absorb(kind, 0, &own, place, true));
                let priors = options.priors(&others);
                table.clear();
                for (place, &group) in present.iter().enumerate() {
                    totals.prefetch(*present.get(place + 8).unwrap_or(&0));
                    own.complement(kind, place, totals, group);
                    table.extend(options.encode(&own, place, &priors).map(T::from_f64));
                }
                let out = out
                    .split_off_mut(..rows.len() * outputs)
                    .expect("it has these rows");
                for (out, &place) in out.chunks_exact_mut(outputs).zip(&local) {
                    copy(&table[place as usize * outputs..], out);
                }
                present.drain(..).for_each(|group| places[group] = u32::MAX);
            }
            Ok::<(), Error>(())
        });
        done.into_iter().try_for_each(|done| done)?;
        Ok(encoded)
    }

    /// Joins what [`Self::encode`] gave for each column, with the rows back in their order.
    pub fn join<T: Float>(&self, columns: &[Vec<T>], outputs: usize) -> Result<Vec<T>, Error> {
        let (shape, mut values) = ([self.0.values().len(), columns.len() * outputs], Vec::new());
        // Each block looks for its rows in every fold.
        let step = BLOCK * self.0.len().max(1);
        memory::write_rows(&mut values, shape, 32 * shape[1], |rows, out| {
            for first in rows.clone().step_by(step) {
                let end = rows.end.min(first + step);
                let out = out.fill((end - first) * shape[1], T::ZERO);
                for (fold, start) in self.0.rows().zip(self.0.offsets()) {
                    let [from, to] =
                        [first, end].map(|bound| fold.partition_point(|&row| row < bound));
                    for (column, encoded) in columns.iter().enumerate() {
                        let encoded = encoded[(start + from) * outputs..].chunks_exact(outputs);
                        for (row, encoded) in fold[from..to].iter().zip(encoded) {
                            copy(
                                encoded,
                                &mut out[(row - first) * shape[1] + column * outputs..][..outputs],
                            );
                        }
                    }
                }
            }
            Ok::<(), Error>(())
        })?;
        Ok(values)
    }
}

/// Fills `out` from the start of `values`. Most have one value, which is not worth a call.
#[inline(always)]
fn copy<T: Copy>(values: &[T], out: &mut [T]) {
    match out {
        [only] => *only = values[0],
        _ => out.copy_from_slice(&values[..out.len()]),
    }
}
