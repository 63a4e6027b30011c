use batchwise_dataloader::{Checkpoint, Order, Shard, StreamLoader};
use proptest::prelude::*;

use crate::{Outcome, Sizes, flat, lists, message, numbers, sorted};

/// The checkpoint after a trip through a text format and a binary one.
fn saved(checkpoint: Checkpoint) -> Checkpoint {
    let text: Checkpoint =
        serde_json::from_str(&serde_json::to_string(&checkpoint).unwrap()).unwrap();
    let binary: Checkpoint = postcard::from_bytes(&postcard::to_stdvec(&text).unwrap()).unwrap();
    assert_eq!(binary, checkpoint);
    binary
}

#[test]
fn saved_after_the_last_batch_it_resumes_the_next_epoch() -> Outcome {
    let builder = numbers(6).batch_size(2).shuffle(7);
    let loader = builder.clone().build()?;
    let mut batches = loader.iter();
    batches.nth(2);
    let checkpoint = saved(loader.checkpoint());
    assert_eq!((checkpoint.epoch(), checkpoint.position()), (1, 0));
    assert_eq!(lists(builder.resume(checkpoint).build()?), lists(&loader));
    Ok(())
}

#[test]
fn saved_after_a_break_it_resumes_the_rest_even_through_set_epoch() -> Outcome {
    let builder = numbers(10).batch_size(2).shuffle(7);
    let loader = builder.clone().workers(2).build()?;
    loader.set_epoch(1);
    let epoch = lists(&loader);
    loader.set_epoch(1);
    loader.iter().next();

    let resumed = builder.resume(saved(loader.checkpoint())).build()?;
    assert_eq!(resumed.len(), 4);
    resumed.set_epoch(1);
    assert_eq!(lists(&resumed), epoch[1..]);
    resumed.set_epoch(1);
    assert_eq!(lists(&resumed), epoch);
    Ok(())
}

#[test]
fn a_loop_that_cuts_epochs_short_sets_the_next_before_saving() -> Outcome {
    let builder = numbers(10).batch_size(2).shuffle(7);
    let loader = builder.clone().build()?;
    loader.iter().next();
    loader.set_epoch(1);
    let resumed = builder.resume(saved(loader.checkpoint())).build()?;
    assert_eq!(resumed.len(), 5);
    assert_eq!(lists(&resumed), lists(&loader));
    Ok(())
}

#[test]
fn a_pass_that_hands_out_nothing_costs_no_epoch() -> Outcome {
    let loader = numbers(10)
        .shuffle(7)
        .shard(Shard::new(0, 2)?)
        .workers(1)
        .build()?;
    assert_eq!(loader.iter().len(), 5);
    assert_eq!(flat(&loader).len(), 5);
    assert_eq!(loader.checkpoint().epoch(), 1);
    Ok(())
}

#[test]
fn a_checkpoint_of_another_loader_names_what_differs() -> Outcome {
    let checkpoint = numbers(8).shuffle(1).build()?.checkpoint();
    for (builder, expected) in [
        (
            numbers(20).shuffle(1),
            "data length is 8, but this loader's is 20",
        ),
        (numbers(8).shuffle(2), "seed is 1, but this loader's is 2"),
        (
            numbers(8),
            "order is shuffled, but this loader's is sequential",
        ),
        (
            numbers(8).order(Order::blocks(1, 2, 2)),
            "order is shuffled, but this loader's is blocks",
        ),
    ] {
        let error = message(builder.resume(checkpoint.clone()).build());
        assert!(error.contains(expected), "{error}");
    }
    for [first, second] in [
        [[1.0, 2.0], [2.0, 1.0]].map(|weights| numbers(2).order(Order::weighted(1, weights, 5))),
        [[1, 2], [2, 1]].map(|sizes| numbers(3).batch_sampler(Sizes(sizes.to_vec()))),
        [2, 3].map(|block| numbers(9).order(Order::blocks(1, block, 2))),
    ] {
        assert!(
            message(second.resume(first.build()?.checkpoint()).build())
                .contains("hash of the order")
        );
    }
    Ok(())
}

#[test]
fn the_saved_form_is_stable_and_checked() -> Outcome {
    let text = r#"{"version":1,"epoch":2,"position":3,"samples":8,"order":"shuffled","seed":1,"window":null,"fingerprint":null}"#;
    let loader = numbers(8)
        .shuffle(1)
        .resume(serde_json::from_str(text)?)
        .build()?;
    assert_eq!(
        (loader.len(), serde_json::to_string(&loader.checkpoint())?),
        (5, text.to_owned())
    );

    let newer =
        serde_json::from_str::<Checkpoint>(&text.replace(r#""version":1"#, r#""version":2"#));
    assert!(message(newer).contains("upgrade"));
    let past_the_end = serde_json::from_str(&text.replace(r#""position":3"#, r#""position":8"#))?;
    assert!(message(numbers(8).shuffle(1).resume(past_the_end).build()).contains("more than 8"));
    Ok(())
}

#[test]
fn a_shuffled_stream_resumes_at_every_position_with_no_samples_saved() -> Outcome {
    let builder = StreamLoader::builder(0..64usize)
        .shuffle(7)
        .shuffle_window(16);
    let loader = builder.clone().build()?;
    let epochs = [flat(&loader), flat(&loader)];
    for taken in 1..=64 {
        let mut batches = builder.clone().build()?.into_iter();
        batches.nth(taken - 1);
        assert!(serde_json::to_string(&batches.checkpoint())?.len() < 130);
        let tail = flat(
            builder
                .clone()
                .resume(saved(batches.checkpoint()))
                .build()?,
        );
        assert_eq!(
            tail,
            if taken < 64 {
                &epochs[0][taken..]
            } else {
                &epochs[1]
            }
        );
    }
    Ok(())
}

#[test]
fn a_stream_of_another_length_or_window_is_refused() -> Outcome {
    let mut batches = StreamLoader::builder(0..8)
        .shuffle(1)
        .batch_size(5)
        .build()?
        .into_iter();
    batches.next();
    let checkpoint = batches.checkpoint();
    let longer = StreamLoader::builder(0..20)
        .shuffle(1)
        .resume(checkpoint.clone())
        .build()?;
    assert!(message(longer.iter().next().unwrap()).contains("data length is 8"));
    let shorter = StreamLoader::builder((0..4).filter(|_| true))
        .shuffle(1)
        .resume(checkpoint.clone());
    assert!(
        message(shorter.build()?.into_iter().next().unwrap())
            .contains("more than 5, but this loader's is 4")
    );
    let narrower = StreamLoader::builder(0..8)
        .shuffle(1)
        .shuffle_window(4)
        .resume(checkpoint);
    assert!(message(narrower.build()).contains("shuffle window is 10000"));
    Ok(())
}

/// One run between two stops: its ranks, batch size, workers and the steps that it takes.
type Run = (usize, usize, usize, usize);

fn runs() -> impl Strategy<Value = Vec<Run>> {
    prop::collection::vec((1..5usize, 1..5usize, 0..3usize, 1..4usize), 1..5)
}

/// Goes round `runs` until epoch 0 ends, and gives its samples step by step and rank by rank.
fn interrupted(
    runs: &[Run],
    run: impl Fn(Shard, Run, Option<Checkpoint>) -> (Vec<Vec<usize>>, Checkpoint),
) -> Vec<usize> {
    let (mut seen, mut checkpoint) = (Vec::new(), None::<Checkpoint>);
    for &options in runs.iter().cycle() {
        let on_rank = |rank| {
            run(
                Shard::new(rank, options.0).unwrap(),
                options,
                checkpoint.clone(),
            )
        };
        let ranks: Vec<_> = (0..options.0).map(on_rank).collect();
        let (steps, after) = (ranks[0].0.len(), ranks[0].1.clone());
        assert!(
            ranks
                .iter()
                .all(|(batches, checkpoint)| batches.len() == steps && *checkpoint == after)
        );
        seen.extend(
            (0..steps).flat_map(|step| ranks.iter().flat_map(move |rank| rank.0[step].clone())),
        );
        if after.epoch() == 1 {
            break;
        }
        checkpoint = Some(saved(after));
    }
    seen
}

/// Builds `$builder` for one rank of a [`Run`], and takes its steps.
macro_rules! run {
    ($builder:expr, $shard:expr, $run:expr, $checkpoint:expr) => {{
        let mut builder = $builder.shard($shard).workers($run.2);
        if let Some(checkpoint) = $checkpoint {
            builder = builder.resume(checkpoint);
        }
        let loader = builder.build().unwrap();
        (lists(loader.iter().take($run.3)), loader.checkpoint())
    }};
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn any_stops_and_resumes_give_each_sample_once(len in 0..50usize, seed: u64, runs in runs()) {
        let builder = numbers(len).shuffle(seed);
        let seen = interrupted(&runs, |shard, run, at| run!(builder.clone().batch_size(run.1), shard, run, at));
        assert_eq!(seen, flat(builder.build().unwrap()));
        assert_eq!(sorted(seen), Vec::from_iter(0..len));

        let builder = StreamLoader::builder(0..len).shuffle(seed).shuffle_window(7);
        let seen = interrupted(&runs, |shard, run, at| run!(builder.clone().batch_size(run.1), shard, run, at));
        assert_eq!(seen, flat(builder.build().unwrap()));
        assert_eq!(sorted(seen), Vec::from_iter(0..len));
    }

    #[test]
    fn every_other_order_resumes_too(seed: u64, runs in runs()) {
        let weights = (1..=20).map(f64::from);
        for order in [
            Order::blocks(seed, 3, 2),
            Order::weighted(seed, weights.clone(), 30),
            Order::weighted_without_replacement(seed, weights, 15),
            Order::mixture(seed, [5, 15], [2.0, 1.0], 25),
        ] {
            let builder = numbers(20).order(order);
            let seen = interrupted(&runs, |shard, run, at| run!(builder.clone().batch_size(run.1), shard, run, at));
            assert_eq!(seen, flat(builder.build().unwrap()));
        }
    }

    #[test]
    fn a_sampler_resumes_on_any_ranks(sizes in prop::collection::vec(0..6usize, 0..12), runs in runs()) {
        let builder = numbers(sizes.iter().sum()).batch_sampler(Sizes(sizes)).shuffle(5);
        let seen = interrupted(&runs, |shard, run, at| run!(builder.clone(), shard, run, at));
        assert_eq!(seen, flat(builder.build().unwrap()));
    }

    #[test]
    fn resumed_with_the_same_options_the_batches_are_the_same(
        sizes in prop::collection::vec(1..6usize, 1..8), world in 1..6usize, size in 1..5usize,
    ) {
        let len = sizes.iter().sum();
        for builder in [numbers(len).batch_size(size), numbers(len).batch_sampler(Sizes(sizes))] {
            for rank in 0..world {
                let builder = builder.clone().shard(Shard::new(rank, world).unwrap());
                let whole = lists(builder.clone().build().unwrap());
                for taken in 1..whole.len() {
                    let mut batches = builder.clone().build().unwrap().into_iter();
                    batches.nth(taken - 1);
                    assert_eq!(lists(builder.clone().resume(batches.checkpoint()).build().unwrap()), whole[taken..]);
                }
            }
        }
    }
}

#[test]
fn a_pass_that_hands_out_nothing_moves_neither_checkpoint_nor_counters() -> Outcome {
    let loader = numbers(10).batch_size(2).shuffle(7).build()?;
    let mut batches = loader.iter();
    batches.next();
    let at = loader.checkpoint();
    assert_eq!(loader.iter().len(), 5);
    assert_eq!((loader.checkpoint(), loader.stats().batches), (at, 1));
    batches.next();
    assert_eq!(loader.checkpoint().position(), 4);

    let opened = std::cell::Cell::new(false);
    let once = batchwise_dataloader::stream::reopen(|| match opened.replace(true) {
        false => Ok(0..10),
        true => Err("gone".into()),
    });
    let loader = StreamLoader::builder(once).build()?;
    loader.iter().next();
    let at = loader.checkpoint();
    assert!(message(loader.iter().next().unwrap()).contains("gone"));
    assert_eq!(loader.checkpoint(), at);
    Ok(())
}

#[test]
fn a_stream_that_ends_before_the_checkpoint_is_refused_on_every_pass() -> Outcome {
    let builder = |len: usize| {
        let open = move || Ok((0..len).filter(|_| true));
        StreamLoader::builder(batchwise_dataloader::stream::reopen(open))
    };
    let loader = builder(9).build()?;
    loader.iter().nth(5);
    let shorter = builder(4).resume(loader.checkpoint()).build()?;
    for _ in 0..2 {
        assert!(message(shorter.iter().next().unwrap()).contains("more than 6"));
    }
    Ok(())
}

#[test]
fn a_checkpoint_that_lost_its_length_is_refused() -> Outcome {
    let text = r#"{"version":1,"epoch":0,"position":3,"order":"shuffled","seed":1}"#;
    let builder = numbers(20).shuffle(1).resume(serde_json::from_str(text)?);
    assert!(message(builder.build()).contains("data length is not set"));
    Ok(())
}

#[test]
fn a_pass_that_is_started_early_hides_nothing_of_the_one_before() -> Outcome {
    let loader = numbers(4).batch_size(2).shuffle(7).workers(1).build()?;
    let passes: Vec<_> = (0..3).map(|_| loader.iter()).collect();
    let at = || (loader.checkpoint().epoch(), loader.checkpoint().position());
    let seen: Vec<_> = passes.into_iter().flatten().take(4).map(|_| at()).collect();
    assert_eq!((seen, at()), (vec![(0, 2), (1, 0), (1, 2), (2, 0)], (2, 0)));
    assert_eq!((lists(&loader).len(), at()), (2, (3, 0)));
    Ok(())
}
