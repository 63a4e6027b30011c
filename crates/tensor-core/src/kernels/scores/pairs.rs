//! Where each positive row stands among the others, found without a full sort.
//!
//! Scores become integer keys, and are cut into ever finer buckets. A bucket is done once it has
//! no positives, is small enough to compare every pair with vectors, or is dense enough to count
//! each key. Each bucket is cut over its own range, so ties and crowding cost little.

use fearless_simd::{SimdElement, SimdIntElement, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::Reals;
use super::buckets::{Buckets, PART, Spread, check_len, count, extremes, scatter};
use super::reals::load;
use super::sort::flip_negative;
use crate::simd::{level, vectorize};
use crate::{Element, Error, memory, parallel};

/// How the pairs of one positive and one negative row are ordered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PairCounts {
    /// The number of positive rows.
    pub positives: u64,
    /// The number of negative rows.
    pub negatives: u64,
    /// Twice the pairs in which the negative scores higher, plus the pairs that tie.
    pub twice_lost: u128,
}

impl PairCounts {
    /// The area under the ROC curve, unless a class is missing.
    pub fn roc_auc(self) -> Option<f64> {
        let twice_all = 2 * u128::from(self.positives) * u128::from(self.negatives);
        (twice_all > 0).then(|| (twice_all - self.twice_lost) as f64 / twice_all as f64)
    }
}

/// Counts pairs by score, on threads if there are many. No score may be NaN.
///
/// # Errors
///
/// [`Error::TooLarge`] if there is no memory for a copy of the scores, or there are 2^32.
pub fn count_pairs(scores: Reals<'_>, positive: &[bool]) -> Result<PairCounts, Error> {
    let positives = vectorize(
        #[inline(always)]
        || {
            positive
                .chunks(255)
                .map(|run| u64::from(run.iter().map(|&flag| u8::from(flag)).sum::<u8>()))
                .sum()
        },
    );
    let twice_lost = summarize(scores, positive, Lost(0))?
        .iter()
        .map(|part| part.0)
        .sum();
    Ok(PairCounts {
        positives,
        negatives: positive.len() as u64 - positives,
        twice_lost,
    })
}

/// The area under the curve of true positives over false positives, both as counts, up to
/// `false_positives`. Otherwise as [`count_pairs`].
///
/// # Errors
///
/// As [`count_pairs`].
pub fn partial_roc_area(
    scores: Reals<'_>,
    positive: &[bool],
    false_positives: f64,
) -> Result<f64, Error> {
    let parts = summarize(
        scores,
        positive,
        Area {
            limit: false_positives,
            sum: 0.0,
        },
    )?;
    Ok(parts.iter().map(|part| part.sum).sum())
}

/// The sum, over the positive rows, of the precision among the rows that score at least as high.
/// Otherwise as [`count_pairs`].
///
/// # Errors
///
/// As [`count_pairs`].
pub fn precision_sum(scores: Reals<'_>, positive: &[bool]) -> Result<f64, Error> {
    Ok(summarize(scores, positive, Precisions(0.0))?
        .iter()
        .map(|part| part.0)
        .sum())
}

/// A sum over positive rows.
trait Summary: Copy + Send + Sync {
    /// Whether `add` reads `found`.
    const NEEDS_FOUND: bool = false;
    /// Whether rows may be added as one, with the sums of their counts.
    const IS_LINEAR: bool = false;

    /// Adds `rows` positives, which have `above` negatives above them, `reached` negatives at or
    /// above them, and `found` positives at or above them.
    fn add(&mut self, rows: usize, above: usize, reached: usize, found: usize);
}

#[derive(Clone, Copy)]
struct Lost(u128);

impl Summary for Lost {
    const IS_LINEAR: bool = true;

    #[inline(always)]
    fn add(&mut self, rows: usize, above: usize, reached: usize, _: usize) {
        self.0 += rows as u128 * (above as u64 + reached as u64) as u128;
    }
}

#[derive(Clone, Copy)]
struct Area {
    limit: f64,
    sum: f64,
}

impl Summary for Area {
    #[inline(always)]
    fn add(&mut self, rows: usize, above: usize, reached: usize, _: usize) {
        let room = self.limit - float(above);
        if room > 0.0 {
            // The curve climbs evenly across the tied negatives.
            let tied = float(reached - above);
            let area = if tied > room {
                room * room / tied / 2.0
            } else {
                room - tied / 2.0
            };
            self.sum += float(rows) * area;
        }
    }
}

#[derive(Clone, Copy)]
struct Precisions(f64);

impl Summary for Precisions {
    const NEEDS_FOUND: bool = true;

    #[inline(always)]
    fn add(&mut self, rows: usize, _: usize, reached: usize, found: usize) {
        self.0 += float(rows) * float(found) / float((found + reached).max(1));
    }
}

/// Signed integers convert in one instruction.
#[inline(always)]
fn float(count: usize) -> f64 {
    count as i64 as f64
}

trait Key: Element + SimdIntElement + SimdElement<Mask = Self> + Into<i64> {}
impl Key for i32 {}
impl Key for i64 {}

fn summarize<T: Summary>(scores: Reals<'_>, positive: &[bool], empty: T) -> Result<Vec<T>, Error> {
    assert_eq!(scores.len(), positive.len());
    // Keys rise as scores fall, and adding zero makes the two zeros one.
    match scores {
        Reals::F32(scores) => by_key(scores, positive, empty, |score| {
            let bits = (score + 0.0).to_bits() as i32;
            !(bits ^ (bits >> 31 & i32::MAX))
        }),
        Reals::F64(scores) => by_key(scores, positive, empty, |score| {
            !flip_negative((score + 0.0).to_bits() as i64)
        }),
    }
}

/// A bucket has two cells: its positives, then its negatives.
fn by_key<F: Copy + Sync, K: Key, T: Summary>(
    scores: &[F],
    positive: &[bool],
    empty: T,
    key: impl Fn(F) -> K + Sync,
) -> Result<Vec<T>, Error> {
    check_len::<K>(scores.len())?;
    let bounds = parallel::map(scores.chunks(PART), |part| {
        vectorize(
            #[inline(always)]
            || extremes(part.iter().map(|&score| key(score))),
        )
    });
    let buckets = Buckets::new(
        extremes(bounds.into_iter().flatten()),
        (scores.len() / LEAF).min(1024),
    );
    let spread = |range: std::ops::Range<usize>, out: &mut [K]| {
        let (scores, positive, mut cells) =
            (&scores[range.clone()], &positive[range], vec![0; out.len()]);
        vectorize(
            #[inline(always)]
            || {
                for ((cell, &score), &positive) in cells.iter_mut().zip(scores).zip(positive) {
                    *cell = 2 * buckets.of(key(score)) + u16::from(!positive);
                }
            },
        );
        scatter(scores, &key, &cells, 2 * buckets.len, out)
    };
    let mut keys = memory::zeros(&[scores.len()])?;
    if scores.len() <= PART {
        let (ends, mut spare, mut summary) = (
            spread(0..scores.len(), &mut keys),
            vec![K::ZERO; scores.len()],
            empty,
        );
        dispatch!(level(), simd => visit(simd, &mut keys, &ends, &mut spare, [0, 0], &mut summary));
        return Ok(vec![summary]);
    }
    let spread = Spread::new(keys, spread);
    let mut seen = [0, 0];
    let tasks = spread.tasks(2).into_iter().map(|cells| {
        let before = seen;
        cells
            .clone()
            .for_each(|cell| seen[cell % 2] += spread.sizes[cell]);
        (cells, before)
    });
    Ok(parallel::map(tasks, |(cells, mut before)| {
        let (mut keys, mut spare, mut summary) = (Vec::new(), Vec::new(), empty);
        for cell in cells.step_by(2) {
            let (positives, negatives) = (spread.sizes[cell], spread.sizes[cell + 1]);
            let (len, ends) = (
                positives + negatives,
                [positives as u32, (positives + negatives) as u32],
            );
            if positives > 0 {
                keys.resize(len, K::ZERO);
                spare.resize(len, K::ZERO);
                spread.gather(cell, &mut keys[..positives]);
                spread.gather(cell + 1, &mut keys[positives..]);
                dispatch!(level(), simd => visit(simd, &mut keys, &ends, &mut spare, before, &mut summary));
            }
            before = [before[0] + positives, before[1] + negatives];
        }
        summary
    }))
}

/// Adds the positives of each bucket. `before` is the positives and negatives above them all.
#[simd]
fn visit<S: Simd, K: Key, T: Summary>(
    simd: S,
    keys: &mut [K],
    ends: &[u32],
    spare: &mut [K],
    mut before: [usize; 2],
    summary: &mut T,
) {
    let (mut start, mut sum) = (0, *summary);
    for [middle, end] in ends
        .as_chunks()
        .0
        .iter()
        .map(|&[middle, end]| [middle as usize, end as usize])
    {
        let (positives, negatives) = (middle - start, end - middle);
        let compared = if T::NEEDS_FOUND {
            end - start
        } else {
            negatives
        };
        if positives == 0 {
        } else if compared == 0 {
            sum.add(positives, before[1], before[1], 0);
        } else if positives
            .div_ceil(K::Native::<S>::LEN)
            .saturating_mul(compared)
            <= 6 * (end - start)
            && compared < 1 << 26
        {
            compare_all(
                simd,
                &keys[start..],
                [positives, negatives],
                before,
                &mut sum,
            );
        } else {
            let (keys, spare) = (&mut keys[start..end], &mut spare[start..end]);
            let bounds = extremes(keys.iter().copied());
            let width = usize::try_from(bounds[1].abs_diff(bounds[0])).unwrap_or(usize::MAX);
            let dense = width < 2 * keys.len();
            let countable = dense && width < DENSE;
            let most = match dense {
                true if countable => DENSE,
                true => (2 * width / DENSE + 1).min(2048),
                false => (keys.len() / LEAF).min(2048),
            };
            let buckets = Buckets::new(bounds, most);
            let mut cells = vec![0; keys.len()];
            for (cell, &key) in cells.iter_mut().zip(&*keys) {
                *cell = 2 * buckets.of(key);
            }
            cells[positives..].iter_mut().for_each(|cell| *cell += 1);
            if countable {
                let [mut found, mut above] = before;
                for &[rows, tied] in count(&cells, 2 * buckets.len).as_chunks().0 {
                    let (rows, tied) = (rows as usize, tied as usize);
                    found += rows;
                    sum.add(rows, above, above + tied, found);
                    above += tied;
                }
            } else {
                let ends = scatter(keys, std::convert::identity, &cells, 2 * buckets.len, spare);
                drop(cells);
                *summary = sum;
                visit(simd, spare, &ends, keys, before, summary);
                sum = *summary;
            }
        }
        (start, before) = (end, [before[0] + positives, before[1] + negatives]);
    }
    *summary = sum;
}

/// About how many rows a bucket should be left with.
const LEAF: usize = 48;
/// The widest range of keys that is counted key by key.
const DENSE: usize = 4096;

/// Compares a vector of positives at a time with every row of the bucket that starts `keys`.
#[inline(always)]
fn compare_all<S: Simd, K: Key, T: Summary>(
    simd: S,
    keys: &[K],
    [positives, negatives]: [usize; 2],
    before: [usize; 2],
    summary: &mut T,
) {
    let lanes = K::Native::<S>::LEN;
    let zero = <K::Native<S> as SimdBase<S>>::Mask::splat(simd, false).to_vector();
    for first in (0..positives.div_ceil(lanes)).map(|vector| vector * lanes) {
        let own: K::Native<S> = load(simd, keys, first);
        let (mut above, mut below, mut later) = (zero, zero, zero);
        for &other in &keys[positives..positives + negatives] {
            above -= own.simd_gt(other).to_vector();
            below -= own.simd_lt(other).to_vector();
        }
        if T::NEEDS_FOUND {
            for &other in &keys[..positives] {
                later -= own.simd_lt(other).to_vector();
            }
        }
        let size = |count: K| Into::<i64>::into(count) as usize;
        if T::IS_LINEAR {
            let rows = lanes.min(positives - first);
            let used = <K::Native<S> as SimdBase<S>>::Mask::from_bitmask(simd, (1 << rows) - 1)
                .to_vector();
            let [above, below] = [
                size((above & used).reduce_sum()),
                size((below & used).reduce_sum()),
            ];
            summary.add(
                1,
                rows * before[1] + above,
                rows * (before[1] + negatives) - below,
                0,
            );
            continue;
        }
        // Every lane is added, with no rows in those past the end, to keep the loop's length fixed.
        for lane in 0..lanes {
            summary.add(
                usize::from(first + lane < positives),
                before[1] + size(above[lane]),
                before[1] + negatives - size(below[lane]),
                before[0] + positives - size(later[lane]),
            );
        }
    }
}
