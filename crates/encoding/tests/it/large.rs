//! Inputs that are large enough for rounds, threads and vectors, against plain loops.

use std::collections::BTreeMap;

use batchwise_encoding::ndarray::{Array1, Array2, Array3, Axis, ShapeBuilder, s};
use batchwise_encoding::prelude::*;
use batchwise_encoding::{Category, Ragged};
use batchwise_tensor_core::Seed;
use batchwise_tensor_core::simd::SimdLevel;

use crate::{Outcome, message, on_threads};

fn below(len: usize, bound: usize) -> Vec<usize> {
    let mut rng = Seed::new(bound as u64).rng();
    (0..len).map(|_| rng.below(bound)).collect()
}

/// The last of `keys` is left out of the fit.
fn codes_are_ranks<K: Category>(mut keys: Vec<K>) -> Outcome {
    let unknown = keys.pop().unwrap();
    let labels = Vec::from_iter(
        below(2 * keys.len() + 2000, keys.len())
            .iter()
            .map(|&at| keys[at].clone()),
    );
    let mut ranks = BTreeMap::from_iter(labels.iter().map(|label| (label, 0)));
    ranks
        .values_mut()
        .zip(0..)
        .for_each(|(rank, next)| *rank = next);
    let expected = Array1::from_iter(labels.iter().map(|label| ranks[label]));

    let (encoder, codes) = LabelEncoder::<K>::fit_transform::<u32>(&labels)?;
    assert!(encoder.classes().iter().eq(ranks.keys().copied()));
    assert_eq!(codes, expected);
    assert_eq!(encoder.transform::<u32>(&labels)?, expected);
    let declared = LabelEncoder::<K>::from_classes(encoder.classes())?;
    assert_eq!(declared.transform::<u32>(&labels)?, expected);
    let error = message(encoder.transform::<u32>(labels.iter().chain([&unknown])));
    assert!(
        error.starts_with(&format!("row {}:", labels.len())),
        "{error}"
    );
    Ok(())
}

#[test]
fn codes_are_ranks_for_any_kind_and_number_of_categories() -> Outcome {
    for count in [3i64, 18, 1000] {
        codes_are_ranks(
            (0..count)
                .map(|key| format!("one beginning {key:04} and all the same end"))
                .collect(),
        )?;
        codes_are_ranks((0..count).map(|key| key - 9).collect())?;
        codes_are_ranks((0..count).map(|key| key << 32).collect())?;
        codes_are_ranks(
            (0..count)
                .map(|key| key.to_string().into_boxed_str())
                .collect(),
        )?;
        codes_are_ranks(
            (0..count)
                .map(|key| format!("{}{key}", "\0é".repeat(key as usize % 13)))
                .collect(),
        )?;
        codes_are_ranks(
            (0..count)
                .map(|key| format!("{}/a long shared middle/{key}", key % 3))
                .collect(),
        )?;
    }
    codes_are_ranks((0..25_000i64).map(|key| key * 1024).collect())?;
    codes_are_ranks(
        (0..25_000)
            .map(|key| format!("{key:0width$}", width = key % 20))
            .collect(),
    )
}

#[test]
fn strings_get_the_same_codes_by_rows_as_by_columns() -> Outcome {
    let draws = below(4 * 1500, 1400);
    let cell = |(row, column): (usize, usize)| {
        let draw = draws[4 * row + column] % [1400, 5, 40, 40][column];
        (draw != 3).then(|| format!("{draw:0width$}", width = [0, 5, 30, draw][column]))
    };
    let [by_row, by_column] =
        [false, true].map(|f| Array2::from_shape_fn((1500, 4).set_f(f), cell));
    let builder = OrdinalEncoder::<String>::builder().handle_unknown(Unknown::Code(-1));
    let encoder = builder.fit(by_column.slice(s![..1400, ..]))?;
    assert_eq!(builder.fit(by_row.slice(s![..1400, ..]))?, encoder);
    let expected = encoder.transform::<i32>(&by_column)?;
    assert_eq!(encoder.transform::<i32>(&by_row)?, expected);
    let some_strided =
        Vec::from_iter((0..1500).map(|row| [&by_row, &by_column][row / 700 % 2].row(row)));
    assert_eq!(encoder.transform::<i32>(ByRow(&some_strided))?, expected);
    Ok(())
}

#[test]
fn a_label_whose_code_does_not_fit_is_named_as_transform_names_it() -> Outcome {
    let labels = below(3000, 300);
    let apart = LabelEncoder::<usize>::fit(&labels)?.transform::<u8>(&labels);
    assert_eq!(
        LabelEncoder::<usize>::fit_transform::<u8>(&labels).unwrap_err(),
        apart.unwrap_err()
    );
    Ok(())
}

#[test]
fn a_vocabulary_lists_categories_as_they_were_met_on_any_threads() -> Outcome {
    let values = below(60_000, 1 << 20)
        .into_iter()
        .map(|value| (value % 9 > 0).then_some((1 << 20) / (value + 1)));
    let table = Array2::from_shape_vec((30_000, 2), values.collect())?;
    let saved = |rows: usize| {
        let mut vocabulary = Vocabulary::<usize>::new();
        for chunk in table.axis_chunks_iter(Axis(0), rows) {
            vocabulary.update(chunk).unwrap();
        }
        serde_json::to_value(vocabulary).unwrap()
    };
    let (mut met, mut counts) = (Vec::new(), BTreeMap::new());
    for &value in table.column(1) {
        *counts.entry(value).or_insert_with(|| {
            met.extend(value);
            0
        }) += 1;
    }
    let found = Vec::from_iter(met.iter().map(|&value| counts[&Some(value)]));
    let expected =
        serde_json::json!({"categories": met, "counts": found, "missing": counts[&None]});
    for (threads, rows) in [(1, 30_000), (3, 30_000), (3, 700)] {
        assert_eq!(on_threads(threads, || saved(rows))["columns"][1], expected);
    }
    Ok(())
}

#[test]
fn decoding_undoes_encoding_at_every_level_and_layout() -> Outcome {
    for (rows, depth) in [(70, 1), (70, 3), (9, 31), (9, 33), (2, 9000), (900, 10)] {
        let indices = Array1::from(below(rows, depth));
        let encoder = OneHot::new(depth);
        for level in SimdLevel::available() {
            level.run(|| -> Outcome {
                let (hot, planes) = (encoder.encode(&indices)?, encoder.axis(0).encode(&indices)?);
                assert!(
                    hot.indexed_iter()
                        .all(|((row, class), &on)| on == f32::from(indices[row] == class))
                );
                assert_eq!(planes.t(), hot);
                assert_eq!(encoder.decode::<usize, _>(&hot)?, indices);
                assert_eq!(encoder.decode::<usize, _>(planes.t())?, indices);
                assert_eq!(
                    encoder.decode::<usize, _>(hot.slice(s![..;-2, ..]))?,
                    indices.slice(s![..;-2])
                );
                assert_eq!(
                    MultiHot::new(depth).decode(&hot)?.values(),
                    indices.to_vec()
                );
                let levels: Array2<u8> = Cumulative::new(depth).encode(&indices)?;
                assert_eq!(Cumulative::new(depth).decode(&levels)?, indices);
                Ok(())
            })?;
        }
    }
    let masks = Array2::from_shape_vec((5, 7), below(35, 4))?;
    let (encoder, mut turned) = (OneHot::new(4).axis(1), Array3::zeros((5, 4, 7).f()));
    turned.assign(&encoder.encode(&masks)?);
    assert_eq!(encoder.decode::<usize, _>(&turned)?, masks);
    Ok(())
}

#[test]
fn the_first_bad_row_is_named_on_threads() -> Outcome {
    let (mut indices, encoder) = (below(40_000, 16), OneHot::new(16));
    let mut hot = encoder.encode(&indices)?;
    for row in [17_001, 39_999] {
        (indices[row], hot[[row, 3]]) = (16, 0.5);
    }
    assert!(message(encoder.encode(&indices)).starts_with("row 17001:"));
    assert!(message(encoder.decode::<u8, _>(&hot)).starts_with("row 17001:"));
    assert!(message(MultiHot::new(16).decode(&hot)).starts_with("row 17001:"));
    Ok(())
}

#[test]
fn many_sets_are_sorted_and_lose_their_repeats() -> Outcome {
    let mut values = below(60_000, 12).into_iter();
    let sets = Vec::from_iter(
        below(6000, 10)
            .into_iter()
            .map(|len| Vec::from_iter(values.by_ref().take(len))),
    );
    let sorted = |set: &Vec<usize>| {
        std::collections::BTreeSet::from_iter(set.iter().map(|&index| index as u32))
    };
    let found = MultiHot::new(12).encode_sparse::<u8>(&sets)?.into_parts().1;
    assert_eq!(found, Ragged::from_iter(sets.iter().map(sorted)));
    Ok(())
}

#[test]
fn each_fold_is_encoded_as_by_a_fit_to_the_others() -> Outcome {
    for (rows, categories, names) in [
        (30, 4, Vec::from_iter(0..30)),
        (12_000, 40, vec![7, usize::MAX, 0]),
        (12_000, 3000, vec![0, 2]),
    ] {
        let cells = below(2 * rows, categories)
            .into_iter()
            .map(|value| (value > 0).then_some(value));
        let table = Array2::from_shape_vec((rows, 2), cells.collect())?;
        let folds = Vec::from_iter(below(rows, names.len()).into_iter().map(|at| names[at]));
        let classes = Array1::from_iter(below(rows, 3).into_iter().map(|class| class as f64));
        let spread = Array1::from_iter((0..rows).map(|row| (row as f64).tan()));
        for (start, targets) in [
            (TargetEncoder::<usize>::continuous(), spread),
            (TargetEncoder::multiclass(3), classes),
        ] {
            let (_, encoded) = start
                .clone()
                .fit_transform_folds::<f64>(&table, &targets, &folds)?;
            for &name in &names {
                let (own, others): (Vec<_>, Vec<_>) =
                    (0..rows).partition(|&row| folds[row] == name);
                let axis = Axis(0);
                let encoder = start
                    .clone()
                    .fit(table.select(axis, &others), targets.select(axis, &others))?;
                assert_eq!(
                    encoded.select(axis, &own),
                    encoder.transform::<f64>(table.select(axis, &own))?
                );
            }
        }
    }
    Ok(())
}
