use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The most classes that a metric takes.
pub(crate) const MAX_CLASSES: usize = 1 << 24;

/// What is known about the classes of some rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Classes {
    /// Predicted labels show only the classes that have come up.
    AtLeast(usize),
    /// Scores or an option give the number.
    Exactly(usize),
    /// Each row has this many targets of 0 or 1.
    Multilabel(usize),
}

impl Default for Classes {
    fn default() -> Self {
        Self::AtLeast(0)
    }
}

impl Classes {
    pub fn len(self) -> usize {
        let (Self::AtLeast(len) | Self::Exactly(len) | Self::Multilabel(len)) = self;
        len
    }

    pub fn is_multilabel(self) -> bool {
        matches!(self, Self::Multilabel(_))
    }

    /// The classes of two sets of rows together.
    #[inline]
    pub fn join(self, other: Self) -> Result<Self> {
        match (self, other) {
            (Self::AtLeast(0), known) | (known, Self::AtLeast(0)) => Ok(known),
            (Self::AtLeast(ours), Self::AtLeast(theirs)) => Ok(Self::AtLeast(ours.max(theirs))),
            (Self::AtLeast(seen), Self::Exactly(all))
            | (Self::Exactly(all), Self::AtLeast(seen))
                if seen <= all =>
            {
                Ok(Self::Exactly(all))
            }
            _ if self == other => Ok(self),
            _ => Err(Error::mismatch("their classes", self, other)),
        }
    }

    /// Fixes the number of classes, unless those that are known contradict it.
    pub fn declare(&mut self, count: usize) -> bool {
        match *self {
            Self::AtLeast(seen) if (seen..=MAX_CLASSES).contains(&count) => {
                *self = Self::Exactly(count)
            }
            _ => {}
        }
        self.len() == count
    }

    /// As [`Self::join`], once that has succeeded.
    pub fn absorb(&mut self, other: Self) {
        *self = self.join(other).unwrap_or(*self);
    }
}
