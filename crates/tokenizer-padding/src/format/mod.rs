//! A model's input format: special tokens, length limit, truncation and padding together.

mod assemble;
pub(crate) mod template;
mod truncation;

use batchwise_tensor_core::Integer;

pub use template::Template;
pub use truncation::{TruncationDirection, TruncationParams, TruncationStrategy};

use crate::{
    Collator, Error, PaddedBatch, PaddingDirection, PaddingParams, PaddingStrategy, TokenBudget,
    TokenRow, row,
};

/// Turns rows of ids without special tokens into exactly what a model expects.
///
/// Read one from a model folder with `InputFormat::from_dir`, or build one from
/// [`Self::new`]. A row over the limit is an error until you choose [`Self::truncate`] or
/// [`Self::windows`]. Special tokens count against the limit, and are never cut.
///
/// ```
/// use batchwise_tokenizer_padding::{ndarray::array, prelude::*};
///
/// let format = InputFormat::new(PaddingParams::new(0))
///     .template(Template::bert(101, 102))
///     .max_length(4)
///     .truncate();
/// let batch = format.batch::<i64>(&[vec![5u32, 6, 7], vec![8]])?;
/// assert_eq!(batch.ids(), array![[101, 5, 6, 102], [101, 8, 102, 0]]);
/// assert_eq!(batch.cut_tokens(), 1);
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputFormat {
    pub(crate) padding: PaddingParams,
    /// If not, the pad id in `padding` means nothing.
    pub(crate) has_pad_id: bool,
    pub(crate) template: Option<Template>,
    pub(crate) max_length: Option<usize>,
    pub(crate) first_position: usize,
    pub(crate) tokens: ModelTokens,
    truncation_direction: TruncationDirection,
    truncation_strategy: TruncationStrategy,
    long_rows: LongRows,
    rows_have_special_tokens: bool,
}

/// What a model folder says about tokens that batches do not need.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct ModelTokens {
    pub decoder_start_id: Option<u32>,
    pub mask_id: Option<u32>,
    pub vocab_size: Option<u32>,
    pub special_ids: Vec<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum LongRows {
    Refuse,
    Truncate,
    Windows { stride: usize },
}

impl InputFormat {
    /// This padding, with no special tokens and no limit but a fixed length's.
    pub fn new(padding: PaddingParams) -> Self {
        Self {
            padding,
            has_pad_id: true,
            template: Some(Template::none()),
            max_length: Some(usize::MAX),
            first_position: 0,
            tokens: ModelTokens::default(),
            truncation_direction: TruncationDirection::Right,
            truncation_strategy: TruncationStrategy::LongestFirst,
            long_rows: LongRows::Refuse,
            rows_have_special_tokens: false,
        }
    }

    /// Sets the special tokens.
    #[must_use]
    pub fn template(self, template: Template) -> Self {
        Self {
            template: Some(template),
            ..self
        }
    }

    /// Takes rows that were encoded with the special tokens of a single sequence. They are not
    /// added twice, and still survive a cut.
    #[must_use]
    pub fn rows_have_special_tokens(self) -> Self {
        Self {
            rows_have_special_tokens: true,
            ..self
        }
    }

    /// Sets the most tokens in a row, special ones included. `usize::MAX` means no limit.
    #[must_use]
    pub fn max_length(self, max_length: usize) -> Self {
        Self {
            max_length: Some(max_length),
            ..self
        }
    }

    /// Sets the position of each row's first token.
    #[must_use]
    pub fn first_position(self, first_position: usize) -> Self {
        Self {
            first_position,
            ..self
        }
    }

    /// Sets the pad id. For a model that has none, any id will do, since the mask hides it: the
    /// end-of-sequence id is usual.
    #[must_use]
    pub fn pad_id(mut self, pad_id: u32) -> Self {
        (self.padding.pad_id, self.has_pad_id) = (pad_id, true);
        self
    }

    /// Sets the side on which padding goes.
    #[must_use]
    pub fn padding_direction(mut self, direction: PaddingDirection) -> Self {
        self.padding.direction = direction;
        self
    }

    /// Sets how long padded rows are. A fixed length below the limit becomes the limit.
    #[must_use]
    pub fn padding_strategy(mut self, strategy: PaddingStrategy) -> Self {
        self.padding.strategy = strategy;
        self
    }

    /// Rounds the padded length up to a multiple. 0 means no rounding.
    #[must_use]
    pub fn pad_to_multiple_of(mut self, multiple: usize) -> Self {
        self.padding = self.padding.pad_to_multiple_of(multiple);
        self
    }

    /// Cuts rows to the limit. [`PaddedBatch::cut_tokens`] says how much was lost.
    #[must_use]
    pub fn truncate(self) -> Self {
        Self {
            long_rows: LongRows::Truncate,
            ..self
        }
    }

    /// Spreads a long row over several rows of the batch, each sharing `stride` tokens with the
    /// one before. [`PaddedBatch::origins`] maps them back.
    ///
    /// Where both sequences of a pair are cut, each window of one meets each window of the other.
    #[must_use]
    pub fn windows(self, stride: usize) -> Self {
        Self {
            long_rows: LongRows::Windows { stride },
            ..self
        }
    }

    /// Sets the end that is cut off.
    #[must_use]
    pub fn truncation_direction(self, truncation_direction: TruncationDirection) -> Self {
        Self {
            truncation_direction,
            ..self
        }
    }

    /// Sets which sequence of a pair is cut.
    #[must_use]
    pub fn truncation_strategy(self, truncation_strategy: TruncationStrategy) -> Self {
        Self {
            truncation_strategy,
            ..self
        }
    }

    /// Takes the limit, direction and strategy from `params`, and [truncates](Self::truncate)
    /// unless [windows](Self::windows) are chosen.
    #[must_use]
    pub fn truncation(mut self, params: TruncationParams) -> Self {
        if self.long_rows == LongRows::Refuse {
            self.long_rows = LongRows::Truncate;
        }
        self.max_length(params.max_length)
            .truncation_direction(params.direction)
            .truncation_strategy(params.strategy)
    }

    /// How this format pads.
    ///
    /// # Errors
    ///
    /// [`Error::Missing`] if the pad id is not known.
    pub fn padding(&self) -> Result<&PaddingParams, Error> {
        known(
            self.has_pad_id.then_some(&self.padding),
            "pad id",
            "InputFormat::pad_id",
        )
    }

    /// The most tokens in a row: the model's limit, or a shorter fixed length.
    ///
    /// # Errors
    ///
    /// [`Error::Missing`] if the limit is not known, and [`Error::Invalid`] for a fixed length
    /// above [`MAX_LENGTH`](crate::MAX_LENGTH), or a limit that `pad_to_multiple_of` would round past.
    pub fn limit(&self) -> Result<usize, Error> {
        let fixed = match self.padding.strategy {
            PaddingStrategy::Fixed(_) => Some(self.padding.width().for_longest(0)?),
            PaddingStrategy::BatchLongest => None,
        };
        if let (None, Some(limit @ ..=crate::MAX_LENGTH)) = (fixed, self.max_length) {
            let multiple = self.padding.width().for_longest(1)?;
            if !limit.is_multiple_of(multiple) {
                let expected = format!(
                    "a multiple of {multiple}, or padding would pass it: set `InputFormat::max_length`"
                );
                return Err(Error::invalid("the length limit", limit, expected));
            }
        }
        let limit = self.max_length.into_iter().chain(fixed).min();
        known(limit, "length limit", "InputFormat::max_length")
    }

    /// The id that a sequence-to-sequence model's decoder starts from.
    ///
    /// # Errors
    ///
    /// [`Error::Missing`] unless a model folder gave it.
    pub fn decoder_start_id(&self) -> Result<u32, Error> {
        known(
            self.tokens.decoder_start_id,
            "decoder start id",
            "PaddedBatch::decoder_input_ids",
        )
    }

    /// Makes a batch of single sequences.
    ///
    /// # Errors
    ///
    /// - [`Error::Missing`] if the pad id, the limit or the template is not known.
    /// - [`Error::TooLong`], [`Error::CannotCut`] or [`Error::Stride`] if a row cannot be made to fit.
    /// - [`Error::SpecialTokens`] for a row that should have them and does not, and
    ///   [`Error::MaybePadded`] for one that may be padded too.
    /// - [`Error::SpecialTokensTwice`] if they are to be added, and a row has them already.
    /// - Those of [`PaddingParams::pad`].
    pub fn batch<T: Integer>(
        &self,
        rows: impl IntoIterator<Item = impl TokenRow>,
    ) -> Result<PaddedBatch<T>, Error> {
        let mut batch = PaddedBatch::default();
        self.batch_into(rows, &mut batch)?;
        Ok(batch)
    }

    /// As [`Self::batch`], into the buffers of an earlier batch.
    ///
    /// # Errors
    ///
    /// As [`Self::batch`]. `batch` is then as it was.
    pub fn batch_into<T: Integer>(
        &self,
        rows: impl IntoIterator<Item = impl TokenRow>,
        batch: &mut PaddedBatch<T>,
    ) -> Result<(), Error> {
        self.write_singles(Vec::from_iter(rows).iter(), batch)
    }

    /// Makes a batch of pairs: row `i` joins the `i`th of `first` and of `second`.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] unless there are as many of each, and as [`Self::batch`].
    pub fn batch_pairs<T: Integer>(
        &self,
        first: impl IntoIterator<Item = impl TokenRow>,
        second: impl IntoIterator<Item = impl TokenRow>,
    ) -> Result<PaddedBatch<T>, Error> {
        let mut batch = PaddedBatch::default();
        self.batch_pairs_into(first, second, &mut batch)?;
        Ok(batch)
    }

    /// As [`Self::batch_pairs`], into the buffers of an earlier batch.
    ///
    /// # Errors
    ///
    /// As [`Self::batch_pairs`]. `batch` is then as it was.
    pub fn batch_pairs_into<T: Integer>(
        &self,
        first: impl IntoIterator<Item = impl TokenRow>,
        second: impl IntoIterator<Item = impl TokenRow>,
        batch: &mut PaddedBatch<T>,
    ) -> Result<(), Error> {
        self.write_pairs(
            Vec::from_iter(first).iter(),
            Vec::from_iter(second).iter(),
            batch,
        )
    }

    /// Groups `rows` so that no [`Self::batch`] of them has more than `budget` tokens, counting
    /// special tokens, cuts and padding. For pairs, give [`Self::pair_lengths`] to
    /// [`TokenBudget::new`].
    ///
    /// ```
    /// use batchwise_tokenizer_padding::prelude::*;
    ///
    /// let rows = [vec![5u32], vec![6; 6], vec![7; 2]];
    /// let format = InputFormat::new(PaddingParams::new(0)).template(Template::bert(101, 102));
    /// let plan = format.token_budget(&rows, 8)?.plan()?;
    /// let mut shapes = Vec::new();
    /// for rows in plan.select(&rows)? {
    ///     shapes.push(format.batch::<i64>(rows)?.shape());
    /// }
    /// assert_eq!(shapes, [[1, 8], [2, 4]]);
    /// # Ok::<(), batchwise_tokenizer_padding::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`Self::batch`] and [`TokenBudget::new`], and [`Error::WindowedRow`] for a row that
    /// [`Self::windows`] makes into several.
    pub fn token_budget(
        &self,
        rows: impl IntoIterator<Item = impl TokenRow>,
        budget: usize,
    ) -> Result<TokenBudget, Error> {
        let rows = Vec::from_iter(rows);
        let fitted = self.fit_singles(&row::slices(&rows))?;
        if let Some(row) = fitted.first_windowed_row() {
            return Err(Error::WindowedRow { row });
        }
        let lengths = fitted.lengths();
        Ok(TokenBudget::new(&lengths, budget)?.padding(self.padding()?))
    }

    /// The lengths that [`Self::batch`] would give these rows, or their windows.
    ///
    /// # Errors
    ///
    /// As [`Self::batch`].
    pub fn lengths(
        &self,
        rows: impl IntoIterator<Item = impl TokenRow>,
    ) -> Result<Vec<usize>, Error> {
        let rows = Vec::from_iter(rows);
        Ok(self.fit_singles(&row::slices(&rows))?.lengths())
    }

    /// As [`Self::lengths`], for [`Self::batch_pairs`].
    ///
    /// # Errors
    ///
    /// As [`Self::batch_pairs`].
    pub fn pair_lengths(
        &self,
        first: impl IntoIterator<Item = impl TokenRow>,
        second: impl IntoIterator<Item = impl TokenRow>,
    ) -> Result<Vec<usize>, Error> {
        let (first, second) = (Vec::from_iter(first), Vec::from_iter(second));
        Ok(self
            .fit_pairs(&row::slices(&first), &row::slices(&second))?
            .lengths())
    }

    /// Makes a loader's samples into batches of `T`.
    pub fn collator<T: Integer>(&self) -> Collator<T> {
        Collator::new(self.clone())
    }
}

pub(crate) fn known<T>(
    value: Option<T>,
    what: &'static str,
    method: &'static str,
) -> Result<T, Error> {
    match value {
        Some(value) => Ok(value),
        None => Err(Error::Missing { what, method }),
    }
}
