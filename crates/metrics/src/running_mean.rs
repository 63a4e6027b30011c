use crate::input::{Pairs, Table, check_weight};
use crate::state::{Signed, State};
use crate::{Direction, Error, Observations, Result};

metric! {
    /// The weighted mean of numbers that were computed elsewhere, such as each batch's loss.
    ///
    /// Weigh a batch's mean by its rows or tokens, so that a short batch counts for less. Through
    /// the [`Metric`](crate::Metric) trait it averages [`Values`](crate::Values) and reads no targets.
    ///
    /// ```
    /// use batchwise_metrics::prelude::*;
    ///
    /// let mut loss = RunningMean::new("Loss");
    /// loss.update_weighted(1.0, 30.0)?;
    /// loss.update_weighted(5.0, 10.0)?;
    /// assert_eq!(loss.compute()?, 2.0);
    /// # Ok::<(), batchwise_metrics::Error>(())
    /// ```
    RunningMean(name: &str) -> f64, Minimize or direction;
    options: { name: String = name.into(), direction: Direction = Direction::Minimize }
    state: Signed;
    name: |this| this.name.clone();
    measure: |_, batch| {
        let alone = Observations { targets: batch.predictions.clone(), ..batch.clone() };
        Ok(Table::new(&alone, false)?.measure(&total)?.0.into_iter().fold(Signed::default(), Signed::plus))
    };
    compute: |this| this.state.get();
}

fn total(pairs: &Pairs<'_>) -> Result<Signed> {
    pairs.check_finite()?;
    Ok(Signed {
        total: pairs.sums(|value, _| [value])[0],
        weight: pairs.weight(),
    })
}

impl RunningMean {
    /// Says that more is better, as for a reward. By default less is.
    #[must_use]
    pub fn maximize(self) -> Self {
        Self {
            direction: Direction::Maximize,
            ..self
        }
    }

    /// Adds a number.
    ///
    /// # Errors
    ///
    /// If it is NaN or infinite.
    pub fn update(&mut self, value: impl Into<f64>) -> Result<()> {
        self.update_weighted(value, 1.0)
    }

    /// Adds a number that counts by its weight. With a weight of 0 it is not read.
    ///
    /// # Errors
    ///
    /// If the number is NaN or infinite, or the weight is NaN or negative.
    pub fn update_weighted(
        &mut self,
        value: impl Into<f64>,
        weight: impl crate::Element,
    ) -> Result<()> {
        let (value, weight) = (value.into(), weight.to_f64());
        check_weight(0, weight)?;
        if weight > 0.0 {
            if !value.is_finite() {
                return Err(Error::value(0, "value", value, "a finite number"));
            }
            self.state.add(value, weight);
        }
        Ok(())
    }

    /// The mean of these numbers alone. The state is neither read nor changed.
    ///
    /// # Errors
    ///
    /// If there are none, or one is NaN or infinite.
    pub fn score(&self, values: impl crate::ArrayLike<Elem: crate::Float>) -> Result<f64> {
        crate::Metric::score(self, crate::Values(&values), &values)
    }
}
