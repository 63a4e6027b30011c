use std::borrow::Cow;
use std::ops::Range;

use batchwise_tensor_core::{memory, parallel};

use crate::error::check_count;
use crate::params::default_pad_token;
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
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Encoding {
    /// Ids, type ids and mask end to end, so that padding allocates once.
    planes: Vec<u32>,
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
        let mut planes = ids.into();
        let len = planes.len();
        planes.reserve_exact(2 * len);
        planes.resize(2 * len, 0);
        planes.resize(3 * len, 1);
        Self {
            planes,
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
        self.planes[len..2 * len].copy_from_slice(type_ids);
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
        self.planes[2 * len..].copy_from_slice(mask);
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
        self.planes.len() / 3
    }

    /// Whether there are no ids.
    pub fn is_empty(&self) -> bool {
        self.planes.is_empty()
    }

    /// The ids.
    pub fn ids(&self) -> &[u32] {
        &self.planes[..self.len()]
    }

    /// The type ids.
    pub fn type_ids(&self) -> &[u32] {
        &self.planes[self.len()..2 * self.len()]
    }

    /// 1 on tokens and 0 on padding.
    pub fn attention_mask(&self) -> &[u32] {
        &self.planes[2 * self.len()..]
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
    fn reserve(&mut self, width: usize) -> Result<(), Error> {
        if self.planes.capacity() < 3 * width {
            let mut planes = memory::with_capacity(&[3, width])?;
            planes.extend_from_slice(&self.planes);
            self.planes = planes;
        }
        self.overflowing
            .iter_mut()
            .try_for_each(|window| window.reserve(width))
    }

    fn pad(&mut self, width: usize, params: &PaddingParams) {
        let (len, from) = (self.len(), self.real.clone());
        let to = params.direction.columns(from.len(), width);
        self.planes.resize(3 * width.max(len), 0);
        // Whichever way the two planes move, the one in front goes first.
        let planes = if to.start > from.start {
            [1, 0]
        } else {
            [0, 1]
        };
        for plane in planes {
            let source = plane * len + from.start..plane * len + from.end;
            self.planes.copy_within(source, plane * width + to.start);
        }
        self.planes.truncate(3 * width);
        for (plane, padding) in [params.pad_id, params.pad_type_id, 0]
            .into_iter()
            .enumerate()
        {
            let plane = &mut self.planes[plane * width..][..width];
            plane[..to.start].fill(padding);
            plane[to.end..].fill(padding);
        }
        self.planes[2 * width..][to.clone()].fill(1);
        self.real = to;
        if self.tokens.is_some() {
            self.pad_token.clone_from(&params.pad_token);
        }
        self.overflowing
            .iter_mut()
            .for_each(|window| window.pad(width, params));
    }
}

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
    let cost = 3 * size_of::<u32>() * width;
    // Growing on one thread keeps every buffer in the allocator arena that will free it.
    encodings
        .iter_mut()
        .try_for_each(|encoding| encoding.reserve(width))?;
    parallel::try_for_rows(encodings, 1, cost, |_, chunk| {
        chunk
            .iter_mut()
            .for_each(|encoding| encoding.pad(width, params));
        Ok(())
    })
}
