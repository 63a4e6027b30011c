use batchwise_encoding::ndarray::array;
use batchwise_encoding::prelude::*;
use batchwise_encoding::{Error, TargetFit};
use proptest::prelude::*;

use crate::{Outcome, message, on_threads};

#[test]
fn means_shrink_towards_the_overall_one() -> Outcome {
    let encoder = TargetEncoder::<char>::continuous()
        .smooth(1.0)
        .fit(['a', 'a', 'b', 'b'], [1, 3, 5, 7])?;
    let error =
        encoder.transform::<f64>(['a', 'b', 'z'])? - array![[8.0 / 3.0], [16.0 / 3.0], [4.0]];
    assert!(error.iter().all(|error| error.abs() < 1e-12), "{error}");
    Ok(())
}

#[test]
fn no_row_sees_its_own_target() -> Outcome {
    let encode = |targets: [f64; 4]| {
        TargetEncoder::<char>::continuous().fit_transform::<f64>(['a', 'a', 'b', 'b'], targets, 7)
    };
    let (targets, before) = ([1.0, 3.0, 5.0, 7.0], encode([1.0, 3.0, 5.0, 7.0])?.1);
    for row in 0..4 {
        let mut changed = targets;
        changed[row] = 1e9;
        let after = encode(changed)?.1;
        assert_eq!(after[[row, 0]], before[[row, 0]]);
        assert_ne!(after[[row ^ 1, 0]], before[[row ^ 1, 0]]);
    }
    Ok(())
}

#[test]
fn targets_far_from_zero_keep_their_spread() -> Outcome {
    let encode = |offset: f64| {
        let targets = [0.25, 1.5, 3.0, 2.0, 5.5, 4.75].map(|target| target + offset);
        TargetEncoder::<u8>::continuous()
            .fit([0, 0, 0, 1, 1, 1], targets)?
            .transform::<f64>([0, 1])
            .map(|means| means - offset)
    };
    for offset in [1e9, -1e11] {
        assert!(
            (encode(offset)? - encode(0.0)?)
                .iter()
                .all(|error| error.abs() < offset.abs() * 1e-15)
        );
    }
    let cancelling = TargetEncoder::<u8>::continuous().fit([0; 3], [1e20, 3.0, -1e20])?;
    assert_eq!(cancelling.target_mean(), [1.0]);
    Ok(())
}

#[test]
fn bad_targets_and_options_are_errors_that_change_nothing() -> Outcome {
    let mut fit = TargetEncoder::<u8>::multiclass(3);
    fit.update([1, 2], [0, 2])?;
    let before = fit.clone().finish()?;
    assert_eq!(
        message(fit.update([1, 9], [0, 3])),
        "row 1: 3 is not a class in 0..3"
    );
    assert!(
        fit.update([9], [0.5]).is_err()
            && fit.update([9], [0, 1]).is_err()
            && fit.update(array![[9, 9]], [0]).is_err()
    );
    assert!(fit.merge(&TargetEncoder::binary()).is_err());
    assert_eq!(fit.finish()?, before);

    let fit = TargetEncoder::<u8>::continuous;
    assert!(message(fit().fit([1, 1], [0.0, f64::NAN])).starts_with("row 1: NaN"));
    assert!(message(fit().smooth(-1.0).fit([1], [0.0])).contains("not negative"));
    assert!(message(fit().fit_transform::<f32>([1], [0.0], 7)).contains("two folds"));
    assert_eq!(fit().finish(), Err(Error::Empty));
    assert!(message(fit().fit([1], [1e60])?.transform::<f32>([1])).contains("too large for f32"));
    assert!(fit().fit_transform::<f32>([1, 1], [1e60; 2], 7).is_err());
    assert!(
        fit().merge(&fit().smooth(1.0)).is_err()
            && fit().merge(&fit().feature_names(["a"])).is_err()
    );
    assert!(
        TargetEncoder::<u8>::multiclass(1 << 40)
            .fit([1], [0])
            .is_err()
    );
    Ok(())
}

#[test]
fn a_large_fit_is_the_same_on_any_threads() {
    let columns =
        [7, 1001, 3].map(|categories| Vec::from_iter((0..10_000).map(|row| row % categories)));
    let targets = Vec::from_iter((0..10_000).map(|row| f64::from(row).sin()));
    let run = || {
        TargetEncoder::<i32>::continuous()
            .fit_transform::<f64>(ByColumn(&columns), &targets, 1)
            .unwrap()
    };
    assert_eq!(on_threads(1, run), on_threads(4, run));
}

proptest! {
    #[test]
    fn any_order_and_split_gives_the_same_encoder_to_the_bit(
        rows in prop::collection::vec((prop::option::of(0..4u8), -1.0..1.0f64, -70..70i32), 1..40), size in 1..9usize,
    ) {
        let categories = Vec::from_iter(rows.iter().map(|row| row.0));
        let spread = Vec::from_iter(rows.iter().map(|row| row.1 * 10f64.powi(row.2)));
        let classes = Vec::from_iter(rows.iter().map(|row| f64::from(row.2.rem_euclid(3))));
        for (start, targets) in [(TargetEncoder::<u8>::continuous(), spread), (TargetEncoder::multiclass(3), classes)] {
            let mut ranks = [start.clone(), start.clone()];
            for (number, (categories, targets)) in categories.chunks(size).zip(targets.chunks(size)).rev().enumerate() {
                ranks[number % 2].update(categories, targets).unwrap();
            }
            let mut merged = start.clone();
            merged.merge(&serde_json::from_value::<TargetFit<u8>>(serde_json::to_value(&ranks[1]).unwrap()).unwrap()).unwrap();
            merged.merge(&postcard::from_bytes(&postcard::to_stdvec(&ranks[0]).unwrap()).unwrap()).unwrap();
            let whole = start.fit(&categories, &targets).unwrap();
            assert_eq!(merged.finish().unwrap(), whole);
            if let [mean] = whole.target_mean() {
                let scale: f64 = targets.iter().map(|target| target.abs()).sum();
                assert!((mean * targets.len() as f64 - targets.iter().sum::<f64>()).abs() <= scale * 1e-14);
            }
        }
    }
}
