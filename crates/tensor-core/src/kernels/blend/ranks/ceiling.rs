//! A quick upper bound on the area under the ROC curve.
//!
//! The smaller class is counted in buckets, and a pair that shares a bucket counts as in order.
//! The bound is close enough to rule out most candidates of a greedy round.

use std::ops::AddAssign;

use fearless_simd::{dispatch, f32x8, i32x8, prelude::*};
use fearless_simd_macros::simd;

use super::super::{LANES, padded};
use super::key;
use crate::kernels::math::Real;
use crate::memory::prefetch;
use crate::simd::level;

/// The buckets are dealt into this many runs that lie side by side, so that a running total
/// through each run takes one lane.
const RUNS: usize = 16;
/// The most buckets, so that they stay in the second cache.
const MOST_BUCKETS: usize = 1 << 16;
/// Scores are blended in `f32`. Moving each by this many floats in its class's favour makes up for
/// the rounding.
const NUDGE: i32 = 8;
/// The scores that decide which range the buckets cover.
const SAMPLE: usize = 128;
/// How many values ahead they are fetched.
const AHEAD: usize = 512;

/// Where most of a set of probabilities lie.
#[derive(Debug, Clone, Copy, Default)]
pub struct ScoreRange([f32; 2]);

impl ScoreRange {
    /// From a sample of `len` probabilities, of which there is at least one.
    pub fn of(len: usize, score: impl Fn(usize) -> f64) -> Self {
        let mut sample: [f64; SAMPLE] = std::array::from_fn(|at| score(at * len / SAMPLE));
        let [lower, upper] = [2, SAMPLE - 3].map(|rank| {
            let chance = sample
                .select_nth_unstable_by(rank, f64::total_cmp)
                .1
                .clamp(1e-30, 1.0 - 1e-8);
            (chance / (1.0 - chance)).ln()
        });
        let margin = (upper - lower) / 8.0;
        Self([lower - margin, upper + margin].map(|logit| (1.0 + (-logit).exp()).recip() as f32))
    }
}

/// The buckets of one contest's rows. Each pair is of the negative rows and then the positive ones.
#[derive(Debug, Clone, Default)]
pub struct RocCeiling {
    range: ScoreRange,
    /// The buckets of one run are 2 to this power.
    depth: u32,
    /// Which side is counted.
    held: usize,
    /// Where each row's bucket lies: by its place in its run, and then by the run.
    cells: [Vec<i32>; 2],
    filled: [usize; 2],
    counts: Vec<u16>,
    weights: Vec<f64>,
}

impl RocCeiling {
    /// Starts on this many rows of each side. Any range gives a true bound.
    pub fn start(&mut self, range: ScoreRange, rows: [usize; 2]) {
        let buckets = (2 * (rows[0] + rows[1]))
            .next_power_of_two()
            .clamp(RUNS, MOST_BUCKETS);
        (self.range, self.depth) = (range, (buckets / RUNS).ilog2());
        (self.held, self.filled) = (usize::from(rows[1] < rows[0]), [0; 2]);
        for (cells, rows) in self.cells.iter_mut().zip(rows) {
            super::fit(cells, cells.len().max(rows + LANES), 0);
        }
    }

    /// At least the weight of the pairs in which the positive row is higher or ties. It is NaN if a
    /// count overflowed.
    pub fn pairs(&mut self, weights: Option<[&[f64]; 2]>) -> f64 {
        dispatch!(level(), simd => pairs(simd, self, weights))
    }
}

#[simd]
pub(in super::super) fn add<S: Simd, F: Real>(
    simd: S,
    ceiling: &mut RocCeiling,
    offsets: &[f32],
    step: f32,
    values: &[F],
) {
    assert_eq!(offsets.len(), values.len());
    let (ScoreRange([low, high]), depth) = (ceiling.range, ceiling.depth);
    let last = (RUNS << depth) as i32 - 1;
    let scale = last as f32 / key(high).abs_diff(key(low)).max(1) as f32;
    // Positive rows are counted from the top.
    let flip = last * ceiling.held as i32;
    let ([negatives, positives], [mut lower, mut upper]) = (&mut ceiling.cells, ceiling.filled);
    let (negatives, positives) = (&mut negatives[..], &mut positives[..]);
    let (whole_offsets, last_offsets) = offsets.as_chunks::<LANES>();
    let (whole_values, last_values) = values.as_chunks::<LANES>();

    macro_rules! add {
        ($offsets:expr, $values:expr, $len:expr) => {
            let offsets = f32x8::load_array_ref(simd, $offsets);
            let values = f32x8::from_fn(
                simd,
                #[inline(always)]
                |lane| $values[lane].to_f64() as f32,
            );
            let is_positive = offsets.bitcast::<i32x8<S>>().simd_lt(0);
            let nudge = is_positive.select(i32x8::splat(simd, NUDGE), i32x8::splat(simd, -NUDGE));
            let bits = values
                .mul_add(step, offsets.abs())
                .abs()
                .bitcast::<i32x8<S>>()
                + nudge;
            let bits = bits.max(low.to_bits() as i32).min(high.to_bits() as i32);
            let lacking = f32x8::splat(simd, 1.0) - bits.bitcast::<f32x8<S>>();
            let above: f32x8<S> = (bits - lacking.bitcast::<i32x8<S>>() - key(low)).to_float();
            // Adding 2^23 rounds to an integer, and leaves it in the low bits.
            let bucket = (above.mul_add(scale, 8_388_608.0).bitcast::<i32x8<S>>() & last) ^ flip;
            let cells = ((bucket << RUNS.ilog2()) & last) | (bucket >> depth);
            cells
                .compress(is_positive)
                .store_slice(&mut positives[upper..upper + LANES]);
            cells
                .compress(!is_positive)
                .store_slice(&mut negatives[lower..lower + LANES]);
            let count = is_positive.to_bitmask().count_ones() as usize;
            (lower, upper) = (lower + $len - count, upper + count);
        };
    }
    for (offsets, values) in whole_offsets.iter().zip(whole_values) {
        prefetch(values, AHEAD);
        add!(offsets, values, LANES);
    }
    let values = padded(last_values, F::ZERO);
    add!(&padded(last_offsets, 0.0), values, last_offsets.len());
    ceiling.filled = [lower, upper];
}

#[simd]
fn pairs<S: Simd>(_: S, ceiling: &mut RocCeiling, weights: Option<[&[f64]; 2]>) -> f64 {
    let (buckets, side) = (RUNS << ceiling.depth, ceiling.held);
    let held = &ceiling.cells[side][..ceiling.filled[side]];
    let asking = &ceiling.cells[1 - side][..ceiling.filled[1 - side]];
    // Masking a cell changes nothing, and spares a bounds check.
    let at = |cell: i32| cell as usize & (buckets - 1);
    if let Some(weights) = weights {
        let totals = zeroed(&mut ceiling.weights, buckets);
        held.iter()
            .zip(weights[side])
            .for_each(|(&cell, weight)| totals[at(cell)] += weight);
        let (before, _) = accumulate(totals, |total, weight| total + weight, |total| total);
        let mut sums = [0.0; 4];
        for (row, (&cell, weight)) in asking.iter().zip(weights[1 - side]).enumerate() {
            sums[row % 4] += weight * (totals[at(cell)] + before[cell as usize % RUNS]);
        }
        return sums.iter().sum();
    }
    let counts = zeroed(&mut ceiling.counts, buckets);
    held.iter()
        .for_each(|&cell| counts[at(cell)] = counts[at(cell)].wrapping_add(1));
    let (before, all) = accumulate(counts, u16::wrapping_add, u64::from);
    if all != held.len() as u64 {
        return f64::NAN;
    }
    let reached = |&cell: &i32| u64::from(counts[at(cell)]) + before[cell as usize % RUNS];
    asking.iter().map(reached).sum::<u64>() as f64
}

#[inline(always)]
fn zeroed<T: Copy + Default>(totals: &mut Vec<T>, len: usize) -> &mut [T] {
    totals.clear();
    totals.resize(len, T::default());
    &mut totals[..len]
}

/// Makes each bucket the total of its run so far. Gives the total before each run, and of all.
#[inline(always)]
fn accumulate<T: Copy + Default, Wide: Copy + Default + AddAssign>(
    buckets: &mut [T],
    add: impl Fn(T, T) -> T,
    widen: impl Fn(T) -> Wide,
) -> ([Wide; RUNS], Wide) {
    let mut totals = [T::default(); RUNS];
    for buckets in buckets.as_chunks_mut::<RUNS>().0 {
        for run in 0..RUNS {
            totals[run] = add(totals[run], buckets[run]);
        }
        *buckets = totals;
    }
    let (mut before, mut all) = ([Wide::default(); RUNS], Wide::default());
    for run in 0..RUNS {
        before[run] = all;
        all += widen(totals[run]);
    }
    (before, all)
}
