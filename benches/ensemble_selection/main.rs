//! Benchmarks of ensemble-selection. Each one builds and checks its pool inside the timing.
//!
//! A name ends with the pool's shape: models, rows and classes.

mod pools;

use std::cell::LazyCell;
use std::time::Duration;

use batchwise::ensemble_selection::Error;
use batchwise::prelude::*;
use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};

/// Times `work` on data that is only made if a filter lets the benchmark run.
fn time<D, R>(
    criterion: &mut Criterion,
    name: &str,
    data: &LazyCell<D, impl FnOnce() -> D>,
    work: impl Fn(&D) -> Result<R, Error>,
) {
    let (group, name) = name.split_once('/').unwrap();
    let mut group = criterion.benchmark_group(group);
    group
        .sampling_mode(SamplingMode::Flat)
        .bench_function(name, |bencher| {
            let data = &**data;
            bencher.iter(|| work(data).unwrap());
        });
}

/// The selectors that are timed on every task, with 100 rounds for greedy.
fn selectors() -> [(&'static str, Box<dyn Selector>); 2] {
    [
        ("greedy", Box::new(GreedySelector::new())),
        ("auto", Box::new(AutoSelector::new())),
    ]
}

fn multiclass(criterion: &mut Criterion) {
    for (models, rows, classes) in [(12, 500, 4), (200, 10_000, 10), (30, 1000, 1000)] {
        let shape = format!("{models}x{rows}x{classes}");
        let data = LazyCell::new(|| pools::multiclass(models, rows, classes));
        for (objective, name) in [
            (Objective::LogLoss, "log_loss"),
            (Objective::Accuracy, "accuracy"),
        ] {
            for (group, selector) in selectors() {
                time(
                    criterion,
                    &format!("{group}/{name}/{shape}"),
                    &data,
                    |(p, y)| {
                        selector.select(&Pool::multiclass(Probabilities(p), y)?, objective.clone())
                    },
                );
            }
        }
        time(
            criterion,
            &format!("stacking/log_loss/{shape}"),
            &data,
            |(p, y)| {
                StackingSelector::new()
                    .select(&Pool::multiclass(Probabilities(p), y)?, Objective::LogLoss)
            },
        );
        time(
            criterion,
            &format!("pool/check/{shape}"),
            &data,
            |(p, y)| Pool::multiclass(Probabilities(p), y).map(|pool| pool.rows()),
        );
    }
}

fn binary(criterion: &mut Criterion) {
    for (models, rows, share, name) in [
        (12, 500, 0.5, "roc_auc"),
        (200, 50_000, 0.5, "roc_auc"),
        (50, 50_000, 0.01, "roc_auc_rare_positives"),
    ] {
        let data = LazyCell::new(|| pools::binary(models, rows, share));
        for (group, selector) in selectors() {
            time(
                criterion,
                &format!("{group}/{name}/{models}x{rows}"),
                &data,
                |(p, y)| selector.select(&Pool::binary(Probabilities(p), y)?, Objective::RocAuc),
            );
        }
    }
}

fn regression(criterion: &mut Criterion) {
    for (models, rows) in [(12, 500), (200, 100_000), (3000, 1000)] {
        let data = LazyCell::new(|| pools::regression(models, rows));
        for (objective, name) in [(Objective::Rmse, "rmse"), (Objective::Mae, "mae")] {
            for (group, selector) in selectors() {
                time(
                    criterion,
                    &format!("{group}/{name}/{models}x{rows}"),
                    &data,
                    |(p, y)| selector.select(&Pool::regression(p, y)?, objective.clone()),
                );
            }
        }
        time(
            criterion,
            &format!("stacking/rmse/{models}x{rows}"),
            &data,
            |(p, y)| StackingSelector::new().select(&Pool::regression(p, y)?, Objective::Rmse),
        );
    }
}

/// What the other benchmarks hold fixed: the type, the kind, the weights and the objective.
fn variants(criterion: &mut Criterion) {
    let (greedy, weights) = (GreedySelector::new(), pools::weights(10_000));
    let data = LazyCell::new(|| pools::multiclass(50, 10_000, 10));
    let wide = LazyCell::new(|| (data.0.mapv(f64::from), data.1.clone()));
    let logits = LazyCell::new(|| pools::logits(50, 10_000, 10));
    for (objective, name) in [
        (Objective::LogLoss, "log_loss"),
        (Objective::Accuracy, "accuracy"),
        (Objective::Brier, "brier"),
    ] {
        let name = |variant| format!("variants/{name}_{variant}/50x10000x10");
        let select = |pool: Pool<'_>| greedy.select(&pool, objective.clone());
        time(criterion, &name("f64"), &wide, |(p, y)| {
            select(Pool::multiclass(Probabilities(p), y)?)
        });
        time(criterion, &name("logits"), &logits, |(p, y)| {
            select(Pool::multiclass(Logits(p), y)?)
        });
        time(criterion, &name("weighted"), &data, |(p, y)| {
            select(
                Pool::builder()
                    .row_weights(&weights)
                    .multiclass(Probabilities(p), y)?,
            )
        });
    }
    time(
        criterion,
        "variants/macro_f1_metric/50x10000x10",
        &data,
        |(p, y)| {
            let macro_f1 = Objective::metric(FScore::new(Average::Macro));
            GreedySelector::new()
                .rounds(25)
                .select(&Pool::multiclass(Probabilities(p), y)?, macro_f1)
        },
    );
    for diversity in [Diversity::Disagreement, Diversity::QStatistic] {
        time(
            criterion,
            &format!("diverse/{diversity:?}/50x10000x10"),
            &data,
            |(p, y)| {
                let selector = BestDiverseSelector::count(10).diversity(diversity);
                selector.select(&Pool::multiclass(Probabilities(p), y)?, Objective::Accuracy)
            },
        );
    }
    let data = LazyCell::new(|| pools::binary(50, 10_000, 0.5));
    time(
        criterion,
        "variants/roc_auc_weighted/50x10000",
        &data,
        |(p, y)| {
            let pool = Pool::builder()
                .row_weights(&weights)
                .binary(Probabilities(p), y)?;
            greedy.select(&pool, Objective::RocAuc)
        },
    );
}

fn predict(criterion: &mut Criterion) {
    for rows in [1, 100_000] {
        let data = LazyCell::new(|| {
            let (predictions, targets) = pools::multiclass(10, rows, 10);
            let pool = Pool::multiclass(Probabilities(&predictions), targets).unwrap();
            let ensemble = Ensemble::new(&pool, &pools::weights(10), Objective::LogLoss).unwrap();
            (ensemble, predictions)
        });
        for combiner in [
            Combiner::Mean,
            Combiner::GeometricMean,
            Combiner::Median,
            Combiner::Vote,
        ] {
            let ensemble = LazyCell::new(|| data.0.with_combiner(combiner).unwrap());
            time(
                criterion,
                &format!("predict/{combiner:?}/10x{rows}x10"),
                &ensemble,
                |ensemble| ensemble.predict(&data.1),
            );
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(300));
    targets = multiclass, binary, regression, variants, predict
}
criterion_main!(benches);
