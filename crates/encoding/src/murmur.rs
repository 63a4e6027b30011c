//! The hash that scikit-learn gives a feature.

/// The 32-bit MurmurHash3 of `bytes`, with seed 0. The last few bytes take no branch on their
/// number, which for words cannot be predicted.
#[inline(always)]
pub(crate) fn murmur3(bytes: &[u8]) -> u32 {
    let scramble = |word: u32| {
        word.wrapping_mul(0xcc9e_2d51)
            .rotate_left(15)
            .wrapping_mul(0x1b87_3593)
    };
    let (words, rest) = bytes.as_chunks::<4>();
    let mut hash = words.iter().fold(0, |hash: u32, &word| {
        let mixed = (hash ^ scramble(u32::from_le_bytes(word))).rotate_left(13);
        mixed.wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    if let Some(end) = bytes.len().checked_sub(1) {
        let back = |steps: usize| u32::from(bytes[end.saturating_sub(steps)]);
        let last = back(2) | back(1) << 8 | back(0) << 16;
        hash ^= scramble(last >> (8 * (3 - rest.len()))) ^ bytes.len() as u32;
    }
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn hashes_are_the_reference_ones(bytes in prop::collection::vec(any::<u8>(), 0..20)) {
            assert_eq!(super::murmur3(&bytes), murmur3::murmur3_32_of_slice(&bytes, 0));
        }
    }
}
