use batchwise_encoding::Collate;
use batchwise_encoding::ndarray::{Array2, array};
use batchwise_encoding::prelude::*;

use crate::Outcome;

#[test]
fn encoders_collate_the_fields_of_samples() -> Outcome {
    let samples = [
        (1u8, "b", vec![0usize, 2], vec!["x"], 2i64),
        (0, "a", vec![], vec!["y", "x"], 0),
    ];
    let labels = LabelEncoder::<String>::fit(["a", "b"])?;
    let tags = MultiLabelBinarizer::<String>::fit([["x", "y"]])?;
    let batch = (
        OneHot::new(2),
        labels,
        MultiHot::new(3),
        tags,
        Cumulative::new(3),
    )
        .collate(samples.iter())?;
    let expected = (
        array![[0.0, 1.0], [1.0, 0.0]],
        array![1, 0],
        array![[1.0, 0.0, 1.0], [0.0; 3]],
        array![[1.0, 0.0], [1.0, 1.0]],
        array![[1.0, 1.0], [0.0, 0.0]],
    );
    assert_eq!(batch, expected);
    assert_eq!(
        FeatureHasher::new(8)
            .collate([vec!["cat"]].iter())?
            .indices(),
        [7]
    );
    Ok(())
}

#[test]
fn encoders_of_tables_take_single_values_rows_and_no_samples() -> Outcome {
    let rows = [["a", "x"], ["b", "y"]];
    let ordinal = OrdinalEncoder::<String>::fit(ByRow(&rows))?;
    assert_eq!(ordinal.collate(rows.iter().rev())?, array![[1, 1], [0, 0]]);
    assert_eq!(
        ordinal.collate([vec![Some("b".to_owned()), Some("x".to_owned())]].iter())?,
        array![[1, 0]]
    );
    assert_eq!(
        ordinal.collate(rows[..0].iter())?,
        Array2::<i64>::zeros((0, 2))
    );
    assert!(ordinal.collate(["a"].iter()).is_err());
    assert_eq!(
        OneHotEncoder::<i64>::fit([5, 6])?.collate([6].iter())?,
        array![[0.0, 1.0]]
    );
    assert_eq!(
        TargetEncoder::<u8>::binary()
            .smooth(0.0)
            .fit([5, 6], [0, 1])?
            .collate([6].iter())?,
        array![[1.0]]
    );
    Ok(())
}
