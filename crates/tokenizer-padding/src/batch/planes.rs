//! Taking a padded batch apart into owned arrays.

use std::convert::Infallible;

use batchwise_tensor_core::{Integer, memory, parallel};
use ndarray::{Array, Array2, Dimension, Ix2, Ix3};

use super::PaddedBatch;
use crate::{Error, grid};

/// The four planes of a [`PaddedBatch`] as owned arrays of one shape, in row-major order.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Planes<T, D: Dimension = Ix2> {
    /// The token ids.
    pub ids: Array<T, D>,
    /// 1 on tokens and 0 on padding.
    pub attention_mask: Array<T, D>,
    /// The type ids.
    pub type_ids: Array<T, D>,
    /// The positions.
    pub position_ids: Array<T, D>,
}

impl<T> Planes<T> {
    fn map<D: Dimension>(self, change: impl Fn(Array2<T>) -> Array<T, D>) -> Planes<T, D> {
        Planes {
            ids: change(self.ids),
            attention_mask: change(self.attention_mask),
            type_ids: change(self.type_ids),
            position_ids: change(self.position_ids),
        }
    }
}

impl<T: Integer> PaddedBatch<T> {
    /// Takes the ids, without a copy.
    pub fn into_ids(mut self) -> Array2<T> {
        self.ids_and_mask.truncate(self.ids_and_mask.len() / 2);
        grid::matrix(self.ids_and_mask, self.layout.shape())
    }

    /// Takes the ids without a copy, and a copy of the attention mask.
    pub fn into_ids_and_mask(self) -> (Array2<T>, Array2<T>) {
        let mask = self.attention_mask().to_owned();
        (self.into_ids(), mask)
    }

    /// Takes all four planes. Only the attention mask is copied.
    pub fn into_planes(mut self) -> Planes<T> {
        let (type_ids, position_ids) = (self.type_ids.take(), self.position_ids.take());
        let type_ids = type_ids.unwrap_or_else(|| grid::lazy(self.layout.type_ids(Vec::new())));
        let position_ids =
            position_ids.unwrap_or_else(|| grid::lazy(self.layout.position_ids(Vec::new())));
        let (ids, attention_mask) = self.into_ids_and_mask();
        Planes {
            ids,
            attention_mask,
            type_ids,
            position_ids,
        }
    }

    /// Takes the planes as `[seq, batch]`, laid out that way in memory.
    pub fn into_time_major(self) -> Planes<T> {
        self.into_planes().map(transpose)
    }

    /// Takes the planes as `[batch, choice, seq]`. Each run of `choices` rows is one question.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] unless `choices` divides the number of rows.
    pub fn into_choices(self, choices: usize) -> Result<Planes<T, Ix3>, Error> {
        let [rows, width] = self.shape();
        if rows.checked_rem(choices) != Some(0) {
            let expected = format!("a divisor of the batch's {rows} rows");
            return Err(Error::invalid("the number of choices", choices, expected));
        }
        let shape = [rows / choices, choices, width];
        memory::checked_len::<T>(&shape)?;
        Ok(self.into_planes().map(|plane| {
            plane
                .into_shape_with_order(shape)
                .expect("the plane is in row-major order")
        }))
    }
}

/// Goes by strips of a few columns, so that each cache line is read once.
fn transpose<T: Integer>(plane: Array2<T>) -> Array2<T> {
    const STRIP: usize = 8;
    let (rows, width) = plane.dim();
    let values = plane.as_slice().expect("the plane is in row-major order");
    let mut transposed = vec![T::ZERO; values.len()];
    let Ok(()) = parallel::try_for_rows(
        &mut transposed,
        rows,
        2 * rows * size_of::<T>(),
        |first, chunk| {
            for (strip, out) in chunk.chunks_mut(STRIP * rows.max(1)).enumerate() {
                let (start, len) = (first + strip * STRIP, out.len() / rows);
                for (row, values) in values.chunks_exact(width).enumerate() {
                    for (column, &value) in values[start..][..len].iter().enumerate() {
                        out[column * rows + row] = value;
                    }
                }
            }
            Ok::<(), Infallible>(())
        },
    );
    grid::matrix(transposed, [width, rows])
}
