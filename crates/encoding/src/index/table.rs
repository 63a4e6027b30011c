//! Looking a table up, a block of rows at a time.

use std::ops::Range;

use super::Index;
use crate::input::is_text;
use crate::{Category, Tabular, Value};

/// Sets `numbers` to those of a `column` of `table` from row `first` on, where `indexes` has one
/// for each column. A block's columns must come in turn, with the same `block`.
///
/// Strings that lie row by row are read that way, into `block`, since memory is several times
/// slower to read in strides.
#[inline]
pub(crate) fn find_column<'a, K: Category, V: Value<K>>(
    mut indexes: impl ExactSizeIterator<Item = &'a Index<K>> + Clone,
    table: &impl Tabular<Cell = V>,
    [column, first]: [usize; 2],
    numbers: &mut [u32],
    block: &mut Vec<u32>,
) {
    let width = indexes.len();
    if column == 0 {
        block.clear();
        if is_text::<K>() && width > 2 && numbers.len() >= 8 && table.whole_row(first).is_some() {
            find_rows(indexes.clone(), table, first..first + numbers.len(), block);
        }
    }
    if block.is_empty() {
        let index = indexes.nth(column).expect("each column has one");
        return index.find_all(
            |at| table.column(column, first + at.start..first + at.end),
            numbers,
        );
    }
    for (row, number) in numbers.iter_mut().enumerate() {
        *number = block[row * width + column];
    }
}

/// Leaves `block` empty if the rows are better read by columns after all.
#[inline(never)]
fn find_rows<'a, K: Category, V: Value<K>>(
    indexes: impl Iterator<Item = &'a Index<K>> + Clone,
    table: &impl Tabular<Cell = V>,
    rows: Range<usize>,
    block: &mut Vec<u32>,
) {
    if indexes.clone().any(Index::is_large) {
        return;
    }
    let indexes = Vec::from_iter(indexes.map(|index| (index, index.front(rows.len()))));
    block.resize(rows.len() * indexes.len(), 0);
    for (row, numbers) in rows.zip(block.chunks_exact_mut(indexes.len())) {
        let Some(values) = table
            .whole_row(row)
            .filter(|values| values.len() == numbers.len())
        else {
            return block.clear();
        };
        for ((number, value), &(index, front)) in numbers.iter_mut().zip(values).zip(&indexes) {
            *number = index.find::<V, true>(value, front);
        }
    }
}
