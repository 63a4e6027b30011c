use std::ops::Range;

use batchwise_tensor_core::kernels::pooling::{Reduction, reduce_rows};
use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{AnyView, ArrayLike, Element, Float, Ragged, memory, row_major};
use ndarray::{Array2, ArrayView3, Axis, Ix2, Ix3};

use crate::error::{check_count, check_shape};
use crate::unpad::mask_runs;
use crate::{Error, grid};

/// Reduces `[batch, seq, hidden]` states to `[batch, hidden]`, over the tokens alone.
///
/// Padding is never read. So on either padding side, each row gets what it would alone, to the
/// bit. Sums are taken in `f64`, and a NaN among a row's tokens stays a NaN.
///
/// ```
/// use batchwise_tokenizer_padding::{ndarray::array, prelude::*};
///
/// let hidden = array![[[9.0f32, 9.0], [2.0, 4.0], [4.0, 4.0]]];
/// let mask = array![[0, 1, 1]];
/// assert_eq!(Pooling::mean().pool(&hidden, &mask)?, array![[3.0, 4.0]]);
/// assert_eq!(Pooling::mean().normalize().pool(&hidden, &mask)?, array![[0.6, 0.8]]);
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pooling {
    kind: Kind,
    normalize: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Mean,
    Max,
    First,
    Last,
}

impl Pooling {
    const fn of(kind: Kind) -> Self {
        Self {
            kind,
            normalize: false,
        }
    }

    /// The mean of the tokens.
    pub const fn mean() -> Self {
        Self::of(Kind::Mean)
    }

    /// The greatest value of each feature.
    pub const fn max() -> Self {
        Self::of(Kind::Max)
    }

    /// The first token, such as `[CLS]`.
    pub const fn first() -> Self {
        Self::of(Kind::First)
    }

    /// The last token.
    pub const fn last() -> Self {
        Self::of(Kind::Last)
    }

    /// Scales each result to Euclidean length 1. A vector of zeros stays as it is.
    #[must_use]
    pub const fn normalize(self) -> Self {
        Self {
            normalize: true,
            ..self
        }
    }

    /// Pools `hidden` where `mask`, which is `[batch, seq]`, is 1. `hidden` has three axes, of a
    /// fixed rank or a dynamic one, in any layout.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] or [`Error::Shape`] if the shapes do not fit, [`Error::Mask`] unless the
    /// mask holds only 0 and 1, and [`Error::EmptyRow`] for a row with no token.
    pub fn pool<F: Float>(
        &self,
        hidden: impl ArrayLike<Elem = F>,
        mask: impl ArrayLike<Dim = Ix2, Elem: Element>,
    ) -> Result<Array2<F>, Error> {
        let mut pooled = Array2::from_elem([0, 0], F::ZERO);
        self.pool_into(hidden, mask, &mut pooled)?;
        Ok(pooled)
    }

    /// As [`Self::pool`], into the buffer of `pooled`, whatever its shape.
    ///
    /// # Errors
    ///
    /// As [`Self::pool`]. `pooled` is then as it was.
    pub fn pool_into<F: Float>(
        &self,
        hidden: impl ArrayLike<Elem = F>,
        mask: impl ArrayLike<Dim = Ix2, Elem: Element>,
        pooled: &mut Array2<F>,
    ) -> Result<(), Error> {
        let (hidden, mask) = (hidden.as_view(), mask.as_view());
        check_count("axes in the hidden states", hidden.ndim(), 3)?;
        check_shape("the hidden states", hidden.shape(), mask.shape())?;
        let hidden = hidden
            .into_dimensionality::<Ix3>()
            .expect("there are three axes");
        self.reduce(hidden, &mask_runs(mask)?, pooled)
    }

    fn reduce<F: Float>(
        &self,
        hidden: ArrayView3<'_, F>,
        runs: &Ragged<Range<usize>>,
        pooled: &mut Array2<F>,
    ) -> Result<(), Error> {
        if let Some(row) = runs.rows().position(<[_]>::is_empty) {
            return Err(Error::EmptyRow { row });
        }
        let (rows, _, depth) = hidden.dim();
        let tokens_read = match self.kind {
            Kind::Mean | Kind::Max => {
                runs.values().iter().map(|run| run.len()).sum::<usize>() / rows.max(1)
            }
            Kind::First | Kind::Last => 1,
        };
        let reduction = if self.kind == Kind::Max {
            Reduction::Max
        } else {
            Reduction::Sum
        };
        let mut values = match pooled.len() >= rows * depth {
            true => {
                std::mem::replace(pooled, Array2::from_elem([0, 0], F::ZERO))
                    .into_raw_vec_and_offset()
                    .0
            }
            false => Vec::new(),
        };
        let cost = (tokens_read + 4)
            .saturating_mul(depth * size_of::<F>())
            .saturating_add(2048);
        memory::write_rows(&mut values, [rows, depth], cost, |chunk, out| {
            let mut totals = memory::with_capacity(&[depth])?;
            for row in chunk {
                let (states, runs) = (hidden.index_axis(Axis(0), row), &runs[row]);
                let token = match self.kind {
                    Kind::First => Some(runs[0].start),
                    Kind::Last => Some(runs[runs.len() - 1].end - 1),
                    Kind::Mean | Kind::Max => None,
                };
                totals.clear();
                if let Some(token) = token {
                    let state = row_major(states.index_axis_move(Axis(0), token))?;
                    if !self.normalize {
                        out.copy(&state);
                        continue;
                    }
                    totals.extend(state.iter().map(|value| value.to_f64()));
                } else {
                    totals.resize(depth, reduction.identity());
                    reduce_rows(reduction, &AnyView::new(states), runs, &mut totals);
                }
                vectorize(
                    #[inline(always)]
                    || {
                        let divisor = match self.kind {
                            _ if self.normalize => length(&totals),
                            Kind::Mean => runs.iter().map(|run| run.len()).sum::<usize>() as f64,
                            _ => 1.0,
                        };
                        // A product is quicker, and what it loses a narrower type cannot hold.
                        if divisor == 1.0 || self.normalize && size_of::<F>() < size_of::<f64>() {
                            let factor = 1.0 / divisor;
                            out.map(&totals, move |&total| F::from_f64(total * factor));
                        } else {
                            out.map(&totals, move |&total| F::from_f64(total / divisor));
                        }
                    },
                );
            }
            Ok::<(), Error>(())
        })?;
        *pooled = grid::matrix(values, [rows, depth]);
        Ok(())
    }
}

/// The Euclidean length, or 1 for a vector of zeros.
#[inline(always)]
fn length(vector: &[f64]) -> f64 {
    let (blocks, rest) = vector.as_chunks::<16>();
    let mut sums = [0.0; 16];
    for block in blocks {
        sums.iter_mut()
            .zip(block)
            .for_each(|(sum, value)| *sum += value * value);
    }
    match sums
        .into_iter()
        .chain(rest.iter().map(|value| value * value))
        .sum::<f64>()
    {
        squares if squares.is_normal() => squares.sqrt(),
        _ if vector.iter().all(|&value| value == 0.0) => 1.0,
        // The squares overflowed or vanished.
        _ => vector
            .iter()
            .fold(0.0, |length, &value| value.hypot(length)),
    }
}
