use std::cell::LazyCell;

use batchwise::tokenizer_padding::{BatchSampler, Seed, prelude::*};
use criterion::Criterion;

use crate::{lengths, token_rows};

const PACKER: Packer = Packer::new(2048);

pub fn bins(criterion: &mut Criterion) {
    for count in [1000, 1_000_000] {
        let lengths = LazyCell::new(|| lengths(count, 2048));
        criterion.bench_function(&format!("best_fit_decreasing/{count}"), |bencher| {
            let lengths = &*lengths;
            bencher.iter(|| PACKER.pack(lengths).unwrap());
        });
        criterion.bench_function(&format!("token_budget_epoch/{count}"), |bencher| {
            let budget = TokenBudget::new(&lengths, 16_384).unwrap();
            bencher.iter(|| budget.batches(0, Some(Seed::new(1))).unwrap());
        });
    }
}

pub fn batches(criterion: &mut Criterion) {
    for count in [64, 10_000] {
        let rows = LazyCell::new(|| token_rows(count, 512));
        criterion.bench_function(&format!("packed_batch/{count}"), |bencher| {
            bencher.iter(|| PACKER.batch::<i64>(&*rows, 0).unwrap());
        });
        criterion.bench_function(&format!("packed_stream/{count}"), |bencher| {
            bencher.iter(|| PACKER.stream(&*rows, 1000).unwrap().count());
        });
    }
}
