//! Each fast path against the objective's definition, and custom objectives.

use batchwise_ensemble_selection::Trial;
use batchwise_tensor_core::simd::SimdLevel;

use crate::fixtures::*;

/// The definition of a built-in objective, as a closure.
fn plain(objective: &Objective) -> Objective {
    let built_in = objective.clone();
    Objective::from_fn("plain", objective.direction(), move |trial| {
        let width = trial.predictions.ncols();
        let classes = width.max(2);
        let values = trial.predictions.to_slice().unwrap();
        let chance = |row: usize, class: usize| match (width, class) {
            (1, 0) => 1.0 - values[row],
            (1, _) => values[row],
            _ => values[row * width + class],
        };
        let target = |row: usize| trial.targets[row] as usize;
        Ok(match built_in {
            Objective::Rmse => mean(trial, |row| (values[row] - trial.targets[row]).powi(2)).sqrt(),
            Objective::Mae => mean(trial, |row| (values[row] - trial.targets[row]).abs()),
            Objective::LogLoss => mean(trial, |row| -chance(row, target(row)).max(1e-15).ln()),
            Objective::Accuracy => mean(trial, |row| {
                let likelier = |a, b| {
                    if chance(row, b) > chance(row, a) {
                        b
                    } else {
                        a
                    }
                };
                f64::from((0..classes).fold(0, likelier) == target(row))
            }),
            Objective::Brier => mean(trial, |row| {
                let error = |class| (chance(row, class) - f64::from(class == target(row))).powi(2);
                (0..classes).map(error).sum::<f64>() / if classes == 2 { 2.0 } else { 1.0 }
            }),
            _ => {
                let area = |class: usize| {
                    let share = mean(trial, |row| f64::from(target(row) == class));
                    let beats = |a: usize, b: usize| {
                        let (ours, theirs) = (chance(a, class), chance(b, class));
                        f64::from(target(b) != class)
                            * (f64::from(ours > theirs) + f64::from(ours >= theirs))
                    };
                    let wins = |a| {
                        if target(a) == class {
                            mean(trial, |b| beats(a, b))
                        } else {
                            0.0
                        }
                    };
                    mean(trial, wins) / (2.0 * share * (1.0 - share))
                };
                (classes - width..classes).map(area).sum::<f64>() / width as f64
            }
        })
    })
}

fn mean(trial: &Trial<'_>, term: impl Fn(usize) -> f64) -> f64 {
    let (mut sum, mut total) = (0.0, 0.0);
    for row in 0..trial.targets.len() {
        let weight = trial.weights.map_or(1.0, |weights| weights[row]);
        (sum, total) = (sum + weight * term(row), total + weight);
    }
    sum / total
}

fn assert_follows_definition(pool: &Pool<'_>, objective: Objective, rounds: usize) -> Outcome {
    let greedy = GreedySelector::new().rounds(rounds);
    let expected = greedy.select(pool, plain(&objective))?;
    for level in SimdLevel::available() {
        let actual = level.run(|| greedy.select(pool, objective.clone()))?;
        assert_eq!(
            actual.weights(),
            expected.weights(),
            "{objective:?}, {level}"
        );
        assert_close(actual.history(), expected.history(), 1e-6);
        assert_close(actual.scores_by_size(), expected.scores_by_size(), 1e-6);
    }
    Ok(())
}

#[test]
fn fast_paths_pick_what_the_definitions_pick() -> Outcome {
    for task in TASKS {
        for objective in objectives(task) {
            for (models, rows) in [(3, 11), (9, 41), (17, 24)] {
                let narrow = Data::<f32>::new(task, models, rows, rows as u64);
                assert_follows_definition(&narrow.pool(), objective.clone(), 6)?;
                let wide = Data::<f64>::new(task, models, rows, 1).weighted();
                assert_follows_definition(&wide.pool(), objective.clone(), 6)?;
            }
        }
    }
    Ok(())
}

#[test]
fn hard_zeros_and_ties_follow_the_definitions() -> Outcome {
    for task in [Task::Binary, Task::Multiclass(3)] {
        let mut data = Data::<f32>::new(task, 10, 45, 5);
        if task == Task::Binary {
            data.predictions
                .mapv_inplace(|chance| (chance * 2.0).round() / 2.0);
        } else {
            for mut row in data.predictions.lanes_mut(Axis(2)) {
                let highest = row.fold(0.0, |a, &b| b.max(a));
                row.mapv_inplace(|chance| f32::from(chance == highest));
            }
        }
        for objective in objectives(task) {
            assert_follows_definition(&data.pool(), objective, 8)?;
        }
    }
    Ok(())
}

#[test]
fn pools_large_enough_for_threads_follow_the_definitions() -> Outcome {
    let values = Data::<f32>::new(Task::Regression, 70, 7500, 1);
    assert_follows_definition(&values.pool(), Objective::Rmse, 5)?;
    assert_follows_definition(&values.weighted().pool(), Objective::Rmse, 5)?;
    let classes = Data::<f32>::new(Task::Multiclass(4), 18, 4001, 2).weighted();
    assert_follows_definition(&classes.pool(), Objective::Accuracy, 3)?;
    assert_follows_definition(&classes.pool(), Objective::LogLoss, 3)
}

#[test]
fn squared_error_survives_near_identical_models_and_extreme_scales() -> Outcome {
    let (models, rows) = (70, 7500);
    let noise = Data::<f32>::new(Task::Regression, models + 1, rows, 3).predictions;
    for scale in [1.0, 1e-25, 1e25] {
        let predictions = Array2::from_shape_fn((models, rows), |(model, row)| {
            scale
                * (noise[[models, row]]
                    + 1e-5 * noise[[model, row]] * noise[[model, rows - 1 - row]])
        });
        let pool = Pool::regression(&predictions, vec![0.0; rows])?;
        let [fast, exact] = [Objective::Rmse, plain(&Objective::Rmse)].map(|objective| {
            GreedySelector::new()
                .rounds(5)
                .select(&pool, objective)
                .unwrap()
        });
        assert_eq!(fast.weights(), exact.weights(), "at scale {scale}");
    }
    Ok(())
}

#[test]
fn results_do_not_depend_on_the_thread_count() {
    for task in [Task::Regression, Task::Multiclass(3)] {
        let data = Data::<f32>::new(
            task,
            40,
            if task == Task::Regression {
                22_000
            } else {
                2500
            },
            4,
        )
        .weighted();
        for objective in objectives(task) {
            let [one, three] = [1, 3].map(|threads| {
                let threads = rayon::ThreadPoolBuilder::new()
                    .num_threads(threads)
                    .build()
                    .unwrap();
                threads.install(|| {
                    GreedySelector::new()
                        .rounds(3)
                        .select(&data.pool(), objective.clone())
                        .unwrap()
                })
            });
            assert_eq!(one, three);
        }
    }
}

#[test]
fn an_objective_must_fit_the_task() {
    let data = Data::<f32>::new(Task::Regression, 2, 4, 0);
    assert_fails(
        data.pool().scores(Objective::LogLoss),
        "log loss needs a binary or multiclass pool",
    );
    let data = Data::<f32>::new(Task::Binary, 2, 4, 0);
    assert_fails(
        data.pool().scores(Objective::Rmse),
        "RMSE needs a regression pool",
    );
}

#[test]
fn roc_auc_needs_two_classes_and_leaves_out_absent_ones() -> Outcome {
    let predictions = array![[[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]]];
    let scores =
        |targets| Pool::multiclass(Probabilities(&predictions), targets)?.scores(Objective::RocAuc);
    assert_eq!(scores([0, 2])?, [1.0]);
    assert_fails(scores([2, 2]), "at least two classes");
    Ok(())
}

#[test]
fn a_custom_objectives_error_passes_through_and_nan_ranks_last() -> Outcome {
    let pool = Pool::regression(&[[1.0], [2.0], [3.0]], [0.0])?;
    let failing = Objective::from_fn("mine", Direction::Minimize, |_| Err("no luck".into()));
    let error = GreedySelector::new().select(&pool, failing).unwrap_err();
    assert_eq!(
        std::error::Error::source(&error).unwrap().to_string(),
        "no luck"
    );

    let root = Objective::from_fn("root", Direction::Minimize, |trial| {
        Ok((trial.predictions[[0, 0]] - 2.0).sqrt())
    });
    assert_eq!(
        GreedySelector::new().select(&pool, root.clone())?.members(),
        [1]
    );
    assert!(!AutoSelector::new().select(&pool, root)?.score().is_nan());
    let never = Objective::from_fn("never", Direction::Maximize, |_| Ok(f64::NAN));
    assert_fails(
        GreedySelector::new().select(&pool, never),
        "every model's \"never\" is NaN",
    );
    Ok(())
}

#[test]
fn a_custom_objectives_error_names_the_model() -> Outcome {
    let predictions = [[f64::NAN], [1.0], [2.0], [4.0]];
    let pool = Pool::builder()
        .names(["a", "b", "c", "d"])
        .skip_invalid()
        .regression(&predictions, [0.0])?;
    for (refused, words) in [
        (2.0, r#""picky" failed on model 2 ("c"): undefined"#),
        (
            2.5,
            r#""picky" failed on a blend that model 3 ("d") joined: undefined"#,
        ),
    ] {
        let picky = Objective::from_fn("picky", Direction::Minimize, move |trial| {
            match trial.predictions[[0, 0]] {
                value if value == refused => Err("undefined".into()),
                value => Ok(value),
            }
        });
        assert_fails(GreedySelector::new().select(&pool, picky), words);
    }
    Ok(())
}

/// ROC-AUC of class 1 by sorting, for unweighted rows.
fn sorted_area(scores: impl Iterator<Item = f64>, targets: &[f64]) -> f64 {
    let mut sides = [Vec::new(), Vec::new()];
    scores
        .zip(targets)
        .for_each(|(score, &class)| sides[usize::from(class == 1.0)].push(score));
    let [mut negatives, positives] = sides;
    negatives.sort_by(f64::total_cmp);
    let twice =
        |&x: &f64| negatives.partition_point(|&y| y < x) + negatives.partition_point(|&y| y <= x);
    positives.iter().map(twice).sum::<usize>() as f64
        / (2 * negatives.len() * positives.len()) as f64
}

#[test]
fn ruling_out_candidates_by_bounds_keeps_the_picks() -> Outcome {
    let area = Objective::from_fn("area", Direction::Maximize, |trial| {
        Ok(sorted_area(
            trial.predictions.iter().copied(),
            trial.targets,
        ))
    });
    let mut data = Data::<f64>::new(Task::Binary, 30, 700, 1);
    for _ in ["as drawn", "tied"] {
        let [fast, exact] = [Objective::RocAuc, area.clone()].map(|objective| {
            GreedySelector::new()
                .rounds(12)
                .select(&data.pool(), objective)
                .unwrap()
        });
        assert_eq!(fast.weights(), exact.weights());
        assert_close(fast.history(), exact.history(), 1e-12);
        data.predictions
            .mapv_inplace(|chance| (chance * 8.0).round() / 8.0);
    }

    // Fewer than 12 candidates are all scored, and a copy never wins a tie.
    for (task, objective) in [
        (Task::Multiclass(3), Objective::RocAuc),
        (Task::Binary, Objective::LogLoss),
    ] {
        let mut data = Data::<f32>::new(task, 11, 600, 2).weighted();
        let expected = GreedySelector::new()
            .rounds(15)
            .select(&data.pool(), objective.clone())?;
        data.predictions = data
            .predictions
            .select(Axis(0), &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 2, 2]);
        let bounded = GreedySelector::new()
            .rounds(15)
            .select(&data.pool(), objective)?;
        assert_eq!(&bounded.weights()[..11], expected.weights());
    }
    Ok(())
}

#[test]
fn confident_logits_are_told_apart() -> Outcome {
    let targets = [0, 0, 1, 1];
    let logits = array![
        [18.0f32, 20.0, 22.0, 25.0],
        [21.0, 19.0, 24.0, 23.0],
        [-900.0, 40.0, 900.0, f32::INFINITY]
    ];
    let pool = Pool::binary(Logits(&logits), targets)?;
    assert_eq!(pool.scores(Objective::RocAuc)?, [1.0; 3]);
    assert_close(&pool.scores(Objective::LogLoss)?[..2], &[9.5, 10.0], 1e-6);
    assert_eq!(
        Ensemble::new(&pool, &[0.0, 0.0, 1.0], Objective::RocAuc)?.score(),
        1.0
    );

    let of_two = Array3::from_shape_fn((2, 4, 2), |(model, row, class)| {
        logits[[model, row]] * class as f32
    });
    let area = Objective::from_fn("area", Direction::Maximize, |trial| {
        Ok(sorted_area(
            trial
                .predictions
                .column(trial.predictions.ncols() - 1)
                .iter()
                .copied(),
            trial.targets,
        ))
    });
    for pool in [
        Pool::binary(Logits(logits.slice(s![..2, ..])), targets)?,
        Pool::multiclass(Logits(&of_two), targets)?,
    ] {
        for objective in [Objective::RocAuc, area.clone()] {
            let greedy = GreedySelector::new().rounds(3);
            assert_eq!(greedy.select(&pool, objective.clone())?.history(), [1.0; 3]);
            assert_eq!(
                greedy.cross_validate(&pool, objective.clone(), 2, 0)?.score,
                1.0
            );
            let both = Ensemble::new(&pool, &[1.0, 1.0], objective.clone())?;
            assert_eq!((both.score(), both.evaluate(&pool, objective)?), (1.0, 1.0));
        }
        let lacking = |a: f64, b: f64| -((-a).exp().midpoint((-b).exp())).ln();
        let loss = Ensemble::new(&pool, &[1.0, 1.0], Objective::LogLoss)?.score();
        assert_close(
            &[loss],
            &[(lacking(18.0, 21.0) + lacking(20.0, 19.0)) / 4.0],
            1e-6,
        );
    }
    Ok(())
}

#[test]
fn squared_error_survives_a_model_that_starts_well_and_goes_wild() -> Outcome {
    let mut data = Data::<f32>::new(Task::Regression, 70, 7500, 4);
    for (row, &target) in data.targets.iter().enumerate() {
        data.predictions[[5, row]] = if row < 1000 { target as f32 } else { 1e9 };
    }
    let [fast, exact] = [Objective::Rmse, plain(&Objective::Rmse)].map(|objective| {
        GreedySelector::new()
            .rounds(4)
            .select(&data.pool(), objective)
            .unwrap()
    });
    assert_eq!(fast.weights(), exact.weights());
    assert_close(fast.history(), exact.history(), 1e-6);
    Ok(())
}

#[test]
fn distances_that_are_fetched_late_give_the_same_picks() -> Outcome {
    assert_follows_definition(
        &Data::<f64>::new(Task::Regression, 150, 300, 5).pool(),
        Objective::Rmse,
        60,
    )
}
