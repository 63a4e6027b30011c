use serde_json::{Value, json};

use crate::fixtures::*;

const GOLDEN: &str = include_str!("../reference/ensemble-v1.json");

#[test]
fn ensembles_round_trip_exactly() -> Outcome {
    for task in TASKS {
        let data = Data::<f64>::new(task, 7, 40, 1);
        for selector in selectors() {
            let whole = selector.select(&data.pool(), smooth(task))?;
            for ensemble in [whole.truncate(2)?, whole.with_combiner(Combiner::Median)?] {
                assert_eq!(
                    serde_json::from_str::<Ensemble>(&serde_json::to_string(&ensemble)?)?,
                    ensemble
                );
                assert_eq!(
                    postcard::from_bytes::<Ensemble>(&postcard::to_stdvec(&ensemble)?)?,
                    ensemble
                );
            }
        }
    }
    Ok(())
}

#[test]
fn version_one_opens_and_is_still_what_is_written() -> Outcome {
    let ensemble: Ensemble = serde_json::from_str(GOLDEN)?;
    assert_eq!(
        ensemble.predict_members(&array![[[1.0, 0.0]], [[0.0, 1.0]]])?,
        array![[0.25, 0.75]]
    );
    assert_eq!(
        (ensemble.score(), ensemble.gain(), ensemble.skipped()),
        (0.875, 0.125, &[1][..])
    );
    assert_eq!(
        serde_json::to_value(&ensemble)?,
        serde_json::from_str::<Value>(GOLDEN)?
    );
    Ok(())
}

#[test]
fn a_damaged_ensemble_does_not_load() -> Outcome {
    for (field, value, words) in [
        ("version", json!(2), "upgrade Batchwise"),
        ("weights", json!(["0.5", "0", "0.75"]), "sum to 1"),
        ("weights", json!(["NaN", "0", "0.75"]), "sum to 1"),
        ("weights", json!(["-0.25", "0", "1.25"]), "at least 0"),
        ("weights", json!([]), "sum to 1"),
        ("heaviest_first", json!([0, 2]), "falling weight"),
        ("heaviest_first", json!([2, 2]), "falling weight"),
        ("heaviest_first", json!([2, 9]), "falling weight"),
        ("scores_by_size", json!([]), "one score a member"),
        ("best_single", json!(3), "one of the models"),
        ("names", json!(["a"]), "one name a model"),
        ("skipped", json!([0]), "no weight"),
        ("skipped", json!([9]), "no weight"),
        ("task", json!({"multiclass": 0}), "at least two classes"),
        ("input", json!("labels"), "probabilities or logits"),
    ] {
        let mut damaged: Value = serde_json::from_str(GOLDEN)?;
        damaged[field] = value;
        assert_fails(serde_json::from_value::<Ensemble>(damaged), words);
    }
    Ok(())
}

#[test]
fn whatever_loads_after_a_changed_byte_is_safe_to_use() -> Outcome {
    let bytes = postcard::to_stdvec(&serde_json::from_str::<Ensemble>(GOLDEN)?)?;
    let mut loaded = 0;
    for at in 0..bytes.len() {
        for byte in [0, 1, 2, 3, 0x7f, 0x80, 0xff] {
            let mut changed = bytes.clone();
            changed[at] = byte;
            let Ok(ensemble) = postcard::from_bytes::<Ensemble>(&changed) else {
                continue;
            };
            loaded += 1;
            assert!(ensemble.truncate(1)?.to_string().contains("1 of 3 models"));
            if let Ok(blended) = ensemble.predict(&Array3::from_elem((3, 1, 2), 0.5)) {
                assert_close(&[blended.sum()], &[1.0], 1e-12);
            }
        }
    }
    assert!(loaded > 0);
    Ok(())
}
