//! The saved form of each kind of state, which later releases must go on reading.

use batchwise_metrics::ndarray::array;
use batchwise_metrics::prelude::*;
use batchwise_metrics::{Error, Predictions};
use serde::{Serialize, de::DeserializeOwned};

#[test]
fn version_one_opens_and_is_still_what_is_written() {
    fn check<M>(mut metric: M, predictions: impl Predictions, lines: &mut std::str::Lines<'_>)
    where
        M: Metric<Output: PartialEq + std::fmt::Debug, Error = Error>
            + Serialize
            + DeserializeOwned,
    {
        metric.update(predictions, array![0, 1, 1]).unwrap();
        let line = lines.next().unwrap();
        let loaded: M = serde_json::from_str(line).unwrap();
        assert_eq!(loaded.compute().unwrap(), metric.compute().unwrap());
        assert_eq!(serde_json::to_string(&metric).unwrap(), line);
    }
    let lines = &mut include_str!("../reference/states-v1.jsonl").lines();
    let (scores, values) = (Probabilities([0.25, 0.5, 0.75]), Values([0.0, 3.0, 3.0]));
    check(
        Tracker::new(Accuracy::new().ignore_index(-100)),
        scores,
        lines,
    );
    check(FScore::new(Average::Macro), scores, lines);
    check(
        ConfusionMatrix::new().class_names(["a", "b"]),
        scores,
        lines,
    );
    check(RocAuc::new(), scores, lines);
    check(BestThreshold::new(Accuracy::new()).bins(4), scores, lines);
    check(CalibrationError::new(), scores, lines);
    check(
        LogLossReduction::new(),
        Probabilities([0.0, 1.0, 1.0]),
        lines,
    );
    check(MeanSquaredError::new(), values, lines);
    check(MaxError::new(), values, lines);
    check(R2::new(), values, lines);
    check(Spearman::new(), values, lines);
    check(MeanReciprocalRank::new(), values, lines);
    check(RunningMean::new("Loss"), values, lines);
    check(WordErrorRate::new(), Labels([0, 1]), lines);
    assert_eq!(lines.next(), None);
}
