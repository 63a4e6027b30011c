//! Our side of `rows/padding.py`.

use batchwise::ndarray::Ix1;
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
