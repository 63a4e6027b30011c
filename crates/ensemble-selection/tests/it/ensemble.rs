use crate::fixtures::*;

fn weighted(weights: &[f64]) -> Ensemble {
    let predictions = Array2::<f64>::zeros((weights.len(), 1));
    Ensemble::new(
        &Pool::regression(&predictions, [0]).unwrap(),
        weights,
        Objective::Mae,
    )
    .unwrap()
}

#[test]
fn a_model_without_weight_is_never_read() -> Outcome {
    assert_eq!(
        weighted(&[1.0, 0.0]).predict(&[[3.0], [f64::INFINITY]])?,
        array![3.0]
    );
    Ok(())
}

#[test]
fn weights_may_have_any_scale() {
    assert_eq!(weighted(&[5e-324, 5e-324]), weighted(&[1e90, 1e90]));
    assert_eq!(weighted(&[1e90, 5e-324]).members(), [0]);
}

#[test]
fn a_mean_of_ones_is_exactly_one() -> Outcome {
    let ensemble = weighted(&[9.0, 18.0, 1.0]);
    assert_eq!(ensemble.predict(&[[1.0f64]; 3])?, array![1.0]);
    assert_eq!(ensemble.predict(&[[1.0f32]; 3])?, array![1.0]);
    Ok(())
}

#[test]
fn bad_predictions_are_errors_that_leave_the_buffer() -> Outcome {
    let ensemble = weighted(&[1.0, 0.0, 1.0]);
    assert_fails(
        ensemble.predict(&[[1.0]; 2]),
        "2 models' predictions (as in the pool) were given, but 3",
    );
    assert_fails(
        ensemble.predict_members(&[[1.0]; 3]),
        "(one a member) were given, but 2",
    );
    assert_fails(
        ensemble.predict(&Array3::<f32>::zeros((3, 1, 1))),
        "needs [rows]",
    );
    assert!(ensemble.predict(&Array2::<f32>::zeros((3, 0)))?.is_empty());
    let mut out = Vec::new();
    ensemble.predict_members_into(&[[1.0, 2.0], [3.0, 6.0]], &mut out)?;
    assert_fails(
        ensemble.predict_members_into(&[[1.0], [f64::NAN]], &mut out),
        "model 2 gives NaN in row 0",
    );
    assert_eq!(out, [2.0, 4.0]);
    Ok(())
}

#[test]
fn the_report_agrees_with_the_predictions() -> Outcome {
    for task in TASKS {
        let data = Data::<f32>::new(task, 8, 90, 3).weighted();
        let pool = data.pool();
        for objective in objectives(task) {
            let ensemble = GreedySelector::new()
                .rounds(15)
                .select(&pool, objective.clone())?;
            let mut blended = data.clone();
            blended.predictions = ensemble.predict(&data.predictions)?.insert_axis(Axis(0));
            assert_eq!(
                blended.pool().scores(objective.clone())?,
                [ensemble.score()]
            );

            let (best, single) = ensemble.best_single();
            assert_eq!(single, pool.scores(objective.clone())?[best]);
            assert_close(&[single], &ensemble.history()[..1], 1e-12);
            assert_eq!(ensemble.gain(), (ensemble.score() - single).abs());
            for (size, &score) in (1..).zip(ensemble.scores_by_size()) {
                let smaller = ensemble.truncate(size)?;
                assert_eq!((smaller.members().len(), smaller.score()), (size, score));
                assert_close(
                    &[smaller.evaluate(&pool, objective.clone())?],
                    &[score],
                    1e-6,
                );
            }
            assert_eq!(ensemble.truncate(usize::MAX)?, ensemble);
            assert_fails(ensemble.truncate(0), "number of members is 0");
        }
    }
    Ok(())
}

#[test]
fn another_pool_must_hold_the_same_models() -> Outcome {
    let named = |names| {
        Pool::builder()
            .names(names)
            .regression(&[[1.0], [2.0]], [0])
    };
    let ensemble = Ensemble::new(&named(["a", "b"])?, &[1.0, 0.0], Objective::Mae)?;
    assert_fails(
        ensemble.evaluate(&named(["b", "a"])?, Objective::Mae),
        "in the same order",
    );
    assert_fails(
        ensemble.evaluate(&Pool::regression(&[[1.0]], [0])?, Objective::Mae),
        "1 models",
    );
    assert_fails(
        ensemble.evaluate(
            &Pool::binary(Logits(&[[1.0], [2.0]]), [0])?,
            Objective::Brier,
        ),
        "same task",
    );
    Ok(())
}

#[test]
fn cross_validation_sees_through_overfitting() -> Outcome {
    // Two hundred guessers: selection finds some that look good, and none is.
    let mut data = Data::<f32>::new(Task::Binary, 200, 120, 1);
    batchwise_tensor_core::Seed::new(1)
        .rng()
        .shuffle(&mut data.targets);
    let (pool, greedy) = (data.pool(), GreedySelector::new().rounds(20));
    let honest = greedy.cross_validate(&pool, Objective::Accuracy, 5, 0)?;
    assert!(greedy.select(&pool, Objective::Accuracy)?.score() > honest.score + 0.08);
    assert!((0.35..0.62).contains(&honest.score), "{honest:?}");
    for folds in [0, 1, 121] {
        assert_fails(
            greedy.cross_validate(&pool, Objective::Accuracy, folds, 0),
            "from 2 to the number of rows",
        );
    }
    Ok(())
}

#[test]
fn cross_validation_puts_each_row_back_in_its_place() -> Outcome {
    // Every fold selects every model, so the folds together are the whole ensemble.
    let data = Data::<f64>::new(Task::Multiclass(3), 4, 50, 1).weighted();
    let (pool, all) = (data.pool(), BestPerformanceSelector::proportion(1.0));
    let folded = all.cross_validate(&pool, Objective::LogLoss, 7, 3)?;
    assert_eq!(
        (folded.score, folded.members),
        (all.select(&pool, Objective::LogLoss)?.score(), 4.0)
    );
    assert!(folded.best_single > folded.score);
    Ok(())
}

#[test]
fn public_types_cross_threads() {
    fn check<T: Send + Sync + Clone + std::fmt::Debug>() {}
    check::<(
        Pool<'_>,
        Ensemble,
        Objective,
        GreedySelector<'_>,
        AutoSelector,
        Planner,
    )>();
}
