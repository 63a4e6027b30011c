//! burn's metrics, on its Flex back end, as a peer.

use batchwise_peers::{Error, Job, Outcome, serve};
use burn::data::dataloader::Progress;
use burn::tensor::{Bool, Device, Int, Tensor, TensorData};
use burn::train::metric::{
    AccuracyInput, AccuracyMetric, AurocMetric, ConfusionStatsInput, Metric, MetricMetadata,
    Numeric, TopKAccuracyInput, TopKAccuracyMetric,
};
use ndarray::{Ix1, Ix2};

fn score<M: Metric + Numeric>(job: &Job, mut metric: M, input: M::Input) -> Outcome {
    let metadata = MetricMetadata {
        progress: Progress::new(1, 1, None),
        iteration: None,
        lr: None,
    };
    let score = || {
        metric.clear();
        metric.update(&input, &metadata)?;
        metric.compute()?;
        Ok::<f64, Error>(metric.final_value().current() / 100.0)
    };
    job.time(score, |score| score)
}

fn main() -> Result<(), Error> {
    let device = Device::flex();
    serve(|job| match job.name() {
        "accuracy" => {
            let (scores, targets) = (
                job.array::<f32, Ix2>("scores")?,
                job.array::<i64, Ix1>("targets")?,
            );
            let (shape, rows) = (scores.shape().to_vec(), targets.len());
            let scores =
                Tensor::<2>::from_data(TensorData::new(Vec::from_iter(scores), shape), &device);
            let targets =
                Tensor::<1, Int>::from_data(TensorData::new(targets.to_vec(), [rows]), &device);
            match job.option("k")? {
                1 => score(
                    job,
                    AccuracyMetric::new(),
                    AccuracyInput::new(scores, targets),
                ),
                k => score(
                    job,
                    TopKAccuracyMetric::new(k),
                    TopKAccuracyInput::new(scores, targets),
                ),
            }
        }
        "roc auc" => {
            let (scores, targets) = (
                job.array::<f32, Ix1>("scores")?,
                job.array::<i64, Ix1>("targets")?,
            );
            let shape = [targets.len(), 1];
            let positive = Vec::from_iter(targets.mapv(|target| target == 1));
            let input = ConfusionStatsInput::new(
                Tensor::<2>::from_data(TensorData::new(scores.to_vec(), shape), &device),
                Tensor::<2, Bool>::from_data(TensorData::new(positive, shape), &device),
            );
            score(job, AurocMetric::binary(), input)
        }
        _ => job.unknown(),
    })
}
