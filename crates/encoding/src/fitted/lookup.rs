//! What the encoders of tables do alike.

use std::collections::HashSet;

use batchwise_tensor_core::{Element, memory};

use super::{Column, UNKNOWN};
use crate::error::same_len;
use crate::input::{blocks, describe};
use crate::vocabulary::LOOKUP_COST;
use crate::{Category, Error, Place, Tabular, Value};

/// The number of rows, if `table` has `columns` columns.
pub(crate) fn checked_rows(table: &impl Tabular, columns: usize) -> Result<usize, Error> {
    let (rows, width) = table.shape()?;
    same_len("the number of columns", width.unwrap_or(columns), columns)?;
    Ok(rows)
}

/// `convert` of each cell's column, value and code, row by row. Where it gives `None`, `refuse`
/// says why.
pub(crate) fn look_up<K: Category, V: Value<K>, T: Element>(
    columns: &[Column<K>],
    table: &impl Tabular<Cell = V>,
    convert: impl Fn(usize, &V, u32) -> Option<T> + Sync,
    refuse: impl Fn(Place, usize, &V, u32) -> Error + Sync,
) -> Result<(usize, Vec<T>), Error> {
    let (rows, width) = (checked_rows(table, columns.len())?, columns.len());
    let mut values = Vec::new();
    memory::write_rows(
        &mut values,
        [rows, width],
        width * LOOKUP_COST,
        |rows, out| {
            for block in blocks(rows) {
                let out = out.fill(block.len() * width, T::ZERO);
                let mut fault: Option<(usize, usize, &V)> = None;
                for (number, column) in columns.iter().enumerate() {
                    for (offset, value) in table.column(number, block.clone()).enumerate() {
                        match convert(number, value, column.code::<V>(value.key())) {
                            Some(converted) => out[offset * width + number] = converted,
                            None if fault.is_none_or(|first| offset < first.0) => {
                                fault = Some((offset, number, value))
                            }
                            None => {}
                        }
                    }
                }
                if let Some((offset, number, value)) = fault {
                    let place = Place::cell(columns[number].name(), block.start + offset);
                    return Err(refuse(
                        place,
                        number,
                        value,
                        columns[number].code::<V>(value.key()),
                    ));
                }
            }
            Ok(())
        },
    )?;
    Ok((rows, values))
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

/// The error for a value that is in no category, or whose code `T` cannot hold.
#[cold]
pub(super) fn unknown_or_narrow<K, T: Element>(
    place: Place,
    value: &impl Value<K>,
    code: Option<i64>,
) -> Error {
    match code {
        Some(code) => crate::output::too_narrow::<T>(place, describe(value), code),
        None => unknown(place, value),
    }
}

#[inline(always)]
pub(super) fn known(code: u32) -> Option<u32> {
    (code != UNKNOWN).then_some(code)
}

/// Makes names differ by adding `_` to later ones. Those marked `true` go first.
pub(crate) fn unique_names(mut names: Vec<(String, bool)>) -> Vec<String> {
    let mut taken = HashSet::new();
    for turn in [true, false] {
        for (name, _) in names.iter_mut().filter(|name| name.1 == turn) {
            while !taken.insert(name.clone()) {
                name.push('_');
            }
        }
    }
    names.into_iter().map(|name| name.0).collect()
}
