use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use batchwise_dataloader::dataset::{self, Gather};
use batchwise_dataloader::ndarray::{Array, Array2, ArrayD, Axis, IxDyn, array, s};
use batchwise_dataloader::prelude::*;
use batchwise_dataloader::{BoxError, Ragged, Stack};
use indicatif::{ProgressBar, ProgressIterator};

use crate::{Outcome, Sizes, flat, lists, message, numbers};

fn whole<S: Gather>(source: S) -> <S::Sample as Stack>::Batch {
    let loader = DataLoader::builder(source)
        .batch_size(usize::MAX)
        .build()
        .unwrap();
    loader.iter().next().unwrap().unwrap()
}

#[test]
fn a_pass_ends_for_good_and_no_samples_give_no_batches() -> Outcome {
    let mut batches = numbers(4).batch_size(2).build()?.into_iter();
    assert_eq!(lists(&mut batches), [[0, 1], [2, 3]]);
    assert!(batches.next().is_none() && batches.next().is_none());
    let empty = numbers(0).workers(1).build()?;
    assert!(empty.is_empty() && empty.iter().next().is_none());
    Ok(())
}

#[test]
fn bad_options_are_refused_by_build() {
    let sampled = || numbers(3).batch_sampler(Sizes(vec![3]));
    for (builder, expected) in [
        (numbers(3).batch_size(0).workers(0), "batch_size is 0"),
        (numbers(3).workers(1_000_000), "workers is 1000000"),
        (numbers(3).workers(1).prefetch(0), "prefetch is 0"),
        (
            numbers(3).workers(0).timeout(std::time::Duration::ZERO),
            "at least 1 for a timeout",
        ),
        (
            sampled().batch_size(2).workers(0),
            "cannot be used with batch_size",
        ),
        (
            sampled().drop_last().workers(0),
            "cannot be used with drop_last",
        ),
        (
            sampled().order(Order::blocks(1, 1, 1)).workers(0),
            "an order other than shuffle",
        ),
        (
            numbers(4).batch_sampler(Sizes(vec![3])).workers(0),
            "sampler has 3 samples, but the data has 4",
        ),
    ] {
        let error = message(builder.build());
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn parts_that_do_not_fit_are_refused_by_build() {
    let unequal = dataset::map((vec![1, 2], array![1, 2, 3]), Ok);
    assert!(
        message(DataLoader::builder(unequal).build())
            .contains("field 1 of the tuple has 3 samples")
    );
    let outside = dataset::subset(vec![1, 2], [0, 2]);
    assert!(message(DataLoader::builder(outside).build()).contains("index 2, but the data has 2"));
    let scalar = ArrayD::<f32>::zeros(IxDyn(&[]));
    assert!(message(DataLoader::builder(scalar).build()).contains("rank"));
}

#[test]
fn arrays_in_any_layout_give_the_rows_that_select_gives() -> Outcome {
    for (rows, width) in [(9, 1), (200, 3), (70, 17), (5, 2000), (300, 1500), (4, 0)] {
        let cube = Array::from_shape_fn((rows, 2, width), |(i, j, k)| {
            (i * 10_000 + j * 5000 + k) as f32
        });
        let fortran = cube.t().as_standard_layout().into_owned().reversed_axes();
        let views = [
            cube.view(),
            fortran.view(),
            cube.slice(s![..;-2, .., ..]),
            cube.slice(s![.., ..1, ..]),
            cube.slice(s![.., .., ..;2]),
        ];
        for view in views {
            let builder = DataLoader::builder(dataset::with_index(view))
                .batch_size(256)
                .shuffle(1);
            let by_sample = builder.clone().collate_fn(DefaultCollate).build()?;
            for (gathered, stacked) in builder.build()?.iter().zip(&by_sample) {
                let (indices, batch) = gathered?;
                assert!(batch.is_standard_layout());
                assert_eq!(batch, view.select(Axis(0), &indices.to_vec()));
                assert_eq!((indices, batch), stacked?);
            }
        }
    }
    Ok(())
}

#[test]
fn neighbouring_and_repeated_rows_are_told_apart() {
    let table = Array::from_shape_fn((6, 2), |(row, column)| row * 2 + column);
    for indices in [[2, 3, 4, 5], [2, 4, 3, 5], [2, 3, 3, 5], [5, 4, 3, 2]] {
        assert_eq!(
            whole(dataset::subset(&table, indices)),
            table.select(Axis(0), &indices)
        );
    }
}

#[test]
fn a_concat_of_arrays_gives_the_batches_of_one_array() -> Outcome {
    let features = Array::from_shape_fn((90, 5), |(row, column)| (row * 5 + column) as f32);
    let fortran = features
        .t()
        .as_standard_layout()
        .into_owned()
        .reversed_axes();
    let targets = Vec::from_iter(0..90i64);
    let parts =
        [(&features, 0..7), (&features, 7..7), (&fortran, 7..90)].map(|(features, rows)| {
            let part = (features.slice(s![rows.clone(), ..]), &targets[rows.clone()]);
            dataset::subset(part, 0..rows.len())
        });
    let joined = DataLoader::builder(dataset::concat([dataset::concat(parts)]));
    let joined = joined.batch_size(32).shuffle(1).build()?;
    let single = DataLoader::builder((&features, &targets))
        .batch_size(32)
        .shuffle(1)
        .build()?;
    assert_eq!(
        joined.iter().collect::<Result<Vec<_>, _>>()?,
        single.iter().collect::<Result<Vec<_>, _>>()?
    );

    let unequal = dataset::concat([features.view(), features.slice(s![.., ..4])]);
    let batch = DataLoader::builder(unequal)
        .batch_size(91)
        .build()?
        .iter()
        .next();
    let error = message(batch.ok_or("no batch")?);
    assert!(error.contains("[4]") && error.contains("[5]"), "{error}");
    Ok(())
}

#[test]
fn an_empty_batch_of_an_array_keeps_its_width() -> Outcome {
    let features = Array2::<f32>::zeros((1, 3));
    let loader = DataLoader::builder(features.slice(s![.., ..;2]))
        .shard(Shard::new(1, 2)?)
        .build()?;
    assert_eq!(loader.iter().next().unwrap()?.dim(), (0, 2));
    Ok(())
}

#[test]
fn lists_can_be_owned_borrowed_or_shared() {
    let list = vec![1, 2];
    for batch in [
        whole(&list),
        whole(&list[..]),
        whole([1, 2]),
        whole(Arc::new(list.clone())),
        whole(array![1, 2].into_shared()),
    ] {
        assert_eq!(batch, array![1, 2]);
    }
    let ragged = Ragged::from_iter([[1, 2], [3, 4]]);
    assert_eq!(
        whole((&ragged, ["a", "b"])),
        (array![[1, 2], [3, 4]], vec!["a".to_owned(), "b".into()])
    );
}

#[test]
fn combinators_nest() {
    let squares = dataset::from_fn(3, |index| Ok(index * index));
    let both = dataset::chain(dataset::concat([vec![7], vec![], vec![8]]), &squares);
    assert_eq!(both.lengths(), [2, 3]);
    let picked = dataset::subset(dataset::with_index(both), [4, 0, 3, 1, 4]);
    let sums = dataset::map(picked, |(index, value)| Ok(index * 100 + value));
    assert_eq!(whole(sums), array![404, 7, 301, 108, 404]);
}

/// Reads whole batches, except those with index 3. It is not `Sync`, which only workers ask for.
struct Bulk {
    single_reads: Rc<Cell<usize>>,
}

impl Dataset for Bulk {
    type Sample = usize;

    fn len(&self) -> usize {
        6
    }

    fn get(&self, index: usize) -> Result<usize, BoxError> {
        self.single_reads.update(|reads| reads + 1);
        if index == 3 {
            Err("corrupt".into())
        } else {
            Ok(index)
        }
    }

    fn get_many(&self, indices: &[usize]) -> Option<Vec<usize>> {
        (!indices.contains(&3)).then(|| indices.to_vec())
    }
}

#[test]
fn a_dataset_reads_many_at_once_and_singly_to_find_a_fault() -> Outcome {
    let single_reads = Rc::new(Cell::new(0));
    let loader = DataLoader::builder(Bulk {
        single_reads: single_reads.clone(),
    })
    .batch_size(2)
    .skip_errors(1)
    .build()?;
    assert_eq!(flat(&loader), [0, 1, 2, 4, 5]);
    assert_eq!(
        (single_reads.get(), loader.stats().skipped[0].index),
        (2, 3)
    );
    Ok(())
}

#[test]
fn random_maps_depend_on_the_sample_and_epoch_and_nothing_else() -> Outcome {
    let draws = |workers, size, seed| {
        let builder = numbers(12).map_random(7, |index, rng| Ok((index, rng.next_u64())));
        let loader = builder
            .batch_size(size)
            .shuffle(seed)
            .workers(workers)
            .collate_fn(NoOpCollate)
            .build()
            .unwrap();
        [(); 2].map(|()| {
            let mut epoch: Vec<_> = loader.iter().flat_map(Result::unwrap).collect();
            epoch.sort_unstable();
            epoch.into_iter().map(|(_, draw)| draw).collect::<Vec<_>>()
        })
    };
    let first = draws(0, 3, 1);
    assert_eq!(
        [draws(1, 3, 1), draws(2, 3, 1), draws(2, 5, 2)],
        [first.clone(), first.clone(), first.clone()]
    );
    assert_eq!(
        std::collections::HashSet::<u64>::from_iter(first.concat()).len(),
        24
    );
    Ok(())
}

#[test]
fn repeats_and_chained_maps_with_one_seed_get_other_draws() -> Outcome {
    let builder = numbers(1).order(Order::weighted(1, [1.0], 2)).batch_size(2);
    let builder = builder
        .map_random(7, |_, rng| Ok(rng.next_u64()))
        .map_random(7, |first, rng| Ok([first, rng.next_u64()]));
    let draws = builder.build()?.iter().next().unwrap()?;
    assert_eq!(
        std::collections::HashSet::<&u64>::from_iter(&draws).len(),
        4
    );
    Ok(())
}

#[test]
fn lengths_are_exact_enough_for_a_progress_bar_and_counters_count() -> Outcome {
    let loader = numbers(10).batch_size(4).build()?;
    assert_eq!(loader.iter().progress().progress.length(), Some(3));
    let mut batches = loader.iter().progress_with(ProgressBar::hidden());
    for left in (0..3).rev() {
        batches.next();
        assert_eq!(batches.len(), left);
    }
    assert_eq!((loader.stats().batches, loader.stats().samples), (3, 10));
    assert_eq!(
        StreamLoader::builder(vec![0; 10])
            .batch_size(4)
            .build()?
            .iter()
            .len(),
        3
    );
    Ok(())
}
