//! How many of some scores lie above each of some others, without sorting either.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Reals;
use super::buckets::{accumulate, count, scatter};
use super::reals::{Counter, RealBuffer, Vector};
use crate::kernels::math::{Lanes, Real};

/// The scores that one look-up compares at once, and so the most that a cell holds unsorted.
const WINDOW: usize = 8;
/// The NaNs after the held scores, which no comparison counts. They fill any window or vector.
const PADDING: usize = 16;

/// Holds some scores, and tells where others stand among them. No score may be NaN.
///
/// The held scores are put in cells of equal width, about one to a cell. Everything before a
/// score's cell is higher and everything after is lower, so one vector comparison finds its rank.
/// Scores that crowd into a cell are sorted and searched.
#[derive(Debug, Default)]
pub struct Ranker {
    held: RealBuffer,
    /// Where each cell starts, and where the last ends. Empty if every pair is compared.
    starts: Vec<u32>,
    cells: Vec<u32>,
    grid: Grid,
}

/// Cells of equal width, from `top` down.
#[derive(Debug, Default, Clone, Copy)]
struct Grid {
    top: f64,
    scale: f64,
    last: f64,
}

impl Ranker {
    /// Holds fewer than 2^32 scores, about which some `questions` will come.
    pub fn hold(&mut self, scores: Reals<'_>, questions: usize) {
        on_reals!(scores, |simd, scores| hold(simd, self, scores, questions));
    }

    /// Writes how many held scores are above each score, and how many are at least as high. Both
    /// must be of one type.
    pub fn rank(&mut self, scores: Reals<'_>, out: &mut [[u32; 2]]) {
        assert_eq!(scores.len(), out.len());
        on_reals!(scores, |simd, scores| rank(simd, self, scores, out));
    }
}

#[simd]
fn hold<S: Simd, F: Real>(simd: S, ranker: &mut Ranker, scores: &[F], questions: usize) {
    let Ranker {
        held,
        starts,
        cells,
        grid,
    } = ranker;
    let (held, len, nan) = (F::buffer(held), scores.len(), F::from_f64(f64::NAN));
    held.clear();
    held.reserve(len + PADDING);
    held.extend_from_slice(scores);
    held.extend([nan; PADDING]);
    starts.clear();
    if len < 1 << 15 && questions.saturating_mul(len / Vector::<F, S>::LEN + 4) <= 6 * len + 100 {
        return;
    }
    let infinity = Vector::<F, S>::splat(simd, F::from_f64(f64::INFINITY));
    let (mut low, mut high) = (infinity, -infinity);
    for lanes in held.chunks_exact(Vector::<F, S>::LEN) {
        let x = Vector::<F, S>::from_slice(simd, lanes);
        let is_finite = x.abs().simd_lt(infinity);
        (low, high) = (
            low.min(is_finite.select(x, infinity)),
            high.max(is_finite.select(x, -infinity)),
        );
    }
    let (top, size) = (high.reduce_max().to_f64(), len.clamp(1, 1 << 22));
    let span = top - low.reduce_min().to_f64();
    let scale = if span > 0.0 {
        (size as f64 / span).min(-F::MIN.to_f64())
    } else {
        0.0
    };
    *grid = Grid {
        top,
        scale,
        last: (size - 1) as f64,
    };
    grid.place(scores, cells);
    starts.resize(size + 1, 0);
    count(cells, &mut starts[1..]);
    let crowded = accumulate(&mut starts[1..], WINDOW as u32);
    scatter(scores, cells, &mut starts[1..], held);
    for range in crowded {
        sort_down(&mut held[range]);
    }
}

#[inline(never)]
fn sort_down<F: Real>(scores: &mut [F]) {
    scores.sort_unstable_by(|left, right| (left < right).cmp(&(left > right)));
}

impl Grid {
    #[inline(always)]
    fn place<F: Real>(self, scores: &[F], cells: &mut Vec<u32>) {
        let [top, scale, last] = [self.top, self.scale, self.last].map(F::from_f64);
        // Adding this leaves a whole number in the low bits, where a cast would not be vectorised.
        let rounder = F::from_f64((1u64 << F::MANTISSA) as f64);
        cells.resize(scores.len(), 0);
        for (cell, &score) in cells.iter_mut().zip(scores) {
            let place = (top - score) * scale;
            let place = if place > F::ZERO { place } else { F::ZERO };
            let place = if place < last { place } else { last };
            *cell = (place + rounder).low_bits() & 0x7f_ffff;
        }
    }
}

#[simd]
fn rank<S: Simd, F: Real>(simd: S, ranker: &mut Ranker, scores: &[F], out: &mut [[u32; 2]]) {
    let Ranker {
        held,
        starts,
        cells,
        grid,
    } = ranker;
    let (held, starts, lanes) = (&F::buffer(held)[..], &starts[..], Vector::<F, S>::LEN);
    if starts.is_empty() {
        let held = &held[..(held.len() - PADDING).next_multiple_of(lanes)];
        for (out, &score) in out.iter_mut().zip(scores) {
            *out = compare_all(held, Vector::<F, S>::splat(simd, score));
        }
        return;
    }
    grid.place(scores, cells);
    for ((out, &score), &cell) in out.iter_mut().zip(scores).zip(&*cells) {
        let (end, start) = (starts[cell as usize + 1], starts[cell as usize]);
        if end - start > WINDOW as u32 {
            *out = search(&held[start as usize..end as usize], score).map(|count| start + count);
            continue;
        }
        let (own, mut counts) = (Vector::<F, S>::splat(simd, score), [start; 2]);
        for lanes in held[start as usize..start as usize + WINDOW.max(lanes)].chunks_exact(lanes) {
            let x = Vector::<F, S>::from_slice(simd, lanes);
            counts[0] += x.simd_gt(own).to_bitmask().count_ones();
            counts[1] += x.simd_ge(own).to_bitmask().count_ones();
        }
        *out = counts;
    }
}

/// For fewer than 2^15 scores, whose two counts then share a lane.
#[inline(always)]
fn compare_all<S: Simd, V: Lanes<S>>(held: &[V::Element], own: V) -> [u32; 2] {
    let simd = own.token();
    let (mut above, mut reached) = (Counter::<S, V>::new(simd), Counter::<S, V>::new(simd));
    for lanes in held.chunks_exact(V::LEN) {
        let x = V::from_slice(simd, lanes);
        above.add(x.simd_gt(own));
        reached.add(x.simd_ge(own));
    }
    let both = above.beside(reached).total() as u32;
    [both & 0xffff, both >> 16]
}

#[inline(always)]
fn search<F: Real>(sorted: &[F], score: F) -> [u32; 2] {
    let len = sorted.len() as u32;
    if sorted[0] == sorted[sorted.len() - 1] {
        return [
            len * u32::from(sorted[0] > score),
            len * u32::from(sorted[0] >= score),
        ];
    }
    // Both searches go down together, so that each hides the other's waits.
    let (mut above, mut reached, mut size) = (0, 0, sorted.len());
    while size > 1 {
        let half = size / 2;
        above = std::hint::select_unpredictable(sorted[above + half] > score, above + half, above);
        reached = std::hint::select_unpredictable(
            sorted[reached + half] >= score,
            reached + half,
            reached,
        );
        size -= half;
    }
    [
        above as u32 + u32::from(sorted[above] > score),
        reached as u32 + u32::from(sorted[reached] >= score),
    ]
}
