//! Adding a block of rows to numbered cells.

use batchwise_tensor_core::memory::prefetch;

/// The cell of a row that does not count.
pub(crate) const NO_CELL: u32 = u32::MAX;

/// The targets that follow a block, and the size of one. They arrive from memory while the block
/// is counted.
#[derive(Clone, Copy)]
pub(crate) struct Ahead<'a>(pub &'a [u8], pub usize);

/// A cell for each row, and its weight unless that is 1.
#[derive(Clone, Copy)]
pub(crate) struct Additions<'a> {
    pub cells: &'a [u32],
    pub weights: Option<&'a [f64]>,
    pub ahead: Ahead<'a>,
}

impl Additions<'_> {
    /// Whether there are enough rows to pay for [`Self::totals`].
    pub fn fill(self, len: usize) -> bool {
        len <= self.cells.len() / 4 && len <= 1024
    }

    /// The total of each of `len` cells.
    pub fn totals(self, len: usize) -> Vec<f64> {
        match self.weights {
            None => self.in_copies(len, |_| [1u32; 8], |_| 1),
            Some(weights) => {
                self.in_copies(len, |line| weights.as_chunks().0[line], |row| weights[row])
            }
        }
    }

    /// Rows take turns with four copies of each total, so that a run of one cell does not wait on
    /// one counter. A last cell takes the rows that do not count.
    #[inline(always)]
    fn in_copies<T>(
        self,
        len: usize,
        of_line: impl Fn(usize) -> [T; 8],
        of_row: impl Fn(usize) -> T,
    ) -> Vec<f64>
    where
        T: Copy + Default + std::ops::Add<Output = T> + Into<f64>,
    {
        let mut copies = vec![[T::default(); 4]; len + 1];
        let (table, (lines, rest)) = (&mut copies[..=len], self.cells.as_chunks::<8>());
        for (line, cells) in lines.iter().enumerate() {
            self.ahead.fetch(8 * line);
            for (row, (&cell, weight)) in cells.iter().zip(of_line(line)).enumerate() {
                let total = &mut table[(cell as usize).min(len)][row % 4];
                *total = *total + weight;
            }
        }
        for (row, &cell) in (8 * lines.len()..).zip(rest) {
            let total = &mut table[(cell as usize).min(len)][0];
            *total = *total + of_row(row);
        }
        table[..len]
            .iter()
            .map(|&[a, b, c, d]| ((a + b) + (c + d)).into())
            .collect()
    }

    /// Adds each row to its cell, and leaves out those past the end.
    pub fn add_to(self, totals: &mut [f64]) {
        let add = |totals: &mut [f64], cell: u32, weight: f64| {
            if let Some(total) = totals.get_mut(cell as usize) {
                *total += weight;
            }
        };
        let is_large = size_of_val(totals) > 1 << 19;
        let (lines, rest) = self.cells.as_chunks::<8>();
        for (line, cells) in lines.iter().enumerate() {
            self.ahead.fetch(8 * line);
            if is_large && let Some(later) = lines.get(line + 6) {
                later
                    .iter()
                    .for_each(|&cell| prefetch(totals, cell as usize));
            }
            match self.weights {
                Some(weights) => cells
                    .iter()
                    .zip(&weights[8 * line..][..8])
                    .for_each(|(&cell, &weight)| add(totals, cell, weight)),
                // Masks and sorted labels come in runs, whose additions would wait for each other.
                None if *cells == [cells[0]; 8] => add(totals, cells[0], 8.0),
                None => cells.iter().for_each(|&cell| add(totals, cell, 1.0)),
            }
        }
        for (row, &cell) in (8 * lines.len()..).zip(rest) {
            add(
                totals,
                cell,
                self.weights.map_or(1.0, |weights| weights[row]),
            );
        }
    }
}

impl Ahead<'_> {
    #[inline(always)]
    fn fetch(self, row: usize) {
        prefetch(self.0, row * self.1);
    }
}
