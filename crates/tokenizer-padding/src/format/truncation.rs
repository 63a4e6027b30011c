use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Error;

/// The end of a sequence that is cut off. It reads as `"left"` or `"right"` through `AsRef<str>`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TruncationDirection {
    /// The start is lost, and windows run from the end backwards.
    #[serde(alias = "left")]
    Left,
    /// The end is lost.
    #[default]
    #[serde(alias = "right")]
    Right,
}

impl AsRef<str> for TruncationDirection {
    fn as_ref(&self) -> &str {
        match self {
            Self::Left => "left",
            Self::Right => "right",
        }
    }
}

/// Which sequence of a pair is cut.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TruncationStrategy {
    /// The longer, until both are as long, and then both.
    #[default]
    #[serde(alias = "longest_first")]
    LongestFirst,
    /// Only the first.
    #[serde(alias = "only_first")]
    OnlyFirst,
    /// Only the second.
    #[serde(alias = "only_second")]
    OnlySecond,
}

impl TruncationStrategy {
    /// How many tokens of each sequence stay when they must share `room`, which is too little.
    pub(super) fn share(self, [first, second]: [usize; 2], room: usize) -> Option<[usize; 2]> {
        match self {
            Self::LongestFirst => {
                let shorter = first.min(second).min(room / 2);
                // The longer gets an odd token, and of equals the second does.
                Some(if first <= second {
                    [shorter, room - shorter]
                } else {
                    [room - shorter, shorter]
                })
            }
            Self::OnlyFirst => (second < room).then(|| [room - second, second]),
            Self::OnlySecond => (first < room).then(|| [first, room - first]),
        }
    }
}

/// How to cut long rows. With serde it is the `truncation` block of `tokenizer.json`.
///
/// ```
/// use batchwise_tokenizer_padding::{ndarray::array, prelude::*};
///
/// let block: TruncationParams = serde_json::from_str(r#"{"max_length": 2, "direction": "Left"}"#)?;
/// let format = InputFormat::new(PaddingParams::new(0)).truncation(block);
/// assert_eq!(format.batch::<i64>([[5, 6, 7]])?.ids(), array![[6, 7]]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TruncationParams {
    /// The end that is cut off.
    #[serde(default)]
    pub direction: TruncationDirection,
    /// The most tokens in a row, special ones included.
    pub max_length: usize,
    /// Which sequence of a pair is cut.
    #[serde(default)]
    pub strategy: TruncationStrategy,
    /// The overlap of windows, to pass to [`InputFormat::windows`](crate::InputFormat::windows).
    #[serde(default)]
    pub stride: usize,
}

impl TruncationParams {
    /// Cuts to `max_length` on the right, the longer of a pair first.
    pub const fn new(max_length: usize) -> Self {
        Self {
            direction: TruncationDirection::Right,
            max_length,
            strategy: TruncationStrategy::LongestFirst,
            stride: 0,
        }
    }

    /// Sets the end that is cut off.
    #[must_use]
    pub fn direction(self, direction: TruncationDirection) -> Self {
        Self { direction, ..self }
    }

    /// Sets which sequence of a pair is cut.
    #[must_use]
    pub fn strategy(self, strategy: TruncationStrategy) -> Self {
        Self { strategy, ..self }
    }

    /// Sets the overlap of windows.
    #[must_use]
    pub fn stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }
}

/// The parts of one sequence that go into a batch.
pub(super) struct Windows {
    tokens: Range<usize>,
    size: usize,
    step: usize,
    direction: TruncationDirection,
    pub count: usize,
}

impl Windows {
    /// Windows of `size` that cover `tokens` and overlap by `stride`, or without one, the first.
    pub fn new(
        tokens: Range<usize>,
        size: usize,
        stride: Option<usize>,
        direction: TruncationDirection,
    ) -> Result<Self, Error> {
        let (step, count) = match stride {
            Some(stride) if tokens.len() > size => {
                check_stride(stride, size)?;
                (
                    size - stride,
                    1 + (tokens.len() - size).div_ceil(size - stride),
                )
            }
            _ => (0, 1),
        };
        Ok(Self {
            tokens,
            size,
            step,
            direction,
            count,
        })
    }

    pub fn get(&self, window: usize) -> Range<usize> {
        let Range { start, end } = self.tokens;
        let near = window * self.step;
        let far = (near + self.size).min(end - start);
        match self.direction {
            TruncationDirection::Right => start + near..start + far,
            TruncationDirection::Left => end - far..end - near,
        }
    }
}

pub(super) fn check_stride(stride: usize, window: usize) -> Result<(), Error> {
    if stride < window {
        return Ok(());
    }
    Err(Error::Stride { stride, window })
}
