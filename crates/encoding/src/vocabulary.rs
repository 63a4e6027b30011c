use batchwise_tensor_core::parallel;
use batchwise_tensor_core::saved::Version;
use serde::{Deserialize, Serialize};

use crate::error::{ensure, same_len};
use crate::index::{Index, check_count};
use crate::input::Key;
use crate::seen::Seen;
use crate::{Category, Error, Tabular, Value};

/// What looking up one value costs, as [`parallel`] counts it.
pub(crate) const LOOKUP_COST: usize = 128;
/// Far more rows than any run sees, and few enough that no sum of counts overflows.
const MOST_ROWS: u64 = 1 << 56;

/// How often each category of each column has been seen. Every fitted encoder starts from one.
///
/// Use it to fit chunk by chunk, or on several threads or machines: it is a serde value, and
/// however the rows were split and ordered, the encoder is the same.
///
/// ```
/// use batchwise_encoding::{LabelEncoder, Vocabulary};
///
/// let (mut here, mut there) = (Vocabulary::<String>::new(), Vocabulary::new());
/// here.update(&["sv", "da"])?;
/// there.update(&["nb", "sv"])?;
/// here.merge(&there)?;
/// assert_eq!(LabelEncoder::from_vocabulary(here)?.classes(), ["da", "nb", "sv"]);
/// # Ok::<(), batchwise_encoding::Error>(())
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(
    try_from = "Saved<K>",
    bound(deserialize = "K: Category + Deserialize<'de>")
)]
pub struct Vocabulary<K> {
    version: Version<1>,
    pub(crate) rows: u64,
    pub(crate) columns: Vec<Tally<K>>,
}

/// One column's categories in the order they were met, and their counts.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(bound(deserialize = "K: Category + Deserialize<'de>"))]
pub(crate) struct Tally<K> {
    pub categories: Index<K>,
    pub counts: Vec<u64>,
    pub missing: u64,
}

#[derive(Deserialize)]
#[serde(bound = "K: Category + Deserialize<'de>")]
struct Saved<K> {
    version: Version<1>,
    rows: u64,
    columns: Vec<Tally<K>>,
}

impl<K> TryFrom<Saved<K>> for Vocabulary<K> {
    type Error = Error;

    fn try_from(
        Saved {
            version,
            rows,
            columns,
        }: Saved<K>,
    ) -> Result<Self, Error> {
        check_rows(rows)?;
        for Tally {
            categories,
            counts,
            missing,
        } in &columns
        {
            same_len(
                "the number of counts",
                counts.len(),
                categories.keys().len(),
            )?;
            ensure!(!counts.contains(&0), "a category has a count of 0");
            let total = counts
                .iter()
                .try_fold(*missing, |total, &count| total.checked_add(count));
            ensure!(
                total == Some(rows),
                "a column's counts do not add up to the {rows} rows"
            );
        }
        Ok(Self {
            version,
            rows,
            columns,
        })
    }
}

fn check_rows(rows: u64) -> Result<(), Error> {
    ensure!(
        rows <= MOST_ROWS,
        "{rows} rows are too many: the limit is 2^56"
    );
    Ok(())
}

impl<K> Default for Vocabulary<K> {
    fn default() -> Self {
        Self {
            version: Version,
            rows: 0,
            columns: Vec::new(),
        }
    }
}

impl<K: Category> Vocabulary<K> {
    /// Nothing seen yet. The first rows set the number of columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of rows seen.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Counts more rows.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] for a ragged table or another number of columns than before.
    pub fn update<V: Value<K>>(&mut self, table: impl Tabular<Cell = V>) -> Result<(), Error> {
        self.count::<V>(&Seen::new(&table, false)?)
    }

    pub(crate) fn count<V: Value<K>>(&mut self, seen: &Seen<'_, V::Key>) -> Result<(), Error> {
        let Seen {
            rows: rows @ 1..,
            width,
            ref chunks,
            ..
        } = *seen
        else {
            return Ok(());
        };
        let most = |column: usize| {
            chunks
                .iter()
                .map(|tallies| tallies[column].counts.len())
                .sum()
        };
        self.admit(rows as u64, (0..width).map(most).collect())?;
        let absorb = |(column, tally): (usize, &mut Tally<K>)| {
            // Growing a large table step by step costs more than the room that repeats leave unused.
            tally.categories.reserve(if most(column) > rows / 2 {
                most(column) / 2
            } else {
                0
            });
            for Tally {
                categories,
                counts,
                missing,
            } in chunks.iter().map(|tallies| &tallies[column])
            {
                tally.missing += missing;
                for (&key, &count) in categories.keys().iter().zip(counts) {
                    tally.add(key, count, V::borrow, || V::own(key));
                }
            }
        };
        let columns = self.columns.iter_mut().enumerate();
        if parallel::pays((0..width).map(most).sum(), LOOKUP_COST) {
            parallel::map(columns, absorb);
        } else {
            columns.for_each(absorb);
        }
        Ok(())
    }

    /// Adds what another vocabulary has seen.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] if both have rows, and their numbers of columns differ.
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        self.admit(
            other.rows,
            other
                .columns
                .iter()
                .map(|tally| tally.counts.len())
                .collect(),
        )?;
        for (tally, other) in self.columns.iter_mut().zip(&other.columns) {
            tally.missing += other.missing;
            for (key, &count) in other.categories.keys().iter().zip(&other.counts) {
                tally.add(key, count, |key| key, || key.clone());
            }
        }
        Ok(())
    }

    /// Makes room for `rows` more rows, with at most `new` more categories in each column.
    fn admit(&mut self, rows: u64, new: Vec<usize>) -> Result<(), Error> {
        if rows == 0 {
            return Ok(());
        }
        check_rows(self.rows.saturating_add(rows))?;
        if self.rows > 0 {
            same_len("the number of columns", new.len(), self.columns.len())?;
        }
        let known = self
            .columns
            .iter()
            .map(|tally| tally.counts.len())
            .chain(std::iter::repeat(0));
        new.iter()
            .zip(known)
            .try_for_each(|(new, known)| check_count(new + known))?;
        self.columns.resize_with(new.len(), Tally::default);
        self.rows += rows;
        Ok(())
    }
}

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self {
            categories: Index::default(),
            counts: Vec::new(),
            missing: 0,
        }
    }
}

impl<K> Tally<K> {
    #[inline(always)]
    fn add<Q: Key + ?Sized>(
        &mut self,
        key: &Q,
        count: u64,
        borrow: impl Fn(&K) -> &Q,
        own: impl FnOnce() -> K,
    ) {
        let number = self.categories.intern(key, borrow, own);
        match self.counts.get_mut(number) {
            Some(total) => *total += count,
            None => self.counts.push(count),
        }
    }
}

impl<K: Category> Tally<K> {
    /// The categories in rising order, each with the number that it had here.
    pub fn into_sorted(self) -> Vec<(K, usize)> {
        let keys = self.categories.into_keys();
        // Strings are compared by eight bytes kept beside them, from where they start to differ.
        let shared =
            keys.iter()
                .filter_map(Key::text)
                .map(str::as_bytes)
                .reduce(|shared, bytes| {
                    &shared[..shared
                        .iter()
                        .zip(bytes)
                        .take_while(|(left, right)| left == right)
                        .count()]
                });
        let shared = shared.map_or(0, <[u8]>::len);
        let lead = |key: &K| {
            let bytes = key
                .text()
                .map_or(&[][..], |text| &text.as_bytes()[shared..]);
            u64::from_be_bytes(std::array::from_fn(|at| {
                bytes.get(at).copied().unwrap_or(0)
            }))
        };
        let mut sorted: Vec<_> = keys
            .into_iter()
            .zip(0..)
            .map(|(key, number)| (lead(&key), key, number))
            .collect();
        parallel::sort_by(&mut sorted, Ord::cmp);
        sorted
            .into_iter()
            .map(|(_, key, number)| (key, number))
            .collect()
    }
}
