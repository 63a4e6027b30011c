//! Our side of `rows/metrics.py`.

use batchwise::ndarray::{Dimension, Ix1, Ix2, Ix3, Ix4, IxDyn};
use batchwise::prelude::*;
use batchwise_peers::{Error, Job, Outcome, serve};

fn from_logits<D: Dimension>(job: &Job, metric: impl Metric<Output = f64>) -> Outcome {
    let (scores, targets) = (
        job.array::<f32, D>("scores")?,
        job.array::<i64, Ix1>("targets")?,
    );
    job.time(|| metric.score(Logits(&scores), &targets), |score| score)
}

fn from_values(job: &Job, metric: impl Metric<Output = f64>) -> Outcome {
    let values = job.array::<f32, IxDyn>("values")?;
    let targets = job.array::<f32, IxDyn>("targets")?;
    job.time(|| metric.score(Values(&values), &targets), |score| score)
}

fn main() -> Result<(), Error> {
    serve(|job| match job.name() {
        "accuracy" => {
            let accuracy = Accuracy::new().top_k(job.option("k")?);
            match job.option("ignore")? {
                Some(index) => from_logits::<Ix2>(job, accuracy.ignore_index(index)),
                None => from_logits::<Ix2>(job, accuracy),
            }
        }
        "perplexity" => from_logits::<Ix2>(job, Perplexity::new().ignore_index(-100)),
        "roc auc" => from_logits::<Ix1>(job, RocAuc::new()),
        "average precision" => from_logits::<Ix1>(job, AveragePrecision::new()),
        "f1" => {
            let labels = job.array::<i64, Ix1>("labels")?;
            let targets = job.array::<i64, Ix1>("targets")?;
            let both = (ConfusionMatrix::new(), FScore::new(Average::Macro));
            job.time(
                || both.score(Labels(&labels), &targets),
                |(matrix, f1)| [matrix.counts().diag().sum(), f1],
            )
        }
        "confusion" => {
            let labels = job.array::<i64, Ix1>("labels")?;
            let targets = job.array::<i64, Ix1>("targets")?;
            job.time(
                || ConfusionMatrix::new().score(Labels(&labels), &targets),
                |matrix| matrix.counts().diag().sum(),
            )
        }
        "iou" => {
            let scores = job.array::<f32, Ix4>("scores")?;
            let targets = job.array::<u8, Ix3>("targets")?;
            let iou = Jaccard::new(Average::Macro).class_axis(1);
            job.time(|| iou.score(Logits(&scores), &targets), |iou| iou)
        }
        "binary accuracy" => {
            let scores = job.array::<f32, Ix1>("scores")?;
            let targets = job.array::<bool, Ix1>("targets")?;
            job.time(
                || Accuracy::new().score(Logits(&scores), &targets),
                |share| share,
            )
        }
        "log loss" => from_logits::<Ix1>(job, LogLoss::new()),
        "weighted roc auc" => {
            let scores = job.array::<f32, Ix1>("scores")?;
            let targets = job.array::<bool, Ix1>("targets")?;
            let weights = job.array::<f32, Ix1>("weights")?;
            job.time(
                || RocAuc::new().score_weighted(Probabilities(&scores), &targets, &weights),
                |area| area,
            )
        }
        "best threshold" => {
            let scores = job.array::<f32, Ix1>("scores")?;
            let targets = job.array::<i64, Ix1>("targets")?;
            let search = BestThreshold::new(FScore::new(Average::Binary));
            job.time(
                || search.score(Logits(&scores), &targets),
                |best| best.score,
            )
        }
        "squared error" => from_values(job, MeanSquaredError::new()),
        "rmse" => from_values(job, RootMeanSquaredError::new()),
        "msle" => from_values(job, MeanSquaredLogError::new()),
        "median" => from_values(job, MedianAbsoluteError::new()),
        "spearman" => from_values(job, Spearman::new()),
        "kendall" => from_values(job, Kendall::new()),
        "ndcg" => {
            let scores = job.array::<f64, Ix2>("scores")?;
            let grades = job.array::<i64, Ix2>("targets")?;
            let ndcg = Ndcg::new().top_k(job.option("k")?);
            job.time(|| ndcg.score(Values(&scores), &grades), |ndcg| ndcg)
        }
        "cer" => {
            let hypotheses: Vec<String> = job.option("hypotheses")?;
            let references: Vec<String> = job.option("references")?;
            job.time(
                || CharErrorRate::new().score(Hypotheses(&hypotheses), &references),
                |rate| rate,
            )
        }
        "bootstrap" => {
            let scores = job.array::<f32, Ix1>("scores")?;
            let targets = job.array::<i64, Ix1>("targets")?;
            let bootstrap = Bootstrap::new(1).resamples(job.option("resamples")?);
            job.time(
                || bootstrap.interval(&RocAuc::new(), Logits(&scores), &targets),
                |interval| [interval.low, interval.high],
            )
        }
        _ => job.unknown(),
    })
}
