//! Times one job on the arrays that `compare.py` saved, and prints the seconds and the answer.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use batchwise::ndarray::{Array, Dimension, Ix1, Ix2, Ix3};
use batchwise::prelude::*;
use ndarray_npy::{ReadableElement, read_npy};

struct Folder(PathBuf);

impl Folder {
    fn read<T: ReadableElement, D: Dimension>(&self, name: &str) -> Result<Array<T, D>, BoxError> {
        Ok(read_npy(self.0.join(name).with_extension("npy"))?)
    }

    fn lengths(&self) -> Result<Vec<usize>, BoxError> {
        Ok(self
            .read::<i64, Ix1>("lengths")?
            .iter()
            .map(|&len| len as usize)
            .collect())
    }

    fn words(&self) -> Result<Array<String, Ix2>, BoxError> {
        Ok(self
            .read::<i64, Ix2>("words")?
            .mapv(|word| format!("w{word}")))
    }
}

/// Prints the best time of `job` within about a second, and the `answer` of its result.
fn time<R, E: Into<BoxError>>(
    job: impl Fn() -> Result<R, E>,
    answer: impl Fn(R) -> f64,
) -> Result<(), BoxError> {
    let (start, mut best) = (Instant::now(), Duration::MAX);
    while start.elapsed() < Duration::from_secs(1) {
        let begun = Instant::now();
        black_box(job().map_err(Into::into)?);
        best = best.min(begun.elapsed());
    }
    println!(
        "{} {}",
        best.as_secs_f64(),
        answer(job().map_err(Into::into)?)
    );
    Ok(())
}

fn score<D: Dimension>(folder: &Folder, metric: impl Metric<Output = f64>) -> Result<(), BoxError> {
    let (scores, targets) = (
        folder.read::<f32, D>("scores")?,
        folder.read::<i64, Ix1>("targets")?,
    );
    time(|| metric.score(Logits(&scores), &targets), |score| score)
}

fn main() -> Result<(), BoxError> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [job, folder, number] = &arguments[..] else {
        return Err("this program is run by benches/peers/compare.py".into());
    };
    let (folder, number): (_, usize) = (Folder(folder.into()), number.parse()?);
    let targets = || folder.read::<i64, Ix1>("targets");
    match job.as_str() {
        "load" | "load with a worker" => {
            // ndarray-npy allocates as any Rust program would, with no request for huge pages.
            let builder = DataLoader::builder((folder.read::<f32, Ix2>("features")?, targets()?));
            let loader = builder
                .batch_size(number)
                .shuffle(7)
                .workers(usize::from(job != "load"))
                .build()?;
            let epoch = || {
                loader
                    .iter()
                    .map(|batch| Ok(black_box(batch?).1.len()))
                    .sum::<Result<usize, BoxError>>()
            };
            time(epoch, |rows| rows as f64)
        }
        "accuracy" => score::<Ix2>(&folder, Accuracy::new().top_k(number).ignore_index(-100)),
        "perplexity" => score::<Ix2>(&folder, Perplexity::new().ignore_index(-100)),
        "roc auc" => score::<Ix1>(&folder, RocAuc::new()),
        "average precision" => score::<Ix1>(&folder, AveragePrecision::new()),
        "f1" => {
            let (labels, targets) = (folder.read::<i64, Ix1>("labels")?, targets()?);
            time(
                || FScore::new(Average::Macro).score(Labels(&labels), &targets),
                |score| score,
            )
        }
        "pad" => {
            let rows = Vec::from_iter(
                folder
                    .lengths()?
                    .into_iter()
                    .map(|len| Vec::from_iter(1..=len as u32)),
            );
            let total =
                |batch: PaddedBatch<i64>| (batch.ids().sum() + batch.attention_mask().sum()) as f64;
            time(|| PaddingParams::new(0).pad::<i64>(&rows), total)
        }
        "pack" => {
            let lengths = folder.lengths()?;
            time(
                || Packer::new(number).pack(&lengths),
                |bins| bins.len() as f64,
            )
        }
        "one hot" => {
            let targets = targets()?;
            let read =
                |hot: Array<f32, Ix2>| into_vec_and_shape(hot).0.iter().step_by(1024).sum::<f32>();
            time(|| one_hot(&targets, number, 1.0, 0.0).map(read), f64::from)
        }
        "ordinal" => {
            let words = folder.words()?;
            let total = |(_, codes): (_, Array<u32, Ix2>)| codes.mapv(f64::from).sum();
            time(
                || OrdinalEncoder::<String>::builder().fit_transform(words.t()),
                total,
            )
        }
        "hash" => {
            let words = folder.words()?;
            let total = |counts: Csr<f32>| {
                let cells = counts.indices().iter().zip(counts.values());
                cells
                    .map(|(&column, &value)| f64::from(column) * f64::from(value))
                    .sum()
            };
            time(|| FeatureHasher::new(number).transform(words.rows()), total)
        }
        "greedy log loss" | "greedy rmse" => {
            let select = |pool: Pool<'_>, objective| {
                GreedySelector::new()
                    .rounds(number)
                    .select(&pool, objective)
            };
            if job == "greedy rmse" {
                let (pool, targets) = (
                    folder.read::<f32, Ix2>("pool")?,
                    folder.read::<f32, Ix1>("targets")?,
                );
                return time(
                    || select(Pool::regression(&pool, &targets)?, Objective::Rmse),
                    |found| found.score(),
                );
            }
            let (pool, targets) = (folder.read::<f32, Ix3>("pool")?, targets()?);
            time(
                || {
                    select(
                        Pool::multiclass(Probabilities(&pool), &targets)?,
                        Objective::LogLoss,
                    )
                },
                |found| found.score(),
            )
        }
        _ => Err(format!("there is no job {job:?}").into()),
    }
}
