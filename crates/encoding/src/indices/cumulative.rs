use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{ArrayLike, Element, Integer, memory, row_major};
use ndarray::{Array, Axis, Dimension, RemoveAxis};

use super::{check_indices, with_axis};
use crate::Error;
use crate::error::{ensure, same_len};
use crate::lanes::{check_on, undecodable, with_lanes};
use crate::output::{self, mark_rows};

/// Ordered classes as "is it above 0?", "is it above 1?" and so on: the targets of ordinal
/// regression. There is one column fewer than there are classes.
///
/// ```
/// use batchwise_encoding::{Cumulative, ndarray::{Array2, array}};
///
/// let levels: Array2<u8> = Cumulative::new(4).encode(&[0, 2, 3])?;
/// assert_eq!(levels, array![[0, 0, 0], [1, 1, 0], [1, 1, 1]]);
/// # Ok::<(), batchwise_encoding::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Cumulative {
    classes: usize,
}

impl Cumulative {
    /// The encoding of the classes `0..classes`.
    pub fn new(classes: usize) -> Self {
        Self { classes }
    }

    /// Adds a last axis to indices of any rank.
    ///
    /// # Errors
    ///
    /// [`Error::Index`] for one outside `0..classes`, and [`Error::Memory`].
    pub fn encode<T: Element, D: Dimension>(
        &self,
        indices: impl ArrayLike<Elem: Integer, Dim = D>,
    ) -> Result<Array<T, D::Larger>, Error> {
        let (view, width) = (indices.as_view(), self.classes.saturating_sub(1));
        let indices = &*row_major(view.view())?;
        check_indices(indices, self.classes, None)?;
        output::build(with_axis(&view.raw_dim(), view.ndim(), width), |values| {
            mark_rows(values, [indices.len(), width], T::ZERO, |rows, out| {
                for (row, index) in indices[rows].iter().enumerate() {
                    out[row * width..][..index.to_index() as usize].fill(T::ONE);
                }
            })
        })
    }

    /// The classes that [`Self::encode`] would turn into `encoded`.
    ///
    /// # Errors
    ///
    /// [`Error::Decode`] for a row that is not ones and then zeros, and [`Error::Shape`] for
    /// another number of classes.
    pub fn decode<T: Element, D: RemoveAxis>(
        &self,
        encoded: impl ArrayLike<Elem = T, Dim = D>,
    ) -> Result<Array<usize, D::Smaller>, Error> {
        let encoded = encoded.as_view();
        ensure!(
            encoded.ndim() > 0,
            "an array with no axes cannot be decoded"
        );
        let axis = Axis(encoded.ndim() - 1);
        same_len(
            "the number of columns plus one",
            encoded.len_of(axis) + 1,
            self.classes,
        )?;
        let shape = encoded.raw_dim().remove_axis(axis);
        let width = self.classes - 1;
        with_lanes(encoded, axis.0, |lanes| {
            output::build(shape, |classes| {
                memory::write_rows(classes, [lanes.len(), 1], lanes.cost(), |rows, out| {
                    lanes.blocks(rows, |rows, values| {
                        let classes = out.fill(rows.len(), 0);
                        match count_ones(values, width, classes) {
                            Some(at) => Err(undecodable(
                                rows.start + at,
                                fault(&values[at * width..][..width]),
                            )),
                            None => Ok(()),
                        }
                    })
                })
            })
        })
    }
}

/// Counts the ones of each row of `values`, and gives the first row that is not ones and then zeros.
fn count_ones<T: Element>(values: &[T], width: usize, counts: &mut [usize]) -> Option<usize> {
    vectorize(
        #[inline(always)]
        || {
            for (row, (values, count)) in values.chunks_exact(width.max(1)).zip(counts).enumerate()
            {
                let mut good = (values[0] == T::ONE) | (values[0] == T::ZERO);
                for (&before, &value) in values.iter().zip(&values[1..]) {
                    good &= (value == before) | (value == T::ZERO);
                }
                if !good {
                    return Some(row);
                }
                *count = values.partition_point(|&value| value == T::ONE);
            }
            None
        },
    )
}

fn fault<T: Element>(row: &[T]) -> String {
    let mut marks = row.iter().enumerate().filter(|mark| *mark.1 != T::ZERO);
    let checked = marks.try_for_each(|(at, &value)| check_on(value, at, [T::ONE, T::ZERO]));
    checked.err().unwrap_or("it has a one after a zero".into())
}
