use std::ops::Range;

use batchwise_tensor_core::kernels::scores::{RealBuffer, Reals};
use batchwise_tensor_core::{memory, parallel, simd::vectorize};

use super::{MAX_CLASSES, Weights};
use crate::error::require;
use crate::state::State;
use crate::{Error, Kind, Observations, Result};

/// Values in a block.
const BLOCK: usize = 4096;
/// Separate totals in a sum, fixed so that it is the same on every CPU.
const LANES: usize = 8;

/// Some predicted values and their targets, both of one type. Only the weights are checked.
#[derive(Clone, Copy)]
pub(crate) struct Pairs<'a> {
    pub predictions: Reals<'a>,
    pub targets: Reals<'a>,
    pub weights: Option<&'a [f64]>,
    /// The position of the first pair, and the number of pairs in a row.
    first: usize,
    width: usize,
}

/// Measures each position on the last axis if `separate`, and otherwise all values as one.
pub(crate) fn measure_outputs<S: State>(
    batch: &Observations<'_>,
    separate: bool,
    measure: &(dyn Fn(&Pairs<'_>) -> Result<S> + Sync),
) -> Result<Vec<S>> {
    if batch.kind != Kind::Values {
        return Err(Error::Kind {
            kind: batch.kind,
            expected: "Values",
        });
    }
    let (given, shape) = (batch.predictions.shape(), batch.targets.shape());
    let width = match (given, shape) {
        ([rows, 1], [others]) | ([rows], [others, 1]) | ([rows], [others]) if rows == others => 1,
        ([_, .., width], _) if given == shape => *width,
        ([], []) => 1,
        _ => {
            return Err(Error::shape(
                given,
                shape,
                "expected one prediction for each target",
            ));
        }
    };
    let (len, weights) = (batch.targets.len(), Weights::of(batch, shape, 1)?);
    if len == 0 {
        return Ok(Vec::new());
    }
    let outputs = if separate { width } else { 1 };
    require(
        outputs <= MAX_CLASSES,
        "the number of outputs",
        outputs,
        "at most 16777216",
    )?;
    let narrow = batch.predictions.fits_f32() && batch.targets.fits_f32();
    let chunk = |rows: Range<usize>| {
        let mut states: Vec<S> = memory::with_capacity(&[outputs])?;
        states.resize_with(outputs, S::default);
        let (mut buffers, mut wide, mut repeated) = (
            [RealBuffer::default(), RealBuffer::default()],
            [vec![], vec![]],
            vec![],
        );
        let step = if outputs == 1 {
            BLOCK
        } else {
            (4 * BLOCK / outputs).max(64)
        };
        let mut row = rows.start;
        while row < rows.end {
            let range = row * outputs..rows.end.min(row + step) * outputs;
            let ([ours, theirs], [wide_ours, wide_theirs]) = (&mut buffers, &mut wide);
            let (predictions, targets) = if narrow {
                (
                    batch.predictions.reals(range.clone(), ours),
                    batch.targets.reals(range.clone(), theirs),
                )
            } else {
                (
                    Reals::F64(batch.predictions.floats(range.clone(), wide_ours)),
                    Reals::F64(batch.targets.floats(range.clone(), wide_theirs)),
                )
            };
            let weights = weights
                .as_ref()
                .map(|weights| weights.read(range.clone(), &mut repeated))
                .transpose()?;
            Pairs {
                predictions,
                targets,
                weights,
                first: range.start,
                width,
            }
            .measure_columns(&mut states, measure)?;
            row += step;
        }
        Ok(states)
    };
    // Counting rows in eights keeps a few very wide ones from each paying for a state an output.
    let (rows, group) = (len / outputs, if outputs == 1 { 1 } else { 8 });
    let groups = |groups: Range<usize>| chunk(groups.start * group..rows.min(groups.end * group));
    parallel::try_reduce(
        rows.div_ceil(group),
        8 * outputs * group,
        groups,
        |ours, theirs| {
            ours.into_iter()
                .zip(theirs)
                .map(|(ours, theirs)| ours.plus(theirs))
                .collect()
        },
    )
}

impl<'a> Pairs<'a> {
    fn measure_columns<S: State>(
        &self,
        states: &mut [S],
        measure: &dyn Fn(&Pairs<'_>) -> Result<S>,
    ) -> Result<()> {
        if let [state] = states {
            state.absorb(measure(self)?);
            return Ok(());
        }
        let mut columns = [vec![], vec![], vec![]];
        for (output, state) in states.iter_mut().enumerate() {
            let sources = [
                Some(self.predictions),
                Some(self.targets),
                self.weights.map(Reals::F64),
            ];
            for (column, source) in columns.iter_mut().zip(sources) {
                column.clear();
                match source {
                    Some(Reals::F32(all)) => column.extend(
                        all.chunks_exact(self.width)
                            .map(|row| f64::from(row[output])),
                    ),
                    Some(Reals::F64(all)) => {
                        column.extend(all.chunks_exact(self.width).map(|row| row[output]))
                    }
                    None => {}
                }
            }
            let [predictions, targets, weights] = &columns;
            state.absorb(measure(&Pairs {
                predictions: Reals::F64(predictions),
                targets: Reals::F64(targets),
                weights: self.weights.map(|_| &weights[..]),
                first: self.first / self.width,
                width: 1,
            })?);
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.targets.len()
    }

    /// The same rows with other values, for a later step of a formula.
    pub fn with<'b>(&self, predictions: &'b [f64], targets: &'b [f64]) -> Pairs<'b>
    where
        'a: 'b,
    {
        Pairs {
            predictions: Reals::F64(predictions),
            targets: Reals::F64(targets),
            ..*self
        }
    }

    /// `term` of each prediction and target.
    pub fn map(&self, term: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        #[inline(always)]
        fn fill<T: Copy + Into<f64>>(
            out: &mut [f64],
            predictions: &[T],
            targets: &[T],
            term: impl Fn(f64, f64) -> f64,
        ) {
            for ((out, &prediction), &target) in out.iter_mut().zip(predictions).zip(targets) {
                *out = term(prediction.into(), target.into());
            }
        }
        let mut out = vec![0.0; self.len()];
        vectorize(
            #[inline(always)]
            || match (self.predictions, self.targets) {
                (Reals::F32(predictions), Reals::F32(targets)) => {
                    fill(&mut out, predictions, targets, term)
                }
                (Reals::F64(predictions), Reals::F64(targets)) => {
                    fill(&mut out, predictions, targets, term)
                }
                _ => unreachable!("both are read as one type"),
            },
        );
        out
    }

    /// The total weight.
    pub fn weight(&self) -> f64 {
        match self.weights {
            Some(weights) => sums(weights, weights, None, |weight, _| [weight])[0],
            None => self.len() as f64,
        }
    }

    /// The weighted sums of `terms` of each prediction and target, over the rows that count.
    #[inline]
    pub fn sums<const N: usize>(&self, terms: impl Fn(f64, f64) -> [f64; N]) -> [f64; N] {
        vectorize(
            #[inline(always)]
            || match (self.predictions, self.targets) {
                (Reals::F32(predictions), Reals::F32(targets)) => {
                    sums(predictions, targets, self.weights, terms)
                }
                (Reals::F64(predictions), Reals::F64(targets)) => {
                    sums(predictions, targets, self.weights, terms)
                }
                _ => unreachable!("both are read as one type"),
            },
        )
    }

    /// Refuses NaN and infinity in a row that counts.
    pub fn check_finite(&self) -> Result<()> {
        self.check_above([f64::NEG_INFINITY; 2], ["a finite number"; 2])
    }

    /// Refuses a prediction or a target that is not finite and above its bound.
    pub fn check_above(&self, bounds: [f64; 2], expected: [&str; 2]) -> Result<()> {
        let inputs = [("prediction", self.predictions), ("target", self.targets)];
        let quick = |(_, values): (_, Reals<'_>), bound: f64| match values {
            Reals::F32(_) => values.all_within((bound as f32).next_up().into(), f32::MAX.into()),
            Reals::F64(_) => values.all_within(bound.next_up(), f64::MAX),
        };
        if quick(inputs[0], bounds[0]) && quick(inputs[1], bounds[1]) {
            return Ok(());
        }
        for index in self.counted() {
            for (((what, values), bound), expected) in inputs.into_iter().zip(bounds).zip(expected)
            {
                if !(values.at(index) > bound && values.at(index).is_finite()) {
                    return Err(Error::value(
                        self.row(index),
                        what,
                        values.at(index),
                        expected,
                    ));
                }
            }
        }
        Ok(())
    }

    /// The pairs that have a weight.
    pub fn counted(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&index| self.weights.is_none_or(|weights| weights[index] > 0.0))
    }

    /// The row of the batch that holds a pair.
    pub fn row(&self, index: usize) -> usize {
        (self.first + index) / self.width
    }
}

#[inline(always)]
pub(super) fn sums<T: Copy + Into<f64>, const N: usize>(
    predictions: &[T],
    targets: &[T],
    weights: Option<&[f64]>,
    terms: impl Fn(f64, f64) -> [f64; N],
) -> [f64; N] {
    let mut totals = [[0.0; LANES]; N];
    let whole = predictions.len() / LANES * LANES;
    let chunks = predictions
        .as_chunks::<LANES>()
        .0
        .iter()
        .zip(targets.as_chunks::<LANES>().0);
    // A row with no weight may hold anything, NaN too.
    let weigh = |term: f64, weight: f64| if weight > 0.0 { term * weight } else { 0.0 };
    match weights {
        None => {
            for (predictions, targets) in chunks {
                memory::prefetch(predictions, 2048 / size_of::<T>());
                memory::prefetch(targets, 2048 / size_of::<T>());
                for lane in 0..LANES {
                    let terms = terms(predictions[lane].into(), targets[lane].into());
                    (0..N).for_each(|sum| totals[sum][lane] += terms[sum]);
                }
            }
        }
        Some(weights) => {
            for ((predictions, targets), weights) in chunks.zip(weights.as_chunks::<LANES>().0) {
                for lane in 0..LANES {
                    let terms = terms(predictions[lane].into(), targets[lane].into());
                    (0..N).for_each(|sum| totals[sum][lane] += weigh(terms[sum], weights[lane]));
                }
            }
        }
    }
    // Hidden from the optimiser, which would otherwise shape the loops above after this one.
    let mut sums = std::hint::black_box(totals).map(|lanes| lanes.iter().sum::<f64>());
    for index in whole..predictions.len() {
        let terms = terms(predictions[index].into(), targets[index].into());
        (0..N).for_each(|sum| {
            sums[sum] += weigh(terms[sum], weights.map_or(1.0, |weights| weights[index]))
        });
    }
    sums
}
