use std::ops::Index;

use serde::{Deserialize, Serialize};

use crate::Error;

/// Rows of different lengths in one buffer.
///
/// ```
/// use batchwise_tensor_core::Ragged;
///
/// let mut rows = Ragged::new();
/// rows.push([1, 2]);
/// rows.push([3]);
/// assert_eq!(rows[1], [3]);
/// assert_eq!(rows.offsets(), [0, 2, 3]);
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Parts<T>")]
pub struct Ragged<T> {
    values: Vec<T>,
    offsets: Vec<usize>,
}

#[derive(Deserialize)]
struct Parts<T> {
    values: Vec<T>,
    offsets: Vec<usize>,
}

impl<T> TryFrom<Parts<T>> for Ragged<T> {
    type Error = Error;

    fn try_from(parts: Parts<T>) -> Result<Self, Error> {
        Self::from_parts(parts.values, parts.offsets)
    }
}

impl<T> Ragged<T> {
    /// No rows.
    pub fn new() -> Self {
        Self::with_capacity(0, 0)
    }

    /// No rows, with room for this many rows and values.
    pub fn with_capacity(rows: usize, values: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self {
            values: Vec::with_capacity(values),
            offsets,
        }
    }

    /// Row `i` is `values[offsets[i]..offsets[i + 1]]`.
    ///
    /// # Errors
    ///
    /// [`Error::Offsets`] unless the offsets start at 0, never fall, and end at `values.len()`.
    pub fn from_parts(values: Vec<T>, offsets: Vec<usize>) -> Result<Self, Error> {
        let len = values.len();
        let fault = if offsets.first() != Some(&0) {
            Some(0)
        } else if let Some(before) = offsets.windows(2).position(|pair| pair[0] > pair[1]) {
            Some(before + 1)
        } else {
            (offsets.last() != Some(&len)).then(|| offsets.len() - 1)
        };
        match fault {
            Some(position) => Err(Error::Offsets { position, len }),
            None => Ok(Self { values, offsets }),
        }
    }

    /// The values and the offsets.
    pub fn into_parts(self) -> (Vec<T>, Vec<usize>) {
        (self.values, self.offsets)
    }

    /// Adds a row.
    pub fn push(&mut self, row: impl IntoIterator<Item = T>) {
        self.values.extend(row);
        self.offsets.push(self.values.len());
    }

    /// Adds a copy of a row.
    pub fn push_slice(&mut self, row: &[T])
    where
        T: Clone,
    {
        self.values.extend_from_slice(row);
        self.offsets.push(self.values.len());
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One row, or `None` past the end.
    pub fn get(&self, row: usize) -> Option<&[T]> {
        (row < self.len()).then(|| &self[row])
    }

    /// Each row in turn.
    pub fn rows(&self) -> Rows<'_, T> {
        Rows {
            values: &self.values,
            bounds: self.offsets.windows(2),
        }
    }

    /// The length of each row.
    pub fn lengths(&self) -> Vec<usize> {
        self.rows().map(<[T]>::len).collect()
    }

    /// All rows, end to end.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// Where each row starts in [`Self::values`], and where the last one ends.
    pub fn offsets(&self) -> &[usize] {
        &self.offsets
    }
}

impl<T> Default for Ragged<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Index<usize> for Ragged<T> {
    type Output = [T];

    #[inline]
    fn index(&self, row: usize) -> &[T] {
        &self.values[self.offsets[row]..self.offsets[row + 1]]
    }
}

impl<T, R: IntoIterator<Item = T>> FromIterator<R> for Ragged<T> {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        let mut ragged = Self::new();
        rows.into_iter().for_each(|row| ragged.push(row));
        ragged
    }
}

impl<'a, T> IntoIterator for &'a Ragged<T> {
    type Item = &'a [T];
    type IntoIter = Rows<'a, T>;

    fn into_iter(self) -> Rows<'a, T> {
        self.rows()
    }
}

/// The rows of a [`Ragged`].
#[derive(Debug)]
pub struct Rows<'a, T> {
    values: &'a [T],
    bounds: std::slice::Windows<'a, usize>,
}

impl<T> Clone for Rows<'_, T> {
    fn clone(&self) -> Self {
        Self {
            values: self.values,
            bounds: self.bounds.clone(),
        }
    }
}

impl<'a, T> Iterator for Rows<'a, T> {
    type Item = &'a [T];

    #[inline]
    fn next(&mut self) -> Option<&'a [T]> {
        self.nth(0)
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<&'a [T]> {
        self.bounds
            .nth(skipped)
            .map(|ends| &self.values[ends[0]..ends[1]])
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.bounds.size_hint()
    }
}

impl<T> ExactSizeIterator for Rows<'_, T> {}
