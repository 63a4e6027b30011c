use std::borrow::Cow;

use batchwise_tensor_core::saved::{self, Version};
use batchwise_tensor_core::{ArrayLike, Element, Float, Permutation, Seed, memory, parallel};
use ndarray::{Array2, Axis, Ix1};
use serde::{Deserialize, Serialize};

use super::encoder::{TargetEncoder, all_finite};
use super::totals::{Kind, Moments, Totals};
use crate::error::{ensure, same_len};
use crate::fitted::{Column, Missing, column_names};
use crate::seen::Seen;
use crate::vocabulary::{LOOKUP_COST, Tally};
use crate::{Category, Error, Tabular, Value, Vocabulary};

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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Options {
    target: Kind,
    #[serde(with = "saved::exact")]
    smooth: Option<f64>,
    names: Option<Vec<String>>,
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
        let mut folds = Permutation::new(
            targets.as_view().len(),
            Seed::new(seed).split("target folds", 0, 0),
        )
        .to_vec();
        folds.iter_mut().for_each(|fold| *fold %= 5);
        self.fit_transform_folds(table, targets, &folds)
    }

    /// As [`Self::fit_transform`], with the fold of each row given: for more folds, or to keep
    /// groups of rows together.
    ///
    /// # Errors
    ///
    /// As [`Self::fit`], and [`Error::Invalid`] if all rows are in one fold.
    pub fn fit_transform_folds<T: Float>(
        mut self,
        table: impl Tabular<Cell: Value<K>>,
        targets: impl ArrayLike<Elem: Element, Dim = Ix1>,
        folds: &[usize],
    ) -> Result<(TargetEncoder<K>, Array2<T>), Error> {
        let targets = targets.as_view().mapv(Element::to_f64).to_vec();
        same_len("the number of fold numbers", folds.len(), targets.len())?;
        let groups = self.add(&table, &targets)?;
        let mut rows: Vec<usize> = (0..folds.len()).collect();
        rows.sort_by_key(|&row| folds[row]);
        let folds: Vec<&[usize]> = rows
            .chunk_by(|&left, &right| folds[left] == folds[right])
            .collect();
        ensure!(
            folds.len() != 1,
            "cross-fitting needs rows in at least two folds"
        );

        let (outputs, overall) = (self.options.target.outputs(), self.overall()?);
        let shape = [targets.len(), groups.len() * outputs];
        let mut encoded = Array2::from_shape_vec(shape, memory::zeros::<T>(&shape)?)
            .expect("allocated for this shape");
        let priors = self.options.priors_without(overall, &folds, &targets);
        let columns = self
            .totals
            .iter_mut()
            .zip(&groups)
            .zip(encoded.axis_chunks_iter_mut(Axis(1), outputs));
        each_column(columns, targets.len(), |((totals, groups), mut out)| {
            // The first row of each group in the fold, which later rows copy.
            let mut firsts = vec![None; groups.iter().max().map_or(0, |&last| last as usize + 1)];
            for (rows, priors) in folds.iter().zip(&priors) {
                let rows = || rows.iter().map(|&row| (row, groups[row] as usize));
                rows().for_each(|(row, group)| {
                    totals.add(self.options.target, group, targets[row], true)
                });
                for (row, group) in rows() {
                    let first = *firsts[group].get_or_insert(row);
                    for (output, prior) in priors.iter().enumerate() {
                        let encode =
                            || T::from_f64(self.options.encode(totals, group, output, prior));
                        out[[row, output]] = if first == row {
                            encode()
                        } else {
                            out[[first, output]]
                        };
                    }
                }
                for (row, group) in rows() {
                    totals.add(self.options.target, group, targets[row], false);
                    firsts[group] = None;
                }
            }
        });
        Ok((self.finish()?, all_finite(encoded)?))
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
        self.add(&table, &targets.as_view().mapv(Element::to_f64).to_vec())
            .map(drop)
    }

    /// Gives the group of each row, column by column.
    fn add<V: Value<K>>(
        &mut self,
        table: &impl Tabular<Cell = V>,
        targets: &[f64],
    ) -> Result<Vec<Vec<u32>>, Error> {
        let kind = self.options.target;
        kind.check()?;
        same_len("the number of targets", targets.len(), table.shape()?.0)?;
        kind.check_targets(targets)?;
        let mut seen = Vocabulary::new();
        seen.count::<V>(&Seen::new(table, false)?)?;
        self.absorb_vocabulary(Cow::Owned(seen))?;
        let mut groups = vec![Vec::new(); self.totals.len()];
        let columns = self
            .vocabulary
            .columns
            .iter()
            .zip(&mut self.totals)
            .zip(&mut groups)
            .enumerate();
        each_column(
            columns.filter(|_| !targets.is_empty()),
            targets.len(),
            |(column, ((tally, totals), groups))| {
                groups.extend(
                    table
                        .column(column, 0..targets.len())
                        .map(|value| group_of(tally, value)),
                );
                groups
                    .iter()
                    .zip(targets)
                    .for_each(|(&group, &target)| totals.add(kind, group as usize, target, false));
            },
        );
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
        self.absorb_vocabulary(Cow::Borrowed(&other.vocabulary))?;
        let theirs = other.vocabulary.columns.iter().zip(&other.totals);
        for ((tally, totals), (other_tally, other_totals)) in self
            .vocabulary
            .columns
            .iter()
            .zip(&mut self.totals)
            .zip(theirs)
        {
            let values = [None]
                .into_iter()
                .chain(other_tally.categories.keys().iter().map(Some));
            for (from, value) in values.enumerate() {
                totals.absorb(kind, group_of(tally, &value) as usize, other_totals, from);
            }
        }
        Ok(())
    }

    /// Merges the counts, and gives each new category empty totals.
    fn absorb_vocabulary(&mut self, seen: Cow<'_, Vocabulary<K>>) -> Result<(), Error> {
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
        if first {
            (self.vocabulary, self.totals) = (seen.into_owned(), fresh);
        } else {
            self.vocabulary.merge(&seen)?;
        }
        self.totals
            .iter_mut()
            .zip(&self.vocabulary.columns)
            .for_each(|(totals, tally)| totals.grow(kind, 1 + tally.counts.len()));
        Ok(())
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
            .for_each(|group| overall.absorb(kind, 0, first, group));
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
        for ((tally, totals), name) in self
            .vocabulary
            .columns
            .into_iter()
            .zip(&self.totals)
            .zip(names)
        {
            let missing = (tally.missing > 0).then_some(0);
            let (categories, numbers): (Vec<K>, Vec<usize>) =
                tally.into_sorted().into_iter().unzip();
            let groups = numbers.into_iter().map(|number| number + 1).chain(missing);
            let cells =
                groups.flat_map(|group| priors.iter().enumerate().map(move |prior| (group, prior)));
            encodings.push(
                cells
                    .map(|(group, (output, prior))| {
                        self.options.encode(totals, group, output, prior)
                    })
                    .collect(),
            );
            columns.push(Column::new(
                name,
                categories,
                Vec::new(),
                missing.map_or(Missing::Unknown, |_| Missing::Category),
            )?);
        }
        TargetEncoder::new(
            self.options.target,
            columns,
            encodings,
            priors.iter().map(|prior| prior.mean).collect(),
        )
    }
}

impl Options {
    fn priors(&self, overall: &Totals) -> Vec<Moments> {
        (0..self.target.outputs())
            .map(|output| overall.moments(self.target, 0, output))
            .collect()
    }

    /// The priors with each fold in turn left out.
    fn priors_without(
        &self,
        overall: Totals,
        folds: &[&[usize]],
        targets: &[f64],
    ) -> Vec<Vec<Moments>> {
        let without = |rows: &&[usize]| {
            let mut rest = overall.clone();
            rows.iter()
                .for_each(|&row| rest.add(self.target, 0, targets[row], true));
            self.priors(&rest)
        };
        folds.iter().map(without).collect()
    }

    /// A group's mean, shrunk towards the prior. The automatic weight is Micci-Barreca's.
    fn encode(&self, totals: &Totals, group: usize, output: usize, prior: &Moments) -> f64 {
        let Moments {
            rows,
            mean,
            variance,
        } = totals.moments(self.target, group, output);
        let weight = match self.smooth {
            Some(smooth) => rows / (rows + smooth),
            None => prior.variance * rows / (prior.variance * rows + variance),
        };
        if weight > 0.0 {
            weight * mean + (1.0 - weight) * prior.mean
        } else {
            prior.mean
        }
    }
}

fn group_of<K, V: Value<K>>(tally: &Tally<K>, value: &V) -> u32 {
    value.key().map_or(0, |key| {
        1 + tally.categories.get::<V>(key).expect("it was counted")
    })
}

/// Runs `work` on each column, on threads if there are enough `rows`.
fn each_column<C: Send>(columns: impl Iterator<Item = C>, rows: usize, work: impl Fn(C) + Sync) {
    if parallel::pays(rows, LOOKUP_COST) {
        parallel::map(columns, work);
    } else {
        columns.for_each(work);
    }
}
