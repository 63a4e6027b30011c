//! Accuracy from margins: by how much each model prefers a row's true class to a rival.
//!
//! The margins of one row and rival lie together, one a model, so one load tries many candidates.
//! A round reads only those that some candidate could tip, and the share of those falls as the
//! blend grows.

use std::ops::Range;

use batchwise_tensor_core::kernels::blend::{Hurdle, Precision, add_where_cleared};
use batchwise_tensor_core::simd::vectorize;
use batchwise_tensor_core::{memory, parallel};

use super::accuracy::Accuracy;
use super::{Blend, Scorer};
use crate::pool::{Tile, cut};
use crate::{Error, Pool};

/// Values a model that are turned on their side together.
const BLOCK: usize = 320;
/// Hurdles that go to the kernel together, so that it can fetch ahead.
const BATCH: usize = 256;

pub(super) struct Margins<'p, F> {
    /// For the rows whose margins there is no room for.
    direct: Accuracy<'p, F>,
    margins: Vec<f32>,
    parts: Vec<Part>,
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
    /// The rows that came after its room was used up.
    left_out: Range<usize>,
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
        let direct = Accuracy::new(pool, 1, 0)?;
        // A line is one rival's margins.
        let line_bytes = models * size_of::<f32>() + size_of::<Rival>() + size_of::<Row>();
        let fitting = pool.room().saturating_sub(direct.columns.sums_bytes()) / line_bytes;
        let step = parallel::chunk_len(rows, models * pool.outputs.row_cost());
        let rivals = pool.task().width().max(2) - 1;
        let lines_before =
            |row: usize| (row as u64 * fitting.min(rows * rivals) as u64 / rows as u64) as usize;
        // Room that goes unused is never touched.
        let mut margins = memory::zeros::<f32>(&[lines_before(rows), models])?;
        let mut rest = &mut margins[..];
        let tasks = cut(0..rows, step).map(|rows| {
            let len = (lines_before(rows.end) - lines_before(rows.start)) * models;
            (
                rows,
                rest.split_off_mut(..len)
                    .expect("the parts add up to the whole"),
            )
        });
        let parts = parallel::map(tasks, |(rows, out)| {
            let mut part = Part {
                start: lines_before(rows.start) * models,
                rows: Vec::with_capacity(rows.len().min(out.len() / models)),
                rivals: Vec::with_capacity(out.len() / models),
                ..Part::default()
            };
            part.fill::<F>(pool, rows, out);
            part
        });
        Ok(Self {
            direct,
            margins,
            parts,
        })
    }
}

impl Part {
    fn fill<F: Precision>(&mut self, pool: &Pool<'_>, rows: Range<usize>, out: &mut [f32]) {
        let (width, slots) = (pool.task().width(), pool.outputs.slots());
        let (step, models, classes) = (BLOCK.div_ceil(width), slots.len(), width.max(2));
        let (mut turned, mut tile) = (
            vec![F::ZERO; step.min(rows.len()) * width * models],
            Tile::default(),
        );
        // A binary score is class 1's, against a constant half for class 0.
        let (halves, half) = (vec![F::from_f64(0.5); models], pool.outputs.len());
        for block in cut(rows.clone(), step) {
            let columns = pool.outputs.read(&slots, block.clone(), &mut tile);
            F::transpose(&columns, 0..block.len() * width, &mut turned, models);
            let stopped = vectorize(
                #[inline(always)]
                || {
                    for (row, turned) in block.zip(turned.chunks(width * models)) {
                        if (self.rivals.len() + classes - 1) * models > out.len() {
                            return Some(row);
                        }
                        let class = |class: usize| match (width, class) {
                            (1, 0) => (half, &halves[..]),
                            (1, _) => (row, turned),
                            _ => (row * width + class, &turned[class * models..][..models]),
                        };
                        self.push(pool.weight(row), pool.class(row), classes, class, out);
                    }
                    None
                },
            );
            if let Some(row) = stopped {
                self.left_out = row..rows.end;
                return;
            }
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
    fn add(&self, blend: &mut Blend, slot: usize, weight: f64) {
        self.direct.add(blend, slot, weight);
    }

    fn scores(&self, blend: &Blend, slots: &[usize], weight: f64) -> Result<Vec<f64>, Error> {
        let first = slots.iter().copied().min().unwrap_or(0);
        let span = first..slots.iter().max().map_or(0, |last| last + 1);
        let trial = Trial {
            blend,
            scale: weight.recip().min(f64::MAX),
        };
        let models = blend.weights.len();
        let right = |part: &Part| {
            let by_margins = part.right(&self.margins, models, span.clone(), &trial);
            let mut right = self
                .direct
                .right(blend, slots, weight, part.left_out.clone());
            right
                .iter_mut()
                .zip(slots)
                .for_each(|(right, slot)| *right += by_margins[slot - first]);
            right
        };
        let mut totals = vec![0.0; slots.len()];
        for part in parallel::map(&self.parts, right) {
            f64::add_scaled(&mut totals, &part, 1.0);
        }
        Ok(totals
            .into_iter()
            .map(|total| self.direct.share(total))
            .collect())
    }
}
