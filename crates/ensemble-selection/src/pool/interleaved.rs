//! Reading a stacked array in which the models lie side by side, as the transpose of a table with
//! one column a model has them. Read alone, a model would use little of each cache line.

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::{AnyView, Float};
use ndarray::{ArrayView, ArrayView1, Dimension};

/// The memory of such an array.
#[derive(Debug, Clone)]
pub struct Interleaved<'a> {
    pub(crate) memory: AnyView<'a>,
    models: usize,
    /// Of the models, the rows and the classes.
    strides: [usize; 3],
    /// Each slot's place on the first axis.
    places: Vec<usize>,
}

impl<'a> Interleaved<'a> {
    /// `None` for any other layout.
    pub(crate) fn new<F: Float, D: Dimension>(stacked: &ArrayView<'a, F, D>) -> Option<Self> {
        let stride = |axis: usize| usize::try_from(*stacked.strides().get(axis).unwrap_or(&0)).ok();
        let strides @ [model, row, class] = [stride(0)?, stride(1)?, stride(2)?];
        let side_by_side = model == 1 || (class == 1 && model < row);
        if !side_by_side || row < 2 || stacked.ndim() > 3 || stacked.is_standard_layout() {
            return None;
        }
        Some(Self {
            memory: AnyView::new(ArrayView1::from(stacked.to_slice_memory_order()?)),
            models: stacked.shape()[0],
            strides,
            places: (0..stacked.shape()[0]).collect(),
        })
    }

    pub(crate) fn with_models(mut self, slots: &[usize]) -> Self {
        self.places = super::pick(&self.places, slots);
        self
    }

    /// Writes each slot's values for `rows`, one slot after another. `None` if the elements are
    /// not `F`.
    pub(crate) fn copy<F: Precision>(
        &self,
        slots: &[usize],
        rows: impl ExactSizeIterator<Item = usize>,
        width: usize,
        out: &mut [F],
    ) -> Option<()> {
        let (memory, len) = (self.memory.as_slice::<F>()?, rows.len() * width);
        let [model_stride, row_stride, class_stride] = self.strides;
        if model_stride != 1 {
            for (at, row) in rows.enumerate() {
                for (&slot, out) in slots.iter().zip(out.chunks_exact_mut(len)) {
                    let start = row * row_stride + self.places[slot] * model_stride;
                    out[at * width..][..width].copy_from_slice(&memory[start..start + width]);
                }
            }
            return Some(());
        }
        let line = |start: usize| &memory[start..start + self.models];
        let mut lines = Vec::with_capacity(len);
        if width == 1 {
            lines.extend(rows.map(|row| line(row * row_stride)));
        } else {
            for start in rows.map(|row| row * row_stride) {
                lines.extend((0..width).map(|class| line(start + class * class_stride)));
            }
        }
        let mut done = 0;
        for run in slots.chunk_by(|&a, &b| self.places[a] + 1 == self.places[b]) {
            let places = self.places[run[0]]..self.places[run[0]] + run.len();
            F::transpose(&lines, places, &mut out[done * len..], len);
            done += run.len();
        }
        Some(())
    }
}
