use std::fmt::Display;

use batchwise_tensor_core::saved::Version;
use batchwise_tensor_core::{Csr, Element, Ragged, memory};
use ndarray::{Array2, Dim};
use serde::{Deserialize, Serialize};

use super::lookup::{Cells, Lookup, put_codes, unique_names};
use super::{Builder, Column, Unknown};
use crate::error::ensure;
use crate::output::{self, mark_rows};
use crate::{Category, Error, Tabular, Value, Vocabulary};

/// In place of an output column, for a value that turns none on.
const NONE_ON: u32 = u32::MAX;

/// Which categories get no column, and are written as all off.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dropped {
    /// None.
    #[default]
    Nothing,
    /// The first of each column.
    First,
    /// The first of each column that has two.
    IfBinary,
}

/// A table of categories to one column of ones and zeros for each category, as scikit-learn's
/// `OneHotEncoder`.
///
/// ```
/// use batchwise_encoding::{ByColumn, Dropped, OneHotEncoder, ndarray::array};
///
/// let (sizes, sold) = (["s", "m", "l"], ["no", "yes", "no"]);
/// let encoder = OneHotEncoder::<String>::builder()
///     .feature_names(["size", "sold"])
///     .drop(Dropped::IfBinary)
///     .fit(ByColumn(&[sizes, sold]))?;
/// assert_eq!(encoder.feature_names_out(), ["size_l", "size_m", "size_s", "sold_yes"]);
/// assert_eq!(encoder.transform::<u8>(ByColumn(&[["m"], ["yes"]]))?, array![[0, 1, 0, 1]]);
/// # Ok::<(), batchwise_encoding::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    try_from = "Saved<K>",
    bound(
        serialize = "K: Category + Serialize",
        deserialize = "K: Category + Deserialize<'de>"
    )
)]
pub struct OneHotEncoder<K> {
    version: Version<1>,
    columns: Vec<Column<K>>,
    unknown: Unknown,
    dropped: Dropped,
    #[serde(skip)]
    pub(super) spans: Vec<Span>,
}

/// The output columns of one input column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
    /// The first code that has a column: 1 if one is dropped.
    pub first_code: u32,
    /// Whether an unknown value is all off.
    pub ignores: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "K: Category + Deserialize<'de>")]
struct Saved<K> {
    version: Version<1>,
    columns: Vec<Column<K>>,
    unknown: Unknown,
    dropped: Dropped,
}

impl<K> TryFrom<Saved<K>> for OneHotEncoder<K> {
    type Error = Error;

    fn try_from(
        Saved {
            version,
            columns,
            unknown,
            dropped,
        }: Saved<K>,
    ) -> Result<Self, Error> {
        ensure!(
            !matches!(unknown, Unknown::Code(_)),
            "a one-hot encoder has no codes to give: use `Unknown::Ignore`"
        );
        output::check_width(columns.iter().map(Column::codes).sum())?;
        let mut spans: Vec<Span> = Vec::new();
        for column in &columns {
            let drops = match dropped {
                Dropped::Nothing => false,
                Dropped::First => column.codes() > 0,
                Dropped::IfBinary => column.codes() == 2,
            };
            let ignores = unknown == Unknown::Ignore
                || (unknown == Unknown::Infrequent && column.group().is_none());
            ensure!(
                !(drops && ignores),
                "in column {:?}, an unknown value would be written as the dropped category: drop nothing, or keep unknown values an error",
                column.name()
            );
            let (start, first_code) = (spans.last().map_or(0, |span| span.end), u32::from(drops));
            spans.push(Span {
                start,
                end: start + column.codes() as u32 - first_code,
                first_code,
                ignores,
            });
        }
        Ok(Self {
            version,
            columns,
            unknown,
            dropped,
            spans,
        })
    }
}

/// The options that only the [`Builder`] of a [`OneHotEncoder`] has.
#[derive(Debug, Clone, Copy, Default)]
pub struct OneHotOptions {
    dropped: Dropped,
}

impl<K: Category> Builder<K, OneHotOptions> {
    /// Leaves a column out, so that a linear model's inputs are not collinear.
    pub fn drop(mut self, dropped: Dropped) -> Self {
        self.options.dropped = dropped;
        self
    }

    /// Learns the categories of `table`.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`], [`Error::Shape`], [`Error::Unknown`] for a value that was not declared, and
    /// [`Error::Invalid`] for options that clash, such as dropping a category while ignoring
    /// unknown values, which would then pass for it.
    pub fn fit(&self, table: impl Tabular<Cell: Value<K>>) -> Result<OneHotEncoder<K>, Error> {
        self.encoder(self.fit_columns(&table, false, false)?.0)
    }

    /// As [`fit`](#method.fit) and then [`OneHotEncoder::transform`], reading the table only once.
    ///
    /// # Errors
    ///
    /// As those two.
    pub fn fit_transform<T: Element>(
        &self,
        table: impl Tabular<Cell: Value<K>>,
    ) -> Result<(OneHotEncoder<K>, Array2<T>), Error> {
        let (columns, cells) = self.fit_columns(&table, true, false)?;
        let (encoder, mut out) = (self.encoder(columns)?, Array2::default((0, 0)));
        let hot = encoder.hot_columns(&table, Some(&cells))?;
        drop(cells);
        encoder.write(hot, &mut out)?;
        Ok((encoder, out))
    }

    /// As [`fit`](#method.fit), from counts. With declared categories, they may be empty.
    ///
    /// # Errors
    ///
    /// As `fit`.
    pub fn fit_vocabulary(&self, vocabulary: Vocabulary<K>) -> Result<OneHotEncoder<K>, Error> {
        self.encoder(self.finish_columns(vocabulary, false)?)
    }

    fn encoder(&self, columns: Vec<Column<K>>) -> Result<OneHotEncoder<K>, Error> {
        Saved {
            version: Version,
            columns,
            unknown: self.unknown,
            dropped: self.options.dropped,
        }
        .try_into()
    }
}

impl<K: Category> OneHotEncoder<K> {
    /// Starts on an encoder with options.
    pub fn builder() -> Builder<K, OneHotOptions> {
        Builder::new()
    }

    /// Learns the categories of `table`, with the default options.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`] for no rows, and [`Error::Shape`] for a ragged table.
    pub fn fit(table: impl Tabular<Cell: Value<K>>) -> Result<Self, Error> {
        Self::builder().fit(table)
    }

    /// What is known of each input column.
    pub fn columns(&self) -> &[Column<K>] {
        &self.columns
    }

    /// The number of output columns.
    pub fn width(&self) -> usize {
        self.spans.last().map_or(0, |span| span.end as usize)
    }

    /// scikit-learn's name for each output column. Where two would be alike, as for a missing
    /// value and the string `"None"`, one gets a trailing `_`.
    pub fn feature_names_out(&self) -> Vec<String>
    where
        K: Display,
    {
        let names = self
            .columns
            .iter()
            .zip(&self.spans)
            .flat_map(|(column, span)| {
                (span.first_code as usize..column.codes()).map(|code| column.output_name(code))
            });
        unique_names(names.collect())
    }

    /// A dense row of ones and zeros for each row of `table`.
    ///
    /// # Errors
    ///
    /// [`Error::Unknown`] or [`Error::Missing`] for the first value in no category,
    /// [`Error::Shape`] for another number of columns, and [`Error::Memory`].
    pub fn transform<T: Element>(
        &self,
        table: impl Tabular<Cell: Value<K>>,
    ) -> Result<Array2<T>, Error> {
        let mut out = Array2::default((0, 0));
        self.transform_into(table, &mut out)?;
        Ok(out)
    }

    /// As [`Self::transform`], in the buffer of `out` if it is large enough.
    ///
    /// # Errors
    ///
    /// As [`Self::transform`]. `out` is then as it was.
    pub fn transform_into<T: Element>(
        &self,
        table: impl Tabular<Cell: Value<K>>,
        out: &mut Array2<T>,
    ) -> Result<(), Error> {
        self.write(self.hot_columns(&table, None)?, out)
    }

    fn write<T: Element>(
        &self,
        (rows, hot): (usize, Vec<u32>),
        out: &mut Array2<T>,
    ) -> Result<(), Error> {
        let (inputs, width) = (self.columns.len(), self.width());
        output::rebuild(out, Dim([rows, width]), |values| {
            mark_rows(values, [rows, width], T::ZERO, |rows, out| {
                for (offset, row) in rows.enumerate() {
                    for &column in hot[row * inputs..][..inputs]
                        .iter()
                        .filter(|&&column| column != NONE_ON)
                    {
                        out[offset * width + column as usize] = T::ONE;
                    }
                }
            })
        })
    }

    /// As [`Self::transform`], with only the ones stored.
    ///
    /// # Errors
    ///
    /// As [`Self::transform`].
    pub fn transform_sparse<T: Element>(
        &self,
        table: impl Tabular<Cell: Value<K>>,
    ) -> Result<Csr<T>, Error> {
        let ((rows, mut hot), inputs) = (self.hot_columns(&table, None)?, self.columns.len());
        let mut offsets = memory::with_capacity(&[rows + 1])?;
        offsets.push(0);
        if hot.iter().copied().fold(0, u32::max) < NONE_ON {
            offsets.extend((1..rows + 1).map(|row| row * inputs));
        } else {
            let mut kept = 0;
            for row in 0..rows {
                for cell in row * inputs..(row + 1) * inputs {
                    let column = hot[cell];
                    hot[kept] = column;
                    kept += usize::from(column != NONE_ON);
                }
                offsets.push(kept);
            }
            hot.truncate(kept);
        }
        output::sparse(self.width(), Ragged::from_parts(hot, offsets)?, T::ONE)
    }

    /// The number of rows, and the output column that each cell turns on.
    fn hot_columns(
        &self,
        table: &impl Tabular<Cell: Value<K>>,
        cells: Option<&Cells>,
    ) -> Result<(usize, Vec<u32>), Error> {
        let (lookup, mut hot) = (
            Lookup::new(&self.columns, table)?.with_cells(cells),
            Vec::new(),
        );
        match lookup.write(&mut hot, 1, &|column, numbers, out| {
            self.put_hot(column, numbers, out)
        })? {
            Some(cell) => Err(lookup.fault::<u32>(cell, lookup.place(cell), None)),
            None => Ok((lookup.rows, hot)),
        }
    }

    fn put_hot(&self, column: usize, numbers: &[u32], out: &mut [u32]) -> Result<(), usize> {
        let (span, column) = (self.spans[column], &self.columns[column]);
        let grouped = column
            .group()
            .filter(|_| self.unknown == Unknown::Infrequent);
        put_codes(column, numbers, out, self.columns.len(), |number| {
            let hot = match column.code(number).or(grouped) {
                Some(code) => code
                    .checked_sub(span.first_code)
                    .map_or(NONE_ON, |at| span.start + at),
                None => span.ignores.then_some(NONE_ON)?,
            };
            Some(hot.into())
        })
    }
}
