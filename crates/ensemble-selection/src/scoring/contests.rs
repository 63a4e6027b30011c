//! The area under the ROC curve of one class against the rest.

use std::ops::Range;

use batchwise_tensor_core::kernels::blend::{
    Precision, RankBuffers, RocCeiling, SPLIT_SLACK, ScoreRange, Side,
};

use super::Blend;
use crate::{Error, Pool, Task};

/// Takes the values of some rows.
pub(super) type Take<'t, F> = dyn FnMut(Range<usize>, &[F]) + 't;
/// Hands over every row's values, in order.
pub(super) type Feed<'f, F> = dyn FnMut(&mut Take<'_, F>) + 'f;

/// One class against the rest. Each pair is of the negative rows and then the positive ones.
pub(super) struct Contest {
    pub class: usize,
    rows: [usize; 2],
    weights: [f64; 2],
}

/// A blend's scores in one contest, as [`Precision::add_to_ceiling`] takes them.
pub(super) struct Standing {
    range: ScoreRange,
    offsets: Vec<f32>,
    step: f32,
}

/// Room to count one contest at a time.
#[derive(Default)]
pub(super) struct Tally<F> {
    /// The class that `flags` and `shares` are for.
    class: Option<usize>,
    flags: Vec<u8>,
    /// Each row's share of its side's weight.
    shares: [Vec<f64>; 2],
    scores: [Vec<F>; 2],
    pub ranks: RankBuffers<F>,
    ceiling: RocCeiling,
}

/// One for class 1 of a binary pool, and otherwise for each class that has rows that count.
pub(super) fn contests(pool: &Pool<'_>) -> Result<Vec<Contest>, Error> {
    let classes = pool.task().width().max(2);
    let (mut rows, mut weights) = (vec![0; classes], vec![0.0; classes]);
    for row in 0..pool.rows() {
        rows[pool.class(row)] += 1;
    }
    match &pool.weights {
        Some(all) => all
            .iter()
            .enumerate()
            .for_each(|(row, weight)| weights[pool.class(row)] += weight),
        None => weights = rows.iter().map(|&rows| rows as f64).collect(),
    }
    if weights.iter().filter(|&&weight| weight > 0.0).count() < 2 {
        return Err(Error::Unsupported {
            what: "ROC-AUC".into(),
            needs: "rows of at least two classes",
        });
    }
    // Taking a heavy class from the total would lose the light ones.
    let mut after = vec![0.0; classes];
    (1..classes)
        .rev()
        .for_each(|class| after[class - 1] = after[class] + weights[class]);
    let (mut before, mut contests) = (0.0, Vec::new());
    for class in 0..classes {
        if weights[class] > 0.0 && (class == 1 || pool.task() != Task::Binary) {
            contests.push(Contest {
                class,
                rows: [pool.rows() - rows[class], rows[class]],
                weights: [before + after[class], weights[class]],
            });
        }
        before += weights[class];
    }
    Ok(contests)
}

fn make_room<T: Copy + Default>(sides: &mut [Vec<T>; 2], contest: &Contest) {
    for (side, rows) in sides.iter_mut().zip(contest.rows) {
        let len = side.len().max(rows + SPLIT_SLACK);
        side.reserve_exact(len - side.len());
        side.resize(len, T::default());
    }
}

impl<F: Precision> Tally<F> {
    /// The area, from each row's score.
    pub fn area(&mut self, pool: &Pool<'_>, contest: &Contest, scores: &mut Feed<'_, F>) -> f64 {
        self.turn_to(pool, contest);
        make_room(&mut self.scores, contest);
        let ([negatives, positives], [mut low, mut high]) = (&mut self.scores, [0; 2]);
        scores(&mut |rows, scores| {
            let added = F::split(
                scores,
                &self.flags[rows],
                [&mut negatives[low..], &mut positives[high..]],
            );
            (low, high) = (low + added[0], high + added[1]);
        });
        let shares = shares(&self.shares, pool, contest);
        let [negatives, positives] = [0, 1].map(|side| Side {
            scores: &self.scores[side][..contest.rows[side]],
            weights: shares.map(|shares| shares[side]),
        });
        let all = contest.pairs(pool);
        let in_order = if contest.rows[1] < contest.rows[0] {
            all - F::pairs_below(positives, negatives, &mut self.ranks)
        } else {
            F::pairs_below(negatives, positives, &mut self.ranks)
        };
        (in_order / all).clamp(0.0, 1.0)
    }

    /// At least the area once a candidate with these values has joined `blend`, or else NaN.
    pub fn ceiling(
        &mut self,
        pool: &Pool<'_>,
        contest: &Contest,
        blend: &Standing,
        values: &mut Feed<'_, F>,
    ) -> f64 {
        if pool.weights.is_some() {
            self.turn_to(pool, contest);
        }
        self.ceiling.start(blend.range, contest.rows);
        values(&mut |rows, values| {
            F::add_to_ceiling(&mut self.ceiling, &blend.offsets[rows], blend.step, values)
        });
        // The margin is far above the rounding of weighted sums.
        self.ceiling.pairs(shares(&self.shares, pool, contest)) / contest.pairs(pool) + 1e-10
    }

    fn turn_to(&mut self, pool: &Pool<'_>, contest: &Contest) {
        if self.class.replace(contest.class) == Some(contest.class) {
            return;
        }
        pool.targets.flag(contest.class, &mut self.flags);
        if let Some(weights) = &pool.weights {
            make_room(&mut self.shares, contest);
            f64::split(
                weights,
                &self.flags,
                self.shares.each_mut().map(Vec::as_mut_slice),
            );
            for side in 0..2 {
                let shares = &mut self.shares[side][..contest.rows[side]];
                shares
                    .iter_mut()
                    .for_each(|share| *share /= contest.weights[side]);
            }
        }
    }
}

fn shares<'s>(
    all: &'s [Vec<f64>; 2],
    pool: &Pool<'_>,
    contest: &Contest,
) -> Option<[&'s [f64]; 2]> {
    pool.weights
        .as_ref()
        .map(|_| [0, 1].map(|side| &all[side][..contest.rows[side]]))
}

impl Contest {
    /// The weight of all pairs, as [`Tally`] counts it.
    fn pairs(&self, pool: &Pool<'_>) -> f64 {
        if pool.weights.is_some() {
            1.0
        } else {
            self.weights[0] * self.weights[1]
        }
    }

    /// `blend` has its sums.
    pub fn standing(&self, pool: &Pool<'_>, blend: &Blend) -> Standing {
        let (width, scale, mut flags) = (pool.task().width(), blend.scale(1.0), Vec::new());
        let sums = &blend.sums[self.class.min(width - 1)..];
        pool.targets.flag(self.class, &mut flags);
        let offset = |(row, flag): (usize, u8)| {
            let size = ((sums[row * width] * scale) as f32).abs();
            f32::from_bits(size.to_bits() | u32::from(flag) << 31)
        };
        Standing {
            range: ScoreRange::of(pool.rows(), |row| sums[row * width] / blend.total),
            offsets: flags.into_iter().enumerate().map(offset).collect(),
            step: scale as f32,
        }
    }
}
