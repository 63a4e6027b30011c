//! The probability that each model gives a row's own class.

use std::ops::Range;

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::simd::vectorize;

use super::{Columns, Reader};
use crate::pool::cut;

impl<F: Precision> Columns<'_, F> {
    pub(super) fn binary_true_class(
        &self,
        slots: &[usize],
        rows: Range<usize>,
        reader: &mut Reader<F>,
    ) {
        let (outputs, len) = (&self.pool.outputs, rows.len());
        self.pool.targets.read(rows.clone(), &mut reader.targets);
        // Converted one at a time, a model is still in the nearest cache when it is used.
        let group = if outputs.is_contiguous() {
            1
        } else {
            slots.len()
        };
        for (slots, outs) in slots
            .chunks(group)
            .zip(reader.values.chunks_mut(group * len))
        {
            // Negating a logit loses nothing, as taking its probability from 1 would.
            let (columns, pivot) = if outputs.has_logits() {
                (
                    outputs.given(slots, rows.clone(), &mut reader.tile),
                    F::ZERO,
                )
            } else {
                (outputs.read(slots, rows.clone(), &mut reader.tile), F::ONE)
            };
            for (out, values) in outs.chunks_mut(len).zip(columns) {
                turn_negatives(out, values, &reader.targets, pivot);
                if outputs.has_logits() {
                    F::to_probabilities(out, 1);
                }
            }
        }
    }

    pub(super) fn true_class(&self, slots: &[usize], rows: Range<usize>, reader: &mut Reader<F>) {
        let (outputs, width) = (&self.pool.outputs, self.pool.task().width());
        let [group, step] = outputs.tile_shape();
        reader.places.clear();
        reader
            .places
            .extend(rows.clone().map(|row| row * width + self.pool.class(row)));
        for (slots, outs) in slots
            .chunks(group)
            .zip(reader.values.chunks_mut(group * rows.len()))
        {
            for block in cut(rows.clone(), step) {
                let (first, within) = (
                    block.start * width,
                    block.start - rows.start..block.end - rows.start,
                );
                let columns = outputs.read(slots, block, &mut reader.tile);
                for (out, values) in outs.chunks_mut(rows.len()).zip(columns) {
                    for (out, place) in out[within.clone()]
                        .iter_mut()
                        .zip(&reader.places[within.clone()])
                    {
                        *out = values[place - first];
                    }
                }
            }
        }
    }
}

/// Writes each value, or `pivot` less it in a row of class 0.
fn turn_negatives<F: Precision>(out: &mut [F], values: &[F], classes: &[F], pivot: F) {
    vectorize(
        #[inline(always)]
        move || {
            for ((out, &value), &class) in out.iter_mut().zip(values).zip(classes) {
                *out = if class == F::ZERO {
                    pivot - value
                } else {
                    value
                };
            }
        },
    );
}
