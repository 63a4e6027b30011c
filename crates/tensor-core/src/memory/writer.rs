//! Filling uninitialised memory.

use std::mem::{MaybeUninit, take};
use std::ops::Range;

use super::{CACHE_LINE, reuse};
use crate::{Error, parallel};

/// Replaces `values` with `rows` rows of `width` elements, written once, on threads if that pays.
///
/// `write` gets a range of rows, and must fill its [`Writer`] with exactly those. `cost` is that
/// of one row, as [`parallel`] counts it.
///
/// ```
/// use batchwise_tensor_core::{Error, memory::write_rows};
///
/// let mut values = Vec::new();
/// write_rows(&mut values, [2, 3], 24, |rows, out| {
///     rows.for_each(|row| out.fill(3, 0)[row] = 1);
///     Ok::<(), Error>(())
/// })?;
/// assert_eq!(values, [1, 0, 0, 0, 1, 0]);
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
///
/// As [`reuse`], or the first error of `write`, which leaves `values` empty.
#[inline]
pub fn write_rows<T: Copy + Send, E: From<Error> + Send>(
    values: &mut Vec<T>,
    [rows, width]: [usize; 2],
    cost: usize,
    write: impl Fn(Range<usize>, &mut Writer<'_, T>) -> Result<(), E> + Sync,
) -> Result<(), E> {
    reuse(values, &[rows, width])?;
    let write_chunk = |rows, chunk: &mut [MaybeUninit<T>]| {
        let mut writer = Writer { rest: chunk };
        write(rows, &mut writer)?;
        assert!(writer.rest.is_empty(), "rows were left unwritten");
        Ok::<(), E>(())
    };
    let spare = &mut values.spare_capacity_mut()[..rows * width];
    if width > 0 && parallel::pays(rows, cost) {
        parallel::try_for_rows(spare, width, cost, |first, chunk| {
            write_chunk(first..first + chunk.len() / width, chunk)
        })?;
    } else {
        write_chunk(0..rows, spare)?;
    }
    // SAFETY: `try_for_rows` gives `Ok` only after running on chunks that cover these elements, and
    // each chunk's writer was used up. A writer only moves past elements that it initialised, and
    // its lifetime keeps it from being swapped.
    unsafe { values.set_len(rows * width) };
    Ok(())
}

/// Fills uninitialised memory from the front. Each method gives back what it wrote, to be touched
/// up, and panics if there is no room for it.
#[derive(Debug)]
pub struct Writer<'a, T> {
    rest: &'a mut [MaybeUninit<T>],
}

impl<'a, T: Copy> Writer<'a, T> {
    /// Writes `value` `len` times.
    #[inline(always)]
    pub fn fill(&mut self, len: usize, value: T) -> &'a mut [T] {
        // SAFETY: `fill` writes every slot.
        unsafe { self.advance(len, |slots| slots.fill(MaybeUninit::new(value))) }
    }

    /// Writes `convert` of each of `values`.
    #[inline(always)]
    pub fn map<U>(&mut self, values: &[U], mut convert: impl FnMut(&U) -> T) -> &'a mut [T] {
        let write = |slots: &mut [MaybeUninit<T>]| {
            for (slot, value) in slots.iter_mut().zip(values) {
                slot.write(convert(value));
            }
        };
        // SAFETY: there are as many slots as values, so the loop writes every slot.
        unsafe { self.advance(values.len(), write) }
    }

    /// Writes a copy of `values`.
    #[inline(always)]
    pub fn copy(&mut self, values: &[T]) -> &'a mut [T] {
        self.map(values, |&value| value)
    }

    /// Writes copies of equally long `rows`, of a cache line or more, one after another. It takes a
    /// line from each in turn, and tells `before` where in the rows each turn starts.
    #[inline(always)]
    pub(crate) fn interleave<const N: usize>(&mut self, rows: [&[T]; N], before: impl Fn(usize)) {
        let (width, line) = (rows[0].len(), CACHE_LINE.div_ceil(size_of::<T>()));
        let write = |slots: &mut [MaybeUninit<T>]| {
            for turn in 0..width.div_ceil(line) {
                // The last line overlaps the one before, so that all have a size known in advance.
                let start = (turn * line).min(width - line);
                before(start);
                for (number, row) in rows.iter().enumerate() {
                    let slots = &mut slots[number * width + start..][..line];
                    for (slot, &value) in slots.iter_mut().zip(&row[start..][..line]) {
                        slot.write(value);
                    }
                }
            }
        };
        // SAFETY: the turns cover `0..width`, and each writes its line of all `N` rows or panics.
        unsafe { self.advance(N * width, write) };
    }

    /// # Safety
    ///
    /// `write` must initialise every slot that it is given.
    #[inline(always)]
    unsafe fn advance(
        &mut self,
        len: usize,
        write: impl FnOnce(&mut [MaybeUninit<T>]),
    ) -> &'a mut [T] {
        // Writing before moving on keeps a caught panic from leaving a gap behind.
        write(&mut self.rest[..len]);
        let (written, rest) = take(&mut self.rest).split_at_mut(len);
        self.rest = rest;
        // SAFETY: `write` initialised these slots, and `MaybeUninit<T>` is laid out as `T`.
        unsafe { &mut *(std::ptr::from_mut(written) as *mut [T]) }
    }
}
