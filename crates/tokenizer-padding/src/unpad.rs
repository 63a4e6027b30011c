//! From padded rows back to their tokens.

use std::borrow::Cow;
use std::ops::Range;

use batchwise_tensor_core::memory::{self, Writer};
use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{ArrayLike, Element, Ragged, row_major};
use ndarray::{ArrayView, ArrayView1, ArrayView2, ArrayView3, Axis, Dimension, Ix1, Ix2, Ix3, s};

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
pub fn unpad<A: ArrayLike<Elem: Copy + Send + Sync>>(
    values: A,
    mask: impl ArrayLike<Dim = Ix2, Elem: Element>,
) -> Result<Ragged<A::Elem>, Error> {
    let (values, mask) = (values.as_view(), mask.as_view());
    check_shape("the values", values.shape(), mask.shape())?;
    let runs = mask_runs(mask)?;
    gather(values, runs.len(), |row| {
        runs[row].iter().map(move |run| (row, run.clone()))
    })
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
    let rows = Vec::from_iter(rows);
    let rows = kept_rows(&rows, masks)?;
    let mut values = memory::with_capacity(&[rows.iter().map(|row| row.len()).sum()])?;
    let ends = rows.iter().map(|row| {
        values.extend_from_slice(row);
        values.len()
    });
    let offsets = [0].into_iter().chain(ends).collect();
    Ok(Ragged::from_parts(values, offsets)?)
}

/// The values of each row whose mask is 1, borrowed where they lie together.
pub(crate) fn kept_rows<A: ArrayLike<Dim = Ix1, Elem: Copy>>(
    rows: &[A],
    masks: impl IntoIterator<Item = impl ArrayLike<Dim = Ix1, Elem: Element>>,
) -> Result<Vec<Cow<'_, [A::Elem]>>, Error> {
    let masks = Vec::from_iter(masks);
    check_count("masks", masks.len(), rows.len())?;
    let (mut runs, mut kept) = (Vec::new(), memory::with_capacity(&[rows.len()])?);
    for (row, (values, mask)) in rows.iter().zip(&masks).enumerate() {
        let (values, mask) = (values.as_view(), mask.as_view());
        check_row_count(row, "mask values", mask.len(), values.len())?;
        runs.clear();
        push_runs(row, mask, &mut runs)?;
        kept.push(match (values.to_slice(), &runs[..]) {
            (Some(values), [run]) => Cow::Borrowed(&values[run.clone()]),
            _ => runs
                .iter()
                .cloned()
                .flatten()
                .map(|column| values[column])
                .collect(),
        });
    }
    Ok(kept)
}

/// The runs of 1 in each row of a mask.
pub(crate) fn mask_runs<M: Element>(
    mask: ArrayView2<'_, M>,
) -> Result<Ragged<Range<usize>>, Error> {
    let mut runs = memory::with_capacity(&[mask.nrows()])?;
    let mut offsets = memory::with_capacity(&[mask.nrows() + 1])?;
    offsets.push(0);
    for (row, mask) in mask.outer_iter().enumerate() {
        push_runs(row, mask, &mut runs)?;
        offsets.push(runs.len());
    }
    Ok(Ragged::from_parts(runs, offsets)?)
}

#[inline]
fn push_runs<M: Element>(
    row: usize,
    mask: ArrayView1<'_, M>,
    runs: &mut Vec<Range<usize>>,
) -> Result<(), Error> {
    let mask = row_major(mask)?;
    let mut column = 0;
    vectorize(
        #[inline(always)]
        || {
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
                for block in mask[start..].as_chunks::<16>().0 {
                    if !block.iter().fold(true, |all, &next| all & (next == value)) {
                        break;
                    }
                    column += 16;
                }
                column += mask[column..]
                    .iter()
                    .take_while(|&&next| next == value)
                    .count();
                if value == M::ONE {
                    runs.push(start..column);
                }
            }
            Ok(())
        },
    )
}

/// Makes each of `rows` from its `parts` of `[batch, seq, ..]` values: a row of the batch, and
/// columns in it.
pub(crate) fn gather<T: Copy + Send + Sync, P: IntoIterator<Item = (usize, Range<usize>)>>(
    values: ArrayView<'_, T, impl Dimension>,
    rows: usize,
    parts: impl Fn(usize) -> P + Sync,
) -> Result<Ragged<T>, Error> {
    let (shape, copy) = (values.shape(), std::cell::OnceCell::new());
    let (width, depth) = (shape[1], shape[2..].iter().product::<usize>());
    let values = match (
        values.view().into_dimensionality::<Ix2>(),
        values.view().into_dimensionality::<Ix3>(),
    ) {
        (Ok(matrix), _) => matrix.insert_axis(Axis(2)),
        (_, Ok(values)) => values,
        _ => {
            let flat = row_major(values.view())?;
            ArrayView3::from_shape((shape[0], width, depth), copy.get_or_init(|| flat))
                .expect("as many values")
        }
    };
    let (mut offsets, mut tokens) = (memory::with_capacity(&[rows + 1])?, 0);
    offsets.push(0);
    offsets.extend((0..rows).map(|row| {
        tokens += parts(row)
            .into_iter()
            .map(|part| part.1.len())
            .sum::<usize>();
        tokens
    }));
    let (flat, mut kept) = (values.to_slice(), Vec::new());
    let cost = depth * size_of::<T>() * if flat.is_some() { 1 } else { 4 };
    memory::write_rows(&mut kept, [tokens, depth], cost, |wanted, out| {
        let first = offsets.partition_point(|&start| start <= wanted.start) - 1;
        let (mut skip, mut left) = (wanted.start - offsets[first], wanted.len());
        for (row, columns) in (first..rows).flat_map(&parts) {
            let skipped = skip.min(columns.len());
            let (start, len) = (columns.start + skipped, left.min(columns.len() - skipped));
            (skip, left) = (skip - skipped, left - len);
            match flat {
                Some(flat) => {
                    out.copy(&flat[(row * width + start) * depth..][..len * depth]);
                }
                None => copy_strided(values.slice(s![row, start..start + len, ..]), out),
            }
            if left == 0 {
                break;
            }
        }
        Ok::<(), Error>(())
    })?;
    offsets.iter_mut().for_each(|offset| *offset *= depth);
    Ok(Ragged::from_parts(kept, offsets)?)
}

fn copy_strided<T: Copy>(tokens: ArrayView2<'_, T>, out: &mut Writer<'_, T>) {
    let (Some(&any), (len, depth)) = (tokens.first(), tokens.dim()) else {
        return;
    };
    if depth >= 8 && tokens.strides()[1] == 1 {
        for token in tokens.outer_iter() {
            out.copy(token.to_slice().expect("its values lie together"));
        }
        return;
    }
    // A few tokens at a time, so that what is written stays in cache.
    for first in (0..len).step_by(64) {
        let count = (len - first).min(64);
        let out = out.fill(count * depth, any);
        for feature in 0..depth {
            (0..count)
                .for_each(|token| out[token * depth + feature] = tokens[[first + token, feature]]);
        }
    }
}
