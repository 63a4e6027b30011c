//! Accuracy from margins: by how much each model prefers a row's true class to a rival.
//!
//! The margins of one row and rival lie together, one a model, so one load tries many candidates.
//! A round reads only those that some candidate could tip, and the share of those falls as the
//! blend grows.

use std::marker::PhantomData;
use std::ops::Range;

use batchwise_tensor_core::kernels::blend::{Hurdle, Precision, add_where_cleared};
use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{memory, parallel};

use super::{Blend, Scorer};
use crate::pool::Scratch;
use crate::{Error, Pool};

/// Values a model that are turned on their side together.
const BLOCK: usize = 320;
/// Models that are read together, to fill one vector of the turned block.
const TOGETHER: usize = 8;
/// Hurdles that go to the kernel together, so that it can fetch ahead.
const BATCH: usize = 256;

pub(super) struct Margins<'p, F> {
    pool: &'p Pool<'p>,
    margins: Vec<f32>,
    parts: Vec<Part>,
    precision: PhantomData<F>,
}

/// A stretch of rows, which is one task for a thread.
#[derive(Default)]
struct Part {
    /// Where its margins start. There is one for each model and rival.
    start: usize,
    /// The weight of the rows that every blend gets right.
    always_right: f64,
    rows: Vec<Row>,
    rivals: Vec<Rival>,
}

/// A row that some blends get right and others may not.
struct Row {
    weight: f64,
    /// The place of its true class in the sums.
    target: u32,
    rivals: u32,
}

/// A class that some model likes at least as much as the true one.
struct Rival {
    /// Its place in the sums.
    position: u32,
    wins_ties: bool,
    lowest: f32,
    highest: f32,
}

impl<'p, F: Precision> Margins<'p, F> {
    pub fn new(pool: &'p Pool<'p>) -> Result<Self, Error> {
        let (rows, models) = (pool.rows(), pool.outputs.models());
        let per_row = (pool.task().width() - 1).max(1) * models;
        // Room that goes unused is never touched, and so takes no memory.
        let mut margins = memory::zeros::<f32>(&[rows, per_row])?;
        let step = parallel::chunk_len(rows, models * pool.outputs.row_cost());
        let parts = parallel::map(
            margins.chunks_mut(step * per_row).enumerate(),
            |(index, out)| {
                let mut part = Part {
                    start: index * step * per_row,
                    ..Part::default()
                };
                part.fill::<F>(pool, index * step..rows.min((index + 1) * step), out);
                part
            },
        );
        Ok(Self {
            pool,
            margins,
            parts,
            precision: PhantomData,
        })
    }
}

impl Part {
    fn fill<F: Precision>(&mut self, pool: &Pool<'_>, rows: Range<usize>, out: &mut [f32]) {
        let (width, models) = (pool.task().width(), pool.outputs.models());
        let (step, stride) = (
            BLOCK.div_ceil(width),
            models.next_multiple_of(models.min(TOGETHER)),
        );
        let mut turned = vec![F::ZERO; step.min(rows.len()) * width * stride];
        let mut scratch = Default::default();
        // A binary score is class 1's, against a constant half for class 0.
        let (halves, half) = (vec![F::from_f64(0.5); models], pool.outputs.len());
        for first in rows.clone().step_by(step) {
            let block = first..rows.end.min(first + step);
            turn(pool, block.clone(), &mut turned, stride, &mut scratch);
            vectorize(
                #[inline(always)]
                || {
                    for (row, turned) in block.zip(turned.chunks(width * stride)) {
                        let class = |class: usize| match (width, class) {
                            (1, 0) => (half, &halves[..]),
                            (1, _) => (row, &turned[..models]),
                            _ => (row * width + class, &turned[class * stride..][..models]),
                        };
                        self.push(pool.weight(row), pool.class(row), width.max(2), class, out);
                    }
                },
            );
        }
    }

    /// Adds a row. `class` gives a class's place in the sums, and each model's probability for it.
    #[inline(always)]
    fn push<'t, F: Precision>(
        &mut self,
        weight: f64,
        target: usize,
        classes: usize,
        class: impl Fn(usize) -> (usize, &'t [F]),
        out: &mut [f32],
    ) {
        let (before, (target_position, ours)) = (self.rivals.len(), class(target));
        for rival in (0..classes).filter(|&rival| rival != target) {
            let (position, theirs) = class(rival);
            let margins = &mut out[self.rivals.len() * ours.len()..][..ours.len()];
            // Shifted margins are positive, so their bits order them, which vectorises.
            let (mut lowest, mut highest) = (u32::MAX, 0);
            for ((margin, &ours), &theirs) in margins.iter_mut().zip(ours).zip(theirs) {
                *margin = (ours - theirs).to_f64() as f32;
                let bits = (*margin + 2.0).to_bits();
                (lowest, highest) = (lowest.min(bits), highest.max(bits));
            }
            // One step outwards makes up for the rounding of the shift.
            let [lowest, highest] =
                [lowest - 1, highest + 1].map(|bits| f32::from_bits(bits) - 2.0);
            if highest < 0.0 {
                return self.rivals.truncate(before);
            }
            if lowest <= 0.0 {
                let (position, wins_ties) = (position as u32, rival < target);
                self.rivals.push(Rival {
                    position,
                    wins_ties,
                    lowest,
                    highest,
                });
            }
        }

        match (self.rivals.len() - before) as u32 {
            0 => self.always_right += weight,
            rivals => self.rows.push(Row {
                weight,
                target: target_position as u32,
                rivals,
            }),
        }
    }

    /// The weight of the rows that each of a range of candidates would get right.
    fn right(
        &self,
        margins: &[f32],
        models: usize,
        slots: Range<usize>,
        trial: &Trial<'_>,
    ) -> Vec<f64> {
        let (mut totals, mut sure) = (vec![0.0; slots.len()], self.always_right);
        let (mut hurdles, mut open, mut next) = (Vec::new(), Vec::new(), 0);
        for row in &self.rows {
            let (ours, first) = (trial.sum(row.target), next);
            next += row.rivals as usize;
            let rivals = &self.rivals[first..next];
            let needed = |rival: &Rival| ((trial.sum(rival.position) - ours) * trial.scale) as f32;
            let (mut at_risk, mut lost) = (false, false);
            for rival in rivals {
                at_risk |= needed(rival) >= rival.lowest;
                lost |= needed(rival) > rival.highest;
            }
            if lost || !at_risk {
                sure += row.weight * f64::from(!lost);
                continue;
            }
            for (line, rival) in (first..)
                .zip(rivals)
                .filter(|(_, rival)| needed(rival) >= rival.lowest)
            {
                let start = self.start + line * models + slots.start;
                hurdles.push(Hurdle {
                    start,
                    height: needed(rival),
                    tie_clears: !rival.wins_ties,
                });
            }
            open.push((hurdles.len(), row.weight));
            if hurdles.len() >= BATCH {
                add_where_cleared(&mut totals, margins, &hurdles, &open);
                hurdles.clear();
                open.clear();
            }
        }
        add_where_cleared(&mut totals, margins, &hurdles, &open);
        totals.iter_mut().for_each(|total| *total += sure);
        totals
    }
}

/// The accuracy of one blend. For a single look at each model, this is quicker than margins.
pub(super) fn of_blend<F: Precision>(pool: &Pool<'_>, blended: &[F]) -> f64 {
    let classes = pool
        .task()
        .classes(blended)
        .into_iter()
        .zip(&*pool.targets)
        .enumerate();
    let right =
        classes.map(|(row, (class, &target))| pool.weight(row) * f64::from(class as f64 == target));
    right.sum::<f64>() / pool.total_weight()
}

/// Writes `rows` of every model as `[row][class][model]`, with the last axis `stride` long.
fn turn<F: Precision>(
    pool: &Pool<'_>,
    rows: Range<usize>,
    turned: &mut [F],
    stride: usize,
    scratch: &mut [Scratch<F>; TOGETHER],
) {
    let (outputs, last) = (&pool.outputs, pool.outputs.models() - 1);
    if stride < TOGETHER {
        for slot in 0..stride {
            let values = outputs.read(slot, rows.clone(), &mut scratch[0]);
            turned[slot..]
                .iter_mut()
                .step_by(stride)
                .zip(values)
                .for_each(|(out, &v)| *out = v);
        }
        return;
    }
    let len = rows.len() * pool.task().width();
    for first in (0..stride).step_by(TOGETHER) {
        let mut columns: [&[F]; TOGETHER] = [&[]; TOGETHER];
        for (slot, (column, scratch)) in (first..).zip(columns.iter_mut().zip(&mut *scratch)) {
            *column = &outputs.read(slot.min(last), rows.clone(), scratch)[..len];
        }
        for (at, line) in (0..len).zip(turned.chunks_exact_mut(stride)) {
            line[first..first + TOGETHER].copy_from_slice(&columns.map(|column| column[at]));
        }
    }
}

/// A blend, as a candidate with some weight meets it.
struct Trial<'b> {
    blend: &'b Blend,
    /// One over the candidate's weight.
    scale: f64,
}

impl Trial<'_> {
    #[inline]
    fn sum(&self, position: u32) -> f64 {
        self.blend
            .sums
            .get(position as usize)
            .copied()
            .unwrap_or(self.blend.total / 2.0)
    }
}

impl<F: Precision> Scorer for Margins<'_, F> {
    fn len(&self) -> usize {
        self.pool.outputs.len()
    }

    fn add(&self, sums: &mut [f64], slot: usize, weight: f64) {
        self.pool.outputs.add_to::<F>(sums, slot, weight);
    }

    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        let first = slots.iter().copied().min().unwrap_or(0);
        let span = first..slots.iter().max().map_or(0, |last| last + 1);
        let trial = Trial {
            blend,
            scale: weight.recip().min(f64::MAX),
        };
        let models = self.pool.outputs.models();
        let right = |part: &Part| part.right(&self.margins, models, span.clone(), &trial);
        let mut totals = vec![0.0; span.len()];
        for part in parallel::map(&self.parts, right) {
            f64::add_scaled(&mut totals, &part, 1.0);
        }
        let all = self.pool.total_weight();
        Ok(slots
            .iter()
            .map(|slot| (totals[slot - first] / all).min(1.0))
            .collect())
    }
}
