use std::borrow::Borrow;

use crate::row::{cast, check_ids};
use crate::{Error, IGNORE_INDEX, TokenRow};

/// Which tokens of a word get its label.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subwords<'a> {
    /// The first. The others are ignored, so that each word counts once.
    First,
    /// All of them.
    All,
    /// The first gets the word's label and the others `table[label]`, such as `I-PER` for `B-PER`.
    Continue(&'a [i64]),
}

/// Turns one label a word into one label a token, for
/// [`PaddedBatch::token_labels`](crate::PaddedBatch::token_labels). Tokens of no word get
/// [`IGNORE_INDEX`].
///
/// ```
/// use batchwise_tokenizer_padding::prelude::*;
///
/// let word_ids = [None, Some(0), Some(0), Some(1), None];
/// assert_eq!(align_labels(word_ids, [3, 0], Subwords::First)?, [-100, 3, -100, 0, -100]);
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Invalid`] for a word that has no label, word ids that start again as a pair's do, or a
/// label that the table of [`Subwords::Continue`] lacks.
pub fn align_labels(
    word_ids: impl IntoIterator<Item = impl Borrow<Option<u32>>>,
    word_labels: impl TokenRow,
    subwords: Subwords<'_>,
) -> Result<Vec<i64>, Error> {
    let labels = word_labels.token_ids();
    check_ids::<i64, _>(0, &labels)?;
    let (mut previous, mut latest) = (None, None);
    let label_of = |(token, word): (usize, Option<u32>)| {
        let continues = std::mem::replace(&mut previous, word) == word;
        let Some(word) = word else {
            return Ok(IGNORE_INDEX);
        };
        if latest.replace(word) >= Some(word) && !continues {
            let expected = "above those before it: align each sequence of a pair by itself";
            return Err(Error::invalid(
                format_args!("the word id of token {token}"),
                word,
                expected,
            ));
        }
        let label: i64 = labels
            .get(word as usize)
            .copied()
            .map(cast)
            .ok_or_else(|| {
                let expected = format!("below the number of labels, {}", labels.len());
                Error::invalid(format_args!("the word id of token {token}"), word, expected)
            })?;
        match subwords {
            Subwords::First if continues => Ok(IGNORE_INDEX),
            Subwords::Continue(table) if continues && label != IGNORE_INDEX => {
                let next = usize::try_from(label)
                    .ok()
                    .and_then(|label| table.get(label));
                next.copied().ok_or_else(|| {
                    let expected = format!("an index into the table of {} labels", table.len());
                    Error::invalid(format_args!("the label of word {word}"), label, expected)
                })
            }
            _ => Ok(label),
        }
    };
    word_ids
        .into_iter()
        .map(|word| *word.borrow())
        .enumerate()
        .map(label_of)
        .collect()
}
