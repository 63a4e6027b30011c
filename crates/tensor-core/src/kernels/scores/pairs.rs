//! Where each positive row stands among the others, found without a sort.
//!
//! One pass cuts the rows into buckets, within which scores are spread about evenly, and a
//! [`PairCounter`] takes each in the cache. A bucket has two cells: its positives, then its negatives.

use std::ops::Range;

use super::buckets::{Spread, bits, check_len};
use super::pair_counter::Progress;
use super::{Goal, PairCounter, PairSums, Reals};
use crate::kernels::math::Real;
use crate::simd::vectorize;
use crate::{Error, memory, parallel};

/// From this many rows, `f32` scores are cut by their upper 16 bits, so that only the rest is copied.
pub(super) const MANY: usize = 1 << 18;

/// Scores of one type, none of them NaN, and which are of positive rows. They may lie in many parts.
#[derive(Debug, Default)]
pub struct Labelled<'a> {
    /// With the number of each part's first row.
    parts: Vec<(usize, Reals<'a>, &'a [bool])>,
    len: usize,
}

impl<'a> FromIterator<(Reals<'a>, &'a [bool])> for Labelled<'a> {
    fn from_iter<I: IntoIterator<Item = (Reals<'a>, &'a [bool])>>(parts: I) -> Self {
        let mut all = Self::default();
        for (scores, positive) in parts {
            assert_eq!(scores.len(), positive.len());
            all.parts.push((all.len, scores, positive));
            all.len += positive.len();
        }
        all
    }
}

impl<'a> Labelled<'a> {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The pieces of a range of rows, each with its place in that range.
    pub fn pieces(
        &self,
        rows: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, Reals<'a>, &'a [bool])> {
        let first = self
            .parts
            .partition_point(|(start, _, positive)| start + positive.len() <= rows.start);
        self.parts[first..]
            .iter()
            .take_while(move |part| part.0 < rows.end)
            .map(move |&(start, scores, positive)| {
                let [from, to] = [start.max(rows.start), rows.end.min(start + positive.len())];
                (
                    from - rows.start..to - rows.start,
                    scores.slice(from - start..to - start),
                    &positive[from - start..to - start],
                )
            })
    }

    /// Works out `goal`, on threads if there are many rows.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] if there is no memory for a copy of the scores, or there are 2^32.
    pub fn sums(&self, goal: Goal) -> Result<PairSums, Error> {
        check_len::<f32>(self.len)?;
        match self.parts.first() {
            Some((_, Reals::F64(_), _)) => self.sums_of::<f64>(goal),
            _ => self.sums_of::<f32>(goal),
        }
    }

    fn sums_of<F: Real>(&self, goal: Goal) -> Result<PairSums, Error> {
        let (positives, bounds) = self.survey::<F>();
        let progress = Progress::new(goal, [positives, self.len - positives]);
        let held = if goal == Goal::Area(1.0) {
            positives.min(self.len - positives)
        } else {
            self.len
        };
        if self.len < MANY && (held <= 400 || positives <= 32) {
            let scores = self.split::<F>();
            let classes = [&scores[..positives], &scores[positives..]];
            return Ok(PairCounter::default().sums(goal, classes.map(F::as_reals)));
        }
        if self.len >= MANY && size_of::<F>() == 4 {
            return self.by_upper_bits(progress, bounds.map(|bound| bound.to_f64() as f32));
        }
        let [low, high] = bounds.map(stretch);
        let span = bits(high.abs_diff(low).into());
        let shift = match self.len {
            ..0x1_0000 => span.saturating_sub(bits(self.len as u64 / 2048)).min(22),
            _ => span.saturating_sub(11),
        };
        let cells = 2 * ((high.abs_diff(low) >> shift) as usize + 1);
        let spread = self.spread(cells, 1 << 16, move |score: F| {
            (high.abs_diff(stretch(score)) >> shift, score)
        })?;
        Ok(visit(
            &spread,
            progress,
            &|progress,
              cell,
              Buffers {
                  counter, scores, ..
              }| {
                let (scores, mut positives) = (F::buffer(scores), 0);
                scores.clear();
                for cell in [cell, cell + 1] {
                    positives = scores.len();
                    spread
                        .pieces(cell)
                        .for_each(|piece| scores.extend_from_slice(piece));
                }
                counter.add(
                    progress,
                    [&scores[..positives], &scores[positives..]].map(F::as_reals),
                );
            },
        ))
    }

    /// The number of positives, and the lowest and the highest score.
    fn survey<F: Real>(&self) -> (usize, [F; 2]) {
        let nothing = (0, [f64::INFINITY, f64::NEG_INFINITY]);
        let join = |(ours, [a, b]): (usize, [f64; 2]), (theirs, [c, d]): (usize, [f64; 2])| {
            (ours + theirs, [a.min(c), b.max(d)])
        };
        let chunks = parallel::map_chunks(self.len, 5, |rows| {
            let of_piece = |(_, scores, positive): (_, Reals<'_>, &[bool])| {
                let count = |run: &[bool]| {
                    usize::from(run.iter().map(|&flag| u16::from(flag)).sum::<u16>())
                };
                (
                    vectorize(
                        #[inline(always)]
                        || positive.chunks(1 << 15).map(count).sum(),
                    ),
                    scores.extremes(),
                )
            };
            self.pieces(rows).map(of_piece).fold(nothing, join)
        });
        let (positives, bounds) = chunks.into_iter().fold(nothing, join);
        (positives, bounds.map(F::from_f64))
    }

    /// The positives' scores, and then the negatives'.
    fn split<F: Real>(&self) -> Vec<F> {
        let (mut out, mut front, mut back) = (vec![F::ZERO; self.len], 0, self.len);
        for (_, scores, positive) in &self.parts {
            for (&score, &positive) in F::of_reals(*scores).iter().zip(*positive) {
                (out[front], out[back - 1]) = (score, score);
                (front, back) = (front + usize::from(positive), back - usize::from(!positive));
            }
        }
        out
    }

    /// Cuts the rows into buckets. `place` gives a score's bucket, and what is kept of it.
    #[inline]
    fn spread<F: Real, T: crate::Element>(
        &self,
        cells: usize,
        stripe: usize,
        place: impl Fn(F) -> (u32, T) + Sync + Copy,
    ) -> Result<Spread<T>, Error> {
        Ok(Spread::new(
            memory::zeros(&[self.len])?,
            stripe,
            cells,
            &|first, cells, items| {
                for (at, scores, positive) in self.pieces(first..first + cells.len()) {
                    let (out, scores) = (
                        cells[at.clone()].iter_mut().zip(&mut items[at]),
                        F::of_reals(scores),
                    );
                    vectorize(
                        #[inline(always)]
                        move || {
                            for ((cell, item), (&score, &positive)) in
                                out.zip(scores.iter().zip(positive))
                            {
                                let (bucket, kept) = place(score);
                                (*cell, *item) = (2 * bucket + u32::from(!positive), kept);
                            }
                        },
                    );
                }
            },
        ))
    }

    fn by_upper_bits(&self, progress: Progress, bounds: [f32; 2]) -> Result<PairSums, Error> {
        let [low, high] = bounds.map(|bound| key(bound) >> 16);
        let stripe = self.len.div_ceil(1 << (self.len >> 19).max(2).ilog2());
        let place = move |score: f32| ((high - (key(score) >> 16)) as u32, !key(score) as u16);
        let spread = self.spread(2 * (high - low + 1) as usize, stripe, place)?;
        Ok(visit(
            &spread,
            progress,
            &|progress,
              cell,
              Buffers {
                  counter,
                  scores,
                  ties,
              }| {
                let pieces = || spread.pieces(cell).chain(spread.pieces(cell + 1));
                let [start, middle, end] = [0, 1, 2].map(|offset| spread.before(cell + offset));
                let (low, high) = vectorize(
                    #[inline(always)]
                    || {
                        let (mut low, mut high) = (u16::MAX, 0);
                        for piece in pieces() {
                            for &key in piece {
                                (low, high) = (low.min(key), high.max(key));
                            }
                        }
                        (low, high)
                    },
                );
                if low == high {
                    progress.add_ties(&[[(middle - start) as u32, (end - middle) as u32]]);
                } else if usize::from(high - low) < end - start {
                    ties.clear();
                    ties.reserve_exact(usize::from(high - low) + 1);
                    ties.resize(usize::from(high - low) + 1, [0; 2]);
                    for (class, cell) in [cell, cell + 1].into_iter().enumerate() {
                        for piece in spread.pieces(cell) {
                            piece
                                .iter()
                                .for_each(|&key| ties[usize::from(key - low)][class] += 1);
                        }
                    }
                    progress.add_ties(ties);
                } else {
                    let scores = f32::buffer(scores);
                    scores.clear();
                    scores.reserve_exact(end - start);
                    pieces()
                        .for_each(|piece| scores.extend(piece.iter().map(|&key| -f32::from(key))));
                    counter.add(
                        progress,
                        [&scores[..middle - start], &scores[middle - start..]].map(Reals::F32),
                    );
                }
            },
        ))
    }
}

/// An integer with the order of the float. Adding zero makes the two zeros one.
#[inline(always)]
fn key(score: f32) -> i32 {
    let bits = (score + 0.0).to_bits() as i32;
    bits ^ (bits >> 31 & i32::MAX)
}

/// Roughly `log(score) - log(1 - score)`, for any score, and never falling. It pulls apart scores
/// that crowd near 0 or 1, and draws in far ones.
#[inline(always)]
fn stretch<F: Real>(score: F) -> i32 {
    (key(score.to_f64() as f32) >> 1) - (key((F::ONE - score).to_f64() as f32) >> 1)
}

#[derive(Default)]
struct Buffers {
    counter: PairCounter,
    scores: super::RealBuffer,
    ties: Vec<[u32; 2]>,
}

/// Calls `add` with the first cell of each bucket that matters, from the highest scores down.
fn visit<T: Copy + Default + Send + Sync>(
    spread: &Spread<T>,
    start: Progress,
    add: &(dyn Fn(&mut Progress, usize, &mut Buffers) + Sync),
) -> PairSums {
    let mut next = start;
    let tasks = spread.tasks(2).into_iter().map(|cells| {
        let own = next;
        spread.for_buckets(cells.clone(), |_, sizes| next.pass(sizes));
        (cells, own)
    });
    let parts = parallel::map(tasks, |(cells, mut progress)| {
        let mut buffers = Buffers::default();
        spread.for_buckets(cells, |cell, sizes| match progress.needs(sizes[0]) {
            true => add(&mut progress, cell, &mut buffers),
            false => progress.pass(sizes),
        });
        progress
    });
    parts.into_iter().fold(start, Progress::plus).finish()
}
