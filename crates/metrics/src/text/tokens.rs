//! Text of any token type, turned into small numbers.

use std::hash::Hash;

use batchwise_tensor_core::simd::vectorize;
use foldhash::HashMap;

use crate::input::for_each_where;

/// What a model generated: one [`Text`] for each reference. The wrapper keeps the two from being
/// swapped.
#[derive(Debug)]
pub struct Hypotheses<'a, T>(pub &'a [T]);

impl<T> Clone for Hypotheses<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Hypotheses<'_, T> {}

/// How a metric cuts up a string.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Words,
    Chars,
    CharsWithoutSpace,
}

/// A string, or a slice, `Vec` or array of hashable tokens. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a text",
    note = "pass one string, or one slice or `Vec` of tokens, for each sentence"
)]
pub trait Text: Sync {
    /// What is compared.
    type Token: Hash + Eq + ?Sized;

    /// The length in tokens or bytes.
    #[doc(hidden)]
    fn size(&self) -> usize;

    /// Appends a number for each token.
    #[doc(hidden)]
    fn number<'a>(
        &'a self,
        unit: Unit,
        vocabulary: &mut Vocabulary<'a, Self::Token>,
        ids: &mut Vec<u32>,
    );
}

/// Gives equal tokens equal numbers, counting up from those that stand for ASCII characters.
#[derive(Debug)]
pub struct Vocabulary<'a, T: ?Sized> {
    ids: HashMap<&'a T, u32>,
    /// Characters that came up, each with its number and at the place of its low byte.
    recent: Vec<(char, u32)>,
}

impl<'a, T: Hash + Eq + ?Sized> Vocabulary<'a, T> {
    const ASCII: u32 = 128;

    pub(super) fn new() -> Self {
        Self {
            ids: HashMap::default(),
            recent: Vec::new(),
        }
    }

    /// Forgets the tokens, and returns a bound on the numbers that they had.
    pub(super) fn finish(&mut self) -> usize {
        let len = self.ids.len() + Self::ASCII as usize;
        self.ids.clear();
        self.recent.clear();
        len
    }

    #[inline]
    fn id(&mut self, token: &'a T) -> u32 {
        let next = Self::ASCII + self.ids.len() as u32;
        *self.ids.entry(token).or_insert(next)
    }
}

/// White space as the reference tools see it, which includes the four ASCII separators.
fn is_space(char: char) -> bool {
    char.is_whitespace() || matches!(char, '\x1c'..='\x1f')
}

impl Text for str {
    type Token = str;

    fn size(&self) -> usize {
        self.len()
    }

    fn number<'a>(&'a self, unit: Unit, vocabulary: &mut Vocabulary<'a, str>, ids: &mut Vec<u32>) {
        if unit == Unit::Words {
            return for_words(self, |word| ids.push(vocabulary.id(word)));
        }
        if self.is_ascii() {
            return match unit {
                Unit::Chars => ids.extend(self.as_bytes().iter().map(|&byte| u32::from(byte))),
                _ => for_words(self, |word| ids.extend(word.bytes().map(u32::from))),
            };
        }
        vocabulary.recent.resize(256, ('\0', 0));
        for (at, char) in self
            .char_indices()
            .filter(|&(_, char)| unit == Unit::Chars || !is_space(char))
        {
            let place = usize::from(char as u8);
            if !char.is_ascii() && vocabulary.recent[place].0 != char {
                vocabulary.recent[place] = (char, vocabulary.id(&self[at..at + char.len_utf8()]));
            }
            ids.push(if char.is_ascii() {
                char.into()
            } else {
                vocabulary.recent[place].1
            });
        }
    }
}

/// Calls `visit` with each run of characters that are not white space.
#[inline]
fn for_words<'a>(text: &'a str, mut visit: impl FnMut(&'a str)) {
    // Any white space starts with one of these bytes, which a vector finds at once.
    let may_be_space = |byte: u8| (byte <= b' ') | (byte == 0xc2) | (byte.wrapping_sub(0xe1) < 3);
    let mut start = 0;
    let mut cut = |at: usize| {
        let Some(char) = text[at..].chars().next().filter(|&char| is_space(char)) else {
            return;
        };
        if at > start {
            visit(&text[start..at]);
        }
        start = at + char.len_utf8();
    };
    vectorize(
        #[inline(always)]
        || for_each_where(text.as_bytes(), may_be_space, &mut cut),
    );
    if start < text.len() {
        visit(&text[start..]);
    }
}

impl<T: Hash + Eq + Sync> Text for [T] {
    type Token = T;

    fn size(&self) -> usize {
        self.len()
    }

    fn number<'a>(&'a self, _: Unit, vocabulary: &mut Vocabulary<'a, T>, ids: &mut Vec<u32>) {
        ids.extend(self.iter().map(|token| vocabulary.id(token)));
    }
}

macro_rules! borrowed {
    ($([$($generics:tt)*] $type:ty => $inner:ty),*) => {$(
        impl<$($generics)*> Text for $type {
            type Token = <$inner as Text>::Token;

            fn size(&self) -> usize {
                <$inner>::size(self)
            }

            fn number<'a>(&'a self, unit: Unit, vocabulary: &mut Vocabulary<'a, Self::Token>, ids: &mut Vec<u32>) {
                <$inner>::number(self, unit, vocabulary, ids);
            }
        }
    )*};
}

borrowed!(
    [] String => str,
    [T: Hash + Eq + Sync] Vec<T> => [T],
    [T: Hash + Eq + Sync, const N: usize] [T; N] => [T],
    [T: Text + ?Sized] &T => T
);
