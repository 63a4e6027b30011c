//! ndarray-stats as a peer.

use batchwise_peers::{Error, serve};
use ndarray::{Ix1, Ix2};
use ndarray_stats::{DeviationExt, QuantileExt};

fn main() -> Result<(), Error> {
    serve(|job| match job.name() {
        "accuracy" => {
            let scores = job.array::<f32, Ix2>("scores")?;
            let targets = job.array::<i64, Ix1>("targets")?;
            let accuracy = || {
                let mut hits = 0;
                for (row, &target) in scores.outer_iter().zip(&targets) {
                    hits += usize::from(row.argmax()? == target as usize);
                }
                Ok::<f64, Error>(hits as f64 / targets.len() as f64)
            };
            job.time(accuracy, |accuracy| accuracy)
        }
        "squared error" => {
            let values = job.array::<f32, Ix1>("values")?;
            let targets = job.array::<f32, Ix1>("targets")?;
            job.time(|| values.mean_sq_err(&targets), |mse| mse)
        }
        _ => job.unknown(),
    })
}
