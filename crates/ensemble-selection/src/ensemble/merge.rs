//! Merging the members' predictions, a few rows at a time.

use std::ops::Range;

use batchwise_tensor_core::kernels::blend::{Precision, SMALLEST_PROBABILITY};
use batchwise_tensor_core::kernels::math::{self, Function};
use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{Float, Kind, memory};

use crate::pool::{BLOCK, Outputs, Tile, cut};
use crate::{Combiner, Error, Task};

/// Values of all members that are merged together, so that they stay in the second cache.
const TOGETHER: usize = 3 << 14;
/// Members this short are checked in one copy, which is quicker than a call for each.
const SHORT: usize = 32;

/// How all the models of an [`Outputs`] become one.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Merge {
    pub combiner: Combiner,
    pub weights: Vec<f64>,
}

#[derive(Debug, Default)]
pub(crate) struct MergeBuffers<F> {
    tile: Tile<F>,
    slots: Vec<usize>,
    merged: Vec<f64>,
    values: Vec<F>,
    classes: Vec<i64>,
}

/// Why [`Merge::write`] stopped: for an error, or else for an invalid prediction.
struct Stopped(Option<Error>);

impl From<batchwise_tensor_core::Error> for Stopped {
    fn from(error: batchwise_tensor_core::Error) -> Self {
        Self(Some(error.into()))
    }
}

impl Merge {
    /// Replaces `out` with the merged predictions. If asked to `check`, it gives `false` for an
    /// invalid one, and leaves `out` empty.
    pub fn write<T: Float>(
        &self,
        members: &Outputs<'_>,
        check: bool,
        out: &mut Vec<T>,
    ) -> Result<bool, Error> {
        if const { size_of::<T>() == 8 } {
            self.write_as::<f64, T>(members, check, out)
        } else {
            self.write_as::<f32, T>(members, check, out)
        }
    }

    /// As [`Self::write`], reading the members as `F`.
    pub fn write_as<F: Precision, T: Float>(
        &self,
        members: &Outputs<'_>,
        check: bool,
        out: &mut Vec<T>,
    ) -> Result<bool, Error> {
        let effort = if matches!(self.combiner, Combiner::Median | Combiner::GeometricMean) {
            4
        } else {
            1
        };
        let cost = self.weights.len() * members.row_cost() * effort;
        let shape = [members.rows, members.task.width()];
        let written = memory::write_rows(out, shape, cost, |rows, out| {
            let mut buffers = MergeBuffers::default();
            for rows in self.blocks(members, rows) {
                if !self.block::<F>(members, rows, check, &mut buffers) {
                    return Err(Stopped(None));
                }
                vectorize(
                    #[inline(always)]
                    || out.map(&buffers.merged, |&value| T::from_f64(value)),
                );
            }
            Ok(())
        });
        match written {
            Err(Stopped(Some(error))) => Err(error),
            written => Ok(written.is_ok()),
        }
    }

    /// Replaces `out` with some merged rows.
    pub fn read<F: Precision>(
        &self,
        members: &Outputs<'_>,
        rows: Range<usize>,
        buffers: &mut MergeBuffers<F>,
        out: &mut Vec<F>,
    ) {
        out.clear();
        for rows in self.blocks(members, rows) {
            self.block(members, rows, false, buffers);
            out.extend(buffers.merged.iter().map(|&value| F::from_f64(value)));
        }
    }

    fn blocks(
        &self,
        members: &Outputs<'_>,
        rows: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let values = (TOGETHER / self.weights.len()).clamp(BLOCK / 4, BLOCK);
        cut(rows, (values / members.task.width()).max(1))
    }

    /// Merges some rows into `buffers.merged`. Gives `false` if asked to `check` invalid ones.
    fn block<F: Precision>(
        &self,
        members: &Outputs<'_>,
        rows: Range<usize>,
        check: bool,
        buffers: &mut MergeBuffers<F>,
    ) -> bool {
        let MergeBuffers {
            tile,
            slots,
            merged,
            values,
            classes,
        } = buffers;
        let (task, len) = (members.task, rows.len() * members.task.width());
        slots.extend(slots.len()..self.weights.len());
        let is_valid = |values: &[F]| {
            let negative = || F::first_outside(values, 0.0, f64::INFINITY).is_some();
            !check
                || (members.is_valid(values)
                    && !(self.combiner.refuses_negatives(task) && negative()))
        };
        merged.clear();
        merged.resize(len, 0.0);
        if members.kind == Kind::Logits || len <= SHORT {
            let all = members.copy(slots, rows, tile);
            if !is_valid(all) {
                return false;
            }
            if members.kind == Kind::Logits {
                F::to_probabilities(all, task.width());
            }
            self.combine(
                task,
                &all.chunks(len).collect::<Vec<_>>(),
                merged,
                values,
                classes,
            );
            return true;
        }
        // Merging goes first, since it has enough to do while memory arrives.
        let columns = members.given(slots, rows, tile);
        self.combine(task, &columns, merged, values, classes);
        columns.into_iter().all(is_valid)
    }

    /// `merged` starts as zeros. Invalid predictions give meaningless results.
    fn combine<F: Precision>(
        &self,
        task: Task,
        columns: &[&[F]],
        merged: &mut [f64],
        values: &mut Vec<F>,
        classes: &mut Vec<i64>,
    ) {
        // The weights are added up in the order of the terms, so a mean of ones is exactly 1.
        let (weights, total) = (&self.weights[..], self.weights.iter().sum());
        match self.combiner {
            Combiner::Mean => {
                F::add_columns(merged, columns, weights);
                divide(merged, total);
            }
            Combiner::Vote | Combiner::WeightedVote => {
                let weighted = self.combiner == Combiner::WeightedVote;
                for (column, &weight) in columns.iter().zip(weights) {
                    vote(
                        task,
                        column,
                        if weighted { weight } else { 1.0 },
                        merged,
                        classes,
                    );
                }
                divide(
                    merged,
                    if weighted {
                        total
                    } else {
                        weights.len() as f64
                    },
                );
            }
            Combiner::GeometricMean => {
                for (column, &weight) in columns.iter().zip(weights) {
                    logarithms(task, column, values);
                    F::add_scaled(merged, values, weight / total);
                }
                match task {
                    Task::Regression => math::apply(Function::Exp, merged),
                    _ => f64::to_probabilities(merged, task.width()),
                }
            }
            Combiner::Median => {
                F::medians(merged, columns, weights);
                normalize(merged, task.width());
            }
            Combiner::Min | Combiner::Max => {
                match self.combiner {
                    Combiner::Min => extremes(columns, values, F::lt),
                    _ => extremes(columns, values, F::gt),
                }
                F::add_scaled(merged, values, 1.0);
                normalize(merged, task.width());
            }
        }
    }
}

fn divide(sums: &mut [f64], total: f64) {
    if total != 1.0 {
        vectorize(
            #[inline(always)]
            move || sums.iter_mut().for_each(|sum| *sum /= total),
        );
    }
}

/// Makes each row of several classes sum to 1.
fn normalize(values: &mut [f64], width: usize) {
    if width == 1 {
        return;
    }
    for row in values.chunks_exact_mut(width) {
        match row.iter().sum() {
            0.0 => row.fill(1.0 / width as f64),
            total => row.iter_mut().for_each(|value| *value /= total),
        }
    }
}

fn vote<F: Precision>(
    task: Task,
    column: &[F],
    weight: f64,
    votes: &mut [f64],
    classes: &mut Vec<i64>,
) {
    if task == Task::Binary {
        return vectorize(
            #[inline(always)]
            move || {
                for (votes, chance) in votes.iter_mut().zip(column) {
                    *votes += if chance.to_f64() > 0.5 { weight } else { 0.0 };
                }
            },
        );
    }
    task.classes(column, classes);
    for (votes, &class) in votes.chunks_exact_mut(task.width()).zip(&*classes) {
        votes[class as usize] += weight;
    }
}

/// The logarithm of each quantity, of each clipped probability, or of a binary one's odds.
fn logarithms<F: Precision>(task: Task, column: &[F], out: &mut Vec<F>) {
    out.resize(column.len(), F::ZERO);
    let floor = F::from_f64(if task == Task::Regression {
        0.0
    } else {
        SMALLEST_PROBABILITY
    });
    let (clip, terms) = (
        move |value: F| if value < floor { floor } else { value },
        out.iter_mut().zip(column),
    );
    vectorize(
        #[inline(always)]
        move || match task {
            Task::Binary => {
                terms.for_each(|(out, &value)| *out = clip(value) / clip(F::ONE - value))
            }
            _ => terms.for_each(|(out, &value)| *out = clip(value)),
        },
    );
    F::to_logarithms(out);
}

/// The value at each position that `beats` the others.
fn extremes<F: Precision>(columns: &[&[F]], out: &mut Vec<F>, beats: impl Fn(&F, &F) -> bool) {
    out.clear();
    out.extend_from_slice(columns[0]);
    let better = |x: F, y: F| if beats(&y, &x) { y } else { x };
    // Four members at a time keep more of memory on its way.
    for group in columns[1..].chunks(4) {
        let [a, b, c, d] = [0, 1, 2, 3].map(|at: usize| group[at.min(group.len() - 1)]);
        let terms = out.iter_mut().zip(a).zip(b).zip(c).zip(d);
        vectorize(
            #[inline(always)]
            || {
                for ((((out, &a), &b), &c), &d) in terms {
                    *out = better(better(better(a, b), better(c, d)), *out);
                }
            },
        );
    }
}
