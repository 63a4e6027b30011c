//! The ways in which [`PaddingParams`] make a batch.

use batchwise_tensor_core::{ArrayLike, Element, Integer};
use ndarray::{Array2, Ix1, Ix3};

use super::{Layout, PaddedBatch, Planes, Span};
use crate::error::check_row_count;
use crate::row::{self, cast, check_parts};
use crate::unpad::kept_rows;
use crate::{Collator, Error, IGNORE_INDEX, InputFormat, PaddingParams, TokenRow, grid};

impl PaddingParams {
    /// Pads rows into matrices of `T`. No rows make an empty batch.
    ///
    /// # Errors
    ///
    /// - [`Error::TooLong`] for a row beyond a fixed length.
    /// - [`Error::IdOutOfRange`] or [`Error::OutOfRange`] if an id, a type id or a position does
    ///   not fit in `T`.
    /// - [`Error::Invalid`] for a length above [`MAX_LENGTH`](crate::MAX_LENGTH), and
    ///   [`Error::Core`] if memory is refused.
    pub fn pad<T: Integer>(
        &self,
        rows: impl IntoIterator<Item = impl TokenRow>,
    ) -> Result<PaddedBatch<T>, Error> {
        let mut batch = PaddedBatch::default();
        self.pad_into(rows, &mut batch)?;
        Ok(batch)
    }

    /// As [`Self::pad`], into the buffers of an earlier batch or of `PaddedBatch::default()`.
    ///
    /// # Errors
    ///
    /// As [`Self::pad`]. `batch` is then as it was.
    pub fn pad_into<T: Integer>(
        &self,
        rows: impl IntoIterator<Item = impl TokenRow>,
        batch: &mut PaddedBatch<T>,
    ) -> Result<(), Error> {
        let rows = Vec::from_iter(rows);
        let ids = row::slices(&rows);
        let mut layout = Layout::new(self, row::lengths(&ids))?;
        check_parts::<T, _>(layout.shape(), |row| (row, &ids[row]))?;
        for (row, (source, ids)) in rows.iter().zip(&ids).enumerate() {
            if let Some(type_ids) = source.token_type_ids() {
                layout.copy_types(row, &Span::whole(ids.len()), type_ids)?;
            }
        }
        batch.write(
            layout,
            #[inline(always)]
            |_, row, out| {
                out.map(&ids[row], |&id| cast(id));
            },
        )
    }

    /// Pads rows that arrive padded already. Each counts at its true length, which its mask gives.
    ///
    /// # Errors
    ///
    /// As [`unpad_rows`](crate::unpad_rows) and [`Self::pad`].
    pub fn pad_masked<T: Integer>(
        &self,
        rows: impl IntoIterator<Item = impl ArrayLike<Dim = Ix1, Elem: Integer>>,
        masks: impl IntoIterator<Item = impl ArrayLike<Dim = Ix1, Elem: Element>>,
    ) -> Result<PaddedBatch<T>, Error> {
        let rows = Vec::from_iter(rows);
        self.pad(kept_rows(&rows, masks)?.iter().map(|row| &row[..]))
    }

    /// Pads the choices of each question into `[batch, choice, seq]` planes.
    ///
    /// # Errors
    ///
    /// [`Error::RowCount`] unless every question has as many choices as the first, and as
    /// [`Self::pad`], whose rows then count choices.
    pub fn pad_choices<T: Integer>(
        &self,
        questions: impl IntoIterator<Item = impl IntoIterator<Item = impl TokenRow>>,
    ) -> Result<Planes<T, Ix3>, Error> {
        let (mut rows, mut choices) = (Vec::new(), None);
        for (row, question) in questions.into_iter().enumerate() {
            let before = rows.len();
            rows.extend(question);
            let found = rows.len() - before;
            check_row_count(row, "choices", found, *choices.get_or_insert(found))?;
        }
        self.pad(rows)?.into_choices(choices.unwrap_or(1))
    }

    /// Pads rows of labels to a length of their own, with [`IGNORE_INDEX`].
    /// These are the labels of a sequence-to-sequence model.
    ///
    /// # Errors
    ///
    /// As [`Self::pad`].
    pub fn pad_labels(
        &self,
        rows: impl IntoIterator<Item = impl TokenRow>,
    ) -> Result<Array2<i64>, Error> {
        let rows = Vec::from_iter(rows);
        let labels = row::slices(&rows);
        let shape = [
            rows.len(),
            self.width().for_rows(labels.iter().map(|row| row.len()))?,
        ];
        check_parts::<i64, _>(shape, |row| (row, &labels[row]))?;
        grid::paint(
            Vec::new(),
            shape,
            IGNORE_INDEX,
            #[inline(always)]
            |row, out| {
                let columns = self.direction.columns(labels[row].len(), shape[1]);
                grid::copy(&labels[row], &mut out[columns]);
            },
        )
    }

    /// Pads a loader's samples into batches of `T`.
    pub fn collator<T: Integer>(&self) -> Collator<T> {
        InputFormat::new(self.clone()).collator()
    }
}
