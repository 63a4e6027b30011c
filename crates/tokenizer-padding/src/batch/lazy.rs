//! The planes of a padded batch that are written when first read.

use std::alloc::{Layout, handle_alloc_error};
use std::sync::{Mutex, OnceLock, PoisonError};

use batchwise_tensor_core::memory;
use ndarray::{Array2, ArrayView2};

use crate::Error;

/// From this many bytes, a buffer is its own mapping, which costs nothing until it is written.
const LARGE: usize = 32 << 20;

/// A plane that reading cannot fail to give: the buffer of a large one is set aside beforehand.
#[derive(Debug)]
pub(super) struct Lazy<T> {
    plane: OnceLock<Array2<T>>,
    buffer: Mutex<Vec<T>>,
}

impl<T> Lazy<T> {
    /// A buffer for [`Self::renew`], if a plane of `shape` needs one that this lacks.
    pub fn reserve(&mut self, shape: [usize; 2]) -> Result<Option<Vec<T>>, Error> {
        let len = memory::checked_len::<T>(&shape)?;
        let (is_read, held) = match self.plane.get() {
            Some(plane) => (true, plane.len()),
            None => (false, self.buffer().capacity()),
        };
        if held >= len || !is_read && len * size_of::<T>() < LARGE {
            return Ok(None);
        }
        Ok(Some(memory::with_capacity(&shape)?))
    }

    /// Forgets the plane, and keeps its buffer unless a `larger` one is given.
    pub fn renew(&mut self, larger: Option<Vec<T>>) {
        let old = self
            .plane
            .take()
            .map(|plane| plane.into_raw_vec_and_offset().0);
        if let Some(buffer) = larger.or(old) {
            *self.buffer() = buffer;
        }
    }

    /// The plane, of `len` values, which `write` makes in a buffer the first time.
    pub fn read(
        &self,
        len: usize,
        write: impl FnOnce(Vec<T>) -> Result<Array2<T>, Error>,
    ) -> ArrayView2<'_, T> {
        let write = || {
            let buffer =
                std::mem::take(&mut *self.buffer.lock().unwrap_or_else(PoisonError::into_inner));
            // Only a small plane has no buffer yet. With no room for that, any `Vec` ends the program.
            write(buffer).unwrap_or_else(|_| {
                handle_alloc_error(Layout::array::<T>(len).expect("the ids took as much"))
            })
        };
        self.plane.get_or_init(write).view()
    }

    pub fn take(
        &mut self,
        write: impl FnOnce(Vec<T>) -> Result<Array2<T>, Error>,
    ) -> Result<Array2<T>, Error> {
        self.plane
            .take()
            .map_or_else(|| write(std::mem::take(self.buffer())), Ok)
    }

    fn buffer(&mut self) -> &mut Vec<T> {
        self.buffer
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self {
            plane: OnceLock::new(),
            buffer: Mutex::default(),
        }
    }
}

impl<T: Clone> Clone for Lazy<T> {
    fn clone(&self) -> Self {
        let held = self
            .buffer
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .capacity();
        Self {
            plane: self.plane.clone(),
            buffer: Vec::with_capacity(held).into(),
        }
    }
}
