//! Any function of a candidate's whole blend.

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{memory, parallel};

use super::{Blend, Columns, Scorer};
use crate::{Error, Pool};

/// The cost of a call and of each value, for a function that we know nothing about.
const COST: [usize; 2] = [16_000, 32];

type Score<'p, T> = dyn Fn(&[T]) -> Result<f64, Error> + Sync + 'p;

/// Blends predictions of type `F` into a buffer of `T`, and scores that.
pub(super) struct Whole<'p, F, T> {
    columns: Columns<'p, F>,
    score: Box<Score<'p, T>>,
}

impl<'p, F: Precision, T: Precision> Whole<'p, F, T> {
    pub fn new(
        pool: &Pool<'p>,
        score: impl Fn(&[T]) -> Result<f64, Error> + Sync + 'p,
    ) -> Result<Self, Error> {
        Ok(Self {
            columns: Columns::whole(&pool.outputs)?,
            score: Box::new(score),
        })
    }
}

impl<F: Precision, T: Precision> Scorer for Whole<'_, F, T> {
    fn len(&self) -> usize {
        self.columns.get(0).len()
    }

    fn add(&self, sums: &mut [f64], slot: usize, weight: f64) {
        F::add_scaled(sums, self.columns.get(slot), weight);
    }

    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        let (len, total) = (self.len(), blend.total + weight);
        let chunks = parallel::map_chunks(slots.len(), COST[0] + len * COST[1], |chunk| {
            let mut blended = memory::zeros::<T>(&[len])?;
            let score = |&slot: &usize| {
                let terms = blend.sums.iter().zip(self.columns.get(slot));
                vectorize(
                    #[inline(always)]
                    || {
                        // Dividing keeps a probability from passing 1, as a reciprocal would not.
                        for (out, (sum, value)) in blended.iter_mut().zip(terms) {
                            *out = T::from_f64((sum + weight * value.to_f64()) / total);
                        }
                    },
                );
                (self.score)(&blended)
            };
            slots[chunk]
                .iter()
                .map(score)
                .collect::<Result<Vec<_>, _>>()
        });
        Ok(chunks.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    }
}
