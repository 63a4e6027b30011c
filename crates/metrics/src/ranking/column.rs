//! One binary problem: scores, which of them are positive, and their order.

use std::borrow::Cow;
use std::ops::Range;

use batchwise_tensor_core::kernels::scores::{Entry, Reals, sorted};
use batchwise_tensor_core::{parallel, simd::vectorize};

use super::kept::Kept;
use crate::Result;

pub(super) enum Column<'a> {
    Exact {
        rows: Cow<'a, Kept>,
        /// One for each score, or none.
        weights: Cow<'a, [f64]>,
    },
    Binned(Sorted),
}

impl Column<'_> {
    pub fn sorted(self) -> Result<Sorted> {
        let (rows, weights) = match self {
            Self::Exact { rows, weights } => (rows, weights),
            Self::Binned(sorted) => return Ok(sorted),
        };
        let rows = rows.labelled();
        let fill = |first: usize, out: &mut [Entry]| {
            for (at, scores, positive) in rows.pieces(first..first + out.len()) {
                let weights = weights.get(first + at.start..).unwrap_or_default();
                match scores {
                    Reals::F32(scores) => fill_entries(&mut out[at], scores, positive, weights),
                    Reals::F64(scores) => fill_entries(&mut out[at], scores, positive, weights),
                }
            }
        };
        Ok(Sorted::new(sorted(rows.len(), &fill)?))
    }
}

fn fill_entries<T: Copy + Into<f64>>(
    out: &mut [Entry],
    scores: &[T],
    positive: &[bool],
    weights: &[f64],
) {
    let rows = out.iter_mut().zip(scores).zip(positive);
    vectorize(
        #[inline(always)]
        || match weights {
            [] => rows.for_each(|((out, &score), &positive)| {
                *out = Sorted::entry(score.into(), positive, 1.0)
            }),
            _ => {
                for (((out, &score), &positive), &weight) in rows.zip(weights) {
                    *out = Sorted::entry(score.into(), positive, weight);
                }
            }
        },
    );
}

/// Rows from the highest score down, in stretches that end where a score does.
pub(super) struct Sorted {
    entries: Vec<Entry>,
    stretches: Vec<Stretch>,
    /// The weight of all positives and of all negatives.
    pub totals: [f64; 2],
}

struct Stretch {
    rows: Range<usize>,
    /// The number of distinct scores.
    steps: usize,
    /// The weight of the positives and of the negatives above it.
    before: [f64; 2],
}

/// The weight of the rows that score at least as high as `score`.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    pub score: f64,
    pub positives: f64,
    pub negatives: f64,
}

/// Runs `work` on each task, on threads if there are enough `rows`.
fn map<T: Send, R: Send>(
    rows: usize,
    tasks: impl Iterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    if parallel::pays(rows, 32) {
        parallel::map(tasks, work)
    } else {
        tasks.map(work).collect()
    }
}

/// Calls `visit` with each entry, the number of distinct scores above it, and the weight of each
/// class so far.
#[inline(always)]
fn walk(entries: &[Entry], mut visit: impl FnMut(Entry, usize, [f64; 2])) {
    let (mut key, mut step, mut totals) = (entries[0].key(), 0, [0.0; 2]);
    for &entry in entries {
        let (weight, is_negative) = (
            entry.payload() & u64::MAX >> 1,
            (entry.payload() as i64 >> 63) as u64,
        );
        totals = [
            totals[0] + f64::from_bits(weight & !is_negative),
            totals[1] + f64::from_bits(weight & is_negative),
        ];
        (key, step) = (entry.key(), step + usize::from(entry.key() != key));
        visit(entry, step, totals);
    }
}

impl Sorted {
    /// From [entries](Self::entry) that are in order.
    pub fn new(entries: Vec<Entry>) -> Self {
        const STRETCH: usize = 4096;
        let mut end = 0;
        let ranges = std::iter::from_fn(|| {
            let rest = entries.get(end..).filter(|rest| !rest.is_empty())?;
            let (start, last) = (end, rest.len().min(STRETCH) - 1);
            let is_tied = |entry: &Entry| entry.key() == rest[last].key();
            end += last
                + if rest.get(last + 1).is_some_and(is_tied) {
                    rest[last..].partition_point(is_tied)
                } else {
                    1
                };
            Some(start..end)
        });
        let mut stretches = map(entries.len(), ranges, |rows| {
            let (mut steps, mut own) = (0, [0.0; 2]);
            walk(&entries[rows.clone()], |_, step, totals| {
                (steps, own) = (step + 1, totals)
            });
            Stretch {
                rows,
                steps,
                before: own,
            }
        });
        let mut totals = [0.0; 2];
        for Stretch { before, .. } in &mut stretches {
            (*before, totals) = (totals, [totals[0] + before[0], totals[1] + before[1]]);
        }
        Self {
            entries,
            stretches,
            totals,
        }
    }

    /// A row, with its class in the sign of its weight.
    #[inline]
    pub fn entry(score: f64, positive: bool, weight: f64) -> Entry {
        Entry::by_value(-score, weight.to_bits() | u64::from(!positive) << 63)
    }

    /// The score, the class and the weight of an [entry](Self::entry).
    #[inline]
    pub fn row(entry: Entry) -> (f64, bool, f64) {
        (
            0.0 - entry.value(),
            entry.payload() >> 63 == 0,
            f64::from_bits(entry.payload()).abs(),
        )
    }

    /// The groups of tied rows.
    pub fn ties(&self) -> impl Iterator<Item = &[Entry]> {
        self.entries
            .chunk_by(|left, right| left.key() == right.key())
    }

    /// The number of distinct scores in each stretch.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        self.stretches.iter().map(|stretch| stretch.steps)
    }

    /// Runs `work` on each stretch, with a task of its own. It gets a step for each distinct score,
    /// after the last step of the stretch before, whose score is NaN if there is none.
    pub fn scan<T: Send, R: Send>(
        &self,
        tasks: impl Iterator<Item = T>,
        work: impl Fn(T, &[Step]) -> R + Sync,
    ) -> Vec<R> {
        map(
            self.entries.len(),
            self.stretches.iter().zip(tasks),
            |(stretch, task)| work(task, &self.steps(stretch)),
        )
    }

    fn steps(
        &self,
        Stretch {
            rows,
            steps,
            before: [found, above],
        }: &Stretch,
    ) -> Vec<Step> {
        let score = rows
            .start
            .checked_sub(1)
            .map_or(f64::NAN, |last| Self::row(self.entries[last]).0);
        let mut steps = vec![
            Step {
                score,
                positives: *found,
                negatives: *above
            };
            steps + 1
        ];
        let (out, found, above) = (&mut steps[1..], *found, *above);
        walk(
            &self.entries[rows.clone()],
            |entry, step, [positives, negatives]| {
                out[step] = Step {
                    score: Self::row(entry).0,
                    positives: found + positives,
                    negatives: above + negatives,
                };
            },
        );
        steps
    }
}
