use std::marker::PhantomData;

use batchwise_tensor_core::{BoxError, Collate, Integer};
use ndarray::Array2;

use crate::{InputFormat, PaddedBatch, TokenRow};

/// Makes a loader's samples into a [`PaddedBatch`] of `T`.
///
/// [`PaddingParams::collator`](crate::PaddingParams::collator) and [`InputFormat::collator`] make
/// one for samples that are rows of ids. Its methods give collators for other samples.
///
/// ```
/// use batchwise_tokenizer_padding::{Collate, ndarray::array, prelude::*};
///
/// let tagged = [(vec![5u32, 6], vec![1, 2]), (vec![7], vec![3])];
/// let collator = PaddingParams::new(0).collator::<i64>().with_token_labels();
/// let (batch, labels) = collator.collate(tagged.iter())?;
/// assert_eq!(batch.ids(), array![[5, 6], [7, 0]]);
/// assert_eq!(labels, array![[1, 2], [3, -100]]);
/// # Ok::<(), batchwise_tokenizer_padding::BoxError>(())
/// ```
#[derive(Debug, Clone)]
pub struct Collator<T> {
    format: InputFormat,
    output: PhantomData<fn() -> T>,
}

/// Collates `(first, second)` samples. [`Collator::pairs`] makes one.
#[derive(Debug, Clone)]
pub struct PairCollator<T>(Collator<T>);

/// Collates `(ids, labels)` samples. [`Collator::with_token_labels`] makes one.
#[derive(Debug, Clone)]
pub struct TokenLabelCollator<T>(Collator<T>);

/// Collates `(ids, prompt_length)` samples. [`Collator::with_prompt_lengths`] makes one.
#[derive(Debug, Clone)]
pub struct PromptCollator<T>(Collator<T>);

impl<T> Collator<T> {
    pub(crate) fn new(format: InputFormat) -> Self {
        Self {
            format,
            output: PhantomData,
        }
    }

    /// Takes `(first, second)` samples, as [`InputFormat::batch_pairs`] joins them.
    pub fn pairs(self) -> PairCollator<T> {
        PairCollator(self)
    }

    /// Takes `(ids, labels)` samples with a label for each token, and gives the batch and its
    /// [`PaddedBatch::token_labels`].
    pub fn with_token_labels(self) -> TokenLabelCollator<T> {
        TokenLabelCollator(self)
    }

    /// Takes `(ids, prompt_length)` samples, as [`PaddedBatch::with_prompt_lengths`] reads them.
    pub fn with_prompt_lengths(self) -> PromptCollator<T> {
        PromptCollator(self)
    }
}

impl<T: Integer, R: TokenRow> Collate<R> for Collator<T> {
    type Batch = PaddedBatch<T>;

    fn collate<'a>(
        &self,
        samples: impl ExactSizeIterator<Item = &'a R> + Clone,
    ) -> Result<Self::Batch, BoxError>
    where
        R: 'a,
    {
        let mut batch = PaddedBatch::default();
        self.format.write_singles(samples, &mut batch)?;
        Ok(batch)
    }
}

impl<T: Integer, A: TokenRow, B: TokenRow> Collate<(A, B)> for PairCollator<T> {
    type Batch = PaddedBatch<T>;

    fn collate<'a>(
        &self,
        samples: impl ExactSizeIterator<Item = &'a (A, B)> + Clone,
    ) -> Result<Self::Batch, BoxError>
    where
        (A, B): 'a,
    {
        let mut batch = PaddedBatch::default();
        let first = samples.clone().map(|sample| &sample.0);
        self.0
            .format
            .write_pairs(first, samples.map(|sample| &sample.1), &mut batch)?;
        Ok(batch)
    }
}

impl<T: Integer, R: TokenRow, L: TokenRow> Collate<(R, L)> for TokenLabelCollator<T> {
    type Batch = (PaddedBatch<T>, Array2<i64>);

    fn collate<'a>(
        &self,
        samples: impl ExactSizeIterator<Item = &'a (R, L)> + Clone,
    ) -> Result<Self::Batch, BoxError>
    where
        (R, L): 'a,
    {
        let batch = self.0.collate(samples.clone().map(|sample| &sample.0))?;
        let labels = crate::row::slices(samples.map(|sample| &sample.1));
        let labels = batch.token_labels(labels.iter().map(|labels| &labels[..]))?;
        Ok((batch, labels))
    }
}

impl<T: Integer, R: TokenRow> Collate<(R, usize)> for PromptCollator<T> {
    type Batch = PaddedBatch<T>;

    fn collate<'a>(
        &self,
        samples: impl ExactSizeIterator<Item = &'a (R, usize)> + Clone,
    ) -> Result<Self::Batch, BoxError>
    where
        (R, usize): 'a,
    {
        let prompts = Vec::from_iter(samples.clone().map(|sample| sample.1));
        let batch = self.0.collate(samples.map(|sample| &sample.0))?;
        Ok(batch.with_prompt_lengths(&prompts)?)
    }
}
