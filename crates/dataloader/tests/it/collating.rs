use std::collections::{BTreeMap, HashMap};

use batchwise_dataloader::ndarray::{Array2, array};
use batchwise_dataloader::prelude::*;

use crate::{Outcome, message};

#[test]
fn the_default_stacks_numbers_lists_and_arrays() -> Outcome {
    assert_eq!(
        DefaultCollate.collate([true, false].iter())?,
        array![true, false]
    );
    assert_eq!(
        DefaultCollate.collate([[1u8, 2], [3, 4]].iter())?,
        array![[1, 2], [3, 4]]
    );
    let nested = [vec![vec![1.0], vec![2.0]], vec![vec![3.0], vec![4.0]]];
    assert_eq!(
        DefaultCollate.collate(nested.iter())?,
        array![[[1.0], [2.0]], [[3.0], [4.0]]]
    );
    let matrix = array![[1, 2], [3, 4]];
    let stacked = DefaultCollate.collate([matrix.view(), matrix.t()].iter())?;
    assert_eq!(stacked, array![[[1, 2], [3, 4]], [[1, 3], [2, 4]]]);
    assert_eq!(
        DefaultCollate.collate([matrix.into_dyn()].iter())?.shape(),
        [1, 2, 2]
    );
    Ok(())
}

#[test]
fn the_default_collects_strings_and_recurses_through_tuples_and_maps() -> Outcome {
    let sample = |name: &'static str, x: i64| {
        (
            name,
            (
                name.to_owned(),
                HashMap::from([("x", vec![x]), ("y", vec![-x])]),
            ),
        )
    };
    let (names, (owned, fields)) =
        DefaultCollate.collate([sample("a", 1), sample("b", 2)].iter())?;
    assert_eq!(
        (names, owned),
        (
            vec!["a".to_owned(), "b".into()],
            vec!["a".to_owned(), "b".into()]
        )
    );
    assert_eq!(
        fields,
        HashMap::from([("x", array![[1], [2]]), ("y", array![[-1], [-2]])])
    );
    Ok(())
}

#[test]
fn no_samples_make_an_empty_batch() -> Outcome {
    let none: [(f32, Vec<i64>, String); 0] = [];
    assert_eq!(
        DefaultCollate.collate(none.iter())?,
        (array![], Array2::zeros((0, 0)), vec![])
    );
    Ok(())
}

#[test]
fn transposing_gives_one_array_for_each_position() -> Outcome {
    let samples = vec![(0, vec![1, 23, 4, 0]), (1, vec![4, 0, 0, 0])];
    let loader = StreamLoader::builder(samples)
        .batch_size(2)
        .collate_fn(TransposeCollate)
        .build()?;
    let positions = vec![array![1, 4], array![23, 0], array![4, 0], array![0, 0]];
    assert_eq!(
        loader.iter().next().transpose()?,
        Some((array![0, 1], positions))
    );
    Ok(())
}

#[test]
fn unequal_samples_name_both_shapes_and_their_indices() -> Outcome {
    let loader = DataLoader::builder(vec![vec![9], vec![9], vec![1], vec![2, 3]])
        .batch_size(2)
        .build()?;
    let error = message(loader.iter().nth(1).unwrap());
    assert!(
        error.contains("row 1 has shape [2], but row 0 has [1]")
            && error.contains("samples [2, 3]"),
        "{error}"
    );

    let inner = [vec![vec![1], vec![2, 3]]];
    assert!(message(DefaultCollate.collate(inner.iter())).contains("shape [2, 2]"));
    assert!(message(TransposeCollate.collate([vec![1], vec![2, 3]].iter())).contains("shape [2]"));
    // As many elements, in another shape.
    assert!(
        message(DefaultCollate.collate([array![[1, 2]], array![[1], [2]]].iter()))
            .contains("shape [2, 1]")
    );
    Ok(())
}

#[test]
fn maps_with_other_keys_name_one() {
    let (one, two) = (
        BTreeMap::from([("x", 1)]),
        BTreeMap::from([("x", 1), ("y", 2)]),
    );
    for samples in [[&one, &two], [&two, &one]] {
        assert!(message(DefaultCollate.collate(samples.into_iter())).contains("\"y\""));
    }
}

#[test]
fn a_closure_sees_the_samples_of_a_vec_without_a_clone() -> Outcome {
    let rows = vec![vec![1u32], vec![2, 3]];
    let addresses: Vec<_> = rows.iter().map(|row| row.as_ptr()).collect();
    let address = |rows: &[&Vec<u32>]| Ok(rows.iter().map(|row| row.as_ptr()).collect::<Vec<_>>());
    let loader = DataLoader::builder(&rows)
        .batch_size(2)
        .collate_fn(address)
        .build()?;
    assert_eq!(loader.iter().next().transpose()?, Some(addresses));
    Ok(())
}

#[test]
fn a_batch_map_follows_the_collator() -> Outcome {
    let loader = DataLoader::builder(array![[0u8, 255], [51, 102]])
        .batch_size(2)
        .map_batch(|pixels| Ok(pixels.mapv(|pixel| f32::from(pixel) / 255.0)))
        .build()?;
    assert_eq!(
        loader.iter().next().transpose()?,
        Some(array![[0.0, 1.0], [0.2, 0.4]])
    );

    let loader = StreamLoader::builder(0..5)
        .batch_size(3)
        .collate_fn(NoOpCollate)
        .map_batch(|rows| Ok(rows.len()));
    assert_eq!(
        loader.build()?.into_iter().collect::<Result<Vec<_>, _>>()?,
        [3, 2]
    );
    Ok(())
}
