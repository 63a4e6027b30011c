use batchwise_dataloader::{Error, Shard, StreamLoader};
use proptest::prelude::*;

use crate::{Outcome, Sizes, flat, lists, numbers, sorted};

fn on_ranks<T>(world: usize, run: impl Fn(Shard) -> T) -> Vec<T> {
    (0..world)
        .map(|rank| run(Shard::new(rank, world).unwrap()))
        .collect()
}

fn dealt(len: usize, world: usize, size: usize) -> Vec<Vec<Vec<usize>>> {
    on_ranks(world, |shard| {
        lists(numbers(len).batch_size(size).shard(shard).build().unwrap())
    })
}

/// Every sample once, equal steps, and no more empty batches than there are samples short.
fn assert_fair(ranks: &[Vec<Vec<usize>>], len: usize) {
    assert!(ranks.iter().all(|batches| batches.len() == ranks[0].len()));
    let batches = ranks.concat();
    assert_eq!(sorted(batches.concat()), Vec::from_iter(0..len));
    let empty = batches.iter().filter(|batch| batch.is_empty()).count();
    assert_eq!(empty, batches.len().saturating_sub(len));
}

#[test]
fn a_batch_is_empty_only_where_no_split_avoids_it() {
    let ranks = dealt(10, 4, 1);
    assert_eq!(ranks[0], [[0], [4], [8]]);
    assert_eq!(ranks[3], [vec![3], vec![7], vec![]]);
    assert_fair(&ranks, 10);
}

#[test]
fn the_last_two_steps_share_out_the_rows() {
    let ranks = dealt(9, 4, 2);
    assert_eq!(ranks[0], [vec![0, 1], vec![5]]);
    assert_eq!(ranks[3], [[4], [8]]);
    assert_fair(&ranks, 9);
}

#[test]
fn every_small_case_is_fair_and_streams_deal_alike() {
    for len in 0..30 {
        for (world, size) in (1..6).flat_map(|world| (1..5).map(move |size| (world, size))) {
            let ranks = dealt(len, world, size);
            assert_fair(&ranks, len);
            assert_eq!(ranks[0].len(), len.div_ceil(world * size));
            assert!(ranks.concat().iter().all(|batch| batch.len() <= size));
            let stream = |shard| StreamLoader::builder(0..len).batch_size(size).shard(shard);
            assert_eq!(
                on_ranks(world, |shard| lists(stream(shard).build().unwrap())),
                ranks
            );

            on_ranks(world, |shard| {
                let indexed = numbers(len)
                    .batch_size(size)
                    .shard(shard)
                    .drop_last()
                    .build()
                    .unwrap();
                let streamed = stream(shard).drop_last().build().unwrap();
                let batches = lists(&indexed);
                assert_eq!(batches.len(), len / (world * size));
                assert_eq!(lists(&streamed), batches);
                let dropped = (len % (world * size)) as u64;
                assert_eq!(
                    (indexed.stats().dropped, streamed.stats().dropped),
                    (dropped, dropped)
                );
            });
        }
    }
}

proptest! {
    #[test]
    fn a_samplers_batches_are_split_but_never_merged(
        sizes in prop::collection::vec(0..6usize, 0..12),
        world in 1..7usize,
    ) {
        let len = sizes.iter().sum();
        let builder = || numbers(len).batch_sampler(Sizes(sizes.clone())).shuffle(3);
        let whole = lists(builder().build().unwrap());
        let ranks = on_ranks(world, |shard| lists(builder().shard(shard).build().unwrap()));
        assert_fair(&ranks, len);
        assert_eq!(ranks[0].len(), whole.len().div_ceil(world));
        for piece in ranks.concat() {
            assert!(whole.iter().any(|batch| piece.iter().all(|index| batch.contains(index))));
        }
    }
}

#[test]
fn each_pass_is_a_new_order_that_all_ranks_agree_on() {
    let passes = on_ranks(2, |shard| {
        let loader = numbers(40)
            .batch_size(4)
            .shuffle(7)
            .shard(shard)
            .build()
            .unwrap();
        [flat(&loader), flat(&loader)]
    });
    assert_ne!(passes[0][0], passes[0][1]);
    for (first, second) in passes[0].iter().zip(&passes[1]) {
        assert_eq!(sorted([&first[..], second].concat()), Vec::from_iter(0..40));
    }
}

#[test]
fn a_rank_that_left_an_epoch_must_be_told_the_next() -> Outcome {
    let loader = numbers(40).shuffle(7).shard(Shard::new(1, 2)?).build()?;
    let first = loader.iter().next().transpose()?;
    let mut refused = loader.iter();
    let error = refused.next().unwrap().unwrap_err();
    assert!(
        matches!(error, Error::EpochUnclear { epoch: 0 })
            && error.to_string().contains("set_epoch")
    );
    assert!(refused.next().is_none());
    loader.set_epoch(0);
    assert_eq!(loader.iter().next().transpose()?, first);
    Ok(())
}

#[test]
fn one_process_that_left_an_epoch_starts_the_next() -> Outcome {
    let (left, whole) = (
        numbers(40).shuffle(7).build()?,
        numbers(40).shuffle(7).build()?,
    );
    left.iter().next();
    whole.set_epoch(1);
    assert_eq!(flat(&left), flat(&whole));
    Ok(())
}
