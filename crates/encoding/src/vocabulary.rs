use batchwise_tensor_core::saved::Version;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::error::{ensure, same_len};
use crate::index::{ABSENT, Index, MOST_CATEGORIES, check_count};
use crate::read::{Keep, read};
use crate::{Category, Error, Tabular, Value};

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
        let keep = Keep {
            counts: true,
            cells: false,
        };
        self.read(&table, keep).map(drop)
    }

    /// As [`Self::update`], and gives what [`read`] does.
    pub(crate) fn read(
        &mut self,
        table: &impl Tabular<Cell: Value<K>>,
        keep: Keep,
    ) -> Result<Array2<u32>, Error> {
        let (rows, width) = table.shape()?;
        let width = width.unwrap_or(0);
        if rows == 0 {
            return Ok(Array2::default((0, 0)));
        }
        self.admit(rows as u64, width)?;
        // Once a count has changed, only too many categories can fail.
        let may_overflow = |tally: &Tally<K>| tally.counts.len() + rows > MOST_CATEGORIES;
        let cells = if self.rows == 0 || self.columns.iter().any(may_overflow) {
            let mut columns = self.columns.clone();
            columns.resize_with(width, Tally::default);
            let cells = read(&mut columns, table, rows, keep)?;
            self.columns = columns;
            cells
        } else {
            read(&mut self.columns, table, rows, keep)?
        };
        self.rows += rows as u64;
        Ok(cells)
    }

    /// Adds what another vocabulary has seen.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] if both have rows, and their numbers of columns differ.
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        self.absorb(other).map(drop)
    }

    /// As [`Self::merge`], and gives the number here of each category of each column of `other`.
    pub(crate) fn absorb(&mut self, other: &Self) -> Result<Vec<Vec<u32>>, Error> {
        if other.rows == 0 {
            return Ok(Vec::new());
        }
        self.admit(other.rows, other.columns.len())?;
        for (tally, other) in self.columns.iter().zip(&other.columns) {
            check_count(tally.counts.len() + other.counts.len())?;
        }
        self.columns
            .resize_with(other.columns.len(), Tally::default);
        self.rows += other.rows;
        let columns = self.columns.iter_mut().zip(&other.columns);
        Ok(columns.map(|(tally, other)| tally.absorb(other)).collect())
    }

    fn admit(&self, rows: u64, width: usize) -> Result<(), Error> {
        check_rows(self.rows.saturating_add(rows))?;
        match self.rows {
            0 => Ok(()),
            _ => same_len("the number of columns", width, self.columns.len()),
        }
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

impl<K: Category> Tally<K> {
    fn absorb(&mut self, other: &Self) -> Vec<u32> {
        let (keys, mut numbers) = (other.categories.keys(), vec![ABSENT; other.counts.len()]);
        self.categories
            .add_absent(|at| keys[at].iter(), &mut numbers);
        self.counts.resize(self.categories.keys().len(), 0);
        for (&number, count) in numbers.iter().zip(&other.counts) {
            self.counts[number as usize] += count;
        }
        self.missing += other.missing;
        numbers
    }
}
