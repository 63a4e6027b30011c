//! Whether a result, or a difference between two, would hold on other samples.

mod interval;
mod means;
mod subject;

use batchwise_tensor_core::{Rng, Seed, parallel};

pub use interval::{Comparison, Interval};
pub(crate) use means::mean_resampler;
use subject::Subject;

use crate::error::require;
use crate::{AnyView, ArrayLike, Element, Error, Metric, Observations, Predictions, Result};

/// Seeded percentile intervals for any metric whose result is a number.
///
/// A sample is an item on the first axis of the targets, so a sequence, an image or a query is
/// drawn whole. The same seed gives the same draws on any machine and any number of threads.
///
/// ```
/// use batchwise_metrics::prelude::*;
///
/// let targets: Vec<i64> = (0..200).map(|row| row % 2).collect();
/// let (perfect, constant) = (targets.clone(), vec![0; 200]);
/// let bootstrap = Bootstrap::new(7);
///
/// let interval = bootstrap.interval(&Accuracy::new(), Labels(&constant), &targets)?;
/// assert!(interval.low < 0.5 && 0.5 < interval.high);
///
/// let comparison = bootstrap.compare(&Accuracy::new(), Labels(&perfect), Labels(&constant), &targets)?;
/// assert!(comparison.difference.low > 0.0 && comparison.p_value < 0.01);
/// # Ok::<(), batchwise_metrics::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Bootstrap<'w> {
    seed: u64,
    resamples: usize,
    confidence: f64,
    weights: Option<AnyView<'w>>,
}

impl<'w> Bootstrap<'w> {
    /// 1,000 resamples and 95% intervals.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            resamples: 1000,
            confidence: 0.95,
            weights: None,
        }
    }

    /// How many resamples are drawn, from 2 to 10,000,000.
    #[must_use]
    pub fn resamples(self, resamples: usize) -> Self {
        Self { resamples, ..self }
    }

    /// The share of resamples that an interval covers.
    #[must_use]
    pub fn confidence(self, confidence: f64) -> Self {
        Self { confidence, ..self }
    }

    /// Weights for the rows of arrays, as [`Metric::update_weighted`] takes them.
    #[must_use]
    pub fn weights(self, weights: &'w (impl ArrayLike<Elem: Element> + ?Sized)) -> Self {
        Self {
            weights: Some(AnyView::new(weights.as_view())),
            ..self
        }
    }

    /// The interval of `metric` on these rows. The metric's own state is not read.
    ///
    /// # Errors
    ///
    /// The metric's, a bad option, fewer than two samples, or a result that is undefined in more
    /// than half of the resamples.
    pub fn interval<M: Metric<Output = f64> + Sync, P: Predictions>(
        &self,
        metric: &M,
        predictions: P,
        targets: impl ArrayLike<Elem: Element>,
    ) -> Result<Interval> {
        let predictions = predictions.into_array();
        self.interval_on(&Subject::of_batch(
            metric,
            &self.batch::<P>(&predictions, &targets),
        )?)
    }

    /// Compares two models on the same resamples of the same rows.
    ///
    /// # Errors
    ///
    /// As [`Self::interval`].
    pub fn compare<M: Metric<Output = f64> + Sync, A: Predictions, B: Predictions>(
        &self,
        metric: &M,
        first: A,
        second: B,
        targets: impl ArrayLike<Elem: Element>,
    ) -> Result<Comparison> {
        let (first, second) = (first.into_array(), second.into_array());
        let batches = [
            self.batch::<A>(&first, &targets),
            self.batch::<B>(&second, &targets),
        ];
        self.compare_on(
            &Subject::of_batch(metric, &batches[0])?,
            &Subject::of_batch(metric, &batches[1])?,
        )
    }

    /// The interval from one state for each sample: a sentence, or all the rows of one patient.
    ///
    /// # Errors
    ///
    /// As [`Self::interval`], and if the states cannot be merged or [weights](Self::weights) were set.
    pub fn interval_of_states<M: Metric<Output = f64> + Sync>(
        &self,
        samples: &[M],
    ) -> Result<Interval> {
        self.interval_on(&self.subject(samples)?)
    }

    /// Compares two models from one state each for the same samples, in the same order.
    ///
    /// # Errors
    ///
    /// As [`Self::interval_of_states`], and if the models differ in their number of samples.
    pub fn compare_states<M: Metric<Output = f64> + Sync>(
        &self,
        first: &[M],
        second: &[M],
    ) -> Result<Comparison> {
        self.compare_on(&self.subject(first)?, &self.subject(second)?)
    }

    fn subject<'a, M: Metric<Output = f64> + Sync>(&self, samples: &'a [M]) -> Result<Subject<'a>> {
        require(
            self.weights.is_none(),
            "weights",
            "set",
            "none, since states carry their own",
        )?;
        Subject::of_states(samples)
    }

    fn batch<'a, P: Predictions>(
        &'a self,
        predictions: &'a P::Array,
        targets: &'a impl ArrayLike<Elem: Element>,
    ) -> Observations<'a> {
        Observations {
            kind: P::KIND,
            predictions: AnyView::new(predictions.as_view()),
            targets: AnyView::new(targets.as_view()),
            weights: self.weights.clone(),
        }
    }

    fn interval_on(&self, subject: &Subject<'_>) -> Result<Interval> {
        let results = self.resample(subject.samples, &*subject.score)?;
        Ok(Interval::new(
            subject.estimate,
            results,
            self.resamples,
            self.confidence,
        ))
    }

    fn compare_on(&self, first: &Subject<'_>, second: &Subject<'_>) -> Result<Comparison> {
        crate::error::same("their number of samples", &first.samples, &second.samples)?;
        let differences = self.resample(first.samples, &|counts| {
            Some((first.score)(counts)? - (second.score)(counts)?)
        })?;
        Ok(Comparison::new(
            [first.estimate, second.estimate],
            differences,
            self.resamples,
            self.confidence,
        ))
    }

    /// The results that are defined.
    fn resample(
        &self,
        samples: usize,
        score: &(dyn Fn(&[u8]) -> Option<f64> + Sync),
    ) -> Result<Vec<f64>> {
        require(
            (2..=10_000_000).contains(&self.resamples),
            "resamples",
            self.resamples,
            "from 2 to 10000000",
        )?;
        require(
            self.confidence > 0.0 && self.confidence < 1.0,
            "confidence",
            self.confidence,
            "a share above 0 and below 1",
        )?;
        let chunks = parallel::map_chunks(self.resamples, 64 * samples, |resamples| {
            let mut counts = vec![0; samples];
            let results = resamples.filter_map(|resample| {
                draw(
                    Seed::new(self.seed)
                        .split("bootstrap", 0, resample as u64)
                        .rng(),
                    &mut counts,
                );
                score(&counts).filter(|result| !result.is_nan())
            });
            results.collect::<Vec<_>>()
        });
        let results = chunks.concat();
        if 2 * results.len() < self.resamples.max(4) {
            let reason = format!(
                "only {} of {} resamples have a result, so there are too few samples",
                results.len(),
                self.resamples
            );
            return Err(Error::undefined(reason));
        }
        Ok(results)
    }
}

/// Draws as many samples as there are, and counts how often each comes up. The chance of more
/// than 255 times is below 1e-490.
fn draw(mut rng: Rng, counts: &mut [u8]) {
    counts.fill(0);
    // Lemire's method on each half of a word, with the few unfair values drawn again.
    let len = counts.len() as u64;
    let unfair = ((1 << 32) % len) as u32;
    let mut count = |half: u64, rng: &mut Rng| {
        let product = half * len;
        let sample = if product as u32 >= unfair {
            (product >> 32) as usize
        } else {
            rng.below(len as usize)
        };
        counts[sample] = counts[sample].wrapping_add(1);
    };
    for _ in 0..len / 2 {
        let word = rng.next_u64();
        count(word >> 32, &mut rng);
        count(word & 0xffff_ffff, &mut rng);
    }
    if len % 2 == 1 {
        count(rng.next_u64() >> 32, &mut rng);
    }
}
