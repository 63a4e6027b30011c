//! What an objective reads of each model, a few rows at a time.

mod sums;
mod true_class;

use std::ops::Range;

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{memory, parallel};

pub(super) use sums::MANY_MODELS;
pub(crate) use sums::{members_of, run};

use crate::pool::{BLOCK, GROUP, Tile, cut};
use crate::{Error, Pool};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Every value or probability.
    Whole,
    /// The probability of each row's class.
    TrueClass,
    /// Every value as it was given, logits too.
    AsGiven,
}

/// Reads the pool where it lies if it can. Otherwise it keeps the first rows ready, as many as
/// there is room for, and works out the others each time. The values are the same either way.
pub(crate) struct Columns<'p, F> {
    pub pool: &'p Pool<'p>,
    layout: Layout,
    /// Whether these are `f64` probabilities from narrower logits, which are kept [folded](fold).
    folds: bool,
    in_place: bool,
    ready_rows: usize,
    ready: Vec<F>,
    ready_folded: Vec<f32>,
}

/// Room for [`Columns::read`].
#[derive(Default)]
pub(crate) struct Reader<F> {
    tile: Tile<F>,
    values: Vec<F>,
    targets: Vec<F>,
    places: Vec<usize>,
}

impl<'p, F: Precision> Columns<'p, F> {
    /// Takes at most `room` bytes, with a blend's sums. `passes` is about how often every model
    /// will be read.
    pub fn new(
        pool: &'p Pool<'p>,
        layout: Layout,
        passes: usize,
        room: usize,
    ) -> Result<Self, Error> {
        let outputs = &pool.outputs;
        let mut columns = Self {
            pool,
            layout,
            folds: size_of::<F>() == 8 && !outputs.is_f64() && outputs.has_logits(),
            in_place: layout != Layout::TrueClass && outputs.is_in_place::<F>(),
            ready_rows: 0,
            ready: Vec::new(),
            ready_folded: Vec::new(),
        };
        let scattered = outputs.merge.is_none() && !outputs.is_contiguous();
        let shrinks = passes > 0 && columns.width() < pool.task().width();
        if columns.in_place || !(passes > 1 || scattered || shrinks) {
            return Ok(columns);
        }
        let element = if columns.folds { 4 } else { size_of::<F>() };
        let fitting = room.saturating_sub(columns.sums_bytes())
            / (outputs.models() * columns.width() * element);
        let rows = fitting.min(pool.rows());
        if columns.folds {
            columns.ready_folded = columns.prepare(rows, |value| fold(value.to_f64()))?;
        } else {
            columns.ready = columns.prepare(rows, |value| value)?;
        }
        columns.ready_rows = rows;
        Ok(columns)
    }

    fn prepare<T: Precision>(
        &self,
        rows: usize,
        store: impl Fn(F) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let (outputs, width, slots) = (&self.pool.outputs, self.width(), self.pool.outputs.slots());
        let mut ready = memory::zeros::<T>(&[slots.len(), rows, width])?;
        let [group, step] = outputs.tile_shape();
        let (group, step) = (
            group.max(GROUP).min(slots.len()),
            step * outputs.task.width() / width,
        );
        let pays = parallel::pays(rows, slots.len() * outputs.row_cost());
        let part = if pays {
            ((4 << 20) / (group * outputs.row_cost())).min(rows / 2)
        } else {
            rows
        }
        .max(1);
        let mut tasks = Vec::new();
        for (slots, ready) in slots
            .chunks(group)
            .zip(ready.chunks_mut(group * rows.max(1) * width))
        {
            let mut models: Vec<_> = ready
                .chunks_mut(rows * width)
                .map(|model| model.chunks_mut(part * width))
                .collect();
            for rows in cut(0..rows, part) {
                let outs: Vec<&mut [T]> = models.iter_mut().filter_map(Iterator::next).collect();
                tasks.push((slots, rows, outs));
            }
        }
        run(tasks, pays, |(slots, part, mut outs)| {
            let mut reader = Reader::default();
            for rows in cut(part.clone(), step) {
                let start = (rows.start - part.start) * width;
                for (out, values) in outs.iter_mut().zip(self.work_out(slots, rows, &mut reader)) {
                    vectorize(
                        #[inline(always)]
                        || {
                            for (out, &value) in out[start..].iter_mut().zip(values) {
                                *out = store(value);
                            }
                        },
                    );
                }
            }
        });
        Ok(ready)
    }

    /// The number of values in a row.
    pub fn width(&self) -> usize {
        if self.layout == Layout::TrueClass {
            1
        } else {
            self.pool.task().width()
        }
    }

    /// The number of values that one model has.
    pub fn len(&self) -> usize {
        self.pool.rows() * self.width()
    }

    pub fn blocks(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<F> {
        cut(rows, self.block_rows())
    }

    fn block_rows(&self) -> usize {
        (BLOCK / self.width()).max(1)
    }

    /// Each slot's values for some rows, of which there is at least one.
    pub fn read<'s>(
        &'s self,
        slots: &[usize],
        rows: Range<usize>,
        reader: &'s mut Reader<F>,
    ) -> Vec<&'s [F]> {
        if rows.end > self.ready_rows {
            return self.work_out(slots, rows, reader);
        }
        let len = rows.len() * self.width();
        let starts = slots
            .iter()
            .map(|slot| (slot * self.ready_rows + rows.start) * self.width());
        if !self.folds {
            return starts
                .map(|start| &self.ready[start..start + len])
                .collect();
        }
        reader.values.resize(slots.len() * len, F::ZERO);
        for (out, start) in reader.values.chunks_mut(len).zip(starts) {
            vectorize(
                #[inline(always)]
                || {
                    for (out, &folded) in out.iter_mut().zip(&self.ready_folded[start..]) {
                        *out = F::from_f64(unfold(folded));
                    }
                },
            );
        }
        reader.values.chunks(len).collect()
    }

    /// What `work` makes of the slots' values, which are read a few at a time unless they are ready.
    pub fn map(
        &self,
        slots: &[usize],
        rows: Range<usize>,
        reader: &mut Reader<F>,
        mut work: impl FnMut(&[&[F]]) -> Vec<f64>,
    ) -> Vec<f64> {
        if self.in_place || (rows.end <= self.ready_rows && !self.folds) {
            return work(&self.read(slots, rows, reader));
        }
        let groups = slots.chunks(GROUP);
        groups
            .flat_map(|slots| work(&self.read(slots, rows.clone(), reader)))
            .collect()
    }

    fn work_out<'s>(
        &'s self,
        slots: &[usize],
        rows: Range<usize>,
        reader: &'s mut Reader<F>,
    ) -> Vec<&'s [F]> {
        let (outputs, len) = (&self.pool.outputs, rows.len() * self.width());
        match self.layout {
            Layout::AsGiven => return outputs.given(slots, rows, &mut reader.tile),
            Layout::Whole if !self.folds => return outputs.read(slots, rows, &mut reader.tile),
            _ => reader.values.resize(slots.len() * len, F::ZERO),
        }
        if self.folds {
            let columns = outputs.read(slots, rows, &mut reader.tile);
            for (out, values) in reader.values.chunks_mut(len).zip(columns) {
                vectorize(
                    #[inline(always)]
                    || {
                        for (out, value) in out.iter_mut().zip(values) {
                            *out = F::from_f64(unfold(fold(value.to_f64())));
                        }
                    },
                );
            }
        } else if outputs.task.width() == 1 {
            self.binary_true_class(slots, rows, reader);
        } else {
            self.true_class(slots, rows, reader);
        }
        reader.values.chunks(len).collect()
    }
}

/// A probability in 32 bits, with as many digits near 1 as near 0: itself, or minus what it lacks
/// of 1.
#[inline(always)]
fn fold(probability: f64) -> f32 {
    (if probability > 0.5 {
        -(1.0 - probability)
    } else {
        probability
    }) as f32
}

#[inline(always)]
fn unfold(folded: f32) -> f64 {
    f64::from(folded)
        + f64::from(if folded.is_sign_negative() {
            1.0f32
        } else {
            0.0
        })
}
