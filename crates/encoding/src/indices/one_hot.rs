use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{ArrayLike, Csr, Element, Float, Integer, Ragged, memory, row_major};
use ndarray::{Array, Axis, Dimension, RemoveAxis};

use super::{check_indices, with_axis};
use crate::error::{ensure, same_len};
use crate::output::{self, mark_rows, read_marks};
use crate::{Error, Place};

/// Adds a last axis of length `depth` that is `on` at each index and `off` elsewhere. Index -1
/// gives a row that is all `off`.
///
/// ```
/// use batchwise_encoding::{ndarray::array, one_hot};
///
/// assert_eq!(one_hot(&[2, -1], 3, 1.0f32, 0.0)?, array![[0.0, 0.0, 1.0], [0.0, 0.0, 0.0]]);
/// assert_eq!(one_hot(&[0], 3, 0u8, 1)?, array![[0, 1, 1]]); // one-cold
/// # Ok::<(), batchwise_encoding::Error>(())
/// ```
///
/// # Errors
///
/// As [`OneHot::encode`].
#[inline]
pub fn one_hot<T: Element, D: Dimension>(
    indices: impl ArrayLike<Elem: Integer, Dim = D>,
    depth: usize,
    on: T,
    off: T,
) -> Result<Array<T, D::Larger>, Error> {
    OneHot::new(depth)
        .values(on, off)
        .ignore_index(-1)
        .encode(indices)
}

/// [`one_hot`] with options. As a [`Collate`](crate::Collate), it turns a batch of classes into a matrix.
///
/// ```
/// use batchwise_encoding::{OneHot, ndarray::{Array1, array}};
///
/// let encoder = OneHot::new(2).label_smoothing(0.5).ignore_index(-100);
/// let targets = encoder.encode(&[1, -100])?;
/// assert_eq!(targets, array![[0.25, 0.75], [0.0, 0.0]]);
///
/// let indices: Array1<i64> = encoder.decode(&targets)?;
/// assert_eq!(indices, array![1, -100]);
/// # Ok::<(), batchwise_encoding::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct OneHot<T = f32> {
    depth: usize,
    on: T,
    off: T,
    axis: Option<usize>,
    ignored: Option<i64>,
    smoothing: f64,
    /// `on` and `off` after smoothing, unless `values` has changed them since.
    smoothed: Option<[T; 2]>,
}

impl OneHot {
    /// `depth` classes on a new last axis, as `f32` ones and zeros, with no index ignored.
    #[inline]
    pub fn new(depth: usize) -> Self {
        Self {
            depth,
            on: 1.0,
            off: 0.0,
            axis: None,
            ignored: None,
            smoothing: 0.0,
            smoothed: None,
        }
    }
}

impl<T: Element> OneHot<T> {
    /// The values for on and off, which also set the element type.
    #[inline]
    pub fn values<U: Element>(self, on: U, off: U) -> OneHot<U> {
        let Self {
            depth,
            axis,
            ignored,
            smoothing,
            ..
        } = self;
        OneHot {
            depth,
            on,
            off,
            axis,
            ignored,
            smoothing,
            smoothed: None,
        }
    }

    /// Where the new axis goes. `axis(1)` turns `[batch, height, width]` into `[batch, class, height, width]`.
    pub fn axis(self, axis: usize) -> Self {
        Self {
            axis: Some(axis),
            ..self
        }
    }

    /// An index that gives all `off`, such as -100 for padding.
    #[inline]
    pub fn ignore_index(self, index: i64) -> Self {
        Self {
            ignored: Some(index),
            ..self
        }
    }

    /// Spreads this share of each row evenly over all classes, as PyTorch's `cross_entropy` does.
    /// An ignored row stays all `off`. It comes after [`Self::values`].
    pub fn label_smoothing(self, share: f64) -> Self
    where
        T: Float,
    {
        let (on, off) = (self.on.to_f64(), self.off.to_f64());
        let even = off + (on - off) / self.depth as f64;
        let smoothed = [on, off].map(|value| T::from_f64((1.0 - share) * value + share * even));
        Self {
            smoothing: share,
            smoothed: Some(smoothed),
            ..self
        }
    }

    /// Encodes indices of any rank and integer type.
    ///
    /// # Errors
    ///
    /// [`Error::Index`] for one outside `0..depth` that is not ignored, [`Error::Invalid`] for an
    /// axis past the rank or smoothing outside `[0, 1)`, and [`Error::Memory`].
    #[inline]
    pub fn encode<D: Dimension>(
        &self,
        indices: impl ArrayLike<Elem: Integer, Dim = D>,
    ) -> Result<Array<T, D::Larger>, Error> {
        self.with_checked(indices, |shape, write| output::build(shape, write))
    }

    /// As [`Self::encode`], in the buffer of `out` if it is large enough. `out` may have any shape.
    ///
    /// # Errors
    ///
    /// As [`Self::encode`]. `out` is then as it was.
    pub fn encode_into<D: Dimension>(
        &self,
        indices: impl ArrayLike<Elem: Integer, Dim = D>,
        out: &mut Array<T, D::Larger>,
    ) -> Result<(), Error> {
        self.with_checked(indices, |shape, write| output::rebuild(out, shape, write))
    }

    /// One sparse row for each index, in row-major order.
    ///
    /// # Errors
    ///
    /// As [`Self::encode`], and [`Error::Invalid`] if `off` is not 0 or there is smoothing or an axis.
    pub fn encode_sparse(&self, indices: impl ArrayLike<Elem: Integer>) -> Result<Csr<T>, Error> {
        let plain = self.off == T::ZERO && self.smoothing == 0.0 && self.axis.is_none();
        ensure!(
            plain,
            "a sparse one-hot needs an off value of 0, no smoothing and no axis"
        );
        output::check_width(self.depth)?;
        let indices = &*row_major(indices.as_view())?;
        check_indices(indices, self.depth, self.ignored)?;
        let mut columns = Ragged::with_capacity(indices.len(), indices.len());
        for index in indices.iter().map(|index| index.to_i64()) {
            columns.push((Some(index) != self.ignored).then_some(index as u32));
        }
        output::sparse(self.depth, columns, self.on)
    }

    /// The indices that [`Self::encode`] would turn into `encoded`. This is not an argmax.
    ///
    /// # Errors
    ///
    /// [`Error::Decode`] for a row that it never writes, such as one with two values on, or with
    /// none and no ignored index. [`Error::Shape`] for another depth, and [`Error::Narrow`].
    pub fn decode<I: Integer, D: RemoveAxis>(
        &self,
        encoded: impl ArrayLike<Elem = T, Dim = D>,
    ) -> Result<Array<I, D::Smaller>, Error> {
        let (encoded, levels) = (encoded.as_view(), self.levels()?);
        ensure!(
            levels[0] != levels[1],
            "nothing can be decoded when on and off are both {}",
            levels[0]
        );
        ensure!(
            encoded.ndim() > 0,
            "an array with no axes cannot be decoded"
        );
        let axis = Axis(self.checked_axis(encoded.ndim() - 1)?);
        same_len(
            "the length of the class axis",
            encoded.len_of(axis),
            self.depth,
        )?;
        output::build(encoded.raw_dim().remove_axis(axis), |indices| {
            memory::reuse(indices, encoded.raw_dim().remove_axis(axis).slice())?;
            let mut marks = Vec::new();
            for (row, lane) in encoded.lanes(axis).into_iter().enumerate() {
                let index = match (
                    read_marks(lane, levels, &mut marks),
                    &marks[..],
                    self.ignored,
                ) {
                    (Ok(()), &[index], ignored) if ignored == Some(index as i64) => {
                        Err(format!("the ignored index {index} is on"))
                    }
                    (Ok(()), &[index], _) => Ok(index as i64),
                    (.., Some(ignored)) if lane.iter().all(|&value| value == self.off) => {
                        Ok(ignored)
                    }
                    (Ok(()), ..) => Err(format!("it has {} values on", marks.len())),
                    (Err(reason), ..) => Err(reason),
                };
                let index = index.map_err(|reason| Error::Decode {
                    place: Place::row(row),
                    reason,
                })?;
                let narrow = || output::too_narrow::<I>(Place::row(row), "its class".into(), index);
                indices.push(output::exactly(index).ok_or_else(narrow)?);
            }
            Ok(())
        })
    }

    /// On and off in a row that is not ignored.
    #[inline]
    fn levels(&self) -> Result<[T; 2], Error> {
        if self.smoothing == 0.0 {
            return Ok([self.on, self.off]);
        }
        ensure!(
            (0.0..1.0).contains(&self.smoothing),
            "label_smoothing is {}, but must be in [0, 1)",
            self.smoothing
        );
        self.smoothed
            .ok_or_else(|| Error::Invalid("call `values` before `label_smoothing`".into()))
    }

    #[inline]
    fn checked_axis(&self, rank: usize) -> Result<usize, Error> {
        let axis = self.axis.unwrap_or(rank);
        ensure!(
            axis <= rank,
            "axis is {axis}, but must be at most {rank}, the rank of the indices"
        );
        Ok(axis)
    }

    /// Checks everything, and gives `finish` the output's shape and what writes it.
    #[inline]
    fn with_checked<D: Dimension, R>(
        &self,
        indices: impl ArrayLike<Elem: Integer, Dim = D>,
        finish: impl FnOnce(D::Larger, &dyn Fn(&mut Vec<T>) -> Result<(), Error>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let view = indices.as_view();
        let (levels, axis) = (self.levels()?, self.checked_axis(view.ndim())?);
        let shape = with_axis(&view.raw_dim(), axis, self.depth);
        memory::checked_len::<T>(shape.slice())?;
        let indices = &*row_major(view.view())?;
        check_indices(indices, self.depth, self.ignored)?;
        match view.shape()[axis..].iter().product() {
            1 => finish(shape, &|values| self.write_rows(indices, levels, values)),
            plane => finish(shape, &|values| {
                self.write_planes(indices, plane, levels, values)
            }),
        }
    }

    #[inline]
    fn write_rows<I: Integer>(
        &self,
        indices: &[I],
        [on, off]: [T; 2],
        values: &mut Vec<T>,
    ) -> Result<(), Error> {
        let Self {
            depth,
            ignored,
            smoothing,
            ..
        } = *self;
        let ignored = ignored.unwrap_or(-1);
        mark_rows(values, [indices.len(), depth], off, |rows, out| {
            for (row, index) in indices[rows].iter().map(|index| index.to_i64()).enumerate() {
                if index != ignored {
                    out[row * depth + index as usize] = on;
                } else if smoothing != 0.0 {
                    out[row * depth..][..depth].fill(self.off);
                }
            }
        })
    }

    /// With axes after the new one, each class has a whole plane, which is compared and not scattered.
    fn write_planes<I: Integer>(
        &self,
        indices: &[I],
        plane: usize,
        [on, off]: [T; 2],
        values: &mut Vec<T>,
    ) -> Result<(), Error> {
        let (depth, ignored, blank) = (self.depth, self.ignored.unwrap_or(-1), self.off);
        let planes = indices.len().checked_div(plane).unwrap_or(0) * depth;
        memory::write_rows(
            values,
            [planes, plane],
            plane * size_of::<T>(),
            |planes, out| {
                vectorize(
                    #[inline(always)]
                    || {
                        for number in planes {
                            let class = (number % depth) as i64;
                            out.map(&indices[number / depth * plane..][..plane], |index| {
                                let value = if index.to_i64() == class { on } else { off };
                                if index.to_i64() == ignored {
                                    blank
                                } else {
                                    value
                                }
                            });
                        }
                    },
                );
                Ok(())
            },
        )
    }
}
