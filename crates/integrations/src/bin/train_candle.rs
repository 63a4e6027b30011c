//! Trains a classifier of languages with candle. It saves as it goes, and resumes if it finds
//! what it saved.

use std::collections::HashMap;
use std::path::Path;

use batchwise::dataloader::Seed;
use batchwise::ndarray::Array2;
use batchwise::prelude::*;
use batchwise_integrations::corpus::{Examples, FEATURES, LANGUAGES};
use batchwise_integrations::tensors::{from_candle, to_candle};
use batchwise_integrations::{Result, arguments};
use candle_core::{DType, Device, Module, Tensor};
use candle_nn::{Activation, Optimizer, SGD, Sequential, VarBuilder, VarMap, linear, loss, seq};
use serde::{Deserialize, Serialize};

const EPOCHS: u64 = 12;
const HIDDEN: usize = 8;
const SAVE_EVERY: u64 = 10;

/// Everything but the weights that a resumed run needs. Plain SGD has no state.
#[derive(Serialize, Deserialize)]
struct Progress {
    step: u64,
    loader: Option<Checkpoint>,
    epoch_loss: RunningMean,
}

fn main() -> Result {
    let [path] = &arguments()[..] else {
        return Err("usage: train_candle CHECKPOINT".into());
    };
    let path = Path::new(path);
    let (model, mut weights) = classifier()?;
    let mut progress = load(path, &mut weights)?;
    let mut optimizer = SGD::new(weights.all_vars(), 0.5)?;

    let [train, test] = Examples::train_and_test()?;
    let loader = DataLoader::builder((train.features, train.labels))
        .batch_size(32)
        .shuffle(7)
        .workers(1)
        .resume_if_some(progress.loader.take())
        .build()?;
    for epoch in loader.checkpoint().epoch()..EPOCHS {
        for batch in &loader {
            let (features, labels) = batch?;
            let rows = labels.len();
            let logits = model.forward(&to_candle(features)?)?;
            let loss = loss::cross_entropy(&logits, &to_candle(labels)?)?;
            optimizer.backward_step(&loss)?;

            let loss = loss.to_scalar::<f32>()?;
            progress.step += 1;
            progress.epoch_loss.update_weighted(loss, rows)?;
            println!("step {}: loss {loss}", progress.step);
            // The checkpoint of an epoch's last batch is in the next epoch, so end this one first.
            if loader.checkpoint().epoch() > epoch {
                println!("epoch {epoch}: loss {}", progress.epoch_loss.compute()?);
                progress.epoch_loss.reset();
            }
            if progress.step.is_multiple_of(SAVE_EVERY) {
                progress.loader = Some(loader.checkpoint());
                save(path, &weights, &progress)?;
            }
        }
    }

    let mut metrics = (Accuracy::new(), FScore::new(Average::Macro), LogLoss::new());
    for batch in DataLoader::builder((test.features, test.labels))
        .batch_size(128)
        .build()?
    {
        let (features, labels) = batch?;
        let logits = from_candle(&model.forward(&to_candle(features)?)?)?;
        metrics.update(Logits(&logits), &labels)?;
    }
    let (accuracy, f1, log_loss) = metrics.compute()?;
    println!(
        "{}",
        serde_json::json!({"accuracy": accuracy, "f1": f1, "log_loss": log_loss})
    );
    Ok(())
}

fn classifier() -> Result<(Sequential, VarMap)> {
    let mut weights = VarMap::new();
    let builder = VarBuilder::from_varmap(&weights, DType::F32, &Device::Cpu);
    let model = seq()
        .add(linear(FEATURES, HIDDEN, builder.pp("hidden"))?)
        .add(Activation::Relu)
        .add(linear(HIDDEN, LANGUAGES.len(), builder.pp("output"))?);

    // candle cannot seed its CPU generator, so draw the first weights here.
    let mut rng = Seed::new(7).rng();
    for (layer, inputs, outputs) in [
        ("hidden", FEATURES, HIDDEN),
        ("output", HIDDEN, LANGUAGES.len()),
    ] {
        let weight = Array2::from_shape_simple_fn((outputs, inputs), || rng.uniform() as f32 - 0.5);
        weights.set_one(format!("{layer}.weight"), to_candle(weight)?)?;
        weights.set_one(
            format!("{layer}.bias"),
            to_candle(vec![0f32; outputs].into())?,
        )?;
    }
    Ok((model, weights))
}

/// Writes one file and renames it, so that a kill never parts the weights from their progress.
fn save(path: &Path, weights: &VarMap, progress: &Progress) -> Result {
    let variables = weights
        .data()
        .lock()
        .expect("no other thread has the weights");
    let mut tensors: HashMap<&str, Tensor> = variables
        .iter()
        .map(|(name, variable)| (name.as_str(), variable.as_tensor().clone()))
        .collect();
    tensors.insert(
        "progress",
        Tensor::new(serde_json::to_vec(progress)?, &Device::Cpu)?,
    );
    let unfinished = path.with_added_extension("part");
    candle_core::safetensors::save(&tensors, &unfinished)?;
    Ok(std::fs::rename(unfinished, path)?)
}

fn load(path: &Path, weights: &mut VarMap) -> Result<Progress> {
    if !path.try_exists()? {
        return Ok(Progress {
            step: 0,
            loader: None,
            epoch_loss: RunningMean::new("Loss"),
        });
    }
    let mut tensors = candle_core::safetensors::load(path, &Device::Cpu)?;
    let progress = tensors
        .remove("progress")
        .ok_or("the checkpoint has no progress")?;
    weights.set(tensors.into_iter())?;
    Ok(serde_json::from_slice(&progress.to_vec1::<u8>()?)?)
}
