use std::borrow::Borrow;

use batchwise_tensor_core::{Integer, Rng, memory};
use ndarray::Array2;

use crate::error::check_count;
use crate::format::known;
use crate::format::template::special_ids;
use crate::row::{cast, check_ids, narrow};
use crate::{Error, IGNORE_INDEX, InputFormat, PaddedBatch, TokenRow, grid};

/// Hides tokens for masked-language-model training, as BERT does.
///
/// By default 15% of the tokens are chosen and get a label. Of those, 80% become the mask token,
/// 10% a random token, and 10% stay. Special tokens are neither chosen nor drawn.
///
/// ```
/// use batchwise_tokenizer_padding::{Seed, prelude::*};
///
/// let masker = TokenMasker::new(103, 30_522, [0, 101, 102]).probability(1.0).replace(1.0, 0.0);
/// // A loader's random map hands over a generator for each sample and epoch.
/// let (ids, labels) = masker.mask([101u32, 7, 102], &mut Seed::new(1).rng())?;
/// assert_eq!((ids, labels), (vec![101, 103, 102], vec![-100, 7, -100]));
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct TokenMasker {
    mask_id: u32,
    vocab_size: u32,
    /// Sorted, and with the mask id.
    special_ids: Vec<i64>,
    probability: f64,
    mask_share: f64,
    random_share: f64,
}

impl TokenMasker {
    /// Masks with `mask_id`, and draws random tokens below `vocab_size`.
    pub fn new(mask_id: u32, vocab_size: u32, special_ids: impl IntoIterator<Item = u32>) -> Self {
        let mut special_ids =
            Vec::from_iter(special_ids.into_iter().chain([mask_id]).map(i64::from));
        special_ids.sort_unstable();
        special_ids.dedup();
        Self {
            mask_id,
            vocab_size,
            special_ids,
            probability: 0.15,
            mask_share: 0.8,
            random_share: 0.1,
        }
    }

    /// Sets the chance that a token, or a word, is chosen.
    #[must_use]
    pub fn probability(self, probability: f64) -> Self {
        Self {
            probability,
            ..self
        }
    }

    /// Sets the shares of chosen tokens that become the mask token and a random token.
    #[must_use]
    pub fn replace(self, mask_share: f64, random_share: f64) -> Self {
        Self {
            mask_share,
            random_share,
            ..self
        }
    }

    /// The changed ids of one row, and a label for each: the true id if it was chosen, and
    /// otherwise [`IGNORE_INDEX`]. They are a sample for
    /// [`Collator::with_token_labels`](crate::Collator::with_token_labels).
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a probability or share outside 0 to 1, or a vocabulary with no
    /// ordinary token, and [`Error::OutOfRange`] if the row's type cannot hold the vocabulary.
    pub fn mask<R: TokenRow>(
        &self,
        row: R,
        rng: &mut Rng,
    ) -> Result<(Vec<R::Id>, Vec<i64>), Error> {
        let (mut ids, mut labels) = self.start(&row)?;
        self.hide_tokens(&mut ids, &mut labels, rng);
        Ok((ids, labels))
    }

    /// As [`Self::mask`], but the tokens of a word are chosen together. Tokens of no word never are.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] unless there is a word id for each token, and as [`Self::mask`].
    pub fn mask_words<R: TokenRow>(
        &self,
        row: R,
        word_ids: impl IntoIterator<Item = impl Borrow<Option<u32>>>,
        rng: &mut Rng,
    ) -> Result<(Vec<R::Id>, Vec<i64>), Error> {
        let (mut ids, mut labels) = self.start(&row)?;
        let words = Vec::from_iter(word_ids.into_iter().map(|word| *word.borrow()));
        check_count("word ids", words.len(), ids.len())?;
        let mut end = 0;
        for word in words.chunk_by(Option::eq) {
            end += word.len();
            if word[0].is_some() && rng.uniform() < self.probability {
                (end - word.len()..end)
                    .for_each(|at| self.hide(&mut ids[at], &mut labels[at], rng));
            }
        }
        Ok((ids, labels))
    }

    /// Masks a batch in place, and gives its labels. Padding and the template's tokens stay.
    ///
    /// # Errors
    ///
    /// As [`Self::mask`]. `batch` is then as it was.
    pub fn mask_batch<T: Integer>(
        &self,
        batch: &mut PaddedBatch<T>,
        rng: &mut Rng,
    ) -> Result<Array2<i64>, Error> {
        self.check::<T>()?;
        let shape = batch.shape();
        let mut labels = memory::with_capacity(&shape)?;
        labels.resize(shape[0] * shape[1], IGNORE_INDEX);
        for (row, origin) in Vec::from_iter(batch.origins()).iter().enumerate() {
            for (_, span) in origin.spans() {
                let labels = &mut labels[row * shape[1]..][span.columns()];
                self.hide_tokens(&mut batch.row_mut(row)[span.columns()], labels, rng);
            }
        }
        Ok(grid::matrix(labels, shape))
    }

    fn check<T: Integer>(&self) -> Result<(), Error> {
        for (what, share) in [
            ("the masking probability", self.probability),
            ("the share that is masked", self.mask_share),
            ("the share that is random", self.random_share),
            (
                "the sum of the masked and random shares",
                self.mask_share + self.random_share,
            ),
        ] {
            if !(0.0..=1.0 + f64::EPSILON).contains(&share) {
                return Err(Error::invalid(what, share, "from 0 to 1"));
            }
        }
        if self.ordinary_tokens() == 0 {
            return Err(Error::invalid(
                "the vocabulary size",
                self.vocab_size,
                "more than its special tokens",
            ));
        }
        narrow::<T>("token id", self.mask_id.max(self.vocab_size - 1)).map(drop)
    }

    fn ordinary_tokens(&self) -> usize {
        self.vocab_size as usize
            - self
                .special_ids
                .partition_point(|&id| id < self.vocab_size.into())
    }

    fn start<R: TokenRow>(&self, row: &R) -> Result<(Vec<R::Id>, Vec<i64>), Error> {
        self.check::<R::Id>()?;
        let ids = row.token_ids().into_owned();
        check_ids::<i64, _>(0, &ids)?;
        let labels = vec![IGNORE_INDEX; ids.len()];
        Ok((ids, labels))
    }

    fn hide_tokens<T: Integer>(&self, ids: &mut [T], labels: &mut [i64], rng: &mut Rng) {
        // The choices for a block come first, so that the loop over all tokens has no branch.
        for (ids, labels) in ids.chunks_mut(64).zip(labels.chunks_mut(64)) {
            let mut chosen = (0..ids.len()).fold(0u64, |bits, at| {
                bits | u64::from(rng.uniform() < self.probability) << at
            });
            while chosen != 0 {
                let at = chosen.trailing_zeros() as usize;
                self.hide(&mut ids[at], &mut labels[at], rng);
                chosen &= chosen - 1;
            }
        }
    }

    #[inline]
    fn hide<T: Integer>(&self, id: &mut T, label: &mut i64, rng: &mut Rng) {
        if self.special_ids.binary_search(&id.to_i64()).is_ok() {
            return;
        }
        *label = id.to_i64();
        let draw = rng.uniform();
        if draw < self.mask_share {
            *id = cast(self.mask_id);
        } else if draw < self.mask_share + self.random_share {
            // The ordinary token of this rank: each special id at or below it moves it up by one.
            let rank = rng.below(self.ordinary_tokens()) as i64;
            *id = cast(
                self.special_ids
                    .iter()
                    .fold(rank, |id, &special| id + i64::from(special <= id)),
            );
        }
    }
}

impl InputFormat {
    /// A masker with the mask token, vocabulary size and special tokens of the model folder.
    ///
    /// # Errors
    ///
    /// [`Error::Missing`] unless a folder gave the mask token and the vocabulary size.
    pub fn masker(&self) -> Result<TokenMasker, Error> {
        let template = self
            .template
            .iter()
            .flat_map(|template| special_ids(&template.single));
        let pad_id = self.has_pad_id.then_some(self.padding.pad_id);
        Ok(TokenMasker::new(
            known(self.tokens.mask_id, "mask token", "TokenMasker::new")?,
            known(
                self.tokens.vocab_size,
                "vocabulary size",
                "TokenMasker::new",
            )?,
            template
                .chain(pad_id)
                .chain(self.tokens.special_ids.iter().copied()),
        ))
    }
}
