//! Our side of `rows/dataloader.py`.

use std::hint::black_box;
use std::sync::Arc;

use batchwise::dataloader::{self, dataset};
use batchwise::ndarray::{Array1, Array2, Axis, Ix1, Ix2};
use batchwise::prelude::*;
use batchwise_peers::{Error, Job, Outcome, serve};

type Batch = (Array2<f32>, Array1<i64>);

fn drain<B>(batches: impl IntoIterator<Item = Result<B, dataloader::Error>>) -> Result<(), Error> {
    batches.into_iter().try_for_each(|batch| {
        black_box(batch?);
        Ok(())
    })
}

/// The number of rows, and a sum that pairs each row's features with its target.
fn checksum(batches: impl Iterator<Item = Result<Batch, dataloader::Error>>) -> [f64; 2] {
    batches.flatten().fold([0.0; 2], |[rows, sum], (x, y)| {
        let totals = x.mapv(f64::from).sum_axis(Axis(1));
        [
            rows + y.len() as f64,
            sum + totals.dot(&y.mapv(|y| y as f64)),
        ]
    })
}

fn table(job: &Job) -> Result<Batch, Error> {
    Ok((
        job.array::<_, Ix2>("features")?,
        job.array::<_, Ix1>("targets")?,
    ))
}

/// Times a shuffled epoch from a builder.
macro_rules! epoch {
    ($job:ident, $builder:expr) => {{
        let builder = $builder.batch_size($job.option("batch")?).shuffle(7);
        let loader = builder.workers($job.option("workers")?).build()?;
        $job.time(|| drain(&loader), |()| checksum(loader.iter()))
    }};
}

fn pairs(job: &Job) -> impl Iterator<Item = (i64, f32)> + use<> {
    (0..job.option("rows").unwrap_or(0)).map(|n| (n, n as f32))
}

fn stream<S: IntoIterator<Item = (i64, f32)>>(job: &Job, open: impl Fn() -> S) -> Outcome {
    let size = job.option("batch")?;
    let loader = |samples| StreamLoader::builder(samples).batch_size(size).build();
    let total = |(x, y): (Array1<i64>, Array1<f32>)| x.sum() as f64 + y.mapv(f64::from).sum();
    job.time_fresh(
        &open,
        |samples| drain(loader(samples)?),
        |()| {
            loader(open())
                .into_iter()
                .flatten()
                .flatten()
                .map(total)
                .sum::<f64>()
        },
    )
}

/// About 40 µs of arithmetic.
fn transform(index: usize) -> u64 {
    let step = |state: u64, _| black_box(state.wrapping_mul(0x9e37_79b9) ^ (state >> 7));
    (0..32_000).fold(index as u64, step) % 1000
}

fn main() -> Result<(), Error> {
    serve(|job| match job.name() {
        "arrays" => epoch!(job, DataLoader::builder(table(job)?)),
        "concat" => {
            let (features, targets) = table(job)?;
            let shards = features
                .axis_chunks_iter(Axis(0), 10_000)
                .map(|x| x.to_owned());
            let targets = targets
                .axis_chunks_iter(Axis(0), 10_000)
                .map(|y| y.to_owned());
            epoch!(
                job,
                DataLoader::builder(dataset::concat(shards.zip(targets)))
            )
        }
        "samples" => {
            let (features, targets) = table(job)?;
            let rows = features.outer_iter().map(|row| row.to_vec());
            epoch!(job, DataLoader::builder(Vec::from_iter(rows.zip(targets))))
        }
        "mapped samples" => {
            epoch!(
                job,
                DataLoader::builder(table(job)?).map(|(x, y)| Ok((x * 2.0, y)))
            )
        }
        "weighted" | "weighted without replacement" => {
            let (weights, draws) = (job.array::<f64, Ix1>("weights")?, job.option("draws")?);
            let order = match job.name() {
                "weighted" => |weights, draws| Order::weighted(7, weights, draws),
                _ => |weights, draws| Order::weighted_without_replacement(7, weights, draws),
            };
            let total = || -> Result<f64, Error> {
                let builder = DataLoader::builder(&weights).order(order(&weights, draws));
                builder
                    .batch_size(256)
                    .build()?
                    .iter()
                    .map(|batch| Ok(batch?.sum()))
                    .sum()
            };
            job.time(total, |total| total)
        }
        "split" | "stratified split" => {
            let targets = job.array::<i64, Ix1>("targets")?;
            let split = || match job.name() {
                "split" => Split::random(targets.len(), 7),
                _ => Split::stratified(&targets, 7),
            };
            let total = |part: Vec<usize>| targets.select(Axis(0), &part).sum();
            job.time(|| split().parts([0.8, 0.2]), |parts| parts.map(total))
        }
        "generated stream" => stream(job, || pairs(job)),
        "owned stream" => stream(job, || Vec::from_iter(pairs(job))),
        "borrowed stream" => {
            let samples = Vec::from_iter(pairs(job));
            stream(job, || samples.iter().copied())
        }
        "transform" => {
            let samples = dataset::from_fn(job.option("rows")?, |index| Ok(transform(index)));
            let loader = DataLoader::builder(samples)
                .batch_size(32)
                .workers(2)
                .build()?;
            let epoch = || loader.iter().map(|batch| Ok(batch?.sum())).sum();
            job.time::<u64, Error, _>(epoch, |sum| sum)
        }
        "transform on bare threads" => {
            let rows: usize = job.option("rows")?;
            let halves = || {
                std::thread::scope(|scope| {
                    let other = scope.spawn(|| (0..rows / 2).map(transform).sum::<u64>());
                    let own: u64 = (rows / 2..rows).map(transform).sum();
                    other.join().map(|sum| sum + own).map_err(|_| "it panicked")
                })
            };
            job.time(halves, |sum| sum)
        }
        "resume" => {
            let builder = DataLoader::builder(Arc::new(table(job)?));
            let builder = builder.batch_size(job.option("batch")?).shuffle(7);
            let mut batches = builder.clone().build()?.into_iter();
            batches.nth(job.option::<usize>("done")? - 1);
            let checkpoint = batches.checkpoint();
            let first = || -> Result<Batch, Error> {
                let loader = builder.clone().resume(checkpoint.clone()).build()?;
                Ok(loader.iter().next().ok_or("no batch")??)
            };
            let unbroken = batches.next().transpose()?;
            job.time(first, |batch| Some(batch) == unbroken)
        }
        _ => job.unknown(),
    })
}
