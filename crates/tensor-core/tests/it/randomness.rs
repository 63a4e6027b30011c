use batchwise_tensor_core::simd::SimdLevel;
use batchwise_tensor_core::{Permutation, Seed};

/// Saved runs and fitted models rest on these.
#[test]
fn values_never_change() {
    let seed = Seed::new(7).split("test", 1, 2);
    let mut rng = seed.rng();
    let at_5 = |len| Permutation::new(len, seed).get(5).unwrap() as u64;
    let found = [
        seed.value(),
        rng.next_u64(),
        rng.below(1000) as u64,
        rng.uniform().to_bits(),
        at_5(10),
        at_5(4097),
        at_5(4_000_000_000),
    ];
    assert_eq!(
        found,
        [
            8120731491701160960,
            13892288068837370843,
            411,
            4601845113690006732,
            4,
            196,
            1828749935
        ]
    );
}

#[test]
fn neighbouring_seeds_epochs_and_indices_never_meet() {
    let mut seen = std::collections::HashSet::new();
    for purpose in ["", "a", "b", "ab"] {
        for n in 0..4096 {
            assert!(seen.insert(Seed::new(n % 16).split(purpose, n / 16 % 16, n / 256)));
        }
    }
}

#[test]
fn a_permutation_is_the_same_bijection_at_every_simd_level() {
    for len in [0, 1, 2, 33, 4096, 4097, 8191, 8192, 8193, 16_385, 100_003] {
        let permutation = Permutation::new(len, Seed::new(len as u64));
        let mut order: Vec<_> = (0..len)
            .map(|position| permutation.get(position).unwrap())
            .collect();
        for level in SimdLevel::available() {
            assert_eq!(level.run(|| permutation.to_vec()), order);
        }
        order.sort_unstable();
        assert!(order.into_iter().eq(0..len) && permutation.get(len).is_none());
    }
}

#[test]
fn the_longest_permutations_spread_over_their_range() {
    for len in [usize::MAX / 2, usize::MAX / 2 + 2, usize::MAX] {
        let mut tail = [0; 1000];
        Permutation::new(len, Seed::new(1)).fill(len - 1000, &mut tail);
        assert!(tail.iter().all(|&index| index < len));
        assert!((430..570).contains(&tail.iter().filter(|&&index| index < len / 2).count()));
    }
}

/// How many standard deviations the chi-square of `draws` lies from that of uniform ones.
fn surprise(cells: usize, draws: impl Iterator<Item = usize>) -> f64 {
    let mut counts = vec![0.0; cells];
    draws.for_each(|cell| counts[cell] += 1.0);
    let (expected, freedom) = (
        counts.iter().sum::<f64>() / cells as f64,
        cells as f64 - 1.0,
    );
    let chi_square: f64 = counts
        .iter()
        .map(|count| (count - expected).powi(2) / expected)
        .sum();
    (chi_square - freedom).abs() / (2.0 * freedom).sqrt()
}

#[test]
fn positions_and_the_gaps_between_them_are_uniform_over_seeds() {
    // The shortest networks are those most likely to mix badly.
    for len in [3, 17, 4097, 5000, 8192] {
        let orders: Vec<_> = (0..100_000)
            .map(|seed| Permutation::new(len, Seed::new(seed)))
            .collect();
        assert!(surprise(len, orders.iter().map(|order| order.get(0).unwrap())) < 4.5);
        for other in [1, 2, 128, len - 1]
            .into_iter()
            .filter(|&other| other < len)
        {
            let gap = |order: &Permutation| {
                (order.get(other).unwrap() + len - order.get(0).unwrap()) % len - 1
            };
            let surprise = surprise(len - 1, orders.iter().map(gap));
            assert!(
                surprise < 4.5,
                "{surprise} for positions 0 and {other} of {len}"
            );
        }
    }
}
