use super::Rng;

/// The root of some randomness, from which unrelated seeds are split.
///
/// Seeds are hashed, never added, so seed 1 in epoch 0 has nothing to do with seed 0 in epoch 1.
///
/// ```
/// use batchwise_tensor_core::Seed;
///
/// let noise = |epoch, sample| Seed::new(7).split("noise", epoch, sample).rng().uniform();
/// assert_eq!(noise(0, 5), noise(0, 5));
/// assert_ne!(noise(0, 5), noise(1, 5));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Seed(u64);

impl Seed {
    /// The seed that a user chose.
    pub const fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// A seed for one purpose, epoch and index.
    #[inline]
    pub fn split(self, purpose: &str, epoch: u64, index: u64) -> Self {
        let named = purpose
            .bytes()
            .fold(Self(0), |hash, byte| hash.mix(byte.into()));
        named.mix(self.0).mix(epoch).mix(index)
    }

    /// A hash of this seed and `word`. Folding it over data makes a lasting fingerprint.
    #[inline]
    pub const fn mix(self, word: u64) -> Self {
        // Scrambling before the word goes in keeps `mix(a, b)` apart from `mix(b, a)`.
        Self(scramble(scramble(self.0) ^ word))
    }

    /// The number inside, for saving or for seeding another library's generator.
    pub const fn value(self) -> u64 {
        self.0
    }

    /// A generator that starts from this seed.
    #[inline]
    pub fn rng(self) -> Rng {
        Rng::from_words([0, 1, 2, 3].map(|word| self.mix(word).0))
    }
}

/// One step of SplitMix64: a bijection in which every bit affects every other.
#[inline]
const fn scramble(word: u64) -> u64 {
    let word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}
