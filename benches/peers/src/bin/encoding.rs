//! Our side of `rows/encoding.py`.

use batchwise::ndarray::{Array2, Ix1, Ix2};
use batchwise::prelude::*;
use batchwise_peers::{Error, Job, serve};

fn words(job: &Job) -> Result<Array2<String>, Error> {
    Ok(job
        .array::<i64, Ix2>("words")?
        .mapv(|word| format!("w{word}")))
}

fn main() -> Result<(), Error> {
    serve(|job| match job.name() {
        "one hot" => {
            let (targets, depth) = (job.array::<i64, Ix1>("targets")?, job.option("depth")?);
            let stride = job.option("stride")?;
            let read = |hot: Array2<f32>| into_vec_and_shape(hot).0.iter().step_by(stride).sum();
            job.time(
                || one_hot(&targets, depth, 1.0, 0.0).map(read),
                |sum: f32| sum,
            )
        }
        "ordinal" => {
            let words = words(job)?;
            job.time(
                || OrdinalEncoder::<String>::fit(words.t())?.transform::<u32>(words.t()),
                |codes| codes.mapv(f64::from).sum(),
            )
        }
        "hash" => {
            let (words, hasher) = (words(job)?, FeatureHasher::new(job.option("columns")?));
            let total = |counts: Csr<f32>| -> f64 {
                let cells = counts.indices().iter().zip(counts.values());
                cells
                    .map(|(&column, &value)| f64::from(column) * f64::from(value))
                    .sum()
            };
            job.time(|| hasher.transform(words.rows()), total)
        }
        _ => job.unknown(),
    })
}
