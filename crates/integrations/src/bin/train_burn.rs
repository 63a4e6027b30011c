//! Trains a classifier of languages with burn.

use batchwise::prelude::*;
use batchwise_integrations::Result;
use batchwise_integrations::corpus::{Examples, FEATURES, LANGUAGES};
use batchwise_integrations::tensors::{floats_to_burn, from_burn, integers_to_burn};
use burn::module::Module;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsParams};
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};

const EPOCHS: u64 = 3;
const HIDDEN: usize = 8;

#[derive(Module, Debug)]
struct Classifier {
    hidden: Linear,
    output: Linear,
}

impl Classifier {
    fn forward(&self, features: Tensor<2>) -> Tensor<2> {
        self.output.forward(relu(self.hidden.forward(features)))
    }
}

fn main() -> Result {
    let device = Device::flex().autodiff();
    device.seed(7);
    let mut model = Classifier {
        hidden: LinearConfig::new(FEATURES, HIDDEN).init(&device),
        output: LinearConfig::new(HIDDEN, LANGUAGES.len()).init(&device),
    };
    let mut optimizer = AdamConfig::new().init();
    let cross_entropy = CrossEntropyLossConfig::new().init(&device);

    let [train, test] = Examples::train_and_test()?;
    let loader = DataLoader::builder((train.features, train.labels))
        .batch_size(32)
        .shuffle(7)
        .workers(1)
        .build()?;
    for epoch in 0..EPOCHS {
        let mut epoch_loss = RunningMean::new("Loss");
        for batch in &loader {
            let (features, labels) = batch?;
            let rows = labels.len();
            let logits = model.forward(floats_to_burn(features, &device));
            let loss = cross_entropy.forward(logits, integers_to_burn(labels, &device));
            let gradients = GradientsParams::from_grads(loss.backward(), &model);
            model = optimizer.step(0.01, model, gradients);
            epoch_loss.update_weighted(loss.into_scalar::<f32>(), rows)?;
        }
        println!("epoch {epoch}: loss {}", epoch_loss.compute()?);
    }

    let mut metrics = (Accuracy::new(), FScore::new(Average::Macro), LogLoss::new());
    for batch in DataLoader::builder((test.features, test.labels))
        .batch_size(128)
        .build()?
    {
        let (features, labels) = batch?;
        let logits = from_burn(model.forward(floats_to_burn(features, &device)))?;
        metrics.update(Logits(&logits), &labels)?;
    }
    let (accuracy, f1, log_loss) = metrics.compute()?;
    println!(
        "{}",
        serde_json::json!({"accuracy": accuracy, "f1": f1, "log_loss": log_loss})
    );
    Ok(())
}
