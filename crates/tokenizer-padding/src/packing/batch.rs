use std::ops::Range;
use std::sync::OnceLock;

use batchwise_tensor_core::{ArrayLike, Integer, Ragged, Rows, memory};
use ndarray::{Array1, Array2, ArrayView2};

use super::{Packer, Piece, piece_lengths};
use crate::error::check_shape;
use crate::row::{self, Slices, cast, check_parts, narrow};
use crate::{Error, TokenRow, grid};

/// Joins rows into one row with no padding, as variable-length attention kernels take them.
///
/// ```
/// use batchwise_tokenizer_padding::{ndarray::array, prelude::*};
///
/// let flat = flatten::<i64>(&[vec![5u32, 6, 7], vec![8, 9]])?;
/// assert_eq!(flat.position_ids()?, array![[0, 1, 2, 0, 1]]);
/// assert_eq!(flat.cumulative_lengths::<i32>()?, array![0, 3, 5]);
/// assert_eq!(flat.unshifted_labels()?, array![[-100, 6, 7, -100, 9]]);
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::IdOutOfRange`] or [`Error::OutOfRange`] if an id, a position or a segment id does not
/// fit in `T`, and [`Error::Core`] if memory is refused.
pub fn flatten<T: Integer>(
    rows: impl IntoIterator<Item = impl TokenRow>,
) -> Result<PackedBatch<T>, Error> {
    PackedBatch::flat(&row::slices(&Vec::from_iter(rows)))
}

/// `[bins, capacity]` matrices of `T`, in which each row holds several segments.
///
/// [`Packer::batch`] and [`flatten`] make one, and have examples. Each piece of an input row is a
/// segment, and so is the padding at the end of a bin. Only the ids are written up front.
#[derive(Debug, Clone)]
pub struct PackedBatch<T> {
    pub(super) ids: Vec<T>,
    pub(super) pieces: Ragged<Piece>,
    /// For each piece, the column after it.
    ends: Vec<usize>,
    /// For each piece, the tokens at its start that get no label. Empty if there are none.
    pub(super) prompts: Vec<usize>,
    width: usize,
    first_position: usize,
    pub(super) cut_tokens: usize,
    attention_mask: OnceLock<Array2<T>>,
    position_ids: OnceLock<Array2<T>>,
    segment_ids: OnceLock<Array2<T>>,
}

/// The four planes of a [`PackedBatch`] as owned arrays, in row-major order.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PackedPlanes<T> {
    /// The token ids.
    pub ids: Array2<T>,
    /// 1 on tokens and 0 on padding.
    pub attention_mask: Array2<T>,
    /// The positions.
    pub position_ids: Array2<T>,
    /// The segment ids.
    pub segment_ids: Array2<T>,
}

impl<T: Integer> PackedBatch<T> {
    /// `tokens` has the ids of each piece. Without a packer, the one bin is as wide as they are.
    pub(super) fn new<I: Integer>(
        pieces: Ragged<Piece>,
        tokens: &[&[I]],
        packer: Option<Packer>,
        pad_id: u32,
    ) -> Result<Self, Error> {
        let mut ends = Vec::with_capacity(tokens.len());
        for bin in &pieces {
            let mut end = 0;
            ends.extend(piece_lengths(bin).map(|length| {
                end += length;
                end
            }));
        }
        let mut batch = Self {
            ids: Vec::new(),
            width: packer.map_or(ends.last().copied().unwrap_or(0), |packer| packer.capacity),
            cut_tokens: packer.map_or(0, |packer| packer.cut_tokens(pieces.values())),
            pieces,
            ends,
            prompts: Vec::new(),
            first_position: 0,
            attention_mask: OnceLock::new(),
            position_ids: OnceLock::new(),
            segment_ids: OnceLock::new(),
        };
        batch.check_type()?;
        let length = (batch.len() * batch.width) / tokens.len().max(1);
        let row_of = |piece: usize| batch.pieces.values()[piece].row;
        check_parts::<T, I>([tokens.len(), length], |piece| {
            (row_of(piece), tokens[piece])
        })?;
        let (pad_id, mut ids) = (narrow("pad id", pad_id)?, Vec::new());
        grid::write(
            &mut ids,
            batch.shape(),
            #[inline(always)]
            |bin, out| {
                for tokens in &tokens[batch.piece_indices(bin)] {
                    out.map(tokens, |&id| cast(id));
                }
                out.fill(batch.width - batch.used(bin), pad_id);
            },
        )?;
        batch.ids = ids;
        Ok(batch)
    }

    /// As [`Self::new`], from the whole rows that the pieces point into.
    pub(super) fn of_rows(
        pieces: Ragged<Piece>,
        rows: &Slices<'_, impl Integer>,
        packer: Option<Packer>,
        pad_id: u32,
    ) -> Result<Self, Error> {
        let tokens = Vec::from_iter(
            pieces
                .values()
                .iter()
                .map(|piece| &rows[piece.row][piece.tokens.clone()]),
        );
        Self::new(pieces, &tokens, packer, pad_id)
    }

    pub(super) fn flat(rows: &Slices<'_, impl Integer>) -> Result<Self, Error> {
        let whole = rows
            .iter()
            .enumerate()
            .map(|(row, ids)| Piece::whole(row, ids.len()));
        Self::of_rows(Ragged::from_iter([whole]), rows, None, 0)
    }

    /// Checks that positions and segment ids fit in `T`, so that reading them cannot fail.
    fn check_type(&self) -> Result<(), Error> {
        let last = self.longest_segment().saturating_sub(1);
        narrow::<T>("position", self.first_position.saturating_add(last))?;
        let segments = (0..self.len()).map(|bin| self.segments(bin).count()).max();
        narrow::<T>("segment id", segments.unwrap_or(0).saturating_sub(1)).map(drop)
    }

    /// `[bins, capacity]`.
    pub fn shape(&self) -> [usize; 2] {
        [self.len(), self.width]
    }

    /// The number of bins.
    pub fn len(&self) -> usize {
        self.pieces.len()
    }

    /// Whether there are no bins.
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// The token ids.
    pub fn ids(&self) -> ArrayView2<'_, T> {
        grid::view(&self.ids, self.shape())
    }

    /// 1 on tokens and 0 on padding. It does not keep segments apart: [`Self::causal_mask`],
    /// [`Self::segment_ids`] and [`Self::cumulative_lengths`] do.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn attention_mask(&self) -> Result<ArrayView2<'_, T>, Error> {
        self.plane(
            &self.attention_mask,
            #[inline(always)]
            |bin, out| out[..self.used(bin)].fill(T::ONE),
        )
    }

    /// Positions, which start again in each segment.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn position_ids(&self) -> Result<ArrayView2<'_, T>, Error> {
        self.plane(
            &self.position_ids,
            #[inline(always)]
            |bin, out| {
                for columns in self.segments(bin) {
                    grid::count_from(self.first_position, &mut out[columns]);
                }
            },
        )
    }

    /// The segment of each token, counted from 0 in each bin.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn segment_ids(&self) -> Result<ArrayView2<'_, T>, Error> {
        self.plane(
            &self.segment_ids,
            #[inline(always)]
            |bin, out| {
                for (segment, columns) in self.segments(bin).enumerate() {
                    out[columns].fill(cast(segment));
                }
            },
        )
    }

    fn plane<'a>(
        &self,
        plane: &'a OnceLock<Array2<T>>,
        touch_up: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<ArrayView2<'a, T>, Error> {
        if let Some(plane) = plane.get() {
            return Ok(plane.view());
        }
        let written = grid::paint(Vec::new(), self.shape(), T::ZERO, touch_up)?;
        Ok(plane.get_or_init(|| written).view())
    }

    /// Counts positions from `first` instead of 0.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`] if the last position does not fit in `T`.
    pub fn with_first_position(mut self, first: usize) -> Result<Self, Error> {
        self.first_position = first;
        self.check_type()?;
        self.position_ids.take();
        Ok(self)
    }

    /// 0, and then where each segment ends when the bins are laid end to end: FlashAttention's
    /// `cu_seqlens`.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`] if the total does not fit in `U`.
    pub fn cumulative_lengths<U: Integer>(&self) -> Result<Array1<U>, Error> {
        let ends = (0..self.len()).flat_map(|bin| {
            self.segments(bin)
                .map(move |columns| bin * self.width + columns.end)
        });
        [0].into_iter()
            .chain(ends)
            .map(|end| narrow("cumulative length", end))
            .collect()
    }

    /// The length of the longest segment: FlashAttention's `max_seqlen`.
    pub fn longest_segment(&self) -> usize {
        let segments = (0..self.len()).flat_map(|bin| self.segments(bin));
        segments.map(|columns| columns.len()).max().unwrap_or(0)
    }

    /// The pieces of input rows in each bin.
    pub fn bins(&self) -> Rows<'_, Piece> {
        self.pieces.rows()
    }

    /// How many tokens [`Packer::truncate`] cut from the rows.
    pub fn cut_tokens(&self) -> usize {
        self.cut_tokens
    }

    /// Takes the ids, without a copy.
    pub fn into_ids(self) -> Array2<T> {
        let shape = self.shape();
        grid::matrix(self.ids, shape)
    }

    /// Takes all four planes, without a copy.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn into_planes(mut self) -> Result<PackedPlanes<T>, Error> {
        let _written = (
            self.attention_mask()?,
            self.position_ids()?,
            self.segment_ids()?,
        );
        let take = |plane: &mut OnceLock<_>| plane.take().expect("the plane was just read");
        Ok(PackedPlanes {
            attention_mask: take(&mut self.attention_mask),
            position_ids: take(&mut self.position_ids),
            segment_ids: take(&mut self.segment_ids),
            ids: self.into_ids(),
        })
    }

    /// Sorts `[bins, capacity, ..]` values back into the input rows that this batch has pieces
    /// of, in input order. Trailing axes are flattened, as in [`unpad`](crate::unpad()).
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the first two axes are this batch's.
    pub fn unpack<A: ArrayLike<Elem: Copy + Send + Sync>>(
        &self,
        values: A,
    ) -> Result<Ragged<A::Elem>, Error> {
        let values = values.as_view();
        check_shape("the values", values.shape(), &self.shape())?;
        let mut parts = memory::with_capacity(&[self.ends.len()])?;
        for bin in 0..self.len() {
            let placed = self.placed(bin);
            parts.extend(
                placed.map(|(_, piece, columns)| ((piece.row, piece.tokens.start), bin, columns)),
            );
        }
        parts.sort_unstable_by_key(|part| part.0);
        let rows = Vec::from_iter(parts.chunk_by(|a, b| a.0.0 == b.0.0));
        crate::unpad::gather(values, rows.len(), |row| {
            rows[row]
                .iter()
                .map(|(_, bin, columns)| (*bin, columns.clone()))
        })
    }

    fn piece_indices(&self, bin: usize) -> Range<usize> {
        self.pieces.offsets()[bin]..self.pieces.offsets()[bin + 1]
    }

    fn used(&self, bin: usize) -> usize {
        self.ends[self.piece_indices(bin)]
            .last()
            .copied()
            .unwrap_or(0)
    }

    /// Each piece of a bin, with its index in the batch and its columns.
    pub(super) fn placed(&self, bin: usize) -> impl Iterator<Item = (usize, &Piece, Range<usize>)> {
        let pieces = self.piece_indices(bin).zip(&self.pieces[bin]);
        pieces.map(|(index, piece)| {
            (
                index,
                piece,
                self.ends[index] - piece.tokens.len()..self.ends[index],
            )
        })
    }

    /// The columns of each piece of a bin, and of its padding if it has any.
    fn segments(&self, bin: usize) -> impl Iterator<Item = Range<usize>> {
        let padding = Some(self.used(bin)..self.width).filter(|columns| !columns.is_empty());
        self.placed(bin).map(|(.., columns)| columns).chain(padding)
    }

    /// The first column of the segment that `column` is in.
    pub(super) fn segment_start(&self, bin: usize, column: usize) -> usize {
        let ends = &self.ends[self.piece_indices(bin)];
        ends[..ends.partition_point(|&end| end <= column)]
            .last()
            .copied()
            .unwrap_or(0)
    }
}
