use std::collections::BTreeMap;

use batchwise_encoding::FeatureHasher;

use crate::{Outcome, message, on_threads};

#[test]
fn maps_pairs_and_tokens_agree() -> Outcome {
    let hasher = FeatureHasher::new(1 << 20);
    let tokens = hasher.transform::<f32>([["city=Oslo", "wet", "wet"]])?;
    assert_eq!(
        hasher.transform(&[BTreeMap::from([("city=Oslo", 1), ("wet", 2), ("dry", 0)])])?,
        tokens
    );
    assert_eq!(
        hasher.transform::<f32>([[("city", "Oslo")]])?,
        hasher.transform([["city=Oslo"]])?
    );
    assert_eq!(
        hasher.transform::<f32>(Vec::<Vec<&str>>::new())?.shape(),
        (0, 1 << 20)
    );
    Ok(())
}

#[test]
fn many_rows_hash_as_they_do_one_by_one_on_any_threads() {
    let rows = Vec::from_iter(
        (0..2000).map(|row| Vec::from_iter((0..row % 23).map(|word| (row * word).to_string()))),
    );
    let run = || FeatureHasher::new(100).transform::<f32>(&rows).unwrap();
    let all = on_threads(4, run);
    assert_eq!(on_threads(1, run), all);
    for (row, found) in rows.iter().zip(all.rows()) {
        assert_eq!(
            FeatureHasher::new(100)
                .transform::<f32>([row])
                .unwrap()
                .rows()
                .next(),
            Some(found)
        );
    }
}

#[test]
fn bad_widths_and_values_are_errors() {
    for width in [0, 1 << 31] {
        assert!(
            message(FeatureHasher::new(width).transform::<f32>([["a"]])).contains("n_features")
        );
    }
    for value in [f64::NAN, 1e300] {
        assert!(
            message(FeatureHasher::new(8).transform::<f32>([[("a", 1.0)], [("b", value)]]))
                .starts_with("row 1")
        );
    }
}
