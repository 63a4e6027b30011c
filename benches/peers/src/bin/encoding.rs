//! Our side of `rows/encoding.py`.

use batchwise::ndarray::{Array2, Axis, Ix1, Ix2, Ix3, s};
use batchwise::prelude::*;
use batchwise_peers::{Error, Job, serve};

fn words(job: &Job) -> Result<Array2<String>, Error> {
    let prefix: String = job.option("prefix")?;
    let words = job.array::<i64, Ix2>("words")?;
    Ok(words.mapv(|word| format!("{prefix}{word}")))
}

fn total(codes: Array2<u32>) -> f64 {
    codes.mapv(f64::from).sum()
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
        "planes" => {
            let masks = job.array::<i64, Ix3>("masks")?;
            let encoder = OneHot::new(job.option("depth")?).axis(1);
            job.time(
                || encoder.encode(&masks),
                |hot| Vec::from_iter(hot.axis_iter(Axis(1)).map(|class| class.sum())),
            )
        }
        "decode" => {
            let hot = job.array::<f32, Ix2>("hot")?;
            job.time(
                || OneHot::new(hot.ncols()).decode::<i64, _>(&hot),
                |indices| indices.sum(),
            )
        }
        "ordinal" => {
            let words = words(job)?;
            job.time(
                || OrdinalEncoder::<String>::fit(words.t())?.transform::<u32>(words.t()),
                total,
            )
        }
        "ordinal by rows" => {
            let words = words(job)?;
            let rows = Vec::from_iter(words.columns().into_iter().map(|row| row.to_vec()));
            job.time(
                || OrdinalEncoder::<String>::fit(ByRow(&rows))?.transform::<u32>(ByRow(&rows)),
                total,
            )
        }
        "ordinal at once" => {
            let (words, builder) = (words(job)?, OrdinalEncoder::<String>::builder());
            job.time(|| builder.fit_transform(words.t()), |both| total(both.1))
        }
        "labels" => {
            let labels = job.array::<i64, Ix1>("labels")?.to_vec();
            job.time(
                || LabelEncoder::<i64>::fit_transform::<i64>(&labels),
                |both| both.1.sum(),
            )
        }
        "dummies" => {
            let (words, builder) = (words(job)?, OneHotEncoder::<String>::builder());
            job.time(
                || builder.fit_transform::<u8>(words.t()),
                |both| both.1.mapv(u32::from).sum_axis(Axis(0)).to_vec(),
            )
        }
        "one row" => {
            let words = words(job)?.reversed_axes();
            let (encoder, row) = (
                OneHotEncoder::<String>::fit(&words)?,
                words.slice(s![..1, ..]),
            );
            job.time(
                || encoder.transform::<f32>(row),
                |hot| into_vec_and_shape(hot).0,
            )
        }
        "label sets" => {
            let sets = Vec::from_iter(words(job)?.outer_iter().map(|set| set.to_vec()));
            job.time(
                || MultiLabelBinarizer::<String>::fit(&sets)?.transform_sparse::<u8>(&sets),
                |hot| hot.indices().iter().copied().map(u64::from).sum::<u64>(),
            )
        }
        "target" => {
            let (labels, targets) = (
                job.array::<i64, Ix1>("labels")?,
                job.array::<f64, Ix1>("targets")?,
            );
            let folds = job
                .array::<i64, Ix1>("folds")?
                .mapv(|fold| fold as usize)
                .to_vec();
            job.time(
                || {
                    TargetEncoder::<i64>::continuous()
                        .fit_transform_folds::<f64>(&labels, &targets, &folds)
                },
                |both| both.1.mapv(|mean| mean * mean).sum(),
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
