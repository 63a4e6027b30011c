//! tokenizers as a peer.

use batchwise_peers::{Error, serve};
use ndarray::Ix1;
use tokenizers::{Encoding, PaddingParams, pad_encodings};

fn encoding(len: usize) -> Encoding {
    Encoding::new(
        Vec::from_iter(1..=len as u32),
        vec![0; len],
        vec!["ab".to_owned(); len],
        vec![Some(0); len],
        vec![(0, 2); len],
        vec![0; len],
        vec![1; len],
        Vec::new(),
        Default::default(),
    )
}

fn as_i64(encodings: &[Encoding], column: fn(&Encoding) -> &[u32]) -> Vec<i64> {
    let mut values = Vec::with_capacity(encodings.iter().map(Encoding::len).sum());
    for encoding in encodings {
        values.extend(column(encoding).iter().map(|&value| i64::from(value)));
    }
    values
}

fn planes(encodings: &[Encoding]) -> [Vec<i64>; 2] {
    [Encoding::get_ids, Encoding::get_attention_mask].map(|column| as_i64(encodings, column))
}

fn totals([ids, mask]: [Vec<i64>; 2]) -> [i64; 3] {
    [ids.len() as i64, ids.iter().sum(), mask.iter().sum()]
}

fn main() -> Result<(), Error> {
    serve(|job| {
        let (lengths, params) = (job.array::<i64, Ix1>("lengths")?, PaddingParams::default());
        let encodings = || Vec::from_iter(lengths.iter().map(|&len| encoding(len as usize)));
        let pad = |mut rows: Vec<_>| pad_encodings(&mut rows, &params).map(|()| rows);
        match job.name() {
            "pad" => job.time_fresh(
                encodings,
                |rows| pad(rows).map(|rows| (planes(&rows), rows)),
                |(planes, _)| totals(planes),
            ),
            "pad encodings" => job.time_fresh(encodings, pad, |rows| totals(planes(&rows))),
            _ => job.unknown(),
        }
    })
}
