use super::{Direction, Observations, Predictions, Scalars, Scorecard, Shared};
use crate::{AnyView, ArrayLike, BoxError, Element};

/// A score that accumulates over batches and merges across ranks.
///
/// Programs call [`update`](Self::update), [`merge`](Self::merge), [`compute`](Self::compute),
/// [`reset`](Self::reset) and [`score`](Self::score). Any split into batches gives the one-call
/// answer, and a call that fails leaves the state as it was. A tuple of metrics is a metric.
///
/// An implementation [measures](Self::measure) a batch into a state of its own, and says how two
/// states [add up](Self::absorb). It must use a batch's weights, or refuse them.
///
/// ```
/// use batchwise_tensor_core::{BoxError, Direction, Metric, Observations, Values};
///
/// /// How many predictions fell short.
/// #[derive(Clone, Default)]
/// struct Shortfalls(usize);
///
/// impl Metric for Shortfalls {
///     type Output = f64;
///     type Error = BoxError;
///
///     fn name(&self) -> String {
///         "Shortfalls".into()
///     }
///     fn direction(&self) -> Direction {
///         Direction::Minimize
///     }
///     fn measure(&self, batch: &Observations<'_>) -> Result<Self, BoxError> {
///         if batch.predictions.shape() != batch.targets.shape() || batch.weights.is_some() {
///             return Err("expected one prediction for each target, and no weights".into());
///         }
///         let (rows, mut left, mut right) = (0..batch.targets.len(), vec![], vec![]);
///         let predictions = batch.predictions.floats::<f64>(rows.clone(), &mut left);
///         let targets = batch.targets.floats::<f64>(rows, &mut right);
///         Ok(Self(predictions.iter().zip(targets).filter(|(p, t)| p < t).count()))
///     }
///     fn absorb(&mut self, other: Self) {
///         self.0 += other.0;
///     }
///     fn compute(&self) -> Result<f64, BoxError> {
///         Ok(self.0 as f64)
///     }
///     fn reset(&mut self) {
///         self.0 = 0;
///     }
/// }
///
/// assert_eq!(Shortfalls::default().score(Values(&[1.0, 5.0]), &[2.0, 2.0])?, 1.0);
/// # Ok::<(), BoxError>(())
/// ```
pub trait Metric: Clone {
    /// What [`Self::compute`] gives: `f64` for most metrics.
    type Output;
    /// What bad input or an undefined result gives.
    type Error: Into<BoxError>;

    /// The name in logs and scorecards.
    fn name(&self) -> String;

    /// Whether more or less is better.
    fn direction(&self) -> Direction;

    /// A state with the options of `self` that has seen only `batch`.
    fn measure(&self, batch: &Observations<'_>) -> Result<Self, Self::Error>;

    /// As [`Self::measure`], for a member of a tuple. It may leave in `shared` what the others
    /// would work out again, or take it from there. The default does neither.
    #[inline]
    fn measure_beside(
        &self,
        batch: &Observations<'_>,
        shared: &mut Shared,
    ) -> Result<Self, Self::Error> {
        let _ = shared;
        self.measure(batch)
    }

    /// Refuses a state whose options or shape differ. The default accepts any.
    fn check_merge(&self, other: &Self) -> Result<(), Self::Error> {
        let _ = other;
        Ok(())
    }

    /// Adds a state that [`Self::check_merge`] accepted. Programs call [`Self::merge`].
    fn absorb(&mut self, other: Self);

    /// The result for everything seen since the last reset.
    fn compute(&self) -> Result<Self::Output, Self::Error>;

    /// Forgets what was seen, and keeps the options.
    fn reset(&mut self);

    /// A result as a log shows it. The default has four decimals.
    fn format(&self, value: f64) -> String {
        format!("{value:.4}")
    }

    /// The name and direction of each number in the result: several for a tuple.
    fn headings(&self) -> Vec<(String, Direction)> {
        vec![(self.name(), self.direction())]
    }

    /// The result of a metric, or of each in a tuple, under its name. A name that is already
    /// taken gets a number: `Accuracy #2`.
    fn scorecard(&self) -> Result<Scorecard, Self::Error>
    where
        Self::Output: Scalars,
    {
        let mut card = Scorecard::new();
        for ((name, direction), value) in self.headings().into_iter().zip(self.compute()?.scalars())
        {
            let (mut free, mut number) = (name.clone(), 1);
            while card.get(&free).is_some() {
                number += 1;
                free = format!("{name} #{number}");
            }
            card = card.with(free, value, direction);
        }
        Ok(card)
    }

    /// A shortcut for a bootstrap of `batch`, if the metric has work, such as a sort, that all
    /// resamples can share. The default has none.
    fn resampler(&self, batch: &Observations<'_>) -> Option<Resampler> {
        let _ = batch;
        None
    }

    /// The result for `batch` alone. A metric that keeps rows can spare their copy here.
    #[inline]
    fn evaluate(&self, batch: &Observations<'_>) -> Result<Self::Output, Self::Error> {
        self.measure(batch)?.compute()
    }

    /// Adds a batch whose kind and types are known only at run time.
    #[inline]
    fn observe(&mut self, batch: &Observations<'_>) -> Result<(), Self::Error> {
        let measured = self.measure(batch)?;
        self.check_merge(&measured)?;
        self.absorb(measured);
        Ok(())
    }

    /// Adds a batch.
    #[inline]
    fn update(
        &mut self,
        predictions: impl Predictions,
        targets: impl ArrayLike<Elem: Element>,
    ) -> Result<(), Self::Error> {
        with_batch(predictions, targets, None, |batch| self.observe(batch))
    }

    /// Adds a batch in which each row counts by its weight.
    #[inline]
    fn update_weighted(
        &mut self,
        predictions: impl Predictions,
        targets: impl ArrayLike<Elem: Element>,
        weights: impl ArrayLike<Elem: Element>,
    ) -> Result<(), Self::Error> {
        let weights = Some(AnyView::new(weights.as_view()));
        with_batch(predictions, targets, weights, |batch| self.observe(batch))
    }

    /// Adds what another state has seen, such as another rank's.
    fn merge(&mut self, other: &Self) -> Result<(), Self::Error> {
        self.check_merge(other)?;
        self.absorb(other.clone());
        Ok(())
    }

    /// A state with the options of `self` that has seen just what `states` have. After an
    /// all-gather, whose states include this rank's own, it counts no row twice.
    fn merged<'a>(&self, states: impl IntoIterator<Item = &'a Self>) -> Result<Self, Self::Error>
    where
        Self: 'a,
    {
        let mut total = self.clone();
        total.reset();
        states
            .into_iter()
            .try_for_each(|state| total.merge(state))?;
        Ok(total)
    }

    /// The result for these rows alone. The state is neither read nor changed.
    #[inline]
    fn score(
        &self,
        predictions: impl Predictions,
        targets: impl ArrayLike<Elem: Element>,
    ) -> Result<Self::Output, Self::Error> {
        with_batch(predictions, targets, None, |batch| self.evaluate(batch))
    }

    /// As [`Self::score`], with each row counting by its weight.
    #[inline]
    fn score_weighted(
        &self,
        predictions: impl Predictions,
        targets: impl ArrayLike<Elem: Element>,
        weights: impl ArrayLike<Elem: Element>,
    ) -> Result<Self::Output, Self::Error> {
        let weights = Some(AnyView::new(weights.as_view()));
        with_batch(predictions, targets, weights, |batch| self.evaluate(batch))
    }
}

/// Scores a resample, given how often it drew each item of the first axis. `None` is undefined.
pub type Resampler = Box<dyn Fn(&[u8]) -> Option<f64> + Send + Sync>;

#[inline]
fn with_batch<P: Predictions, R>(
    predictions: P,
    targets: impl ArrayLike<Elem: Element>,
    weights: Option<AnyView<'_>>,
    work: impl FnOnce(&Observations<'_>) -> R,
) -> R {
    let predictions = predictions.into_array();
    work(&Observations {
        kind: P::KIND,
        predictions: AnyView::new(predictions.as_view()),
        targets: AnyView::new(targets.as_view()),
        weights,
    })
}
