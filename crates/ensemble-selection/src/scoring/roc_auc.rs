//! ROC-AUC, exactly or as a quick upper bound.

use batchwise_tensor_core::kernels::blend::Precision;

use super::contests::{Contest, Feed, Standing, Take, Tally, contests};
use super::workers::Workers;
use super::{Blend, Columns, Layout, Reader, Scorer};
use crate::{Error, Pool};

/// The cost of ranking one score.
const COST: usize = 40;
/// With fewer rows, a bound is neither close nor much quicker.
const FEWEST_ROWS_TO_BOUND: usize = 512;

pub(super) struct Ranks<'p, F> {
    columns: Columns<'p, F>,
    contests: Vec<Contest>,
    workers: Workers<Buffers<F>>,
    ranks_logits: bool,
}

#[derive(Default)]
struct Buffers<F> {
    reader: Reader<F>,
    sums: Vec<f64>,
    block: Vec<F>,
    /// A blend of several classes, one class after another.
    by_class: Vec<F>,
    tally: Tally<F>,
}

impl<'p, F: Precision> Ranks<'p, F> {
    pub fn new(pool: &'p Pool<'p>, layout: Layout, rounds: usize) -> Result<Self, Error> {
        let (rows, width) = (pool.rows(), pool.task().width());
        let per_row = 4 * size_of::<F>() + 4 + if pool.weights.is_some() { 16 } else { 0 };
        let bytes = rows * (per_row + if width > 1 { width * size_of::<F>() } else { 0 });
        // A round's offsets take as much as an `f32` model, and each thread's counts a little more.
        let (mut room, bytes) = (
            pool.room().saturating_sub(4 * rows * width),
            bytes + (rows * 16).min(1 << 19),
        );
        Ok(Self {
            contests: contests(pool)?,
            workers: Workers::new(pool, &mut room, bytes, rows * width * COST),
            columns: Columns::new(pool, layout, rounds, room)?,
            ranks_logits: layout == Layout::AsGiven,
        })
    }

    /// The mean area over the contests, once `slot` has joined `blend` with `weight`.
    fn area(&self, blend: &Blend, slot: usize, weight: f64, buffers: &mut Buffers<F>) -> f64 {
        let Buffers {
            reader,
            sums,
            block,
            by_class,
            tally,
        } = buffers;
        let pool = self.columns.pool;
        let mut blocks = |take: &mut Take<'_, F>| {
            for rows in self.columns.blocks(0..pool.rows()) {
                if blend.total == 0.0 {
                    take(rows.clone(), self.columns.read(&[slot], rows, reader)[0]);
                    continue;
                }
                let sums = self.columns.sums(blend, rows.clone(), reader, sums);
                let values = self.columns.read(&[slot], rows.clone(), reader)[0];
                block.resize(block.len().max(values.len()), F::ZERO);
                F::mix(
                    &mut block[..values.len()],
                    sums,
                    values,
                    [weight, blend.total + weight],
                );
                take(rows, &block[..values.len()]);
            }
        };
        tally.ranks.logits = self.ranks_logits;
        self.mean(&mut blocks, by_class, &mut |index, scores| {
            tally.area(pool, &self.contests[index], scores)
        })
    }

    /// At least [`Self::area`] with weight 1.
    fn ceiling(&self, blend: &[Standing], slot: usize, buffers: &mut Buffers<F>) -> f64 {
        let Buffers {
            reader,
            by_class,
            tally,
            ..
        } = buffers;
        let (pool, rows) = (self.columns.pool, self.columns.pool.rows());
        let mut blocks = |take: &mut Take<'_, F>| {
            for rows in self.columns.blocks(0..rows) {
                take(rows.clone(), self.columns.read(&[slot], rows, reader)[0]);
            }
        };
        self.mean(&mut blocks, by_class, &mut |index, values| {
            tally.ceiling(pool, &self.contests[index], &blend[index], values)
        })
    }

    /// The mean of `measure` over the contests. It gets a contest's number, and its class's share of
    /// what `blocks` gives.
    fn mean(
        &self,
        blocks: &mut Feed<'_, F>,
        by_class: &mut Vec<F>,
        measure: &mut dyn FnMut(usize, &mut Feed<'_, F>) -> f64,
    ) -> f64 {
        let (rows, width) = (self.columns.pool.rows(), self.columns.width());
        if width == 1 {
            return measure(0, blocks);
        }
        by_class.resize(self.columns.len(), F::ZERO);
        blocks(&mut |block, values| {
            let lines: Vec<&[F]> = values.chunks_exact(width).collect();
            F::transpose(&lines, 0..width, &mut by_class[block.start..], rows);
        });
        let measures = self.contests.iter().enumerate().map(|(index, contest)| {
            measure(index, &mut |take| {
                take(0..rows, &by_class[contest.class * rows..][..rows])
            })
        });
        measures.sum::<f64>() / self.contests.len() as f64
    }
}

impl<F: Precision> Scorer for Ranks<'_, F> {
    fn add(&self, blend: &mut Blend, slot: usize, weight: f64) {
        self.columns.add(&mut blend.sums, slot, weight);
    }

    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        self.workers.map(slots, |slot, buffers| {
            Ok(self.area(blend, slot, weight, buffers))
        })
    }

    fn bounds(&self, blend: &Blend, slots: &[usize]) -> Option<Vec<f64>> {
        let pool = self.columns.pool;
        if pool.rows() < FEWEST_ROWS_TO_BOUND || blend.sums.is_empty() {
            return None;
        }
        let blend: Vec<Standing> = self
            .contests
            .iter()
            .map(|contest| contest.standing(pool, blend))
            .collect();
        self.workers
            .map(slots, |slot, buffers| {
                Ok(self.ceiling(&blend, slot, buffers))
            })
            .ok()
    }
}
