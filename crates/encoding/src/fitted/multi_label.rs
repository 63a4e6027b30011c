use std::borrow::Borrow;

use batchwise_tensor_core::saved::Version;
use batchwise_tensor_core::{ArrayLike, Csr, Element, Ragged};
use ndarray::{Array2, Ix2};
use serde::{Deserialize, Serialize};

use super::LabelEncoder;
use super::lookup::{Lookup, put};
use crate::index::ABSENT;
use crate::input::Borrowed;
use crate::{Category, Error, MultiHot, Place, Value};

/// Sets of labels to rows of ones and zeros, as scikit-learn's `MultiLabelBinarizer`.
///
/// To declare the classes or fit them chunk by chunk, make a [`LabelEncoder`] and convert it.
///
/// ```
/// use batchwise_encoding::{MultiLabelBinarizer, ndarray::array};
///
/// let genres = [vec!["jazz", "soul"], vec!["folk"]];
/// let binarizer = MultiLabelBinarizer::<String>::fit(&genres)?;
/// assert_eq!(binarizer.classes(), ["folk", "jazz", "soul"]);
/// assert_eq!(binarizer.transform::<u8>(&genres)?, array![[0, 1, 1], [1, 0, 0]]);
/// # Ok::<(), batchwise_encoding::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    bound(
        serialize = "K: Category + Serialize",
        deserialize = "K: Category + Deserialize<'de>"
    )
)]
pub struct MultiLabelBinarizer<K> {
    version: Version<1>,
    labels: LabelEncoder<K>,
    ignore_unknown: bool,
}

impl<K> From<LabelEncoder<K>> for MultiLabelBinarizer<K> {
    fn from(labels: LabelEncoder<K>) -> Self {
        Self {
            version: Version,
            labels,
            ignore_unknown: false,
        }
    }
}

impl<K: Category> MultiLabelBinarizer<K> {
    /// Learns the classes of `sets`.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`] for no labels at all, and [`Error::Missing`] for a missing one.
    pub fn fit(sets: impl IntoIterator<Item: IntoIterator<Item: Value<K>>>) -> Result<Self, Error> {
        // Labels are taken as they come, so the row of a missing one is noted on the way.
        let mut missing = None;
        let labels = sets
            .into_iter()
            .enumerate()
            .flat_map(|(row, set)| set.into_iter().map(move |label| (row, label)));
        let fitted = LabelEncoder::fit(labels.map(|(row, label)| {
            if label.key().is_none() {
                missing.get_or_insert(row);
            }
            label
        }));
        match missing {
            Some(row) => Err(Error::Missing {
                place: Place::row(row),
            }),
            None => Ok(fitted?.into()),
        }
    }

    /// Leaves out unknown and missing labels, which are otherwise an error.
    #[must_use]
    pub fn ignore_unknown(self) -> Self {
        Self {
            ignore_unknown: true,
            ..self
        }
    }

    /// The class of each column.
    pub fn classes(&self) -> &[K] {
        self.labels.classes()
    }

    /// One dense row for each set.
    ///
    /// # Errors
    ///
    /// [`Error::Unknown`] or [`Error::Missing`] for the first label that is no class, and [`Error::Memory`].
    pub fn transform<T: Element>(
        &self,
        sets: impl IntoIterator<Item: IntoIterator<Item: Value<K>>>,
    ) -> Result<Array2<T>, Error> {
        let mut out = Array2::default((0, 0));
        self.transform_into(sets, &mut out)?;
        Ok(out)
    }

    /// As [`Self::transform`], in the buffer of `out` if it is large enough.
    ///
    /// # Errors
    ///
    /// As [`Self::transform`]. `out` is then as it was.
    pub fn transform_into<T: Element, V: Value<K>>(
        &self,
        sets: impl IntoIterator<Item: IntoIterator<Item = V>>,
        out: &mut Array2<T>,
    ) -> Result<(), Error> {
        self.multi_hot().write(
            &self.codes::<V>(sets.into_iter().collect::<Ragged<V>>())?,
            out,
        )
    }

    /// As [`Self::transform`], with only the ones stored.
    ///
    /// # Errors
    ///
    /// As [`Self::transform`].
    pub fn transform_sparse<T: Element>(
        &self,
        sets: impl IntoIterator<Item: IntoIterator<Item: Value<K>>>,
    ) -> Result<Csr<T>, Error> {
        self.sparse(sets)
    }

    fn sparse<T: Element, V: Value<K>>(
        &self,
        sets: impl IntoIterator<Item: IntoIterator<Item = V>>,
    ) -> Result<Csr<T>, Error> {
        self.multi_hot()
            .compress(self.codes::<V>(sets.into_iter().collect::<Ragged<V>>())?)
    }

    /// The classes that are on in each row.
    ///
    /// # Errors
    ///
    /// As [`MultiHot::decode`].
    pub fn inverse_transform(
        &self,
        encoded: impl ArrayLike<Elem: Element, Dim = Ix2>,
    ) -> Result<Ragged<&K>, Error> {
        let (codes, offsets) = self.multi_hot().decode(encoded)?.into_parts();
        Ok(Ragged::from_parts(
            self.labels.inverse_transform(codes)?,
            offsets,
        )?)
    }

    pub(crate) fn multi_hot(&self) -> MultiHot {
        MultiHot::new(self.classes().len())
    }

    pub(crate) fn codes<V: Value<K>>(
        &self,
        sets: Ragged<impl Borrow<V> + Sync>,
    ) -> Result<Ragged<u32>, Error> {
        let (labels, offsets) = sets.into_parts();
        let (column, labels, mut codes) =
            (&self.labels.0, Borrowed::<_, V>::new(&labels), Vec::new());
        let lookup = Lookup::new(std::slice::from_ref(column), &labels)?;
        let code = |number| {
            column
                .code(number)
                .or(self.ignore_unknown.then_some(ABSENT))
        };
        if let Some(cell) =
            lookup.write(&mut codes, 1, &|_, numbers, out| put(numbers, out, 1, code))?
        {
            let set = offsets.partition_point(|&start| start <= cell.row) - 1;
            return Err(lookup.fault::<u32>(cell, Place::row(set), None));
        }
        let any_unknown = self.ignore_unknown && codes.contains(&ABSENT);
        let sets = Ragged::from_parts(codes, offsets)?;
        if !any_unknown {
            return Ok(sets);
        }
        Ok(sets
            .rows()
            .map(|set| set.iter().copied().filter(|&code| code != ABSENT))
            .collect())
    }
}
