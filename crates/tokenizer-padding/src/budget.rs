use batchwise_tensor_core::{
    ArrayLike, BatchSampler, BoxError, Ragged, Rows, Seed, memory, row_major,
};
use ndarray::{Array, Dimension, RemoveAxis};

use crate::by_length::{ByLength, shuffle_groups};
use crate::error::{check_count, check_positive, check_shape};
use crate::params::Width;
use crate::{Error, PaddingParams, grid};

/// Groups rows of similar length, so that no batch has more than a budget of padded tokens.
///
/// Give it to a loader as its [`BatchSampler`], or [plan](Self::plan) batches for inference.
///
/// ```
/// use batchwise_tokenizer_padding::prelude::*;
///
/// let rows = [vec![5u32; 2], vec![6; 8], vec![7; 3], vec![8; 7]];
/// let plan = TokenBudget::new(&rows.each_ref().map(Vec::len), 16)?.plan()?;
/// let mut sums = Vec::new();
/// for rows in plan.select(&rows)? {
///     let batch = PaddingParams::new(0).pad::<i64>(rows)?;
///     sums.extend(batch.ids().outer_iter().map(|ids| ids.sum())); // the model
/// }
/// assert_eq!(plan.restore(sums)?, [10, 48, 21, 56]);
/// assert_eq!(plan.padding_share(), 2.0 / 22.0);
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct TokenBudget {
    lengths: Vec<usize>,
    sorted: ByLength,
    budget: usize,
    width: Width,
    max_rows: usize,
}

impl TokenBudget {
    /// Batches of rows with these lengths, each with at most `budget` tokens once padded.
    ///
    /// # Errors
    ///
    /// [`Error::OverBudget`] for a row that is longer than the budget, and [`Error::Invalid`] for
    /// a budget of 0.
    pub fn new(lengths: &[usize], budget: usize) -> Result<Self, Error> {
        check_positive("the token budget", budget)?;
        if let Some(row) = lengths.iter().position(|&length| length > budget) {
            return Err(Error::OverBudget {
                row,
                width: lengths[row],
                budget,
            });
        }
        Ok(Self {
            lengths: copy(lengths)?,
            sorted: ByLength::new(lengths, lengths.iter().copied().max().unwrap_or(0))?,
            budget,
            width: Width::default(),
            max_rows: usize::MAX,
        })
    }

    /// Counts the tokens that `params` pad to: a fixed length, or a multiple.
    #[must_use]
    pub fn padding(self, params: &PaddingParams) -> Self {
        Self {
            width: params.width(),
            ..self
        }
    }

    /// Also limits the rows of a batch.
    #[must_use]
    pub fn max_rows(self, max_rows: usize) -> Self {
        Self { max_rows, ..self }
    }

    /// The batches, longest rows first, so that too large a budget shows on the first of them.
    ///
    /// # Errors
    ///
    /// [`Error::OverBudget`] or [`Error::TooLong`] for a row that does not fit once padded, and
    /// [`Error::Invalid`] if a batch may have no rows.
    pub fn plan(&self) -> Result<BatchPlan, Error> {
        self.measure(self.group(None)?, 1)
    }

    /// The batches of one shuffled epoch. Each seed deals rows of equal length out anew, moves the
    /// cuts between batches, and reorders the batches. There may be one more than in [`Self::plan`].
    ///
    /// # Errors
    ///
    /// As [`Self::plan`].
    pub fn shuffled_plan(&self, seed: Seed) -> Result<BatchPlan, Error> {
        self.measure(self.group(Some(seed))?, 1)
    }

    /// Batches of `batch_size` rows in input order, whatever the budget: the plan to compare with.
    ///
    /// # Errors
    ///
    /// [`Error::TooLong`] for a row beyond a fixed length, and [`Error::Invalid`] for a size of 0.
    pub fn plan_in_order(&self, batch_size: usize) -> Result<BatchPlan, Error> {
        check_positive("the batch size", batch_size)?;
        self.check_fit()?;
        let rows = self.lengths.len();
        let offsets = (0..rows).step_by(batch_size).chain([rows]).collect();
        self.measure(
            Ragged::from_parts((0..rows).collect(), offsets)?,
            batch_size,
        )
    }

    fn check_fit(&self) -> Result<(), Error> {
        let longest = self.sorted.runs.first().map_or(0, |run| run.0);
        if longest > self.width.for_longest(longest)? {
            self.width.for_rows(self.lengths.iter().copied())?;
        }
        Ok(())
    }

    fn group(&self, shuffle: Option<Seed>) -> Result<Ragged<usize>, Error> {
        check_positive("the most rows in a batch", self.max_rows)?;
        self.check_fit()?;
        let mut rng = shuffle.map(|seed| seed.split("token budget", 0, 0).rng());
        let mut sorted = ByLength {
            rows: copy(&self.sorted.rows)?,
            runs: self.sorted.runs.clone(),
        };
        if let Some(rng) = &mut rng {
            sorted.shuffle_ties(rng);
        }
        let (mut offsets, mut start) = (vec![0], 0);
        while let Some(&row) = sorted.rows.get(start) {
            let (width, budget) = (self.width.for_longest(self.lengths[row])?, self.budget);
            if width > budget {
                return Err(Error::OverBudget { row, width, budget });
            }
            let left = sorted.rows.len() - start;
            let rows = (budget / width.max(1)).min(self.max_rows).min(left);
            start += match &mut rng {
                // A shorter first batch moves every later cut, and adds no padding to speak of.
                Some(rng) if start == 0 && rows < left => 1 + rng.below(rows),
                _ => rows,
            };
            offsets.push(start);
        }
        let batches = Ragged::from_parts(sorted.rows, offsets)?;
        Ok(match &mut rng {
            Some(rng) => shuffle_groups(&batches, rng)?,
            None => batches,
        })
    }

    /// The longest row of a batch is among its `first` ones.
    fn measure(&self, batches: Ragged<usize>, first: usize) -> Result<BatchPlan, Error> {
        let mut padded_tokens = 0;
        for batch in &batches {
            let longest = batch.iter().take(first).map(|&row| self.lengths[row]).max();
            padded_tokens +=
                self.width.for_longest(longest.unwrap_or(0))? as u64 * batch.len() as u64;
        }
        let tokens = self
            .sorted
            .runs
            .iter()
            .map(|(length, rows)| *length as u64 * rows.len() as u64)
            .sum();
        Ok(BatchPlan {
            batches,
            tokens,
            padded_tokens,
        })
    }
}

fn copy(values: &[usize]) -> Result<Vec<usize>, Error> {
    let mut copy = memory::with_capacity(&[values.len()])?;
    copy.extend_from_slice(values);
    Ok(copy)
}

impl BatchSampler for TokenBudget {
    fn samples(&self) -> usize {
        self.lengths.len()
    }

    fn batches(&self, _epoch: u64, shuffle: Option<Seed>) -> Result<Ragged<usize>, BoxError> {
        Ok(self.group(shuffle)?)
    }
}

/// Which rows share each batch, what that costs, and the way back to input order.
/// [`TokenBudget`] has an example.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BatchPlan {
    batches: Ragged<usize>,
    tokens: u64,
    padded_tokens: u64,
}

impl BatchPlan {
    /// The row indices of each batch.
    pub fn batches(&self) -> Rows<'_, usize> {
        self.batches.rows()
    }

    /// Each batch's items of `rows`, which has one for each row that was planned.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] if it has another number.
    pub fn select<'a, R>(
        &'a self,
        rows: &'a [R],
    ) -> Result<impl ExactSizeIterator<Item = impl ExactSizeIterator<Item = &'a R> + Clone>, Error>
    {
        check_count("rows", rows.len(), self.batches.values().len())?;
        Ok(self
            .batches()
            .map(|batch| batch.iter().map(|&row| &rows[row])))
    }

    /// The tokens of all batches, padding included.
    pub fn padded_tokens(&self) -> u64 {
        self.padded_tokens
    }

    /// The share of [`Self::padded_tokens`] that is padding, from 0 to 1.
    pub fn padding_share(&self) -> f64 {
        (self.padded_tokens - self.tokens) as f64 / self.padded_tokens.max(1) as f64
    }

    /// Puts one result a row, given batch after batch, back in input order.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] unless there is one for each row.
    pub fn restore<R>(&self, results: impl IntoIterator<Item = R>) -> Result<Vec<R>, Error> {
        let (rows, mut results) = (self.batches.values(), results.into_iter());
        let mut restored = Vec::from_iter(rows.iter().map(|_| None));
        let placed = rows
            .iter()
            .zip(&mut results)
            .map(|(&row, result)| restored[row] = Some(result));
        check_count(
            "results",
            placed.fold(0, |count, ()| count + 1) + results.count(),
            rows.len(),
        )?;
        Ok(restored.into_iter().flatten().collect())
    }

    /// Joins one array a batch, such as `[batch, hidden]` embeddings, into one in input order.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] or [`Error::Shape`] unless each batch has an array with its number of
    /// rows, and their other axes agree.
    pub fn restore_arrays<A: ArrayLike<Elem: Copy + Send + Sync, Dim: RemoveAxis>>(
        &self,
        results: impl IntoIterator<Item = A>,
    ) -> Result<Array<A::Elem, A::Dim>, Error> {
        let results = Vec::from_iter(results);
        check_count("arrays", results.len(), self.batches.len())?;
        let views = Vec::from_iter(results.iter().map(A::as_view));
        let mut shape = match views.first() {
            Some(first) if first.ndim() > 0 => first.raw_dim(),
            _ => A::Dim::zeros(A::Dim::NDIM.unwrap_or(1)),
        };
        for (batch, (view, rows)) in views.iter().zip(&self.batches).enumerate() {
            shape[0] = rows.len();
            check_shape(
                format_args!("the result of batch {batch}"),
                view.shape(),
                shape.slice(),
            )?;
            check_count("axes in each result", view.ndim(), shape.ndim())?;
        }
        shape[0] = self.batches.values().len();
        memory::checked_len::<A::Elem>(shape.slice())?;
        let depth: usize = shape.slice()[1..].iter().product();
        let flat = views.iter().map(|view| row_major(view.view()));
        let flat = flat.collect::<Result<Vec<_>, _>>()?;
        let rows = flat.iter().zip(&self.batches).flat_map(|(values, rows)| {
            (0..rows.len()).map(move |row| &values[row * depth..][..depth])
        });
        let (rows, mut values) = (self.restore(rows)?, Vec::new());
        grid::write(&mut values, [rows.len(), depth], |row, out| {
            out.copy(rows[row]);
        })?;
        Ok(Array::from_shape_vec(shape, values).expect("each row has the shape's other axes"))
    }
}
