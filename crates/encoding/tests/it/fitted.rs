use batchwise_encoding::Error;
use batchwise_encoding::ndarray::{Array2, array};
use batchwise_encoding::prelude::*;
use proptest::prelude::*;

use crate::{Outcome, message, on_threads};

#[test]
fn dropping_a_category_while_ignoring_unknowns_is_refused() {
    let builder = OneHotEncoder::<String>::builder()
        .drop(Dropped::First)
        .handle_unknown(Unknown::Ignore);
    assert!(message(builder.fit(["a", "b"])).contains("would be written as the dropped category"));
}

#[test]
fn rows_that_the_encoder_never_writes_do_not_decode() -> Outcome {
    let encoder = OneHotEncoder::<String>::fit(["a", "b"])?;
    assert_eq!(
        message(encoder.inverse_transform(array![[0, 0]])),
        "column \"x0\", row 0: cannot be decoded, since it has 0 values on"
    );
    assert!(message(encoder.inverse_transform(array![[1, 0], [1, 1]])).contains("row 1"));
    let encoder = OrdinalEncoder::<String>::fit(["a", "b"])?;
    for code in [2.0, -1.0, 0.5, f64::NAN] {
        assert!(message(encoder.inverse_transform(array![[code]])).contains("is no code"));
    }
    assert!(
        message(LabelEncoder::<u8>::fit([7])?.inverse_transform([0, -1]))
            .contains("row 1: index -1")
    );
    Ok(())
}

#[test]
fn missing_values_are_kept_apart_from_unknown_ones() -> Outcome {
    let builder = OrdinalEncoder::<i64>::builder()
        .handle_unknown(Unknown::Code(-1))
        .encoded_missing_value(-2);
    let encoder = builder.fit([0, 1])?;
    let codes = encoder.transform::<i8>([None, Some(7)])?;
    assert_eq!(codes, array![[-2], [-1]]);
    assert_eq!(
        encoder.inverse_transform(codes)?,
        array![[Decoded::Missing], [Decoded::Unknown]]
    );

    let encoder = OneHotEncoder::<i64>::builder()
        .handle_unknown(Unknown::Ignore)
        .missing_category()
        .fit([0])?;
    assert_eq!(
        encoder.transform::<u8>([None, Some(7)])?,
        array![[0, 1], [0, 0]]
    );
    assert!(matches!(
        OneHotEncoder::<i64>::fit([0])?.transform::<u8>([None::<i64>]),
        Err(Error::Missing { .. })
    ));
    Ok(())
}

#[test]
fn the_dropped_column_does_not_depend_on_row_order() -> Outcome {
    let builder = OneHotEncoder::<i32>::builder().drop(Dropped::First);
    assert_eq!(builder.fit([1, 2])?, builder.fit([2, 1])?);
    assert_eq!(builder.fit([2, 1])?.feature_names_out(), ["x0_2"]);
    Ok(())
}

#[test]
fn declared_categories_all_get_columns_and_others_are_refused() -> Outcome {
    let builder = OneHotEncoder::<String>::builder().categories([["a", "b", "c"]]);
    assert_eq!(
        builder.fit(["c", "b"])?.transform::<u8>(["c"])?,
        array![[0, 0, 1]]
    );
    assert_eq!(
        builder.fit_vocabulary(Vocabulary::new())?,
        builder.fit(["c", "b"])?
    );
    assert_eq!(
        message(builder.fit(["c", "z"])),
        "column \"x0\", row 1: \"z\" is not a known category"
    );
    assert!(message(builder.fit([Some("c"), None])).contains("row 1: the value is missing"));
    assert_eq!(
        builder
            .clone()
            .min_frequency(2)
            .fit_vocabulary(Vocabulary::new()),
        Err(Error::Empty)
    );
    let mut vocabulary = Vocabulary::new();
    vocabulary.update(["z"])?;
    assert_eq!(
        message(builder.fit_vocabulary(vocabulary)),
        "column \"x0\": \"z\" is not a known category"
    );
    Ok(())
}

#[test]
fn a_missing_value_and_a_string_like_it_have_different_names() -> Outcome {
    let encoder = OneHotEncoder::<String>::fit([None, Some("null"), Some("None")])?;
    assert_eq!(
        encoder.feature_names_out(),
        ["x0_None", "x0_null", "x0_None_"]
    );
    assert_eq!(encoder.transform::<u8>([None::<&str>])?, array![[0, 0, 1]]);
    Ok(())
}

#[test]
fn a_code_that_does_not_fit_is_an_error() -> Outcome {
    let values = Vec::from_iter(0..300);
    let error = message(OrdinalEncoder::<i32>::fit(&values)?.transform::<u8>(&values));
    assert_eq!(
        error,
        "column \"x0\", row 256: 256 has code 256, which does not fit u8"
    );
    assert!(matches!(
        LabelEncoder::<i32>::fit(&values)?.transform::<u8>(&values),
        Err(Error::Narrow { .. })
    ));
    assert_eq!(
        message(OrdinalEncoder::<i32>::builder().fit_transform::<u8>(&values)),
        error
    );
    let negative = OrdinalEncoder::<i32>::builder()
        .handle_unknown(Unknown::Code(-1))
        .fit([0])?;
    assert!(negative.transform::<u64>([5]).is_err());
    Ok(())
}

#[test]
fn the_first_unknown_is_named_by_column_row_and_value() -> Outcome {
    let mut table = Array2::from_elem((50_000, 2), "a");
    let encoder = OrdinalEncoder::<String>::builder()
        .feature_names(["shop", "city"])
        .fit(&table)?;
    (table[[30_001, 0]], table[[30_000, 1]], table[[49_000, 0]]) = ("later", "Bergen", "last");
    assert_eq!(
        message(encoder.transform::<i64>(&table)),
        "column \"city\", row 30000: \"Bergen\" is not a known category"
    );

    let labels = (0..300_000).map(|row| row / 299_999);
    assert_eq!(
        message(LabelEncoder::<i32>::fit([0])?.transform::<i64>(labels)),
        "row 299999: 1 is not a known category"
    );
    let binarizer = MultiLabelBinarizer::<char>::fit([['a', 'b']])?;
    let sets = [vec!['a', 'b'], vec![], vec!['b', 'z']];
    assert_eq!(
        message(binarizer.transform::<u8>(&sets)),
        "row 2: 'z' is not a known category"
    );
    assert_eq!(
        binarizer.ignore_unknown().transform::<u8>(&sets)?,
        array![[1, 1], [0, 0], [0, 1]]
    );
    Ok(())
}

#[test]
fn unknown_values_can_join_the_infrequent_ones() -> Outcome {
    let builder = OrdinalEncoder::<char>::builder()
        .handle_unknown(Unknown::Infrequent)
        .min_frequency(2);
    let encoder = builder.fit(['a', 'a', 'b'])?;
    assert_eq!(
        encoder.transform::<u8>(['z', 'b', 'a'])?,
        array![[1], [1], [0]]
    );
    assert_eq!(
        (
            encoder.columns()[0].infrequent_categories(),
            encoder.columns()[0].codes()
        ),
        (&['b'][..], 2)
    );
    assert!(builder.fit(['a', 'a'])?.transform::<u8>(['z']).is_err());
    Ok(())
}

#[test]
fn bad_options_and_shapes_are_errors() -> Outcome {
    let builder = OrdinalEncoder::<u8>::builder;
    for (builder, expected) in [
        (
            builder().handle_unknown(Unknown::Ignore),
            "use `Unknown::Code`",
        ),
        (
            builder().handle_unknown(Unknown::Code(1)),
            "code 1 is taken",
        ),
        (
            builder()
                .handle_unknown(Unknown::Code(-1))
                .encoded_missing_value(-1),
            "different codes",
        ),
        (
            builder().encoded_missing_value(-1).missing_category(),
            "cannot be used with",
        ),
        (builder().max_categories(0), "at least 1"),
        (builder().min_share(1.5), "[0, 1)"),
        (
            builder().feature_names(["a", "b"]),
            "names is 2, but should be 1",
        ),
        (builder().categories([[1, 2, 1]]), "1 is listed twice"),
        (
            builder().categories([[None, Some(1), Some(2)]]),
            "None must come last",
        ),
        (
            builder().categories([[1], [2]]),
            "lists is 2, but should be 1",
        ),
    ] {
        let error = message(builder.fit([1, 2]));
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(builder().fit([0; 0]), Err(Error::Empty));
    assert_eq!(LabelEncoder::<u8>::fit([0; 0]), Err(Error::Empty));
    assert!(
        message(LabelEncoder::<u8>::fit([Some(1), None])).contains("row 1: the value is missing")
    );
    assert!(message(builder().fit(ByRow(&[vec![1], vec![1, 2]]))).contains("length of row 1 is 2"));
    assert!(
        message(builder().fit(ByColumn(&[vec![1], vec![1, 2]])))
            .contains("length of column 1 is 2")
    );
    assert!(
        message(builder().fit([1])?.transform::<u8>(array![[1, 1]]))
            .contains("columns is 2, but should be 1")
    );
    assert!(message(builder().fit(array![[[1]]])).contains("1 or 2 axes"));
    Ok(())
}

#[test]
fn any_ordered_hashable_type_is_a_category_in_any_form() -> Outcome {
    #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
    enum Size {
        Small,
        Large,
    }
    assert_eq!(
        LabelEncoder::<Size>::fit([&Size::Large, &Size::Small])?.classes(),
        [Size::Small, Size::Large]
    );
    assert_eq!(
        LabelEncoder::<(u8, bool)>::from_classes([(2, true), (1, false)])?
            .transform::<u8>([(1, false)])?,
        array![1]
    );

    let owned = vec!["b".to_owned(), "a".to_owned()];
    let encoder = LabelEncoder::<String>::fit(&owned)?;
    assert_eq!(encoder, LabelEncoder::fit(["a", "b"].iter())?);
    assert_eq!(
        encoder,
        LabelEncoder::fit(owned.iter().map(|label| Some(label.as_str())))?
    );
    assert_eq!(encoder, LabelEncoder::fit(owned)?);
    Ok(())
}

#[test]
fn a_large_fit_is_the_same_on_any_threads() -> Outcome {
    let table = Array2::from_shape_fn((30_000, 2), |(row, column)| {
        row * 7919 % [20_011, 5][column]
    });
    let run = || {
        let encoder = OrdinalEncoder::<usize>::fit(&table).unwrap();
        (encoder.transform::<usize>(&table).unwrap(), encoder)
    };
    let alone = on_threads(1, run);
    assert_eq!(alone.0, table);
    assert_eq!(
        OrdinalEncoder::builder().fit_transform(&table)?,
        (alone.1.clone(), alone.0.clone())
    );
    assert_eq!(on_threads(5, run), alone);
    Ok(())
}

fn tables() -> impl Strategy<Value = Vec<[Option<String>; 2]>> {
    let cell = || prop::option::weighted(0.8, "[ab]{0,2}|[ab]{1}x{20}[ab]{1}");
    prop::collection::vec([cell(), cell()], 1..40)
}

proptest! {
    #[test]
    fn decoding_undoes_encoding_in_any_layout(rows in tables(), dropped in prop::sample::select(&[Dropped::Nothing, Dropped::First, Dropped::IfBinary][..])) {
        let table = Array2::from_shape_fn((rows.len(), 2), |(row, column)| rows[row][column].as_ref());
        let meanings = table.mapv(|value| value.map_or(Decoded::Missing, Decoded::Category));
        let columns = [table.column(0), table.column(1)];

        let ordinal = OrdinalEncoder::<String>::fit(ByRow(&rows)).unwrap();
        let codes = ordinal.transform::<u16>(&table).unwrap();
        assert_eq!(ordinal.transform::<u16>(ByColumn(&columns)).unwrap(), codes);
        assert_eq!(ordinal.transform::<u16>(table.t().as_standard_layout().t()).unwrap(), codes);
        assert_eq!(ordinal.inverse_transform(&codes).unwrap(), meanings);

        let hot = OneHotEncoder::<String>::builder().drop(dropped).fit(ByColumn(&columns)).unwrap();
        let at_once = OneHotEncoder::<String>::builder().drop(dropped).fit_transform::<u8>(&table).unwrap();
        assert_eq!(at_once, (hot.clone(), hot.transform(&table).unwrap()));
        assert_eq!(hot.inverse_transform(hot.transform::<f32>(&table).unwrap()).unwrap(), meanings);
    }

    #[test]
    fn labels_and_sets_decode(sets in prop::collection::vec(prop::collection::btree_set(any::<i8>(), 1..5), 1..9)) {
        let labels: Vec<&i8> = sets.iter().flatten().collect();
        let encoder = LabelEncoder::<i8>::fit(labels.clone()).unwrap();
        assert_eq!(encoder.inverse_transform(encoder.transform::<u8>(labels.clone()).unwrap()).unwrap(), labels);
        let binarizer = MultiLabelBinarizer::from(encoder);
        assert_eq!(binarizer.inverse_transform(binarizer.transform::<bool>(&sets).unwrap()).unwrap(), sets.iter().collect());
    }

    #[test]
    fn chunks_merged_in_any_order_fit_the_same_encoder(rows in tables(), size in 1..9usize) {
        let builder = OneHotEncoder::<String>::builder().min_frequency(2).max_categories(4);
        let mut ranks = [Vocabulary::<String>::new(), Vocabulary::new(), Vocabulary::new()];
        for (number, chunk) in rows.chunks(size).rev().enumerate() {
            ranks[number % 3].update(ByRow(chunk)).unwrap();
        }
        let mut merged = Vocabulary::new();
        for rank in ranks.iter().rev() {
            merged.merge(&serde_json::from_str(&serde_json::to_string(rank).unwrap()).unwrap()).unwrap();
        }
        assert!(merged.update(["one column"]).is_err());
        assert_eq!(merged.rows(), rows.len() as u64);
        assert_eq!(builder.fit_vocabulary(merged).unwrap(), builder.fit(ByRow(&rows)).unwrap());
    }
}

#[test]
fn strings_that_differ_in_one_byte_or_in_length_are_told_apart() -> Outcome {
    let mut labels = std::collections::BTreeSet::new();
    for (len, filler) in (0..20).flat_map(|len| [(len, "\0"), (len, "a")]) {
        labels.insert(filler.repeat(len));
        labels.extend(
            (0..len).map(|at| format!("{}b{}", filler.repeat(at), filler.repeat(len - at - 1))),
        );
    }
    let encoder = LabelEncoder::<String>::fit(labels.iter().rev())?;
    assert!(encoder.classes().iter().eq(&labels));
    assert!(
        encoder
            .transform::<usize>(labels.iter().map(String::as_str))?
            .into_iter()
            .eq(0..labels.len())
    );
    Ok(())
}
