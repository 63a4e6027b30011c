use batchwise_tensor_core::{ArrayLike, Element, Integer, memory, row_major};
use ndarray::{Array, Axis, Dimension, RemoveAxis};

use super::{check_indices, with_axis};
use crate::error::{ensure, same_len};
use crate::output::{self, mark_rows, read_marks};
use crate::{Error, Place};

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
        output::build(shape.clone(), |classes| {
            memory::reuse(classes, shape.slice())?;
            let mut marks = Vec::new();
            for (row, lane) in encoded.lanes(axis).into_iter().enumerate() {
                let fault = |reason| Error::Decode {
                    place: Place::row(row),
                    reason,
                };
                read_marks(lane, [T::ONE, T::ZERO], &mut marks).map_err(fault)?;
                if marks.last().is_some_and(|&last| last >= marks.len()) {
                    return Err(fault("it has a one after a zero".into()));
                }
                classes.push(marks.len());
            }
            Ok(())
        })
    }
}
