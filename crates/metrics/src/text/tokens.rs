//! Text of any token type, turned into small numbers.

use std::hash::Hash;

use foldhash::HashMap;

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
pub struct Vocabulary<'a, T: ?Sized>(HashMap<&'a T, u32>);

impl<'a, T: Hash + Eq + ?Sized> Vocabulary<'a, T> {
    const ASCII: u32 = 128;

    pub(super) fn new() -> Self {
        Self(HashMap::default())
    }

    /// Forgets the tokens, and returns a bound on the numbers that they had.
    pub(super) fn finish(&mut self) -> usize {
        let len = self.0.len() + Self::ASCII as usize;
        self.0.clear();
        len
    }

    #[inline]
    fn id(&mut self, token: &'a T) -> u32 {
        let next = Self::ASCII + self.0.len() as u32;
        *self.0.entry(token).or_insert(next)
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
            return ids.extend(
                self.split(is_space)
                    .filter(|word| !word.is_empty())
                    .map(|word| vocabulary.id(word)),
            );
        }
        let chars = self
            .char_indices()
            .filter(|&(_, char)| unit == Unit::Chars || !is_space(char));
        ids.extend(chars.map(|(at, char)| {
            if char.is_ascii() {
                char.into()
            } else {
                vocabulary.id(&self[at..at + char.len_utf8()])
            }
        }));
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
