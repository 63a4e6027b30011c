use serde::{Deserialize, Serialize};

use super::lookup::{known, look_up, unknown};
use super::{Column, Missing};
use crate::error::{ensure, same_len};
use crate::seen::Seen;
use crate::vocabulary::Tally;
use crate::{Category, Error, Place, Tabular, Value, Vocabulary};

/// What becomes of a value that is in no category.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unknown {
    /// It is an error that names the column, the row and the value.
    #[default]
    Error,
    /// Its columns are all off. For [`OneHotEncoder`](super::OneHotEncoder) alone.
    Ignore,
    /// It gets this code. For [`OrdinalEncoder`](super::OrdinalEncoder) alone.
    Code(i64),
    /// It joins the infrequent categories. In a column with none, a one-hot encoder ignores it,
    /// and an ordinal encoder refuses it.
    Infrequent,
}

/// The options of an [`OrdinalEncoder`](super::OrdinalEncoder) or a
/// [`OneHotEncoder`](super::OneHotEncoder), named as in scikit-learn.
#[derive(Debug, Clone)]
#[must_use = "call `fit` to get the encoder"]
pub struct Builder<K, O> {
    pub(super) options: O,
    pub(super) unknown: Unknown,
    names: Option<Vec<String>>,
    declared: Option<Vec<Vec<Option<K>>>>,
    min_frequency: Frequency,
    max_categories: usize,
    missing_category: bool,
}

#[derive(Debug, Clone, Copy)]
enum Frequency {
    Rows(u64),
    Share(f64),
}

impl<K: Category, O: Default> Builder<K, O> {
    pub(super) fn new() -> Self {
        Self {
            options: O::default(),
            unknown: Unknown::Error,
            names: None,
            declared: None,
            min_frequency: Frequency::Rows(0),
            max_categories: usize::MAX,
            missing_category: false,
        }
    }
}

impl<K: Category, O> Builder<K, O> {
    /// The columns' names, for messages and output names.
    pub fn feature_names(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self {
            names: Some(names.into_iter().map(Into::into).collect()),
            ..self
        }
    }

    /// Each column's categories in the order of their codes, whether or not the data has them.
    /// `None` may come last, to make missing values a category.
    pub fn categories<V: Value<K>>(
        self,
        columns: impl IntoIterator<Item: IntoIterator<Item = V>>,
    ) -> Self {
        let own = |value: V| value.key().map(V::own);
        Self {
            declared: Some(
                columns
                    .into_iter()
                    .map(|column| column.into_iter().map(own).collect())
                    .collect(),
            ),
            ..self
        }
    }

    /// What becomes of a value that is in no category. The default is an error.
    pub fn handle_unknown(self, unknown: Unknown) -> Self {
        Self { unknown, ..self }
    }

    /// Gives missing values a code of their own in every column, however rare they are. Without
    /// this they are a category like any other: unknown unless fitting saw them.
    pub fn missing_category(self) -> Self {
        Self {
            missing_category: true,
            ..self
        }
    }

    /// Groups the categories seen in fewer than this many rows as infrequent.
    pub fn min_frequency(self, rows: u64) -> Self {
        Self {
            min_frequency: Frequency::Rows(rows),
            ..self
        }
    }

    /// As [`Self::min_frequency`], as a share of all rows.
    pub fn min_share(self, share: f64) -> Self {
        Self {
            min_frequency: Frequency::Share(share),
            ..self
        }
    }

    /// Groups the rarest categories as infrequent until a column has this many, the group
    /// included. Of equally rare ones, the later stay.
    pub fn max_categories(self, most: usize) -> Self {
        Self {
            max_categories: most,
            ..self
        }
    }

    /// Fits the columns to what was `seen` of `table`. `missing_apart` is whether missing values
    /// have a code outside the columns'.
    pub(super) fn fit_columns<V: Value<K>>(
        &self,
        table: &impl Tabular<Cell = V>,
        seen: &Seen<'_, V::Key>,
        missing_apart: bool,
    ) -> Result<Vec<Column<K>>, Error> {
        let mut vocabulary = Vocabulary::new();
        vocabulary.count::<V>(seen)?;
        let (columns, undeclared) = self.columns(vocabulary, missing_apart)?;
        if undeclared.is_some() {
            // Only counts were kept, so the row has to be found again.
            let check = |_, value: &V, code| {
                known(code).or((missing_apart && value.key().is_none()).then_some(0))
            };
            look_up(&columns, table, check, |place, _, value, _| {
                unknown(place, value)
            })?;
        }
        undeclared.map_or(Ok(columns), Err)
    }

    pub(super) fn finish_columns(
        &self,
        vocabulary: Vocabulary<K>,
        missing_apart: bool,
    ) -> Result<Vec<Column<K>>, Error> {
        let (columns, undeclared) = self.columns(vocabulary, missing_apart)?;
        undeclared.map_or(Ok(columns), Err)
    }

    /// The columns, and the error if the data has a value that was not declared and must be.
    fn columns(
        &self,
        vocabulary: Vocabulary<K>,
        missing_apart: bool,
    ) -> Result<(Vec<Column<K>>, Option<Error>), Error> {
        ensure!(
            self.max_categories > 0,
            "max_categories is 0, but must be at least 1"
        );
        ensure!(
            !(missing_apart && self.missing_category),
            "missing_category cannot be used with encoded_missing_value"
        );
        let least = match self.min_frequency {
            Frequency::Rows(rows) => rows as f64,
            Frequency::Share(share) => {
                ensure!(
                    (0.0..1.0).contains(&share),
                    "min_share is {share}, but must be in [0, 1)"
                );
                share * vocabulary.rows as f64
            }
        };
        let groups =
            self.max_categories < usize::MAX || !matches!(self.min_frequency, Frequency::Rows(0));
        if groups && vocabulary.rows == 0 {
            return Err(Error::Empty);
        }
        let mut tallies = vocabulary.columns;
        match &self.declared {
            Some(declared) if vocabulary.rows == 0 => {
                tallies.resize_with(declared.len(), Tally::default)
            }
            Some(declared) => same_len(
                "the number of category lists",
                declared.len(),
                tallies.len(),
            )?,
            None if vocabulary.rows == 0 => return Err(Error::Empty),
            None => {}
        }
        let names = column_names(self.names.clone(), tallies.len())?;
        let (mut columns, mut undeclared) = (Vec::new(), None);
        for (number, (mut tally, name)) in tallies.into_iter().zip(names).enumerate() {
            if missing_apart || self.missing_category {
                tally.missing = 0;
            }
            let mut counted = match &self.declared {
                Some(declared) => {
                    declared_counts(&declared[number], &tally, &name, &mut undeclared)?
                }
                None => sorted_counts(tally),
            };
            counted.retain(|(category, _)| {
                category.is_some() || !(missing_apart || self.missing_category)
            });
            columns.push(self.group(name, counted, least)?);
        }
        Ok((
            columns,
            undeclared.filter(|_| self.unknown == Unknown::Error),
        ))
    }

    /// Sets the infrequent categories apart, by scikit-learn's rule.
    fn group(&self, name: String, counted: Counted<K>, least: f64) -> Result<Column<K>, Error> {
        let mut rare: Vec<bool> = counted
            .iter()
            .map(|&(_, count)| (count as f64) < least)
            .collect();
        if rare.iter().filter(|&&rare| !rare).count() >= self.max_categories {
            let mut by_count: Vec<usize> = (0..counted.len()).collect();
            by_count.sort_by_key(|&number| counted[number].1);
            by_count[..counted.len() + 1 - self.max_categories]
                .iter()
                .for_each(|&number| rare[number] = true);
        }
        let (mut frequent, mut infrequent) = (Vec::new(), Vec::new());
        let mut missing = if self.missing_category {
            Missing::Category
        } else {
            Missing::Unknown
        };
        for ((category, _), rare) in counted.into_iter().zip(rare) {
            match (category, rare) {
                (Some(category), false) => frequent.push(category),
                (Some(category), true) => infrequent.push(category),
                (None, false) => missing = Missing::Category,
                (None, true) => missing = Missing::Infrequent,
            }
        }
        Column::new(name, frequent, infrequent, missing)
    }
}

/// Categories and their counts, with missing values last.
type Counted<K> = Vec<(Option<K>, u64)>;

fn sorted_counts<K: Category>(mut tally: Tally<K>) -> Counted<K> {
    let (counts, missing) = (std::mem::take(&mut tally.counts), tally.missing);
    let present = tally
        .into_sorted()
        .into_iter()
        .map(|(category, number)| (Some(category), counts[number]));
    present
        .chain((missing > 0).then_some((None, missing)))
        .collect()
}

/// Sets `undeclared`, unless it is set, if the tally has a value that `declared` lacks.
fn declared_counts<K: Category>(
    declared: &[Option<K>],
    tally: &Tally<K>,
    name: &str,
    undeclared: &mut Option<Error>,
) -> Result<Counted<K>, Error> {
    ensure!(
        !declared.iter().rev().skip(1).any(Option::is_none),
        "in the categories of {name:?}, None must come last"
    );
    let mut left: Vec<Option<&K>> = tally.categories.keys().iter().map(Some).collect();
    let count =
        |category: &Option<K>| match category.as_ref().map(|key| tally.categories.get::<K>(key)) {
            Some(Some(number)) => {
                left[number as usize] = None;
                tally.counts[number as usize]
            }
            Some(None) => 0,
            None => tally.missing,
        };
    let counted = declared
        .iter()
        .cloned()
        .zip(declared.iter().map(count))
        .collect();
    let lacks_missing = tally.missing > 0 && declared.last() != Some(&None);
    if let Some(value) = left
        .into_iter()
        .flatten()
        .min()
        .map(Some)
        .or(lacks_missing.then_some(None))
    {
        undeclared.get_or_insert_with(|| {
            unknown::<K>(
                Place {
                    column: Some(name.to_owned()),
                    row: None,
                },
                &value,
            )
        });
    }
    Ok(counted)
}

/// The names that were given for `count` columns, or scikit-learn's.
pub(crate) fn column_names(given: Option<Vec<String>>, count: usize) -> Result<Vec<String>, Error> {
    let names = given.unwrap_or_else(|| (0..count).map(|number| format!("x{number}")).collect());
    same_len("the number of feature names", names.len(), count)?;
    Ok(names)
}
