//! Accuracy from each candidate's blend, which is quickest for few models or a single look.

use std::ops::Range;

use batchwise_tensor_core::kernels::blend::{Loss, Precision};
use batchwise_tensor_core::simd::vectorize;

use super::{Blend, Columns, Layout, Reader, Scorer};
use crate::{Error, Pool};

pub(super) struct Accuracy<'p, F> {
    pub columns: Columns<'p, F>,
    total_weight: f64,
}

#[derive(Default)]
struct Buffers<F> {
    reader: Reader<F>,
    sums: Vec<f64>,
    blended: Vec<F>,
    targets: Vec<F>,
    /// Where each row's true class is in the block.
    places: Vec<usize>,
    /// The true class's probability, and then 1 if the row is right.
    right: Vec<F>,
    rivals: Vec<F>,
}

impl<'p, F: Precision> Accuracy<'p, F> {
    /// As [`Columns::new`].
    pub fn new(pool: &'p Pool<'p>, passes: usize, room: usize) -> Result<Self, Error> {
        Ok(Self {
            columns: Columns::new(pool, Layout::Whole, passes, room)?,
            total_weight: pool.total_weight(),
        })
    }

    pub fn share(&self, weight: f64) -> f64 {
        (weight / self.total_weight).min(1.0)
    }

    /// The weight of those `rows` that `blend` would get right after each of `slots` joined it.
    pub fn right(
        &self,
        blend: &Blend,
        slots: &[usize],
        weight: f64,
        rows: Range<usize>,
    ) -> Vec<f64> {
        let (pool, width) = (self.columns.pool, self.columns.width());
        self.columns
            .totals(slots, rows, 8, |slots, rows, buffers: &mut Buffers<F>| {
                let Buffers {
                    reader,
                    sums,
                    blended,
                    targets,
                    places,
                    right,
                    rivals,
                } = buffers;
                if width == 1 {
                    pool.targets.read(rows.clone(), targets);
                } else {
                    places.clear();
                    places.extend(
                        rows.clone()
                            .map(|row| (row - rows.start) * width + pool.class(row)),
                    );
                }
                blended.resize(rows.len() * width, F::ZERO);
                right.resize(rows.len(), F::ZERO);
                rivals.resize(rows.len(), F::ZERO);
                let sums = self.columns.sums(blend, rows.clone(), reader, sums);
                let mut total = |values: &&[F]| {
                    F::mix(blended, sums, values, [weight, blend.total + weight]);
                    if width == 1 {
                        mark_binary(blended, targets, right);
                    } else {
                        mark(blended, places, right, rivals);
                    }
                    match pool.weights_of(rows.clone()) {
                        Some(weights) => {
                            F::total_losses(Loss::Product, weights, 1.0, &[right], None)[0]
                        }
                        None => count(right),
                    }
                };
                self.columns.map(slots, rows.clone(), reader, |columns| {
                    columns.iter().map(&mut total).collect()
                })
            })
    }
}

fn mark_binary<F: Precision>(blended: &[F], targets: &[F], right: &mut [F]) {
    vectorize(
        #[inline(always)]
        || {
            for ((right, &chance), &class) in right.iter_mut().zip(blended).zip(targets) {
                *right = if chance > F::from_f64(0.5) {
                    class
                } else {
                    F::ONE - class
                };
            }
        },
    );
}

/// Takes the true class out of each row, and compares it with the highest that is left.
fn mark<F: Precision>(blended: &mut [F], places: &[usize], right: &mut [F], rivals: &mut [F]) {
    let width = blended.len() / places.len();
    for (ours, &place) in right.iter_mut().zip(places) {
        *ours = std::mem::replace(&mut blended[place], -F::ONE);
    }
    F::row_maxima(blended, width, rivals);
    for (row, (right, &rival)) in right.iter_mut().zip(&*rivals).enumerate() {
        let wins = if *right == rival {
            !blended[row * width..places[row]].contains(&rival)
        } else {
            *right > rival
        };
        *right = F::from(wins);
    }
}

fn count<F: Precision>(right: &[F]) -> f64 {
    vectorize(
        #[inline(always)]
        || {
            right
                .iter()
                .map(|&right| u32::from(right > F::ZERO))
                .sum::<u32>()
        },
    )
    .into()
}

impl<F: Precision> Scorer for Accuracy<'_, F> {
    fn add(&self, blend: &mut Blend, slot: usize, weight: f64) {
        self.columns.add(&mut blend.sums, slot, weight);
    }

    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        let right = self.right(blend, slots, weight, 0..self.columns.pool.rows());
        Ok(right.into_iter().map(|right| self.share(right)).collect())
    }
}
