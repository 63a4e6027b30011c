//! Writing padded rows as columns, `[time, batch]`.

use std::ops::Range;

use batchwise_tensor_core::memory;
use batchwise_tensor_core::simd::vectorize;

use crate::{Error, grid};

/// The rows, and the most time steps, that are turned over together.
const TILE: usize = 8;

/// Replaces `values` with `width` steps of `rows`, each of which is the step that it starts at and
/// its values. `padding` fills the rest.
pub(crate) fn transpose<T: Copy + Send + Sync>(
    values: &mut Vec<T>,
    rows: &[(usize, &[T])],
    width: usize,
    padding: T,
) -> Result<(), Error> {
    // Threads take whole tiles, so that each cache line is read once. The last may run over.
    let tiles = width.div_ceil(TILE);
    let (steps, batch) = (width.div_ceil(tiles.max(1)), rows.len());
    let cost = 4 * steps * batch * size_of::<T>();
    memory::write_rows(values, [tiles, steps * batch], cost, |tiles, out| {
        vectorize(
            #[inline(always)]
            || {
                for time in tiles.map(|tile| tile * steps).filter(|_| batch > 0) {
                    turn(rows, time, padding, out.fill(steps * batch, padding));
                }
            },
        );
        Ok::<(), Error>(())
    })?;
    values.truncate(width * batch);
    Ok(())
}

/// Writes the steps from `time` on over the padding in `out`.
#[inline(always)]
fn turn<T: Copy>(rows: &[(usize, &[T])], time: usize, padding: T, out: &mut [T]) {
    let batch = rows.len();
    for (first, rows) in (0..).step_by(TILE).zip(rows.chunks(TILE)) {
        let mut tile = [[padding; TILE]; TILE];
        for (part, &(start, values)) in tile.iter_mut().zip(rows) {
            let step = time.wrapping_sub(start);
            if let Some(whole) = values.get(step..).and_then(<[T]>::first_chunk) {
                *part = *whole;
            } else if time + TILE > start && time < start + values.len() {
                for (offset, value) in part.iter_mut().enumerate() {
                    *value = *values.get(step.wrapping_add(offset)).unwrap_or(&padding);
                }
            }
        }
        for (step, at) in (0..TILE).zip((first..out.len()).step_by(batch)) {
            let turned = tile.iter().map(|part| part[step]);
            match out[at..].first_chunk_mut::<TILE>() {
                Some(whole) if rows.len() == TILE => set(whole, turned),
                _ => set(&mut out[at..at + rows.len()], turned),
            }
        }
    }
}

#[inline(always)]
fn set<T>(out: &mut [T], values: impl Iterator<Item = T>) {
    out.iter_mut()
        .zip(values)
        .for_each(|(out, value)| *out = value);
}

/// A `[width, rows]` matrix that is `value` of each step's place among its row's `columns`, and
/// `padding` outside them.
pub(crate) fn by_step<T: Copy + Send + Sync>(
    columns: impl Iterator<Item = Range<usize>>,
    width: usize,
    padding: T,
    value: impl Fn(u32) -> T + Sync,
) -> Result<ndarray::Array2<T>, Error> {
    // A row is at most `MAX_LENGTH` long, and a vector holds more of these than of `usize`.
    let spans = columns.map(|columns| (columns.start as u32, columns.len() as u32));
    let (starts, lengths): (Vec<u32>, Vec<u32>) = spans.unzip();
    grid::paint(
        Vec::new(),
        [width, starts.len()],
        padding,
        #[inline(always)]
        |time, out| {
            for ((out, start), &length) in out.iter_mut().zip(&starts).zip(&lengths) {
                let step = (time as u32).wrapping_sub(*start);
                *out = either(step < length, value(step), *out);
            }
        },
    )
}

/// Taking both values as arguments lets a loop blend them in vectors.
#[inline(always)]
fn either<T>(first: bool, one: T, other: T) -> T {
    if first { one } else { other }
}
