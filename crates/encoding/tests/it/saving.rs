use std::fmt::Debug;

use batchwise_encoding::TargetFit;
use batchwise_encoding::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Outcome, message};

/// `value` is saved as `text`, loads from it, and refuses each of the `damage`s.
fn check<T: Serialize + DeserializeOwned + Debug>(
    value: T,
    text: &str,
    damage: &[(&str, &str, &str)],
) {
    let binary: T = postcard::from_bytes(&postcard::to_stdvec(&value).unwrap()).unwrap();
    for value in [value, binary, serde_json::from_str(text).unwrap()] {
        assert_eq!(serde_json::to_string(&value).unwrap(), text);
    }
    for (from, to, expected) in
        damage
            .iter()
            .chain(&[(r#""version":1"#, r#""version":2"#, "upgrade")])
    {
        let error = message(serde_json::from_str::<T>(&text.replacen(from, to, 1)));
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn saved_encoders_are_readable_stable_and_checked() -> Outcome {
    let data = [Some("b"), Some("å"), Some("b"), None, None];
    check(
        LabelEncoder::<String>::fit(["b", "a"])?,
        r#"{"version":1,"classes":["a","b"]}"#,
        &[("\"a\"", "\"b\"", "twice")],
    );
    check(
        MultiLabelBinarizer::<u8>::fit([[2, 1]])?.ignore_unknown(),
        r#"{"version":1,"labels":{"version":1,"classes":[1,2]},"ignore_unknown":true}"#,
        &[],
    );
    check(
        OrdinalEncoder::<String>::builder()
            .min_frequency(2)
            .handle_unknown(Unknown::Code(-1))
            .fit(data)?,
        r#"{"version":1,"columns":[{"name":"x0","categories":["b"],"infrequent":["å"],"missing":"category"}],"unknown":{"code":-1},"missing_code":null}"#,
        &[
            ("-1", "2", "taken"),
            ("å", "b", "twice"),
            ("missing_code", "dropped", "unknown field"),
        ],
    );
    check(
        OneHotEncoder::<String>::builder()
            .drop(Dropped::First)
            .fit(data)?,
        r#"{"version":1,"columns":[{"name":"x0","categories":["b","å"],"infrequent":[],"missing":"category"}],"unknown":"error","dropped":"first"}"#,
        &[("error", "ignore", "dropped category")],
    );
    check(
        TargetEncoder::<u8>::binary()
            .smooth(0.0)
            .fit([7, 7, 8, 8], [0, 1, 1, 1])?,
        r#"{"version":1,"target":"binary","columns":[{"name":"x0","categories":[7,8],"infrequent":[],"missing":"unknown"}],"encodings":[["0.5","1.0"]],"target_mean":["0.75"]}"#,
        &[
            ("\"0.5\",", "", "number of encodings"),
            ("0.75", "NaN", "not finite"),
        ],
    );
    Ok(())
}

#[test]
fn a_loaded_encoder_gives_the_same_columns() -> Outcome {
    let encoder = OneHotEncoder::<u8>::builder()
        .drop(Dropped::IfBinary)
        .fit(ByRow(&[[1, 1], [2, 2], [2, 3]]))?;
    let loaded: OneHotEncoder<u8> = serde_json::from_str(&serde_json::to_string(&encoder)?)?;
    assert_eq!(
        loaded.transform::<u8>(ByRow(&[[2, 3]]))?.as_slice(),
        Some(&[1, 0, 0, 1][..])
    );
    assert_eq!(loaded, encoder);
    Ok(())
}

#[test]
fn saved_partial_fits_are_stable_and_checked() -> Outcome {
    let mut vocabulary = Vocabulary::<String>::new();
    vocabulary.update([Some("b"), Some("a"), Some("b"), None])?;
    check(
        vocabulary,
        r#"{"version":1,"rows":4,"columns":[{"categories":["b","a"],"counts":[2,1],"missing":1}]}"#,
        &[
            ("[2,1]", "[3]", "number of counts"),
            ("[2,1]", "[3,0]", "count of 0"),
            ("[2,1]", "[2,18446744073709551615]", "add up"),
        ],
    );
    let mut fit: TargetFit<u8> = TargetEncoder::continuous();
    fit.update([7], [-3.0])?;
    check(
        fit,
        concat!(
            r#"{"version":1,"options":{"target":"continuous","smooth":null,"names":null},"#,
            r#""vocabulary":{"version":1,"rows":1,"columns":[{"categories":[7],"counts":[1],"missing":0}]},"#,
            r#""totals":[{"rows":[0,1],"hits":[],"sums":[[[-128,[[0,0],[0,0],[0,0]]],[-128,[[0,0],[0,0],[0,0]]]],"#,
            r#"[[0,[[-1,18446744073709551613],[0,0],[0,0]]],[0,[[0,9],[0,0],[0,0]]]]]}]}"#,
        ),
        &[
            ("continuous", "binary", "do not match"),
            ("[0,1]", "[0,2]", "do not match"),
        ],
    );
    Ok(())
}
