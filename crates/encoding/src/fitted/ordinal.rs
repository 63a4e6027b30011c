use batchwise_tensor_core::saved::Version;
use batchwise_tensor_core::{ArrayLike, Element, memory};
use ndarray::{Array2, Dim, Ix2};
use serde::{Deserialize, Serialize};

use super::lookup::{Cells, Lookup, put_codes};
use super::{Builder, Column, Decoded, Unknown};
use crate::error::{ensure, same_len};
use crate::index::MISSING;
use crate::output::{self, exactly};
use crate::{Category, Error, Place, Tabular, Value, Vocabulary};

/// A table of categories to a table of codes, as scikit-learn's `OrdinalEncoder`.
///
/// ```
/// use batchwise_encoding::{ByRow, OrdinalEncoder, Unknown, ndarray::array};
///
/// let encoder = OrdinalEncoder::<String>::builder()
///     .handle_unknown(Unknown::Code(-1))
///     .encoded_missing_value(-2)
///     .fit(ByRow(&[["Oslo", "no"], ["Lund", "se"]]))?;
/// let codes = encoder.transform::<i32>(ByRow(&[[Some("Oslo"), None], [Some("Aarhus"), Some("se")]]))?;
/// assert_eq!(codes, array![[1, -2], [-1, 1]]);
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
pub struct OrdinalEncoder<K> {
    version: Version<1>,
    columns: Vec<Column<K>>,
    unknown: Unknown,
    missing_code: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "K: Category + Deserialize<'de>")]
struct Saved<K> {
    version: Version<1>,
    columns: Vec<Column<K>>,
    unknown: Unknown,
    missing_code: Option<i64>,
}

impl<K> TryFrom<Saved<K>> for OrdinalEncoder<K> {
    type Error = Error;

    fn try_from(
        Saved {
            version,
            columns,
            unknown,
            missing_code,
        }: Saved<K>,
    ) -> Result<Self, Error> {
        ensure!(
            unknown != Unknown::Ignore,
            "an ordinal encoder cannot ignore a value: use `Unknown::Code`"
        );
        let unknown_code = if let Unknown::Code(code) = unknown {
            Some(code)
        } else {
            None
        };
        ensure!(
            missing_code.is_none() || missing_code != unknown_code,
            "missing and unknown values need different codes"
        );
        for code in unknown_code.into_iter().chain(missing_code) {
            if let Some(column) = columns
                .iter()
                .find(|column| (0..column.codes() as i64).contains(&code))
            {
                return Err(Error::Invalid(format!(
                    "code {code} is taken by a category of {:?}",
                    column.name()
                )));
            }
        }
        Ok(Self {
            version,
            columns,
            unknown,
            missing_code,
        })
    }
}

/// The options that only the [`Builder`] of an [`OrdinalEncoder`] has.
#[derive(Debug, Clone, Copy, Default)]
pub struct OrdinalOptions {
    missing_code: Option<i64>,
}

impl<K: Category> Builder<K, OrdinalOptions> {
    /// Gives every missing value this code, whether or not fitting saw one.
    pub fn encoded_missing_value(mut self, code: i64) -> Self {
        self.options.missing_code = Some(code);
        self
    }

    /// Learns the categories of `table`.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`], [`Error::Shape`], [`Error::Unknown`] for a value that was not declared, and
    /// [`Error::Invalid`] for options that clash, such as a code that a category has.
    pub fn fit(&self, table: impl Tabular<Cell: Value<K>>) -> Result<OrdinalEncoder<K>, Error> {
        self.encoder(
            self.fit_columns(&table, false, self.options.missing_code.is_some())?
                .0,
        )
    }

    /// As [`Self::fit`] and then [`OrdinalEncoder::transform`], reading the table only once.
    ///
    /// # Errors
    ///
    /// As those two.
    pub fn fit_transform<T: Element>(
        &self,
        table: impl Tabular<Cell: Value<K>>,
    ) -> Result<(OrdinalEncoder<K>, Array2<T>), Error> {
        let (columns, cells) =
            self.fit_columns(&table, true, self.options.missing_code.is_some())?;
        let encoder = self.encoder(columns)?;
        let codes = encoder.encode(&table, Some(&cells))?;
        Ok((encoder, codes))
    }

    /// As [`Self::fit`], from counts. With declared categories, they may be empty.
    ///
    /// # Errors
    ///
    /// As [`Self::fit`].
    pub fn fit_vocabulary(&self, vocabulary: Vocabulary<K>) -> Result<OrdinalEncoder<K>, Error> {
        self.encoder(self.finish_columns(vocabulary, self.options.missing_code.is_some())?)
    }

    fn encoder(&self, columns: Vec<Column<K>>) -> Result<OrdinalEncoder<K>, Error> {
        Saved {
            version: Version,
            columns,
            unknown: self.unknown,
            missing_code: self.options.missing_code,
        }
        .try_into()
    }
}

impl<K: Category> OrdinalEncoder<K> {
    /// Starts on an encoder with options.
    pub fn builder() -> Builder<K, OrdinalOptions> {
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

    /// What is known of each column.
    pub fn columns(&self) -> &[Column<K>] {
        &self.columns
    }

    /// The code of each value, as an integer or a float.
    ///
    /// # Errors
    ///
    /// [`Error::Unknown`], [`Error::Missing`] or [`Error::Narrow`] for the first value that has no
    /// code in `T`, and [`Error::Shape`] for another number of columns.
    pub fn transform<T: Element>(
        &self,
        table: impl Tabular<Cell: Value<K>>,
    ) -> Result<Array2<T>, Error> {
        self.encode(&table, None)
    }

    fn encode<T: Element>(
        &self,
        table: &impl Tabular<Cell: Value<K>>,
        cells: Option<&Cells>,
    ) -> Result<Array2<T>, Error> {
        let (lookup, width) = (
            Lookup::new(&self.columns, table)?.with_cells(cells),
            self.columns.len(),
        );
        let sink = |column: usize, numbers: &[u32], out: &mut [T]| {
            let column = &self.columns[column];
            put_codes(column, numbers, out, width, |number| {
                self.code(column, number)
            })
        };
        output::build(Dim([lookup.rows, width]), |codes| {
            let refused = lookup.write(codes, 1, &sink)?;
            refused.map_or(Ok(()), |cell| {
                let code = self.code(&self.columns[cell.column], cell.number);
                Err(lookup.fault::<T>(cell, lookup.place(cell), code))
            })
        })
    }

    #[inline(always)]
    fn code(&self, column: &Column<K>, number: u32) -> Option<i64> {
        if number == MISSING && self.missing_code.is_some() {
            return self.missing_code;
        }
        column
            .code(number)
            .map(i64::from)
            .or_else(|| match self.unknown {
                Unknown::Code(code) => Some(code),
                Unknown::Infrequent => column.group().map(i64::from),
                Unknown::Error | Unknown::Ignore => None,
            })
    }

    /// What each code stands for.
    ///
    /// # Errors
    ///
    /// [`Error::Decode`] for a code that this encoder never gives, and [`Error::Shape`].
    pub fn inverse_transform(
        &self,
        codes: impl ArrayLike<Elem: Element, Dim = Ix2>,
    ) -> Result<Array2<Decoded<&K>>, Error> {
        let codes = codes.as_view();
        same_len("the number of columns", codes.ncols(), self.columns.len())?;
        let shape = [codes.nrows(), codes.ncols()];
        output::build(codes.raw_dim(), |decoded| {
            memory::write_rows(decoded, shape, 32 * shape[1], |rows, out| {
                for row in rows {
                    let cells = out.fill(shape[1], Decoded::Unknown).iter_mut();
                    for (number, (cell, column)) in cells.zip(&self.columns).enumerate() {
                        let value = codes[[row, number]];
                        *cell = self.decode(column, value).ok_or_else(|| Error::Decode {
                            place: Place::cell(column.name(), row),
                            reason: format!("{value} is no code"),
                        })?;
                    }
                }
                Ok(())
            })
        })
    }

    #[inline(always)]
    fn decode<'a>(&self, column: &'a Column<K>, value: impl Element) -> Option<Decoded<&'a K>> {
        let code = value.to_i64();
        if exactly(code) != Some(value) {
            return None;
        }
        match usize::try_from(code)
            .ok()
            .and_then(|code| column.decode(code))
        {
            None if self.missing_code == Some(code) => Some(Decoded::Missing),
            None if self.unknown == Unknown::Code(code) => Some(Decoded::Unknown),
            meaning => meaning,
        }
    }
}
