use std::collections::BTreeMap;

use batchwise_tensor_core::{memory, saved};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Additions, NO_CELL, State};
use crate::Result;

/// Totals in numbered cells: class counts, a confusion matrix, bins.
///
/// Additions stay in a list until there are enough to pay for an array, so a small batch costs
/// the same with ten classes or a million.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Tally {
    /// Every cell in use is below this.
    len: usize,
    dense: Vec<f64>,
    listed: Vec<(usize, f64)>,
}

impl Tally {
    /// Prepares for about `additions` to cells below `len`.
    pub fn reserve(&mut self, len: usize, additions: usize) {
        self.len = self.len.max(len);
        if self.dense.len() >= self.len {
            return;
        }
        if (self.listed.len() + additions).saturating_mul(4) < self.len {
            return self.listed.reserve(additions);
        }
        if self.dense.capacity() < self.len {
            // A large array is quicker to fill in huge pages, and more classes may be on their way.
            let room = self.len
                + if self.dense.is_empty() {
                    self.len / 32
                } else {
                    self.len / 4
                };
            if let Ok(mut larger) = memory::zeros(&[room]) {
                larger[..self.dense.len()].copy_from_slice(&self.dense);
                self.dense = larger;
            }
        }
        self.dense.resize(self.len, 0.0);
        for (cell, value) in std::mem::take(&mut self.listed) {
            self.dense[cell] += value;
        }
    }

    /// Adds to a cell that was [reserved](Self::reserve).
    #[inline(always)]
    pub fn add(&mut self, cell: usize, value: f64) {
        match self.dense.get_mut(cell) {
            Some(total) => *total += value,
            None => self.list(cell, value),
        }
    }

    /// Adds rows to cells below `len`. About `expected` rows will come in all.
    pub fn add_all(&mut self, len: usize, expected: usize, rows: Additions<'_>) {
        self.reserve(len, expected);
        if self.dense.len() < len {
            for (row, &cell) in rows
                .cells
                .iter()
                .enumerate()
                .filter(|(_, cell)| **cell != NO_CELL)
            {
                self.add(
                    cell as usize,
                    rows.weights.map_or(1.0, |weights| weights[row]),
                );
            }
        } else if rows.fill(len) {
            self.dense
                .iter_mut()
                .zip(rows.totals(len))
                .for_each(|(total, more)| *total += more);
        } else {
            rows.add_to(&mut self.dense);
        }
    }

    #[inline(never)]
    fn list(&mut self, cell: usize, value: f64) {
        self.listed.push((cell, value));
    }

    /// Whether every cell in use is below `len`.
    pub fn fits(&self, len: usize) -> bool {
        self.len <= len
    }

    /// Parts of the totals, in which a cell may come more than once.
    pub fn parts(&self) -> impl Iterator<Item = (usize, f64)> {
        let all = self
            .dense
            .iter()
            .copied()
            .enumerate()
            .chain(self.listed.iter().copied());
        all.filter(|&(_, value)| value != 0.0)
    }

    /// The totals of the first cells, and additions to any cell that are not among them yet.
    pub fn split(&self) -> (&[f64], &[(usize, f64)]) {
        (&self.dense, &self.listed)
    }

    /// The first `len` totals.
    pub fn totals(&self, len: usize) -> Result<Vec<f64>> {
        let mut totals = memory::zeros(&[len])?;
        totals
            .iter_mut()
            .zip(&self.dense)
            .for_each(|(total, &value)| *total = value);
        self.listed
            .iter()
            .filter(|&&(cell, _)| cell < len)
            .for_each(|&(cell, value)| totals[cell] += value);
        Ok(totals)
    }
}

impl State for Tally {
    fn absorb(&mut self, mut other: Self) {
        if self.len == 0 {
            *self = other;
            return;
        }
        if other.dense.len() > self.dense.len() {
            std::mem::swap(self, &mut other);
        }
        self.reserve(other.len, other.dense.len() + other.listed.len());
        self.dense
            .iter_mut()
            .zip(other.dense)
            .for_each(|(total, value)| *total += value);
        other
            .listed
            .into_iter()
            .for_each(|(cell, value)| self.add(cell, value));
    }

    fn is_valid(&self) -> bool {
        self.parts().all(|(_, value)| (0.0..1e150).contains(&value))
    }
}

/// The cells that are not zero.
#[derive(Serialize, Deserialize)]
struct Saved {
    cells: Vec<u32>,
    #[serde(with = "saved::exact")]
    totals: Vec<f64>,
}

impl Serialize for Tally {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sums = BTreeMap::new();
        self.parts()
            .for_each(|(cell, value)| *sums.entry(cell as u32).or_insert(0.0) += value);
        let (cells, totals) = sums.into_iter().unzip();
        Saved { cells, totals }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tally {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Saved { cells, totals } = Saved::deserialize(deserializer)?;
        if cells.len() != totals.len() {
            return Err(D::Error::custom(
                "the saved state is damaged: its cells and totals differ in number",
            ));
        }
        let len = cells
            .iter()
            .max()
            .map_or(0, |&last| (last as usize).saturating_add(1));
        let listed = cells
            .into_iter()
            .map(|cell| cell as usize)
            .zip(totals)
            .collect();
        Ok(Self {
            len,
            dense: Vec::new(),
            listed,
        })
    }
}
