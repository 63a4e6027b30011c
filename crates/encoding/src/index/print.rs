//! Strings as two words, so that most are compared with no pointer followed and no `memcmp`.

use std::hint::select_unpredictable;

/// The longest string that a print holds whole.
const LONGEST: usize = 15;
/// In place of the length, in the print of a longer string.
const HASHED: u64 = 0xff;

/// The random words that an index hashes strings with.
pub(super) type Seeds = [u64; 2];

/// A short string and its length, or a long string's hash.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Print(u64, u64);

/// Which of the ways to read a string suits its length, from 0 to 3.
pub(super) fn class(bytes: &[u8]) -> usize {
    [4, 8, LONGEST + 1]
        .iter()
        .filter(|&&least| bytes.len() >= least)
        .count()
}

impl Print {
    /// The print of no short string.
    pub const NONE: Self = Self(0, HASHED);

    /// A few overlapping reads cover a short string. Which ones depends on its [`class`], so if
    /// classes are `MIXED` it is quicker to do them all than to branch.
    #[inline(always)]
    pub fn of<const MIXED: bool>(bytes: &[u8], seeds: Seeds) -> Self {
        let len = bytes.len() as u64;
        match bytes.len() {
            1..=LONGEST if MIXED => {
                let four = select_unpredictable(len < 4, &[0; 4][..], bytes);
                let [front, back] = eights(select_unpredictable(len < 8, &[0; 8][..], bytes));
                let front = select_unpredictable(len < 8, fours(four), front);
                Self(
                    select_unpredictable(len < 4, ones(bytes), front),
                    back & !0xff | len,
                )
            }
            // The byte that makes way for the length is in the first word too.
            8..=LONGEST => Self(eights(bytes)[0], eights(bytes)[1] & !0xff | len),
            4..8 => Self(fours(bytes), len),
            1..4 => Self(ones(bytes), len),
            0 => Self(0, 0),
            _ => {
                let mix = |hash, piece: &[u8; 16]| {
                    let [front, back] = eights(piece);
                    Self(front, back).hash([hash, seeds[1]])
                };
                let (pieces, last) = pieces(bytes);
                Self(
                    mix(pieces.iter().fold(seeds[0], mix), last).wrapping_add(len),
                    HASHED,
                )
            }
        }
    }

    /// One word that seldom comes out alike for two short strings.
    #[inline(always)]
    pub fn word(self) -> u64 {
        self.0.wrapping_add(self.1.rotate_left(29))
    }

    /// Both halves of one product, as in foldhash.
    #[inline(always)]
    pub fn hash(self, seeds: Seeds) -> u64 {
        let product = u128::from(self.0 ^ seeds[0]) * u128::from(self.1 ^ seeds[1]);
        product as u64 ^ (product >> 64) as u64
    }
}

/// Whether the print of `bytes` is that of no other string.
#[inline(always)]
pub(super) fn is_short(bytes: &[u8]) -> bool {
    bytes.len() <= LONGEST
}

/// As [`Print::word`] for a string that is not short, from its length and its ends alone.
#[inline(always)]
pub(super) fn sketch(bytes: &[u8]) -> u64 {
    let ([first, last], [before, _]) = (eights(bytes), eights(pieces(bytes).1));
    (first.wrapping_add(bytes.len() as u64).rotate_left(13) ^ before.rotate_left(35))
        .wrapping_add(last.rotate_left(20))
}

/// Whether a string that is not short equals `other`.
#[inline(always)]
pub(super) fn long_equals(bytes: &[u8], other: &[u8]) -> bool {
    bytes.len() == other.len() && {
        let (left, right) = (pieces(bytes), pieces(other));
        left.1 == right.1
            && left
                .0
                .iter()
                .zip(right.0)
                .all(|(left, right)| left == right)
    }
}

/// Pieces that cover a long string. The last may overlap the one before it.
#[inline(always)]
fn pieces(bytes: &[u8]) -> (&[[u8; 16]], &[u8; 16]) {
    let last = bytes.last_chunk().unwrap_or(&[0; 16]);
    (bytes[..bytes.len() - 1].as_chunks().0, last)
}

#[inline(always)]
fn ones(bytes: &[u8]) -> u64 {
    let byte = |at: usize| u64::from(bytes[at]);
    byte(0) | byte(bytes.len() / 2) << 8 | byte(bytes.len() - 1) << 16
}

#[inline(always)]
fn fours(bytes: &[u8]) -> u64 {
    let word = |bytes: Option<&[u8; 4]>| bytes.map_or(0, |&bytes| u32::from_le_bytes(bytes));
    u64::from(word(bytes.first_chunk())) | u64::from(word(bytes.last_chunk())) << 32
}

#[inline(always)]
fn eights(bytes: &[u8]) -> [u64; 2] {
    let word = |bytes: Option<&[u8; 8]>| bytes.map_or(0, |&bytes| u64::from_le_bytes(bytes));
    [word(bytes.first_chunk()), word(bytes.last_chunk())]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn both_ways_give_one_print_that_every_byte_changes(bytes in prop::collection::vec(any::<u8>(), 0..70)) {
            let seeds = [0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f];
            let print = Print::of::<false>(&bytes, seeds);
            assert_eq!(Print::of::<true>(&bytes, seeds), print);
            for at in 0..bytes.len() {
                let mut other = bytes.clone();
                other[at] ^= 1;
                assert_ne!(Print::of::<false>(&other, seeds), print);
                assert!(is_short(&bytes) || !long_equals(&bytes, &other) && long_equals(&bytes, &bytes));
            }
        }
    }
}
