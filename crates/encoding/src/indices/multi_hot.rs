use batchwise_tensor_core::{ArrayLike, Csr, Element, Integer, Ragged};
use ndarray::{Array2, Dim, Ix2};

use crate::error::same_len;
use crate::output::{self, mark_rows, read_marks};
use crate::{Error, Place};

/// Sets of indices to rows of ones and zeros. An index that a set repeats counts once.
///
/// ```
/// use batchwise_encoding::{MultiHot, ndarray::array};
///
/// let hot = MultiHot::new(3).encode::<u8>([vec![0, 2], vec![]])?;
/// assert_eq!(hot, array![[1, 0, 1], [0, 0, 0]]);
/// assert_eq!(MultiHot::new(3).decode(&hot)?[0], [0, 2]);
/// # Ok::<(), batchwise_encoding::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct MultiHot {
    depth: usize,
    ignored: Option<i64>,
}

/// A set of indices: a `Vec`, a slice or an array of integers, owned or borrowed.
pub trait IndexSet {
    /// The indices.
    fn indices(&self) -> &[impl Integer];
}

macro_rules! sets {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<I: Integer, $($generics)*> IndexSet for $type {
            fn indices(&self) -> &[impl Integer] {
                &self[..]
            }
        }
    )*};
}

sets!([] [I], [] Vec<I>, [const N: usize] [I; N]);

impl<S: IndexSet + ?Sized> IndexSet for &S {
    fn indices(&self) -> &[impl Integer] {
        S::indices(self)
    }
}

impl MultiHot {
    /// `depth` classes, with no index ignored.
    pub fn new(depth: usize) -> Self {
        Self {
            depth,
            ignored: None,
        }
    }

    /// An index that is left out, such as the padding of sets of one length.
    pub fn ignore_index(self, index: i64) -> Self {
        Self {
            ignored: Some(index),
            ..self
        }
    }

    /// One row for each set: a `Vec`, a slice or a row of a [`Ragged`].
    ///
    /// # Errors
    ///
    /// [`Error::Index`] for an index outside `0..depth` that is not ignored, [`Error::Invalid`] for
    /// a depth of 2^32 - 1 or more, and [`Error::Memory`].
    pub fn encode<T: Element>(
        &self,
        sets: impl IntoIterator<Item: IndexSet>,
    ) -> Result<Array2<T>, Error> {
        let mut out = Array2::default((0, 0));
        self.encode_into(sets, &mut out)?;
        Ok(out)
    }

    /// As [`Self::encode`], in the buffer of `out` if it is large enough.
    ///
    /// # Errors
    ///
    /// As [`Self::encode`]. `out` is then as it was.
    pub fn encode_into<T: Element>(
        &self,
        sets: impl IntoIterator<Item: IndexSet>,
        out: &mut Array2<T>,
    ) -> Result<(), Error> {
        self.write(&self.checked(sets)?, out)
    }

    /// As [`Self::encode`], with only the ones stored.
    ///
    /// # Errors
    ///
    /// As [`Self::encode`].
    pub fn encode_sparse<T: Element>(
        &self,
        sets: impl IntoIterator<Item: IndexSet>,
    ) -> Result<Csr<T>, Error> {
        self.compress(&self.checked(sets)?)
    }

    /// The indices that are on in each row, rising.
    ///
    /// # Errors
    ///
    /// [`Error::Decode`] for a value other than 0 and 1, and [`Error::Shape`] for another depth.
    pub fn decode<T: Element>(
        &self,
        encoded: impl ArrayLike<Elem = T, Dim = Ix2>,
    ) -> Result<Ragged<usize>, Error> {
        let encoded = encoded.as_view();
        same_len("the number of columns", encoded.ncols(), self.depth)?;
        let (mut sets, mut marks) = (Ragged::new(), Vec::new());
        for (row, values) in encoded.outer_iter().enumerate() {
            read_marks(values, [T::ONE, T::ZERO], &mut marks).map_err(|reason| Error::Decode {
                place: Place::row(row),
                reason,
            })?;
            sets.push_slice(&marks);
        }
        Ok(sets)
    }

    fn checked(&self, sets: impl IntoIterator<Item: IndexSet>) -> Result<Ragged<u32>, Error> {
        output::check_width(self.depth)?;
        let mut checked = Ragged::new();
        for (row, set) in sets.into_iter().enumerate() {
            let kept = || {
                set.indices()
                    .iter()
                    .filter(|index| Some(index.to_i64()) != self.ignored)
            };
            if let Some(index) = kept().find(|index| index.to_index() >= self.depth as u64) {
                return Err(Error::Index {
                    place: Place::row(row),
                    value: index.to_i128(),
                    len: self.depth,
                });
            }
            checked.push(kept().map(|index| index.to_index() as u32));
        }
        Ok(checked)
    }

    /// Writes sets whose indices are in range.
    pub(crate) fn write<T: Element>(
        &self,
        sets: &Ragged<u32>,
        out: &mut Array2<T>,
    ) -> Result<(), Error> {
        let shape = [sets.len(), self.depth];
        output::rebuild(out, Dim(shape), |values| {
            mark_rows(values, shape, T::ZERO, |rows, out| {
                for (offset, row) in rows.enumerate() {
                    sets[row]
                        .iter()
                        .for_each(|&index| out[offset * self.depth + index as usize] = T::ONE);
                }
            })
        })
    }

    /// As [`Self::write`], sparse.
    pub(crate) fn compress<T: Element>(&self, sets: &Ragged<u32>) -> Result<Csr<T>, Error> {
        let (mut columns, mut sorted) = (
            Ragged::with_capacity(sets.len(), sets.values().len()),
            Vec::new(),
        );
        for set in sets {
            set.clone_into(&mut sorted);
            sorted.sort_unstable();
            sorted.dedup();
            columns.push_slice(&sorted);
        }
        output::sparse(self.depth, columns, T::ONE)
    }
}
