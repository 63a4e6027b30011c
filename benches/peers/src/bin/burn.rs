//! burn, on its Flex back end, as a peer.

use std::hint::black_box;
use std::sync::Arc;

use batchwise_peers::{Error, Job, Outcome, serve};
use burn::data::dataloader::batcher::Batcher;
use burn::data::dataloader::{DataLoaderBuilder, Progress};
use burn::data::dataset::InMemDataset;
use burn::tensor::{Bool, Device, Int, Tensor, TensorData};
use burn::train::metric::{
    AccuracyInput, AccuracyMetric, AurocMetric, ConfusionStatsInput, Metric, MetricMetadata,
    Numeric, TopKAccuracyInput, TopKAccuracyMetric,
};
use ndarray::{Array1, Array2, Ix1, Ix2};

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

/// The samples are row numbers, so that each row is copied once, straight into its batch.
struct Rows(Arc<(Array2<f32>, Array1<i64>)>);

impl Batcher<usize, (Vec<f32>, Vec<i64>)> for Rows {
    fn batch(&self, rows: Vec<usize>, _: &Device) -> (Vec<f32>, Vec<i64>) {
        let (features, targets) = &*self.0;
        let (all, width) = (features.as_slice().expect("row-major"), features.ncols());
        let mut values = Vec::with_capacity(rows.len() * width);
        rows.iter()
            .for_each(|row| values.extend_from_slice(&all[row * width..][..width]));
        (values, rows.iter().map(|&row| targets[row]).collect())
    }
}

fn epoch(job: &Job, device: Device, workers: usize) -> Outcome {
    let table = Arc::new((
        job.array::<f32, Ix2>("features")?,
        job.array::<i64, Ix1>("targets")?,
    ));
    let (rows, width) = table.0.dim();
    let loader = DataLoaderBuilder::new(Rows(table))
        .batch_size(job.option("batch")?)
        .shuffle(7)
        .num_workers(workers)
        .set_device(device)
        .build(InMemDataset::new(Vec::from_iter(0..rows)));
    let drain = || {
        loader
            .iter()
            .try_for_each(|batch| black_box(batch).map(drop))
    };
    job.time(drain, |()| {
        let (mut rows, mut sum) = (0.0, 0.0);
        for (x, y) in loader.iter().flatten() {
            for (row, target) in x.chunks(width).zip(y) {
                rows += 1.0;
                sum += target as f64 * row.iter().copied().map(f64::from).sum::<f64>();
            }
        }
        [rows, sum]
    })
}

fn main() -> Result<(), Error> {
    let device = Device::flex();
    serve(|job| match job.name() {
        "arrays" => epoch(job, device, 0),
        "arrays on two workers" => epoch(job, device, 2),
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
