//! One-hot, fitted encoders and hashing.

use std::cell::LazyCell;
use std::hint::black_box;

use batchwise::ndarray::Array2;
use batchwise::prelude::*;
use batchwise::tensor_core::Seed;
use criterion::{Criterion, criterion_group, criterion_main};

fn indices(len: usize, below: usize, seed: u64) -> Vec<usize> {
    let mut rng = Seed::new(seed).rng();
    (0..len).map(|_| rng.below(below)).collect()
}

/// Strings of uneven length. Long ones share a prefix, as URLs and paths do.
fn strings(len: usize, categories: usize, long: bool, seed: u64) -> Vec<String> {
    let prefix = if long {
        "catalogue/department/home-and-garden/section/outdoor/item/"
    } else {
        "c"
    };
    indices(len, categories, seed)
        .into_iter()
        .map(|index| format!("{prefix}{}", index * index))
        .collect()
}

/// Touches each page, so that an output that the system has yet to clear is not counted as done.
fn read(values: Array2<f32>) -> f32 {
    values.as_slice().unwrap().iter().step_by(1024).sum()
}

fn one_hots(c: &mut Criterion) {
    for (rows, depth) in [(64, 10), (1_000_000, 10), (4096, 1000), (512, 50_257)] {
        let indices = Vec::from_iter(
            indices(rows, depth, 0)
                .into_iter()
                .map(|index| index as i64),
        );
        c.bench_function(&format!("one_hot/{rows}x{depth}"), |b| {
            b.iter(|| read(one_hot(black_box(&indices), depth, 1.0, 0.0).unwrap()));
        });
        c.bench_function(&format!("one_hot/{rows}x{depth}/reused"), |b| {
            let mut out = Array2::default((0, 0));
            b.iter(|| {
                OneHot::new(depth)
                    .encode_into(black_box(&indices), &mut out)
                    .unwrap()
            });
        });
    }
    c.bench_function("one_hot_decode/1000000x10", |b| {
        let hot = one_hot(&indices(1_000_000, 10, 0), 10, 1.0, 0.0).unwrap();
        b.iter(|| OneHot::new(10).decode::<i64, _>(&hot).unwrap());
    });
    c.bench_function("one_hot/8x256x256/21_classes_on_axis_1", |b| {
        let masks =
            batchwise::ndarray::Array::from_shape_vec((8, 256, 256), indices(1 << 19, 21, 0))
                .unwrap();
        b.iter(|| OneHot::new(21).axis(1).encode(&masks).unwrap());
    });
}

fn fitted(c: &mut Criterion) {
    for (rows, width, categories) in [(100, 8, 10), (1_000_000, 8, 100), (1_000_000, 1, 1_000_000)]
    {
        for (long, length) in [(false, "short"), (true, "long")] {
            let columns = LazyCell::new(|| {
                Vec::from_iter((0..width).map(|seed| strings(rows, categories, long, seed)))
            });
            let name = format!("{rows}x{width}/{categories}_{length}_strings");
            c.bench_function(&format!("ordinal_fit_and_transform/{name}"), |b| {
                let table = ByColumn(&columns);
                b.iter(|| {
                    OrdinalEncoder::<String>::fit(table)
                        .unwrap()
                        .transform::<u32>(table)
                        .unwrap()
                });
            });
            c.bench_function(&format!("ordinal_fit_transform/{name}"), |b| {
                let table = ByColumn(&columns);
                b.iter(|| {
                    OrdinalEncoder::<String>::builder()
                        .fit_transform::<u32>(table)
                        .unwrap()
                });
            });
            let encoder =
                LazyCell::new(|| OneHotEncoder::<String>::fit(ByColumn(&columns)).unwrap());
            c.bench_function(&format!("one_hot_sparse_transform/{name}"), |b| {
                let encoder = &*encoder;
                b.iter(|| encoder.transform_sparse::<f32>(ByColumn(&columns)).unwrap());
            });
        }
    }
    let numbers = LazyCell::new(|| indices(1_000_000, 1000, 0));
    c.bench_function("labels_fit_and_transform/1000000/1000_integers", |b| {
        b.iter(|| {
            LabelEncoder::<usize>::fit(&*numbers)
                .unwrap()
                .transform::<i64>(&*numbers)
                .unwrap()
        });
    });
    c.bench_function("labels_fit_transform/1000000/1000_integers", |b| {
        b.iter(|| LabelEncoder::<usize>::fit_transform::<i64>(&*numbers).unwrap());
    });
    c.bench_function("target_fit_transform/1000000/1000_integers", |b| {
        let targets = Vec::from_iter(
            indices(1_000_000, 1 << 30, 1)
                .into_iter()
                .map(|bits| bits as f64 / 1e7),
        );
        b.iter(|| {
            TargetEncoder::<usize>::continuous()
                .fit_transform::<f32>(&*numbers, &targets, 7)
                .unwrap()
        });
    });
}

fn hashing(c: &mut Criterion) {
    for (tokens, per_row, long) in [
        (100, 10, false),
        (1_000_000, 20, false),
        (1_000_000, 1000, false),
        (1_000_000, 20, true),
    ] {
        let words = LazyCell::new(|| strings(tokens, 50_000, long, 0));
        let length = if long { "long" } else { "short" };
        c.bench_function(
            &format!("hashing/{tokens}_{length}_tokens/{per_row}_a_row"),
            |b| {
                b.iter(|| {
                    FeatureHasher::new(1 << 20)
                        .transform::<f32>(words.chunks(per_row))
                        .unwrap()
                });
            },
        );
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = one_hots, fitted, hashing
}
criterion_main!(benches);
