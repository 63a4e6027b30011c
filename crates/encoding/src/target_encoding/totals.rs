use batchwise_tensor_core::memory;
use serde::{Deserialize, Serialize};

use super::exact_sum::ExactSum;
use crate::Error;
use crate::error::ensure;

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

    pub fn check_targets(self, targets: &[f64]) -> Result<(), Error> {
        let classes = if self == Self::Binary {
            2
        } else {
            self.outputs()
        };
        let valid = |target: f64| match self {
            Self::Continuous => target.abs() <= LARGEST_TARGET,
            _ => (0.0..classes as f64).contains(&target) && target as usize as f64 == target,
        };
        let Some(row) = targets.iter().position(|&target| !valid(target)) else {
            return Ok(());
        };
        let expected = match self {
            Self::Continuous => "a finite target of at most 1e100".to_owned(),
            _ => format!("a class in 0..{classes}"),
        };
        Err(Error::Number {
            row,
            value: targets[row],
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

    /// Makes sure that growing to `groups` cannot fail.
    pub fn reserve(&mut self, kind: Kind, groups: usize) -> Result<(), Error> {
        let hits = Self::lengths(kind, groups).0;
        if hits > self.hits.capacity() {
            let mut larger = memory::with_capacity(&[hits.max(self.hits.len() * 2)])?;
            larger.append(&mut self.hits);
            self.hits = larger;
        }
        Ok(())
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

    /// Counts a checked target in `group`, or takes it out again.
    #[inline]
    pub fn add(&mut self, kind: Kind, group: usize, target: f64, undo: bool) {
        let step = if undo { u64::MAX } else { 1 };
        let count = |total: &mut u64, step: u64| *total = total.wrapping_add(step);
        count(&mut self.rows[group], step);
        match kind {
            Kind::Binary => count(&mut self.hits[group], step * u64::from(target == 1.0)),
            Kind::Multiclass(classes) => {
                count(&mut self.hits[group * classes + target as usize], step)
            }
            Kind::Continuous => {
                let terms = ExactSum::with_square(target);
                self.sums[group]
                    .iter_mut()
                    .zip(&terms)
                    .for_each(|(sum, term)| sum.add(term, undo));
            }
        }
    }

    /// Adds group `from` of `other` to `group`.
    pub fn absorb(&mut self, kind: Kind, group: usize, other: &Self, from: usize) {
        self.rows[group] += other.rows[from];
        if kind == Kind::Continuous {
            self.sums[group]
                .iter_mut()
                .zip(&other.sums[from])
                .for_each(|(sum, more)| sum.add(more, false));
        } else {
            let outputs = kind.outputs();
            let hits = self.hits[group * outputs..]
                .iter_mut()
                .zip(&other.hits[from * outputs..][..outputs]);
            hits.for_each(|(hits, more)| *hits += more);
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
