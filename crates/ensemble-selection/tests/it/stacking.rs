use crate::fixtures::*;

#[test]
fn no_greedy_run_scores_better() -> Outcome {
    for task in TASKS {
        for (models, rows) in [(40, 200), (80, 12)] {
            let data = Data::<f64>::new(task, models, rows, 2).weighted();
            let brier = (task != Task::Regression).then_some(Objective::Brier);
            for objective in [smooth(task)].into_iter().chain(brier) {
                let stacked = StackingSelector::new().select(&data.pool(), objective.clone())?;
                let greedy = GreedySelector::new()
                    .rounds(400)
                    .select(&data.pool(), objective)?;
                assert!(
                    stacked.score() <= greedy.score() + 1e-9,
                    "{stacked}\n{greedy}"
                );
                assert!(stacked.members().len() < models);
                assert!(stacked.history().is_sorted_by(|a, b| a >= b));
            }
        }
    }
    Ok(())
}

#[test]
fn a_row_that_the_best_model_rules_out_is_rescued() -> Outcome {
    // The loss is -(999 ln(1 - w/2) + ln(w/2)) / 1000, which is least at w = 0.002.
    let mut predictions = Array2::from_shape_fn((2, 1000), |(model, _)| [1.0, 0.5][model]);
    predictions[[0, 7]] = 0.0;
    let pool = Pool::binary(Probabilities(&predictions), [1; 1000])?;
    assert_close(
        StackingSelector::new()
            .select(&pool, Objective::LogLoss)?
            .weights(),
        &[0.998, 0.002],
        1e-7,
    );
    Ok(())
}

#[test]
fn a_wild_model_or_a_large_offset_changes_nothing() -> Outcome {
    let mut data = Data::<f64>::new(Task::Regression, 8, 100, 1);
    let select = |data: &Data<f64>| StackingSelector::new().select(&data.pool(), Objective::Rmse);
    let expected = select(&data)?;
    data.predictions += 1e6;
    data.targets
        .iter_mut()
        .for_each(|target| *target += 1_000_000);
    assert_close(select(&data)?.weights(), expected.weights(), 1e-5);
    let wild = data
        .predictions
        .index_axis(Axis(0), 0)
        .mapv(|value| (value - 1e6) * 1e12);
    data.predictions.push(Axis(0), wild.view())?;
    assert!(select(&data)?.score() <= expected.score() + 1e-7);
    Ok(())
}

#[test]
fn other_objectives_are_refused() {
    let data = Data::<f32>::new(Task::Binary, 2, 4, 0);
    assert_fails(
        StackingSelector::new().select(&data.pool(), Objective::Accuracy),
        "StackingSelector needs",
    );
    assert_fails(
        StackingSelector::new().select(&data.pool(), Objective::Rmse),
        "needs a regression pool",
    );
}
