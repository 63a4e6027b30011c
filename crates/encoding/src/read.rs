//! One pass over a table, which numbers and counts its categories.
//!
//! It goes in rounds of rows. All threads look a round up in what is known, and then each column
//! adds what they did not find. So categories are numbered in the order that they are met, and
//! each is held once, however many there are.

use std::ops::Range;

use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{memory, parallel};
use ndarray::{Array2, ArrayViewMut2, Axis, s};

use crate::index::{ABSENT, Index, MISSING, check_count, find_column};
use crate::input::{BLOCK, blocks};
use crate::vocabulary::Tally;
use crate::{Category, Error, Tabular, Value};

/// What looking up one value costs, as [`parallel`] counts it.
pub(crate) const LOOKUP_COST: usize = 48;
/// The most cells in a round, unless a block of rows has more.
const ROUND: usize = 1 << 19;

/// What is wanted of a table besides its categories.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Keep {
    /// Without this, only missing values are counted, and each category has a count of 0.
    pub counts: bool,
    /// The number of each cell, so that the table can be encoded with no second pass.
    pub cells: bool,
}

/// Adds the `rows` of `table` to a tally for each column. If the cells are kept, it gives their
/// numbers, a column in each row.
pub(crate) fn read<K: Category, V: Value<K>>(
    tallies: &mut [Tally<K>],
    table: &impl Tabular<Cell = V>,
    rows: usize,
    keep: Keep,
) -> Result<Array2<u32>, Error> {
    let find = |tallies: &[Tally<K>], place, numbers: &mut [u32], block: &mut Vec<u32>| {
        find_column(
            tallies.iter().map(|tally| &tally.categories),
            table,
            place,
            numbers,
            block,
        );
    };
    let add = |index: &mut Index<K>, column, first: usize, numbers: &mut [u32]| {
        index.add_absent(
            |at| table.column(column, first + at.start..first + at.end),
            numbers,
        );
    };
    in_rounds(tallies, rows, keep, &find, &add)
}

/// As [`find_column`].
type Find<'a, K> = dyn Fn(&[Tally<K>], [usize; 2], &mut [u32], &mut Vec<u32>) + Sync + 'a;
/// As [`Index::add_absent`], for a column from a row on.
type Add<'a, K> = dyn Fn(&mut Index<K>, usize, usize, &mut [u32]) + Sync + 'a;

fn in_rounds<K: Category>(
    tallies: &mut [Tally<K>],
    rows: usize,
    keep: Keep,
    find: &Find<'_, K>,
    add: &Add<'_, K>,
) -> Result<Array2<u32>, Error> {
    let width = tallies.len();
    let most = (ROUND / width.max(1)).max(BLOCK);
    let shape = [width, if keep.cells { rows } else { rows.min(most) }];
    let mut cells = Array2::from_shape_vec(shape, memory::zeros(&shape)?).expect("made to fit");
    let known = |tallies: &[Tally<K>]| {
        tallies
            .iter()
            .map(|tally| tally.counts.len())
            .sum::<usize>()
    };
    // The share of new categories among the cells of the last round.
    let (mut first, mut new) = (0, if known(tallies) == 0 { 1.0 } else { 0.0 });
    while first < rows && width > 0 {
        let len = (rows - first).min(most).min(if new > 0.01 {
            (BLOCK + first).min(BLOCK.max(most / 4))
        } else {
            most
        });
        let mostly_new = new > 0.5;
        let start = if keep.cells { first } else { 0 };
        let mut numbers = cells.slice_mut(s![.., start..start + len]);
        if mostly_new {
            numbers.fill(ABSENT);
        } else {
            look_up(tallies, first..first + len, numbers.view_mut(), find);
        }
        let before = known(tallies);
        let columns = tallies.iter_mut().zip(numbers.outer_iter_mut()).enumerate();
        let finish = |(column, (tally, numbers)): (
            usize,
            (&mut Tally<K>, ndarray::ArrayViewMut1<'_, u32>),
        )| {
            let numbers = numbers
                .into_slice()
                .expect("a column's numbers are contiguous");
            let most = vectorize(
                #[inline(always)]
                || numbers.iter().copied().fold(0, u32::max),
            );
            if most >= ABSENT {
                add(&mut tally.categories, column, first, numbers);
                tally.missing += numbers.iter().filter(|&&number| number == MISSING).count() as u64;
            }
            tally.counts.resize(tally.categories.keys().len(), 0);
            if keep.counts {
                count(&mut tally.counts, numbers);
            }
            check_count(tally.counts.len())
        };
        if parallel::pays(width, len * if mostly_new { LOOKUP_COST } else { 8 }) {
            parallel::map(columns, finish)
                .into_iter()
                .try_for_each(|done| done)?;
        } else {
            columns.map(finish).try_for_each(|done| done)?;
        }
        new = (known(tallies) - before) as f64 / (width * len) as f64;
        first += len;
    }
    Ok(cells)
}

fn look_up<K: Category>(
    tallies: &[Tally<K>],
    rows: Range<usize>,
    mut numbers: ArrayViewMut2<'_, u32>,
    find: &Find<'_, K>,
) {
    let step = parallel::chunk_len(rows.len(), tallies.len() * LOOKUP_COST);
    let chunks = rows
        .step_by(step)
        .zip(numbers.axis_chunks_iter_mut(Axis(1), step));
    parallel::map(chunks, |(first, mut numbers)| {
        let mut by_row = Vec::new();
        for block in blocks(0..numbers.ncols()) {
            for (column, numbers) in numbers.outer_iter_mut().enumerate() {
                let numbers = numbers
                    .into_slice()
                    .expect("a column's numbers are contiguous");
                find(
                    tallies,
                    [column, first + block.start],
                    &mut numbers[block.clone()],
                    &mut by_row,
                );
            }
        }
    });
}

fn count(counts: &mut [u64], numbers: &[u32]) {
    for &number in numbers {
        if let Some(count) = counts.get_mut(number as usize) {
            *count += 1;
        }
    }
}
