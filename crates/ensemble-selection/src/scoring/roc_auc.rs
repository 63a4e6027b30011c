//! ROC-AUC on columns that were split by class once.

use std::ops::Range;

use batchwise_tensor_core::kernels::blend::{Precision, RankBuffers, Side};
use batchwise_tensor_core::parallel;
use batchwise_tensor_core::simd::vectorize;

use super::{Blend, Columns, Scorer};
use crate::{Error, Pool};

/// The cost of ranking one score.
const COST: usize = 40;

pub(super) struct Ranks<'p, F> {
    /// For each contest, the scores of its positive rows and then those of the others.
    columns: Columns<'p, F>,
    contests: Vec<Contest>,
    /// The weight of each score's row, as a share of its side's.
    weights: Option<Vec<f64>>,
}

/// One class against the rest.
struct Contest {
    scores: Range<usize>,
    positives: usize,
}

impl<'p, F: Precision> Ranks<'p, F> {
    pub fn new(pool: &'p Pool<'p>) -> Result<Self, Error> {
        let width = pool.task().width();
        let counted: Vec<usize> = (0..pool.rows())
            .filter(|&row| pool.weight(row) > 0.0)
            .collect();
        let mut present = vec![false; width.max(2)];
        counted
            .iter()
            .for_each(|&row| present[pool.class(row)] = true);
        let classes: Vec<usize> = (0..present.len()).filter(|&class| present[class]).collect();
        if classes.len() < 2 {
            return Err(Error::Unsupported {
                what: "ROC-AUC".into(),
                needs: "rows of at least two classes",
            });
        }
        let (mut contests, mut positions) = (Vec::new(), Vec::new());
        let mut weights = pool.weights.as_ref().map(|_| Vec::new());
        for &class in &classes[usize::from(width == 1)..] {
            let sides: (Vec<usize>, _) = counted.iter().partition(|&&row| pool.class(row) == class);
            let scores = positions.len()..positions.len() + counted.len();
            contests.push(Contest {
                scores,
                positives: sides.0.len(),
            });
            for rows in [sides.0, sides.1] {
                positions.extend(
                    rows.iter()
                        .map(|row| (row * width + class.min(width - 1)) as u32),
                );
                if let Some(weights) = &mut weights {
                    let total: f64 = rows.iter().map(|&row| pool.weight(row)).sum();
                    weights.extend(rows.iter().map(|&row| pool.weight(row) / total));
                }
            }
        }
        let columns = Columns::by_model(&pool.outputs, positions.len(), |slot, scratch, out| {
            let values = pool.outputs.read(slot, 0..pool.rows(), scratch);
            out.map(&positions, |&position| values[position as usize]);
        })?;
        Ok(Self {
            columns,
            contests,
            weights,
        })
    }

    fn area(&self, contest: &Contest, scores: &[F], buffers: &mut RankBuffers<F>) -> f64 {
        let weights = self
            .weights
            .as_ref()
            .map(|weights| &weights[contest.scores.clone()]);
        let [positives, negatives] =
            [0..contest.positives, contest.positives..scores.len()].map(|range| Side {
                scores: &scores[range.clone()],
                weights: weights.map(|weights| &weights[range]),
            });
        let sizes = [positives, negatives].map(|side| side.scores.len() as f64);
        let all = if weights.is_some() {
            1.0
        } else {
            sizes[0] * sizes[1]
        };
        let in_order = if sizes[0] < sizes[1] {
            all - F::pairs_below(positives, negatives, buffers)
        } else {
            F::pairs_below(negatives, positives, buffers)
        };
        (in_order / all).clamp(0.0, 1.0)
    }
}

impl<F: Precision> Scorer for Ranks<'_, F> {
    fn len(&self) -> usize {
        self.columns.get(0).len()
    }

    fn add(&self, sums: &mut [f64], slot: usize, weight: f64) {
        F::add_scaled(sums, self.columns.get(slot), weight);
    }

    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        let scale = blend.scale(weight);
        let chunks = parallel::map_chunks(slots.len(), self.len() * COST, |chunk| {
            let mut blended = vec![F::ZERO; self.contests[0].scores.len()];
            let mut buffers = RankBuffers::default();
            let mut area = |slot: usize, contest: &Contest| {
                let sums = &blend.sums[contest.scores.clone()];
                let values = &self.columns.get(slot)[contest.scores.clone()];
                vectorize(
                    #[inline(always)]
                    || {
                        for ((out, sum), value) in blended.iter_mut().zip(sums).zip(values) {
                            *out = F::from_f64((sum + weight * value.to_f64()) * scale);
                        }
                    },
                );
                self.area(contest, &blended, &mut buffers)
            };
            let mean = |&slot: &usize| {
                let areas = self.contests.iter().map(|contest| area(slot, contest));
                areas.sum::<f64>() / self.contests.len() as f64
            };
            slots[chunk].iter().map(mean).collect::<Vec<_>>()
        });
        Ok(chunks.concat())
    }
}
