use std::cell::LazyCell;

use batchwise::ndarray::Array3;
use batchwise::tokenizer_padding::{Seed, prelude::*};
use criterion::Criterion;

use crate::token_rows;

pub fn pooling(criterion: &mut Criterion) {
    for shape @ (count, longest, depth) in [(1, 16, 384), (32, 128, 384), (64, 512, 768)] {
        let input = LazyCell::new(|| {
            let mut rng = Seed::new(1).rng();
            let hidden = Array3::from_shape_simple_fn(shape, || rng.uniform() as f32);
            (
                hidden,
                PaddingParams::new(0)
                    .pad::<i64>(token_rows(count, longest))
                    .unwrap(),
            )
        });
        for (name, pooling) in [
            ("mean", Pooling::mean().normalize()),
            ("max", Pooling::max()),
        ] {
            criterion.bench_function(
                &format!("{name}_pooling/{count}x{longest}x{depth}"),
                |bencher| {
                    let (hidden, batch) = &*input;
                    bencher.iter(|| pooling.pool(hidden, batch.attention_mask()).unwrap());
                },
            );
        }
    }
}
