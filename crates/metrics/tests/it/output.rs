//! Scorecards, logs, tables and pictures.

use batchwise_metrics::prelude::*;

use crate::Outcome;

#[test]
fn a_tuple_gives_a_scorecard_that_loses_no_metric() -> Outcome {
    let mut all = (
        Accuracy::new(),
        (Accuracy::new().threshold(0.95), LogLoss::new()),
        FScore::new(Average::Macro),
    );
    all.update(Probabilities([0.1, 0.9]), [0, 1])?;
    let expected = "\
metric        score  better
Accuracy     1.0000  higher
Accuracy #2  0.5000  higher
Log loss     0.1054   lower
F1 (macro)   1.0000  higher";
    assert_eq!(all.scorecard()?.to_string(), expected);
    Ok(())
}

#[test]
fn a_tracker_keeps_the_history_and_the_first_best_epoch() -> Outcome {
    let mut loss = Tracker::new(RunningMean::new("Loss"));
    assert_eq!(loss.best_epoch(), None);
    for value in [3.0, 1.0, 1.0, 2.0] {
        loss.record(|loss| loss.update_weighted(value - 1.0, 3))?;
        loss.record(|loss| loss.update(value + 3.0))?;
        assert!(loss.record(|loss| loss.update(f64::NAN)).is_err());
        assert_eq!((loss.batch()?, loss.end_epoch()?), (value + 3.0, value));
    }
    let loss: Tracker<RunningMean> = serde_json::from_str(&serde_json::to_string(&loss)?)?;
    assert_eq!(
        (loss.history(), loss.best_epoch()),
        (&[3.0, 1.0, 1.0, 2.0][..], Some((1, 1.0)))
    );
    assert_eq!(
        RunningMean::new("Reward").maximize().direction(),
        Direction::Maximize
    );
    Ok(())
}

#[test]
fn tables_line_up_under_any_names() -> Outcome {
    let confusion = ConfusionMatrix::new()
        .class_names(["bokmål", "中文", "a\nb"])
        .score(Labels([0, 1, 1, 2]), [0, 0, 1, 2])?;
    let matrix = "\
true \\ predicted  bokmål  中文  a\\nb
bokmål                 1     1     0
中文                   0     1     0
a\\nb                   0     0     1";
    assert_eq!(confusion.to_string(), matrix);
    let report = "\
class         precision  recall    f1  support
bokmål             1.00    0.50  0.67        2
中文               0.50    1.00  0.67        1
a\\nb               1.00    1.00  1.00        1

accuracy                         0.75        4
macro avg          0.83    0.83  0.78        4
weighted avg       0.88    0.75  0.75        4";
    assert_eq!(format!("{:.2}", confusion.report()), report);
    assert_eq!(
        confusion
            .report()
            .scorecard()
            .get("Recall (weighted)")
            .map(|score| score.value),
        Some(0.75)
    );
    Ok(())
}

#[cfg(feature = "plot")]
#[test]
fn names_in_pictures_stay_text_and_long_curves_stay_small() -> Outcome {
    let names = ["a & b", "<script>\u{1}"];
    let scores: Vec<f64> = (0..50_000).map(|row| f64::from(row) / 5e4).collect();
    let targets: Vec<bool> = (0..50_000u64).map(|row| row * row % 50_021 < row).collect();
    let metrics = (
        RocCurve::new().class_names(names),
        PrecisionRecallCurve::new().class_names(names),
        ConfusionMatrix::new().class_names(names),
    );
    let (roc, precision, confusion) = metrics.score(Probabilities(&scores), &targets)?;
    for svg in [roc.to_svg()?, precision.to_svg()?, confusion.to_svg()?] {
        assert!(
            svg.contains("&lt;script&gt;\\u{1}") && !svg.contains("<script") && svg.len() < 60_000
        );
    }
    assert!(
        ReliabilityCurve::new()
            .score(Probabilities(&scores), &targets)?
            .to_svg()?
            .contains("calibration error")
    );
    Ok(())
}
