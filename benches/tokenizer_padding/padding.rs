use std::cell::LazyCell;

use batchwise::ndarray::Array2;
use batchwise::tokenizer_padding::{Error, Seed, prelude::*};
use criterion::{BatchSize, Criterion};

use crate::{lengths, token_rows};

const SHAPES: [(usize, usize); 3] = [(32, 128), (256, 512), (64, 8192)];
static PARAMS: PaddingParams = PaddingParams::new(0);

pub fn matrices(criterion: &mut Criterion) {
    for (count, longest) in SHAPES {
        let rows = LazyCell::new(|| token_rows(count, longest));
        criterion.bench_function(&format!("pad/{count}x{longest}"), |bencher| {
            bencher.iter(|| PARAMS.pad::<i64>(&*rows).unwrap());
        });
        criterion.bench_function(&format!("pad_into/{count}x{longest}"), |bencher| {
            let mut batch = PaddedBatch::<i64>::default();
            bencher.iter(|| PARAMS.pad_into(&*rows, &mut batch).unwrap());
        });
        criterion.bench_function(&format!("truncated_pairs/{count}x{longest}"), |bencher| {
            let format = InputFormat::new(PARAMS.clone())
                .template(Template::bert(101, 102))
                .max_length(longest)
                .truncate();
            bencher.iter(|| format.batch_pairs::<i64>(&*rows, &*rows).unwrap());
        });
    }
}

/// An encoding with every column that a tokenizer fills.
fn full_encoding(ids: &[u32]) -> Result<Encoding, Error> {
    Encoding::new(ids)
        .with_tokens(vec!["ab"; ids.len()])?
        .with_offsets(vec![(0, 2); ids.len()])?
        .with_word_ids(vec![Some(0); ids.len()])?
        .with_special_tokens_mask(vec![0; ids.len()])
}

pub fn encodings(criterion: &mut Criterion) {
    for (count, longest) in SHAPES {
        criterion.bench_function(&format!("pad_encodings/{count}x{longest}"), |bencher| {
            let rows = token_rows(count, longest);
            bencher.iter_batched_ref(
                || Vec::from_iter(rows.iter().map(|ids| full_encoding(ids).unwrap())),
                |encodings| pad_encodings(encodings, &PARAMS).unwrap(),
                BatchSize::PerIteration,
            );
        });
    }
}

pub fn training(criterion: &mut Criterion) {
    for (count, longest) in [(8, 128), (32, 512)] {
        let batch = LazyCell::new(|| PARAMS.pad::<i64>(token_rows(count, longest)).unwrap());
        criterion.bench_function(
            &format!("next_token_targets/{count}x{longest}"),
            |bencher| {
                bencher.iter(|| batch.next_token_targets().unwrap());
            },
        );
        criterion.bench_function(
            &format!("additive_causal_mask/{count}x{longest}"),
            |bencher| {
                bencher.iter(|| batch.additive_causal_mask::<f32>().unwrap());
            },
        );
        criterion.bench_function(&format!("mask_tokens/{count}x{longest}"), |bencher| {
            let (masker, mut rng) = (
                TokenMasker::new(103, 30_522, [0, 101, 102]),
                Seed::new(1).rng(),
            );
            bencher.iter_batched_ref(
                || batch.clone(),
                |batch| masker.mask_batch(batch, &mut rng).unwrap(),
                BatchSize::PerIteration,
            );
        });
    }
}

pub fn sequences(criterion: &mut Criterion) {
    for (count, longest, features) in [(8, 100, 4), (32, 1000, 80)] {
        criterion.bench_function(
            &format!("pad_sequences/{count}x{longest}x{features}"),
            |bencher| {
                let clip = |length| Array2::<f32>::ones((length, features));
                let clips = Vec::from_iter(lengths(count, longest).into_iter().map(clip));
                bencher.iter(|| SequencePadder::new(0.0).pad(&clips).unwrap());
            },
        );
    }
}
