use batchwise_tensor_core::{Integer, Ragged, Rows};

use super::{PackedBatch, Packer, Piece, piece_lengths};
use crate::error::check_row_count;
use crate::{Error, TokenRow, row};

/// Which pieces of which rows share each bin.
///
/// ```
/// use batchwise_tokenizer_padding::{ndarray::array, prelude::*};
///
/// let rows = [vec![1u32, 2, 3, 4, 5], vec![6, 7]];
/// let plan = Packer::new(4).split().plan(&[5, 2])?;
/// let second_bin = plan.batch::<i64, _>(1..2, |row| &rows[row], 0)?;
/// assert_eq!(second_bin.ids(), array![[6, 7, 5, 0]]);
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PackingPlan {
    pub(super) packer: Packer,
    pub(super) bins: Ragged<Piece>,
}

impl PackingPlan {
    /// The pieces in each bin.
    pub fn bins(&self) -> Rows<'_, Piece> {
        self.bins.rows()
    }

    /// How many tokens [`Packer::truncate`] cut.
    pub fn cut_tokens(&self) -> usize {
        self.packer.cut_tokens(self.bins.values())
    }

    /// The share of the bins' room that is left empty, from 0 to 1.
    pub fn padding_share(&self) -> f64 {
        let room = self.bins.len() as u64 * self.packer.capacity as u64;
        let tokens: u64 = piece_lengths(self.bins.values())
            .map(|length| length as u64)
            .sum();
        (room - tokens) as f64 / room.max(1) as f64
    }

    /// Makes a batch of the bins with these indices. `fetch` gives the row with an index.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a bin that the plan lacks, [`Error::RowCount`] for a row that is not
    /// as long as planned, and [`Error::IdOutOfRange`] or [`Error::OutOfRange`] if an id or a
    /// position does not fit in `T`.
    pub fn batch<T: Integer, R: TokenRow>(
        &self,
        bins: impl IntoIterator<Item = usize>,
        fetch: impl FnMut(usize) -> R,
        pad_id: u32,
    ) -> Result<PackedBatch<T>, Error> {
        let mut chosen = Ragged::new();
        for bin in bins {
            let missing = || {
                Error::invalid(
                    "a bin's index",
                    bin,
                    format_args!("below {}", self.bins.len()),
                )
            };
            chosen.push_slice(self.bins.get(bin).ok_or_else(missing)?);
        }
        let rows = Vec::from_iter(chosen.values().iter().map(|piece| piece.row).map(fetch));
        let ids = row::slices(&rows);
        let mut tokens = Vec::with_capacity(ids.len());
        for (piece, ids) in chosen.values().iter().zip(&ids) {
            check_row_count(piece.row, "tokens", ids.len(), piece.source_length)?;
            tokens.push(&ids[piece.tokens.clone()]);
        }
        PackedBatch::new(chosen, &tokens, Some(self.packer), pad_id)
    }
}
