//! Squared error from the dot products of the models' residuals. Once they are known, a round
//! does not look at the rows.

use std::ops::Range;

use batchwise_tensor_core::kernels::blend::{GRAM_ALIGNMENT, Loss, Precision};
use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{memory, parallel};

use super::pointwise::Mean;
use super::{Blend, Pointwise, Scorer};
use crate::Error;

/// Values a model in one block: short enough for an `f32` sum, and for the second cache.
/// It is no power of two, so that its rows do not compete for the same cache sets.
const BLOCK: usize = 528;
/// Values of a block from which its best model is guessed.
const GLANCE: usize = 32;
/// Up to this many products, summing them in `f64` costs about a millisecond.
const FEW_PRODUCTS: usize = 1 << 24;
/// The most tasks that the rows are cut into. Each has a matrix of its own.
const MOST_TASKS: usize = 16;

/// Whether the matrix is small, and quicker to make than `rounds` passes over the pool.
pub(super) fn pays(models: usize, rounds: usize) -> bool {
    rounds > 1 && models <= rounds.saturating_mul(16).min(1024)
}

pub(super) struct Gram {
    models: usize,
    products: Vec<f64>,
    mean: Mean,
}

impl Gram {
    pub fn new<F: Precision>(errors: Pointwise<'_, F>) -> Result<Self, Error> {
        let Pointwise {
            models,
            mean,
            targets,
            ..
        } = &errors;
        let (models, columns) = (*models, errors.columns.pick(0..*models));
        let weights = errors.weights.as_deref();
        let mut products = Vec::new();
        if size_of::<F>() == 4 && models * models * targets.len() > 2 * FEW_PRODUCTS {
            products = residual_gram::<F, F>(&columns, targets, weights)?;
        }
        // Outside this range, products may have overflowed or underflowed in `f32`.
        let sound = |square: &f64| (1e-15..1e30).contains(square);
        if products.is_empty() || !products.iter().step_by(models + 1).all(sound) {
            products = residual_gram::<F, f64>(&columns, targets, weights)?;
        }
        Ok(Self {
            models,
            products,
            mean: *mean,
        })
    }
}

impl Scorer for Gram {
    fn len(&self) -> usize {
        self.models
    }

    fn add(&self, sums: &mut [f64], slot: usize, weight: f64) {
        f64::add_scaled(
            sums,
            &self.products[slot * self.models..][..self.models],
            weight,
        );
    }

    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        let own: f64 = blend
            .weights
            .iter()
            .zip(&blend.sums)
            .map(|(w, sum)| w * sum)
            .sum();
        let score = |&slot: &usize| {
            let square = self.products[slot * (self.models + 1)];
            let total = own + weight * (2.0 * blend.sums[slot] + weight * square);
            self.mean.of(total / (blend.total + weight).powi(2))
        };
        Ok(slots.iter().map(score).collect())
    }
}

/// The weighted dot products of `column - targets` for every pair of columns, as a square
/// matrix. They are summed in `Sum` within a block, and in `f64` across blocks.
///
/// In each block, the products are taken of the best column's residual and of the others'
/// differences from that column. What tells near-identical models apart then keeps its digits.
pub(crate) fn residual_gram<F: Precision, Sum: Precision>(
    columns: &[&[F]],
    targets: &[f64],
    weights: Option<&[f64]>,
) -> Result<Vec<f64>, Error> {
    let (models, len) = (columns.len(), targets.len());
    let side = models + 1;
    let tasks = if parallel::pays(len, side * side / 4) {
        len / (8 * side).max(4 * BLOCK)
    } else {
        1
    };
    let step = len
        .div_ceil(tasks.clamp(1, MOST_TASKS))
        .next_multiple_of(BLOCK);
    let (tasks, widest) = (
        len.div_ceil(step),
        len.min(BLOCK).next_multiple_of(GRAM_ALIGNMENT),
    );
    // One allocation for all the tasks is large enough for huge pages.
    let mut totals = memory::zeros::<f64>(&[tasks, side, side])?;
    let mut blocks = memory::zeros::<Sum>(&[tasks * side * widest + GRAM_ALIGNMENT])?;
    let aligned = blocks.as_ptr().align_offset(64).min(GRAM_ALIGNMENT);
    let rooms = totals
        .chunks_mut(side * side)
        .zip(blocks[aligned..].chunks_mut(side * widest));
    parallel::map(
        (0..len).step_by(step).zip(rooms),
        |(start, (totals, block))| {
            for first in (start..len.min(start + step)).step_by(BLOCK) {
                let range = first..len.min(first + BLOCK);
                let width = range.len().next_multiple_of(GRAM_ALIGNMENT);
                let block = &mut block[..side * width];
                pack(block, width, columns, range, targets, weights);
                Sum::add_gram(totals, block, width);
            }
        },
    );
    let (totals, others) = totals.split_at_mut(side * side);
    others
        .chunks(side * side)
        .for_each(|other| f64::add_scaled(totals, other, 1.0));
    let (with_best, best) = (&totals[models * side..], totals[side * side - 1]);
    let mut products = memory::with_capacity(&[models, models])?;
    for i in 0..models {
        products
            .extend((0..models).map(|j| {
                best + (with_best[i] + with_best[j]) + totals[i.max(j) * side + i.min(j)]
            }));
    }
    Ok(products)
}

/// Writes each column's difference from the best one, and then that one's residual.
fn pack<F: Precision, Sum: Precision>(
    block: &mut [Sum],
    width: usize,
    columns: &[&[F]],
    range: Range<usize>,
    targets: &[f64],
    weights: Option<&[f64]>,
) {
    let columns: Vec<&[F]> = columns
        .iter()
        .map(|column| &column[range.clone()])
        .collect();
    let targets = &targets[range.clone()];
    let weights = weights.map(|weights| &weights[range]);
    let roots = weights
        .unwrap_or(&[])
        .iter()
        .map(|weight| Sum::from_f64(weight.sqrt()));
    let roots: Vec<Sum> = roots.collect();
    let best = reference(&columns, targets, weights);
    vectorize(
        #[inline(always)]
        || {
            let narrow = |value: F| Sum::from_f64(value.to_f64());
            for (slot, row) in block.chunks_exact_mut(width).enumerate() {
                let (row, padding) = row.split_at_mut(targets.len());
                padding.fill(Sum::ZERO);
                if let Some(&column) = columns.get(slot) {
                    for ((out, &value), &best) in row.iter_mut().zip(column).zip(best) {
                        *out = narrow(value) - narrow(best);
                    }
                } else {
                    for ((out, best), target) in row.iter_mut().zip(best).zip(targets) {
                        *out = Sum::from_f64(best.to_f64() - target);
                    }
                }
                for (out, &root) in row.iter_mut().zip(&roots) {
                    *out *= root;
                }
            }
        },
    );
}

/// A column whose error is not far above the least.
fn reference<'c, F: Precision>(
    columns: &[&'c [F]],
    targets: &[f64],
    weights: Option<&[f64]>,
) -> &'c [F] {
    let least = |columns: &[&'c [F]], len: usize| {
        let heads: Vec<&[F]> = columns.iter().map(|column| &column[..len]).collect();
        let errors = F::total_losses(
            Loss::Square,
            &targets[..len],
            -1.0,
            &heads,
            weights.map(|w| &w[..len]),
        );
        let best = errors
            .into_iter()
            .zip(columns)
            .min_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(error, &column)| (error, column))
            .expect("there is a model")
    };
    // No column's whole error is below the least on its first values, so those mostly settle it.
    let (lower_bound, guess) = least(columns, targets.len().min(GLANCE));
    if least(&[guess], targets.len()).0 <= lower_bound * (4 * BLOCK / GLANCE) as f64 {
        return guess;
    }
    least(columns, targets.len()).1
}
