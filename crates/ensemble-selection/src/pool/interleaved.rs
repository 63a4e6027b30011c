//! Reading a stacked array in which the models lie side by side, as the transpose of a table with
//! one column a model has them. Read alone, a model would use little of each cache line.

use std::ops::Range;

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

    /// The places from the first of `slots` to the last, if reading them all is quicker than
    /// picking those out.
    pub(crate) fn span(&self, slots: &[usize]) -> Option<Range<usize>> {
        let places = slots.iter().map(|&slot| self.places[slot]);
        let span = places.clone().min()?..places.max()? + 1;
        (self.strides[0] == 1 && span.len() <= 4 * slots.len()).then_some(span)
    }

    pub(crate) fn holds<F: Precision>(&self) -> bool {
        self.memory.as_slice::<F>().is_some()
    }

    pub(crate) fn place(&self, slot: usize) -> usize {
        self.places[slot]
    }

    /// Writes the values for `rows` of the models at `places`, one model after another.
    pub(crate) fn copy<F: Precision>(
        &self,
        places: &[usize],
        rows: impl ExactSizeIterator<Item = usize>,
        width: usize,
        out: &mut [F],
    ) {
        let (memory, len) = (
            self.memory
                .as_slice::<F>()
                .expect("the caller checked the type"),
            rows.len() * width,
        );
        let [model_stride, row_stride, class_stride] = self.strides;
        if model_stride != 1 {
            for (at, row) in rows.enumerate() {
                for (place, out) in places.iter().zip(out.chunks_exact_mut(len)) {
                    let start = row * row_stride + place * model_stride;
                    out[at * width..][..width].copy_from_slice(&memory[start..start + width]);
                }
            }
            return;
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
        for run in places.chunk_by(|a, b| a + 1 == *b) {
            let places = run[0]..run[0] + run.len();
            F::transpose(&lines, places, &mut out[done * len..], len);
            done += run.len();
        }
    }
}
