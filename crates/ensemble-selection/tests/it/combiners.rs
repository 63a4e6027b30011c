use crate::fixtures::*;

#[test]
fn regression_combiners_match_their_formulas() -> Outcome {
    let predictions = array![
        [1.0, 4.0],
        [16.0, 0.0],
        [4.0, 9.0],
        [f64::MIN_POSITIVE, 99.0]
    ];
    let pool = Pool::regression(&predictions, [0, 0])?;
    let ensemble = Ensemble::new(&pool, &[2.0, 1.0, 1.0, 0.0], Objective::Mae)?;
    for (combiner, expected) in [
        (Combiner::Mean, [5.5, 4.25]),
        (Combiner::GeometricMean, [f64::sqrt(8.0), 0.0]),
        (Combiner::Median, [2.5, 4.0]),
        (Combiner::Min, [1.0, 0.0]),
        (Combiner::Max, [16.0, 9.0]),
    ] {
        let ensemble = ensemble.with_combiner(combiner)?;
        assert_close(&ensemble.predict(&predictions)?.to_vec(), &expected, 1e-14);
        assert_close(
            &[ensemble.evaluate(&pool, Objective::Mae)?],
            &[expected[0].midpoint(expected[1])],
            1e-14,
        );
    }
    assert_fails(
        ensemble.with_combiner(Combiner::Vote),
        "a vote needs classifiers",
    );
    let geometric = ensemble.with_combiner(Combiner::GeometricMean)?;
    assert_fails(
        geometric.predict(&-&predictions),
        "model 0 gives -1.0 in row 0",
    );
    Ok(())
}

#[test]
fn equal_weights_give_the_ordinary_median() -> Outcome {
    for models in 1..40 {
        let predictions = Array2::from_shape_fn((models, 1), |(model, _)| (models - model) as f32);
        let ensemble = Ensemble::new(
            &Pool::regression(&predictions, [0])?,
            &vec![1.0; models],
            Objective::Mae,
        )?;
        assert_eq!(
            ensemble
                .with_combiner(Combiner::Median)?
                .predict(&predictions)?[0],
            (models + 1) as f32 / 2.0
        );
    }
    Ok(())
}

#[test]
fn classifiers_combine_to_probabilities() -> Outcome {
    let predictions = array![[[0.8, 0.2]], [[0.2, 0.8]], [[0.5, 0.5]]];
    let positive = predictions.index_axis(Axis(2), 1);
    let weights = [1.0, 4.0, 1.0];
    let both = Ensemble::new(
        &Pool::multiclass(Probabilities(&predictions), [0])?,
        &weights,
        Objective::Brier,
    )?;
    let one = Ensemble::new(
        &Pool::binary(Probabilities(positive), [0])?,
        &weights,
        Objective::Brier,
    )?;
    for (combiner, of_both, of_one) in [
        (Combiner::Mean, 0.65, 0.65),
        (Combiner::GeometricMean, 2.0 / 3.0, 2.0 / 3.0),
        (Combiner::Median, 0.8, 0.8),
        (Combiner::Min, 0.5, 0.2),
        (Combiner::Max, 0.5, 0.8),
        (Combiner::Vote, 1.0 / 3.0, 1.0 / 3.0),
        (Combiner::WeightedVote, 2.0 / 3.0, 2.0 / 3.0),
    ] {
        let row = both.with_combiner(combiner)?.predict(&predictions)?;
        assert_close(&row.row(0).to_vec(), &[1.0 - of_both, of_both], 1e-14);
        assert_close(
            &one.with_combiner(combiner)?.predict(positive)?.to_vec(),
            &[of_one],
            1e-14,
        );
    }
    let opposed = array![[[1.0, 0.0]], [[0.0, 1.0]], [[0.0, 1.0]]];
    assert_eq!(
        both.with_combiner(Combiner::Min)?.predict(&opposed)?,
        array![[0.5, 0.5]]
    );
    Ok(())
}
