mod decode;

use std::hint::select_unpredictable;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{ArrayLike, Csr, Element, Float, Integer, Ragged, memory, row_major};
use ndarray::{Array, Dimension};

use super::{check_indices, with_axis};
use crate::Error;
use crate::error::ensure;
use crate::output::{self, mark_rows};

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
        self.with_checked(indices, false, |shape, write| output::build(shape, write))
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
        self.with_checked(indices, true, |shape, write| {
            output::rebuild(out, shape, write)
        })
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
        let (mut columns, mut offsets) = (
            memory::with_capacity(&[indices.len()])?,
            memory::with_capacity(&[indices.len() + 1])?,
        );
        let is_kept = |index: i64| Some(index) != self.ignored;
        columns.extend(indices.iter().map(|index| index.to_i64() as u32));
        if self.ignored.is_none() {
            offsets.extend(0..indices.len() + 1);
        } else {
            let mut kept = 0;
            offsets.push(0);
            offsets.extend(indices.iter().map(|index| {
                columns[kept] = index.to_i64() as u32;
                kept += usize::from(is_kept(index.to_i64()));
                kept
            }));
            columns.truncate(kept);
        }
        let columns = Ragged::from_parts(columns, offsets)?;
        output::sparse(self.depth, columns, self.on)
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

    /// Checks everything, and gives `finish` the output's shape and what writes it. Unless the
    /// indices must be checked `first`, that happens as rows are written.
    #[inline]
    fn with_checked<D: Dimension, R>(
        &self,
        indices: impl ArrayLike<Elem: Integer, Dim = D>,
        first: bool,
        finish: impl FnOnce(D::Larger, &dyn Fn(&mut Vec<T>) -> Result<(), Error>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let view = indices.as_view();
        let (levels, axis) = (self.levels()?, self.checked_axis(view.ndim())?);
        let shape = with_axis(&view.raw_dim(), axis, self.depth);
        memory::checked_len::<T>(shape.slice())?;
        let indices = &*row_major(view.view())?;
        let check = || check_indices(indices, self.depth, self.ignored);
        match view.shape()[axis..].iter().product() {
            1 => {
                if first {
                    check()?;
                }
                finish(
                    shape,
                    &|values| match self.write_rows(indices, levels, values) {
                        Ok(true) => Ok(()),
                        written => check().and(written.map(drop)),
                    },
                )
            }
            plane => {
                check()?;
                let classes = self.narrowed(indices)?;
                finish(shape, &|values| {
                    self.write_planes(&classes, plane, levels, values)
                })
            }
        }
    }

    /// Gives whether every index was in range or ignored.
    #[inline]
    fn write_rows<I: Integer>(
        &self,
        indices: &[I],
        [on, off]: [T; 2],
        values: &mut Vec<T>,
    ) -> Result<bool, Error> {
        let (depth, good) = (self.depth, AtomicBool::new(self.depth > 0));
        mark_rows(
            values,
            [indices.len(), depth],
            off,
            #[inline(always)]
            |rows, out| {
                let (on, ignored) = (on, self.ignored.unwrap_or(-1));
                let mut rest = out;
                for index in &indices[rows] {
                    let Some(row) = rest.split_off_mut(..depth) else {
                        break;
                    };
                    let place = usize::try_from(index.to_index()).ok();
                    match place.and_then(|place| row.get_mut(place)) {
                        Some(value) if index.to_i64() != ignored => *value = on,
                        _ if self.ignored != Some(index.to_i64()) => good.store(false, Relaxed),
                        _ if self.smoothing != 0.0 => row.fill(self.off),
                        _ => {}
                    }
                }
            },
        )?;
        Ok(good.into_inner())
    }

    /// Checked indices in a type of which a vector holds many, with `u32::MAX` for the ignored one.
    fn narrowed<I: Integer>(&self, indices: &[I]) -> Result<Vec<u32>, Error> {
        output::check_width(self.depth)?;
        let (ignored, mut classes) = (self.ignored.unwrap_or(-1), Vec::new());
        memory::write_rows(&mut classes, [indices.len(), 1], 12, |rows, out| {
            out.map(&indices[rows], |index| match index.to_i64() {
                index if index == ignored => u32::MAX,
                index => index as u32,
            });
            Ok::<(), Error>(())
        })?;
        Ok(classes)
    }

    /// With axes after the new one, each class has a whole plane, which is compared and not scattered.
    fn write_planes(
        &self,
        classes: &[u32],
        plane: usize,
        levels: [T; 2],
        values: &mut Vec<T>,
    ) -> Result<(), Error> {
        let depth = self.depth;
        let planes = classes.len().checked_div(plane).unwrap_or(0) * depth;
        memory::write_rows(
            values,
            [planes, plane],
            plane * size_of::<T>(),
            |planes, out| {
                vectorize(
                    #[inline(always)]
                    || {
                        let ([on, off], blank) = (levels, self.off);
                        for number in planes {
                            let class = (number % depth) as u32;
                            for block in classes[number / depth * plane..][..plane].chunks(2048) {
                                for (out, &found) in
                                    out.fill(block.len(), off).iter_mut().zip(block)
                                {
                                    let off = select_unpredictable(found == u32::MAX, blank, off);
                                    *out = select_unpredictable(found == class, on, off);
                                }
                            }
                        }
                    },
                );
                Ok(())
            },
        )
    }
}
