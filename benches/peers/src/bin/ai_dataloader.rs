//! ai-dataloader as a peer.

use std::hint::black_box;

use ai_dataloader::iterable::DataLoader;
use batchwise_peers::{Error, Job, Outcome, serve};

fn stream<S: IntoIterator<Item = (i64, f32)>>(job: &Job, open: impl Fn() -> S) -> Outcome {
    let size = job.option("batch")?;
    let batches = |samples| {
        DataLoader::builder(samples)
            .batch_size(size)
            .build()
            .into_iter()
    };
    let epoch = |samples| {
        batches(samples).for_each(|batch| drop(black_box(batch)));
        Ok::<(), Error>(())
    };
    job.time_fresh(&open, epoch, |()| {
        let totals = batches(open()).map(|(x, y)| x.sum() as f64 + y.mapv(f64::from).sum());
        totals.sum::<f64>()
    })
}

fn main() -> Result<(), Error> {
    serve(|job| {
        let samples = (0..job.option::<i64>("rows")?).map(|n| (n, n as f32));
        match job.name() {
            "generated stream" => stream(job, || samples.clone()),
            "owned stream" => stream(job, || Vec::from_iter(samples.clone())),
            "borrowed stream" => {
                let samples = Vec::from_iter(samples);
                stream(job, || samples.iter().copied())
            }
            _ => job.unknown(),
        }
    })
}
