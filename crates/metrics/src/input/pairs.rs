use std::ops::Range;

use batchwise_tensor_core::kernels::math::Real;
use batchwise_tensor_core::kernels::scores::{Matrix, RealBuffer, Reals};
use batchwise_tensor_core::{memory, parallel, simd::vectorize};

use super::{MAX_CLASSES, Weights, sums};
use crate::error::require;
use crate::state::{MOST_CHUNKS, Outputs, State, fold_chunks};
use crate::{Error, Kind, Observations, Result};

/// Values in a block.
const BLOCK: usize = 2048;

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

/// Predicted values and their targets, with shapes that fit.
pub(crate) struct Table<'a> {
    batch: &'a Observations<'a>,
    weights: Option<Weights<'a>>,
    /// The length of the last axis.
    width: usize,
    /// As `width` if outputs are measured separately, and otherwise 1.
    pub outputs: usize,
    /// The values of each output.
    pub rows: usize,
}

impl<'a> Table<'a> {
    /// Takes each position on the last axis as an output if `separate`, or else all values as one.
    #[inline]
    pub fn new(batch: &'a Observations<'a>, separate: bool) -> Result<Self> {
        if batch.kind != Kind::Values {
            return Err(Error::Kind {
                kind: batch.kind,
                expected: "Values",
            });
        }
        let (given, shape) = (batch.predictions.shape(), batch.targets.shape());
        let width = match (given, shape) {
            ([rows, 1], [others]) | ([rows], [others, 1]) | ([rows], [others])
                if rows == others =>
            {
                1
            }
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
        let outputs = if separate && len > 0 { width } else { 1 };
        require(
            outputs <= MAX_CLASSES,
            "the number of outputs",
            outputs,
            "at most 16777216",
        )?;
        Ok(Self {
            batch,
            weights,
            width,
            outputs,
            rows: len / outputs,
        })
    }

    pub fn is_weighted(&self) -> bool {
        self.weights.is_some()
    }

    /// A state for each output, on threads if that pays.
    pub fn measure<S: State>(
        &self,
        measure: &(dyn Fn(&Pairs<'_>) -> Result<S> + Sync),
    ) -> Result<Outputs<S>> {
        let Self { rows, outputs, .. } = *self;
        if rows == 0 {
            return Ok(Outputs::default());
        }
        let chunk = |rows: Range<usize>| {
            let mut states: Vec<S> = memory::with_capacity(&[outputs])?;
            states.resize_with(outputs, S::default);
            self.for_columns(rows, &mut |output, pairs| {
                measure(pairs).map(|more| states[output].absorb(more))
            })?;
            Ok(Outputs(states))
        };
        if !parallel::pays(rows, 16 * outputs) {
            return chunk(0..rows);
        }
        // Each chunk pays for a state and a call for each output.
        let fewest = rows
            .div_ceil(MOST_CHUNKS)
            .max(rows.div_ceil(2).clamp(8, 256));
        fold_chunks(
            rows,
            parallel::chunk_len(rows, 16 * outputs).max(fewest),
            chunk,
        )
    }

    /// Runs `work` on blocks of a range of rows, one output at a time.
    pub fn for_columns(
        &self,
        rows: Range<usize>,
        work: &mut dyn FnMut(usize, &Pairs<'_>) -> Result<()>,
    ) -> Result<()> {
        let Self {
            batch,
            width,
            outputs,
            ..
        } = *self;
        let is_narrow = batch.predictions.fits_f32() && batch.targets.fits_f32();
        let ([mut ours, mut theirs], mut repeated): ([RealBuffer; 2], _) =
            (Default::default(), Vec::new());
        let step = match outputs {
            // Rows that are spread over memory are collected a cache line's worth at a time.
            1 => width.saturating_mul(32).clamp(BLOCK, 32 * BLOCK),
            _ => (2 * BLOCK / outputs).max(((1 << 20) / outputs).clamp(16, 256)),
        };
        let (mut row, mut columns) = (rows.start, None);
        while row < rows.end {
            let range = row * outputs..rows.end.min(row + step) * outputs;
            let [predictions, targets] = [
                (&batch.predictions, &mut ours),
                (&batch.targets, &mut theirs),
            ]
            .map(|(view, buffer)| match is_narrow {
                true => view.reals(range.clone(), buffer),
                false => Reals::F64(view.floats(range.clone(), f64::buffer(buffer))),
            });
            let weights = match &self.weights {
                Some(weights) => Some(weights.read(range.clone(), &mut repeated)?.0),
                None => None,
            };
            let all = Pairs {
                predictions,
                targets,
                weights,
                first: range.start,
                width,
            };
            match outputs {
                1 if all.len() <= BLOCK => work(0, &all)?,
                1 => (0..all.len()).step_by(BLOCK).try_for_each(|start| {
                    work(0, &all.slice(start..all.len().min(start + BLOCK)))
                })?,
                _ => all.for_columns(columns.get_or_insert_default(), work)?,
            }
            row += step;
        }
        Ok(())
    }
}

impl<'a> Pairs<'a> {
    fn slice(&self, range: Range<usize>) -> Self {
        Self {
            predictions: self.predictions.slice(range.clone()),
            targets: self.targets.slice(range.clone()),
            first: self.first + range.start,
            weights: self.weights.map(|weights| &weights[range]),
            width: self.width,
        }
    }

    /// Runs `work` on each column of whole rows. A few at a time are copied into `buffers`.
    fn for_columns(
        &self,
        buffers: &mut [RealBuffer; 3],
        work: &mut dyn FnMut(usize, &Pairs<'_>) -> Result<()>,
    ) -> Result<()> {
        let (width, groups) = (self.width, self.width.div_ceil(32));
        let matrix = |values| Matrix::by_rows(values, [self.len() / width, width]);
        for outputs in (0..groups).map(|group| group * width / groups..(group + 1) * width / groups)
        {
            let [ours, theirs, weights] = &mut *buffers;
            let mut weights = self
                .weights
                .map(|all| matrix(Reals::F64(all)).columns(outputs.clone(), weights));
            let columns = matrix(self.predictions)
                .columns(outputs.clone(), ours)
                .zip(matrix(self.targets).columns(outputs.clone(), theirs));
            for (output, (predictions, targets)) in outputs.zip(columns) {
                let weights = weights.as_mut().and_then(Iterator::next).map(f64::of_reals);
                work(
                    output,
                    &Pairs {
                        predictions,
                        targets,
                        weights,
                        first: self.first / width,
                        width: 1,
                    },
                )?;
            }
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
    pub fn map<R: Copy + Default>(&self, term: impl Fn(f64, f64) -> R) -> Vec<R> {
        let mut out = vec![R::default(); self.len()];
        self.change(&mut out, move |_, prediction, target| {
            term(prediction, target)
        });
        out
    }

    /// Replaces a value for each pair with `term` of it, the prediction and the target.
    pub fn change<R: Copy>(&self, values: &mut [R], term: impl Fn(R, f64, f64) -> R) {
        #[inline(always)]
        fn fill<T: Real, R: Copy>(
            out: &mut [R],
            predictions: &[T],
            targets: Reals<'_>,
            term: impl Fn(R, f64, f64) -> R,
        ) {
            for ((out, &prediction), &target) in
                out.iter_mut().zip(predictions).zip(T::of_reals(targets))
            {
                *out = term(*out, prediction.to_f64(), target.to_f64());
            }
        }
        vectorize(
            #[inline(always)]
            || match self.predictions {
                Reals::F32(predictions) => fill(values, predictions, self.targets, term),
                Reals::F64(predictions) => fill(values, predictions, self.targets, term),
            },
        );
    }

    /// The total weight.
    pub fn weight(&self) -> f64 {
        match self.weights {
            Some(weights) => vectorize(
                #[inline(always)]
                || sums(weights, weights, None, |weight, _| [weight])[0],
            ),
            None => self.len() as f64,
        }
    }

    /// The weighted sums of `terms` of each prediction and target, over the rows that count.
    #[inline]
    pub fn sums<const N: usize>(&self, terms: impl Fn(f64, f64) -> [f64; N]) -> [f64; N] {
        vectorize(
            #[inline(always)]
            || match (self.predictions, self.targets) {
                (Reals::F32(predictions), Reals::F32(targets)) => sums(
                    predictions,
                    targets,
                    self.weights,
                    #[inline(always)]
                    |p, t| terms(p.into(), t.into()),
                ),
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
