use serde::{Deserialize, Serialize};

use crate::{Category, Value};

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
    pub(super) names: Option<Vec<String>>,
    pub(super) declared: Option<Vec<Vec<Option<K>>>>,
    pub(super) min_frequency: Frequency,
    pub(super) max_categories: usize,
    pub(super) missing_category: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Frequency {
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
}
