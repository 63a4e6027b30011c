//! A shortcut to a few strings, in which one product and one read find nearly any.

use super::print::{Print, is_short, sketch};

/// The most strings that a shortcut is made for.
pub(super) const MOST_KEYS: usize = 1024;
/// The multipliers that are tried.
const TRIES: u64 = 16;

/// Each string has one place, and of those that share a place only the first is here.
#[derive(Debug, Clone)]
pub(super) struct Front {
    entries: Vec<(Print, u32)>,
    multiplier: u64,
    shift: u32,
}

impl Front {
    /// `None` if too many of `keys` would share places, as when they differ only in the middle.
    pub fn new(keys: &[&[u8]], prints: &[Print], seed: u64) -> Option<Self> {
        let len = (16 * keys.len())
            .next_power_of_two()
            .clamp(16, 8 * MOST_KEYS);
        let shift = 64 - len.ilog2();
        let words = keys.iter().zip(prints).map(|(bytes, print)| {
            if is_short(bytes) {
                print.word()
            } else {
                sketch(bytes)
            }
        });
        let (words, mut taken) = (Vec::from_iter(words), vec![0; len]);
        let mut best = (usize::MAX, 0);
        for turn in 1..=TRIES {
            let multiplier =
                seed.wrapping_mul(0x9e37_79b9_7f4a_7c15u64.wrapping_pow(turn as u32)) | 1;
            let places = words
                .iter()
                .map(|word| (word.wrapping_mul(multiplier) >> shift) as usize);
            let shared = places
                .filter(|&place| std::mem::replace(&mut taken[place], turn as u8) == turn as u8);
            best = best.min((shared.count(), multiplier));
            if best.0 == 0 {
                break;
            }
        }
        if best.0 > keys.len() / 16 {
            return None;
        }
        let mut entries = vec![(Print::NONE, u32::MAX); len];
        for (number, word) in words.iter().enumerate().rev() {
            entries[(word.wrapping_mul(best.1) >> shift) as usize] =
                (prints[number], number as u32);
        }
        Some(Self {
            entries,
            multiplier: best.1,
            shift,
        })
    }

    /// The print and number of the string that is in the place of `word`.
    #[inline(always)]
    pub fn get(&self, word: u64) -> &(Print, u32) {
        &self.entries[(word.wrapping_mul(self.multiplier) >> self.shift) as usize]
    }
}
