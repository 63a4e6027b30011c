use batchwise_ensemble_selection::ndarray::ArrayView1;

use crate::fixtures::*;

#[test]
fn measures_match_their_formulas() -> Outcome {
    // By weight: both right 4, only the first 3, only the second 1, both wrong 2.
    let predictions = array![[0.9, 0.9, 0.1, 0.1], [0.9, 0.1, 0.9, 0.1]];
    let pool = Pool::builder()
        .row_weights([4, 3, 1, 2])
        .binary(Probabilities(&predictions), [1; 4])?;
    for (diversity, expected) in [
        (Diversity::Disagreement, 0.4),
        (Diversity::QStatistic, (8.0 - 3.0) / (8.0 + 3.0)),
        (Diversity::DoubleFault, 0.2),
        (
            Diversity::ErrorCorrelation,
            (8.0 - 3.0) / f64::sqrt(7.0 * 3.0 * 5.0 * 5.0),
        ),
    ] {
        let matrix = diversity.matrix(&pool)?;
        assert_close(&[matrix[[0, 1]], matrix[[1, 0]]], &[expected; 2], 1e-12);
    }

    let pool = Pool::regression(&[[11.0, 22.0, 33.0], [11.0, 23.0, 32.0]], [10, 20, 30])?;
    assert_close(
        &[Diversity::Disagreement.matrix(&pool)?[[0, 1]]],
        &[2.0 / 3.0],
        1e-12,
    );
    assert_close(
        &[Diversity::ErrorCorrelation.matrix(&pool)?[[0, 1]]],
        &[0.5],
        1e-12,
    );
    assert_fails(Diversity::QStatistic.matrix(&pool), "needs classifiers");
    Ok(())
}

#[test]
fn every_pair_of_a_large_pool_matches_a_plain_count() -> Outcome {
    let (models, rows) = (19, 4200);
    let plain = Data::<f32>::new(Task::Multiclass(5), models, rows, 2);
    let highest =
        |row: ArrayView1<f32>| (0..5).fold(0, |a, b| if row[b] > row[a] { b } else { a }) as i64;
    let classes = plain.predictions.map_axis(Axis(2), highest);
    for data in [plain.clone(), plain.weighted()] {
        let weights = data.weights.clone().unwrap_or(vec![1.0; rows]);
        let share = |counts: &dyn Fn(usize) -> bool| {
            let counted = (0..rows).filter(|&row| counts(row)).map(|row| weights[row]);
            counted.sum::<f64>() / weights.iter().sum::<f64>()
        };
        let differ = Diversity::Disagreement.matrix(&data.pool())?;
        let both_wrong = Diversity::DoubleFault.matrix(&data.pool())?;
        for (a, b) in (0..models).map(|a| (a, a * 7 % models)) {
            let wrong = |model, row| classes[[model, row]] != data.targets[row];
            assert_eq!(
                differ[[a, b]],
                share(&|row| classes[[a, row]] != classes[[b, row]])
            );
            assert_eq!(
                both_wrong[[a, b]],
                share(&|row| wrong(a, row) && wrong(b, row))
            );
        }
    }

    // More models than one pass takes, and too few rows to share out.
    let (models, rows) = (400, 300);
    let data = Data::<f32>::new(Task::Regression, models, rows, 2);
    let gaps = Diversity::Disagreement.matrix(&data.pool())?;
    for (a, b) in (0..models).map(|a| (a, a * 37 % models)) {
        let gap = |row| f64::from(data.predictions[[a, row]] - data.predictions[[b, row]]).abs();
        assert_close(
            &[gaps[[a, b]]],
            &[(0..rows).map(gap).sum::<f64>() / rows as f64],
            1e-6,
        );
    }
    Ok(())
}

#[test]
fn two_wrong_classes_still_disagree() -> Outcome {
    let predictions = array![[[0.1, 0.8, 0.1]], [[0.1, 0.1, 0.8]]];
    let pool = Pool::multiclass(Probabilities(&predictions), [0])?;
    assert_eq!(
        Diversity::Disagreement.matrix(&pool)?,
        array![[0.0, 1.0], [1.0, 0.0]]
    );
    Ok(())
}

#[test]
fn perfect_classifiers_have_a_defined_q_statistic() -> Outcome {
    let pool = Pool::binary(Probabilities(&[[0.9, 0.1], [0.8, 0.2], [0.9, 0.9]]), [1, 0])?;
    for diversity in [Diversity::QStatistic, Diversity::ErrorCorrelation] {
        assert_eq!(
            diversity.matrix(&pool)?,
            array![[1.0, 1.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
        );
    }
    Ok(())
}

#[test]
fn models_come_in_the_order_of_the_sorted_pairs() -> Outcome {
    let data = Data::<f64>::new(Task::Multiclass(3), 9, 301, 1).weighted();
    let pool = data.pool();
    for (diversity, sign) in [
        (Diversity::QStatistic, 1.0),
        (Diversity::Disagreement, -1.0),
    ] {
        let (matrix, losses) = (diversity.matrix(&pool)?, pool.scores(Objective::LogLoss)?);
        let mut ranked: Vec<usize> = (0..9).collect();
        ranked.sort_by(|&a, &b| losses[a].total_cmp(&losses[b]));
        let ranked = &ranked;
        let mut pairs: Vec<_> = (0..9)
            .flat_map(|a| (a + 1..9).map(move |b| [ranked[a], ranked[b]]))
            .collect();
        pairs.sort_by(|&a, &b| f64::total_cmp(&(sign * matrix[a]), &(sign * matrix[b])));
        let mut taken = std::collections::BTreeSet::new();
        for model in pairs.into_iter().flatten() {
            if taken.insert(model) {
                let selector = BestDiverseSelector::count(taken.len()).diversity(diversity);
                assert!(
                    selector
                        .select(&pool, Objective::LogLoss)?
                        .members()
                        .iter()
                        .eq(&taken)
                );
            }
        }
    }
    Ok(())
}

#[test]
fn the_floor_keeps_out_models_that_are_only_different() -> Outcome {
    let pool = Pool::regression(&[[50.0], [1.0], [0.5], [-2.0]], [0.0])?;
    let select = |selector: BestDiverseSelector| selector.select(&pool, Objective::Mae);
    let selector = BestDiverseSelector::proportion(0.5);
    assert_eq!(select(selector)?.members(), [0, 3]);
    assert_eq!(select(selector.quality_floor(2.0))?.members(), [1, 3]);
    assert_eq!(select(selector.quality_floor(0.5))?.members(), [2]);
    assert_fails(
        select(selector.quality_floor(0.1)),
        "the quality floor is 0.1, and the best score is 0.5",
    );
    assert_fails(
        select(selector.quality_floor(f64::NAN)),
        "the quality floor is NaN",
    );
    Ok(())
}
