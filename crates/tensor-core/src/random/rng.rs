use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng as _, SeedableRng};

/// A random generator, made by [`Seed::rng`](super::Seed::rng).
///
/// Only its raw words come from `rand` (xoshiro256++), whose own ranges and shuffles change
/// between releases. For other distributions, seed a generator of yours with [`Self::next_u64`].
#[derive(Debug, Clone)]
pub struct Rng(Xoshiro256PlusPlus);

impl Rng {
    #[inline]
    pub(super) fn from_words(words: [u64; 4]) -> Self {
        Self(Xoshiro256PlusPlus::from_seed(bytemuck::cast(
            words.map(u64::to_le),
        )))
    }

    /// 64 random bits.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number in `0..bound`, each equally likely. A bound of 0 gives 0.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        let bound = bound as u64;
        loop {
            // Lemire's method: the high half of a product, unless the low half marks a surplus.
            let product = u128::from(self.next_u64()) * u128::from(bound);
            let low = product as u64;
            if low >= bound || low >= bound.wrapping_neg() % bound {
                return (product >> 64) as usize;
            }
        }
    }

    /// A number in `[0, 1)`.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        (self.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Puts `items` in a random order, each order equally likely.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
