//! Labels and causal masks that stop at a packed batch's boundaries.

use std::ops::Range;

use batchwise_tensor_core::{Float, Integer};
use ndarray::{Array2, Array4};

use super::PackedBatch;
use crate::error::{check_count, check_prompt, check_row_count};
use crate::row::{self, check_ids};
use crate::{Error, IGNORE_INDEX, TokenRow, grid};

impl<T: Integer> PackedBatch<T> {
    /// The ids, with [`IGNORE_INDEX`] on padding, on prompts and on each segment's first token:
    /// transformers' `labels`, for a model that shifts them itself.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn unshifted_labels(&self) -> Result<Array2<i64>, Error> {
        self.labels(0)
    }

    /// The token that follows each column in its segment, or [`IGNORE_INDEX`] where none is to be
    /// learned. These are shifted already: column `t` is the target of the logits at column `t`.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn next_token_targets(&self) -> Result<Array2<i64>, Error> {
        self.labels(1)
    }

    fn labels(&self, shift: usize) -> Result<Array2<i64>, Error> {
        grid::labels(&self.ids, self.shape(), shift, |bin| {
            self.placed(bin).map(|(index, _, columns)| {
                columns.start + self.prompts.get(index).map_or(1, |&prompt| prompt.max(1))
                    ..columns.end
            })
        })
    }

    /// Leaves the first `lengths[i]` tokens of input row `i` out of both kinds of labels.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] if a row of this batch has no length, and [`Error::Invalid`] for a prompt
    /// that is longer than its row.
    pub fn with_prompt_lengths(mut self, lengths: &[usize]) -> Result<Self, Error> {
        self.check_covers("prompt lengths", lengths.len())?;
        let prompts = self.pieces.values().iter().map(|piece| {
            check_prompt(piece.row, lengths[piece.row], piece.source_length)?;
            Ok(lengths[piece.row].saturating_sub(piece.tokens.start))
        });
        self.prompts = prompts.collect::<Result<_, Error>>()?;
        Ok(self)
    }

    /// Puts one label for each input token where that token is in the batch, and [`IGNORE_INDEX`]
    /// on padding.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] or [`Error::RowCount`] unless each row of this batch has as many labels as
    /// tokens.
    pub fn token_labels(
        &self,
        labels: impl IntoIterator<Item = impl TokenRow>,
    ) -> Result<Array2<i64>, Error> {
        let labels = Vec::from_iter(labels);
        let labels = row::slices(&labels);
        self.check_covers("rows of labels", labels.len())?;
        for piece in self.pieces.values() {
            check_row_count(
                piece.row,
                "labels",
                labels[piece.row].len(),
                piece.source_length,
            )?;
            check_ids::<i64, _>(piece.row, &labels[piece.row][piece.tokens.clone()])?;
        }
        grid::paint(
            Vec::new(),
            self.shape(),
            IGNORE_INDEX,
            #[inline(always)]
            |bin, out| {
                for (_, piece, columns) in self.placed(bin) {
                    grid::copy(&labels[piece.row][piece.tokens.clone()], &mut out[columns]);
                }
            },
        )
    }

    /// A batch may hold only some of the input rows, so more than it needs is no fault.
    fn check_covers(&self, what: &'static str, found: usize) -> Result<(), Error> {
        let needed = self.pieces.values().iter().map(|piece| piece.row + 1);
        check_count(what, found, needed.fold(found, usize::max))
    }

    /// A block-diagonal `[bins, 1, query, key]` mask that is `true` where the key is in the
    /// query's segment, at or before it.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn causal_mask(&self) -> Result<Array4<bool>, Error> {
        grid::new_mask(|mask| self.causal_mask_into(mask))
    }

    /// As [`Self::causal_mask`], in the buffer of `mask` if it is large enough.
    ///
    /// # Errors
    ///
    /// As [`Self::causal_mask`]. `mask` is then as it was.
    pub fn causal_mask_into(&self, mask: &mut Array4<bool>) -> Result<(), Error> {
        grid::attention(mask, self.shape(), [false, true], |row, query| {
            self.keys(row, query)
        })
    }

    /// [`Self::causal_mask`] to add to attention scores: 0 for `true`, and the most negative
    /// finite `F` for `false`.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn additive_causal_mask<F: Float>(&self) -> Result<Array4<F>, Error> {
        grid::new_mask(|mask| self.additive_causal_mask_into(mask))
    }

    /// As [`Self::additive_causal_mask`], in the buffer of `mask` if it is large enough.
    ///
    /// # Errors
    ///
    /// As [`Self::additive_causal_mask`]. `mask` is then as it was.
    pub fn additive_causal_mask_into<F: Float>(&self, mask: &mut Array4<F>) -> Result<(), Error> {
        grid::attention(mask, self.shape(), [F::MIN, F::ZERO], |row, query| {
            self.keys(row, query)
        })
    }

    #[inline]
    fn keys(&self, bin: usize, query: usize) -> Range<usize> {
        self.segment_start(bin, query)..query + 1
    }
}
