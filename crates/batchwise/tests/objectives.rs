//! Each built-in objective of ensemble selection equals its twin among the metrics.
#![cfg(all(feature = "ensemble-selection", feature = "metrics"))]

use batchwise::ndarray::{Array3, Axis};
use batchwise::prelude::*;
use batchwise::tensor_core::{BoxError, Float, Seed};

const MODELS: usize = 9;
const ROWS: usize = 150;

/// Scores that lean towards the target, which is `row % classes`.
fn scores<F: Float>(classes: usize) -> (Array3<F>, Vec<usize>) {
    let mut rng = Seed::new(classes as u64).rng();
    let scores = Array3::from_shape_fn((MODELS, ROWS, classes), |(model, row, class)| {
        let noise = (rng.uniform() - 0.5) * (5.0 + model as f64 / 4.0);
        F::from_f64(noise + f64::from(class == row % classes) - 0.5)
    });
    (scores, (0..ROWS).map(|row| row % classes).collect())
}

/// The twins must agree on each model, on every round of a selection, and on its result.
fn assert_twins(pool: &Pool<'_>, built_in: Objective, twin: Objective) -> Result<(), BoxError> {
    assert_eq!(built_in.direction(), twin.direction());
    let greedy = GreedySelector::new().rounds(12);
    let (fast, general) = (
        greedy.select(pool, built_in.clone())?,
        greedy.select(pool, twin.clone())?,
    );
    assert_eq!(fast.weights(), general.weights(), "{built_in:?}");
    let ours = [
        &pool.scores(built_in.clone())?,
        fast.history(),
        &[fast.score()],
    ]
    .concat();
    let theirs = [&pool.scores(twin)?, general.history(), &[general.score()]].concat();
    for (ours, theirs) in ours.into_iter().zip(theirs) {
        assert!(
            (ours - theirs).abs() < 1e-6,
            "{built_in:?}: {ours} is not {theirs}"
        );
    }
    Ok(())
}

fn check<F: Float>(weighted: bool) -> Result<(), BoxError> {
    let mut builder = Pool::builder();
    if weighted {
        builder = builder.row_weights((0..ROWS).map(|row| row % 7).collect::<Vec<_>>());
    }
    let ((two, sides), (five, classes)) = (scores::<F>(2), scores::<F>(5));
    let one = two.index_axis(Axis(2), 1);
    for pool in [
        builder.clone().binary(Logits(one), &sides)?,
        builder.clone().multiclass(Logits(&two), &sides)?,
        builder.clone().multiclass(Logits(&five), &classes)?,
    ] {
        assert_twins(&pool, Objective::LogLoss, Objective::metric(LogLoss::new()))?;
        assert_twins(
            &pool,
            Objective::Accuracy,
            Objective::metric(Accuracy::new()),
        )?;
        assert_twins(&pool, Objective::RocAuc, Objective::metric(RocAuc::new()))?;
        assert_twins(
            &pool,
            Objective::Brier,
            Objective::metric(BrierScore::new()),
        )?;
    }
    let pool = builder.regression(one, &sides)?;
    assert_twins(
        &pool,
        Objective::Rmse,
        Objective::metric(RootMeanSquaredError::new()),
    )?;
    assert_twins(
        &pool,
        Objective::Mae,
        Objective::metric(MeanAbsoluteError::new()),
    )
}

#[test]
fn built_in_objectives_equal_their_metrics() -> Result<(), BoxError> {
    check::<f32>(false)?;
    check::<f64>(false)
}

#[test]
fn they_do_with_row_weights_too() -> Result<(), BoxError> {
    check::<f32>(true)?;
    check::<f64>(true)
}
