//! From a hash to the numbers of the keys that may have it.

use std::convert::Infallible;
use std::hint::select_unpredictable;

use batchwise_tensor_core::memory::prefetch;
use batchwise_tensor_core::parallel;

use super::roomy;

/// A power of two of slots, probed in turn. Each is 0, or one more than a key's number under the
/// bits of its hash that did not choose the slot.
#[derive(Debug, Clone, Default)]
pub(super) struct Slots(Vec<u32>);

impl Slots {
    /// Empty slots for `room` keys.
    pub fn new(room: usize) -> Self {
        // A collision costs a mispredicted branch, and a small table can afford to avoid most.
        let len = [(8 * room).min(1 << 13), (4 * room).min(1 << 16), 2 * room];
        let len = len.into_iter().fold(0, usize::max).next_power_of_two();
        let mut slots = roomy(len);
        slots.resize(len, 0);
        Self(slots)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    fn mask(&self) -> u32 {
        self.0.len().wrapping_sub(1) as u32
    }

    #[inline(always)]
    fn at(&self, position: u32) -> u32 {
        match self.0.len() {
            0 => 0,
            len => self.0[position as usize & (len - 1)],
        }
    }

    /// The number in the first slot for `hash`, or `u32::MAX`.
    #[inline(always)]
    pub fn first(&self, hash: u32) -> u32 {
        (self.at(hash) & self.mask()).wrapping_sub(1)
    }

    /// As [`Self::first`], from the likelier of the first two slots.
    #[inline(always)]
    pub fn likely(&self, hash: u32) -> u32 {
        let (first, second) = (self.at(hash), self.at(hash.wrapping_add(1)));
        let slot = select_unpredictable(first ^ hash <= self.mask(), first, second);
        (slot & self.mask()).wrapping_sub(1)
    }

    #[inline(always)]
    pub fn candidates(&self, hash: u32) -> impl Iterator<Item = u32> {
        let slots = (0..).map(move |step| self.at(hash.wrapping_add(step)));
        slots
            .take_while(|&slot| slot != 0)
            .filter(move |slot| slot ^ hash <= self.mask())
            .map(|slot| (slot & self.mask()) - 1)
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        prefetch(&self.0, (hash & self.mask()) as usize);
    }

    /// Whether the first slot for `hash` is free.
    #[inline(always)]
    pub fn is_free(&self, hash: u32) -> bool {
        self.at(hash) == 0
    }

    #[inline]
    pub fn insert(&mut self, hash: u32, number: usize) {
        let (mask, mut at) = (self.mask(), hash);
        while !self.is_free(at) {
            at = at.wrapping_add(1);
        }
        self.0[(at & mask) as usize] = hash & !mask | (number as u32 + 1);
    }

    /// Replaces each number with its rank.
    pub fn renumber(&mut self, ranks: &[u32]) {
        let mask = self.mask();
        let Ok(()) = parallel::try_for_rows(&mut self.0, 1, 16, |_, slots| {
            for slot in slots {
                // An empty slot reads a rank too, since a branch on that could not be predicted.
                let rank = ranks[(*slot & mask).saturating_sub(1) as usize];
                *slot = select_unpredictable(*slot == 0, 0, *slot & !mask | (rank + 1));
            }
            Ok::<(), Infallible>(())
        });
    }
}
