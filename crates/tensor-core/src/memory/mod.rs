//! Outputs that are allocated without aborting and written once.
//!
//! For a large output, page faults cost more than the writing. These functions ask Linux for
//! huge pages, have glibc reuse freed ones, and leave memory untouched until its real values are
//! known.
#![allow(unsafe_code)]

mod pages;
mod prefetch;
mod writer;

use crate::{Element, Error};
use pages::spare_page_faults;
pub(crate) use prefetch::PREFETCHED;
pub use prefetch::{look_ahead, prefetch, prefetch_start};
pub use writer::{Writer, write_rows};

const CACHE_LINE: usize = 64;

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
    spare_page_faults(values.spare_capacity_mut());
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
    spare_page_faults(&mut values);
    Ok(values)
}
