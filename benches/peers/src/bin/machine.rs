//! How fast all cores together read memory.

use batchwise::tensor_core::memory;
use batchwise::tensor_core::simd::{SimdLevel, vectorize};
use batchwise_peers::{Error, serve};
use rayon::prelude::*;

/// One core reads several streams at once faster than it reads one.
const STREAMS: usize = 4;

#[inline(always)]
fn sum(words: &[u64]) -> u64 {
    let lines = words.as_chunks::<8>().0;
    let len = lines.len() / STREAMS;
    let mut sums = [0; 8];
    for line in 0..len {
        for stream in 0..STREAMS {
            sums.iter_mut()
                .zip(lines[stream * len + line])
                .for_each(|(sum, word)| *sum += word);
        }
    }
    sums.iter().sum()
}

fn main() -> Result<(), Error> {
    serve(|job| {
        let len = job.option::<usize>("bytes")? / 8;
        let mut words = memory::with_capacity(&[len])?;
        words.resize(len, 1);
        let chunk = |words| {
            vectorize(
                #[inline(always)]
                || sum(words),
            )
        };
        job.time(
            || Ok::<u64, Error>(words.par_chunks(1 << 20).map(chunk).sum()),
            |words| (8 * words, SimdLevel::current().to_string()),
        )
    })
}
