use std::ops::Range;

use batchwise_tensor_core::Integer;

use crate::Error;

/// The special tokens and type ids that a model expects around one sequence, and around a pair.
///
/// ```
/// use batchwise_tokenizer_padding::prelude::*;
///
/// let bert = Template::new("101 $A 102", "101 $A 102 $B:1 102:1")?;
/// assert_eq!(bert, Template::bert(101, 102));
/// # Ok::<(), batchwise_tokenizer_padding::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Template {
    pub(crate) single: Vec<Slot>,
    /// `None` if a model folder has no usable form for pairs.
    pub(crate) pair: Option<Vec<Slot>>,
}

/// What comes next in a row, and its type id.
pub(crate) type Slot = (Part, u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Special(u32),
    First,
    Second,
}

use Part::{First, Second, Special};

impl Template {
    /// Reads the two forms as tokenizers writes them, with ids for special tokens: `$A` and `$B`
    /// are the sequences, and `:1` after a word gives it a type id other than 0.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for any other word, or unless each sequence stands exactly once.
    pub fn new(single: &str, pair: &str) -> Result<Self, Error> {
        let read = |text: &str, is_pair, expected| {
            let slots: Option<Vec<Slot>> = text.split_whitespace().map(read_slot).collect();
            slots
                .filter(|slots| is_complete(slots, is_pair))
                .ok_or_else(|| Error::invalid("the template", format_args!("{text:?}"), expected))
        };
        Ok(Self {
            single: read(single, false, "ids and one `$A`, such as \"101 $A 102\"")?,
            pair: Some(read(
                pair,
                true,
                "ids, one `$A` and one `$B`, such as \"101 $A 102 $B:1 102:1\"",
            )?),
        })
    }

    /// No special tokens: `$A`, and `$A $B:1`.
    pub fn none() -> Self {
        Self::around(None, None)
    }

    /// `cls $A sep`, and `cls $A sep $B:1 sep:1`.
    pub fn bert(cls: u32, sep: u32) -> Self {
        let single = vec![(Special(cls), 0), (First, 0), (Special(sep), 0)];
        Self::extended(single, &[(Second, 1), (Special(sep), 1)])
    }

    /// `cls $A sep`, and `cls $A sep sep $B sep`.
    pub fn roberta(cls: u32, sep: u32) -> Self {
        let single = vec![(Special(cls), 0), (First, 0), (Special(sep), 0)];
        Self::extended(single, &[(Special(sep), 0), (Second, 0), (Special(sep), 0)])
    }

    /// Where the sequence is in `ids`, if they have the special tokens of a single one.
    pub(crate) fn inside(&self, ids: &[impl Integer]) -> Option<Range<usize>> {
        let before = self.single.iter().position(|slot| slot.0 == First)?;
        let inside = ids.len().checked_sub(self.single.len() - 1)?;
        let found = ids[..before].iter().chain(&ids[before + inside..]);
        let expected = special_ids(&self.single).map(i128::from);
        (found.map(|id| id.to_i128()).eq(expected)).then_some(before..before + inside)
    }

    /// Each sequence between whichever of `start` and `end` there are.
    pub(crate) fn around(start: Option<u32>, end: Option<u32>) -> Self {
        let form = |sequence, type_id| {
            let parts = [start.map(Special), Some(sequence), end.map(Special)];
            Vec::from_iter(parts.into_iter().flatten().map(|part| (part, type_id)))
        };
        Self::extended(form(First, 0), &form(Second, 1))
    }

    /// A template whose form for pairs is `single` and then `rest`.
    pub(crate) fn extended(single: Vec<Slot>, rest: &[Slot]) -> Self {
        Self {
            pair: Some([&single, rest].concat()),
            single,
        }
    }
}

/// Whether each sequence stands once.
pub(crate) fn is_complete(slots: &[Slot], is_pair: bool) -> bool {
    let count = |part| slots.iter().filter(|slot| slot.0 == part).count();
    count(First) == 1 && count(Second) == usize::from(is_pair)
}

pub(crate) fn special_ids(slots: &[Slot]) -> impl Iterator<Item = u32> {
    slots.iter().filter_map(|slot| match slot.0 {
        Special(id) => Some(id),
        First | Second => None,
    })
}

fn read_slot(word: &str) -> Option<Slot> {
    let (part, type_id) = word.split_once(':').unwrap_or((word, "0"));
    let part = match part {
        "$A" => First,
        "$B" => Second,
        id => Special(id.parse().ok()?),
    };
    Some((part, type_id.parse().ok()?))
}
