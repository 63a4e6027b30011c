//! Each metric, beside the name of its reference answer.

use batchwise_metrics::prelude::*;

use crate::laws::{PAD, obeys};
use crate::reference::REFERENCE;
use crate::{Outcome, close};

/// Sets the options that an input needs.
macro_rules! laws {
    ($answer:expr, "tags", $metric:expr) => {
        obeys(&$answer, "tags", $metric.multilabel().ignore_index(PAD))
    };
    ($answer:expr, $input:expr, $metric:expr) => {
        obeys(&$answer, $input, $metric.ignore_index(PAD))
    };
}

const AVERAGES: [Average; 3] = [Average::Micro, Average::Macro, Average::Weighted];

#[test]
fn shares_of_rows() {
    for input in ["logits", "labels", "margins"] {
        laws!("accuracy", input, Accuracy::new());
        laws!("hamming", input, HammingLoss::new());
    }
    laws!("top 2", "logits", Accuracy::new().top_k(2));
    laws!("accuracy", "tags", Accuracy::new());
    laws!("accuracy", "tags", ExactMatch::new());
    laws!("hamming", "tags", HammingLoss::new());
    laws!("exact", "sequences", ExactMatch::new());
}

#[test]
fn ratios_of_outcomes() {
    macro_rules! ratio {
        ($name:literal, $new:expr) => {
            for (average, input) in AVERAGES.into_iter().zip(["logits", "labels", "margins"]) {
                laws!(format!("{} {average:?}", $name), input, $new(average));
            }
            laws!(concat!($name, " binary"), "margins", $new(Average::Binary));
            laws!(concat!($name, " samples"), "tags", $new(Average::Samples));
            obeys(
                concat!($name, " none"),
                "labels",
                $new(Average::Macro).ignore_index(PAD).per_class(),
            );
        };
    }
    ratio!("precision", Precision::new);
    ratio!("recall", Recall::new);
    ratio!("f2", |average| FScore::new(average).beta(2.0));
    ratio!("jaccard", Jaccard::new);
    for average in AVERAGES {
        laws!(format!("f1 {average:?}"), "tags", FScore::new(average));
    }
    laws!("f1 macro", "logits", Dice::new(Average::Macro));
    laws!(
        "f1 at 0.7",
        "margins",
        FScore::new(Average::Binary).threshold(0.7)
    );
    laws!("specificity", "logits", Specificity::new(Average::Macro));
    laws!("specificity", "tags", Specificity::new(Average::Macro));
}

#[test]
fn agreement_and_tables() {
    for input in ["labels", "margins"] {
        laws!("balanced", input, BalancedAccuracy::new());
        laws!("matthews", input, MatthewsCorrelation::new());
        laws!("kappa none", input, CohenKappa::new());
        laws!("confusion", input, ConfusionMatrix::new());
    }
    laws!(
        "kappa linear",
        "labels",
        CohenKappa::new().weights(KappaWeights::Linear)
    );
    laws!(
        "kappa quadratic",
        "logits",
        CohenKappa::new().weights(KappaWeights::Quadratic)
    );
    laws!("report", "logits", ClassificationReport::new());
    laws!("report", "tags", ClassificationReport::new());
    laws!("confusion", "tags", ConfusionMatrix::new());
}

#[test]
fn ranking() {
    macro_rules! area {
        ($name:literal, $new:expr) => {
            laws!($name, "margins", $new);
            laws!(concat!($name, " macro"), "logits", $new);
            laws!(
                concat!($name, " weighted"),
                "shares",
                $new.average(Average::Weighted)
            );
            laws!(
                concat!($name, " micro"),
                "tags",
                $new.average(Average::Micro)
            );
            laws!(
                concat!($name, " samples"),
                "tags",
                $new.average(Average::Samples)
            );
            laws!(concat!($name, " binned"), "chances", $new.bins(10));
            laws!(concat!($name, " binned"), "shares", $new.bins(8));
            obeys(
                concat!($name, " none"),
                "tags",
                $new.multilabel().ignore_index(PAD).per_class(),
            );
        };
    }
    area!("roc", RocAuc::new());
    area!("ap", AveragePrecision::new());
    laws!("roc partial", "margins", RocAuc::new().max_fpr(0.3));
    laws!("roc curve", "margins", RocCurve::new());
    laws!("precision curve", "margins", PrecisionRecallCurve::new());
    obeys(
        "best f1",
        "margins",
        BestThreshold::new(FScore::new(Average::Binary).ignore_index(PAD)),
    );
}

#[test]
fn probabilistic() {
    let norms = [
        CalibrationNorm::L1,
        CalibrationNorm::L2,
        CalibrationNorm::Max,
        CalibrationNorm::L1,
    ];
    for (input, norm) in ["logits", "shares", "margins", "chances"]
        .into_iter()
        .zip(norms)
    {
        laws!("log loss", input, LogLoss::new());
        laws!("reduction", input, LogLossReduction::new());
        laws!("brier", input, BrierScore::new());
        laws!(
            format!("calibration {norm:?}"),
            input,
            CalibrationError::new().norm(norm)
        );
    }
    laws!("log loss", "tags", LogLoss::new());
    laws!("perplexity", "sequences", Perplexity::new());
    laws!("reliability", "chances", ReliabilityCurve::new().bins(8));
}

#[test]
fn regression() {
    for input in ["values", "outputs"] {
        obeys("mae", input, MeanAbsoluteError::new());
        obeys("mse", input, MeanSquaredError::new());
        obeys("rmse", input, RootMeanSquaredError::new());
        obeys("msle", input, MeanSquaredLogError::new());
        obeys("mape", input, MeanAbsolutePercentageError::new());
        obeys("smape", input, SymmetricMeanAbsolutePercentageError::new());
        obeys("max", input, MaxError::new());
        obeys("pinball", input, PinballLoss::new(0.8));
        obeys("r2", input, R2::new());
        obeys("explained", input, ExplainedVariance::new());
        obeys("pearsonr", input, Pearson::new());
    }
    obeys("mse each", "outputs", MeanSquaredError::new().per_output());
    obeys("r2 each", "outputs", R2::new().per_output());
    for power in [-1.0, 0.0, 1.0, 1.5, 2.0, 3.0] {
        obeys(
            &format!("tweedie {power}"),
            "values",
            TweedieDeviance::new(power),
        );
    }
}

#[test]
fn regression_by_order() {
    for input in ["values", "outputs"] {
        obeys("median", input, MedianAbsoluteError::new());
        obeys("spearmanr", input, Spearman::new());
        obeys("kendalltau", input, Kendall::new());
    }
}

#[test]
fn retrieval() {
    for input in ["queries", "tied queries"] {
        laws!("ndcg", input, Ndcg::new());
        laws!("ndcg@3", input, Ndcg::new().top_k(3));
        laws!("map", input, MeanAveragePrecision::new());
    }
    laws!("mrr", "queries", MeanReciprocalRank::new());
    laws!(
        "average_precision@3",
        "queries",
        MeanAveragePrecision::new().top_k(3)
    );
    laws!(
        "reciprocal_rank@3",
        "queries",
        MeanReciprocalRank::new().top_k(3)
    );
    laws!("precision@3", "queries", PrecisionAtK::new(3));
    laws!("recall@3", "queries", RecallAtK::new(3));
    laws!("hit_rate@3", "queries", HitRateAtK::new(3));
}

#[test]
fn text_as_token_ids() {
    laws!("wer", "ids", WordErrorRate::new());
    laws!("cer", "ids", CharErrorRate::new());
    laws!("bleu", "ids", Bleu::new());
    laws!("chrf", "ids", Chrf::new());
    laws!(
        "rouge1 recall",
        "ids",
        RougeN::new(1).measure(RougeMeasure::Recall)
    );
    laws!("rouge2", "ids", RougeN::new(2));
    laws!("rougeL", "ids", RougeL::new());
}

#[test]
fn text_as_strings_with_several_references() -> Outcome {
    for corpus in &REFERENCE.corpora {
        let hypotheses = Hypotheses(&corpus.hypotheses);
        let first: Vec<&str> = corpus.references.iter().map(|all| &*all[0]).collect();
        close(
            WordErrorRate::new().score(hypotheses, &first)?,
            corpus.scores["wer"],
        );
        close(
            CharErrorRate::new().score(hypotheses, &first)?,
            corpus.scores["cer"],
        );
        macro_rules! check {
            ($($name:literal: $metric:expr),*) => {$(
                let mut metric = $metric;
                metric.update_multi(hypotheses, &corpus.references)?;
                close(metric.compute()?, corpus.scores[$name]);
            )*};
        }
        check!("bleu": Bleu::new(), "chrf": Chrf::new(), "rouge2": RougeN::new(2), "rougeL": RougeL::new());
    }
    Ok(())
}

#[test]
fn wrappers() {
    obeys("mean", "values", RunningMean::new("Loss"));
    obeys(
        "accuracy",
        "logits",
        Tracker::new(Accuracy::new().ignore_index(PAD)),
    );
    obeys(
        "accuracy",
        "logits",
        (
            Accuracy::new().ignore_index(PAD),
            FScore::new(Average::Micro).ignore_index(PAD),
        ),
    );
}
