use batchwise_dataloader::dataset;
use batchwise_dataloader::prelude::*;
use proptest::prelude::*;

use crate::{Outcome, flat, message, numbers, sorted};

fn epochs(len: usize, order: Order, count: usize) -> Vec<Vec<usize>> {
    let loader = numbers(len).order(order).batch_size(7).build().unwrap();
    (0..count).map(|_| flat(&loader)).collect()
}

fn counts(len: usize, indices: &[usize]) -> Vec<usize> {
    let mut counts = vec![0; len];
    indices.iter().for_each(|&index| counts[index] += 1);
    counts
}

/// Checkpoints rest on these: if one changes, saved runs resume into another order.
#[test]
fn orders_never_change() -> Outcome {
    let weights = [1.0, 2.0, 0.0, 4.0, 0.5, 3.0];
    let second = |len, order| epochs(len, order, 2)[1][..6].to_vec();
    let stream = StreamLoader::builder(0..100usize)
        .shuffle(7)
        .shuffle_window(10)
        .build()?;
    let found = [
        second(10, Order::shuffled(7)),
        second(5000, Order::shuffled(7)),
        second(100, Order::blocks(7, 8, 2)),
        second(6, Order::weighted(7, weights, 6)),
        second(
            12,
            Order::weighted_without_replacement(7, weights.repeat(2), 6),
        ),
        second(30, Order::mixture(7, [10, 20], [1.0, 1.0], 6)),
        flat(stream.iter().take(6)),
        flat(
            numbers(6)
                .map_random(7, |_, rng| Ok(rng.below(1000)))
                .build()?,
        ),
        flat(
            numbers(6)
                .batch_sampler(crate::Sizes(vec![6]))
                .shuffle(7)
                .build()?,
        ),
    ];
    let golden: [[usize; 6]; 9] = [
        [9, 2, 4, 6, 1, 5],
        [2461, 3527, 4845, 1823, 1369, 3815],
        [86, 87, 95, 89, 93, 92],
        [3, 5, 1, 3, 3, 1],
        [5, 11, 7, 1, 6, 4],
        [23, 2, 7, 27, 13, 0],
        [7, 1, 0, 6, 4, 10],
        [66, 425, 642, 903, 994, 938],
        [2, 1, 4, 5, 0, 3],
    ];
    assert_eq!(found, golden);
    let checkpoint = numbers(6)
        .order(Order::weighted(7, weights, 6))
        .build()?
        .checkpoint();
    assert_eq!(
        serde_json::to_value(checkpoint)?["fingerprint"],
        2_052_480_522_423_810_481u64
    );
    Ok(())
}

#[test]
fn a_vast_shuffle_starts_anywhere_at_once() -> Outcome {
    let len = 1 << (usize::BITS - 1);
    for order in [Order::shuffled(7), Order::blocks(7, 1000, 64)] {
        let builder = DataLoader::builder(dataset::from_fn(len, Ok))
            .order(order)
            .batch_size(4);
        let mut saved = serde_json::to_value(builder.clone().build()?.checkpoint())?;
        saved["position"] = (len - 6).into();
        let mut tail = sorted(flat(
            builder.resume(serde_json::from_value(saved)?).build()?,
        ));
        tail.dedup();
        assert!(tail.len() == 6 && tail[5] < len);
    }
    Ok(())
}

#[test]
fn all_orders_of_a_few_samples_are_equally_likely_across_epochs() {
    let mut seen = std::collections::HashMap::<_, f64>::new();
    epochs(4, Order::shuffled(1), 12_000)
        .into_iter()
        .for_each(|order| *seen.entry(order).or_default() += 1.0);
    let chi_square: f64 = seen
        .values()
        .map(|count| (count - 500.0).powi(2) / 500.0)
        .sum();
    // With 23 degrees of freedom, 50 is passed once in a thousand.
    assert!(seen.len() == 24 && chi_square < 50.0, "{chi_square}");
}

proptest! {
    #[test]
    fn a_block_shuffle_gives_each_sample_once_and_stays_local(
        len in 0..300usize, block in 1..20usize, window in 1..5usize, seed: u64,
    ) {
        let order = epochs(len, Order::blocks(seed, block, window), 1).remove(0);
        for samples in order.chunks(block * window) {
            let blocks: std::collections::HashSet<_> = samples.iter().map(|index| index / block).collect();
            // The short block shifts those after it across the window's edges.
            assert!(blocks.len() <= window + 2);
        }
        assert_eq!(sorted(order), Vec::from_iter(0..len));
    }
}

#[test]
fn draws_follow_their_weights_and_never_a_zero() {
    let weights = [0.0, 1.0, 6.0, 0.0, 3.0].map(|weight| weight * 1e307);
    let drawn = counts(5, &epochs(5, Order::weighted(1, weights, 50_000), 1)[0]);
    let without = epochs(
        5,
        Order::weighted_without_replacement(1, weights, 3),
        10_000,
    );
    assert!(
        without
            .iter()
            .all(|epoch| sorted(epoch.clone()) == [1, 2, 4])
    );
    let first = counts(5, &without.iter().map(|epoch| epoch[0]).collect::<Vec<_>>());
    for (index, share) in [0.0, 0.1, 0.6, 0.0, 0.3].into_iter().enumerate() {
        for (count, draws) in [(drawn[index], 50_000.0), (first[index], 10_000.0)] {
            let spread = f64::sqrt(draws * share * (1.0 - share));
            assert!(
                (count as f64 - draws * share).abs() <= 4.0 * spread,
                "{drawn:?} {first:?}"
            );
        }
    }
}

#[test]
fn a_mixture_keeps_its_proportions_and_goes_through_each_part_in_turn() {
    let epochs = epochs(
        70,
        Order::mixture(1, [4, 6, 0, 60], [2.0, 0.0, 0.0, 1.0], 60),
        3,
    );
    for epoch in &epochs {
        assert_eq!(counts(70, epoch)[..10], [10, 10, 10, 10, 0, 0, 0, 0, 0, 0]);
        assert!(
            epoch[..30].iter().any(|&index| index >= 10)
                && epoch[30..].iter().any(|&index| index < 4)
        );
    }
    assert_eq!(counts(70, &epochs.concat())[10..], [1; 60]);
}

#[test]
fn orders_that_cannot_be_drawn_are_refused() {
    for (order, expected) in [
        (
            Order::weighted_without_replacement(1, [1.0, 0.0, 0.0], 2),
            "at most 1, the number of weights above 0",
        ),
        (
            Order::weighted(1, [1.0, f64::NAN, 0.0], 2),
            "weight 1 is NaN",
        ),
        (Order::weighted(1, [1.0, 1.0, -1.0], 2), "weight 2 is -1"),
        (Order::weighted(1, [0.0; 3], 2), "sum of the weights is 0"),
        (
            Order::weighted(1, [1.0; 2], 2),
            "has 2 samples, but the data has 3",
        ),
        (Order::blocks(1, 0, 1), "block length is 0"),
        (
            Order::mixture(1, [1, 1], [1.0; 2], 2),
            "has 2 samples, but the data has 3",
        ),
        (
            Order::mixture(1, [1, 2], [1.0], 2),
            "number of weights is 1",
        ),
        (Order::mixture(1, [0, 3], [1.0; 2], 2), "empty part 0"),
    ] {
        let error = message(numbers(3).order(order).build());
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_mixture_refuses_a_part_that_it_would_never_draw() {
    let order = Order::mixture(1, [5, 5], [1.0, 0.001], 100);
    assert!(message(numbers(10).order(order).build()).contains("part 1"));
}
