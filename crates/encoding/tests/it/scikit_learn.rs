//! Every encoder against the answers that `tests/reference/generate.py` took from scikit-learn.

use std::sync::LazyLock;

use batchwise_encoding::ndarray::Array2;
use batchwise_encoding::prelude::*;
use batchwise_encoding::{Builder, Csr, Float};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::Outcome;

static REFERENCE: LazyLock<Json> =
    LazyLock::new(|| serde_json::from_str(include_str!("../reference/scikit_learn.json")).unwrap());

type Table = Vec<Vec<Option<String>>>;

fn read<T: DeserializeOwned>(json: &Json) -> T {
    T::deserialize(json).unwrap()
}

fn cases(json: &Json) -> &[Json] {
    let cases = json.as_array().unwrap();
    assert!(!cases.is_empty());
    cases
}

fn rows<T: Clone>(matrix: Array2<T>) -> Vec<Vec<T>> {
    matrix.outer_iter().map(|row| row.to_vec()).collect()
}

/// Sets the options that both encoders have, and gives the rows that the case encodes.
fn shared<O>(mut builder: Builder<String, O>, case: &Json) -> (Builder<String, O>, Table) {
    if let Some(rows) = case["min_frequency"].as_u64() {
        builder = builder.min_frequency(rows);
    } else if let Some(share) = case["min_frequency"].as_f64() {
        builder = builder.min_share(share);
    }
    if let Some(most) = case["max_categories"].as_u64() {
        builder = builder.max_categories(most as usize);
    }
    if case["declared"] == true {
        builder = builder.categories(read::<Table>(&REFERENCE["declared"]));
    }
    let mut test: Table = read(&REFERENCE["test"]);
    let unknown = match case["unknown"].as_str().unwrap() {
        "ignore" => Unknown::Ignore,
        "infrequent_if_exist" => Unknown::Infrequent,
        "use_encoded_value" => Unknown::Code(-1),
        _ => (test.pop(), Unknown::Error).1,
    };
    (builder.handle_unknown(unknown), test)
}

#[test]
fn one_hot_columns_names_and_inverses() -> Outcome {
    let train: Table = read(&REFERENCE["train"]);
    for case in cases(&REFERENCE["one_hot"]) {
        let (builder, test) = shared(OneHotEncoder::builder(), case);
        let dropped = read::<Option<Dropped>>(&case["drop"]).unwrap_or_default();
        let fitted = builder.drop(dropped).fit(ByRow(&train));
        if case["hot"].is_null() {
            assert!(
                crate::message(fitted).contains("dropped category"),
                "{case}"
            );
            continue;
        }
        let encoder = fitted?;
        assert_eq!(
            encoder.feature_names_out().join(","),
            case["names"],
            "{case}"
        );
        let (hot, sparse) = (
            encoder.transform::<u8>(ByRow(&test))?,
            encoder.transform_sparse::<u8>(ByRow(&test))?,
        );
        let digits: Vec<String> = hot
            .outer_iter()
            .map(|row| row.iter().map(u8::to_string).collect())
            .collect();
        assert_eq!(digits, read::<Vec<String>>(&case["hot"]), "{case}");
        assert_eq!(sparse.to_dense()?, hot);

        let decoded = encoder.inverse_transform(&hot)?;
        assert_eq!(encoder.inverse_transform_sparse(&sparse)?, decoded);
        let decoded = rows(decoded.mapv(|value| match value {
            Decoded::Category(category) => Some(category.clone()),
            Decoded::Infrequent => Some("infrequent_sklearn".to_owned()),
            Decoded::Missing | Decoded::Unknown => None,
        }));
        if let Some(expected) = read::<Option<Table>>(&case["decoded"]) {
            assert_eq!(
                [0, 3, 5, test.len() - 1].map(|row| decoded[row].clone()),
                expected[..],
                "{case}"
            );
        }
    }
    Ok(())
}

#[test]
fn ordinal_codes() -> Outcome {
    let train: Table = read(&REFERENCE["train"]);
    for case in cases(&REFERENCE["ordinal"]) {
        let (mut builder, test) = shared(OrdinalEncoder::builder(), case);
        if let Some(code) = case["missing"].as_i64() {
            builder = builder.encoded_missing_value(code);
        }
        let (encoder, trained) = builder.fit_transform::<i8>(ByRow(&train))?;
        assert_eq!(
            (&encoder, trained),
            (
                &builder.fit(ByRow(&train))?,
                encoder.transform(ByRow(&train))?
            )
        );
        let codes = encoder.transform::<f64>(ByRow(&test))?;
        assert_eq!(rows(codes), read::<Vec<Vec<f64>>>(&case["codes"]), "{case}");
    }
    Ok(())
}

#[test]
fn target_encodings_plain_and_cross_fitted() -> Outcome {
    let (train, test): (Table, Table) = (read(&REFERENCE["train"]), read(&REFERENCE["test"]));
    for case in cases(&REFERENCE["target"]) {
        let mut fit = match case["kind"].as_str().unwrap() {
            "continuous" => TargetEncoder::<String>::continuous(),
            "binary" => TargetEncoder::binary(),
            _ => TargetEncoder::multiclass(3),
        };
        if let Some(smooth) = case["smooth"].as_f64() {
            fit = fit.smooth(smooth);
        }
        let (targets, folds): (Vec<f64>, Vec<usize>) =
            (read(&case["targets"]), read(&case["folds"]));
        let (encoder, cross_fitted) =
            fit.clone()
                .fit_transform_folds::<f64>(ByRow(&train), &targets, &folds)?;
        assert_eq!(encoder, fit.fit(ByRow(&train), &targets)?);
        assert_eq!(
            encoder.feature_names_out(),
            read::<Vec<String>>(&case["names"])
        );
        for (found, name) in [
            (cross_fitted, "cross_fitted"),
            (encoder.transform(ByRow(&test))?, "encoded"),
        ] {
            let expected: Vec<f64> = read(&case[name]);
            assert_eq!(found.len(), expected.len());
            for (found, expected) in found.iter().zip(expected) {
                assert!(
                    (found - expected).abs() < 1e-9,
                    "{name} {} {}: {found} is not {expected}",
                    case["kind"],
                    case["smooth"]
                );
            }
        }
    }
    Ok(())
}

#[test]
fn labels_and_sets_of_labels() -> Outcome {
    let case = &REFERENCE["labels"];
    let (labels, numbers): (Vec<String>, Vec<i64>) =
        (read(&case["labels"]), read(&case["numbers"]));
    assert_eq!(
        LabelEncoder::<String>::fit(&labels)?
            .transform::<i64>(&labels)?
            .to_vec(),
        read::<Vec<i64>>(&case["codes"])
    );
    assert_eq!(
        LabelEncoder::<i64>::fit(&numbers)?
            .transform::<i64>(&numbers)?
            .to_vec(),
        read::<Vec<i64>>(&case["number_codes"])
    );

    let sets: Vec<Vec<String>> = read(&case["sets"]);
    let binarizer = MultiLabelBinarizer::<String>::fit(&sets)?;
    assert_eq!(binarizer.classes(), read::<Vec<String>>(&case["classes"]));
    assert_eq!(
        rows(binarizer.transform::<u8>(&sets)?),
        read::<Vec<Vec<u8>>>(&case["hot"])
    );
    assert_eq!(
        binarizer.transform_sparse::<u8>(&sets)?.to_dense()?,
        binarizer.transform::<u8>(&sets)?
    );
    Ok(())
}

#[test]
fn hashed_features_to_the_bit() -> Outcome {
    fn check<T: Float>(case: &Json) -> Outcome {
        let hasher = FeatureHasher::new(read(&case["width"])).alternate_sign(read(&case["sign"]));
        let kind = case["kind"].as_str().unwrap();
        let input = &REFERENCE["hashing"][kind];
        let matrix: Csr<T> = match kind {
            "tokens" => hasher.transform(read::<Vec<Vec<String>>>(input))?,
            "numbers" => hasher.transform(read::<Vec<Vec<(String, f64)>>>(input))?,
            _ => hasher.transform(read::<Vec<Vec<(String, String)>>>(input))?,
        };
        assert_eq!(
            matrix.offsets(),
            read::<Vec<usize>>(&case["offsets"]),
            "{case}"
        );
        assert_eq!(
            matrix.indices(),
            read::<Vec<u32>>(&case["indices"]),
            "{case}"
        );
        let expected = case["values"]
            .as_str()
            .unwrap()
            .split(' ')
            .map(|value| value.parse::<f64>().unwrap().to_bits());
        assert!(
            matrix
                .values()
                .iter()
                .map(|value| value.to_f64().to_bits())
                .eq(expected),
            "{case} {matrix:?}"
        );
        Ok(())
    }
    let check = |case: &Json| {
        if case["dtype"] == "float32" {
            check::<f32>(case)
        } else {
            check::<f64>(case)
        }
    };
    cases(&REFERENCE["hashing"]["cases"])
        .iter()
        .try_for_each(check)
}
