//! Benchmarks of tokenizer-padding.

mod packing;
mod padding;
mod pooling;

use std::time::Duration;

use batchwise::tokenizer_padding::Seed;
use criterion::{Criterion, criterion_group, criterion_main};

/// Lengths spread evenly from 1 to `longest`, which the first of them is.
fn lengths(rows: usize, longest: usize) -> Vec<usize> {
    let mut rng = Seed::new(1).rng();
    let rest = (1..rows).map(|_| 1 + rng.below(longest));
    [longest].into_iter().chain(rest).collect()
}

fn token_rows(rows: usize, longest: usize) -> Vec<Vec<u32>> {
    let row = |length| (0..length as u32).collect();
    lengths(rows, longest).into_iter().map(row).collect()
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(300));
    targets = padding::matrices, padding::encodings, padding::training, padding::sequences, packing::bins, packing::batches, pooling::pooling
}
criterion_main!(benches);
