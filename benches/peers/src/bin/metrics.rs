//! Our side of `rows/metrics.py`.

use batchwise::ndarray::{Dimension, Ix1, Ix2};
use batchwise::prelude::*;
use batchwise_peers::{Error, Job, Outcome, serve};

fn from_logits<D: Dimension>(job: &Job, metric: impl Metric<Output = f64>) -> Outcome {
    let (scores, targets) = (
        job.array::<f32, D>("scores")?,
        job.array::<i64, Ix1>("targets")?,
    );
    job.time(|| metric.score(Logits(&scores), &targets), |score| score)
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
        "squared error" => {
            let values = job.array::<f32, Ix1>("values")?;
            let targets = job.array::<f32, Ix1>("targets")?;
            job.time(
                || MeanSquaredError::new().score(Values(&values), &targets),
                |mse| mse,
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
