//! Taking a padded batch apart into owned arrays.

use batchwise_tensor_core::{Integer, memory};
use ndarray::{Array, Array2, Dimension, Ix2, Ix3};

use super::PaddedBatch;
use crate::row::cast;
use crate::time_major::{by_step, transpose};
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

    /// Takes the ids without a copy, and the attention mask in a buffer of its own.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn into_ids_and_mask(self) -> Result<(Array2<T>, Array2<T>), Error> {
        let mask = self.attention_mask_as()?;
        Ok((self.into_ids(), mask))
    }

    /// Takes all four planes. Only the attention mask is written again.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn into_planes(mut self) -> Result<Planes<T>, Error> {
        let type_ids = self.type_ids.take(|buffer| self.layout.type_ids(buffer))?;
        let position_ids = self
            .position_ids
            .take(|buffer| self.layout.position_ids(buffer))?;
        let (ids, attention_mask) = self.into_ids_and_mask()?;
        Ok(Planes {
            ids,
            attention_mask,
            type_ids,
            position_ids,
        })
    }

    /// Takes the planes as `[seq, batch]`, laid out that way in memory.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn into_time_major(self) -> Result<Planes<T>, Error> {
        let Self {
            ids_and_mask,
            mut type_ids,
            layout,
            ..
        } = self;
        let [rows, width] = layout.shape();
        let columns = || (0..rows).map(|row| layout.columns(row));
        let turned = |plane: &[T], padding: u32| {
            let real = columns()
                .enumerate()
                .map(|(row, real)| (real.start, &plane[row * width..][real]));
            let mut values = Vec::new();
            transpose(&mut values, &Vec::from_iter(real), width, cast(padding))?;
            Ok::<_, Error>(grid::matrix(values, [width, rows]))
        };
        let ids = turned(&ids_and_mask, layout.pad_id)?;
        drop(ids_and_mask);
        let type_ids = if layout.has_types() {
            let plane = type_ids.take(|buffer| layout.type_ids(buffer))?;
            turned(&plane.into_raw_vec_and_offset().0, layout.pad_type_id)?
        } else {
            by_step(columns(), width, cast(layout.pad_type_id), |_| T::ZERO)?
        };
        let first = layout.first_position;
        let position = move |step| cast(first.wrapping_add(step as usize) as i64);
        Ok(Planes {
            ids,
            attention_mask: by_step(columns(), width, T::ZERO, |_| T::ONE)?,
            type_ids,
            position_ids: by_step(columns(), width, cast(first.saturating_sub(1)), position)?,
        })
    }

    /// Takes the planes as `[batch, choice, seq]`. Each run of `choices` rows is one question.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] unless `choices` divides the number of rows, and [`Error::Core`] if
    /// memory is refused.
    pub fn into_choices(self, choices: usize) -> Result<Planes<T, Ix3>, Error> {
        let [rows, width] = self.shape();
        if rows.checked_rem(choices) != Some(0) {
            let expected = format!("a divisor of the batch's {rows} rows");
            return Err(Error::invalid("the number of choices", choices, expected));
        }
        let shape = [rows / choices, choices, width];
        memory::checked_len::<T>(&shape)?;
        Ok(self.into_planes()?.map(|plane| {
            plane
                .into_shape_with_order(shape)
                .expect("the plane is in row-major order")
        }))
    }
}
