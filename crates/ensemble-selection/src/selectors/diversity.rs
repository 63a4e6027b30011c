use batchwise_tensor_core::kernels::blend::{Loss, Precision};
use batchwise_tensor_core::{memory, parallel};
use ndarray::Array2;

use crate::scoring::{Columns, residual_gram};
use crate::{Error, Pool, Task, limits};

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
            for (j, value) in row.into_iter().enumerate() {
                values[ids[i] * models + ids[j]] = value;
                values[ids[j] * models + ids[i]] = value;
            }
        }
        Ok(Array2::from_shape_vec((models, models), values).expect("the matrix is square"))
    }

    /// Row `i` has the measure of slot `i` with slots `0..=i`.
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
        let (outputs, task) = (&pool.outputs, pool.task());
        let columns = match task {
            Task::Regression => Columns::whole(outputs)?,
            _ => Columns::<F>::by_block(outputs, pool.rows(), |rows, values, out| {
                let mut classes = task.classes(values);
                if self != Self::Disagreement {
                    for (class, row) in classes.iter_mut().zip(rows) {
                        *class = i64::from(*class as usize != pool.class(row));
                    }
                }
                out.map(&classes, |&class| F::from_f64(class as f64));
            })?,
        };
        let columns = columns.pick(0..outputs.models());
        match (self, task) {
            (Self::Disagreement, Task::Regression) => {
                Ok(differences(Loss::Absolute, &columns, pool))
            }
            (Self::Disagreement, _) => Ok(differences(Loss::Nonzero, &columns, pool)),
            _ => self.of_errors(&columns, pool),
        }
    }

    /// `columns` hold regression values, or 1 where a classifier is wrong.
    fn of_errors<F: Precision>(
        self,
        columns: &[&[F]],
        pool: &Pool<'_>,
    ) -> Result<Vec<Vec<f64>>, Error> {
        let (models, total, weights) =
            (columns.len(), pool.total_weight(), pool.weights.as_deref());
        let zeros = vec![0.0; pool.rows()];
        let targets = if pool.task() == Task::Regression {
            &pool.targets[..]
        } else {
            &zeros
        };
        let products = residual_gram::<F, f64>(columns, targets, weights)?;
        let ones = vec![1.0; pool.rows()];
        let target_sum = f64::total_losses(Loss::Product, &ones, 1.0, &[targets], weights)[0];
        let sums = F::total_losses(Loss::Product, &ones, 1.0, columns, weights);
        let mean = |i: usize| (sums[i] - target_sum) / total;
        let both = |i: usize, j: usize| products[i * models + j] / total;
        // Anything this small beside the mean square is rounding.
        let variance = |i: usize| {
            let variance = both(i, i) - mean(i).powi(2);
            (variance > 1e-12 * both(i, i).abs()).then_some(variance)
        };
        let pair = |i: usize, j: usize| {
            let covariance = both(i, j) - mean(i) * mean(j);
            match (self, variance(i).zip(variance(j))) {
                (Self::DoubleFault, _) => both(i, j).max(0.0),
                (_, None) => f64::from(columns[i] == columns[j]),
                (Self::QStatistic, _) => {
                    let (only_i, only_j) = (mean(i) - both(i, j), mean(j) - both(i, j));
                    let neither = 1.0 - mean(i) - only_j;
                    (covariance / (both(i, j) * neither + only_i * only_j)).clamp(-1.0, 1.0)
                }
                (_, Some((left, right))) => {
                    (covariance / left.sqrt() / right.sqrt()).clamp(-1.0, 1.0)
                }
            }
        };
        Ok((0..models)
            .map(|i| (0..=i).map(|j| pair(i, j)).collect())
            .collect())
    }
}

/// The mean `loss` of the difference of each pair of columns.
fn differences<F: Precision>(loss: Loss, columns: &[&[F]], pool: &Pool<'_>) -> Vec<Vec<f64>> {
    let (total, weights) = (pool.total_weight(), pool.weights.as_deref());
    let row = |i: usize| {
        let ours: Vec<f64> = columns[i].iter().map(|value| value.to_f64()).collect();
        let sums = F::total_losses(loss, &ours, -1.0, &columns[..=i], weights);
        sums.into_iter().map(|sum| sum / total).collect()
    };
    let cost = columns.len() * pool.rows() * 2;
    parallel::map_chunks(columns.len(), cost, |rows| {
        rows.map(row).collect::<Vec<Vec<f64>>>()
    })
    .concat()
}
