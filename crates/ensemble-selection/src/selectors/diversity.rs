use batchwise_tensor_core::kernels::blend::{Loss, Norm, Precision};
use batchwise_tensor_core::memory;
use ndarray::Array2;

use super::overlaps::{Overlap, overlaps};
use crate::scoring::{Blend, Distances, Pointwise, Source};
use crate::{Error, Objective, Pool, Task, limits};

/// How unlike two models are. Row weights apply to each measure.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Diversity {
    /// The share of rows on which two classifiers predict different classes, or the mean absolute
    /// difference of two regression models. More is more diverse.
    #[default]
    Disagreement,
    /// Yule's Q of being right, from -1 to 1, for classifiers. Less is more diverse. If one is
    /// always right or always wrong, it is 1 where the other is too, and otherwise 0.
    QStatistic,
    /// The share of rows that two classifiers both get wrong. Less is more diverse.
    DoubleFault,
    /// The correlation of the residuals, or for classifiers of being wrong. Less is more diverse.
    /// If one's error never varies, it is 1 where the other's is the same, and otherwise 0.
    ErrorCorrelation,
}

impl Diversity {
    /// The measure for every pair of a pool's models. A skipped model's are NaN.
    ///
    /// ```
    /// use batchwise_ensemble_selection::prelude::*;
    ///
    /// let predictions = [[0.9, 0.9], [0.8, 0.1]];
    /// let pool = Pool::binary(Probabilities(&predictions), [1, 0])?;
    /// assert_eq!(Diversity::Disagreement.matrix(&pool)?[[0, 1]], 0.5);
    /// # Ok::<(), batchwise_ensemble_selection::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] for a classifiers' measure on regression models, [`Error::Count`]
    /// above [`limits::PAIRED_MODELS`], and [`Error::Memory`].
    pub fn matrix(self, pool: &Pool<'_>) -> Result<Array2<f64>, Error> {
        let (models, ids) = (pool.models(), &pool.outputs.ids);
        limits::check("models to compare in pairs", models, limits::PAIRED_MODELS)?;
        let mut values = memory::with_capacity(&[models, models])?;
        values.resize(models * models, f64::NAN);
        for (i, row) in self.lower_triangle(pool)?.into_iter().enumerate() {
            for (j, value) in row.into_iter().enumerate().take(i + 1) {
                values[ids[i] * models + ids[j]] = value;
                values[ids[j] * models + ids[i]] = value;
            }
        }
        Ok(Array2::from_shape_vec((models, models), values).expect("the matrix is square"))
    }

    /// Row `i` starts with the measure of slot `i` with slots `0..=i`.
    pub(super) fn lower_triangle(self, pool: &Pool<'_>) -> Result<Vec<Vec<f64>>, Error> {
        limits::check(
            "models to compare in pairs",
            pool.outputs.models(),
            limits::PAIRED_MODELS,
        )?;
        if pool.task() == Task::Regression && matches!(self, Self::QStatistic | Self::DoubleFault) {
            return Err(Error::Unsupported {
                what: format!("{self:?}"),
                needs: "classifiers",
            });
        }
        if pool.outputs.is_f64() {
            self.measure::<f64>(pool)
        } else {
            self.measure::<f32>(pool)
        }
    }

    fn measure<F: Precision>(self, pool: &Pool<'_>) -> Result<Vec<Vec<f64>>, Error> {
        let total = pool.total_weight();
        let mut sums = match (self, pool.task()) {
            (Self::Disagreement, Task::Regression) => {
                distances(&residuals::<F>(pool)?, Norm::Absolute, false).rows
            }
            (_, Task::Regression) => return residual_correlations::<F>(pool),
            (Self::Disagreement, _) => overlaps::<F>(pool, Overlap::Differ),
            _ => overlaps::<F>(pool, Overlap::BothWrong),
        };
        sums.iter_mut().flatten().for_each(|sum| *sum /= total);
        if matches!(self, Self::QStatistic | Self::ErrorCorrelation) {
            let wrong: Vec<f64> = sums.iter().enumerate().map(|(i, row)| row[i]).collect();
            for (i, row) in sums.iter_mut().enumerate() {
                for (j, both) in row.iter_mut().enumerate() {
                    *both = self.of_mistakes([wrong[i], wrong[j]], *both);
                }
            }
        }
        Ok(sums)
    }

    /// From the share of rows that each of two classifiers gets wrong, and that both do.
    fn of_mistakes(self, wrong: [f64; 2], both: f64) -> f64 {
        let covariance = both - wrong[0] * wrong[1];
        match wrong.map(|share| variance(share, share)) {
            [Some(_), Some(_)] if self == Self::QStatistic => {
                let only = wrong.map(|share| share - both);
                let neither = 1.0 - wrong[0] - only[1];
                (covariance / (both * neither + only[0] * only[1])).clamp(-1.0, 1.0)
            }
            [Some(left), Some(right)] => correlation(covariance, left, right),
            _ => f64::from(wrong == [both; 2]),
        }
    }
}

/// `None` if it is so small beside the mean square as to be rounding.
fn variance(mean: f64, mean_square: f64) -> Option<f64> {
    Some(mean_square - mean * mean).filter(|&variance| variance > 1e-12 * mean_square)
}

fn correlation(covariance: f64, left_variance: f64, right_variance: f64) -> f64 {
    (covariance / left_variance.sqrt() / right_variance.sqrt()).clamp(-1.0, 1.0)
}

fn residuals<'p, F: Precision>(pool: &'p Pool<'p>) -> Result<Pointwise<'p, F>, Error> {
    Pointwise::new(pool, &Objective::Rmse, 1, 0)
}

fn distances<F: Precision>(residuals: &Pointwise<'_, F>, norm: Norm, exact: bool) -> Distances {
    let source = Source {
        columns: &residuals.columns,
        frame: &|rows, frame| residuals.frame(rows, frame),
    };
    Distances::of_all(&source, norm, residuals.columns.pool.outputs.slots(), exact)
}

fn residual_correlations<F: Precision>(pool: &Pool<'_>) -> Result<Vec<Vec<f64>>, Error> {
    let (residuals, total) = (residuals::<F>(pool)?, pool.total_weight());
    let sums = residuals.totals(
        Loss::Signed,
        &Blend::empty(pool),
        &pool.outputs.slots(),
        1.0,
    );
    let means: Vec<f64> = sums.into_iter().map(|sum| sum / total).collect();
    let mut squares = distances(&residuals, Norm::Square, false);
    // What varies in a model that is mostly bias needs every digit.
    let biased = |(mean, square): (&f64, &f64)| mean * mean > 0.9 * square / total;
    if squares.is_narrow() && means.iter().zip(&squares.to_targets).any(biased) {
        squares = distances(&residuals, Norm::Square, true);
    }
    let Distances {
        to_targets: own,
        mut rows,
        ..
    } = squares;
    let variances: Vec<_> = means
        .iter()
        .zip(&own)
        .map(|(&mean, own)| variance(mean, own / total))
        .collect();
    for (i, row) in rows.iter_mut().enumerate() {
        for (j, value) in row[..=i].iter_mut().enumerate() {
            let covariance = (own[i] + own[j] - *value) / (2.0 * total) - means[i] * means[j];
            *value = match variances[i].zip(variances[j]) {
                Some((left, right)) => correlation(covariance, left, right),
                None => f64::from(*value == 0.0),
            };
        }
    }
    Ok(rows)
}
