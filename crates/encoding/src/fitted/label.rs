use batchwise_tensor_core::saved::Version;
use batchwise_tensor_core::{ArrayLike, Element, Integer};
use ndarray::{Array1, Ix1};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::lookup::{known, look_up, unknown_or_narrow};
use super::{Column, Missing};
use crate::error::same_len;
use crate::output::exactly;
use crate::{Category, Error, Place, Tabular, Value, Vocabulary};

/// Class labels to `0..classes` in sorted order, as scikit-learn's `LabelEncoder`.
///
/// ```
/// use batchwise_encoding::{LabelEncoder, ndarray::array};
///
/// let encoder = LabelEncoder::<String>::fit(["sv", "da", "sv", "nb"])?;
/// assert_eq!(encoder.transform::<u8>(["nb", "sv"])?, array![1, 2]);
/// assert_eq!(encoder.inverse_transform(&[0])?, ["da"]);
/// assert_eq!(serde_json::to_string(&encoder)?, r#"{"version":1,"classes":["da","nb","sv"]}"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct LabelEncoder<K>(pub(super) Column<K>);

impl<K: Category> LabelEncoder<K> {
    /// Learns the classes of `labels`.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`] for no labels, and [`Error::Missing`] for a missing one.
    pub fn fit(labels: impl IntoIterator<Item: Value<K>>) -> Result<Self, Error> {
        let mut vocabulary = Vocabulary::new();
        in_chunks(labels, |first, labels| {
            none_missing(first, labels)?;
            vocabulary.update(labels)
        })?;
        Self::from_vocabulary(vocabulary)
    }

    /// As [`Self::fit`], from the counts of one column.
    ///
    /// # Errors
    ///
    /// As [`Self::fit`], and [`Error::Shape`] for several columns.
    pub fn from_vocabulary(mut vocabulary: Vocabulary<K>) -> Result<Self, Error> {
        let tally = vocabulary.columns.pop().ok_or(Error::Empty)?;
        same_len("the number of columns", vocabulary.columns.len() + 1, 1)?;
        if tally.missing > 0 {
            return Err(Error::Missing {
                place: Place::default(),
            });
        }
        Self::new(
            tally
                .into_sorted()
                .into_iter()
                .map(|(class, _)| class)
                .collect(),
        )
    }

    /// Numbers `classes` in the order given.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a class that comes twice, and [`Error::Missing`] for a missing one.
    pub fn from_classes<V: Value<K>>(classes: impl IntoIterator<Item = V>) -> Result<Self, Error> {
        let own = |(row, class): (usize, V)| {
            class.key().map(V::own).ok_or(Error::Missing {
                place: Place::row(row),
            })
        };
        Self::new(
            classes
                .into_iter()
                .enumerate()
                .map(own)
                .collect::<Result<_, _>>()?,
        )
    }

    fn new(classes: Vec<K>) -> Result<Self, Error> {
        Column::new(String::new(), classes, Vec::new(), Missing::Unknown).map(Self)
    }

    /// The classes, in the order of their codes.
    pub fn classes(&self) -> &[K] {
        self.0.categories()
    }

    /// The code of each label, as an integer or a float.
    ///
    /// # Errors
    ///
    /// [`Error::Unknown`], [`Error::Missing`] or [`Error::Narrow`] for the first label that has no code in `T`.
    pub fn transform<T: Element>(
        &self,
        labels: impl IntoIterator<Item: Value<K>>,
    ) -> Result<Array1<T>, Error> {
        let mut codes = Vec::new();
        in_chunks(labels, |first, labels| {
            let more = self.codes(first, &labels)?;
            if first == 0 {
                codes = more
            } else {
                codes.extend(more)
            }
            Ok(())
        })?;
        Ok(codes.into())
    }

    /// `first` is the row of the first label, for messages.
    pub(crate) fn codes<T: Element>(
        &self,
        first: usize,
        labels: &impl Tabular<Cell: Value<K>>,
    ) -> Result<Vec<T>, Error> {
        let refuse = |place: Place, _, value: &_, code| {
            unknown_or_narrow::<K, T>(
                Place::row(first + place.row.unwrap_or(0)),
                value,
                known(code).map(i64::from),
            )
        };
        let columns = std::slice::from_ref(&self.0);
        Ok(look_up(
            columns,
            labels,
            |_, _, code| exactly(known(code)?.into()),
            refuse,
        )?
        .1)
    }

    /// The class of each code.
    ///
    /// # Errors
    ///
    /// [`Error::Index`] for a code outside `0..classes`.
    pub fn inverse_transform(
        &self,
        codes: impl ArrayLike<Elem: Integer, Dim = Ix1>,
    ) -> Result<Vec<&K>, Error> {
        let (classes, codes) = (self.classes(), codes.as_view());
        let mut decoded = Vec::with_capacity(codes.len());
        for (row, code) in codes.iter().enumerate() {
            let class = usize::try_from(code.to_index())
                .ok()
                .and_then(|code| classes.get(code));
            let outside = || Error::Index {
                place: Place::row(row),
                value: code.to_i128(),
                len: classes.len(),
            };
            decoded.push(class.ok_or_else(outside)?);
        }
        Ok(decoded)
    }
}

/// Hands `work` the items a slice at a time, with the row of the first, so that threads can share
/// them and an iterator is never held whole.
fn in_chunks<V>(
    items: impl IntoIterator<Item = V>,
    mut work: impl FnMut(usize, &[V]) -> Result<(), Error>,
) -> Result<(), Error> {
    const CHUNK: usize = 1 << 18;
    let (mut items, mut chunk, mut first) = (items.into_iter(), Vec::new(), 0);
    loop {
        chunk.clear();
        chunk.extend(items.by_ref().take(CHUNK));
        work(first, &chunk)?;
        if chunk.len() < CHUNK {
            return Ok(());
        }
        first += CHUNK;
    }
}

fn none_missing<K>(first: usize, labels: &[impl Value<K>]) -> Result<(), Error> {
    match labels.iter().position(|label| label.key().is_none()) {
        Some(offset) => Err(Error::Missing {
            place: Place::row(first + offset),
        }),
        None => Ok(()),
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved<C> {
    version: Version<1>,
    classes: C,
}

impl<K: Category + Serialize> Serialize for LabelEncoder<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Saved {
            version: Version,
            classes: self.classes(),
        }
        .serialize(serializer)
    }
}

impl<'de, K: Category + Deserialize<'de>> Deserialize<'de> for LabelEncoder<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Saved::deserialize(deserializer)?.classes).map_err(serde::de::Error::custom)
    }
}
