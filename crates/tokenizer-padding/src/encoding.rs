use std::borrow::Cow;
use std::convert::Infallible;
use std::ops::Range;

use batchwise_tensor_core::{memory, parallel};

use crate::error::check_count;
use crate::params::default_pad_token;
use crate::pattern::Pattern;
use crate::{Error, PaddingParams, TokenRow};

/// One tokenized text: ids, type ids and an attention mask, and whatever else the tokenizer gave.
///
/// The optional columns are read through iterators, so padding them costs nothing.
///
/// ```
/// use batchwise_tokenizer_padding::prelude::*;
///
/// let mut encodings = [Encoding::new(vec![5]).with_tokens(["hej"])?, Encoding::new(vec![5, 6])];
/// pad_encodings(&mut encodings, &PaddingParams::new(0))?;
/// assert_eq!(encodings[0].attention_mask(), [1, 0]);
/// assert!(encodings[0].tokens().unwrap().eq(["hej", "[PAD]"]));
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Encoding {
    ids: Vec<u32>,
    /// `None` while all are 0.
    type_ids: Option<Vec<u32>>,
    /// What the mask, and type ids of 0, are read from, so that padding writes little but the ids.
    pattern: Pattern,
    /// The columns that are not padding. The optional columns hold these alone.
    real: Range<usize>,
    tokens: Option<Vec<String>>,
    pad_token: Cow<'static, str>,
    offsets: Option<Vec<(usize, usize)>>,
    word_ids: Option<Vec<Option<u32>>>,
    special_tokens_mask: Option<Vec<u32>>,
    overflowing: Vec<Encoding>,
}

impl Encoding {
    /// These ids, all of type 0 and none of them padding.
    pub fn new(ids: impl Into<Vec<u32>>) -> Self {
        let ids = ids.into();
        let len = ids.len();
        let Ok(pattern) = Pattern::of(len, |len| Ok::<_, Infallible>(vec![0; len]));
        Self {
            ids,
            type_ids: None,
            pattern,
            real: 0..len,
            tokens: None,
            pad_token: default_pad_token(),
            offsets: None,
            word_ids: None,
            special_tokens_mask: None,
            overflowing: Vec::new(),
        }
    }

    /// Sets the type ids.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] unless there is one for each id, as in every `with_` method.
    pub fn with_type_ids(mut self, type_ids: impl AsRef<[u32]>) -> Result<Self, Error> {
        let (type_ids, len) = (type_ids.as_ref(), self.len());
        check_count("type ids", type_ids.len(), len)?;
        self.type_ids = type_ids
            .iter()
            .any(|&type_id| type_id != 0)
            .then(|| type_ids.to_vec());
        Ok(self)
    }

    /// Says which ids are padding already.
    ///
    /// # Errors
    ///
    /// [`Error::Count`], or [`Error::Invalid`] unless the mask is one run of 1 with 0 around it
    /// and leaves earlier padding masked.
    pub fn with_attention_mask(mut self, mask: impl AsRef<[u32]>) -> Result<Self, Error> {
        let (mask, len) = (mask.as_ref(), self.len());
        check_count("mask values", mask.len(), len)?;
        let start = mask
            .iter()
            .position(|&on| on != 0)
            .unwrap_or(self.real.start);
        let real = start..start + mask[start..].iter().take_while(|&&on| on == 1).count();
        let allowed = |column| real.contains(&column) && self.real.contains(&column);
        if let Some(column) = (0..len).find(|&column| mask[column] != 0 && !allowed(column)) {
            return Err(Error::invalid(
                format_args!("column {column} of the attention mask"),
                mask[column],
                "0, since an encoding's mask is one run of 1 over its tokens",
            ));
        }
        let kept = real.start - self.real.start..real.end - self.real.start;
        self.tokens = self
            .tokens
            .take()
            .map(|tokens| self.keep_tokens(tokens, &kept));
        self.offsets = self.offsets.map(|column| keep(column, &kept));
        self.word_ids = self.word_ids.map(|column| keep(column, &kept));
        self.special_tokens_mask = self.special_tokens_mask.map(|column| keep(column, &kept));
        if real.start > 0 && real.end < len || matches!(self.pattern, Pattern::Own(_)) {
            self.pattern = Pattern::Own([mask, &vec![0; len]].concat());
        }
        Ok(Self { real, ..self })
    }

    /// Sets the text of each token.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] unless there is one for each id.
    pub fn with_tokens(
        mut self,
        tokens: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, Error> {
        let tokens: Vec<String> = tokens.into_iter().map(Into::into).collect();
        check_count("tokens", tokens.len(), self.len())?;
        self.tokens = Some(self.keep_tokens(tokens, &self.real.clone()));
        Ok(self)
    }

    /// Sets where each token lies in the text.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] unless there is one for each id.
    pub fn with_offsets(mut self, offsets: impl Into<Vec<(usize, usize)>>) -> Result<Self, Error> {
        self.offsets = Some(self.column("offsets", offsets.into())?);
        Ok(self)
    }

    /// Sets the word that each token belongs to.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] unless there is one for each id.
    pub fn with_word_ids(mut self, word_ids: impl Into<Vec<Option<u32>>>) -> Result<Self, Error> {
        self.word_ids = Some(self.column("word ids", word_ids.into())?);
        Ok(self)
    }

    /// Marks special tokens with 1.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] unless there is one for each id.
    pub fn with_special_tokens_mask(mut self, mask: impl Into<Vec<u32>>) -> Result<Self, Error> {
        self.special_tokens_mask = Some(self.column("special-token marks", mask.into())?);
        Ok(self)
    }

    /// Sets the windows that overflowed from this one. They are padded with it.
    #[must_use]
    pub fn with_overflowing(self, overflowing: Vec<Self>) -> Self {
        Self {
            overflowing,
            ..self
        }
    }

    /// The number of ids, padding included.
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// Whether there are no ids.
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// The ids.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// The type ids.
    pub fn type_ids(&self) -> &[u32] {
        self.type_ids
            .as_deref()
            .unwrap_or_else(|| self.pattern.zeros(self.len()))
    }

    /// 1 on tokens and 0 on padding.
    pub fn attention_mask(&self) -> &[u32] {
        self.pattern.mask(&self.real, self.len())
    }

    /// The text of each token, if set. Padding has the pad token.
    pub fn tokens(&self) -> Option<impl ExactSizeIterator<Item = &str> + Clone> {
        Some(self.padded(self.tokens.as_ref()?, String::as_str, &self.pad_token))
    }

    /// Where each token lies in the text, if set. Padding has `(0, 0)`.
    pub fn offsets(&self) -> Option<impl ExactSizeIterator<Item = (usize, usize)> + Clone> {
        Some(self.padded(self.offsets.as_ref()?, |&span| span, (0, 0)))
    }

    /// The word of each token, if set. Padding has `None`.
    pub fn word_ids(&self) -> Option<impl ExactSizeIterator<Item = Option<u32>> + Clone> {
        Some(self.padded(self.word_ids.as_ref()?, |&word| word, None))
    }

    /// 1 on special tokens, if set. Padding has 1.
    pub fn special_tokens_mask(&self) -> Option<impl ExactSizeIterator<Item = u32> + Clone> {
        Some(self.padded(self.special_tokens_mask.as_ref()?, |&mark| mark, 1))
    }

    /// The windows that overflowed from this one.
    pub fn overflowing(&self) -> &[Self] {
        &self.overflowing
    }

    fn column<T>(&self, what: &'static str, column: Vec<T>) -> Result<Vec<T>, Error> {
        check_count(what, column.len(), self.len())?;
        Ok(keep(column, &self.real))
    }

    /// As [`keep`], and takes the pad token from what is dropped.
    fn keep_tokens(&mut self, tokens: Vec<String>, kept: &Range<usize>) -> Vec<String> {
        if let Some(pad_token) = tokens[..kept.start].first().or(tokens.get(kept.end)) {
            self.pad_token = pad_token.clone().into();
        }
        keep(tokens, kept)
    }

    fn padded<'a, T, U: Copy>(
        &self,
        column: &'a [T],
        read: impl Fn(&'a T) -> U + Clone,
        padding: U,
    ) -> impl ExactSizeIterator<Item = U> + Clone {
        let start = self.real.start;
        (0..self.len()).map(move |at| column.get(at.wrapping_sub(start)).map_or(padding, &read))
    }

    /// The most tokens in this encoding or any of its windows.
    fn longest(&self) -> usize {
        self.overflowing
            .iter()
            .map(Self::longest)
            .fold(self.real.len(), usize::max)
    }

    /// Makes room for `width` columns, and changes nothing that can be seen.
    fn reserve(&mut self, width: usize, params: &PaddingParams) -> Result<(), Error> {
        if params.pad_type_id != 0 && self.type_ids.is_none() {
            self.type_ids = Some(memory::zeros(&[self.len()])?);
        }
        for column in [&mut self.ids].into_iter().chain(&mut self.type_ids) {
            if column.capacity() < width {
                let mut wider = memory::with_capacity(&[width])?;
                wider.extend_from_slice(column);
                *column = wider;
            }
        }
        self.overflowing
            .iter_mut()
            .try_for_each(|window| window.reserve(width, params))
    }

    fn pad(&mut self, width: usize, params: &PaddingParams, pattern: &Pattern) {
        let to = params.direction.columns(self.real.len(), width);
        let from = std::mem::replace(&mut self.real, to.clone());
        let type_ids = self
            .type_ids
            .as_mut()
            .map(|column| (column, params.pad_type_id));
        for (column, padding) in [(&mut self.ids, params.pad_id)].into_iter().chain(type_ids) {
            column.truncate(from.end);
            column.resize(width.max(from.end), padding);
            if from != to {
                column.copy_within(from.clone(), to.start);
                column.truncate(width);
                column[to.end..].fill(padding);
            }
            column[..to.start].fill(padding);
        }
        self.pattern = pattern.clone();
        if self.tokens.is_some() {
            self.pad_token.clone_from(&params.pad_token);
        }
        self.overflowing
            .iter_mut()
            .for_each(|window| window.pad(width, params, pattern));
    }
}

impl PartialEq for Encoding {
    fn eq(&self, other: &Self) -> bool {
        (self.ids(), self.type_ids(), self.attention_mask())
            == (other.ids(), other.type_ids(), other.attention_mask())
            && self.tokens().map(Vec::from_iter) == other.tokens().map(Vec::from_iter)
            && (&self.offsets, &self.word_ids) == (&other.offsets, &other.word_ids)
            && self.special_tokens_mask == other.special_tokens_mask
            && self.overflowing == other.overflowing
    }
}

impl Eq for Encoding {}

fn keep<T>(mut column: Vec<T>, kept: &Range<usize>) -> Vec<T> {
    column.truncate(kept.end);
    column.drain(..kept.start);
    column
}

impl TokenRow for Encoding {
    type Id = u32;

    fn token_ids(&self) -> Cow<'_, [u32]> {
        self.ids()[self.real.clone()].into()
    }

    fn token_type_ids(&self) -> Option<&[u32]> {
        Some(&self.type_ids()[self.real.clone()])
    }
}

impl TokenRow for &Encoding {
    type Id = u32;

    fn token_ids(&self) -> Cow<'_, [u32]> {
        Encoding::token_ids(self)
    }

    fn token_type_ids(&self) -> Option<&[u32]> {
        Encoding::token_type_ids(self)
    }
}

/// Pads encodings and their overflow windows in place, all to one length.
///
/// Padding that an encoding has already is replaced, so only its tokens count towards the
/// longest row. [`Encoding`] has an example.
///
/// # Errors
///
/// [`Error::TooLong`] for a row beyond a fixed length, [`Error::Invalid`] for a length above
/// [`MAX_LENGTH`](crate::MAX_LENGTH), and [`Error::Core`] if memory is refused. No encoding has
/// then changed.
pub fn pad_encodings(encodings: &mut [Encoding], params: &PaddingParams) -> Result<(), Error> {
    let width = params
        .width()
        .for_rows(encodings.iter().map(Encoding::longest))?;
    let pattern = Pattern::of(width, |len| memory::zeros(&[len]))?;
    // All that can fail comes first. One thread does it, since threads contend in the allocator.
    encodings
        .iter_mut()
        .try_for_each(|encoding| encoding.reserve(width, params))?;
    parallel::try_for_rows(encodings, 1, size_of::<u32>() * width, |_, chunk| {
        chunk
            .iter_mut()
            .for_each(|encoding| encoding.pad(width, params, &pattern));
        Ok(())
    })
}
