//! Exact pair counts without a sort.
//!
//! One class goes into buckets of a few scores each. A score of the other class is then compared
//! with one vector, loaded from the start of its bucket: what follows the bucket is higher anyway.

use fearless_simd::{dispatch, f32x8, f64x8, i32x8, prelude::*};
use fearless_simd_macros::simd;

use super::super::{LANES, widen};
use super::{Side, fit, key};
use crate::kernels::math::Real;
use crate::parallel;
use crate::simd::level;

/// A bucket with more scores than this is sorted and searched.
const CROWDED: usize = 8 * LANES;
/// The scores that decide which range the buckets cover.
const SAMPLE: usize = 24;
/// Scores whose buckets are worked out together.
const BATCH: usize = 256;

/// From this many scores on, the caches matter more than even buckets, and threads help.
const MANY: usize = 1 << 18;
/// The cost of one asking score among so many.
const COST: usize = 64;

#[derive(Debug, Clone, Default)]
pub(super) struct Buckets<F> {
    places: Vec<u32>,
    starts: Vec<u32>,
    scores: Vec<F>,
    weights: Vec<f64>,
    /// The weight of the scores before each one.
    before: Vec<f64>,
}

#[simd]
pub(super) fn pairs_below<S: Simd, F: Real>(
    simd: S,
    held: Side<'_, F>,
    asking: Side<'_, F>,
    buffers: &mut Buckets<F>,
    logits: bool,
) -> f64 {
    let grid = Grid::new(held.scores, logits);
    buffers.fill(grid, held);
    if asking.scores.len() < MANY {
        return ask(simd, buffers, grid, asking);
    }
    let parts = parallel::map_chunks(asking.scores.len(), COST, |rows| {
        let part = Side {
            scores: &asking.scores[rows.clone()],
            weights: asking.weights.map(|weights| &weights[rows]),
        };
        dispatch!(level(), simd => ask(simd, buffers, grid, part))
    });
    parts.into_iter().sum()
}

#[simd]
fn ask<S: Simd, F: Real>(simd: S, buffers: &Buckets<F>, grid: Grid, asking: Side<'_, F>) -> f64 {
    let (mut twice, mut buckets) = (0.0, [0; BATCH]);
    for (batch, scores) in asking.scores.chunks(BATCH).enumerate() {
        grid.locate(scores, &mut buckets);
        twice += match asking.weights {
            None if size_of::<F>() == 4 => buffers.count(simd, scores, &buckets),
            None => buffers.weigh(simd, scores, &buckets, None),
            Some(weights) => buffers.weigh(simd, scores, &buckets, Some(&weights[batch * BATCH..])),
        };
    }
    twice / 2.0
}

/// Buckets of equal width in the scores' keys.
#[derive(Clone, Copy)]
struct Grid {
    low: i32,
    high: i32,
    /// Buckets for each key, times 2^32.
    scale: u32,
    len: usize,
    logits: bool,
}

/// A logit as a number from 0 to 1 that never falls as it rises, and has longer tails than its
/// probability.
#[inline(always)]
fn squash<F: Real>(logit: F) -> F {
    let size = if logit < F::ZERO { -logit } else { logit };
    let tail = F::ONE / (size + F::from_f64(2.0));
    if logit < F::ZERO { tail } else { F::ONE - tail }
}

impl Grid {
    #[inline(always)]
    fn new<F: Real>(scores: &[F], logits: bool) -> Self {
        let key = |score: F| key(if logits { squash(score) } else { score });
        let (mut low, mut high) = (i32::MAX, i32::MIN);
        for &score in scores {
            (low, high) = (low.min(key(score)), high.max(key(score)));
        }
        if scores.len() > CROWDED {
            // A few exact zeros or ones must not stretch the range. They share its outer buckets.
            let mut sample = [0; SAMPLE];
            for (at, sampled) in sample.iter_mut().enumerate() {
                *sampled = key(scores[at * scores.len() / SAMPLE]);
            }
            sample.sort_unstable();
            let (lower, upper) = (sample[2], sample[SAMPLE - 3]);
            let margin = (upper - lower).saturating_add((upper - lower) / 2);
            if margin > 0 {
                (low, high) = (
                    low.max(lower.saturating_sub(margin)),
                    high.min(upper.saturating_add(margin)),
                );
            }
        }
        let keys = u64::from(high.abs_diff(low)) + 1;
        let len = (scores.len() as u64 * 3 / if scores.len() < MANY { 2 } else { 4 }).min(keys);
        Self {
            low,
            high,
            scale: (((len << 32) - 1) / keys) as u32,
            len: len as usize,
            logits,
        }
    }

    #[inline(always)]
    fn locate<F: Real>(self, scores: &[F], buckets: &mut [u32]) {
        for (bucket, &score) in buckets.iter_mut().zip(scores) {
            let score = if self.logits { squash(score) } else { score };
            let offset = (key(score).max(self.low).min(self.high) - self.low) as u32;
            *bucket = ((u64::from(offset) * u64::from(self.scale)) >> 32) as u32;
        }
    }
}

/// Puts each value in its place, and a vector of `padding` after them all.
#[inline(always)]
fn scatter<T: Copy>(out: &mut Vec<T>, values: &[T], places: &[u32], padding: T) {
    fit(out, values.len() + LANES, padding);
    let (out, tail) = out.split_at_mut(values.len());
    tail.fill(padding);
    for (&place, &value) in places.iter().zip(values) {
        out[place as usize] = value;
    }
}

impl<F: Real> Buckets<F> {
    #[inline(always)]
    fn fill(&mut self, grid: Grid, side: Side<'_, F>) {
        let len = side.scores.len();
        self.starts.clear();
        fit(&mut self.starts, grid.len + 1, 0);
        fit(&mut self.places, len, 0);
        let (starts, places) = (&mut self.starts[..], &mut self.places[..]);
        // No loop stores to an address that it looked up at random, since later loads would wait.
        grid.locate(side.scores, places);
        for place in places.iter_mut() {
            let count = &mut starts[*place as usize];
            (*place, *count) = (*count, *count + 1);
        }
        let (mut total, fullest) = (0, starts.iter().fold(0, |most, &count| count.max(most)));
        for start in starts.iter_mut() {
            (*start, total) = (total, total + *start);
        }
        let mut buckets = [0; BATCH];
        for (places, scores) in places.chunks_mut(BATCH).zip(side.scores.chunks(BATCH)) {
            grid.locate(scores, &mut buckets);
            for (place, &bucket) in places.iter_mut().zip(&buckets) {
                *place += starts[bucket as usize];
            }
        }
        scatter(&mut self.scores, side.scores, places, F::from_f64(f64::NAN));
        match side.weights {
            Some(weights) => scatter(&mut self.weights, weights, places, 0.0),
            None => self.weights.clear(),
        }
        if fullest as usize > CROWDED {
            self.sort_crowded();
        }
        let mut total = 0.0;
        self.before.clear();
        self.before.extend(self.weights.iter().map(|weight| {
            let before = total;
            total += weight;
            before
        }));
    }

    fn sort_crowded(&mut self) {
        let order = |a: &F, b: &F| a.to_f64().total_cmp(&b.to_f64());
        for bounds in self
            .starts
            .windows(2)
            .filter(|bounds| (bounds[1] - bounds[0]) as usize > CROWDED)
        {
            let range = bounds[0] as usize..bounds[1] as usize;
            let scores = &mut self.scores[range.clone()];
            match self.weights.get_mut(range) {
                _ if scores.is_sorted() => {}
                None => scores.sort_unstable_by(order),
                Some(weights) => {
                    let mut pairs: Vec<_> = scores
                        .iter()
                        .copied()
                        .zip(weights.iter().copied())
                        .collect();
                    pairs.sort_by(|a, b| order(&a.0, &b.0));
                    for (at, pair) in pairs.into_iter().enumerate() {
                        (scores[at], weights[at]) = pair;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn bounds(&self, bucket: u32) -> [usize; 2] {
        let bounds = &self.starts[bucket as usize..bucket as usize + 2];
        [bounds[0] as usize, bounds[1] as usize]
    }

    /// How many scores are below `score`, and how many are not above it, from its sorted bucket.
    #[inline(always)]
    fn search(&self, [start, end]: [usize; 2], score: F) -> [usize; 2] {
        let bucket = &self.scores[start..end];
        let (first, last) = (bucket[0], bucket[bucket.len() - 1]);
        if first == last {
            return [first < score, first <= score].map(|passed| if passed { end } else { start });
        }
        [
            start + bucket.partition_point(|&other| other < score),
            start + bucket.partition_point(|&other| other <= score),
        ]
    }

    /// Twice the pairs in which the held score is lower, plus the ties, for unweighted `f32`.
    #[inline(always)]
    fn count<S: Simd>(&self, simd: S, scores: &[F], buckets: &[u32]) -> f64 {
        let (mut whole, mut lanes) = (0, i32x8::splat(simd, 0));
        for (&score, &bucket) in scores.iter().zip(buckets) {
            let [mut at, end] = self.bounds(bucket);
            if end - at > CROWDED {
                whole += self.search([at, end], score).iter().sum::<usize>() as u64;
                continue;
            }
            whole += 2 * at as u64;
            let score = score.to_f64() as f32;
            loop {
                let window =
                    f32x8::from_slice(simd, bytemuck::cast_slice(&self.scores[at..at + LANES]));
                lanes -= window.simd_lt(score).to_vector() + window.simd_le(score).to_vector();
                at += LANES;
                if at >= end {
                    break;
                }
            }
        }
        (whole + lanes.reduce_sum() as u64) as f64
    }

    /// As [`Self::count`] for any type, with each pair counting by the product of its weights.
    #[inline(always)]
    fn weigh<S: Simd>(
        &self,
        simd: S,
        scores: &[F],
        buckets: &[u32],
        weights: Option<&[f64]>,
    ) -> f64 {
        let [zero, one] = [f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0)];
        let before = |at: usize| {
            if weights.is_some() {
                self.before[at]
            } else {
                at as i64 as f64
            }
        };
        let (mut whole, mut lanes) = (0.0, zero);
        for (row, (&score, &bucket)) in scores.iter().zip(buckets).enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            let [mut at, end] = self.bounds(bucket);
            if end - at > CROWDED {
                let [below, reached] = self.search([at, end], score);
                whole += weight * (before(below) + before(reached));
                continue;
            }
            whole += weight * 2.0 * before(at);
            let score = score.to_f64();
            loop {
                let window = widen(simd, &self.scores[at..at + LANES].as_chunks().0[0]);
                let each = match weights {
                    Some(_) => f64x8::from_slice(simd, &self.weights[at..at + LANES]) * weight,
                    None => one,
                };
                lanes += window.simd_lt(score).select(each, zero)
                    + window.simd_le(score).select(each, zero);
                at += LANES;
                if at >= end {
                    break;
                }
            }
        }
        whole + lanes.reduce_sum()
    }
}
