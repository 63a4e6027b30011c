//! Tiny pools of extreme numbers: every call gives an error or a sound ensemble.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::fixtures::*;

const CHANCES: [f64; 7] = [0.0, 1.0, 0.5, 0.3, 1e-300, 1e-30, 1.0 - 1e-16];
const VALUES: [f64; 7] = [0.0, 1.0, -1.0, 1e-300, 1e30, -3e38, 1e90];
const WEIGHTS: [f64; 5] = [0.0, 1.0, 1e-300, 1e90, 0.1];

fn check<F: Float>(task: Task, models: usize, rows: usize, picks: &[usize], weighted: bool) {
    let mut picks = picks.iter().cycle();
    let mut pick = |of: &[f64]| of[picks.next().unwrap() % of.len()];
    let mut data = Data::<F>::new(task, models, rows, 0);
    if let Task::Multiclass(_) = task {
        for mut row in data.predictions.lanes_mut(Axis(2)) {
            let chance = pick(&CHANCES);
            row.fill(F::ZERO);
            (row[0], row[1]) = (F::from_f64(chance), F::from_f64(1.0 - chance));
        }
    } else {
        data.predictions.mapv_inplace(|_| {
            F::from_f64(pick(if task == Task::Binary {
                &CHANCES
            } else {
                &VALUES
            }))
        });
    }
    data.weights = weighted.then(|| (0..rows).map(|_| pick(&WEIGHTS)).collect());
    let Ok(pool) = data.try_pool() else { return };
    for objective in objectives(task) {
        for (index, selector) in selectors().into_iter().enumerate() {
            let ensemble = match selector.select(&pool, objective.clone()) {
                Err(Error::Unsupported { .. }) => continue,
                result => result.unwrap(),
            };
            let scores = [ensemble.history(), ensemble.scores_by_size()].concat();
            let sound = scores
                .iter()
                .all(|score| score.is_finite() && *score >= 0.0);
            assert!(sound, "selector {index}: {ensemble:?}\n{data:?}");
            let saved = serde_json::to_string(&ensemble).unwrap();
            assert_eq!(serde_json::from_str::<Ensemble>(&saved).unwrap(), ensemble);
            assert!(
                ensemble
                    .predict(&data.predictions)
                    .unwrap()
                    .iter()
                    .all(|value| value.to_f64().is_finite())
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn extreme_pools_give_sound_ensembles(
        task in prop::sample::select(&TASKS[..]),
        (models, rows) in (1..5usize, 1..6usize),
        picks in prop::collection::vec(0..35usize, 29),
        weighted: bool,
    ) {
        check::<f32>(task, models, rows, &picks, weighted);
        check::<f64>(task, models, rows, &picks, weighted);
    }
}

#[test]
fn one_model_and_one_row_select_and_no_rows_predict() -> Outcome {
    let predictions = array![[[0.25f32, 0.75]]];
    let pool = Pool::multiclass(Probabilities(&predictions), [1])?;
    let none = predictions.slice(s![.., ..0, ..]);
    for selector in selectors() {
        let ensemble = selector.select(&pool, Objective::LogLoss)?;
        assert_eq!((ensemble.weights(), ensemble.gain()), (&[1.0][..], 0.0));
        for combiner in [Combiner::Mean, Combiner::Median, Combiner::Vote] {
            assert_eq!(
                ensemble.with_combiner(combiner)?.predict(none)?.dim(),
                (0, 2)
            );
        }
    }
    assert!(Pool::multiclass(Probabilities(&predictions), [1_000_000_000_000i64]).is_err());
    Ok(())
}

#[test]
fn a_row_without_weight_changes_no_selection() -> Outcome {
    let predictions = array![
        [0.2, 0.9, 0.6, 0.0],
        [0.1, 0.5, 0.9, 1.0],
        [0.4, 0.7, 0.3, 0.5]
    ];
    let masked = Pool::builder()
        .row_weights([1, 1, 1, 0])
        .binary(Probabilities(&predictions), [0, 1, 1, 1])?;
    let removed = Pool::binary(Probabilities(predictions.slice(s![.., ..3])), [0, 1, 1])?;
    for objective in [
        Objective::LogLoss,
        Objective::Accuracy,
        Objective::RocAuc,
        Objective::Brier,
    ] {
        let [left, right] =
            [&masked, &removed].map(|pool| AutoSelector::new().select(pool, objective.clone()));
        assert_eq!(left?.weights(), right?.weights(), "{objective:?}");
    }
    Ok(())
}
