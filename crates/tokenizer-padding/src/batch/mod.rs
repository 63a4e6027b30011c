//! Padded batches: how they are written, read, and turned into training targets.

mod layout;
mod lazy;
mod pad;
mod planes;
mod training;

use std::ops::Range;

use batchwise_tensor_core::memory::Writer;
use batchwise_tensor_core::{ArrayLike, Element, Integer, Ragged};
use ndarray::{Array1, Array2, ArrayView2};

pub(crate) use layout::Layout;
pub use layout::{Origin, Span};
use lazy::Lazy;
pub use planes::Planes;

use crate::error::check_shape;
use crate::row::{cast, narrow};
use crate::{Error, grid};

/// Rows of token ids as `[batch, seq]` matrices of `T`.
///
/// [`PaddingParams::pad`](crate::PaddingParams::pad) and
/// [`InputFormat::batch`](crate::InputFormat::batch) make one. Every plane is in row-major order.
/// Type ids and positions are written when first read.
///
/// ```
/// use batchwise_tokenizer_padding::{into_vec_and_shape, ndarray::array, prelude::*};
///
/// let batch = PaddingParams::new(0).pad::<u32>(&[vec![5, 6], vec![7]])?;
/// assert_eq!(batch.position_ids(), array![[0, 1], [0, 0]]);
/// assert_eq!(batch.attention_mask_as::<f32>()?, array![[1.0, 1.0], [1.0, 0.0]]);
///
/// // What a framework's `from_vec` takes, without a copy.
/// assert_eq!(into_vec_and_shape(batch.into_ids()), (vec![5, 6, 7, 0], vec![2, 2]));
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct PaddedBatch<T> {
    /// The ids and then the mask. Were they two large buffers, freed together, the allocator
    /// would give their pages back and fault them in again for the next batch.
    ids_and_mask: Vec<T>,
    type_ids: Lazy<T>,
    position_ids: Lazy<T>,
    layout: Layout,
}

impl<T: Integer> PaddedBatch<T> {
    /// Becomes the batch that `layout` describes. `tokens` writes the tokens of one row.
    pub(crate) fn write(
        &mut self,
        layout: Layout,
        tokens: impl Fn(&Layout, usize, &mut Writer<'_, T>) + Sync,
    ) -> Result<(), Error> {
        layout.check_type::<T>()?;
        let ([rows, width], pad_id) = (layout.shape(), cast(layout.pad_id));
        let type_ids = self.type_ids.reserve([rows, width])?;
        let position_ids = self.position_ids.reserve([rows, width])?;
        grid::write(
            &mut self.ids_and_mask,
            [2 * rows, width],
            #[inline(always)]
            |row, out| {
                let is_mask = row >= rows;
                let real = layout.columns(if is_mask { row - rows } else { row });
                let padding = if is_mask { T::ZERO } else { pad_id };
                out.fill(real.start, padding);
                if is_mask {
                    out.fill(real.len(), T::ONE);
                } else {
                    tokens(&layout, row, out);
                }
                out.fill(width - real.end, padding);
            },
        )?;
        self.type_ids.renew(type_ids);
        self.position_ids.renew(position_ids);
        self.layout = layout;
        Ok(())
    }

    /// `[batch, seq]`.
    pub fn shape(&self) -> [usize; 2] {
        self.layout.shape()
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.layout.lengths.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The token ids.
    pub fn ids(&self) -> ArrayView2<'_, T> {
        grid::view(
            &self.ids_and_mask[..self.ids_and_mask.len() / 2],
            self.shape(),
        )
    }

    /// 1 on tokens and 0 on padding. It comes from the lengths, so a token may equal the pad id.
    pub fn attention_mask(&self) -> ArrayView2<'_, T> {
        grid::view(
            &self.ids_and_mask[self.ids_and_mask.len() / 2..],
            self.shape(),
        )
    }

    /// The attention mask in another type, such as `bool`, `u8` or `f32`.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn attention_mask_as<U: Element>(&self) -> Result<Array2<U>, Error> {
        grid::paint(
            Vec::new(),
            self.shape(),
            U::ZERO,
            #[inline(always)]
            |row, out| out[self.columns(row)].fill(U::ONE),
        )
    }

    /// The type ids: the template's or the encodings' own, and otherwise 0.
    pub fn type_ids(&self) -> ArrayView2<'_, T> {
        self.type_ids.read(self.ids_and_mask.len() / 2, |buffer| {
            self.layout.type_ids(buffer)
        })
    }

    /// Positions, which count from each row's first token on either padding side.
    ///
    /// Padding has 0, or one less than a first position above 0, as RoBERTa expects.
    pub fn position_ids(&self) -> ArrayView2<'_, T> {
        self.position_ids
            .read(self.ids_and_mask.len() / 2, |buffer| {
                self.layout.position_ids(buffer)
            })
    }

    /// Counts positions from `first` instead of 0.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`] if the last position does not fit in `T`.
    pub fn with_first_position(mut self, first: usize) -> Result<Self, Error> {
        self.layout.first_position = first;
        self.layout.check_type::<T>()?;
        self.position_ids.renew(None);
        Ok(self)
    }

    /// The number of tokens in each row, special ones included.
    pub fn lengths(&self) -> &[usize] {
        &self.layout.lengths
    }

    /// The lengths in another type.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`] if one does not fit in `U`.
    pub fn lengths_as<U: Integer>(&self) -> Result<Array1<U>, Error> {
        self.lengths()
            .iter()
            .map(|&length| narrow("length", length))
            .collect()
    }

    /// How many tokens truncation cut from the rows.
    pub fn cut_tokens(&self) -> usize {
        self.layout.cut_tokens
    }

    /// Where each row came from. Under windows, several rows come from one.
    pub fn origins(&self) -> impl ExactSizeIterator<Item = Origin> + Clone {
        (0..self.len()).map(|row| self.layout.origin(row))
    }

    /// Drops the padding from `[batch, seq, ..]` values, as [`unpad`](crate::unpad()) does.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the first two axes are this batch's.
    pub fn unpad<A: ArrayLike<Elem: Copy + Send + Sync>>(
        &self,
        values: A,
    ) -> Result<Ragged<A::Elem>, Error> {
        let values = values.as_view();
        check_shape("the values", values.shape(), &self.shape())?;
        crate::unpad::gather(values, self.len(), |row| [(row, self.columns(row))])
    }

    /// The columns of a row that are not padding.
    #[inline]
    pub(crate) fn columns(&self, row: usize) -> Range<usize> {
        self.layout.columns(row)
    }

    /// The ids of one row, padding included.
    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.ids_and_mask[row * self.layout.width..][..self.layout.width]
    }
}

/// Batches are equal if their four planes are.
impl<T: Integer> PartialEq for PaddedBatch<T> {
    fn eq(&self, other: &Self) -> bool {
        self.ids_and_mask == other.ids_and_mask
            && self.type_ids() == other.type_ids()
            && self.position_ids() == other.position_ids()
    }
}
