use batchwise_tensor_core::{ArrayLike, Csr, Element, Integer, Ragged, parallel};
use ndarray::{Array2, Dim, Ix2};

use crate::error::same_len;
use crate::index::roomy;
use crate::lanes::{check_on, undecodable, with_lanes};
use crate::output::{self, mark_rows};
use crate::sorter::Sorter;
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
        self.compress(self.checked(sets)?)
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
        let parts = with_lanes(encoded, 1, |lanes| {
            let parts = parallel::map_chunks(lanes.len(), lanes.cost(), |rows| {
                let mut sets = Ragged::with_capacity(rows.len(), rows.len());
                lanes.marks(rows, T::ZERO, |row, lane, marks| {
                    let check = |&at: &usize| check_on(lane[at], at, [T::ONE, T::ZERO]);
                    marks
                        .iter()
                        .try_for_each(check)
                        .map_err(|why| undecodable(row, why))?;
                    sets.push(marks.iter().copied());
                    Ok(())
                })?;
                Ok(sets)
            });
            parts.into_iter().collect::<Result<Vec<_>, _>>()
        })?;
        output::concat(parts.iter())
    }

    fn checked(&self, sets: impl IntoIterator<Item: IndexSet>) -> Result<Ragged<u32>, Error> {
        output::check_width(self.depth)?;
        let sets = sets.into_iter();
        let (mut values, mut offsets) = (Vec::new(), roomy(sets.size_hint().0.saturating_add(1)));
        offsets.push(0);
        for (row, set) in sets.enumerate() {
            for index in set.indices() {
                if Some(index.to_i64()) == self.ignored {
                    continue;
                }
                if index.to_index() >= self.depth as u64 {
                    return Err(Error::Index {
                        place: Place::row(row),
                        value: index.to_i128(),
                        len: self.depth,
                    });
                }
                values.push(index.to_index() as u32);
            }
            offsets.push(values.len());
        }
        Ok(Ragged::from_parts(values, offsets)?)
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
    pub(crate) fn compress<T: Element>(&self, sets: Ragged<u32>) -> Result<Csr<T>, Error> {
        output::sparse(self.depth, sorted(sets)?, T::ONE)
    }
}

/// Sorts each set and drops its repeats, in place.
fn sorted(sets: Ragged<u32>) -> Result<Ragged<u32>, Error> {
    let (mut values, mut offsets) = sets.into_parts();
    let rows = offsets.len() - 1;
    let step = parallel::chunk_len(rows, 128 * (1 + values.len() / rows.max(1)));
    let (mut rest, mut start) = (&mut values[..], 0);
    let tasks = offsets[1..].chunks_mut(step).map(|ends| {
        let first = std::mem::replace(&mut start, ends[ends.len() - 1]);
        (
            first,
            rest.split_off_mut(..start - first)
                .expect("offsets lie inside"),
            ends,
        )
    });
    let parts = parallel::map(tasks, |(first, values, ends)| {
        let (mut start, mut kept, mut sorter) = (0, 0, Sorter::default());
        for end in ends {
            let set = sorter.sort(&values[start..*end - first]);
            let mut last = u32::MAX;
            for index in set.iter().map(|key| (key >> 32) as u32) {
                values[kept] = index;
                kept += usize::from(std::mem::replace(&mut last, index) != index);
            }
            (start, *end) = (*end - first, kept);
        }
        first..first + kept
    });
    let mut len = 0;
    for (part, ends) in parts.into_iter().zip(offsets[1..].chunks_mut(step)) {
        values.copy_within(part.clone(), len);
        ends.iter_mut().for_each(|end| *end += len);
        len += part.len();
    }
    values.truncate(len);
    Ok(Ragged::from_parts(values, offsets)?)
}
