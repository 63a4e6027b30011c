//! Any options and any checkpoint that loads give right batches or an error, and never a panic.

use batchwise_dataloader::prelude::*;
use batchwise_dataloader::{Error, dataset};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

const READ: usize = 4;

fn count() -> impl Strategy<Value = usize> {
    prop_oneof![4 => 0..6usize, 1 => select(&[4097, 1 << 50, usize::MAX / 2, usize::MAX - 1, usize::MAX])]
}

fn weight() -> impl Strategy<Value = f64> {
    let odd = &[0.0, -0.0, -1.0, 5e-324, f64::MAX, f64::INFINITY, f64::NAN];
    prop_oneof![4 => 0.0..2.0, 1 => select(odd)]
}

/// An order, and the number of samples that it fits.
fn order() -> impl Strategy<Value = (Order, usize)> {
    let weights = || prop::collection::vec(weight(), 0..4);
    prop_oneof![
        count().prop_map(|len| (Order::default(), len)),
        count().prop_map(|len| (Order::shuffled(1), len)),
        (count(), count(), count())
            .prop_map(|(len, block, window)| (Order::blocks(1, block, window), len)),
        (weights(), count())
            .prop_map(|(weights, draws)| (Order::weighted(1, &weights, draws), weights.len())),
        (weights(), count()).prop_map(|(weights, draws)| {
            (
                Order::weighted_without_replacement(1, &weights, draws),
                weights.len(),
            )
        }),
        (prop::collection::vec((count(), weight()), 0..4), count()).prop_map(|(parts, draws)| {
            let (lengths, weights): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
            let len = lengths.iter().fold(0, |sum, &len| len.saturating_add(sum));
            (Order::mixture(1, lengths, weights, draws), len)
        }),
    ]
}

fn shard() -> impl Strategy<Value = Shard> {
    select(&[(0, 1), (0, 3), (2, 3), ((1 << 20) - 1, 1 << 20)])
        .prop_map(|(rank, world)| Shard::new(rank, world).unwrap())
}

/// `checkpoint` as it would load after someone had changed where it is.
fn moved(checkpoint: Checkpoint, epoch: usize, position: usize) -> Checkpoint {
    let mut saved = serde_json::to_value(checkpoint).unwrap();
    (saved["epoch"], saved["position"]) = (json!(epoch), json!(position));
    serde_json::from_value(saved).unwrap()
}

/// The loader catches panics, so one of its own would come out as an error.
fn check<B: IntoIterator<Item = usize>>(
    batches: impl Iterator<Item = Result<B, Error>>,
    (len, size): (usize, usize),
) {
    let (least, most) = batches.size_hint();
    assert!(most.is_none_or(|most| least <= most));
    for batch in batches.take(READ) {
        match batch {
            Ok(batch) => {
                let indices = Vec::from_iter(batch);
                assert!(indices.len() <= size && indices.iter().all(|&index| index < len));
            }
            Err(error) => assert!(!error.to_string().contains("panicked"), "{error}"),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn indexed_loaders((order, len) in order(), size in count(), shard in shard(), drop_last: bool, at in (count(), count())) {
        let builder = DataLoader::builder(dataset::from_fn(len, Ok)).order(order).batch_size(size).shard(shard);
        let builder = if drop_last { builder.drop_last() } else { builder };
        if let Ok(loader) = builder.clone().build() {
            let checkpoint = moved(loader.checkpoint(), at.0, at.1);
            check(loader.into_iter(), (len, size));
            if let Ok(resumed) = builder.resume(checkpoint).build() {
                assert_eq!(resumed.len(), resumed.iter().len());
                check(resumed.iter(), (len, size));
                check(resumed.iter(), (len, size));
            }
        }
    }

    #[test]
    fn stream_loaders(len in 0..40usize, size in count(), window in prop::option::of(count()), shard in shard(), drop_last: bool, at in (count(), count())) {
        let builder = StreamLoader::builder(0..len).batch_size(size).shard(shard);
        let builder = if drop_last { builder.drop_last() } else { builder };
        let builder = match window {
            Some(window) => builder.shuffle(1).shuffle_window(window),
            None => builder,
        };
        if let Ok(loader) = builder.clone().build() {
            let checkpoint = moved(loader.checkpoint(), at.0, at.1);
            check(loader.into_iter(), (len, size));
            let resumed = builder.resume(checkpoint).build().unwrap();
            check(resumed.iter(), (len, size));
            check(resumed.iter(), (len, size));
        }
    }

    #[test]
    fn splits(len in count(), keys in prop::collection::vec(0..3u8, 0..8), shares in [weight(), weight()], folds in count()) {
        let sum = shares[0] + shares[1];
        for (split, len) in [
            (Split::random(len, 1), len),
            (Split::stratified(&keys, 1), keys.len()),
            (Split::by_group(&keys, 1), keys.len()),
        ] {
            for fractions in [shares, shares.map(|share| share / sum)] {
                if let Ok(parts) = split.parts(fractions) {
                    assert!(crate::sorted(parts.concat()).into_iter().eq(0..len));
                }
            }
            for fold in split.folds(folds).into_iter().flatten().take(READ) {
                assert!(!fold.test.is_empty() && fold.train.len() + fold.test.len() == len);
            }
        }
    }
}
