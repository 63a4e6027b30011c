//! Generated pools whose models share most of their error, as real ones do.

use batchwise::ndarray::{Array2, Array3, Axis};
use batchwise::tensor_core::{Rng, Seed};

/// Roughly normal, with variance 1.
fn noise(rng: &mut Rng) -> f32 {
    let halves = rng.next_u64().to_le_bytes();
    let parts = halves.as_chunks::<2>().0.iter();
    (parts
        .map(|&part| f32::from(u16::from_le_bytes(part)))
        .sum::<f32>()
        / 65535.0
        - 2.0)
        * 1.732
}

/// Each model is `signal`, an error that all share, and an error of its own size.
fn around(models: usize, signal: &[f32], rng: &mut Rng) -> Array2<f32> {
    let shared: Vec<f32> = signal.iter().map(|value| value + noise(rng)).collect();
    let sizes: Vec<f32> = (0..models).map(|_| 0.4 + rng.uniform() as f32).collect();
    Array2::from_shape_fn((models, signal.len()), |(model, at)| {
        shared[at] + sizes[model] * noise(rng)
    })
}

pub fn regression(models: usize, rows: usize) -> (Array2<f32>, Vec<f32>) {
    let rng = &mut Seed::new(1).rng();
    let targets: Vec<f32> = (0..rows).map(|_| 3.0 * noise(rng)).collect();
    (around(models, &targets, rng), targets)
}

/// Probabilities of class 1, which has this share of the rows.
pub fn binary(models: usize, rows: usize, share: f64) -> (Array2<f32>, Vec<u8>) {
    let rng = &mut Seed::new(2).rng();
    let targets: Vec<u8> = (0..rows).map(|_| u8::from(rng.uniform() < share)).collect();
    let signal: Vec<f32> = targets
        .iter()
        .map(|&class| 2.0 * f32::from(class) - 1.0)
        .collect();
    let logits = around(models, &signal, rng);
    (
        logits.mapv_into(|logit| 1.0 / (1.0 + (-logit).exp())),
        targets,
    )
}

pub fn logits(models: usize, rows: usize, classes: usize) -> (Array3<f32>, Vec<usize>) {
    let rng = &mut Seed::new(3).rng();
    let targets: Vec<usize> = (0..rows).map(|_| rng.below(classes)).collect();
    let hot = |at: usize| 2.5 * f32::from(targets[at / classes] == at % classes);
    let logits = around(
        models,
        &(0..rows * classes).map(hot).collect::<Vec<_>>(),
        rng,
    );
    (
        logits
            .into_shape_with_order((models, rows, classes))
            .unwrap(),
        targets,
    )
}

pub fn multiclass(models: usize, rows: usize, classes: usize) -> (Array3<f32>, Vec<usize>) {
    let (logits, targets) = logits(models, rows, classes);
    let mut powers = logits.mapv_into(f32::exp);
    for mut row in powers.lanes_mut(Axis(2)) {
        row /= row.sum();
    }
    (powers, targets)
}

pub fn weights(rows: usize) -> Vec<f64> {
    let mut rng = Seed::new(4).rng();
    (0..rows).map(|_| 0.5 + rng.uniform()).collect()
}
