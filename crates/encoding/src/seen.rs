use batchwise_tensor_core::{Element, memory, parallel};

use crate::input::{BLOCK, Key, blocks};
use crate::vocabulary::{LOOKUP_COST, Tally};
use crate::{Error, Tabular, Value};

/// One pass over a table: the categories of each chunk of rows, counted on its own thread. The
/// keys are borrowed, so a category is copied once however often it comes.
pub(crate) struct Seen<'t, Q: ?Sized> {
    pub rows: usize,
    pub width: usize,
    /// For each chunk, a tally for each column.
    pub chunks: Vec<Vec<Tally<&'t Q>>>,
    chunk_rows: usize,
    /// If asked for, each cell as 1 + its number in its chunk's tally, or 0 if it is missing.
    cells: Vec<u32>,
}

impl<'t, Q: Key + ?Sized> Seen<'t, Q> {
    /// With `keep_cells`, the table can be [encoded](Self::encode) with no second pass.
    pub fn new<K, V: Value<K, Key = Q> + 't>(
        table: &'t impl Tabular<Cell = V>,
        keep_cells: bool,
    ) -> Result<Self, Error> {
        let (rows, width) = table.shape()?;
        let width = width.unwrap_or(0);
        let chunk_rows = parallel::chunk_len(rows, width * LOOKUP_COST);
        let mut cells = memory::zeros(&[if keep_cells { rows } else { 0 }, width])?;
        let parts = cells
            .chunks_mut((chunk_rows * width).max(1))
            .chain(std::iter::repeat_with(Default::default));
        let chunks = parallel::map(
            (0..rows).step_by(chunk_rows).zip(parts),
            |(first, cells)| {
                let mut tallies: Vec<Tally<&Q>> = (0..width).map(|_| Tally::default()).collect();
                let mut numbers = [0; BLOCK];
                for block in blocks(first..rows.min(first + chunk_rows)) {
                    for (column, tally) in tallies.iter_mut().enumerate() {
                        // Counting comes in a loop of its own: a store whose address a lookup gives would hold
                        // up the lookups after it.
                        let numbers = &mut numbers[..block.len()];
                        for (number, value) in
                            numbers.iter_mut().zip(table.column(column, block.clone()))
                        {
                            *number = value.key().map_or(0, |key| {
                                1 + tally.categories.intern(key, |key| key, || key) as u32
                            });
                        }
                        tally.counts.resize(tally.categories.keys().len(), 0);
                        for &number in numbers.iter() {
                            *tally
                                .counts
                                .get_mut((number as usize).wrapping_sub(1))
                                .unwrap_or(&mut tally.missing) += 1;
                        }
                        let cells = cells
                            .iter_mut()
                            .skip((block.start - first) * width + column)
                            .step_by(width);
                        cells
                            .zip(numbers)
                            .for_each(|(cell, number)| *cell = *number);
                    }
                }
                tallies
            },
        );
        Ok(Self {
            rows,
            width,
            chunks,
            chunk_rows,
            cells,
        })
    }

    /// `convert` of each cell's column and key, asked once for each key of a chunk. `None` if it
    /// refuses any.
    pub fn encode<T: Element>(
        &self,
        convert: impl Fn(usize, Option<&Q>) -> Option<T> + Sync,
    ) -> Result<Option<Vec<T>>, Error> {
        let mut values = memory::zeros(&[self.rows, self.width])?;
        let len = (self.chunk_rows * self.width).max(1);
        let parts = values
            .chunks_mut(len)
            .zip(self.cells.chunks(len))
            .zip(&self.chunks);
        let done = parallel::map(parts, |((values, cells), tallies)| {
            let meanings = |(column, tally): (usize, &Tally<&Q>)| {
                let missing = if tally.missing > 0 {
                    convert(column, None)
                } else {
                    Some(T::ZERO)
                };
                let present = tally
                    .categories
                    .keys()
                    .iter()
                    .map(|&key| convert(column, Some(key)));
                [missing]
                    .into_iter()
                    .chain(present)
                    .collect::<Option<Vec<T>>>()
            };
            let meanings = tallies
                .iter()
                .enumerate()
                .map(meanings)
                .collect::<Option<Vec<_>>>()?;
            for (values, cells) in values
                .chunks_exact_mut(self.width)
                .zip(cells.chunks_exact(self.width))
            {
                for ((value, &cell), meanings) in values.iter_mut().zip(cells).zip(&meanings) {
                    *value = meanings[cell as usize];
                }
            }
            Some(())
        });
        Ok(done.iter().all(Option::is_some).then_some(values))
    }
}
