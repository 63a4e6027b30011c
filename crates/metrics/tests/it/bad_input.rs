//! Mistakes beyond those that the laws try on every metric.

use batchwise_metrics::ndarray::{Array2, ArrayD, array};
use batchwise_metrics::prelude::*;
use batchwise_metrics::{AnyView, Error, Kind, Observations};
use proptest::prelude::*;

use crate::{Outcome, refused};

#[test]
fn values_out_of_range_name_their_row() {
    refused(
        Accuracy::new().score(Probabilities([0.5, 1.5]), [0, 1]),
        "row 1 has the probability 1.5",
    );
    refused(
        LogLoss::new().score(Probabilities(array![[0.5, 0.5], [-0.1, 1.0]]), [0, 1]),
        "row 1 has the probability -0.1",
    );
    refused(
        Accuracy::new().score(Logits(array![[0.5, 0.5]]), [2]),
        "row 0 has the target 2, but expected a class from 0 to 1",
    );
    refused(
        Accuracy::new().score(Labels([0, 0]), [0, -100]),
        "row 1 has the target -100",
    );
    refused(
        Accuracy::new()
            .ignore_index(5)
            .score(Labels([0, 0]), [5, i64::MIN]),
        "row 1 has the target",
    );
    refused(
        Accuracy::new().score(Probabilities([0.5, 0.5]), [1.0, 0.5]),
        "row 1 has the target 0.5",
    );
    refused(
        FScore::new(Average::Macro).score(Labels([0, 1_000_000_000_000i64]), [0, 0]),
        "row 1 has the label 1000000000000",
    );
    refused(
        LogLoss::new().score(Logits(array![[0.0, f32::INFINITY]]), [0]),
        "row 0 has the logit inf",
    );
    refused(
        LogLoss::new().score(Logits(array![[f32::NEG_INFINITY, f32::NEG_INFINITY]]), [0]),
        "not masked",
    );
    refused(
        MeanSquaredError::new().score(Values([0.0, f32::INFINITY]), [0, 0]),
        "row 1 has the prediction inf",
    );
    refused(
        MeanSquaredLogError::new().score(Values([0.0, 0.0]), [0, -1]),
        "row 1 has the target -1",
    );
    refused(
        MeanAbsolutePercentageError::new().score(Values([1.0, 1.0]), [1, 0]),
        "row 1 has the target 0",
    );
    refused(
        TweedieDeviance::new(1.0).score(Values([1.0f32, 0.0]), [0.0f32, 0.0]),
        "row 1 has the prediction 0",
    );
    refused(RunningMean::new("Loss").update(f32::NAN), "NaN");
    refused(
        Bleu::new().update_multi(Hypotheses(&["a"]), &[Vec::<&str>::new()]),
        "number of references",
    );
}

#[test]
fn probabilities_that_are_judged_must_sum_to_one() -> Outcome {
    let rows = array![[0.0f32, 0.0], [0.5, 0.5], [1.0, 1.0], [0.0, 0.0]];
    let (scores, targets, words) = (
        Probabilities(&rows),
        [-1, 0, 1, -1],
        "row 2 has the total probability 2",
    );
    refused(
        LogLoss::new().ignore_index(-1).score(scores, targets),
        words,
    );
    refused(
        BrierScore::new().ignore_index(-1).score(scores, targets),
        words,
    );
    refused(
        CalibrationError::new()
            .ignore_index(-1)
            .score(scores, targets),
        words,
    );
    crate::close(
        Perplexity::new()
            .ignore_index(-1)
            .score(scores, [-1, 0, -1, -1])?,
        2.0,
    );
    // An order needs no sum.
    assert_eq!(RocAuc::new().ignore_index(-1).score(scores, targets)?, 1.0);
    Ok(())
}

#[test]
fn options_are_checked() {
    let (logits, targets) = (array![[0.0, 1.0, 2.0]], [2]);
    refused(
        Accuracy::new().top_k(0).score(Logits(&logits), targets),
        "top_k is 0",
    );
    refused(
        Accuracy::new().top_k(2).score(Labels(targets), targets),
        "top_k is 2",
    );
    refused(
        Accuracy::new()
            .threshold(0.3)
            .score(Logits(&logits), targets),
        "threshold",
    );
    refused(
        Accuracy::new()
            .threshold(f64::NAN)
            .score(Logits([0.0]), [0]),
        "threshold is NaN",
    );
    refused(
        Accuracy::new()
            .class_axis(2)
            .score(Logits(&logits), targets),
        "class_axis is 2",
    );
    refused(
        Accuracy::new()
            .num_classes(4)
            .score(Logits(&logits), targets),
        "number of classes is 3",
    );
    refused(
        Accuracy::new()
            .num_classes(1 << 50)
            .score(Labels(targets), targets),
        "at most",
    );
    refused(
        ConfusionMatrix::new().score(Labels([20_000]), [0]),
        "at most 16384",
    );
    refused(
        Recall::new(Average::Binary).score(Logits(&logits), targets),
        "not binary",
    );
    refused(
        Recall::new(Average::Samples).score(Logits(&logits), targets),
        "multilabel",
    );
    refused(
        RocAuc::new()
            .bins(usize::MAX)
            .score(Logits(&logits), targets),
        "bins",
    );
    refused(
        RocAuc::new().max_fpr(0.0).score(Logits(&logits), targets),
        "max_fpr",
    );
    refused(
        RocAuc::new().score(Labels(targets), targets),
        "cannot use Labels",
    );
    refused(
        CalibrationError::new()
            .bins(0)
            .score(Logits(&logits), targets),
        "bins",
    );
    refused(TweedieDeviance::new(0.5).score(Values([1.0]), [1]), "power");
    refused(
        RougeN::new(usize::MAX).score(Hypotheses(&["a"]), &["a"]),
        "order",
    );
    refused(
        Accuracy::new().score(Probabilities(array![[0.9, 0.1]]), array![[1, 0]]),
        "`.multilabel()`",
    );
}

#[test]
fn only_like_states_merge_or_load() -> Outcome {
    refused(
        Accuracy::new().merge(&Accuracy::new().top_k(5)),
        "top_k: 1 here, and 5",
    );
    let mut both = (Accuracy::new(), RocAuc::new());
    both.update(Logits([0.1, 0.2]), [0, 1])?;
    let saved = serde_json::to_string(&both)?;
    refused(both.update(Probabilities([0.1]), [1]), "Probabilities");
    assert_eq!(serde_json::to_string(&both)?, saved);

    let mut f1 = FScore::new(Average::Macro);
    f1.update(Logits(Array2::<f32>::eye(3)), [0, 1, 2])?;
    refused(f1.update(Labels([3]), [3]), "classes");
    let recall = serde_json::to_string(&Recall::new(Average::Macro))?;
    assert!(
        serde_json::from_str::<Precision>(&recall)
            .unwrap_err()
            .to_string()
            .contains("saved by \"Recall\"")
    );
    let too_good = serde_json::to_string(&both.0)?.replace(r#""total":"1.0""#, r#""total":"3.0""#);
    assert!(
        serde_json::from_str::<Accuracy>(&too_good)
            .unwrap_err()
            .to_string()
            .contains("damaged")
    );
    Ok(())
}

fn any_array(shape: Vec<usize>) -> impl Strategy<Value = ArrayD<f64>> {
    let wild = prop::sample::select(vec![
        -1.0,
        2.0,
        0.5,
        -0.0,
        1e300,
        5e-324,
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
    ]);
    let value = prop_oneof![12 => (0..2).prop_map(f64::from), 1 => wild];
    prop::collection::vec(value, shape.iter().product::<usize>())
        .prop_map(move |values| ArrayD::from_shape_vec(&shape[..], values).unwrap())
}

fn any_batch() -> impl Strategy<Value = [ArrayD<f64>; 3]> {
    (prop::collection::vec(0..4usize, 0..4), 0..2usize, 0..3usize).prop_flat_map(
        |(shape, fewer, fewest)| {
            [0, fewer, fewest]
                .map(|dropped| any_array(shape[..shape.len().saturating_sub(dropped)].to_vec()))
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_batch_gives_an_error_or_a_state_that_loads(arrays in any_batch(), weighted: bool) {
        fn try_out<M: Metric<Error = Error> + serde::Serialize + serde::de::DeserializeOwned>(mut metric: M, batch: &Observations<'_>) {
            if metric.observe(batch).and_then(|()| metric.observe(batch)).is_ok() {
                let saved = serde_json::to_string(&metric).unwrap();
                let loaded: M = serde_json::from_str(&saved).unwrap_or_else(|error| panic!("{error}: {saved}"));
                assert_eq!(loaded.compute().is_ok(), metric.compute().is_ok());
            }
        }
        for kind in [Kind::Logits, Kind::Probabilities, Kind::Labels, Kind::Values] {
            let whole = [&arrays[0], &arrays[1]].map(|array| array.mapv(|value| value as i64));
            let view = |side: usize| if kind == Kind::Labels { AnyView::new(whole[side].view()) } else { AnyView::new(arrays[side].view()) };
            let batch = Observations { kind, predictions: view(0), targets: view(1), weights: weighted.then(|| AnyView::new(arrays[2].view())) };
            macro_rules! each {
                ($($metric:expr),*) => {$(try_out($metric, &batch);)*};
            }
            each!(
                Accuracy::new(), Accuracy::new().multilabel().class_axis(0), Accuracy::new().top_k(2).class_axis(1),
                Accuracy::new().binary().threshold(0.0), Accuracy::new().num_classes(0), ExactMatch::new().ignore_index(0),
                FScore::new(Average::Samples).multilabel().ignore_index(-1), CohenKappa::new().weights(KappaWeights::Linear),
                MatthewsCorrelation::new(), ConfusionMatrix::new(), ConfusionMatrix::new().multilabel(), ClassificationReport::new(),
                RocAuc::new(), RocAuc::new().multilabel().ignore_index(2).average(Average::Samples), RocAuc::new().bins(3).multilabel(),
                AveragePrecision::new().average(Average::Micro), RocCurve::new().binary(), BestThreshold::new(Accuracy::new()),
                LogLoss::new().clip(0.0), LogLossReduction::new(), BrierScore::new(), CalibrationError::new(), MaxError::new(),
                RootMeanSquaredError::new(), MeanSquaredLogError::new(), TweedieDeviance::new(1.5), R2::new(), MedianAbsoluteError::new(),
                Spearman::new(), Kendall::new(), Ndcg::new().ignore_index(-1), MeanReciprocalRank::new().top_k(2),
                MeanAveragePrecision::new().top_k(1), Bleu::new(), Chrf::new(), RougeL::new(), WordErrorRate::new().ignore_index(0),
                RunningMean::new("Loss")
            );
        }
    }
}
