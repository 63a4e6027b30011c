use batchwise_tensor_core::{ArrayLike, BoxError, Collate, Element, Ragged, memory};
use ndarray::{Array, Array2, ArrayView, Dimension};

use crate::params::Width;
use crate::time_major::{by_step, transpose};
use crate::{Error, PaddingDirection, PaddingStrategy, grid};

/// Pads `[time, ..]` arrays, such as audio and time series, into `[batch, time, ..]`. It is also
/// a loader's collator.
///
/// ```
/// use batchwise_tokenizer_padding::{ndarray::array, prelude::*};
///
/// let clips = [array![[1.0f32, 2.0]], array![[3.0, 4.0], [5.0, 6.0]]];
/// let batch = SequencePadder::new(0.0).pad(&clips)?;
/// assert_eq!(batch.values(), array![[[1.0, 2.0], [0.0, 0.0]], [[3.0, 4.0], [5.0, 6.0]]]);
/// assert_eq!(batch.mask::<u8>()?, array![[1, 0], [1, 1]]);
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct SequencePadder<T> {
    pad_value: T,
    width: Width,
    direction: PaddingDirection,
    time_major: bool,
}

impl<T: Element> SequencePadder<T> {
    /// Pads with `pad_value` on the right, to the longest sequence.
    pub fn new(pad_value: T) -> Self {
        Self {
            pad_value,
            width: Width::default(),
            direction: PaddingDirection::Right,
            time_major: false,
        }
    }

    /// Sets how long padded sequences are.
    #[must_use]
    pub fn strategy(mut self, strategy: PaddingStrategy) -> Self {
        self.width.strategy = strategy;
        self
    }

    /// Sets the side on which padding goes.
    #[must_use]
    pub fn direction(self, direction: PaddingDirection) -> Self {
        Self { direction, ..self }
    }

    /// Rounds the length up to a multiple. 0 means no rounding.
    #[must_use]
    pub fn pad_to_multiple_of(mut self, multiple: usize) -> Self {
        self.width.multiple = multiple;
        self
    }

    /// Writes `[time, batch, ..]` instead, as recurrent layers often take it.
    #[must_use]
    pub fn time_major(self) -> Self {
        Self {
            time_major: true,
            ..self
        }
    }

    /// Pads sequences along their first axis. With none, the trailing axes have length 0.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if trailing axes differ or the length is above
    /// [`MAX_LENGTH`](crate::MAX_LENGTH), [`Error::TooLong`] for a sequence beyond a fixed length,
    /// and [`Error::Core`] if memory is refused.
    pub fn pad<A: ArrayLike<Elem = T>>(
        &self,
        sequences: impl IntoIterator<Item = A>,
    ) -> Result<PaddedSequences<T, <A::Dim as Dimension>::Larger>, Error> {
        let mut batch = PaddedSequences::default();
        self.pad_into(sequences, &mut batch)?;
        Ok(batch)
    }

    /// As [`Self::pad`], into the buffer of an earlier batch.
    ///
    /// # Errors
    ///
    /// As [`Self::pad`]. `batch` is then as it was.
    pub fn pad_into<A: ArrayLike<Elem = T>>(
        &self,
        sequences: impl IntoIterator<Item = A>,
        batch: &mut PaddedSequences<T, <A::Dim as Dimension>::Larger>,
    ) -> Result<(), Error> {
        let sequences = Vec::from_iter(sequences);
        let views = Vec::from_iter(sequences.iter().map(A::as_view));
        let none = vec![0; A::Dim::NDIM.unwrap_or(1)];
        let first = views.first().map_or(&none[..], |view| view.shape());
        let Some((_, step_shape)) = first.split_first() else {
            return Err(Error::invalid("the rank of a sequence", 0, "at least 1"));
        };
        if let Some(row) = views
            .iter()
            .position(|view| view.shape().get(1..) != Some(step_shape))
        {
            return Err(Error::invalid(
                format_args!("the shape of row {row}"),
                format_args!("{:?}", views[row].shape()),
                format_args!("that of row 0, {first:?}, apart from the first axis"),
            ));
        }
        let lengths = Vec::from_iter(views.iter().map(|view| view.shape()[0]));
        let width = self.width.for_rows(lengths.iter().copied())?;
        let mut shape = <A::Dim as Dimension>::Larger::zeros(first.len() + 1);
        shape.slice_mut()[..2].copy_from_slice(&if self.time_major {
            [width, views.len()]
        } else {
            [views.len(), width]
        });
        shape.slice_mut()[2..].copy_from_slice(step_shape);
        memory::checked_len::<T>(shape.slice())?;

        let standard = Vec::from_iter(views.iter().map(|view| view.as_standard_layout()));
        let rows = Vec::from_iter(
            standard
                .iter()
                .map(|row| row.as_slice().expect("the layout is standard")),
        );
        self.write(
            &rows,
            &lengths,
            width,
            step_shape.iter().product(),
            &mut batch.values,
        )?;
        (batch.shape, batch.lengths) = (shape, lengths);
        (batch.direction, batch.time_major) = (self.direction, self.time_major);
        Ok(())
    }

    /// `depth` is the number of values in one time step.
    fn write(
        &self,
        rows: &[&[T]],
        lengths: &[usize],
        width: usize,
        depth: usize,
        values: &mut Vec<T>,
    ) -> Result<(), Error> {
        let columns = |row: usize| self.direction.columns(lengths[row], width);
        if !self.time_major {
            return grid::write(
                values,
                [rows.len(), width * depth],
                #[inline(always)]
                |row, out| {
                    out.fill(columns(row).start * depth, self.pad_value);
                    out.copy(rows[row]);
                    out.fill((width - columns(row).end) * depth, self.pad_value);
                },
            );
        }
        if depth == 1 {
            let rows = rows
                .iter()
                .enumerate()
                .map(|(row, &values)| (columns(row).start, values));
            return transpose(values, &Vec::from_iter(rows), width, self.pad_value);
        }
        grid::write(
            values,
            [width, rows.len() * depth],
            #[inline(always)]
            |time, out| {
                let step = |row: usize| time.wrapping_sub(columns(row).start);
                for (row, values) in rows.iter().enumerate() {
                    match step(row) {
                        step if step < lengths[row] => out.copy(&values[step * depth..][..depth]),
                        _ => out.fill(depth, self.pad_value),
                    };
                }
            },
        )
    }
}

impl<T: Element, A: ArrayLike<Elem = T>> Collate<A> for SequencePadder<T> {
    type Batch = PaddedSequences<T, <A::Dim as Dimension>::Larger>;

    fn collate<'a>(
        &self,
        samples: impl ExactSizeIterator<Item = &'a A> + Clone,
    ) -> Result<Self::Batch, BoxError>
    where
        A: 'a,
    {
        Ok(self.pad(samples)?)
    }
}

/// What a [`SequencePadder`] makes: `[batch, time, ..]` values, or `[time, batch, ..]`.
#[derive(Debug, Clone, PartialEq)]
pub struct PaddedSequences<T, D> {
    values: Vec<T>,
    shape: D,
    lengths: Vec<usize>,
    direction: PaddingDirection,
    time_major: bool,
}

impl<T, D: Dimension> Default for PaddedSequences<T, D> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            shape: D::zeros(D::NDIM.unwrap_or(2)),
            lengths: Vec::new(),
            direction: PaddingDirection::Right,
            time_major: false,
        }
    }
}

impl<T: Element, D: Dimension> PaddedSequences<T, D> {
    /// The values, in row-major order.
    pub fn values(&self) -> ArrayView<'_, T, D> {
        ArrayView::from_shape(self.shape.clone(), &self.values)
            .expect("the buffer was written in this shape")
    }

    /// Takes the values, without a copy.
    pub fn into_values(self) -> Array<T, D> {
        Array::from_shape_vec(self.shape, self.values)
            .expect("the buffer was written in this shape")
    }

    /// The time steps of each sequence.
    pub fn lengths(&self) -> &[usize] {
        &self.lengths
    }

    /// 1 on time steps and 0 on padding, shaped as the first two axes of the values.
    ///
    /// # Errors
    ///
    /// [`Error::Core`] if memory is refused.
    pub fn mask<U: Element>(&self) -> Result<Array2<U>, Error> {
        if self.time_major {
            let columns = (0..self.lengths.len()).map(|row| self.columns(row));
            return by_step(columns, self.shape[0], U::ZERO, |_| U::ONE);
        }
        grid::paint(
            Vec::new(),
            [self.shape[0], self.shape[1]],
            U::ZERO,
            #[inline(always)]
            |row, out| out[self.columns(row)].fill(U::ONE),
        )
    }

    /// Drops the padding from values whose first two axes are this batch's, as
    /// [`unpad`](crate::unpad()) does. The result has a row for each sequence in either layout.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the first two axes are this batch's.
    pub fn unpad<A: ArrayLike<Elem: Copy + Send + Sync>>(
        &self,
        values: A,
    ) -> Result<Ragged<A::Elem>, Error> {
        let mut values = values.as_view();
        crate::error::check_shape("the values", values.shape(), &self.shape.slice()[..2])?;
        if self.time_major {
            values.swap_axes(0, 1);
        }
        crate::unpad::gather(values, self.lengths.len(), |row| [(row, self.columns(row))])
    }

    fn columns(&self, row: usize) -> std::ops::Range<usize> {
        self.direction
            .columns(self.lengths[row], self.shape[usize::from(!self.time_major)])
    }
}
