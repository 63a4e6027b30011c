use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Error, MAX_LENGTH};

/// How long padded rows are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PaddingStrategy {
    /// As long as the longest row of the batch.
    #[default]
    BatchLongest,
    /// This long. A longer row is an error.
    Fixed(usize),
}

/// The side on which padding goes. It reads as `"left"` or `"right"` through `AsRef<str>`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PaddingDirection {
    /// Before the tokens, as generation needs.
    #[serde(alias = "left")]
    Left,
    /// After the tokens.
    #[default]
    #[serde(alias = "right")]
    Right,
}

impl AsRef<str> for PaddingDirection {
    fn as_ref(&self) -> &str {
        match self {
            Self::Left => "left",
            Self::Right => "right",
        }
    }
}

impl PaddingDirection {
    /// Where `length` tokens lie in a row of `width`.
    #[inline(always)]
    pub(crate) fn columns(self, length: usize, width: usize) -> Range<usize> {
        match self {
            Self::Left => width - length..width,
            Self::Right => 0..length,
        }
    }
}

/// How to pad rows of token ids. With serde it is the `padding` block of `tokenizer.json`.
///
/// ```
/// use batchwise_tokenizer_padding::{ndarray::array, prelude::*};
///
/// let params = PaddingParams::new(0).direction(PaddingDirection::Left);
/// let batch = params.pad::<i64>(&[vec![7u32], vec![7, 8, 9]])?;
/// assert_eq!(batch.ids(), array![[0, 0, 7], [7, 8, 9]]);
/// assert_eq!(batch.attention_mask(), array![[0, 0, 1], [1, 1, 1]]);
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PaddingParams {
    /// How long padded rows are, before rounding up.
    #[serde(default)]
    pub strategy: PaddingStrategy,
    /// The side on which padding goes.
    #[serde(default)]
    pub direction: PaddingDirection,
    /// What the length is rounded up to a multiple of. 0 means the same as `None`.
    #[serde(default)]
    pub pad_to_multiple_of: Option<usize>,
    /// The id of padding.
    pub pad_id: u32,
    /// The type id of padding.
    #[serde(default)]
    pub pad_type_id: u32,
    /// The text of padding, for encodings that have tokens.
    #[serde(default = "default_pad_token")]
    pub pad_token: Cow<'static, str>,
}

pub(crate) const fn default_pad_token() -> Cow<'static, str> {
    Cow::Borrowed("[PAD]")
}

impl PaddingParams {
    /// Pads with `pad_id` on the right, to the longest row, with type id 0 and the token `[PAD]`.
    pub const fn new(pad_id: u32) -> Self {
        Self {
            strategy: PaddingStrategy::BatchLongest,
            direction: PaddingDirection::Right,
            pad_to_multiple_of: None,
            pad_id,
            pad_type_id: 0,
            pad_token: default_pad_token(),
        }
    }

    /// Sets how long padded rows are.
    #[must_use]
    pub fn strategy(self, strategy: PaddingStrategy) -> Self {
        Self { strategy, ..self }
    }

    /// Sets the side on which padding goes.
    #[must_use]
    pub fn direction(self, direction: PaddingDirection) -> Self {
        Self { direction, ..self }
    }

    /// Rounds the length, a fixed one too, up to a multiple. 0 means no rounding.
    #[must_use]
    pub fn pad_to_multiple_of(mut self, multiple: usize) -> Self {
        self.pad_to_multiple_of = (multiple > 0).then_some(multiple);
        self
    }

    /// Sets the type id of padding.
    #[must_use]
    pub fn pad_type_id(self, pad_type_id: u32) -> Self {
        Self {
            pad_type_id,
            ..self
        }
    }

    /// Sets the text of padding.
    #[must_use]
    pub fn pad_token(mut self, pad_token: impl Into<String>) -> Self {
        self.pad_token = pad_token.into().into();
        self
    }

    pub(crate) fn width(&self) -> Width {
        Width {
            strategy: self.strategy,
            multiple: self.pad_to_multiple_of.unwrap_or(0),
        }
    }
}

/// The rule that gives a batch its width.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Width {
    pub strategy: PaddingStrategy,
    pub multiple: usize,
}

impl Width {
    /// The width of a batch whose longest row is `longest`. A fixed one may be too short for it.
    pub fn for_longest(self, longest: usize) -> Result<usize, Error> {
        let length = match self.strategy {
            PaddingStrategy::BatchLongest => longest,
            PaddingStrategy::Fixed(length) => length,
        };
        let width = length.checked_next_multiple_of(self.multiple.max(1));
        match width.unwrap_or(length) {
            width @ ..=MAX_LENGTH => Ok(width),
            width => Err(Error::invalid(
                "the padded length",
                width,
                format_args!("at most {MAX_LENGTH}"),
            )),
        }
    }

    /// The width of a batch of these rows, all of which fit in it.
    pub fn for_rows(
        self,
        mut lengths: impl Iterator<Item = usize> + Clone,
    ) -> Result<usize, Error> {
        let longest = lengths.clone().max().unwrap_or(0);
        let limit = self.for_longest(longest)?;
        if longest <= limit {
            return Ok(limit);
        }
        let (row, length) = (0..)
            .zip(&mut lengths)
            .find(|&(_, length)| length > limit)
            .expect("the longest row is one");
        Err(Error::TooLong { row, length, limit })
    }
}
