//! What the encoders of tables do alike.

use std::collections::HashSet;

use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{Element, memory};
use foldhash::fast::RandomState;
use ndarray::Array2;

use super::Column;
use crate::error::same_len;
use crate::index::{MISSING, find_column};
use crate::input::{BLOCK, blocks, describe};
use crate::output::{exactly, too_narrow};
use crate::read::LOOKUP_COST;
use crate::{Category, Error, Place, Tabular, Value};

/// A table, to be looked up in the columns of an encoder.
pub(crate) struct Lookup<'a, K, A> {
    columns: &'a [Column<K>],
    table: &'a A,
    cells: Option<&'a Cells>,
    pub rows: usize,
}

/// The cells of a table that was just fitted.
pub(super) struct Cells {
    /// Their numbers in the tallies, a column in each row.
    pub numbers: Array2<u32>,
    /// For each column, what each of those numbers has become.
    pub ranks: Vec<Vec<u32>>,
}

/// The first cell that could not be written, and its number in its column's index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Refused {
    pub row: usize,
    pub column: usize,
    pub number: u32,
}

/// Writes the numbers of a column's cells from a row on, as [`find_column`] does.
type Source<'a> = dyn Fn([usize; 2], &mut [u32], &mut Vec<u32>) + Sync + 'a;
/// Writes what the numbers of a column's cells stand for into their rows, starting at the
/// column's first output. It fails with the position of the first number that it refuses.
type Sink<'a, T> = dyn Fn(usize, &[u32], &mut [T]) -> Result<(), usize> + Sync + 'a;

impl<'a, K: Category, V: Value<K>, A: Tabular<Cell = V>> Lookup<'a, K, A> {
    pub fn new(columns: &'a [Column<K>], table: &'a A) -> Result<Self, Error> {
        let (rows, width) = table.shape()?;
        same_len(
            "the number of columns",
            width.unwrap_or(columns.len()),
            columns.len(),
        )?;
        Ok(Self {
            columns,
            table,
            cells: None,
            rows,
        })
    }

    /// With its `cells`, the table is read only to name a fault.
    pub(super) fn with_cells(self, cells: Option<&'a Cells>) -> Self {
        Self { cells, ..self }
    }

    /// Replaces `values` with `outputs` values for each cell, row by row.
    pub fn write<T: Element>(
        &self,
        values: &mut Vec<T>,
        outputs: usize,
        sink: &Sink<'_, T>,
    ) -> Result<Option<Refused>, Error> {
        let source =
            |place, numbers: &mut [u32], block: &mut Vec<u32>| self.find(place, numbers, block);
        write_cells(
            values,
            [self.rows, self.columns.len(), outputs],
            &source,
            sink,
        )
    }

    fn find(&self, [column, first]: [usize; 2], numbers: &mut [u32], block: &mut Vec<u32>) {
        if let Some(cells) = self.cells {
            let own = cells
                .numbers
                .row(column)
                .to_slice()
                .expect("a column's numbers are contiguous");
            return rank(&own[first..], &cells.ranks[column], numbers);
        }
        find_column(
            self.columns.iter().map(Column::index),
            self.table,
            [column, first],
            numbers,
            block,
        );
    }

    pub fn place(&self, cell: Refused) -> Place {
        Place::cell(self.columns[cell.column].name(), cell.row)
    }

    /// The error for a cell that is in no category, or whose `code` does not fit `T`.
    #[cold]
    pub fn fault<T: Element>(&self, cell: Refused, place: Place, code: Option<i64>) -> Error {
        let mut values = self.table.column(cell.column, cell.row..cell.row + 1);
        let value = values.next().expect("the cell was read before");
        match code {
            Some(code) => too_narrow::<T>(place, describe(value), code),
            None => unknown(place, value),
        }
    }
}

/// Fills `out` with the rank of each of the first `numbers`.
pub(super) fn rank(numbers: &[u32], ranks: &[u32], out: &mut [u32]) {
    for (out, &number) in out.iter_mut().zip(numbers) {
        *out = *ranks.get(number as usize).unwrap_or(&MISSING);
    }
}

/// As [`Lookup::write`], from any source of numbers.
pub(super) fn write_cells<T: Element>(
    values: &mut Vec<T>,
    [rows, columns, outputs]: [usize; 3],
    source: &Source<'_>,
    sink: &Sink<'_, T>,
) -> Result<Option<Refused>, Error> {
    let width = memory::checked_len::<T>(&[columns, outputs])?;
    let cost = (columns * LOOKUP_COST).saturating_add(width * size_of::<T>());
    let written = memory::write_rows(values, [rows, width], cost, |rows, out| {
        let (mut numbers, mut by_row) = ([0; BLOCK], Vec::new());
        for block in blocks(rows) {
            let out = out.fill(block.len() * width, T::ZERO);
            let numbers = &mut numbers[..block.len()];
            let write_column = |column| {
                source([column, block.start], numbers, &mut by_row);
                let at = sink(column, numbers, &mut out[column * outputs..]).err()?;
                Some(Refused {
                    row: block.start + at,
                    column,
                    number: numbers[at],
                })
            };
            if let Some(first) = (0..columns).filter_map(write_column).min() {
                return Err(Stop::Refused(first));
            }
        }
        Ok(())
    });
    match written {
        Ok(()) => Ok(None),
        Err(Stop::Refused(cell)) => Ok(Some(cell)),
        Err(Stop::Memory(error)) => Err(error.into()),
    }
}

enum Stop {
    Refused(Refused),
    Memory(batchwise_tensor_core::Error),
}

impl From<batchwise_tensor_core::Error> for Stop {
    fn from(error: batchwise_tensor_core::Error) -> Self {
        Self::Memory(error)
    }
}

/// A [`Sink`] for one output a cell, in rows of `width`.
#[inline(always)]
pub(crate) fn put<T>(
    numbers: &[u32],
    out: &mut [T],
    width: usize,
    convert: impl Fn(u32) -> Option<T>,
) -> Result<(), usize> {
    for (at, &number) in numbers.iter().enumerate() {
        out[at * width] = convert(number).ok_or(at)?;
    }
    Ok(())
}

/// As [`put`], where `code` gives each of a column's frequent categories its number plus one offset.
#[inline(always)]
pub(super) fn put_codes<K, T: Element>(
    column: &Column<K>,
    numbers: &[u32],
    out: &mut [T],
    width: usize,
    code: impl Fn(u32) -> Option<i64>,
) -> Result<(), usize> {
    let frequent = column.categories().len();
    // If `T` holds two neighbours, it holds all numbers below them.
    let holds = |code: i64| {
        exactly::<T>(code)
            .and(exactly::<T>((code - 1).max(0)))
            .is_some()
    };
    let ends = (frequent > 0 && numbers.len() >= 8)
        .then(|| code(0).zip(code(frequent as u32 - 1)))
        .flatten();
    let shift = ends.filter(|&(first, last)| last - first + 1 == frequent as i64 && holds(last));
    match shift {
        Some((first, _)) if put_shifted(numbers, frequent as u32, first as u32, out, width) => {
            Ok(())
        }
        _ => put(numbers, out, width, |number| exactly(code(number)?)),
    }
}

/// Writes each number plus `shift`, if all are below `limit`.
fn put_shifted<T: Element>(
    numbers: &[u32],
    limit: u32,
    shift: u32,
    out: &mut [T],
    width: usize,
) -> bool {
    vectorize(
        #[inline(always)]
        || {
            if numbers.iter().copied().fold(0, u32::max) >= limit {
                return false;
            }
            let shifted = numbers
                .iter()
                .map(|number| T::wrapping_from((number + shift).into()));
            if width == 1 {
                out.iter_mut()
                    .zip(shifted)
                    .for_each(|(out, code)| *out = code);
            } else {
                shifted
                    .enumerate()
                    .for_each(|(at, code)| out[at * width] = code);
            }
            true
        },
    )
}

/// The error for a value that is in no category.
#[cold]
pub(super) fn unknown<K>(place: Place, value: &impl Value<K>) -> Error {
    match value.key() {
        Some(_) => Error::Unknown {
            place,
            value: describe(value),
        },
        None => Error::Missing { place },
    }
}

/// Makes names differ by adding `_` to later ones. Those marked `true` go first.
pub(crate) fn unique_names(mut names: Vec<(String, bool)>) -> Vec<String> {
    let mut seen = HashSet::with_capacity_and_hasher(names.len(), RandomState::default());
    if names.iter().all(|name| seen.insert(&name.0)) {
        return names.into_iter().map(|name| name.0).collect();
    }
    let mut taken = HashSet::with_hasher(RandomState::default());
    for turn in [true, false] {
        for (name, _) in names.iter_mut().filter(|name| name.1 == turn) {
            while !taken.insert(name.clone()) {
                name.push('_');
            }
        }
    }
    names.into_iter().map(|name| name.0).collect()
}
