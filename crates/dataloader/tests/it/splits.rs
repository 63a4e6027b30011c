use batchwise_dataloader::Split;
use proptest::prelude::*;

use crate::{Outcome, message, sorted};

#[test]
fn fractions_mean_the_decimals_that_were_typed() -> Outcome {
    assert_eq!(
        Split::random(100, 1)
            .parts([0.29, 0.57, 0.14])?
            .map(|part| part.len()),
        [29, 57, 14]
    );
    assert_ne!(
        Split::random(100, 1).parts([0.5, 0.5])?,
        Split::random(100, 2).parts([0.5, 0.5])?
    );
    Ok(())
}

#[test]
fn splits_never_change() -> Outcome {
    let keys = [0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4];
    let splits = [
        Split::random(12, 7),
        Split::stratified(keys, 7),
        Split::by_group(keys, 7),
    ];
    let tests = splits.map(|split| split.parts([0.75, 0.25]).unwrap()[1].clone());
    assert_eq!(tests, [[0, 4, 9], [3, 5, 10], [5, 6, 7]]);
    Ok(())
}

#[test]
fn impossible_splits_are_refused() {
    assert!(message(Split::random(10, 1).parts([0.5, 0.4])).contains("add up to 1"));
    assert!(message(Split::random(10, 1).parts([1.5, -0.5])).contains("positive"));
    assert!(message(Split::random(2, 1).parts([0.99, 0.01])).contains("part 1 is empty"));
    assert!(message(Split::by_group([1, 1, 2], 1).folds(3).map(|_| ())).contains("from 2 to 2"));
    assert!(message(Split::random(1 << 50, 1).parts([1.0])).contains("cannot allocate"));
}

proptest! {
    #[test]
    fn every_class_is_shared_to_within_one_sample(labels in prop::collection::vec(0..9u8, 30..200), seed: u64) {
        let fractions = [0.7, 0.2, 0.1];
        let parts = Split::stratified(&labels, seed).parts(fractions).unwrap();
        assert_eq!(sorted(parts.concat()), Vec::from_iter(0..labels.len()));
        for (part, fraction) in parts.iter().zip(fractions) {
            assert!((part.len() as f64 - fraction * labels.len() as f64).abs() < 2.0);
            for class in 0..9 {
                let all = labels.iter().filter(|&&label| label == class).count();
                let here = part.iter().filter(|&&index| labels[index] == class).count();
                assert!((here as f64 - fraction * all as f64).abs() < 1.0);
            }
        }
    }

    #[test]
    fn folds_hold_out_each_sample_once(mut keys in prop::collection::vec(0..20u8, 0..100), count in 2..6usize, seed: u64) {
        keys.extend(0..6);
        let all = Vec::from_iter(0..keys.len());
        let splits = [Split::random(keys.len(), seed), Split::stratified(&keys, seed), Split::by_group(&keys, seed)];
        for (split, grouped) in splits.into_iter().zip([false, false, true]) {
            let folds: Vec<_> = split.folds(count).unwrap().collect();
            assert_eq!(sorted(folds.iter().flat_map(|fold| fold.test.clone()).collect()), all);
            for fold in folds {
                assert_eq!(sorted([&fold.train[..], &fold.test].concat()), all);
                if grouped {
                    assert!(!fold.test.is_empty());
                    assert!(fold.test.iter().all(|&test| fold.train.iter().all(|&train| keys[train] != keys[test])));
                } else {
                    assert!((keys.len() / count..=keys.len().div_ceil(count)).contains(&fold.test.len()));
                }
            }
        }
    }
}
