use crate::fixtures::*;

/// The first `rows` rows to select on, and the rest to test on.
fn split(data: &Data<f32>, rows: usize) -> [Data<f32>; 2] {
    [0..rows, rows..data.targets.len()].map(|range| Data {
        predictions: data
            .predictions
            .slice_axis(Axis(1), range.clone().into())
            .to_owned(),
        targets: data.targets[range].to_vec(),
        ..data.clone()
    })
}

#[test]
fn it_beats_plain_greedy_on_new_rows() -> Outcome {
    let mean_error = Objective::from_fn("mine", Direction::Minimize, |trial| {
        let (rows, weights) = (trial.predictions.iter().zip(trial.targets), trial.weights);
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let errors = rows
            .enumerate()
            .map(|(row, (p, y))| weight(row) * (p - y).abs());
        Ok(errors.sum::<f64>() / (0..trial.targets.len()).map(weight).sum::<f64>())
    });
    for task in [Task::Regression, Task::Binary] {
        let splits: Vec<_> = (0..6)
            .map(|seed| split(&Data::new(task, 20, 1060, seed), 60))
            .collect();
        for objective in objectives(task)
            .into_iter()
            .chain((task == Task::Regression).then(|| mean_error.clone()))
        {
            let mut totals = [0.0; 2];
            for [validation, test] in &splits {
                let selectors: [&dyn Selector; 2] =
                    [&AutoSelector::new(), &GreedySelector::new().rounds(25)];
                for (total, selector) in totals.iter_mut().zip(selectors) {
                    let ensemble = selector.select(&validation.pool(), objective.clone())?;
                    *total += ensemble.evaluate(&test.pool(), objective.clone())?;
                }
            }
            assert!(
                objective
                    .direction()
                    .best_first(totals[0], totals[1])
                    .is_lt(),
                "{objective:?}: {totals:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_model_that_is_clearly_best_is_left_alone() -> Outcome {
    let mut data = Data::<f32>::new(Task::Regression, 10, 500, 1);
    let exact = data.targets.iter().map(|&target| target as f32);
    data.predictions
        .index_axis_mut(Axis(0), 4)
        .iter_mut()
        .zip(exact)
        .for_each(|(value, exact)| *value = exact);
    for objective in objectives(data.task) {
        assert_eq!(
            AutoSelector::new()
                .select(&data.pool(), objective)?
                .members(),
            [4]
        );
    }
    Ok(())
}

#[test]
fn squared_error_does_not_overrule_the_objective() -> Outcome {
    // The timid model is always right. The bold one has the better Brier score.
    let targets: Vec<usize> = (0..2000).map(|row| row % 2).collect();
    let predictions = Array2::from_shape_fn((2, 2000), |(model, row)| match model {
        0 => [0.49, 0.51][targets[row]],
        _ => [0.0, 1.0][(targets[row] + usize::from(row < 200)) % 2],
    });
    let pool = Pool::binary(Probabilities(&predictions), &targets)?;
    for objective in [Objective::Accuracy, Objective::RocAuc] {
        assert_eq!(AutoSelector::new().select(&pool, objective)?.score(), 1.0);
    }
    Ok(())
}

#[test]
fn the_scale_of_values_and_weights_does_not_matter() -> Outcome {
    let data = Data::<f64>::new(Task::Regression, 10, 80, 1).weighted();
    let mut scaled = data.clone();
    scaled.predictions *= 1024.0;
    scaled.targets.iter_mut().for_each(|target| *target *= 1024);
    scaled
        .weights
        .iter_mut()
        .flatten()
        .for_each(|weight| *weight /= 64.0);
    for objective in objectives(data.task) {
        let select = |data: &Data<f64>| AutoSelector::new().select(&data.pool(), objective.clone());
        assert_eq!(select(&data)?.weights(), select(&scaled)?.weights());
    }
    Ok(())
}

#[test]
fn a_bad_model_gets_no_weight_even_on_a_few_rows() -> Outcome {
    let predictions = array![[0.2, 0.9, 0.6], [0.1, 0.5, 0.9], [0.9, 0.2, 0.3]];
    let pool = Pool::binary(Probabilities(&predictions), [0, 1, 1])?;
    for objective in objectives(Task::Binary) {
        assert_eq!(
            AutoSelector::new().select(&pool, objective)?.weights()[2],
            0.0
        );
    }
    Ok(())
}
