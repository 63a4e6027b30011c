use std::borrow::Cow;

use batchwise_tensor_core::saved::Version;
use batchwise_tensor_core::{ArrayLike, Element, Float, memory, parallel};
use ndarray::{Array2, ArrayView1, Ix1};
use serde::{Deserialize, Serialize};

use super::encoder::{TargetEncoder, too_large};
use super::folds::Folds;
use super::totals::{Kind, Options, ROW_COST, Totals};
use crate::error::{ensure, same_len};
use crate::fitted::{Column, Missing, column_names};
use crate::read::Keep;
use crate::{Category, Error, Tabular, Value, Vocabulary};

/// What working out one category's means costs, as [`parallel`] counts it.
const GROUP_COST: usize = 1024;

/// The options of a [`TargetEncoder`], and what has been seen so far.
///
/// For data larger than memory, [`update`](Self::update) it chunk by chunk, [`merge`](Self::merge)
/// those of other threads or machines, and [`finish`](Self::finish). It is a serde value. Targets
/// are summed exactly, so the encoder is the same to the bit however the rows were split and ordered.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(
    try_from = "Saved<K>",
    bound(deserialize = "K: Category + Deserialize<'de>")
)]
#[must_use = "call `fit` or `finish` to get the encoder"]
pub struct TargetFit<K> {
    version: Version<1>,
    options: Options,
    vocabulary: Vocabulary<K>,
    /// For each column, group 0 is the missing values, and the others follow the vocabulary.
    totals: Vec<Totals>,
}

#[derive(Deserialize)]
#[serde(bound = "K: Category + Deserialize<'de>")]
struct Saved<K> {
    version: Version<1>,
    options: Options,
    vocabulary: Vocabulary<K>,
    totals: Vec<Totals>,
}

impl<K> TryFrom<Saved<K>> for TargetFit<K> {
    type Error = Error;

    fn try_from(
        Saved {
            version,
            options,
            vocabulary,
            totals,
        }: Saved<K>,
    ) -> Result<Self, Error> {
        options.target.check()?;
        same_len(
            "the number of totals",
            totals.len(),
            vocabulary.columns.len(),
        )?;
        for (totals, tally) in totals.iter().zip(&vocabulary.columns) {
            let rows = [tally.missing]
                .into_iter()
                .chain(tally.counts.iter().copied());
            ensure!(
                totals.fits(options.target, rows),
                "the totals do not match the counts"
            );
        }
        Ok(Self {
            version,
            options,
            vocabulary,
            totals,
        })
    }
}

impl<K: Category> TargetFit<K> {
    pub(super) fn new(target: Kind) -> Self {
        let options = Options {
            target,
            smooth: None,
            names: None,
        };
        Self {
            version: Version,
            options,
            vocabulary: Vocabulary::new(),
            totals: Vec::new(),
        }
    }

    /// Mixes this many rows of the overall mean into each category's. The default is
    /// scikit-learn's `"auto"`, which mixes in more where a category's targets vary more.
    pub fn smooth(mut self, rows: f64) -> Self {
        self.options.smooth = Some(rows);
        self
    }

    /// The columns' names, for output names.
    pub fn feature_names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.options.names = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Adds these rows and finishes. To encode the same rows, use [`Self::fit_transform`].
    ///
    /// # Errors
    ///
    /// As [`Self::update`] and [`Self::finish`].
    pub fn fit(
        mut self,
        table: impl Tabular<Cell: Value<K>>,
        targets: impl ArrayLike<Elem: Element, Dim = Ix1>,
    ) -> Result<TargetEncoder<K>, Error> {
        self.update(table, targets)?;
        self.finish()
    }

    /// As [`Self::fit`], and encodes the rows for training. They are dealt into five folds by
    /// `seed`, and each fold is encoded from the others, so that no row sees its own target.
    ///
    /// # Errors
    ///
    /// As [`Self::fit_transform_folds`].
    pub fn fit_transform<T: Float>(
        self,
        table: impl Tabular<Cell: Value<K>>,
        targets: impl ArrayLike<Elem: Element, Dim = Ix1>,
        seed: u64,
    ) -> Result<(TargetEncoder<K>, Array2<T>), Error> {
        let targets = targets.as_view();
        self.cross_fit(&table, targets, Folds::random(targets.len(), seed))
    }

    /// As [`Self::fit_transform`], with the fold of each row given: for more folds, or to keep
    /// groups of rows together.
    ///
    /// # Errors
    ///
    /// As [`Self::fit`], and [`Error::Invalid`] if all rows are in one fold.
    pub fn fit_transform_folds<T: Float>(
        self,
        table: impl Tabular<Cell: Value<K>>,
        targets: impl ArrayLike<Elem: Element, Dim = Ix1>,
        folds: &[usize],
    ) -> Result<(TargetEncoder<K>, Array2<T>), Error> {
        let targets = targets.as_view();
        same_len("the number of fold numbers", folds.len(), targets.len())?;
        self.cross_fit(&table, targets, Folds::given(folds))
    }

    /// A fault in the rows is named before one in the `folds`.
    fn cross_fit<T: Float>(
        mut self,
        table: &impl Tabular<Cell: Value<K>>,
        targets: ArrayView1<'_, impl Element>,
        folds: Result<Folds, Error>,
    ) -> Result<(TargetEncoder<K>, Array2<T>), Error> {
        let groups = self.add(table, targets)?;
        let (folds, overall, outputs) = (folds?, self.overall()?, self.options.target.outputs());
        let columns = self.totals.iter().zip(groups.outer_iter());
        let columns = each_column(columns, targets.len(), |(totals, groups)| {
            let groups = groups
                .to_slice()
                .expect("a column's numbers are contiguous");
            folds.encode::<T>(&self.options, [totals, &overall], groups, targets)
        });
        drop(groups);
        let columns = columns.into_iter().collect::<Result<Vec<_>, _>>()?;
        let (encoded, width) = (folds.join(&columns, outputs)?, self.totals.len() * outputs);
        if let Some(cell) = encoded.iter().position(|mean| !mean.to_f64().is_finite()) {
            return Err(too_large::<T>(cell / width));
        }
        let encoded = Array2::from_shape_vec((targets.len(), width), encoded);
        Ok((self.finish()?, encoded.expect("written for this shape")))
    }

    /// Adds rows.
    ///
    /// # Errors
    ///
    /// [`Error::Number`] for a target that is not finite or not a class, and [`Error::Shape`] for
    /// another number of targets than rows, or of columns than before.
    pub fn update(
        &mut self,
        table: impl Tabular<Cell: Value<K>>,
        targets: impl ArrayLike<Elem: Element, Dim = Ix1>,
    ) -> Result<(), Error> {
        self.add(&table, targets.as_view()).map(drop)
    }

    /// Gives the group of each cell, a column in each row.
    fn add(
        &mut self,
        table: &impl Tabular<Cell: Value<K>>,
        targets: ArrayView1<'_, impl Element>,
    ) -> Result<Array2<u32>, Error> {
        let kind = self.options.target;
        kind.check()?;
        same_len("the number of targets", targets.len(), table.shape()?.0)?;
        kind.check_targets(targets)?;
        let mut seen = Vocabulary::new();
        let mut groups = seen.read(
            table,
            Keep {
                counts: true,
                cells: true,
            },
        )?;
        let numbers = self.absorb_vocabulary(Cow::Owned(seen))?;
        let columns = self
            .totals
            .iter_mut()
            .zip(groups.outer_iter_mut())
            .enumerate();
        each_column(columns, targets.len(), |(column, (totals, groups))| {
            let groups = groups
                .into_slice()
                .expect("a column's numbers are contiguous");
            match numbers.get(column) {
                Some(numbers) => groups.iter_mut().for_each(|cell| {
                    *cell = numbers.get(*cell as usize).map_or(0, |number| number + 1)
                }),
                // A missing value's number wraps round to 0.
                None => groups
                    .iter_mut()
                    .for_each(|cell| *cell = cell.wrapping_add(1)),
            }
            totals.add_column(kind, groups, targets);
        });
        Ok(groups)
    }

    /// Adds what another fit has seen.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for another kind of target or other options, and [`Error::Shape`] for another number of columns.
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        let (kind, other_kind) = (self.options.target, other.options.target);
        ensure!(
            kind == other_kind,
            "a fit of {other_kind:?} targets cannot be merged into one of {kind:?}"
        );
        ensure!(
            self.options == other.options,
            "fits with different smoothing or feature names cannot be merged"
        );
        let numbers = self.absorb_vocabulary(Cow::Borrowed(&other.vocabulary))?;
        let theirs = other.totals.iter().filter(|_| other.vocabulary.rows > 0);
        for (column, (totals, other)) in self.totals.iter_mut().zip(theirs).enumerate() {
            for from in 0..other.groups() {
                let group = match numbers.get(column) {
                    Some(numbers) if from > 0 => numbers[from - 1] as usize + 1,
                    _ => from,
                };
                totals.absorb(kind, group, other, from, false);
            }
        }
        Ok(())
    }

    /// Merges the counts, and gives each new category empty totals. The result has the number here
    /// of each category of each column, and is empty if none has changed.
    fn absorb_vocabulary(&mut self, seen: Cow<'_, Vocabulary<K>>) -> Result<Vec<Vec<u32>>, Error> {
        let (kind, first) = (self.options.target, self.vocabulary.rows == 0);
        let mut fresh = vec![Totals::default(); if first { seen.columns.len() } else { 0 }];
        let totals = if first { &mut fresh } else { &mut self.totals };
        for (column, (totals, seen)) in totals.iter_mut().zip(&seen.columns).enumerate() {
            let known = self
                .vocabulary
                .columns
                .get(column)
                .map_or(0, |tally| tally.counts.len());
            totals.reserve(kind, 1 + known + seen.counts.len())?;
        }
        let numbers = if first {
            (self.vocabulary, self.totals) = (seen.into_owned(), fresh);
            Vec::new()
        } else {
            self.vocabulary.absorb(&seen)?
        };
        self.totals
            .iter_mut()
            .zip(&self.vocabulary.columns)
            .for_each(|(totals, tally)| totals.grow(kind, 1 + tally.counts.len()));
        Ok(numbers)
    }

    /// All rows as one group.
    fn overall(&self) -> Result<Totals, Error> {
        let smooth = self.options.smooth.unwrap_or(0.0);
        ensure!(
            (0.0..f64::INFINITY).contains(&smooth),
            "smooth is {smooth}, but must be finite and not negative"
        );
        let first = self
            .totals
            .first()
            .filter(|_| self.vocabulary.rows > 0)
            .ok_or(Error::Empty)?;
        let (kind, mut overall) = (self.options.target, Totals::default());
        overall.grow(kind, 1);
        (0..=self.vocabulary.columns[0].counts.len())
            .for_each(|group| overall.absorb(kind, 0, first, group, false));
        Ok(overall)
    }

    /// The encoder for everything seen.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`] for no rows, [`Error::Invalid`] for negative smoothing, and
    /// [`Error::Shape`] for another number of names than columns.
    pub fn finish(self) -> Result<TargetEncoder<K>, Error> {
        let priors = self.options.priors(&self.overall()?);
        let names = column_names(self.options.names.clone(), self.totals.len())?;
        let (mut columns, mut encodings) = (Vec::new(), Vec::new());
        let (options, tallies) = (&self.options, self.vocabulary.columns.into_iter());
        for ((mut tally, totals), name) in tallies.zip(&self.totals).zip(names) {
            let (order, mut means) = (tally.categories.rising(), Vec::new());
            let shape = [order.len() + usize::from(tally.missing > 0), priors.len()];
            let group = |code: usize| order.get(code).map_or(0, |&number| number as usize + 1);
            memory::write_rows(&mut means, shape, GROUP_COST, |codes, out| {
                for code in codes {
                    totals.prefetch(group(code + 8));
                    for mean in options.encode(totals, group(code), &priors) {
                        out.fill(1, mean);
                    }
                }
                Ok::<(), Error>(())
            })?;
            encodings.push(means);
            tally.categories.reorder(&order);
            let missing = if tally.missing > 0 {
                Missing::Category
            } else {
                Missing::Unknown
            };
            columns.push(Column::of_index(
                name,
                tally.categories,
                order.len(),
                missing,
            ));
        }
        TargetEncoder::new(
            self.options.target,
            columns,
            encodings,
            priors.iter().map(|prior| prior.mean).collect(),
        )
    }
}

/// Runs `work` on each column, on threads if there are enough `rows`.
fn each_column<C: Send, R: Send>(
    columns: impl ExactSizeIterator<Item = C>,
    rows: usize,
    work: impl Fn(C) -> R + Sync,
) -> Vec<R> {
    if parallel::pays(columns.len(), rows * ROW_COST) {
        parallel::map(columns, work)
    } else {
        columns.map(work).collect()
    }
}
