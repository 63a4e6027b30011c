//! Several rows in one row of a batch, instead of padding.

mod batch;
mod best_fit;
mod loading;
mod plan;
mod stream;
mod training;

use std::ops::Range;

use batchwise_tensor_core::{Integer, Ragged, Rng, memory};

pub use batch::{PackedBatch, PackedPlanes, flatten};
pub use loading::{PackingCollator, PackingSampler};
pub use plan::PackingPlan;
pub use stream::{Bin, BinStream};

use crate::by_length::ByLength;
use crate::{Error, MAX_LENGTH, TokenRow, row};

/// Packs rows into bins of a fixed capacity, by best-fit decreasing unless told to
/// [concatenate](Self::concatenate).
///
/// A row longer than a bin is an error until you choose [`Self::truncate`] or [`Self::split`].
///
/// ```
/// use batchwise_tokenizer_padding::{ndarray::array, prelude::*};
///
/// let bins = Packer::new(8).pack(&[5, 4, 3, 4])?;
/// assert_eq!(bins.rows().collect::<Vec<_>>(), [[0, 2], [1, 3]]);
///
/// let batch = Packer::new(4).batch::<i64>(&[vec![7u32], vec![5, 6]], 0)?;
/// assert_eq!(batch.ids(), array![[5, 6, 7, 0]]);
/// assert_eq!(batch.position_ids()?, array![[0, 1, 0, 0]]);
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Packer {
    capacity: usize,
    mode: Mode,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mode {
    Whole,
    Truncate,
    Split,
    Concatenate,
}

/// A row, or a part of one, in a bin.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Piece {
    /// The index of the input row.
    pub row: usize,
    /// Which of its tokens these are.
    pub tokens: Range<usize>,
    /// The length of the whole row.
    pub source_length: usize,
}

impl Piece {
    fn whole(row: usize, length: usize) -> Self {
        Self {
            row,
            tokens: 0..length,
            source_length: length,
        }
    }
}

impl Packer {
    /// Bins of `capacity` tokens.
    pub const fn new(capacity: usize) -> Self {
        Self {
            capacity,
            mode: Mode::Whole,
        }
    }

    /// Cuts the end off a row that is longer than a bin. Plans, bins and batches count the loss.
    #[must_use]
    pub const fn truncate(self) -> Self {
        Self {
            mode: Mode::Truncate,
            ..self
        }
    }

    /// Splits a row that is longer than a bin into full bins and a rest.
    #[must_use]
    pub const fn split(self) -> Self {
        Self {
            mode: Mode::Split,
            ..self
        }
    }

    /// Joins the rows in input order, and splits wherever a bin is full. The last bin is kept.
    #[must_use]
    pub const fn concatenate(self) -> Self {
        Self {
            mode: Mode::Concatenate,
            ..self
        }
    }

    /// The row indices of each bin.
    ///
    /// # Errors
    ///
    /// As [`Self::plan`], and [`Error::SplitRow`] if a row would lie in several bins.
    pub fn pack(&self, lengths: &[usize]) -> Result<Ragged<usize>, Error> {
        self.pack_rows(lengths, None)
    }

    /// The pieces of rows in each bin.
    ///
    /// # Errors
    ///
    /// [`Error::OverCapacity`] for a row that is too long, and [`Error::Invalid`] for a capacity
    /// of 0 or above [`MAX_LENGTH`].
    pub fn plan(&self, lengths: &[usize]) -> Result<PackingPlan, Error> {
        if self.mode == Mode::Concatenate {
            let pieces = self.pieces(lengths)?;
            let offsets = self.in_order(piece_lengths(&pieces));
            return Ok(PackingPlan {
                packer: *self,
                bins: Ragged::from_parts(pieces, offsets)?,
            });
        }
        let (bins, placed);
        if lengths.iter().all(|&length| length <= self.capacity) {
            bins = self.pack(lengths)?;
            placed = listed(
                bins.values()
                    .iter()
                    .map(|&row| Piece::whole(row, lengths[row])),
            )?;
        } else {
            let pieces = self.pieces(lengths)?;
            bins = self.bins(&pieces)?;
            placed = listed(bins.values().iter().map(|&piece| pieces[piece].clone()))?;
        }
        Ok(PackingPlan {
            packer: *self,
            bins: Ragged::from_parts(placed, bins.into_parts().1)?,
        })
    }

    /// Packs all of `rows` into one batch, with a row for each bin.
    ///
    /// # Errors
    ///
    /// As [`Self::plan`] and [`PackingPlan::batch`].
    pub fn batch<T: Integer>(
        &self,
        rows: impl IntoIterator<Item = impl TokenRow>,
        pad_id: u32,
    ) -> Result<PackedBatch<T>, Error> {
        let rows = Vec::from_iter(rows);
        let ids = row::slices(&rows);
        let plan = self.plan(&row::lengths(&ids))?;
        PackedBatch::of_rows(plan.bins, &ids, Some(*self), pad_id)
    }

    fn check(&self) -> Result<(), Error> {
        match self.capacity {
            1..=MAX_LENGTH => Ok(()),
            capacity => Err(Error::invalid(
                "the capacity",
                capacity,
                format_args!("from 1 to {MAX_LENGTH}"),
            )),
        }
    }

    /// As [`Self::pack`]. With `rng`, rows of equal length are dealt out at random.
    fn pack_rows(&self, lengths: &[usize], rng: Option<&mut Rng>) -> Result<Ragged<usize>, Error> {
        self.check()?;
        let longest = lengths.iter().copied().max().unwrap_or(0);
        if longest <= self.capacity && self.mode != Mode::Concatenate {
            return self.best_fit(lengths, longest, rng);
        }
        let pieces = self.pieces(lengths)?;
        if let Some(piece) = pieces.iter().find(|piece| piece.tokens.start > 0) {
            return Err(Error::SplitRow { row: piece.row });
        }
        match self.mode {
            Mode::Concatenate => self.bins(&pieces),
            _ => self.best_fit(&listed(piece_lengths(&pieces))?, self.capacity, rng),
        }
    }

    fn best_fit(
        &self,
        lengths: &[usize],
        longest: usize,
        rng: Option<&mut Rng>,
    ) -> Result<Ragged<usize>, Error> {
        let mut sorted = ByLength::new(lengths, longest)?;
        if let Some(rng) = rng {
            sorted.shuffle_ties(rng);
        }
        best_fit::pack(&sorted, self.capacity)
    }

    /// The offsets of bins that keep the order, and open whenever the next length does not fit.
    fn in_order(&self, lengths: impl ExactSizeIterator<Item = usize>) -> Vec<usize> {
        let (count, mut offsets, mut free) = (lengths.len(), Vec::new(), None);
        for (index, length) in lengths.enumerate() {
            free = free
                .and_then(|free: usize| free.checked_sub(length))
                .or_else(|| {
                    offsets.push(index);
                    Some(self.capacity - length)
                });
        }
        offsets.push(count);
        offsets
    }

    /// The indices of the pieces in each bin.
    fn bins(&self, pieces: &[Piece]) -> Result<Ragged<usize>, Error> {
        match self.mode {
            Mode::Concatenate => {
                let offsets = self.in_order(piece_lengths(pieces));
                Ok(Ragged::from_parts(listed(0..pieces.len())?, offsets)?)
            }
            _ => self.pack_rows(&listed(piece_lengths(pieces))?, None),
        }
    }

    fn pieces(&self, lengths: &[usize]) -> Result<Vec<Piece>, Error> {
        self.check()?;
        let splits = match self.mode {
            Mode::Whole | Mode::Truncate => 0,
            _ => lengths.iter().copied().fold(0, usize::saturating_add) / self.capacity,
        };
        let (mut pieces, mut used) = (
            memory::with_capacity(&[lengths.len().saturating_add(splits)])?,
            0,
        );
        for (row, &length) in lengths.iter().enumerate() {
            self.cut(row, length, &mut used, |piece| pieces.push(piece))?;
        }
        Ok(pieces)
    }

    /// Gives `emit` the pieces of one row, of which there is at least one. `used` is what the rows
    /// before it have taken of the open bin, when concatenating.
    #[inline]
    fn cut(
        &self,
        row: usize,
        length: usize,
        used: &mut usize,
        mut emit: impl FnMut(Piece),
    ) -> Result<(), Error> {
        let capacity = self.capacity;
        let kept = match self.mode {
            Mode::Whole if length > capacity => {
                return Err(Error::OverCapacity {
                    row,
                    length,
                    capacity,
                });
            }
            Mode::Truncate => length.min(capacity),
            _ => length,
        };
        let mut start = 0;
        loop {
            let taken = (kept - start).min(capacity - *used);
            emit(Piece {
                row,
                tokens: start..start + taken,
                source_length: length,
            });
            start += taken;
            if self.mode == Mode::Concatenate {
                *used = if *used + taken < capacity {
                    *used + taken
                } else {
                    0
                };
            }
            if start == kept {
                return Ok(());
            }
        }
    }

    fn cut_tokens(&self, pieces: &[Piece]) -> usize {
        let lost = pieces
            .iter()
            .map(|piece| piece.source_length - piece.tokens.len());
        match self.mode {
            Mode::Truncate => lost.fold(0, usize::saturating_add),
            _ => 0,
        }
    }
}

/// Collects into memory that may be refused, on huge pages if it is large.
fn listed<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>, Error> {
    let mut list = memory::with_capacity(&[items.len()])?;
    list.extend(items);
    Ok(list)
}

fn piece_lengths(pieces: &[Piece]) -> impl ExactSizeIterator<Item = usize> {
    pieces.iter().map(|piece| piece.tokens.len())
}
