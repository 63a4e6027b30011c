//! candle-nn as a peer.

use batchwise_peers::{Error, serve};
use candle_core::{Device, Storage, Tensor};
use ndarray::Ix1;

fn main() -> Result<(), Error> {
    serve(|job| match job.name() {
        "one hot" => {
            let targets = Tensor::from_iter(job.array::<i64, Ix1>("targets")?, &Device::Cpu)?;
            let (depth, stride) = (job.option("depth")?, job.option("stride")?);
            let make_and_read = || -> Result<f32, Error> {
                let hot = candle_nn::encoding::one_hot(targets.clone(), depth, 1f32, 0f32)?;
                let Storage::Cpu(values) = &*hot.storage_and_layout().0 else {
                    return Err("the tensor left the CPU".into());
                };
                Ok(values.as_slice::<f32>()?.iter().step_by(stride).sum())
            };
            job.time(make_and_read, |sum| sum)
        }
        _ => job.unknown(),
    })
}
