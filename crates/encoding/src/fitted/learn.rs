//! From counts to an encoder's columns, by the options of its builder.

use batchwise_tensor_core::parallel;

use super::builder::Frequency;
use super::lookup::{Cells, Lookup, put, unknown};
use super::{Builder, Column, Missing, Unknown};
use crate::error::{ensure, same_len};
use crate::index::{ABSENT, Index, MISSING};
use crate::read::Keep;
use crate::vocabulary::Tally;
use crate::{Category, Error, Place, Tabular, Value, Vocabulary};

/// What sorting and renumbering one category costs, as [`parallel`] counts it.
const SORT_COST: usize = 512;

impl<K: Category, O: Sync> Builder<K, O> {
    fn groups(&self) -> bool {
        self.max_categories < usize::MAX || !matches!(self.min_frequency, Frequency::Rows(0))
    }

    /// Fits the columns to `table`, and keeps its `cells` if asked. `missing_apart` is whether
    /// missing values have a code outside the columns'.
    pub(super) fn fit_columns(
        &self,
        table: &impl Tabular<Cell: Value<K>>,
        cells: bool,
        missing_apart: bool,
    ) -> Result<(Vec<Column<K>>, Cells), Error> {
        let (mut vocabulary, counts) = (Vocabulary::new(), self.groups());
        let numbers = vocabulary.read(table, Keep { counts, cells })?;
        let (fitted, undeclared) = self.columns(vocabulary, missing_apart)?;
        let (columns, ranks): (Vec<_>, _) = fitted.into_iter().unzip();
        let Some(undeclared) = undeclared else {
            return Ok((columns, Cells { numbers, ranks }));
        };
        // Only counts were kept, so the row has to be found again.
        let lookup = Lookup::new(&columns, table)?;
        let refused = lookup.write(&mut Vec::new(), 1, &|column, numbers, out| {
            put(numbers, out, columns.len(), |number| {
                let apart = missing_apart && number == MISSING;
                (apart || columns[column].code(number).is_some()).then_some(true)
            })
        })?;
        Err(refused.map_or(undeclared, |cell| {
            lookup.fault::<bool>(cell, lookup.place(cell), None)
        }))
    }

    pub(super) fn finish_columns(
        &self,
        vocabulary: Vocabulary<K>,
        missing_apart: bool,
    ) -> Result<Vec<Column<K>>, Error> {
        let (fitted, undeclared) = self.columns(vocabulary, missing_apart)?;
        undeclared.map_or_else(|| Ok(fitted.into_iter().map(|pair| pair.0).collect()), Err)
    }

    /// The columns, and the error if the data has a value that was not declared and must be.
    fn columns(
        &self,
        vocabulary: Vocabulary<K>,
        missing_apart: bool,
    ) -> Result<(Vec<Ranked<K>>, Option<Error>), Error> {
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
        if self.groups() && vocabulary.rows == 0 {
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
        let categories = tallies.iter().map(|tally| tally.counts.len()).sum();
        let fit = |(number, (mut tally, name)): (usize, (Tally<K>, String))| {
            let has_missing = !(missing_apart || self.missing_category);
            tally.missing *= u64::from(has_missing);
            let Some(declared) = &self.declared else {
                let (order, missing) = (tally.categories.rising(), tally.missing > 0);
                return Ok((self.group(name, tally, order, missing, least), None));
            };
            let (listed, places, undeclared) = recount(&declared[number], &tally, &name)?;
            let order = (0..listed.counts.len() as u32).collect();
            let missing = has_missing && declared[number].last() == Some(&None);
            let (column, ranks) = self.group(name, listed, order, missing, least);
            let rank = |&place: &u32| *ranks.get(place as usize).unwrap_or(&ABSENT);
            Ok(((column, places.iter().map(rank).collect()), undeclared))
        };
        let columns = tallies.into_iter().zip(names).enumerate();
        let fitted: Result<Vec<_>, Error> = if parallel::pays(categories, SORT_COST) {
            parallel::map(columns, fit).into_iter().collect()
        } else {
            columns.map(fit).collect()
        };
        let (columns, undeclared): (_, Vec<_>) = fitted?.into_iter().unzip();
        let undeclared = undeclared.into_iter().flatten().next();
        Ok((
            columns,
            undeclared.filter(|_| self.unknown == Unknown::Error),
        ))
    }

    /// Puts the categories in `order`, followed by `missing` values if they are one, and sets the
    /// infrequent ones apart by scikit-learn's rule.
    fn group(
        &self,
        name: String,
        mut tally: Tally<K>,
        mut order: Vec<u32>,
        missing: bool,
        least: f64,
    ) -> Ranked<K> {
        let (mut frequent, mut rare_missing) = (order.len(), false);
        if self.groups() {
            let counts = order.iter().map(|&number| tally.counts[number as usize]);
            let rare = self.rare(
                counts.chain(missing.then_some(tally.missing)).collect(),
                least,
            );
            rare_missing = missing && rare[order.len()];
            let those = |wanted| {
                order
                    .iter()
                    .zip(&rare)
                    .filter(move |pair| *pair.1 == wanted)
            };
            frequent = those(false).count();
            order = those(false)
                .chain(those(true))
                .map(|pair| *pair.0)
                .collect();
        }
        let missing = match missing || self.missing_category {
            true if rare_missing => Missing::Infrequent,
            true => Missing::Category,
            false => Missing::Unknown,
        };
        let ranks = tally.categories.reorder(&order);
        (
            Column::of_index(name, tally.categories, frequent, missing),
            ranks,
        )
    }

    fn rare(&self, counts: Vec<u64>, least: f64) -> Vec<bool> {
        let mut rare = Vec::from_iter(counts.iter().map(|&count| (count as f64) < least));
        if rare.iter().filter(|&&rare| !rare).count() >= self.max_categories {
            let last = counts.len() - self.max_categories;
            let mut by_count = Vec::from_iter(counts.into_iter().zip(0..));
            by_count.select_nth_unstable(last);
            by_count[..=last]
                .iter()
                .for_each(|&(_, place)| rare[place] = true);
        }
        rare
    }
}

/// A column, and the number in it of each category of the tally that it was fitted to.
type Ranked<K> = (Column<K>, Vec<u32>);

/// The counts of declared categories, the place among them of each of a tally's, and the error if
/// that has a value that they lack.
type Recount<K> = (Tally<K>, Vec<u32>, Option<Error>);

fn recount<K: Category>(
    declared: &[Option<K>],
    tally: &Tally<K>,
    name: &str,
) -> Result<Recount<K>, Error> {
    ensure!(
        !declared.iter().rev().skip(1).any(Option::is_none),
        "in the categories of {name:?}, None must come last"
    );
    let categories = Index::new(declared.iter().flatten().cloned().collect())?;
    let (keys, mut places) = (tally.categories.keys(), vec![0; tally.counts.len()]);
    categories.find_all(|at| keys[at].iter(), &mut places);
    let mut counts = vec![0; categories.keys().len()];
    for (&place, &count) in places
        .iter()
        .zip(&tally.counts)
        .filter(|pair| *pair.0 != ABSENT)
    {
        counts[place as usize] = count;
    }
    let left = keys.iter().zip(&places).filter(|pair| *pair.1 == ABSENT);
    let lacks_missing = tally.missing > 0 && declared.last() != Some(&None);
    let value = left
        .map(|pair| Some(pair.0))
        .min()
        .or(lacks_missing.then_some(None));
    let place = || Place {
        column: Some(name.to_owned()),
        row: None,
    };
    let undeclared = value.map(|value| unknown::<K>(place(), &value));
    Ok((
        Tally {
            categories,
            counts,
            missing: tally.missing,
        },
        places,
        undeclared,
    ))
}

/// The names that were given for `count` columns, or scikit-learn's.
pub(crate) fn column_names(given: Option<Vec<String>>, count: usize) -> Result<Vec<String>, Error> {
    let names = given.unwrap_or_else(|| (0..count).map(|number| format!("x{number}")).collect());
    same_len("the number of feature names", names.len(), count)?;
    Ok(names)
}
