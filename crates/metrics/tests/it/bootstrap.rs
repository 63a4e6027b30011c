use batchwise_metrics::ndarray::{Array1, Array2, s};
use batchwise_metrics::prelude::*;
use batchwise_metrics::{Error, Interval};
use batchwise_tensor_core::Seed;

use crate::{Outcome, close, refused};

#[track_caller]
fn same(left: Interval, right: Interval) {
    close(left.estimate, right.estimate);
    close(left.low, right.low);
    close(left.high, right.high);
    close(left.standard_error, right.standard_error);
}

#[test]
fn an_accuracy_interval_is_near_the_binomial_one() -> Outcome {
    let right = Array1::from_shape_fn(1001, |row| row % 5 > 0);
    let interval =
        |seed| Bootstrap::new(seed).interval(&Accuracy::new(), Labels(&right), [true; 1001]);
    let (ours, error) = (interval(1)?, (0.8f64 * 0.2 / 1001.0).sqrt());
    assert!((ours.standard_error / error - 1.0).abs() < 0.08, "{ours:?}");
    assert!(
        (ours.low - (0.8 - 1.96 * error)).abs() < 0.004
            && (ours.high - (0.8 + 1.96 * error)).abs() < 0.004
    );
    assert_ne!(interval(2)?, ours);
    assert_eq!(
        rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()?
            .install(|| interval(1))?,
        ours
    );
    // The draws for a seed never change.
    assert_eq!(ours.to_string(), "0.7992 [0.7742, 0.8222]");
    Ok(())
}

#[test]
fn every_shortcut_equals_merging_the_drawn_samples() -> Outcome {
    let mut rng = Seed::new(1).rng();
    let logits = Array2::from_shape_simple_fn((40, 300), || rng.below(30) as f64);
    let targets = Array1::from_shape_fn(40, |row| {
        if row % 7 == 0 {
            -1
        } else {
            rng.below(3) as i64
        }
    });
    let weights = Array1::from_shape_simple_fn(40, || rng.uniform());
    let bootstrap = Bootstrap::new(3).resamples(50);
    macro_rules! check {
        ($($metric:expr, $columns:expr;)*) => {$({
            let (metric, logits) = ($metric.ignore_index(-1), logits.slice(s![.., ..$columns]));
            let targets = targets.mapv(|target| target.min(logits.ncols().max(2) as i64 - 1));
            let states = |weights: &Array1<f64>| {
                let state = |row: usize| {
                    let (mut state, row) = (metric.clone(), row..row + 1);
                    state.update_weighted(Logits(logits.slice(s![row.clone(), ..])), targets.slice(s![row.clone()]), weights.slice(s![row]))?;
                    Ok(state)
                };
                (0..40usize).map(state).collect::<Result<Vec<_>, Error>>()
            };
            same(bootstrap.interval(&metric, Logits(logits), &targets)?, bootstrap.interval_of_states(&states(&Array1::ones(40))?)?);
            same(bootstrap.clone().weights(&weights).interval(&metric, Logits(logits), &targets)?, bootstrap.interval_of_states(&states(&weights)?)?);
        })*};
    }
    check! {
        RocAuc::new(), 1;
        RocAuc::new().average(Average::Weighted), 3;
        RocAuc::new().max_fpr(0.5), 2;
        AveragePrecision::new(), 1;
        LogLoss::new(), 3;
        LogLoss::new(), 300;
    }
    Ok(())
}

#[test]
fn a_comparison_is_paired() -> Outcome {
    // The second model is worse on 12 rows and better on none, far inside either's own interval.
    let (first, targets) = (Array1::from_shape_fn(400, |row| row % 2 == 0), [true; 400]);
    let second = Array1::from_shape_fn(400, |row| row % 2 == 0 && row >= 24);
    let bootstrap = Bootstrap::new(1);
    let comparison =
        bootstrap.compare(&Accuracy::new(), Labels(&first), Labels(&second), targets)?;
    close(comparison.difference.estimate, 0.03);
    assert!(comparison.difference.low > 0.0 && comparison.p_value < 0.01);
    assert!(
        bootstrap
            .interval(&Accuracy::new(), Labels(&first), targets)?
            .low
            < comparison.second
    );
    let itself = bootstrap.compare(&Accuracy::new(), Labels(&first), Labels(&first), targets)?;
    assert_eq!(
        format!("{itself:.1}"),
        "0.5 - 0.5 = 0.0 [0.0, 0.0], p = 1.0"
    );
    Ok(())
}

#[test]
fn undefined_resamples_are_counted_and_bad_options_refused() -> Outcome {
    let (scores, targets) = (Probabilities([0.9, 0.1, 0.2, 0.3, 0.4]), [1, 0, 0, 0, 0]);
    let interval = Bootstrap::new(1).interval(&RocAuc::new(), scores, targets)?;
    assert!((280..380).contains(&interval.undefined) && interval.to_string().contains("undefined"));
    refused(
        Bootstrap::new(1)
            .resamples(1 << 50)
            .interval(&RocAuc::new(), scores, targets),
        "resamples",
    );
    refused(
        Bootstrap::new(1)
            .confidence(95.0)
            .interval(&RocAuc::new(), scores, targets),
        "confidence",
    );
    refused(
        Bootstrap::new(1).interval(&RocAuc::new(), scores, [1; 5]),
        "one class",
    );
    refused(
        Bootstrap::new(1).interval(&Ndcg::new(), scores, targets),
        "first axis",
    );
    refused(
        Bootstrap::new(1).interval_of_states::<Bleu>(&[]),
        "number of samples",
    );
    Ok(())
}
