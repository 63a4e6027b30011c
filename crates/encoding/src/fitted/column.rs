use std::borrow::Cow;
use std::fmt::Display;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::index::{ABSENT, Index, MISSING};
use crate::{Category, Error};

/// What a fitted encoder knows of one column.
///
/// Its codes are the [categories](Self::categories) in turn, then one for missing values if they
/// are a category, then one for all the infrequent categories if there are any.
#[derive(Debug, Clone, PartialEq)]
pub struct Column<K> {
    name: String,
    /// The frequent categories, and then the infrequent ones.
    index: Index<K>,
    frequent: u32,
    missing: Missing,
}

/// What a missing value counts as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Missing {
    Unknown,
    Category,
    Infrequent,
}

/// What a code stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decoded<K> {
    /// This category.
    Category(K),
    /// A missing value.
    Missing,
    /// One of the infrequent categories.
    Infrequent,
    /// A value that is in no category.
    Unknown,
}

impl<K: Category> Column<K> {
    pub(crate) fn new(
        name: String,
        mut frequent: Vec<K>,
        infrequent: Vec<K>,
        missing: Missing,
    ) -> Result<Self, Error> {
        let count = frequent.len();
        frequent.extend(infrequent);
        Ok(Self::of_index(name, Index::new(frequent)?, count, missing))
    }
}

impl<K> Column<K> {
    /// `index` has the `frequent` categories first.
    pub(crate) fn of_index(
        name: String,
        index: Index<K>,
        frequent: usize,
        missing: Missing,
    ) -> Self {
        Self {
            name,
            index,
            frequent: frequent as u32,
            missing,
        }
    }

    pub(super) fn index(&self) -> &Index<K> {
        &self.index
    }

    /// Its name in messages and output names: `x0`, `x1` and so on unless others were given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The categories that have a code of their own: sorted, or as they were declared.
    pub fn categories(&self) -> &[K] {
        &self.index.keys()[..self.frequent as usize]
    }

    /// The categories that share the last code.
    pub fn infrequent_categories(&self) -> &[K] {
        &self.index.keys()[self.frequent as usize..]
    }

    /// The number of codes, which is the size of an embedding table for this column.
    pub fn codes(&self) -> usize {
        self.after_missing() as usize + usize::from(self.group().is_some())
    }

    fn after_missing(&self) -> u32 {
        self.frequent + u32::from(self.missing == Missing::Category)
    }

    /// The code of the infrequent categories.
    pub(crate) fn group(&self) -> Option<u32> {
        let any =
            self.index.keys().len() > self.frequent as usize || self.missing == Missing::Infrequent;
        any.then(|| self.after_missing())
    }

    /// The code of the value with this number in the index, unless it is in no category.
    #[inline(always)]
    pub(crate) fn code(&self, number: u32) -> Option<u32> {
        match (number, self.missing) {
            _ if number < self.frequent => Some(number),
            (ABSENT, _) | (MISSING, Missing::Unknown) => None,
            (MISSING, Missing::Category) => Some(self.frequent),
            _ => Some(self.after_missing()),
        }
    }

    #[inline]
    pub(crate) fn decode(&self, code: usize) -> Option<Decoded<&K>> {
        match self.categories().get(code) {
            Some(category) => Some(Decoded::Category(category)),
            None if code < self.after_missing() as usize => Some(Decoded::Missing),
            None => (code < self.codes()).then_some(Decoded::Infrequent),
        }
    }

    /// scikit-learn's name for the output column of `code`, and whether a category gave it.
    pub(crate) fn output_name(&self, code: usize) -> (String, bool)
    where
        K: Display,
    {
        match self.decode(code) {
            Some(Decoded::Category(category)) => (format!("{}_{category}", self.name), true),
            Some(Decoded::Missing) => (format!("{}_None", self.name), false),
            _ => (format!("{}_infrequent_sklearn", self.name), false),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Saved<'a, K: Clone> {
    name: Cow<'a, str>,
    categories: Cow<'a, [K]>,
    infrequent: Cow<'a, [K]>,
    missing: Missing,
}

impl<K: Category + Serialize> Serialize for Column<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (categories, infrequent) = (
            self.categories().into(),
            self.infrequent_categories().into(),
        );
        Saved {
            name: self.name().into(),
            categories,
            infrequent,
            missing: self.missing,
        }
        .serialize(serializer)
    }
}

impl<'de, K: Category + Deserialize<'de>> Deserialize<'de> for Column<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Saved {
            name,
            categories,
            infrequent,
            missing,
        } = Saved::<K>::deserialize(deserializer)?;
        Self::new(name.into(), categories.into(), infrequent.into(), missing)
            .map_err(serde::de::Error::custom)
    }
}
