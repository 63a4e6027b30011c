use batchwise_tensor_core::saved::Version;
use batchwise_tensor_core::{ArrayLike, Element, Integer, memory};
use ndarray::{Array1, Ix1};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::lookup::{Lookup, put_codes, rank, write_cells};
use super::{Column, Missing};
use crate::error::same_len;
use crate::input::{Borrowed, blocks, is_text};
use crate::output::too_narrow;
use crate::read::Keep;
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
        Self::from_vocabulary(read(labels, |_| ())?)
    }

    /// As [`Self::fit`] and then [`Self::transform`], reading the labels only once.
    ///
    /// # Errors
    ///
    /// As those two.
    pub fn fit_transform<T: Element>(
        labels: impl IntoIterator<Item: Value<K>>,
    ) -> Result<(Self, Array1<T>), Error> {
        let labels = labels.into_iter();
        let mut numbers = memory::with_capacity(&[labels.size_hint().0])?;
        let vocabulary = read(labels, |more| numbers.extend_from_slice(more))?;
        let ((encoder, ranks), mut codes) = (Self::ranked(vocabulary)?, Vec::new());
        let source = |[_, first]: [usize; 2], out: &mut [u32], _: &mut Vec<u32>| {
            rank(&numbers[first..], &ranks, out)
        };
        let sink = |_, numbers: &[u32], out: &mut [T]| {
            put_codes(&encoder.0, numbers, out, 1, |code| Some(code.into()))
        };
        if let Some(cell) = write_cells(&mut codes, [numbers.len(), 1, 1], &source, &sink)? {
            let class = format!("{:?}", encoder.classes()[cell.number as usize]);
            return Err(too_narrow::<T>(
                Place::row(cell.row),
                class,
                cell.number.into(),
            ));
        }
        Ok((encoder, codes.into()))
    }

    /// As [`Self::fit`], from the counts of one column.
    ///
    /// # Errors
    ///
    /// As [`Self::fit`], and [`Error::Shape`] for several columns.
    pub fn from_vocabulary(vocabulary: Vocabulary<K>) -> Result<Self, Error> {
        Ok(Self::ranked(vocabulary)?.0)
    }

    /// The encoder, and the code of each of the vocabulary's categories.
    fn ranked(mut vocabulary: Vocabulary<K>) -> Result<(Self, Vec<u32>), Error> {
        let mut tally = vocabulary.columns.pop().ok_or(Error::Empty)?;
        same_len("the number of columns", vocabulary.columns.len() + 1, 1)?;
        if tally.missing > 0 {
            return Err(Error::Missing {
                place: Place::default(),
            });
        }
        let order = tally.categories.rising();
        let ranks = tally.categories.reorder(&order);
        let column = Column::of_index(
            String::new(),
            tally.categories,
            order.len(),
            Missing::Unknown,
        );
        Ok((Self(column), ranks))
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
        self.encode(labels.into_iter())
    }

    fn encode<T: Element, V: Value<K>>(
        &self,
        labels: impl Iterator<Item = V>,
    ) -> Result<Array1<T>, Error> {
        let (least, mut codes, mut more) = (labels.size_hint().0, Vec::new(), Vec::new());
        let len = chunk_len::<K>(self.classes().len());
        if least > len {
            codes = memory::with_capacity(&[least])?;
        }
        in_chunks(labels, len, |first, labels| {
            if codes.capacity() == 0 {
                self.codes(first, &Borrowed::<V, V>::new(labels), &mut codes)?;
            } else {
                self.codes(first, &Borrowed::<V, V>::new(labels), &mut more)?;
                codes.extend_from_slice(&more);
            }
            Ok(len)
        })?;
        Ok(codes.into())
    }

    /// Replaces `codes`. `first` is the row of the first label, for messages.
    pub(crate) fn codes<T: Element>(
        &self,
        first: usize,
        labels: &impl Tabular<Cell: Value<K>>,
        codes: &mut Vec<T>,
    ) -> Result<(), Error> {
        let lookup = Lookup::new(std::slice::from_ref(&self.0), labels)?;
        let code = |number| self.0.code(number).map(i64::from);
        let refused = lookup.write(codes, 1, &|_, numbers, out| {
            put_codes(&self.0, numbers, out, 1, code)
        })?;
        refused.map_or(Ok(()), |cell| {
            Err(lookup.fault::<T>(cell, Place::row(first + cell.row), code(cell.number)))
        })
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
        let class = |row: usize| {
            let class = usize::try_from(codes[row].to_index()).ok();
            class
                .and_then(|code| classes.get(code))
                .ok_or_else(|| Error::Index {
                    place: Place::row(row),
                    value: codes[row].to_i128(),
                    len: classes.len(),
                })
        };
        let mut decoded = Vec::new();
        memory::write_rows(&mut decoded, [codes.len(), 1], 16, |rows, out| {
            for block in blocks(rows) {
                for (out, row) in out
                    .fill(block.len(), class(block.start)?)
                    .iter_mut()
                    .zip(block)
                {
                    *out = class(row)?;
                }
            }
            Ok::<(), Error>(())
        })?;
        Ok(decoded)
    }
}

/// Gathers the classes of `labels`, and gives `numbered` their numbers a chunk at a time.
fn read<K: Category, V: Value<K>>(
    labels: impl IntoIterator<Item = V>,
    mut numbered: impl FnMut(&[u32]),
) -> Result<Vocabulary<K>, Error> {
    let mut vocabulary = Vocabulary::new();
    in_chunks(labels, chunk_len::<K>(0), |first, labels| {
        let numbers = vocabulary.read(
            &Borrowed::<V, V>::new(labels),
            Keep {
                counts: false,
                cells: true,
            },
        )?;
        numbered(numbers.as_slice().expect("they are in row-major order"));
        match vocabulary.columns.first() {
            Some(tally) if tally.missing > 0 => none_missing(first, labels).map(|()| 1),
            tally => Ok(chunk_len::<K>(tally.map_or(0, |tally| tally.counts.len()))),
        }
    })?;
    Ok(vocabulary)
}

/// How many labels to take at a time: enough for threads, unless handing a label to another thread
/// would cost more than finding it among so few plain `classes`.
fn chunk_len<K: Category>(classes: usize) -> usize {
    if is_text::<K>() || std::mem::needs_drop::<K>() || classes > 1 << 14 {
        1 << 17
    } else {
        1 << 13
    }
}

/// Hands `work` the items a slice at a time, with the row of the first, so that an iterator is
/// never held whole. The first slice has `len` items, and `work` gives the length of the next.
fn in_chunks<V>(
    items: impl IntoIterator<Item = V>,
    mut len: usize,
    mut work: impl FnMut(usize, &[V]) -> Result<usize, Error>,
) -> Result<(), Error> {
    let (mut items, mut chunk, mut first) = (items.into_iter(), Vec::new(), 0);
    loop {
        chunk.clear();
        chunk.extend(items.by_ref().take(len));
        let next = work(first, &chunk)?;
        if chunk.len() < len {
            return Ok(());
        }
        (first, len) = (first + len, next);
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
