use std::ops::Range;

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::memory::{self, Writer};

use crate::Error;
use crate::pool::{Outputs, Scratch};

/// One slice a model, all of one length.
pub(crate) enum Columns<'p, F> {
    Borrowed(Vec<&'p [F]>),
    Owned { values: Vec<F>, len: usize },
}

impl<'p, F: Precision> Columns<'p, F> {
    /// Every value or probability, copied only if it cannot be used where it lies.
    pub fn whole(outputs: &Outputs<'p>) -> Result<Self, Error> {
        match (0..outputs.models())
            .map(|slot| outputs.as_slice(slot))
            .collect()
        {
            Some(slices) => Ok(Self::Borrowed(slices)),
            None => Self::by_block(outputs, outputs.len(), |_, values, out| {
                out.copy(values);
            }),
        }
    }

    /// Columns of `len` values that `write` makes from a block of rows at a time.
    pub fn by_block(
        outputs: &Outputs<'_>,
        len: usize,
        write: impl Fn(Range<usize>, &[F], &mut Writer<'_, F>) + Sync,
    ) -> Result<Self, Error> {
        Self::by_model(outputs, len, |slot, scratch, out| {
            for rows in outputs.blocks(0..outputs.rows) {
                write(rows.clone(), outputs.read(slot, rows, scratch), out);
            }
        })
    }

    /// Columns of `len` values that `write` makes for one slot at a time.
    pub fn by_model(
        outputs: &Outputs<'_>,
        len: usize,
        write: impl Fn(usize, &mut Scratch<F>, &mut Writer<'_, F>) + Sync,
    ) -> Result<Self, Error> {
        let mut values = Vec::new();
        let cost = outputs.rows * outputs.row_cost() + len * size_of::<F>();
        memory::write_rows(&mut values, [outputs.models(), len], cost, |slots, out| {
            let mut scratch = Scratch::default();
            slots.for_each(|slot| write(slot, &mut scratch, out));
            Ok::<(), Error>(())
        })?;
        Ok(Self::Owned { values, len })
    }

    pub fn get(&self, slot: usize) -> &[F] {
        match self {
            Self::Borrowed(slices) => slices[slot],
            Self::Owned { values, len } => &values[slot * len..][..*len],
        }
    }

    pub fn pick(&self, slots: impl IntoIterator<Item = usize>) -> Vec<&[F]> {
        slots.into_iter().map(|slot| self.get(slot)).collect()
    }
}
