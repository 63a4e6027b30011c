//! Labels, decoder inputs and causal masks of a padded batch.

use std::ops::Range;

use batchwise_tensor_core::{Float, Integer};
use ndarray::{Array2, Array4};

use super::{Origin, PaddedBatch};
use crate::error::{check_count, check_prompt, check_row_count};
use crate::row::{self, cast, check_ids, narrow};
use crate::{Error, IGNORE_INDEX, TokenRow, grid};

impl<T: Integer> PaddedBatch<T> {
    /// The ids, with [`IGNORE_INDEX`] on padding and prompts: transformers' `labels`.
    ///
    /// These are for a causal model that shifts them itself, and for a sequence-to-sequence
    /// model's targets. To compare with a causal model's logits, use [`Self::next_token_targets`].
    ///
    /// ```
    /// use batchwise_tokenizer_padding::{ndarray::array, prelude::*};
    ///
    /// let batch = PaddingParams::new(2).pad::<u32>(&[vec![5, 2], vec![5, 6, 2]])?;
    /// assert_eq!(batch.unshifted_labels()?, array![[5, 2, -100], [5, 6, 2]]);
    /// assert_eq!(batch.next_token_targets()?, array![[2, -100, -100], [6, 2, -100]]);
    /// # Ok::<(), batchwise_tokenizer_padding::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn unshifted_labels(&self) -> Result<Array2<i64>, Error> {
        self.labels(0)
    }

    /// The token that follows each column, or [`IGNORE_INDEX`] where none is to be learned.
    ///
    /// These are shifted already: column `t` is the target of the logits at column `t`, as
    /// candle's and burn's losses and Batchwise's metrics expect. Padding never has a target.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn next_token_targets(&self) -> Result<Array2<i64>, Error> {
        self.labels(1)
    }

    fn labels(&self, shift: usize) -> Result<Array2<i64>, Error> {
        grid::labels(&self.ids_and_mask, self.shape(), shift, |row| {
            let (real, prompt) = (self.columns(row), self.layout.prompts.get(row));
            std::iter::once(real.start + shift.max(*prompt.unwrap_or(&0))..real.end)
        })
    }

    /// Leaves the first `lengths[i]` tokens of input row `i` out of both kinds of causal labels.
    ///
    /// Lengths count the tokens as they were given, before special tokens and truncation. A pair
    /// counts as its two sequences joined. Special tokens before the answer go with the prompt.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] unless there is a length for each input row, and [`Error::Invalid`] for
    /// a prompt that is longer than its row.
    pub fn with_prompt_lengths(mut self, lengths: &[usize]) -> Result<Self, Error> {
        check_count("prompt lengths", lengths.len(), self.layout.source_rows())?;
        let prompts = self.origins().enumerate().map(|(row, origin)| {
            let (prompt, real) = (lengths[origin.row], self.columns(row));
            check_prompt(origin.row, prompt, origin.source_length())?;
            Ok(match prompt {
                0 => 0,
                _ => answer_column(&origin, prompt).unwrap_or(real.end) - real.start,
            })
        });
        self.layout.prompts = prompts.collect::<Result<_, Error>>()?;
        Ok(self)
    }

    /// Puts one label for each input token where that token is in the batch, and
    /// [`IGNORE_INDEX`] on padding and on the template's special tokens.
    ///
    /// Labels are cut and windowed as their tokens were. A pair's labels are those of its two
    /// sequences, joined.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] or [`Error::RowCount`] unless the labels match the input rows in number
    /// and length.
    pub fn token_labels(
        &self,
        labels: impl IntoIterator<Item = impl TokenRow>,
    ) -> Result<Array2<i64>, Error> {
        let labels = Vec::from_iter(labels);
        let labels = row::slices(&labels);
        check_count("rows of labels", labels.len(), self.layout.source_rows())?;
        for origin in self.origins() {
            check_row_count(
                origin.row,
                "labels",
                labels[origin.row].len(),
                origin.source_length(),
            )?;
        }
        labels
            .iter()
            .enumerate()
            .try_for_each(|(row, labels)| check_ids::<i64, _>(row, labels))?;
        grid::paint(
            Vec::new(),
            self.shape(),
            IGNORE_INDEX,
            #[inline(always)]
            |row, out| {
                let origin = self.layout.origin(row);
                for (before, span) in origin.spans() {
                    grid::copy(
                        &labels[origin.row][before..][span.tokens.clone()],
                        &mut out[span.columns()],
                    );
                }
            },
        )
    }

    /// For a batch of sequence-to-sequence targets, the decoder's input: `start_id`, and then
    /// the targets one column later. The labels are [`Self::unshifted_labels`].
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`] if `start_id` does not fit in `T`.
    pub fn decoder_input_ids(&self, start_id: u32) -> Result<Array2<T>, Error> {
        let (start_id, pad_id) = (
            narrow("decoder start id", start_id)?,
            cast(self.layout.pad_id),
        );
        grid::paint(
            Vec::new(),
            self.shape(),
            pad_id,
            #[inline(always)]
            |row, out| {
                let real = self.columns(row);
                if let Some((first, rest)) = out[real.start..].split_first_mut() {
                    *first = start_id;
                    for (out, &id) in rest
                        .iter_mut()
                        .zip(&self.ids_and_mask[row * self.layout.width..][real])
                    {
                        *out = if id.to_i64() == IGNORE_INDEX {
                            pad_id
                        } else {
                            id
                        };
                    }
                }
            },
        )
    }

    /// A `[batch, 1, query, key]` mask that is `true` where the key is a token at or before the
    /// query. A query with no such key sees itself, so that its softmax is not NaN.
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
    fn keys(&self, row: usize, query: usize) -> Range<usize> {
        let real = self.columns(row);
        let keys = real.start..real.end.min(query + 1);
        if keys.is_empty() {
            query..query + 1
        } else {
            keys
        }
    }
}

/// The column at which what follows a prompt starts, unless the row was cut before that.
fn answer_column(origin: &Origin, prompt: usize) -> Option<usize> {
    let mut after_prompt = None;
    for (before, span) in origin.spans() {
        let (start, end) = (before + span.tokens.start, before + span.tokens.end);
        if prompt < end {
            return Some(span.column + prompt.saturating_sub(start));
        }
        // An empty answer still has its closing special tokens to learn.
        after_prompt = (span.tokens.end == span.text_end).then(|| span.columns().end);
    }
    after_prompt
}
