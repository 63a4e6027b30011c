use std::error::Error as _;
use std::num::ParseIntError;

use batchwise_dataloader::ndarray::array;
use batchwise_dataloader::prelude::*;
use batchwise_dataloader::{BoxError, Error, dataset};

use crate::{Outcome, flat, lists, message, numbers};

fn fails(index: usize) -> Result<usize, BoxError> {
    Ok(if index == 1 { "x".parse()? } else { index })
}

fn panics(index: usize) -> Result<usize, BoxError> {
    assert!(index != 1, "bad pixel");
    Ok(index)
}

#[test]
fn a_bad_sample_is_an_error_with_its_index_and_the_pass_goes_on() -> Outcome {
    for workers in 0..3 {
        for (get, cause) in [
            (fails as fn(_) -> _, "invalid digit"),
            (panics, "panicked: bad pixel"),
        ] {
            let loader = DataLoader::builder(dataset::from_fn(8, get))
                .batch_size(2)
                .shuffle(3)
                .workers(workers)
                .build()?;
            let (good, bad): (Vec<_>, Vec<_>) = loader.iter().partition(Result::is_ok);
            assert!(
                matches!(bad[..], [Err(Error::Sample { index: 1, .. })]),
                "{bad:?}"
            );
            assert!(bad[0].as_ref().unwrap_err().to_string().contains(cause));
            assert_eq!((good.len(), loader.checkpoint().epoch()), (3, 1));
        }
    }
    Ok(())
}

#[test]
fn the_users_error_is_the_source() -> Outcome {
    let error = numbers(2)
        .map(fails)
        .batch_size(2)
        .build()?
        .iter()
        .next()
        .unwrap()
        .unwrap_err();
    assert!(
        error
            .source()
            .is_some_and(|source| source.is::<ParseIntError>())
    );
    Ok(())
}

#[test]
fn a_skip_shortens_its_batch_and_the_budget_is_for_each_epoch() -> Outcome {
    for get in [fails, panics] {
        let loader = numbers(8)
            .map(get)
            .batch_size(4)
            .skip_errors(1)
            .workers(2)
            .build()?;
        for _ in 0..2 {
            assert_eq!(lists(&loader), [vec![0, 2, 3], vec![4, 5, 6, 7]]);
            let stats = loader.stats();
            assert_eq!(
                (stats.samples, stats.skipped.len(), stats.skipped[0].index),
                (7, 1, 1)
            );
        }
    }
    Ok(())
}

#[test]
fn the_first_sample_past_the_budget_is_an_error() -> Outcome {
    let odd = |index| {
        if index % 2 == 1 {
            Err("odd".into())
        } else {
            Ok(index)
        }
    };
    let loader = numbers(8).map(odd).batch_size(4).skip_errors(3).build()?;
    assert_eq!(
        message(loader.iter().nth(1).unwrap()),
        "sample 7 failed: odd"
    );
    assert_eq!(
        loader
            .stats()
            .skipped
            .iter()
            .map(|skipped| skipped.index)
            .collect::<Vec<_>>(),
        [1, 3, 5]
    );
    Ok(())
}

#[test]
fn a_skip_keeps_the_fields_of_a_tuple_aligned() -> Outcome {
    let third = dataset::from_fn(5, |index| {
        if index == 3 {
            Err("gone".into())
        } else {
            Ok(index)
        }
    });
    let source = (
        array![10, 11, 12, 13, 14],
        dataset::concat([dataset::from_fn(5, fails)]),
        third,
    );
    let loader = DataLoader::builder(source)
        .batch_size(5)
        .skip_errors(2)
        .build()?;
    assert_eq!(
        loader.iter().next().transpose()?,
        Some((array![10, 12, 14], array![0, 2, 4], array![0, 2, 4]))
    );
    Ok(())
}

#[test]
fn a_checkpoint_taken_on_an_error_tries_that_batch_again() -> Outcome {
    let loader = numbers(4).map(fails).build()?;
    assert!(loader.iter().collect::<Result<Vec<_>, _>>().is_err());
    assert_eq!(
        flat(numbers(4).resume(loader.checkpoint()).build()?),
        [1, 2, 3]
    );
    Ok(())
}

#[test]
fn a_panicking_collator_is_an_error_that_no_budget_hides() -> Outcome {
    let collate = |rows: &[&usize]| Ok(*rows[2]);
    let loader = numbers(5)
        .batch_size(3)
        .collate_fn(collate)
        .skip_errors(9)
        .workers(1)
        .build()?;
    let batches: Vec<_> = loader.iter().collect();
    assert!(
        matches!(&batches[..], [Ok(2), Err(Error::Collate { batch: 1, indices, .. })] if indices == &[3, 4])
    );
    Ok(())
}

#[test]
fn a_streams_bad_item_is_named_by_its_place_before_the_shuffle() -> Outcome {
    let builder = StreamLoader::try_builder(stream_of(fails))
        .batch_size(2)
        .shuffle(1);
    assert!(
        message(builder.clone().build()?.into_iter().next().unwrap())
            .starts_with("sample 1 failed")
    );
    let mut batches = builder.skip_errors(1).build()?.into_iter();
    assert_eq!(
        (flat(&mut batches).len(), batches.stats().skipped[0].index),
        (7, 1)
    );

    let mapped = StreamLoader::builder(0..8)
        .map(fails)
        .batch_size(2)
        .shuffle(1)
        .shard(Shard::new(0, 1)?)
        .build()?;
    assert!(matches!(
        mapped.iter().find(Result::is_err),
        Some(Err(Error::Sample { index: 1, .. }))
    ));
    Ok(())
}

fn stream_of(
    get: fn(usize) -> Result<usize, BoxError>,
) -> impl Iterator<Item = Result<usize, BoxError>> + Clone {
    (0..8).map(get)
}

#[test]
fn a_failed_read_is_seen_in_another_ranks_share_and_in_the_dropped_tail() -> Outcome {
    let on_rank =
        |rank| StreamLoader::try_builder(stream_of(fails)).shard(Shard::new(rank, 2).unwrap());
    assert!(message(on_rank(0).build()?.into_iter().next().unwrap()).starts_with("sample 1"));
    assert_eq!(
        lists(on_rank(0).skip_errors(1).build()?),
        [[0], [2], [4], [6]]
    );
    assert_eq!(
        lists(on_rank(1).skip_errors(1).build()?),
        [vec![], vec![3], vec![5], vec![7]]
    );

    let short = StreamLoader::try_builder(stream_of(fails))
        .batch_size(9)
        .drop_last()
        .build()?;
    assert!(message(short.into_iter().next().unwrap()).starts_with("sample 1"));
    Ok(())
}

#[test]
fn a_stream_that_panics_ends_the_pass_with_an_error() -> Outcome {
    for workers in 0..3 {
        let loader = StreamLoader::try_builder(stream_of(panics))
            .batch_size(4)
            .workers(workers)
            .build()?;
        let batches: Vec<_> = loader.into_iter().collect();
        assert!(
            matches!(batches[..], [Err(Error::Sample { index: 1, .. })]),
            "{batches:?}"
        );
    }
    Ok(())
}

#[test]
fn sizes_that_cannot_be_held_are_errors() -> Outcome {
    let stream = StreamLoader::builder(0..1usize << 50).batch_size(1 << 50);
    for builder in [stream.clone(), stream.shuffle(1)] {
        let first = builder.build()?.into_iter().next();
        assert!(matches!(first, Some(Err(Error::Memory(_)))));
    }
    let vast = dataset::from_fn(1 << 63, Ok);
    let first = DataLoader::builder(vast)
        .batch_size(1 << 50)
        .build()?
        .iter()
        .next();
    assert!(matches!(first, Some(Err(Error::Memory(_)))));
    let twice = DataLoader::builder(dataset::concat([vast, vast]));
    assert!(message(twice.build()).contains("length of the concat"));
    Ok(())
}
