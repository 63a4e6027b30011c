use std::cmp::Ordering;

use batchwise_tensor_core::Direction;

use super::{Diversity, Keep, Selector, counts};
use crate::scoring::Judge;
use crate::{Ensemble, Error, Objective, Pool};

/// Keeps the models that are least alike, with equal weights.
///
/// As in ML.NET, it goes through the pairs from the most diverse down, and takes both models of
/// each until it has enough. Within a pair, and among equal pairs, the better model goes first.
/// A bad model differs from every other, so most pools need a [floor](Self::quality_floor).
/// A round adds the next best of the kept models.
///
/// ```
/// use batchwise_ensemble_selection::prelude::*;
///
/// let predictions = [[1.0, 1.0], [0.9, 0.9], [-1.0, -1.0], [50.0, 50.0]];
/// let pool = Pool::regression(&predictions, [0.0, 0.0])?;
/// let selector = BestDiverseSelector::count(2).quality_floor(2.0);
/// assert_eq!(selector.select(&pool, Objective::Rmse)?.members(), [0, 2]);
/// # Ok::<(), batchwise_ensemble_selection::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct BestDiverseSelector {
    keep: Keep,
    diversity: Diversity,
    floor: Option<f64>,
}

impl BestDiverseSelector {
    /// Keeps as many models as [`BestPerformanceSelector::proportion`] does.
    ///
    /// [`BestPerformanceSelector::proportion`]: crate::BestPerformanceSelector::proportion
    pub fn proportion(proportion: f64) -> Self {
        Self::keeping(Keep::Proportion(proportion))
    }

    /// Keeps this many models, or all if there are fewer.
    pub fn count(count: usize) -> Self {
        Self::keeping(Keep::Count(count))
    }

    fn keeping(keep: Keep) -> Self {
        Self {
            keep,
            diversity: Diversity::default(),
            floor: None,
        }
    }

    /// The measure, [`Diversity::Disagreement`] by default.
    pub fn diversity(mut self, diversity: Diversity) -> Self {
        self.diversity = diversity;
        self
    }

    /// Leaves out every model whose own score is worse than this.
    pub fn quality_floor(mut self, score: f64) -> Self {
        self.floor = Some(score);
        self
    }

    /// The slots that reach the floor, in rising order.
    fn eligible(&self, judge: &Judge<'_>) -> Result<Vec<usize>, Error> {
        let Some(floor) = self.floor else {
            return Ok(judge.slots());
        };
        let (singles, mut slots) = (judge.singles(), judge.slots());
        slots.retain(|&slot| {
            judge.direction().best_first(singles[slot], floor) != Ordering::Greater
        });
        if slots.is_empty() || floor.is_nan() {
            let best = singles[judge.best_single()?];
            let reason = format!("the quality floor is {floor}, and the best score is {best}");
            return Err(Error::NoModel { reason });
        }
        Ok(slots)
    }
}

impl Selector for BestDiverseSelector {
    fn select(&self, pool: &Pool<'_>, objective: Objective) -> Result<Ensemble, Error> {
        let keep = self.keep.of(pool.models())?;
        let judge = Judge::new(pool, &objective, 1)?;
        let eligible = self.eligible(&judge)?;
        let (ranked, singles) = (judge.ranked(eligible.clone()), judge.into_singles());
        let pairs = self
            .diversity
            .lower_triangle(&pool.clone().with_models(&eligible))?;
        let mut ranks = vec![0; ranked.len()];
        for (rank, slot) in ranked.iter().enumerate() {
            ranks[eligible.partition_point(|other| other < slot)] = rank;
        }
        let direction = match self.diversity {
            Diversity::Disagreement => Direction::Maximize,
            _ => Direction::Minimize,
        };
        let order = by_first_pair(&pairs, &ranks, direction);
        let kept = order.into_iter().take(keep).map(|rank| ranked[rank]);
        let weights = counts(pool.outputs.models(), kept);
        Ensemble::assemble(Judge::knowing(pool, &objective, singles)?, &weights, None)
    }
}

/// The models' `ranks` in the order of their first appearance among the sorted pairs. That is each
/// one's best pair, so the pairs need no sorting.
fn by_first_pair(pairs: &[Vec<f64>], ranks: &[usize], direction: Direction) -> Vec<usize> {
    type Pair = (f64, [usize; 2]);
    let compare = |a: &Pair, b: &Pair| direction.best_first(a.0, b.0).then(a.1.cmp(&b.1));
    let mut best: Vec<Pair> = vec![(f64::NAN, [usize::MAX; 2]); ranks.len()];
    for (i, (row, &a)) in pairs.iter().zip(ranks).enumerate() {
        for (&measure, &b) in row[..i].iter().zip(ranks) {
            let pair = (measure, [a.min(b), a.max(b)]);
            for rank in [a, b] {
                if compare(&pair, &best[rank]).is_lt() {
                    best[rank] = pair;
                }
            }
        }
    }
    let mut order: Vec<usize> = (0..ranks.len()).collect();
    order.sort_by(|&a, &b| compare(&best[a], &best[b]));
    order
}
