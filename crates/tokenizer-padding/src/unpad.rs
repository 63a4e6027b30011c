//! From padded rows back to their tokens.

use std::ops::Range;

use batchwise_tensor_core::{ArrayLike, Element, Ragged, memory, row_major};
use ndarray::{ArrayView1, ArrayView2, ArrayViewD, Axis, Ix1, Ix2};

use crate::Error;
use crate::error::{check_count, check_row_count, check_shape};

/// Keeps the `[batch, seq, ..]` values whose mask is 1.
///
/// Trailing axes are flattened, so a row of 3 tokens from `[batch, seq, 8]` has 24 values.
///
/// ```
/// use batchwise_tokenizer_padding::{ndarray::array, prelude::*};
///
/// let rows = unpad(&array![[0.0, 0.5], [0.1, 0.2]], &array![[0, 1], [1, 1]])?;
/// assert_eq!(rows[0], [0.5]);
/// assert_eq!(rows[1], [0.1, 0.2]);
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Shape`] unless the first two axes are the mask's, and [`Error::Mask`] unless the
/// mask holds only 0 and 1.
pub fn unpad<A: ArrayLike<Elem: Copy>>(
    values: A,
    mask: impl ArrayLike<Dim = Ix2, Elem: Element>,
) -> Result<Ragged<A::Elem>, Error> {
    let (values, mask) = (values.as_view().into_dyn(), mask.as_view());
    check_shape("the values", values.shape(), mask.shape())?;
    let runs = mask_runs(mask)?;
    let rows = runs.rows().enumerate();
    gather(
        values,
        rows.map(|(row, runs)| runs.iter().map(move |run| (row, run.clone()))),
    )
}

/// As [`unpad`], for separate rows of any lengths, each with its own mask.
///
/// # Errors
///
/// [`Error::Count`] or [`Error::RowCount`] unless the masks match the rows in number and length,
/// and [`Error::Mask`] unless they hold only 0 and 1.
pub fn unpad_rows<A: ArrayLike<Dim = Ix1, Elem: Copy>>(
    rows: impl IntoIterator<Item = A>,
    masks: impl IntoIterator<Item = impl ArrayLike<Dim = Ix1, Elem: Element>>,
) -> Result<Ragged<A::Elem>, Error> {
    let (rows, masks) = (Vec::from_iter(rows), Vec::from_iter(masks));
    check_count("masks", masks.len(), rows.len())?;
    let mut runs = Vec::new();
    let (mut kept, mut offsets) = (Vec::new(), vec![0]);
    for (row, (values, mask)) in rows.iter().zip(&masks).enumerate() {
        let (values, mask) = (values.as_view(), mask.as_view());
        check_row_count(row, "mask values", mask.len(), values.len())?;
        push_runs(row, mask, &mut runs)?;
        let values = row_major(values)?;
        runs.drain(..)
            .for_each(|run| kept.extend_from_slice(&values[run]));
        offsets.push(kept.len());
    }
    Ok(Ragged::from_parts(kept, offsets)?)
}

/// The runs of 1 in each row of a mask.
pub(crate) fn mask_runs<M: Element>(
    mask: ArrayView2<'_, M>,
) -> Result<Ragged<Range<usize>>, Error> {
    let mut runs = Vec::new();
    let mut offsets = memory::with_capacity(&[mask.nrows() + 1])?;
    offsets.push(0);
    for (row, mask) in mask.outer_iter().enumerate() {
        push_runs(row, mask, &mut runs)?;
        offsets.push(runs.len());
    }
    Ok(Ragged::from_parts(runs, offsets)?)
}

fn push_runs<M: Element>(
    row: usize,
    mask: ArrayView1<'_, M>,
    runs: &mut Vec<Range<usize>>,
) -> Result<(), Error> {
    let mask = row_major(mask)?;
    let mut column = 0;
    while let Some(&value) = mask.get(column) {
        if value != M::ZERO && value != M::ONE {
            return Err(Error::Mask {
                row,
                column,
                value: value.to_f64(),
            });
        }
        let start = column;
        // Whole blocks are compared without a branch, which the compiler vectorises.
        let same = |block: &&[M]| block.iter().fold(true, |all, &next| all & (next == value));
        column += 16 * mask[column..].chunks_exact(16).take_while(same).count();
        column += mask[column..]
            .iter()
            .take_while(|&&next| next == value)
            .count();
        if value == M::ONE {
            runs.push(start..column);
        }
    }
    Ok(())
}

/// Makes each of `rows` from its parts of `[batch, seq, ..]` values: a row of the batch, and
/// columns in it.
pub(crate) fn gather<T: Copy>(
    values: ArrayViewD<'_, T>,
    rows: impl Iterator<Item = impl IntoIterator<Item = (usize, Range<usize>)>> + Clone,
) -> Result<Ragged<T>, Error> {
    let (width, depth) = (
        values.shape()[1],
        values.shape()[2..].iter().product::<usize>(),
    );
    let tokens = rows
        .clone()
        .flatten()
        .map(|(_, columns)| columns.len())
        .sum();
    let (mut kept, mut offsets) = (memory::with_capacity(&[tokens, depth])?, vec![0]);
    let flat = values.as_slice();
    for parts in rows {
        for (row, columns) in parts {
            if let Some(flat) = flat {
                kept.extend_from_slice(
                    &flat[(row * width + columns.start) * depth..][..columns.len() * depth],
                );
                continue;
            }
            let part = values
                .index_axis(Axis(0), row)
                .slice_axis_move(Axis(0), columns.into());
            for lane in part.rows() {
                match lane.as_slice() {
                    Some(lane) => kept.extend_from_slice(lane),
                    None => kept.extend(lane),
                }
            }
        }
        offsets.push(kept.len());
    }
    Ok(Ragged::from_parts(kept, offsets)?)
}
