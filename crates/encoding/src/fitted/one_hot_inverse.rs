//! From a one-hot encoder's rows back to categories.

use batchwise_tensor_core::{ArrayLike, Csr, Element, memory};
use ndarray::{Array2, Dim, Ix2};

use super::{Decoded, OneHotEncoder};
use crate::error::same_len;
use crate::lanes::{check_on, with_lanes};
use crate::{Category, Error, Place, output};

impl<K: Category> OneHotEncoder<K> {
    /// What each row of ones and zeros stands for.
    ///
    /// # Errors
    ///
    /// [`Error::Decode`] for a row that this encoder never writes, and [`Error::Shape`].
    pub fn inverse_transform<T: Element>(
        &self,
        encoded: impl ArrayLike<Elem = T, Dim = Ix2>,
    ) -> Result<Array2<Decoded<&K>>, Error> {
        let encoded = encoded.as_view();
        same_len("the number of columns", encoded.ncols(), self.width())?;
        let shape = [encoded.nrows(), self.columns().len()];
        with_lanes(encoded, 1, |lanes| {
            output::build(Dim(shape), |decoded| {
                memory::write_rows(decoded, shape, lanes.cost(), |rows, out| {
                    lanes.marks(rows, T::ZERO, |row, lane, marks| {
                        let marks = marks.iter().map(|&at| (at, lane[at]));
                        self.decode(row, marks, out.fill(shape[1], Decoded::Unknown))
                    })
                })
            })
        })
    }

    /// As [`Self::inverse_transform`], from a sparse matrix.
    ///
    /// # Errors
    ///
    /// As [`Self::inverse_transform`].
    pub fn inverse_transform_sparse<T: Element>(
        &self,
        encoded: &Csr<T>,
    ) -> Result<Array2<Decoded<&K>>, Error> {
        same_len("the number of columns", encoded.shape().1, self.width())?;
        let shape = [encoded.shape().0, self.columns().len()];
        output::build(Dim(shape), |decoded| {
            memory::write_rows(decoded, shape, 64 * shape[1], |mut rows, out| {
                rows.try_for_each(|row| {
                    let stored = encoded.offsets()[row]..encoded.offsets()[row + 1];
                    let columns = encoded.indices()[stored.clone()]
                        .iter()
                        .map(|&at| at as usize);
                    let cells = columns.zip(encoded.values()[stored].iter().copied());
                    let marks = cells.filter(|cell| cell.1 != T::ZERO);
                    self.decode(row, marks, out.fill(shape[1], Decoded::Unknown))
                })
            })
        })
    }

    /// `marks` are the output columns of a row that are not 0, rising, and their values.
    #[inline]
    fn decode<'a, T: Element>(
        &'a self,
        row: usize,
        mut marks: impl Iterator<Item = (usize, T)>,
        out: &mut [Decoded<&'a K>],
    ) -> Result<(), Error> {
        let mut next = marks.next();
        for ((column, span), out) in self.columns().iter().zip(&self.spans).zip(out) {
            let fault = |reason| Error::Decode {
                place: Place::cell(column.name(), row),
                reason,
            };
            let (mut count, mut last) = (0, 0);
            while let Some((at, value)) = next.filter(|mark| mark.0 < span.end as usize) {
                (count, last, next) = (count + 1, at - span.start as usize, marks.next());
                check_on(value, last, [T::ONE, T::ZERO]).map_err(fault)?;
            }
            let meaning = match count {
                1 => column.decode(last + span.first_code as usize),
                0 if span.first_code > 0 => column.decode(0),
                0 if span.ignores => Some(Decoded::Unknown),
                _ => None,
            };
            *out = meaning.ok_or_else(|| fault(format!("it has {count} values on")))?;
        }
        Ok(())
    }
}
