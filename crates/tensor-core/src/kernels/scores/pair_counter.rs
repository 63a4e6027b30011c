//! Sums over positive rows of how they stand among the others.

use super::{Ranker, Reals};

/// What is added up. Rows that tie share their places.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Goal {
    /// The area under the curve of true positives over false positives, both as counts, up to this
    /// false positive rate.
    Area(f64),
    /// The sum, over the positive rows, of the precision among the rows that score at least as high.
    Precisions,
}

/// A [`Goal`]'s sum, and the sizes of the two classes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PairSums {
    /// The sum.
    pub sum: f64,
    /// The number of positive rows, and of negative ones.
    pub sizes: [usize; 2],
}

/// Works out a [`Goal`] for one small problem after another, in the same buffers.
#[derive(Debug, Default)]
pub struct PairCounter {
    rankers: [Ranker; 2],
    ranks: [Vec<[u32; 2]>; 2],
}

/// A goal's sum over the rows so far, which come in groups from the highest scores down.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    goal: Goal,
    sizes: [usize; 2],
    /// The positives and negatives above the next group.
    pub before: [usize; 2],
    /// For the whole area, in place of `sum`: twice the pairs that the negative wins, plus the ties.
    twice_lost: u128,
    sum: f64,
}

/// Signed integers convert in one instruction.
#[inline(always)]
fn float(count: usize) -> f64 {
    count as i64 as f64
}

impl Progress {
    pub fn new(goal: Goal, sizes: [usize; 2]) -> Self {
        Self {
            goal,
            sizes,
            before: [0; 2],
            twice_lost: 0,
            sum: 0.0,
        }
    }

    /// Whether a group with this many positives adds anything.
    pub fn needs(&self, positives: usize) -> bool {
        positives > 0
            && !matches!(self.goal, Goal::Area(rate @ ..1.0) if float(self.before[1]) >= rate * float(self.sizes[1]))
    }

    pub fn pass(&mut self, [positives, negatives]: [usize; 2]) {
        self.before = [self.before[0] + positives, self.before[1] + negatives];
    }

    /// Adds groups of tied rows, each given as its positives and negatives.
    pub fn add_ties(&mut self, ties: &[[u32; 2]]) {
        let mut own = *self;
        for &[positives, negatives] in ties {
            let (rows, [found, above]) = (positives as usize, own.before);
            own.add(rows, above, above + negatives as usize, found + rows);
            own.pass([rows, negatives as usize]);
        }
        *self = own;
    }

    /// Adds `rows` positives, which have `above` negatives above them, `reached` negatives at or
    /// above them, and `found` positives at or above them.
    #[inline(always)]
    fn add(&mut self, rows: usize, above: usize, reached: usize, found: usize) {
        match self.goal {
            Goal::Area(1.0) => {
                self.twice_lost += rows as u128 * u128::from(above as u64 + reached as u64)
            }
            Goal::Area(rate) => {
                // The curve climbs evenly across the tied negatives.
                let (room, tied) = (
                    rate * float(self.sizes[1]) - float(above),
                    float(reached - above),
                );
                if room > 0.0 {
                    self.sum += float(rows)
                        * if tied > room {
                            room * room / tied / 2.0
                        } else {
                            room - tied / 2.0
                        };
                }
            }
            Goal::Precisions => {
                self.sum += float(rows) * float(found) / float((found + reached).max(1))
            }
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            twice_lost: self.twice_lost + other.twice_lost,
            sum: self.sum + other.sum,
            ..other
        }
    }

    pub fn finish(self) -> PairSums {
        let twice_all = 2 * self.sizes[0] as u128 * self.sizes[1] as u128;
        let sum = if self.goal == Goal::Area(1.0) {
            (twice_all - self.twice_lost) as f64 / 2.0
        } else {
            self.sum
        };
        PairSums {
            sum,
            sizes: self.sizes,
        }
    }
}

impl PairCounter {
    /// The sum for the scores of the positive rows and of the negative ones, none of them NaN.
    pub fn sums(&mut self, goal: Goal, classes: [Reals<'_>; 2]) -> PairSums {
        let mut progress = Progress::new(goal, classes.map(Reals::len));
        self.add(&mut progress, classes);
        progress.finish()
    }

    /// Adds a group of rows.
    pub(super) fn add(&mut self, progress: &mut Progress, classes: [Reals<'_>; 2]) {
        const CHUNK: usize = 1024;
        let (sizes, mut own) = (classes.map(Reals::len), *progress);
        let ([found, above], is_whole_area) = (own.before, own.goal == Goal::Area(1.0));
        // Pairs can be counted from either side, and holding a score costs more than asking.
        let side = usize::from(is_whole_area && sizes[1] > sizes[0]);
        let (asking, mut twice_above) = (classes[side], 0);
        self.rankers[0].hold(classes[1 - side], asking.len());
        if own.goal == Goal::Precisions {
            self.rankers[1].hold(asking, asking.len());
        }
        for first in (0..asking.len()).step_by(CHUNK) {
            let scores = asking.slice(first..asking.len().min(first + CHUNK));
            let [ranks, own_ranks] = &mut self.ranks;
            ranks.resize(scores.len(), [0; 2]);
            self.rankers[0].rank(scores, ranks);
            if is_whole_area {
                twice_above += u128::from(
                    ranks
                        .as_flattened()
                        .iter()
                        .map(|&count| u64::from(count))
                        .sum::<u64>(),
                );
                continue;
            }
            own_ranks.resize(scores.len(), [0; 2]);
            if own.goal == Goal::Precisions {
                self.rankers[1].rank(scores, own_ranks);
            }
            for (&[higher, reached], &[_, level]) in ranks.iter().zip(&*own_ranks) {
                own.add(
                    1,
                    above + higher as usize,
                    above + reached as usize,
                    found + level as usize,
                );
            }
        }
        if is_whole_area {
            let inside = if side == 0 {
                twice_above
            } else {
                2 * sizes[0] as u128 * sizes[1] as u128 - twice_above
            };
            own.twice_lost += inside + 2 * sizes[0] as u128 * above as u128;
        }
        own.pass(sizes);
        *progress = own;
    }
}
