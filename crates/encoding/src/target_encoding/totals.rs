use batchwise_tensor_core::{Element, memory, parallel, saved};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use super::exact_sum::ExactSum;
use crate::Error;
use crate::error::ensure;
use crate::input::{BLOCK, blocks};

/// What adding one row costs, as [`parallel`] counts it.
pub(super) const ROW_COST: usize = 96;
/// Far above real targets, and low enough that no sum of squares overflows.
const LARGEST_TARGET: f64 = 1e100;

/// What the targets are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Continuous,
    Binary,
    Multiclass(usize),
}

impl Kind {
    /// The number of output columns for each input column.
    pub fn outputs(self) -> usize {
        if let Self::Multiclass(classes) = self {
            classes
        } else {
            1
        }
    }

    pub fn check(self) -> Result<(), Error> {
        ensure!(
            (1..=1 << 24).contains(&self.outputs()),
            "there are {} classes, but must be 1 to 2^24",
            self.outputs()
        );
        Ok(())
    }

    pub fn check_targets(self, targets: ArrayView1<'_, impl Element>) -> Result<(), Error> {
        let classes = if self == Self::Binary {
            2
        } else {
            self.outputs()
        };
        let valid = |target: f64| match self {
            Self::Continuous => target.abs() <= LARGEST_TARGET,
            _ => (0.0..classes as f64).contains(&target) && f64::from(target as i32) == target,
        };
        let first_bad = |mut rows: std::ops::Range<usize>| {
            rows.find(|&row| !valid(targets[row].to_f64()))
                .map_or(Ok(()), Err)
        };
        let Err(row) = parallel::try_reduce(targets.len(), 16, first_bad, |(), ()| ()) else {
            return Ok(());
        };
        let expected = match self {
            Self::Continuous => "a finite target of at most 1e100".to_owned(),
            _ => format!("a class in 0..{classes}"),
        };
        Err(Error::Number {
            row,
            value: targets[row].to_f64(),
            expected,
        })
    }
}

/// The targets of some groups of rows, summed so that the order of the rows leaves no trace.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    rows: Vec<u64>,
    /// For classes, each group's count of each output's class.
    hits: Vec<u64>,
    /// For continuous targets, each group's sum and sum of squares.
    sums: Vec<[ExactSum; 2]>,
}

/// One output of one group.
#[derive(Debug, Clone, Copy)]
pub(super) struct Moments {
    pub rows: f64,
    pub mean: f64,
    pub variance: f64,
}

impl Totals {
    /// The lengths of `hits` and `sums` for this many groups.
    fn lengths(kind: Kind, groups: usize) -> (usize, usize) {
        if kind == Kind::Continuous {
            (0, groups)
        } else {
            (groups.saturating_mul(kind.outputs()), 0)
        }
    }

    pub fn groups(&self) -> usize {
        self.rows.len()
    }

    /// Makes sure that growing to `groups` cannot fail.
    pub fn reserve(&mut self, kind: Kind, groups: usize) -> Result<(), Error> {
        fn reserve<T>(values: &mut Vec<T>, len: usize) -> Result<(), Error> {
            if len > values.capacity() {
                let mut larger = memory::with_capacity(&[len.max(values.len() * 2)])?;
                larger.append(values);
                *values = larger;
            }
            Ok(())
        }
        let (hits, sums) = Self::lengths(kind, groups);
        reserve(&mut self.hits, hits)?;
        reserve(&mut self.sums, sums)
    }

    pub fn grow(&mut self, kind: Kind, groups: usize) {
        let (hits, sums) = Self::lengths(kind, groups);
        self.rows.resize(groups, 0);
        self.hits.resize(hits, 0);
        self.sums.resize(sums, Default::default());
    }

    /// Whether this is what groups with these numbers of rows could have added up to.
    pub fn fits(&self, kind: Kind, rows: impl Iterator<Item = u64>) -> bool {
        let within = |(hits, &rows): (&[u64], &u64)| hits.iter().all(|&hits| hits <= rows);
        self.rows.iter().copied().eq(rows)
            && (self.hits.len(), self.sums.len()) == Self::lengths(kind, self.rows.len())
            && self.hits.chunks(kind.outputs()).zip(&self.rows).all(within)
    }

    /// Counts rows that are in `groups`. `target` gives each one's checked target by its position.
    pub fn add_rows(&mut self, kind: Kind, groups: &[u32], target: impl Fn(usize) -> f64) {
        let mut targets = [0.0; BLOCK];
        for block in blocks(0..groups.len()) {
            targets
                .iter_mut()
                .zip(block.clone())
                .for_each(|(out, at)| *out = target(at));
            self.add_block(kind, &groups[block], &targets);
        }
    }

    /// As [`Self::add_rows`], on threads if each can afford totals of its own.
    pub fn add_column(
        &mut self,
        kind: Kind,
        groups: &[u32],
        targets: ArrayView1<'_, impl Element>,
    ) {
        let step = parallel::chunk_len(groups.len(), ROW_COST);
        if step == groups.len() || self.groups() * kind.outputs() > step / 8 {
            return self.add_rows(kind, groups, |row| targets[row].to_f64());
        }
        let parts = parallel::map(groups.chunks(step).enumerate(), |(chunk, groups)| {
            let mut part = Self::default();
            part.grow(kind, self.groups());
            part.add_rows(kind, groups, |at| targets[chunk * step + at].to_f64());
            part
        });
        for part in &parts {
            (0..part.groups()).for_each(|group| self.absorb(kind, group, part, group, false));
        }
    }

    fn add_block(&mut self, kind: Kind, groups: &[u32], targets: &[f64]) {
        groups
            .iter()
            .for_each(|&group| self.rows[group as usize] += 1);
        let rows = groups.iter().map(|&group| group as usize).zip(targets);
        match kind {
            Kind::Binary => {
                rows.for_each(|(group, &target)| self.hits[group] += u64::from(target == 1.0))
            }
            Kind::Multiclass(classes) => rows.for_each(|(group, &target)| {
                self.hits[group * classes + target as i32 as usize] += 1
            }),
            Kind::Continuous => {
                for (at, (group, &target)) in rows.enumerate() {
                    self.prefetch(*groups.get(at + 16).unwrap_or(&0) as usize);
                    ExactSum::add_with_square(&mut self.sums[group], target);
                }
            }
        }
    }

    /// Asks for the count and sums of a group, to be read soon.
    #[inline(always)]
    pub fn prefetch(&self, group: usize) {
        memory::prefetch(&self.rows, group);
        (0..3).for_each(|line| memory::prefetch(self.sums.as_flattened(), 2 * group + line));
    }

    /// Adds group `from` of `other` to `group`, or takes it out.
    pub fn absorb(&mut self, kind: Kind, group: usize, other: &Self, from: usize, undo: bool) {
        let count =
            |total: &mut u64, more: u64| *total = if undo { *total - more } else { *total + more };
        count(&mut self.rows[group], other.rows[from]);
        if kind == Kind::Continuous {
            let sums = self.sums[group].iter_mut().zip(&other.sums[from]);
            sums.for_each(|(sum, more)| sum.add(more, undo));
        } else {
            let outputs = kind.outputs();
            let hits = self.hits[group * outputs..].iter_mut();
            hits.zip(&other.hits[from * outputs..][..outputs])
                .for_each(|(hits, &more)| count(hits, more));
        }
    }

    /// Makes `group` the rest of group `from` of `whole`, which it was a part of.
    pub fn complement(&mut self, kind: Kind, group: usize, whole: &Self, from: usize) {
        self.rows[group] = whole.rows[from] - self.rows[group];
        if kind == Kind::Continuous {
            for (part, mut rest) in self.sums[group].iter_mut().zip(whole.sums[from]) {
                rest.add(part, true);
                *part = rest;
            }
        } else {
            let outputs = kind.outputs();
            let hits = self.hits[group * outputs..].iter_mut();
            hits.zip(&whole.hits[from * outputs..][..outputs])
                .for_each(|(hits, all)| *hits = all - *hits);
        }
    }

    /// The mean and variance are NaN for a group with no rows.
    pub fn moments(&self, kind: Kind, group: usize, output: usize) -> Moments {
        let rows = self.rows[group] as f64;
        if kind != Kind::Continuous {
            let mean = self.hits[group * kind.outputs() + output] as f64 / rows;
            return Moments {
                rows,
                mean,
                variance: mean * (1.0 - mean),
            };
        }
        let [[sum, sum_rest], [squares, squares_rest]] = self.sums[group].map(|sum| sum.value());
        // `rows * squares - sum^2` with the rounding errors of both products put back, so that
        // targets far from 0 keep their spread.
        let (left, right) = (rows * squares, sum * sum);
        let errors = rows.mul_add(squares, -left) - sum.mul_add(sum, -right);
        let spread = (left - right) + errors + (rows * squares_rest - 2.0 * sum * sum_rest);
        Moments {
            rows,
            mean: sum / rows,
            variance: (spread / (rows * rows)).max(0.0),
        }
    }
}

/// How totals become encodings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Options {
    pub target: Kind,
    #[serde(with = "saved::exact")]
    pub smooth: Option<f64>,
    pub names: Option<Vec<String>>,
}

impl Options {
    /// The moments of each output of all rows, which are the one group of `overall`.
    pub fn priors(&self, overall: &Totals) -> Vec<Moments> {
        (0..self.target.outputs())
            .map(|output| overall.moments(self.target, 0, output))
            .collect()
    }

    /// A group's means, shrunk towards the priors. The automatic weight is Micci-Barreca's.
    #[inline]
    pub fn encode(
        &self,
        totals: &Totals,
        group: usize,
        priors: &[Moments],
    ) -> impl Iterator<Item = f64> {
        priors.iter().enumerate().map(move |(output, prior)| {
            let Moments {
                rows,
                mean,
                variance,
            } = totals.moments(self.target, group, output);
            let weight = match self.smooth {
                Some(smooth) => rows / (rows + smooth),
                None => prior.variance * rows / (prior.variance * rows + variance),
            };
            if weight > 0.0 {
                weight * mean + (1.0 - weight) * prior.mean
            } else {
                prior.mean
            }
        })
    }
}
