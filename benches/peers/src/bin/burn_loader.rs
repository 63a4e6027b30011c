//! burn's loader as a peer. A job's name is a kind of dataset and a number of workers.

use std::fmt::Debug;
use std::hint::black_box;

use batchwise_peers::{Error, Job, Outcome, serve};
use burn::data::dataloader::DataLoaderBuilder;
use burn::data::dataloader::batcher::Batcher;
use burn::data::dataset::InMemDataset;
use burn::tensor::Device;
use ndarray::{Ix1, Ix2};

type Batch = (Vec<f32>, Vec<i64>);

/// Adds each sample to the batch with a closure, and makes no tensor of it.
struct Append<F> {
    width: usize,
    append: F,
}

impl<I, F: Fn(I, &mut Vec<f32>) -> i64 + Send + Sync> Batcher<I, Batch> for Append<F> {
    fn batch(&self, samples: Vec<I>, _: &Device) -> Batch {
        let mut values = Vec::with_capacity(samples.len() * self.width);
        let append = |sample| (self.append)(sample, &mut values);
        let targets = samples.into_iter().map(append).collect();
        (values, targets)
    }
}

fn epoch<I: Clone + Debug + Send + Sync + 'static>(
    job: &Job,
    (width, workers): (usize, usize),
    samples: impl Iterator<Item = I>,
    append: impl Fn(I, &mut Vec<f32>) -> i64 + Send + Sync + 'static,
) -> Outcome {
    let loader = DataLoaderBuilder::new(Append { width, append })
        .batch_size(job.option("batch")?)
        .shuffle(7)
        .num_workers(workers)
        .set_device(Device::flex())
        .build(InMemDataset::new(samples.collect()));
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
    serve(|job| {
        let features = job.array::<f32, Ix2>("features")?;
        let targets = job.array::<i64, Ix1>("targets")?.to_vec();
        let (rows, width) = features.dim();
        let (kind, workers) = job.name().rsplit_once(' ').ok_or("no number of workers")?;
        let sizes = (width, workers.parse()?);
        let all = Vec::from_iter(features);
        match kind {
            // The samples are row numbers, so that each row is copied once, into its batch.
            "arrays" => epoch(job, sizes, 0..rows, move |row, values| {
                values.extend_from_slice(&all[row * width..][..width]);
                targets[row]
            }),
            "samples" | "mapped samples" => {
                let factor = if kind == "samples" { 1.0 } else { 2.0 };
                let samples = all.chunks(width).map(<[f32]>::to_vec).zip(targets);
                epoch(job, sizes, samples, move |(row, target), values| {
                    values.extend(row.iter().map(|value| value * factor));
                    target
                })
            }
            _ => job.unknown(),
        }
    })
}
