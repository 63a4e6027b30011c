//! A pool's own copy of its targets.

use std::ops::Range;

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{AnyView, memory};
use ndarray::ArrayView1;

use super::{BLOCK, Task, cut};
use crate::{Error, limits};

/// Each row's class or quantity, in the narrowest type that holds it. As `f64` they would outweigh
/// two models.
#[derive(Debug)]
pub(crate) enum Targets {
    FewClasses(Vec<u8>),
    ManyClasses(Vec<u32>),
    Narrow(Vec<f32>),
    Wide(Vec<f64>),
}

impl Targets {
    /// Refuses a class or a quantity that is out of range.
    pub fn new(task: Task, given: &AnyView<'_>) -> Result<Self, Error> {
        let classes = task.width().max(2);
        Ok(match task {
            Task::Regression if given.fits_f32() => Self::Narrow(quantities(given)?),
            Task::Regression => Self::Wide(quantities(given)?),
            _ if classes <= 256 => Self::FewClasses(indices(given, classes, |class| class as u8)?),
            _ => Self::ManyClasses(indices(given, classes, |class| class as u32)?),
        })
    }

    pub fn view(&self) -> AnyView<'_> {
        match self {
            Self::FewClasses(values) => AnyView::new(ArrayView1::from(values)),
            Self::ManyClasses(values) => AnyView::new(ArrayView1::from(values)),
            Self::Narrow(values) => AnyView::new(ArrayView1::from(values)),
            Self::Wide(values) => AnyView::new(ArrayView1::from(values)),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::FewClasses(values) => values.len(),
            Self::ManyClasses(values) => size_of_val(&values[..]),
            Self::Narrow(values) => size_of_val(&values[..]),
            Self::Wide(values) => size_of_val(&values[..]),
        }
    }

    /// Replaces `out` with the targets of some rows.
    pub fn read<F: Precision>(&self, rows: Range<usize>, out: &mut Vec<F>) {
        if let Some(values) = self.view().as_slice() {
            out.clear();
            out.extend_from_slice(&values[rows]);
        } else {
            // Values of another type are converted into `out`.
            self.view().floats(rows, out);
        }
    }

    #[inline]
    pub fn class(&self, row: usize) -> usize {
        match self {
            Self::FewClasses(classes) => classes[row].into(),
            Self::ManyClasses(classes) => classes[row] as usize,
            Self::Narrow(_) | Self::Wide(_) => 0,
        }
    }

    /// Replaces `out` with 1 for each row of `class`, and 0 for each other row.
    pub fn flag(&self, class: usize, out: &mut Vec<u8>) {
        out.clear();
        match self {
            Self::FewClasses(all) => out.extend(all.iter().map(|&c| u8::from(c == class as u8))),
            Self::ManyClasses(all) => out.extend(all.iter().map(|&c| u8::from(c == class as u32))),
            Self::Narrow(_) | Self::Wide(_) => {}
        }
    }

    pub fn pick(&self, rows: &[u32]) -> Self {
        match self {
            Self::FewClasses(values) => Self::FewClasses(pick_rows(values, rows)),
            Self::ManyClasses(values) => Self::ManyClasses(pick_rows(values, rows)),
            Self::Narrow(values) => Self::Narrow(pick_rows(values, rows)),
            Self::Wide(values) => Self::Wide(pick_rows(values, rows)),
        }
    }
}

pub(super) fn pick_rows<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

fn quantities<F: Precision>(given: &AnyView<'_>) -> Result<Vec<F>, Error> {
    let (mut values, mut scratch) = (memory::with_capacity(&[given.len()])?, Vec::new());
    let largest = limits::MAGNITUDE.min(-F::MIN.to_f64());
    for rows in cut(0..given.len(), BLOCK) {
        let block = given.floats::<F>(rows.clone(), &mut scratch);
        if let Some(at) = F::first_outside(block, -largest, largest) {
            return Err(refusal(
                given,
                rows.start + at,
                "finite, and within 1e90 of 0".into(),
            ));
        }
        values.extend_from_slice(block);
    }
    Ok(values)
}

fn indices<T>(
    given: &AnyView<'_>,
    classes: usize,
    narrow: impl Fn(i64) -> T,
) -> Result<Vec<T>, Error> {
    let (mut values, mut scratch) = (memory::with_capacity(&[given.len()])?, Vec::new());
    let is_off = |&class: &i64| class as u64 >= classes as u64;
    for rows in cut(0..given.len(), BLOCK) {
        let block = given.integers(rows.clone(), &mut scratch);
        if vectorize(
            #[inline(always)]
            || block.iter().fold(false, |any, class| any | is_off(class)),
        ) {
            let row = rows.start + block.iter().take_while(|class| !is_off(class)).count();
            return Err(refusal(
                given,
                row,
                format!("a class from 0 to {}", classes - 1),
            ));
        }
        values.extend(block.iter().map(|&class| narrow(class)));
    }
    Ok(values)
}

fn refusal(given: &AnyView<'_>, position: usize, expected: String) -> Error {
    Error::Value {
        what: "target",
        position,
        value: given.floats(position..position + 1, &mut Vec::new())[0],
        expected,
    }
}
