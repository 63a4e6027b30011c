//! Whole epochs through both loaders, as a training loop reads them.

use std::cell::LazyCell;
use std::hint::black_box;
use std::sync::Arc;

use batchwise::dataloader::{Error, dataset};
use batchwise::ndarray::{Array1, Array2};
use batchwise::prelude::*;
use criterion::{BatchSize, Criterion, criterion_group, criterion_main};

fn table(rows: usize, width: usize) -> Arc<(Array2<f32>, Array1<i64>)> {
    let features = Array2::from_shape_fn((rows, width), |(row, column)| (row + column) as f32);
    Arc::new((features, Array1::from_iter(0..rows as i64)))
}

fn drain<B>(batches: impl IntoIterator<Item = Result<B, Error>>) {
    batches
        .into_iter()
        .for_each(|batch| drop(black_box(batch.unwrap())));
}

fn arrays(c: &mut Criterion) {
    for (rows, width, size) in [
        (1000, 8, 32),
        (60_000, 784, 64),
        (1_000_000, 32, 256),
        (1000, 150_528, 32),
    ] {
        let data = LazyCell::new(|| table(rows, width));
        for workers in 0..3 {
            c.bench_function(
                &format!("shuffled_epoch/{rows}x{width}/workers_{workers}"),
                |b| {
                    let builder = DataLoader::builder(Arc::clone(&data))
                        .batch_size(size)
                        .shuffle(7);
                    let loader = builder.workers(workers).build().unwrap();
                    b.iter(|| drain(&loader));
                },
            );
        }
    }
}

fn other_sources(c: &mut Criterion) {
    let data = LazyCell::new(|| table(200_000, 32));
    macro_rules! epoch {
        ($name:literal, $builder:expr) => {
            c.bench_function(concat!("sources/200000x32/", $name), |b| {
                let loader = $builder.batch_size(256).shuffle(7).build().unwrap();
                b.iter(|| drain(&loader));
            });
        };
    }
    let samples = || {
        data.0
            .outer_iter()
            .map(|row| row.to_vec())
            .zip(data.1.clone())
    };
    let column_major = || data.0.t().as_standard_layout().into_owned().reversed_axes();
    epoch!("array", DataLoader::builder(&data.0));
    epoch!("column_major", DataLoader::builder(column_major()));
    epoch!(
        "vec_of_samples",
        DataLoader::builder(samples().collect::<Vec<_>>())
    );
    epoch!(
        "mapped_rows",
        DataLoader::builder(&data.0).map(|row| Ok(row * 2.0))
    );
    epoch!(
        "concatenated",
        DataLoader::builder(dataset::concat(
            data.0.axis_chunks_iter(batchwise::ndarray::Axis(0), 50_000)
        ))
    );
}

fn orders(c: &mut Criterion) {
    const LEN: usize = 1_000_000;
    let weights = || (0..LEN).map(|index| (index % 10 + 1) as f64);
    for (name, order) in [
        ("shuffled", Order::shuffled(7)),
        ("blocks", Order::blocks(7, 1024, 64)),
        ("weighted", Order::weighted(7, weights(), LEN)),
        (
            "without_replacement",
            Order::weighted_without_replacement(7, weights(), LEN / 2),
        ),
        (
            "mixture",
            Order::mixture(7, [LEN / 10, LEN - LEN / 10], [1.0, 1.0], LEN),
        ),
    ] {
        c.bench_function(&format!("orders/1000000/{name}"), |b| {
            let indices = dataset::from_fn(LEN, Ok);
            let loader = DataLoader::builder(indices)
                .order(order.clone())
                .batch_size(256)
                .build()
                .unwrap();
            b.iter(|| drain(&loader));
        });
    }
}

fn streams(c: &mut Criterion) {
    for len in [1000, 10_000_000] {
        let samples = LazyCell::new(|| Vec::from_iter((0..len).map(|n: i64| (n, n as f32))));
        c.bench_function(&format!("stream/{len}/generated"), |b| {
            let stream = (0..black_box(len)).map(|n| (n, n as f32));
            b.iter(|| {
                drain(
                    StreamLoader::builder(stream.clone())
                        .batch_size(256)
                        .build()
                        .unwrap(),
                )
            });
        });
        c.bench_function(&format!("stream/{len}/by_value"), |b| {
            let run = |samples| {
                drain(
                    StreamLoader::builder(samples)
                        .batch_size(256)
                        .build()
                        .unwrap(),
                )
            };
            b.iter_batched(|| Vec::clone(&samples), run, BatchSize::PerIteration);
        });
        c.bench_function(&format!("stream/{len}/collection"), |b| {
            let loader = StreamLoader::builder(Vec::clone(&samples))
                .batch_size(256)
                .build()
                .unwrap();
            b.iter(|| drain(&loader));
        });
        c.bench_function(&format!("stream/{len}/shuffled"), |b| {
            let loader = StreamLoader::builder(Vec::clone(&samples))
                .batch_size(256)
                .shuffle(7)
                .build()
                .unwrap();
            b.iter(|| drain(&loader));
        });
    }
}

/// A transform of about 40 µs a sample on two workers, beside two threads that do nothing else.
fn transforms(c: &mut Criterion) {
    const LEN: usize = 4096;
    fn transform(index: usize) -> u64 {
        (0..20_000).fold(index as u64, |state, _| {
            black_box(state.wrapping_mul(0x9e37_79b9) ^ (state >> 7))
        })
    }
    c.bench_function("transform/two_workers", |b| {
        let samples = dataset::from_fn(LEN, |index| Ok(transform(index)));
        let loader = DataLoader::builder(samples)
            .batch_size(32)
            .workers(2)
            .build()
            .unwrap();
        b.iter(|| drain(&loader));
    });
    c.bench_function("transform/two_bare_threads", |b| {
        b.iter(|| {
            std::thread::scope(|scope| {
                for half in [0..LEN / 2, LEN / 2..LEN] {
                    scope.spawn(|| black_box(half.map(transform).collect::<Vec<_>>()));
                }
            });
        });
    });
}

fn resuming(c: &mut Criterion) {
    c.bench_function("resume/first_batch_at_90_percent", |b| {
        let builder = DataLoader::builder(table(1_000_000, 32))
            .batch_size(256)
            .shuffle(7);
        let mut batches = builder.clone().build().unwrap().into_iter();
        batches.nth(batches.len() * 9 / 10);
        let checkpoint = batches.checkpoint();
        b.iter(|| {
            builder
                .clone()
                .resume(checkpoint.clone())
                .build()
                .unwrap()
                .iter()
                .next()
        });
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = arrays, other_sources, orders, streams, transforms, resuming
}
criterion_main!(benches);
