use batchwise_ensemble_selection::ndarray::{ArrayView, ShapeBuilder};

use crate::fixtures::*;

#[test]
fn every_form_and_layout_gives_one_result() -> Outcome {
    let data = Data::<f32>::new(Task::Multiclass(3), 9, 40, 1);
    let (stacked, targets) = (&data.predictions, &data.targets);
    let mut column_major = ArrayD::zeros(stacked.raw_dim().f());
    column_major.assign(stacked);
    let mut spaced = Array3::from_elem((9, 80, 3), f32::NAN);
    spaced.slice_mut(s![.., ..;-2, ..]).assign(stacked);
    let by_row = stacked
        .view()
        .permuted_axes(vec![1, 0, 2])
        .as_standard_layout()
        .into_owned();
    let views: Vec<_> = stacked.outer_iter().collect();
    let owned: Vec<_> = column_major
        .outer_iter()
        .map(|model| model.to_owned())
        .collect();
    let borrowed: Vec<_> = owned.iter().collect();
    let pools = [
        Pool::multiclass(Probabilities(&column_major), targets)?,
        Pool::multiclass(Probabilities(spaced.slice(s![.., ..;-2, ..])), targets)?,
        Pool::multiclass(
            Probabilities(by_row.view().permuted_axes(vec![1, 0, 2])),
            targets,
        )?,
        Pool::multiclass(Probabilities(&views), targets)?,
        Pool::multiclass(Probabilities(&owned[..]), targets)?,
        Pool::multiclass(Probabilities(&borrowed), targets)?,
    ];
    for objective in objectives(data.task) {
        let greedy = GreedySelector::new().rounds(5);
        let expected = greedy.select(&data.pool(), objective.clone())?;
        for pool in &pools {
            assert_eq!(greedy.select(pool, objective.clone())?, expected);
        }
        assert_eq!(expected.predict(&column_major)?, expected.predict(&views)?);
    }
    Ok(())
}

/// These pools are too large for a whole working copy, so some rows are read again each round.
#[test]
fn columns_of_a_table_give_the_result_of_rows() -> Outcome {
    let rows = Data::<f32>::new(Task::Binary, 9, 120_000, 1);
    let mut columns = rows.clone();
    columns.predictions = ArrayD::zeros(rows.predictions.raw_dim().f());
    columns.predictions.assign(&rows.predictions);
    let greedy = GreedySelector::new().rounds(3);
    for objective in [Objective::LogLoss, Objective::Accuracy] {
        let ensemble = greedy.select(&columns.pool(), objective.clone())?;
        assert_eq!(ensemble, greedy.select(&rows.pool(), objective)?);
        let is_final = |score: &f64| (score - ensemble.score()).abs() < 1e-7;
        assert!(ensemble.history().iter().any(is_final), "{ensemble:?}");
        let members = ensemble.members();
        assert_eq!(
            ensemble.predict(&columns.predictions)?,
            ensemble.predict_members(&rows.predictions.select(Axis(0), members))?
        );
    }
    let sampled = greedy.subsample(500).prune(0.7);
    assert_eq!(
        sampled.select(&columns.pool(), Objective::RocAuc)?,
        sampled.select(&rows.pool(), Objective::RocAuc)?
    );
    columns.predictions[[7, 100_001]] = 2.0;
    assert_fails(columns.try_pool(), "model 7 gives 2.0 in row 100001");
    Ok(())
}

#[test]
fn logits_are_blended_as_probabilities() -> Outcome {
    for task in [Task::Binary, Task::Multiclass(4)] {
        let data = Data::<f64>::new(task, 6, 40, 1);
        let logit = |p: f64| {
            if task == Task::Binary {
                (p / (1.0 - p)).ln()
            } else {
                p.ln() + 900.0
            }
        };
        let logits = data.predictions.mapv(logit);
        let pool = match task {
            Task::Binary => Pool::binary(Logits(&logits), &data.targets)?,
            _ => Pool::multiclass(Logits(&logits), &data.targets)?,
        };
        for objective in objectives(task) {
            let greedy = GreedySelector::new().rounds(8).subsample(31);
            let ours = greedy.select(&pool, objective.clone())?;
            let expected = greedy.select(&data.pool(), objective)?;
            assert_eq!(ours.weights(), expected.weights());
            let (ours, expected) = (ours.predict(&logits)?, expected.predict(&data.predictions)?);
            assert_close(
                ours.as_slice().unwrap(),
                expected.as_slice().unwrap(),
                1e-10,
            );
        }
    }
    Ok(())
}

#[test]
fn an_invalid_model_is_named_or_skipped() -> Outcome {
    let predictions = array![[f32::NAN, 0.9], [0.6, 0.9]];
    let builder = Pool::builder().names(["A", "B"]);
    assert_fails(
        builder.clone().binary(Probabilities(&predictions), [0, 1]),
        r#"model 0 ("A") gives NaN in row 0"#,
    );

    let pool = builder
        .clone()
        .skip_invalid()
        .binary(Probabilities(&predictions), [0, 1])?;
    assert!(pool.scores(Objective::Brier)?[0].is_nan());
    for selector in selectors() {
        let ensemble = selector.select(&pool, Objective::LogLoss)?;
        assert_eq!(
            (ensemble.weights(), ensemble.skipped()),
            (&[0.0, 1.0][..], &[0][..])
        );
        assert!(ensemble.to_string().ends_with("skipped as invalid: A"));
        assert_eq!(ensemble.predict(&predictions)?, array![0.6, 0.9]);
    }
    assert_fails(
        Ensemble::new(&pool, &[1.0, 1.0], Objective::Brier),
        "the pool skipped it",
    );
    assert_fails(
        builder
            .skip_invalid()
            .binary(Probabilities(&[[2.0], [3.0]]), [0]),
        "gives 2.0 in row 0",
    );
    Ok(())
}

#[test]
fn the_first_fault_is_found_in_a_pool_that_threads_check() {
    let mut predictions = Array3::from_elem((3, 50_000, 2), 0.5f32);
    predictions[[2, 5, 0]] = f32::NAN;
    predictions[[1, 49_999, 1]] = -0.5;
    predictions[[1, 30_001, 1]] = 1.5;
    assert_fails(
        Pool::multiclass(Probabilities(&predictions), vec![0; 50_000]),
        "model 1 gives 1.5 in row 30001",
    );
}

#[test]
fn bad_predictions_are_errors() -> Outcome {
    let inf = f64::INFINITY;
    assert_fails(
        Pool::regression(&[[0.0, inf]], [0, 0]),
        "gives inf in row 1",
    );
    assert_fails(Pool::regression(&[[1e200]], [0]), "gives 1e200 in row 0");
    assert_fails(
        Pool::binary(Logits(&[[f64::NAN]]), [0]),
        "a logit must be a number",
    );
    assert_fails(
        Pool::multiclass(Probabilities(&array![[[0.9, 0.9]]]), [0]),
        "must sum to 1",
    );
    assert_fails(
        Pool::multiclass(Logits(&array![[[inf, 0.0]]]), [0]),
        "finite or minus infinity",
    );
    assert_fails(
        Pool::multiclass(Logits(&array![[[-inf, -inf]]]), [0]),
        "one finite logit",
    );
    assert_eq!(
        Pool::multiclass(Logits(&array![[[-inf, 3.0]]]), [1])?.scores(Objective::LogLoss)?,
        [0.0]
    );
    assert_eq!(
        Pool::binary(Logits(&[[-inf, inf]]), [0, 1])?.scores(Objective::LogLoss)?,
        [0.0]
    );
    Ok(())
}

#[test]
fn bad_shapes_targets_and_weights_are_errors() {
    let (flat, cube) = (array![[0.5, 0.5]], array![[[0.5, 0.5]]]);
    assert_fails(
        Pool::regression(&[vec![1.0], vec![1.0, 2.0]], [0]),
        "model 1 has predictions of shape [2], but needs [1]",
    );
    assert_fails(Pool::regression(&[1.0, 2.0], [0, 0]), "needs [rows]");
    assert_fails(Pool::binary(Probabilities(&cube), [0]), "needs [rows]");
    assert_fails(
        Pool::multiclass(Probabilities(&flat), [0, 1]),
        "needs [rows, classes]",
    );
    assert_fails(
        Pool::regression(&Array2::<f32>::zeros((0, 1)), [0]),
        "number of models is 0",
    );
    assert_fails(
        Pool::regression(&Array2::<f32>::zeros((1, 0)), [0; 0]),
        "number of rows is 0",
    );
    assert_fails(
        Pool::regression(&flat, [0]),
        "1 targets (one a row) were given, but 2 are needed",
    );
    assert_fails(
        Pool::regression(&flat, [0.0, f64::NAN]),
        "target at position 1 is NaN",
    );
    assert_fails(
        Pool::binary(Probabilities(&flat), [1, -1]),
        "is -1, but it must be a class from 0 to 1",
    );
    assert_fails(
        Pool::multiclass(Probabilities(&cube), [1_000_000_000_000u64]),
        "is 1000000000000",
    );
    assert_fails(
        Pool::builder().names(["a", "b"]).regression(&flat, [0, 0]),
        "2 names",
    );
    let weighted = |weights: &[f64]| {
        Pool::builder()
            .row_weights(weights)
            .regression(&flat, [0, 0])
    };
    assert_fails(weighted(&[1.0]), "1 row weights");
    assert_fails(weighted(&[1.0, -1.0]), "row weight at position 1 is -1");
    assert_fails(weighted(&[0.0, 0.0]), "every row weight is 0");
}

#[test]
fn sizes_past_the_limits_are_refused_at_once() {
    let one = ArrayView::from(&[0.5f32]);
    let huge = |shape: (usize, usize)| one.broadcast(shape).unwrap();
    assert_fails(
        Pool::regression(huge((1 << 50, 1)), [0]),
        "from 1 to 1000000",
    );
    assert_fails(
        Pool::regression(huge((1, 1 << 50)), [0]),
        "from 1 to 4294967295",
    );
    assert_fails(
        Pool::builder()
            .row_weights(huge((1, 1 << 50)))
            .regression(&[[0.0]], [0]),
        "from 1 to 4294967295",
    );
    assert_fails(
        Diversity::Disagreement.matrix(&Pool::regression(huge((10_001, 1)), [0]).unwrap()),
        "from 1 to 10000",
    );
}
