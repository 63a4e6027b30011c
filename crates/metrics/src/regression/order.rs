//! Metrics that depend on the order of the values, and so keep them all.

use batchwise_tensor_core::kernels::scores::{Entry, sort};
use batchwise_tensor_core::{memory, saved, simd::vectorize};
use serde::{Deserialize, Serialize};

use super::moments::correlation;
use crate::input::{Pairs, is_weight};
use crate::state::{State, append, append_weights};
use crate::{Error, Result};

regression! {
    /// The median of `|prediction - target|`. It keeps 8 bytes a value.
    MedianAbsoluteError(), Minimize, |_| "Median absolute error".into(),
    "MedianAbsoluteError::new().score(Values(&[1.0, 2.0, 90.0]), &[0.0, 0.0, 0.0])" => 2.0;
    state: Kept<1>, separate: true;
    measure: |_, pairs| Kept::measure(pairs, |prediction, target| [(prediction - target).abs()]);
    compute: Kept::median;
}

regression! {
    /// The correlation of the ranks of predictions and targets, where ties share their mean rank.
    /// It keeps 16 bytes a value, and is undefined if either is constant.
    Spearman(), Maximize, |_| "Spearman".into(), "Spearman::new().score(Values(&[1.0, 9.0, 2.0]), &[1.0, 2.0, 3.0])" => 0.5;
    state: Kept<2>, separate: true;
    measure: |_, pairs| Kept::measure(pairs, |prediction, target| [prediction, target]);
    compute: Kept::spearman;
}

regression! {
    /// Kendall's tau-b: the pairs of rows in the right order less those in the wrong one, scaled
    /// for ties. It keeps 16 bytes a value, and is undefined if either side is constant.
    Kendall(), Maximize, |_| "Kendall".into(), "Kendall::new().score(Values(&[1.0, 9.0, 2.0]), &[1.0, 2.0, 3.0])" => 0.3333;
    state: Kept<2>, separate: true;
    measure: |_, pairs| Kept::measure(pairs, |prediction, target| [prediction, target]);
    compute: Kept::kendall;
}

/// `N` values for each row that counts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Kept<const N: usize> {
    #[serde(with = "saved::exact")]
    values: Vec<f64>,
    /// One for each row, or none.
    #[serde(with = "saved::exact")]
    weights: Vec<f64>,
}

fn ties(sorted: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    sorted.chunk_by(|left, right| left.key() == right.key())
}

impl<const N: usize> Kept<N> {
    fn measure(pairs: &Pairs<'_>, keep: impl Fn(f64, f64) -> [f64; N]) -> Result<Self> {
        pairs.check_finite()?;
        let mut rows = Vec::with_capacity(pairs.len());
        rows.extend(
            pairs
                .counted()
                .map(|index| keep(pairs.predictions.at(index), pairs.targets.at(index))),
        );
        let weights = pairs
            .weights
            .unwrap_or_default()
            .iter()
            .copied()
            .filter(|&weight| weight > 0.0)
            .collect();
        Ok(Self {
            values: rows.into_flattened(),
            weights,
        })
    }

    fn rows(&self) -> usize {
        self.values.len() / N
    }

    /// The weight of the row whose number an entry carries.
    #[inline]
    fn weight(&self, entry: Entry) -> f64 {
        self.weights
            .get(entry.payload() as usize)
            .copied()
            .unwrap_or(1.0)
    }

    fn weight_of(&self, entries: &[Entry]) -> f64 {
        entries.iter().map(|&entry| self.weight(entry)).sum()
    }

    /// The row numbers in the order of one of their values.
    fn sorted(&self, column: usize) -> Result<Vec<Entry>> {
        let mut entries = memory::with_capacity(&[self.rows()])?;
        entries.extend(
            self.values
                .chunks_exact(N)
                .zip(0..)
                .map(|(row, number)| Entry::by_value(row[column], number)),
        );
        sort(&mut entries)?;
        Ok(entries)
    }
}

impl Kept<1> {
    fn median(&self) -> Result<f64> {
        if self.values.is_empty() {
            return Err(Error::empty());
        }
        if self.weights.is_empty() {
            // From 0 up, floats are in the order of their bits.
            let mut bits = memory::with_capacity(&[self.rows()])?;
            bits.extend(self.values.iter().map(|error| error.to_bits()));
            let (below, &mut upper, _) = bits.select_nth_unstable(self.rows() / 2);
            let lower = below
                .iter()
                .copied()
                .max()
                .filter(|_| self.rows().is_multiple_of(2));
            return Ok(f64::from_bits(lower.unwrap_or(upper)).midpoint(f64::from_bits(upper)));
        }
        let sorted = self.sorted(0)?;
        let half = self.weight_of(&sorted) / 2.0;
        // Where the weights split evenly, up to rounding, the median lies between two values.
        let slack = half * f64::EPSILON * (sorted.len() as f64).min(1e3);
        let reaching = |goal: f64| {
            let mut passed = 0.0;
            let found = sorted.iter().find(|&&entry| {
                passed += self.weight(entry);
                passed >= goal
            });
            found.unwrap_or(&sorted[sorted.len() - 1]).value()
        };
        Ok(reaching(half - slack).midpoint(reaching(half + slack)))
    }
}

impl Kept<2> {
    fn spearman(&self) -> Result<f64> {
        let (mut first_ranks, mut spreads, mut shared) =
            (memory::zeros::<f64>(&[self.rows()])?, [0.0; 2], 0.0);
        for (column, spread) in spreads.iter_mut().enumerate() {
            let sorted = self.sorted(column)?;
            let (total, mut below) = (self.weight_of(&sorted), 0.0);
            for tied in ties(&sorted) {
                let weight = self.weight_of(tied);
                // The middle of the group, as a share of all rows and about its mean.
                let rank = (below + weight / 2.0) / total - 0.5;
                for &entry in tied {
                    let first = &mut first_ranks[entry.payload() as usize];
                    if column == 0 {
                        *first = rank
                    } else {
                        shared += self.weight(entry) * *first * rank
                    }
                }
                *spread += weight * rank * rank;
                below += weight;
            }
        }
        correlation(self.rows() as f64, shared, spreads)
    }

    fn kendall(&self) -> Result<f64> {
        let (mut places, mut count) = (memory::zeros::<usize>(&[self.rows()])?, 0);
        // The weight of the pairs that do not tie, in each column.
        let mut untied = [0.0; 2];
        let mut below = 0.0;
        for tied in ties(&self.sorted(1)?) {
            tied.iter()
                .for_each(|entry| places[entry.payload() as usize] = count);
            let weight = self.weight_of(tied);
            (untied[1], below, count) = (untied[1] + weight * below, below + weight, count + 1);
        }
        let sorted = self.sorted(0)?;
        let places: Vec<usize> = sorted
            .iter()
            .map(|entry| places[entry.payload() as usize])
            .collect();
        let (mut passed, mut surplus, mut below, mut start) = (Passed::new(count)?, 0.0, 0.0, 0);
        vectorize(
            #[inline(always)]
            || {
                for tied in ties(&sorted) {
                    let rows = || {
                        tied.iter()
                            .map(|&entry| self.weight(entry))
                            .zip(&places[start..])
                    };
                    for (weight, &place) in rows() {
                        surplus += weight * passed.balance(place);
                    }
                    for (weight, &place) in rows() {
                        passed.add(place, weight);
                    }
                    let weight = self.weight_of(tied);
                    (untied[0], below, start) = (
                        untied[0] + weight * below,
                        below + weight,
                        start + tied.len(),
                    );
                }
            },
        );
        correlation(self.rows() as f64, surplus, untied)
    }
}

/// The weight at each place so far, as a tree with eight branches: one cache line a level. A
/// branch holds the weight of its siblings before it less that of those after it.
struct Passed(Vec<Vec<f64>>);

impl Passed {
    fn new(places: usize) -> Result<Self> {
        let sizes =
            std::iter::successors(Some(places), |&size| (size > 8).then(|| size.div_ceil(8)));
        Ok(Self(
            sizes
                .map(|size| memory::zeros(&[size.next_multiple_of(8)]))
                .collect::<Result<_, _>>()?,
        ))
    }

    /// The weight at lower places less that at higher ones.
    #[inline(always)]
    fn balance(&self, place: usize) -> f64 {
        self.0
            .iter()
            .enumerate()
            .map(|(level, branches)| branches[place >> (3 * level)])
            .sum()
    }

    #[inline(always)]
    fn add(&mut self, place: usize, weight: f64) {
        const SIGNS: [f64; 15] = [
            -1., -1., -1., -1., -1., -1., -1., 0., 1., 1., 1., 1., 1., 1., 1.,
        ];
        for (level, branches) in self.0.iter_mut().enumerate() {
            let own = place >> (3 * level);
            let (siblings, signs) = (
                &mut branches.as_chunks_mut::<8>().0[own / 8],
                &SIGNS[7 - own % 8..][..8],
            );
            *siblings = std::array::from_fn(|branch| siblings[branch] + weight * signs[branch]);
        }
    }
}

impl<const N: usize> State for Kept<N> {
    fn absorb(&mut self, other: Self) {
        let rows = [self.rows(), other.rows()];
        append_weights(&mut self.weights, other.weights, rows);
        append(&mut self.values, other.values);
    }

    fn is_valid(&self) -> bool {
        // A single value is the size of an error.
        let is_value = |value: &f64| {
            if N == 1 {
                value.is_sign_positive() && !value.is_nan()
            } else {
                value.is_finite()
            }
        };
        self.values.len().is_multiple_of(N)
            && self.values.iter().all(is_value)
            && (self.weights.is_empty() || self.weights.len() == self.rows())
            && self
                .weights
                .iter()
                .all(|&weight| weight > 0.0 && is_weight(weight))
    }
}
