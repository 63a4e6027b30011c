//! The quickest way to score resamples of one model.

use ndarray::{ArrayD, ArrayView};

use crate::error::require;
use crate::{AnyView, Error, Metric, Observations, Result};

/// A sample with this many predictions is measured once, and its state is merged into resamples.
const WIDE: usize = 256;

type Scorer<'a> = Box<dyn Fn(&[u8]) -> Option<f64> + Sync + 'a>;

pub(super) struct Subject<'a> {
    pub samples: usize,
    /// The result for the samples as they are.
    pub estimate: f64,
    /// The result for a resample, given how often it drew each sample.
    pub score: Scorer<'a>,
}

fn check_samples(samples: usize) -> Result<()> {
    require(
        (2..=u32::MAX as usize).contains(&samples),
        "the number of samples",
        samples,
        "from 2 to 4294967295",
    )
}

impl<'a> Subject<'a> {
    pub fn of_batch<M: Metric<Output = f64> + Sync>(
        metric: &'a M,
        batch: &'a Observations<'a>,
    ) -> Result<Self> {
        let estimate = metric
            .measure(batch)
            .and_then(|state| state.compute())
            .map_err(Error::of_metric)?;
        let samples = batch.targets.shape().first().copied().unwrap_or(1);
        check_samples(samples)?;
        if let Some(score) = metric.resampler(batch) {
            return Ok(Self {
                samples,
                estimate,
                score,
            });
        }
        let by_sample = |view: &AnyView<'_>| view.shape().first() == Some(&samples);
        let score = if batch.predictions.len() / samples >= WIDE
            && by_sample(&batch.predictions)
            && batch.weights.iter().all(by_sample)
        {
            let state = |sample| {
                let [predictions, targets] =
                    [&batch.predictions, &batch.targets].map(|view| view.slice(sample..sample + 1));
                let weights = batch
                    .weights
                    .as_ref()
                    .map(|view| view.slice(sample..sample + 1));
                metric
                    .measure(&Observations {
                        kind: batch.kind,
                        predictions,
                        targets,
                        weights,
                    })
                    .map_err(Error::of_metric)
            };
            let states = (0..samples).map(state).collect::<Result<Vec<M>>>()?;
            merged(&states)?;
            Box::new(move |counts: &[u8]| resampled(&states, counts))
        } else {
            weighted(metric, batch, samples)
        };
        // A metric that cannot take these weights would otherwise look undefined in every resample.
        if score(&vec![1; samples]).is_none() {
            return Err(Error::undefined(
                "the metric does not take one weight for each item of the targets' first axis",
            ));
        }
        Ok(Self {
            samples,
            estimate,
            score,
        })
    }

    pub fn of_states<M: Metric<Output = f64> + Sync>(states: &'a [M]) -> Result<Self> {
        check_samples(states.len())?;
        Ok(Self {
            samples: states.len(),
            estimate: merged(states)?,
            score: Box::new(|counts| resampled(states, counts)),
        })
    }
}

/// Scores a resample as the same rows with the counts as weights.
fn weighted<'a, M: Metric<Output = f64> + Sync>(
    metric: &'a M,
    batch: &'a Observations<'a>,
    samples: usize,
) -> Scorer<'a> {
    let score = move |weights: AnyView<'_>| {
        metric
            .measure(&Observations {
                weights: Some(weights),
                ..batch.clone()
            })
            .ok()?
            .compute()
            .ok()
    };
    // One weight for all rows changes nothing that the counts would not.
    let Some(given) = batch
        .weights
        .as_ref()
        .filter(|weights| !weights.shape().is_empty())
    else {
        return Box::new(move |counts| score(AnyView::new(ArrayView::from(counts))));
    };
    let own = given
        .floats::<f64>(0..given.len(), &mut Vec::new())
        .to_vec();
    Box::new(move |counts| {
        let rows = own.chunks((own.len() / samples).max(1)).zip(counts);
        let scaled = rows.flat_map(|(weights, &count)| {
            weights.iter().map(move |weight| weight * f64::from(count))
        });
        score(AnyView::new(
            ArrayD::from_shape_vec(given.shape(), scaled.collect())
                .ok()?
                .view(),
        ))
    })
}

fn merged<M: Metric<Output = f64>>(states: &[M]) -> Result<f64> {
    let mut all = states[0].clone();
    states[1..]
        .iter()
        .try_for_each(|state| all.merge(state))
        .and_then(|()| all.compute())
        .map_err(Error::of_metric)
}

/// Scores a resample of states that are known to merge.
fn resampled<M: Metric<Output = f64>>(states: &[M], counts: &[u8]) -> Option<f64> {
    let mut drawn = states
        .iter()
        .zip(counts)
        .flat_map(|(state, &count)| std::iter::repeat_n(state, count.into()))
        .cloned();
    let mut all = drawn.next()?;
    drawn.for_each(|state| all.absorb(state));
    all.compute().ok()
}
