use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use batchwise_dataloader::prelude::*;
use batchwise_dataloader::stream;

use crate::{Outcome, flat, lists, message, sorted};

#[test]
fn the_short_last_batch_is_kept_unless_dropped() -> Outcome {
    let builder = StreamLoader::builder(0..=10).batch_size(2);
    assert_eq!(lists(builder.clone().build()?).last(), Some(&vec![10]));
    assert_eq!(
        lists(builder.drop_last().build()?).last(),
        Some(&vec![8, 9])
    );
    Ok(())
}

#[test]
fn collections_iterate_again_and_again_and_then_by_value() -> Outcome {
    let loader = StreamLoader::builder(vec![1, 2, 3]).batch_size(2).build()?;
    let unfinished = loader.iter();
    assert_eq!(
        [
            flat(loader.iter()),
            flat(&loader),
            flat(loader),
            flat(unfinished)
        ],
        [[1, 2, 3]; 4]
    );

    let (set, queue) = (BTreeSet::from([1, 2]), VecDeque::from([1, 2]));
    assert_eq!(flat(&StreamLoader::builder(&set).build()?), [1, 2]);
    assert_eq!(flat(&StreamLoader::builder(set).build()?), [1, 2]);
    assert_eq!(flat(&StreamLoader::builder(queue).build()?), [1, 2]);
    Ok(())
}

#[test]
fn workers_neither_repeat_nor_split_a_stream() -> Outcome {
    assert_eq!(
        lists(
            StreamLoader::builder(0..4)
                .batch_size(4)
                .workers(2)
                .build()?
        ),
        [[0, 1, 2, 3]]
    );
    Ok(())
}

#[test]
fn the_shuffle_reaches_across_batches_and_changes_each_epoch() -> Outcome {
    let loader = StreamLoader::builder(0..1000usize)
        .batch_size(10)
        .shuffle(7)
        .build()?;
    let (first, second) = (flat(&loader), flat(&loader));
    assert!(first[..10].iter().any(|&sample| sample > 500));
    assert_ne!(first, second);
    assert_eq!(
        [sorted(first), sorted(second)],
        [Vec::from_iter(0..1000), Vec::from_iter(0..1000)]
    );
    Ok(())
}

#[test]
fn no_sample_comes_out_before_the_window_reaches_it() -> Outcome {
    let order = flat(
        StreamLoader::builder(0..200usize)
            .shuffle(7)
            .shuffle_window(16)
            .build()?,
    );
    assert!(
        order
            .iter()
            .enumerate()
            .all(|(position, &sample)| sample < position + 16)
    );
    assert!(
        message(StreamLoader::builder(0..2).shuffle_window(16).build()).contains("shuffle(seed)")
    );
    assert!(
        message(
            StreamLoader::builder(0..2)
                .shuffle(1)
                .shuffle_window(0)
                .build()
        )
        .contains("at least 1")
    );
    Ok(())
}

#[test]
fn maps_give_the_same_on_any_workers_and_run_only_on_the_ranks_share() -> Outcome {
    let run = |workers, rank, world| {
        let calls = Arc::new(AtomicUsize::new(0));
        let counted = calls.clone();
        let builder = StreamLoader::builder(0..60usize)
            .shuffle(1)
            .batch_size(3)
            .workers(workers);
        let builder =
            builder
                .shard(Shard::new(rank, world).unwrap())
                .map_random(5, move |sample, rng| {
                    counted.fetch_add(1, Ordering::Relaxed);
                    Ok(sample * 1000 + rng.below(1000))
                });
        let samples = flat(builder.map(|sample| Ok(sample + 1)).build().unwrap());
        assert_eq!(calls.load(Ordering::Relaxed), 60 / world);
        samples
    };
    assert_eq!(run(3, 0, 1), run(0, 0, 1));
    assert_eq!(
        sorted([run(2, 0, 2), run(0, 1, 2)].concat()),
        sorted(run(0, 0, 1))
    );
    Ok(())
}

#[test]
fn an_endless_stream_and_a_channel_are_batched() -> Outcome {
    assert_eq!(
        lists(
            StreamLoader::builder(0u64..)
                .batch_size(2)
                .workers(1)
                .build()?
                .iter()
                .take(2)
        ),
        [[0, 1], [2, 3]]
    );
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || (0..5).try_for_each(|number| sender.send(number)));
    assert_eq!(
        flat(
            StreamLoader::builder(receiver)
                .batch_size(2)
                .workers(1)
                .build()?
        ),
        [0, 1, 2, 3, 4]
    );
    Ok(())
}

#[test]
fn a_stream_is_reopened_for_each_epoch_and_a_failure_to_open_is_an_error() -> Outcome {
    let opened = AtomicUsize::new(0);
    let open = || match opened.fetch_add(1, Ordering::Relaxed) {
        2 => Err("no such file".into()),
        count => Ok(0..=count),
    };
    let loader = StreamLoader::builder(stream::reopen(open)).build()?;
    assert_eq!([flat(&loader), flat(&loader)], [vec![0], vec![0, 1]]);
    assert_eq!(
        message(loader.iter().next().unwrap()),
        "epoch 2 could not start: no such file"
    );
    assert_eq!((flat(&loader).len(), loader.checkpoint().epoch()), (4, 3));
    Ok(())
}
