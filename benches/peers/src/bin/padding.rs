//! Our side of `rows/padding.py`.

use batchwise::ndarray::{Array2, Ix1, Ix2, Ix3};
use batchwise::prelude::*;
use batchwise_peers::{Error, Job, serve};

fn lengths(job: &Job) -> Result<Vec<usize>, Error> {
    Ok(Vec::from_iter(
        job.array::<i64, Ix1>("lengths")?.mapv(|len| len as usize),
    ))
}

fn rows(job: &Job) -> Result<Vec<Vec<u32>>, Error> {
    Ok(lengths(job)?
        .into_iter()
        .map(|len| Vec::from_iter(1..=len as u32))
        .collect())
}

/// An encoding with every column that a tokenizer fills.
fn encoding(ids: &[u32]) -> Result<Encoding, Error> {
    Ok(Encoding::new(ids)
        .with_tokens(vec!["ab"; ids.len()])?
        .with_offsets(vec![(0, 2); ids.len()])?
        .with_word_ids(vec![Some(0); ids.len()])?
        .with_special_tokens_mask(vec![0; ids.len()])?)
}

fn main() -> Result<(), Error> {
    let params = PaddingParams::new(0);
    serve(|job| match job.name() {
        "pad" => {
            let rows = rows(job)?;
            job.time(
                || params.pad::<i64>(&rows),
                |batch| {
                    [
                        batch.ids().len() as i64,
                        batch.ids().sum(),
                        batch.attention_mask().sum(),
                    ]
                },
            )
        }
        "planes" => {
            let (rows, time_major) = (rows(job)?, job.option("time major")?);
            job.time(
                || match params.pad::<i64>(&rows)? {
                    batch if time_major => batch.into_time_major(),
                    batch => batch.into_planes(),
                },
                |all| {
                    [all.ids, all.attention_mask, all.type_ids, all.position_ids]
                        .map(|plane| plane.sum())
                },
            )
        }
        "clips" => {
            let depth: usize = job.option("depth")?;
            let clips = Vec::from_iter(lengths(job)?.iter().map(|&len| Array2::ones((len, depth))));
            let mut padder = SequencePadder::new(0f32);
            if job.option("time major")? {
                padder = padder.time_major();
            }
            job.time(
                || padder.pad(&clips),
                |batch| Vec::from_iter(batch.values().outer_iter().map(|part| part.sum())),
            )
        }
        "flatten" => {
            let rows = rows(job)?;
            job.time(
                || -> Result<_, Error> {
                    let flat = flatten::<i64>(&rows)?;
                    flat.position_ids()?;
                    Ok((flat.unshifted_labels()?, flat))
                },
                |(labels, flat)| {
                    let positions = flat.position_ids().map_or(0, |plane| plane.sum());
                    [flat.ids().sum(), positions, labels.sum()]
                },
            )
        }
        "causal mask" => {
            let batch = params.pad::<i64>(&rows(job)?)?;
            job.time(
                || batch.causal_mask(),
                |mask| mask.iter().filter(|&&on| on).count(),
            )
        }
        way @ ("mean" | "max" | "last" | "unpad") => {
            let (hidden, mask) = (
                job.array::<f32, Ix3>("hidden")?,
                job.array::<i64, Ix2>("mask")?,
            );
            let total = |values: &[f32]| values.iter().copied().map(f64::from).sum::<f64>();
            let pooling = match way {
                "mean" => Pooling::mean(),
                "max" => Pooling::max(),
                "last" => Pooling::last().normalize(),
                _ => return job.time(|| unpad(&hidden, &mask), |rows| total(rows.values())),
            };
            job.time(
                || pooling.pool(&hidden, &mask),
                |pooled| total(&into_vec_and_shape(pooled).0),
            )
        }
        "pad encodings" => {
            let rows = rows(job)?;
            let total = |values: &[u32]| values.iter().copied().map(u64::from).sum::<u64>();
            job.time_fresh(
                || {
                    rows.iter()
                        .flat_map(|ids| encoding(ids))
                        .collect::<Vec<_>>()
                },
                |mut encodings| pad_encodings(&mut encodings, &params).map(|_| encodings),
                |encodings| {
                    encodings.iter().fold([0; 3], |[cells, ids, mask], row| {
                        let cells = cells + row.len() as u64;
                        [
                            cells,
                            ids + total(row.ids()),
                            mask + total(row.attention_mask()),
                        ]
                    })
                },
            )
        }
        "pack" => {
            let (lengths, packer) = (lengths(job)?, Packer::new(job.option("width")?));
            job.time(|| packer.pack(&lengths), |bins| bins.len())
        }
        _ => job.unknown(),
    })
}
