//! The ones and zeros that encodings read their masks from.

use std::ops::Range;
use std::sync::Arc;

/// The longest encoding that needs no buffer of its own.
const LONGEST_COMMON: usize = 4096;

static COMMON: [u32; 3 * LONGEST_COMMON] = {
    let (mut pattern, mut at) = ([0; 3 * LONGEST_COMMON], LONGEST_COMMON);
    while at < 2 * LONGEST_COMMON {
        pattern[at] = 1;
        at += 1;
    }
    pattern
};

#[derive(Debug, Clone)]
pub(crate) enum Pattern {
    /// Equal runs of 0, 1 and 0, which hold every mask that is padded on one side.
    Common,
    /// The same with longer runs, for the encodings that were padded together.
    Shared(Arc<Vec<u32>>),
    /// A mask that is padded on both sides, and as many zeros.
    Own(Vec<u32>),
}

impl Pattern {
    /// The pattern for encodings of `len` ids. `zeros` allocates it if need be.
    #[inline]
    pub fn of<E>(len: usize, zeros: impl FnOnce(usize) -> Result<Vec<u32>, E>) -> Result<Self, E> {
        if len <= LONGEST_COMMON {
            return Ok(Self::Common);
        }
        let mut runs = zeros(3 * len)?;
        runs[len..2 * len].fill(1);
        Ok(Self::Shared(Arc::new(runs)))
    }

    /// `len` values that are 1 on the `real` columns.
    pub fn mask(&self, real: &Range<usize>, len: usize) -> &[u32] {
        let run = self.values().len() / 3;
        let start = match self {
            Self::Own(_) => 0,
            _ if real.start == 0 => 2 * run - real.end,
            _ => run - real.start,
        };
        &self.values()[start..][..len]
    }

    pub fn zeros(&self, len: usize) -> &[u32] {
        &self.values()[self.values().len() - len..]
    }

    fn values(&self) -> &[u32] {
        match self {
            Self::Common => &COMMON,
            Self::Shared(values) => values,
            Self::Own(values) => values,
        }
    }
}
