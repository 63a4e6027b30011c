//! Metrics that depend on the order of the values, and so keep them all.

use batchwise_tensor_core::kernels::scores::{Entry, Reals, sorted};
use batchwise_tensor_core::{memory, parallel, saved, simd::vectorize};
use serde::{Deserialize, Serialize};

use super::median::median;
use super::moments::correlation;
use crate::Result;
use crate::input::{Pairs, Table, is_weight, sums};
use crate::state::{Outputs, State, append, append_weights};

regression! {
    /// The median of `|prediction - target|`. It keeps 8 bytes a value.
    MedianAbsoluteError(), Minimize, |_| "Median absolute error".into(),
    "MedianAbsoluteError::new().score(Values(&[1.0, 2.0, 90.0]), &[0.0, 0.0, 0.0])" => 2.0;
    state: Kept<1>, separate: true;
    keep: |prediction, target| [(prediction - target).abs()];
    compute: |kept| median(&kept.values, &kept.weights);
}

regression! {
    /// The correlation of the ranks of predictions and targets, where ties share their mean rank.
    /// It keeps 16 bytes a value, and is undefined if either is constant.
    Spearman(), Maximize, |_| "Spearman".into(), "Spearman::new().score(Values(&[1.0, 9.0, 2.0]), &[1.0, 2.0, 3.0])" => 0.5;
    state: Kept<2>, separate: true;
    keep: |prediction, target| [prediction, target];
    compute: Kept::spearman;
}

regression! {
    /// Kendall's tau-b: the pairs of rows in the right order less those in the wrong one, scaled
    /// for ties. It keeps 16 bytes a value, and is undefined if either side is constant.
    Kendall(), Maximize, |_| "Kendall".into(), "Kendall::new().score(Values(&[1.0, 9.0, 2.0]), &[1.0, 2.0, 3.0])" => 0.3333;
    state: Kept<2>, separate: true;
    keep: |prediction, target| [prediction, target];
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
    fn measure(
        table: &Table<'_>,
        keep: impl Fn(f64, f64) -> [f64; N] + Copy + Sync,
    ) -> Result<Outputs<Self>> {
        let Table { rows, outputs, .. } = *table;
        let mut states: Vec<Self> = memory::with_capacity(&[outputs])?;
        for _ in 0..if rows > 0 { outputs } else { 0 } {
            let weights = memory::zeros(&[if table.is_weighted() { rows } else { 0 }])?;
            states.push(Self {
                values: memory::zeros(&[rows, N])?,
                weights,
            });
        }
        // Each task has its own rows of every output.
        let step = parallel::chunk_len(rows, 24 * outputs).max(256);
        let mut rest: Vec<_> = states
            .iter_mut()
            .map(|state| {
                (
                    state.values.chunks_mut(N * step),
                    state.weights.chunks_mut(step),
                )
            })
            .collect();
        let tasks = (0..rows).step_by(step).map(|first| {
            let own = rest.iter_mut().map(|(values, weights)| {
                [values.next(), weights.next()].map(Option::unwrap_or_default)
            });
            (first, Vec::from_iter(own))
        });
        let copied = parallel::map(tasks, |(first, mut own)| {
            table.for_columns(
                first..rows.min(first + step),
                &mut |output, pairs: &Pairs<'_>| {
                    let [values, weights] = &mut own[output];
                    let values = values.split_off_mut(..N * pairs.len()).unwrap_or_default();
                    pairs.change(values.as_chunks_mut().0, move |_, prediction, target| {
                        keep(prediction, target)
                    });
                    if let Some(given) = pairs.weights {
                        weights
                            .split_off_mut(..given.len())
                            .unwrap_or_default()
                            .copy_from_slice(given);
                    }
                    pairs.check_finite()
                },
            )
        });
        copied.into_iter().collect::<Result<()>>()?;
        states.iter_mut().for_each(Self::drop_weightless);
        Ok(Outputs(states))
    }

    fn drop_weightless(&mut self) {
        if Reals::F64(&self.weights).all_within(0f64.next_up(), f64::INFINITY) {
            return;
        }
        let (values, mut end) = (self.values.as_chunks_mut::<N>().0, 0);
        for row in 0..values.len() {
            (values[end], self.weights[end]) = (values[row], self.weights[row]);
            end += usize::from(self.weights[row] > 0.0);
        }
        for (all, len) in [(&mut self.values, N * end), (&mut self.weights, end)] {
            all.truncate(len);
            all.shrink_to_fit();
        }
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
        match self.weights.is_empty() {
            true => entries.len() as i64 as f64,
            false => entries.iter().map(|&entry| self.weight(entry)).sum(),
        }
    }

    /// The row numbers in the order of one of their values.
    fn sorted(&self, column: usize) -> Result<Vec<Entry>> {
        Ok(sorted(self.rows(), &|first, out| {
            for ((out, row), number) in out
                .iter_mut()
                .zip(&self.values.as_chunks::<N>().0[first..])
                .zip(first as u64..)
            {
                *out = Entry::by_value(row[column], number);
            }
        })?)
    }
}

impl Kept<2> {
    /// The middle of each row's group of ties, as a share of all rows and about its mean.
    fn ranks(&self, column: usize) -> Result<Vec<f64>> {
        let sorted = self.sorted(column)?;
        let total = if self.weights.is_empty() {
            self.rows() as f64
        } else {
            self.weights.iter().sum()
        };
        let (mut ranks, mut below) = (memory::zeros(&[self.rows()])?, 0.0);
        if sorted.first().map(|entry| entry.key()) == sorted.last().map(|entry| entry.key()) {
            return Ok(ranks);
        }
        for tied in ties(&sorted) {
            let weight = self.weight_of(tied);
            let rank = (below + weight / 2.0) / total - 0.5;
            tied.iter()
                .for_each(|entry| ranks[entry.payload() as usize] = rank);
            below += weight;
        }
        Ok(ranks)
    }

    fn spearman(&self) -> Result<f64> {
        let columns = parallel::map_chunks(2, 128 * self.rows(), |columns| {
            Vec::from_iter(columns.map(|column| self.ranks(column)))
        });
        let ranks = columns.into_iter().flatten().collect::<Result<Vec<_>>>()?;
        let weights = Some(&self.weights[..]).filter(|weights| !weights.is_empty());
        let [shared, x, y] = vectorize(
            #[inline(always)]
            || sums(&ranks[0], &ranks[1], weights, |x, y| [x * y, x * x, y * y]),
        );
        correlation(self.rows() as f64, shared, [x, y])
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

    fn cost(&self) -> usize {
        128 * self.values.len()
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
