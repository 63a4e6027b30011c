//! Seeded inputs that look like a model's output.

use batchwise::ndarray::{Array1, Array2};
use batchwise::tensor_core::{Rng, Seed};

pub const PAD: i64 = -100;

fn normal(rng: &mut Rng) -> f64 {
    let word = rng.next_u64();
    // Four uniform numbers are near enough to a bell, and quick to draw.
    let sum: u64 = (0..4).map(|part| word >> (16 * part) & 0xffff).sum();
    (sum as f64 + rng.uniform() - 131_070.5) / 37_837.0
}

/// Logits that favour the target, and targets of which the last `padded` of each 100 are [`PAD`].
pub fn logits(rows: usize, classes: usize, padded: usize) -> (Array2<f32>, Array1<i64>) {
    let mut rng = Seed::new(1).rng();
    let mut logits = Array2::from_shape_simple_fn((rows, classes), || normal(&mut rng) as f32);
    let targets = Array1::from_shape_fn(rows, |row| {
        let target = rng.below(classes);
        logits[[row, target]] += 2.0;
        if row % 100 < 100 - padded {
            target as i64
        } else {
            PAD
        }
    });
    (logits, targets)
}

/// Predicted and true classes that agree in about four rows of five.
pub fn labels(rows: usize, classes: usize) -> (Vec<i64>, Vec<i64>) {
    let mut rng = Seed::new(2).rng();
    let pair = |_| {
        let target = rng.below(classes);
        (
            if rng.below(5) == 0 {
                rng.below(classes)
            } else {
                target
            } as i64,
            target as i64,
        )
    };
    (0..rows).map(pair).unzip()
}

/// Probabilities, as the sigmoid of `shape` of a noisy margin, with one positive in `one_in`.
pub fn scores(rows: usize, one_in: usize, shape: fn(f64) -> f64) -> (Vec<f32>, Vec<i64>) {
    let mut rng = Seed::new(3).rng();
    let pair = |_| {
        let positive = rng.below(one_in) == 0;
        let margin = shape(normal(&mut rng) + f64::from(positive) - 0.5);
        ((1.0 / (1.0 + (-margin).exp())) as f32, i64::from(positive))
    };
    (0..rows).map(pair).unzip()
}

/// Positive predictions near their targets.
pub fn values(rows: usize) -> (Array1<f32>, Array1<f32>) {
    let mut rng = Seed::new(4).rng();
    let targets = Array1::from_shape_simple_fn(rows, || (10.0 + normal(&mut rng)) as f32);
    (
        targets.mapv(|target| target + normal(&mut rng) as f32),
        targets,
    )
}

pub fn weights(rows: usize) -> Vec<f64> {
    let mut rng = Seed::new(5).rng();
    (0..rows).map(|_| 0.5 + rng.uniform()).collect()
}

/// Hypotheses and references of 25 words, which differ in about one word of four.
pub fn sentences(count: usize) -> (Vec<String>, Vec<String>) {
    let mut rng = Seed::new(6).rng();
    let word = |rng: &mut Rng| {
        format!(
            "{:x}",
            (20_000f64.powf(rng.uniform()) as u32).wrapping_mul(7919) % 1_000_003
        )
    };
    let pair = |_| {
        let reference: Vec<String> = (0..25).map(|_| word(&mut rng)).collect();
        let changed = reference.iter().map(|kept| {
            if rng.below(4) == 0 {
                word(&mut rng)
            } else {
                kept.clone()
            }
        });
        (changed.collect::<Vec<_>>().join(" "), reference.join(" "))
    };
    (0..count).map(pair).unzip()
}
