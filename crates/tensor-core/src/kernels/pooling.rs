//! Reducing a sequence of vectors to one.

use std::ops::Range;

use ndarray::{ArrayView2, Axis, Ix2};

use crate::simd::vectorize;
use crate::{AnyView, Float, parallel};

/// Rows that are folded in one pass over the totals.
const GROUP: usize = 8;
/// The values that a thread takes at a time from a long run.
const BLOCK_VALUES: usize = 1 << 18;

/// How rows are combined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    /// Added in `f64`.
    Sum,
    /// The greatest value, or NaN if any is.
    Max,
}

impl Reduction {
    /// The total of no rows.
    pub fn identity(self) -> f64 {
        match self {
            Self::Sum => -0.0,
            Self::Max => f64::NEG_INFINITY,
        }
    }
}

/// Folds the rows in each of `runs` into `totals`, which has a value for each column.
///
/// The result depends on the values and the lengths of the runs alone: it is the same to the bit
/// at every SIMD level, in every layout and on any number of threads. Panics unless `matrix` has
/// two axes of floats.
pub fn reduce_rows(
    reduction: Reduction,
    matrix: &AnyView<'_>,
    runs: &[Range<usize>],
    totals: &mut [f64],
) {
    // Only a very long run is shared out, since a batch's rows are on threads already.
    let block = BLOCK_VALUES.div_ceil(totals.len().max(1));
    if runs.iter().all(|run| run.len() < 4 * block) {
        return reduce_here(reduction, matrix, runs, totals);
    }
    let blocks = runs.iter().flat_map(|run| {
        run.clone()
            .step_by(block)
            .map(|start| start..run.end.min(start + block))
    });
    let parts = parallel::map(blocks, |rows| {
        let mut part = vec![reduction.identity(); totals.len()];
        reduce_here(reduction, matrix, &[rows], &mut part);
        part
    });
    parts
        .iter()
        .for_each(|part| fold_group(reduction, [part], totals, |value: f64| value));
}

fn reduce_here(
    reduction: Reduction,
    matrix: &AnyView<'_>,
    runs: &[Range<usize>],
    totals: &mut [f64],
) {
    let mut task = Task {
        reduction,
        matrix,
        runs,
        totals,
    };
    let done = task.run(|value: f32| value) || task.run(|value: f64| value);
    #[cfg(feature = "half")]
    let done = done || task.run(widen_f16) || task.run(widen_bf16);
    assert!(done, "only floats are pooled");
}

struct Task<'a> {
    reduction: Reduction,
    matrix: &'a AnyView<'a>,
    runs: &'a [Range<usize>],
    totals: &'a mut [f64],
}

impl Task<'_> {
    /// Does the work if the matrix holds `F`, which `widen` makes a type that the CPU computes in.
    fn run<F: Float, W: Float>(&mut self, widen: impl Fn(F) -> W + Copy) -> bool {
        let Some(matrix) = self.matrix.downcast::<F>() else {
            return false;
        };
        let matrix = matrix
            .view()
            .into_dimensionality::<Ix2>()
            .expect("a matrix has two axes");
        assert_eq!(matrix.ncols(), self.totals.len());
        for run in self.runs {
            let rows = matrix.slice_axis(Axis(0), run.clone().into());
            if rows.ncols() < 2 || rows.strides()[1] == 1 {
                self.fold(rows, widen);
            } else {
                self.fold_across(rows, widen);
            }
        }
        true
    }

    /// Goes down a few columns at once, for rows whose values lie apart.
    fn fold_across<F: Float, W: Float>(&mut self, rows: ArrayView2<'_, F>, widen: impl Fn(F) -> W) {
        for (group, totals) in self.totals.chunks_mut(GROUP).enumerate() {
            // A short group repeats its last column.
            let (mut columns, mut running) = ([0; GROUP], [0.0; GROUP]);
            for lane in 0..GROUP {
                let last = lane.min(totals.len() - 1);
                (columns[lane], running[lane]) = (group * GROUP + last, totals[last]);
            }
            for row in 0..rows.nrows() {
                let value = |lane: usize| widen(rows[[row, columns[lane]]]).to_f64();
                match self.reduction {
                    Reduction::Sum => (0..GROUP).for_each(|lane| running[lane] += value(lane)),
                    Reduction::Max => (0..GROUP)
                        .for_each(|lane| running[lane] = greater(running[lane], value(lane))),
                }
            }
            totals.copy_from_slice(&running[..totals.len()]);
        }
    }

    /// Each of `rows` is contiguous.
    fn fold<F: Float, W: Float>(&mut self, rows: ArrayView2<'_, F>, widen: impl Fn(F) -> W + Copy) {
        let row = |index| {
            rows.index_axis_move(Axis(0), index)
                .to_slice()
                .expect("the row is contiguous")
        };
        let grouped = rows.nrows() / GROUP * GROUP;
        vectorize(
            #[inline(always)]
            || {
                for first in (0..grouped).step_by(GROUP) {
                    let mut group = [&[][..]; GROUP];
                    (0..GROUP).for_each(|index| group[index] = row(first + index));
                    fold_group(self.reduction, group, self.totals, widen);
                }
                for index in grouped..rows.nrows() {
                    fold_group(self.reduction, [row(index)], self.totals, widen);
                }
            },
        );
    }
}

#[inline(always)]
fn fold_group<F: Float, W: Float, const N: usize>(
    reduction: Reduction,
    mut rows: [&[F]; N],
    totals: &mut [f64],
    widen: impl Fn(F) -> W,
) {
    let len = totals.len();
    for row in &mut rows {
        *row = &row[..len];
    }
    match reduction {
        Reduction::Sum => {
            for column in 0..len {
                let mut total = totals[column];
                for row in rows {
                    total += widen(row[column]).to_f64();
                }
                totals[column] = total;
            }
        }
        Reduction::Max => {
            for column in 0..len {
                // A plain maximum is one instruction, so NaNs are looked for beside it.
                let (mut most, mut any_nan) = (widen(rows[0][column]), false);
                for row in &rows[1..] {
                    let next = widen(row[column]);
                    any_nan |= next.partial_cmp(&next).is_none();
                    most = if next > most { next } else { most };
                }
                let most = if any_nan { W::from_f64(f64::NAN) } else { most };
                totals[column] = greater(totals[column], most.to_f64());
            }
        }
    }
}

#[inline(always)]
fn greater<W: Float>(most: W, next: W) -> W {
    #[allow(clippy::eq_op, reason = "`Float` has no `is_nan`")]
    if (next > most) | (next != next) {
        next
    } else {
        most
    }
}

/// As `f16::to_f32`, but without a branch, so that loops over it vectorise.
#[cfg(feature = "half")]
#[inline(always)]
fn widen_f16(value: half::f16) -> f32 {
    let bits = u32::from(value.to_bits());
    let magnitude = (bits & 0x7fff) << 13;
    // The exponent's bias grows by 112. A subnormal is the difference of two normal numbers.
    let normal = magnitude + (112 << 23);
    let subnormal = (f32::from_bits(normal + (1 << 23)) - f32::from_bits(113 << 23)).to_bits();
    let finite = if magnitude < 1 << 23 {
        subnormal
    } else {
        normal
    };
    let unsigned = if magnitude >= 31 << 23 {
        magnitude | (255 << 23)
    } else {
        finite
    };
    f32::from_bits(unsigned | (bits & 0x8000) << 16)
}

#[cfg(feature = "half")]
#[inline(always)]
fn widen_bf16(value: half::bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, ShapeBuilder};
    use proptest::prelude::*;

    use super::*;
    use crate::Seed;
    use crate::simd::SimdLevel;

    fn agrees_with_a_plain_loop<F: Float>(
        rows: usize,
        columns: usize,
        column_major: bool,
        seed: u64,
    ) {
        let mut rng = Seed::new(seed).rng();
        let matrix =
            Array2::from_shape_simple_fn((rows, columns).set_f(column_major), || {
                match rng.below(300) {
                    0 => F::from_f64(f64::NAN),
                    1 => F::from_f64(f64::NEG_INFINITY),
                    _ => F::from_f64(rng.uniform() * 8.0 - 4.0),
                }
            });
        let runs = [0..rows / 4, rows / 3..rows];
        let max = |a: f64, b: f64| {
            if a.is_nan() || b.is_nan() {
                f64::NAN
            } else {
                a.max(b)
            }
        };
        for level in SimdLevel::available() {
            for reduction in [Reduction::Sum, Reduction::Max] {
                let mut totals = vec![-1.0; columns];
                level.run(|| {
                    reduce_rows(reduction, &AnyView::new(matrix.view()), &runs, &mut totals)
                });
                for (column, total) in totals.into_iter().enumerate() {
                    let values = runs
                        .iter()
                        .cloned()
                        .flatten()
                        .map(|row| matrix[[row, column]].to_f64());
                    let expected = match reduction {
                        Reduction::Sum => values.fold(-1.0, |a, b| a + b),
                        Reduction::Max => values.fold(-1.0, max),
                    };
                    assert!(
                        total == expected || (total.is_nan() && expected.is_nan()),
                        "{level}: {total} is not {expected}"
                    );
                }
            }
        }
    }

    proptest! {
        #[test]
        fn every_level_agrees_with_a_plain_loop(rows in 0..40usize, columns in 0..140usize, column_major: bool, seed: u64) {
            agrees_with_a_plain_loop::<f32>(rows, columns, column_major, seed);
            agrees_with_a_plain_loop::<f64>(rows, columns, column_major, seed);
            #[cfg(feature = "half")]
            {
                agrees_with_a_plain_loop::<half::f16>(rows, columns, column_major, seed);
                agrees_with_a_plain_loop::<half::bf16>(rows, columns, column_major, seed);
            }
        }
    }

    #[test]
    fn a_run_long_enough_for_threads_counts_each_row_once() {
        let matrix = Array2::from_shape_fn((1100, 1024), |(row, column)| (row + column) as f32);
        let view = AnyView::new(matrix.view());
        for (reduction, first, step) in [
            (Reduction::Sum, 604_447.0, 1098.0),
            (Reduction::Max, 1099.0, 1.0),
        ] {
            let mut totals = vec![reduction.identity(); 1024];
            reduce_rows(reduction, &view, &[0..1, 3..1100], &mut totals);
            assert_eq!(
                totals,
                Vec::from_iter((0..1024).map(|column| first + step * f64::from(column)))
            );
        }
    }

    #[cfg(feature = "half")]
    #[test]
    fn every_f16_widens_exactly() {
        for value in (0..=u16::MAX).map(half::f16::from_bits) {
            let wide = widen_f16(value);
            assert!(
                wide.to_bits() == value.to_f32().to_bits() || (wide.is_nan() && value.is_nan())
            );
        }
    }
}
