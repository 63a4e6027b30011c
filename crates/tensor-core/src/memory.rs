//! Outputs that are allocated without aborting and written once.
//!
//! For a large output, page faults cost more than the writing. These functions ask Linux for
//! huge pages, and leave memory untouched until its real values are known.
#![allow(unsafe_code)]

use std::mem::{MaybeUninit, take};
use std::ops::Range;

use crate::{Element, Error, parallel};

/// The number of elements in `shape`.
///
/// # Errors
///
/// [`Error::TooLarge`] if no array of `T` can have that shape.
#[inline]
pub fn checked_len<T>(shape: &[usize]) -> Result<usize, Error> {
    // As in ndarray, an empty axis does not excuse the others.
    let bytes = shape
        .iter()
        .try_fold(size_of::<T>().max(1), |n, &len| n.checked_mul(len.max(1)));
    match bytes {
        Some(bytes) if bytes <= isize::MAX as usize => Ok(shape.iter().product()),
        _ => Err(too_large::<T>(shape)),
    }
}

#[cold]
fn too_large<T>(shape: &[usize]) -> Error {
    Error::TooLarge {
        shape: shape.to_vec(),
        element_bytes: size_of::<T>(),
    }
}

/// An empty `Vec` with room for an array of `shape`.
///
/// # Errors
///
/// [`Error::TooLarge`] if the size overflows or the memory is refused.
#[inline]
pub fn with_capacity<T>(shape: &[usize]) -> Result<Vec<T>, Error> {
    let mut values = Vec::new();
    values
        .try_reserve_exact(checked_len::<T>(shape)?)
        .map_err(|_| too_large::<T>(shape))?;
    advise_huge_pages(values.spare_capacity_mut());
    Ok(values)
}

/// Empties `values` and makes room for an array of `shape`, in the same buffer if it fits.
///
/// # Errors
///
/// As [`with_capacity`]. `values` is then as it was.
#[inline]
pub fn reuse<T>(values: &mut Vec<T>, shape: &[usize]) -> Result<(), Error> {
    if values.capacity() < checked_len::<T>(shape)? {
        *values = with_capacity(shape)?;
    }
    values.clear();
    Ok(())
}

/// Zeros for an array of `shape`. Large ones come from the system already cleared.
///
/// # Errors
///
/// As [`with_capacity`].
#[inline]
pub fn zeros<T: Element>(shape: &[usize]) -> Result<Vec<T>, Error> {
    let len = checked_len::<T>(shape)?;
    let mut values = bytemuck::try_zeroed_vec(len).map_err(|()| too_large::<T>(shape))?;
    advise_huge_pages(&mut values);
    Ok(values)
}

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

/// Asks for the cache line of `values[index]`, to be read soon. Any index is harmless.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    let address = values.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault, and every x86-64 CPU has the instruction.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

#[inline]
fn advise_huge_pages<T>(values: &mut [T]) {
    #[cfg(target_os = "linux")]
    if size_of_val(values) >= 4 << 20 {
        // A multiple of every page size that Linux uses.
        const PAGE: usize = 64 << 10;
        let start = values.as_mut_ptr().cast::<u8>();
        let skipped = start.addr().wrapping_neg() % PAGE;
        let len = (size_of_val(values) - skipped) / PAGE * PAGE;
        // SAFETY: the range lies inside `values`, and this advice never changes what memory holds.
        // If it is refused, pages stay small.
        unsafe { libc::madvise(start.add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = values;
}
