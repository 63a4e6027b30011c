use std::ops::ControlFlow;

use crate::fixtures::*;

#[test]
fn identical_models_give_the_first_all_the_weight() -> Outcome {
    for task in TASKS {
        let mut data = Data::<f32>::new(task, 1, 50, 1);
        data.predictions = data.predictions.select(Axis(0), &[0, 0, 0]);
        for objective in objectives(task) {
            assert_eq!(
                GreedySelector::new()
                    .select(&data.pool(), objective.clone())?
                    .weights(),
                [1.0, 0.0, 0.0]
            );
            assert_eq!(
                AutoSelector::new()
                    .select(&data.pool(), objective)?
                    .weights(),
                [1.0, 0.0, 0.0]
            );
        }
        assert_eq!(
            StackingSelector::new()
                .select(&data.pool(), smooth(task))?
                .weights(),
            [1.0, 0.0, 0.0]
        );
    }
    Ok(())
}

fn picks(selector: GreedySelector<'_>, pool: &Pool<'_>, objective: Objective) -> Vec<usize> {
    let (sender, receiver) = std::sync::mpsc::channel();
    let record = move |model| {
        sender
            .send(model)
            .map_or(ControlFlow::Break(()), ControlFlow::Continue)
    };
    selector
        .on_round(move |round| record(round.model))
        .select(pool, objective)
        .unwrap();
    receiver.try_iter().collect()
}

#[test]
fn a_tie_goes_to_a_member_before_a_lower_index() -> Outcome {
    let pool = Pool::binary(Probabilities(&[[0.45, 0.1], [0.9, 0.1]]), [1, 0])?;
    assert_eq!(
        picks(GreedySelector::new().rounds(3), &pool, Objective::Accuracy),
        [1, 1, 1]
    );

    let pool = Pool::regression(&[[1.0001], [1.0]], [0.0])?;
    assert_eq!(
        picks(GreedySelector::new().rounds(1), &pool, Objective::Mae),
        [1]
    );
    assert_eq!(
        picks(
            GreedySelector::new().rounds(1).tolerance(1e-3),
            &pool,
            Objective::Mae
        ),
        [0]
    );
    Ok(())
}

#[test]
fn the_first_best_prefix_is_kept() -> Outcome {
    let pool = Pool::regression(&[[3.0], [-3.0]], [0.0])?;
    let ensemble = GreedySelector::new()
        .rounds(3)
        .select(&pool, Objective::Mae)?;
    assert_eq!(ensemble.history(), [3.0, 0.0, 1.0]);
    assert_eq!(ensemble.weights(), [0.5, 0.5]);
    Ok(())
}

#[test]
fn row_weights_decide_a_pick() -> Outcome {
    let predictions = array![[0.9, 0.6], [0.5, 0.1]];
    let one_round = GreedySelector::new().rounds(1);
    let pool = Pool::builder()
        .row_weights([9, 1])
        .binary(Probabilities(&predictions), [1, 0])?;
    let ensemble = one_round.select(&pool, Objective::LogLoss)?;
    assert_eq!(ensemble.members(), [0]);
    assert_close(&[ensemble.score()], &[0.186454], 1e-6);
    let unweighted = Pool::binary(Probabilities(&predictions), [1, 0])?;
    assert_eq!(
        one_round.select(&unweighted, Objective::LogLoss)?.members(),
        [1]
    );
    Ok(())
}

#[test]
fn weights_follow_their_rows_through_subsampling() -> Outcome {
    // The same two rows a hundred times. Each class keeps its share, so every sample scores alike.
    let predictions = Array2::from_shape_fn((2, 200), |(model, row)| {
        [[0.9, 0.6], [0.5, 0.1]][model][row % 2]
    });
    let pool = Pool::builder()
        .row_weights([9, 1].repeat(100))
        .binary(Probabilities(&predictions), [1, 0].repeat(100))?;
    for seed in 0..5 {
        let ensemble = GreedySelector::new()
            .rounds(1)
            .subsample(20)
            .seed(seed)
            .select(&pool, Objective::LogLoss)?;
        assert_close(ensemble.history(), &[0.186454], 1e-6);
    }
    let rows = Objective::from_fn("rows", Direction::Maximize, |trial| {
        Ok(trial.targets.len() as f64)
    });
    let ensemble = GreedySelector::new()
        .rounds(1)
        .subsample(20)
        .select(&pool, rows)?;
    assert_eq!((ensemble.history(), ensemble.score()), (&[20.0][..], 200.0));
    Ok(())
}

#[test]
fn the_top_models_start_and_stay() -> Outcome {
    let pool = Pool::regression(&[[9.0], [2.0], [1.0], [3.0]], [0.0])?;
    let selector = GreedySelector::new().start_from_top(3).rounds(2);
    assert_eq!(
        selector.select(&pool, Objective::Mae)?.weights(),
        [0.0, 0.2, 0.6, 0.2]
    );
    assert_eq!(picks(selector, &pool, Objective::Mae), [2, 1, 3, 2, 2]);
    Ok(())
}

#[test]
fn pruning_drops_the_worst_models_first() -> Outcome {
    let pool = Pool::regression(&[[-3.0], [2.0], [1.0]], [0.0])?;
    assert_eq!(
        GreedySelector::new().select(&pool, Objective::Mae)?.score(),
        0.0
    );
    assert_eq!(
        GreedySelector::new()
            .prune(0.7)
            .select(&pool, Objective::Mae)?
            .members(),
        [2]
    );
    assert_eq!(
        picks(
            GreedySelector::new().prune(0.7).rounds(1),
            &pool,
            Objective::Mae
        ),
        [2]
    );
    Ok(())
}

#[test]
fn the_cap_holds_with_every_other_option() -> Outcome {
    let data = Data::<f32>::new(Task::Regression, 20, 200, 1);
    let greedy = GreedySelector::new;
    for selector in [
        greedy(),
        greedy().start_from_top(5),
        greedy().bagging(5, 0.5),
    ] {
        assert!(
            selector
                .select(&data.pool(), Objective::Rmse)?
                .members()
                .len()
                > 3
        );
        assert_eq!(
            selector
                .max_members(3)
                .select(&data.pool(), Objective::Rmse)?
                .members()
                .len(),
            3
        );
    }
    Ok(())
}

#[test]
fn bags_are_seeded_and_averaged() -> Outcome {
    let data = Data::<f64>::new(Task::Binary, 12, 80, 1);
    let bagged = |seed| GreedySelector::new().rounds(1).bagging(8, 0.25).seed(seed);
    let select = |seed| {
        bagged(seed)
            .select(&data.pool(), Objective::LogLoss)
            .unwrap()
    };
    assert_eq!(select(1), select(1));
    assert_ne!(select(1).weights(), select(2).weights());
    let mut expected = [0.0; 12];
    picks(bagged(1), &data.pool(), Objective::LogLoss)
        .into_iter()
        .for_each(|model| expected[model] += 0.125);
    assert_eq!(select(1).weights(), expected);
    assert_eq!(select(1).history().len(), 8);
    assert_close(&select(1).history()[7..], &[select(1).score()], 1e-12);
    Ok(())
}

#[test]
fn the_callback_sees_progress_and_can_stop() -> Outcome {
    let data = Data::<f32>::new(Task::Regression, 6, 30, 1);
    let mut seen = Vec::new();
    GreedySelector::new()
        .rounds(3)
        .bagging(4, 0.5)
        .on_round(|round| {
            seen.push((round.done, round.total));
            if round.done == 5 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })
        .select(&data.pool(), Objective::Rmse)?;
    assert_eq!(seen, [(1, 12), (2, 12), (3, 12), (4, 12), (5, 12)]);
    Ok(())
}

#[test]
fn bad_options_are_refused_at_once() -> Outcome {
    let (pool, greedy) = (Pool::regression(&[[1.0]], [0.0])?, GreedySelector::new);
    for (selector, words) in [
        (greedy().rounds(0), "number of rounds is 0"),
        (greedy().rounds(1 << 50), "from 1 to 10000000"),
        (greedy().bagging(0, 0.5), "number of bags is 0"),
        (greedy().bagging(1 << 20, 0.5), "from 1 to 10000000"),
        (greedy().bagging(2, 0.0), "in a bag is 0"),
        (greedy().prune(f64::NAN), "to keep is NaN"),
        (greedy().max_members(0), "number of members is 0"),
        (greedy().subsample(0), "rows to sample is 0"),
        (greedy().tolerance(-1.0), "tolerance is -1"),
    ] {
        assert_fails(selector.select(&pool, Objective::Mae), words);
    }
    let unbounded = greedy()
        .start_from_top(usize::MAX)
        .max_members(usize::MAX)
        .subsample(usize::MAX);
    assert_eq!(unbounded.select(&pool, Objective::Mae)?.weights(), [1.0]);
    Ok(())
}
