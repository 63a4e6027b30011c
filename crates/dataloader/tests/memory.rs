//! A loader holds only its prefetch, however long the data and however slow the consumer.

use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use batchwise_dataloader::ndarray::Array2;
use batchwise_dataloader::prelude::*;
use batchwise_dataloader::{BoxError, Error, dataset};
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const WIDTH: usize = 1024;
const BATCH: usize = 64;

/// Asserts that building a loader and reading an epoch never holds more than `most` batches.
fn check<L: IntoIterator<Item = Result<B, Error>>, B>(
    name: &str,
    most: f64,
    build: impl FnOnce() -> Result<L, Error>,
) -> Result<(), Error> {
    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();
    for (number, batch) in build()?.into_iter().enumerate() {
        let _batch = batch?;
        if number == 0 {
            // Workers that nothing held back would now run ahead.
            sleep(Duration::from_millis(200));
        }
    }
    let batches = (HEAP.peak_usage() - before) as f64 / (BATCH * WIDTH * 4) as f64;
    println!("{name}: {batches:.2} batches");
    assert!(batches <= most, "{name} held {batches} batches");
    Ok(())
}

#[test]
fn a_loader_holds_only_its_prefetch() -> Result<(), BoxError> {
    for rows in [1000, 10_000] {
        let table = Arc::new(Array2::<f32>::zeros((rows, WIDTH)));
        let arrays = || {
            DataLoader::builder(table.clone())
                .batch_size(BATCH)
                .shuffle(7)
        };
        check("arrays", 1.1, || arrays().build())?;
        check("arrays, prefetch 4", 5.3, || {
            arrays().workers(2).prefetch(4).build()
        })?;

        // A batch that is being collated stands beside its samples.
        let samples = dataset::from_fn(rows, |_| Ok(vec![0f32; WIDTH]));
        let samples = DataLoader::builder(samples).batch_size(BATCH).shuffle(7);
        check("samples", 2.1, || samples.clone().build())?;
        check("samples, prefetch 4", 7.3, || {
            samples.workers(2).prefetch(4).build()
        })?;

        let stream = StreamLoader::builder((0..rows).map(|_| vec![0f32; WIDTH])).batch_size(BATCH);
        check("stream", 2.1, || stream.clone().build())?;
        check("stream, prefetch 4", 7.3, || {
            stream.clone().workers(2).prefetch(4).build()
        })?;
        let shuffled = stream.shuffle(7).shuffle_window(4 * BATCH);
        check("stream, window of 4 batches", 6.2, || shuffled.build())?;
    }
    Ok(())
}
