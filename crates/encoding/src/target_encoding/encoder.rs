use batchwise_tensor_core::Float;
use batchwise_tensor_core::saved::{self, Version};
use ndarray::{Array2, Dim};
use serde::{Deserialize, Serialize};

use super::TargetFit;
use super::totals::Kind;
use crate::error::{ensure, same_len};
use crate::fitted::{Column, Lookup, put, unique_names};
use crate::{Category, Error, Tabular, Value, output};

/// Each category to the mean target of its rows, shrunk towards the overall mean, as
/// scikit-learn's `TargetEncoder`. Missing values are a category, and an unseen one gets the
/// overall mean.
///
/// ```
/// use batchwise_encoding::{TargetEncoder, ndarray::array};
///
/// let (shops, sales) = (["a", "a", "b", "b"], [1.0, 3.0, 5.0, 7.0]);
/// let fit = TargetEncoder::<String>::continuous().smooth(2.0);
/// let (encoder, _for_training) = fit.fit_transform::<f32>(&shops, &sales, 7)?;
/// assert_eq!(encoder.transform::<f32>(&["a", "b", "new"])?, array![[3.0], [5.0], [4.0]]);
/// # Ok::<(), batchwise_encoding::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    try_from = "Saved<K>",
    bound(
        serialize = "K: Category + Serialize",
        deserialize = "K: Category + Deserialize<'de>"
    )
)]
pub struct TargetEncoder<K> {
    version: Version<1>,
    target: Kind,
    columns: Vec<Column<K>>,
    /// For each column, the outputs of each code in turn.
    #[serde(with = "saved::exact")]
    encodings: Vec<Vec<f64>>,
    #[serde(with = "saved::exact")]
    target_mean: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "K: Category + Deserialize<'de>")]
struct Saved<K> {
    #[allow(dead_code, reason = "loading it is the check")]
    version: Version<1>,
    target: Kind,
    columns: Vec<Column<K>>,
    #[serde(with = "saved::exact")]
    encodings: Vec<Vec<f64>>,
    #[serde(with = "saved::exact")]
    target_mean: Vec<f64>,
}

impl<K: Category> TryFrom<Saved<K>> for TargetEncoder<K> {
    type Error = Error;

    fn try_from(saved: Saved<K>) -> Result<Self, Error> {
        Self::new(
            saved.target,
            saved.columns,
            saved.encodings,
            saved.target_mean,
        )
    }
}

impl<K: Category> TargetEncoder<K> {
    /// Starts a fit to numbers, with one output for each column.
    pub fn continuous() -> TargetFit<K> {
        TargetFit::new(Kind::Continuous)
    }

    /// Starts a fit to targets of 0 and 1, with one output for each column.
    pub fn binary() -> TargetFit<K> {
        TargetFit::new(Kind::Binary)
    }

    /// Starts a fit to targets in `0..classes`, with one output for each column and class.
    pub fn multiclass(classes: usize) -> TargetFit<K> {
        TargetFit::new(Kind::Multiclass(classes))
    }

    pub(super) fn new(
        target: Kind,
        columns: Vec<Column<K>>,
        encodings: Vec<Vec<f64>>,
        target_mean: Vec<f64>,
    ) -> Result<Self, Error> {
        target.check()?;
        same_len("the number of means", target_mean.len(), target.outputs())?;
        same_len(
            "the number of encoded columns",
            encodings.len(),
            columns.len(),
        )?;
        for (column, encodings) in columns.iter().zip(&encodings) {
            same_len(
                "the number of encodings",
                encodings.len(),
                column.codes().saturating_mul(target.outputs()),
            )?;
        }
        ensure!(
            encodings
                .iter()
                .flatten()
                .chain(&target_mean)
                .all(|value| value.is_finite()),
            "an encoding is not finite"
        );
        Ok(Self {
            version: Version,
            target,
            columns,
            encodings,
            target_mean,
        })
    }

    /// What is known of each input column.
    pub fn columns(&self) -> &[Column<K>] {
        &self.columns
    }

    /// The overall mean of each output.
    pub fn target_mean(&self) -> &[f64] {
        &self.target_mean
    }

    /// Each column's name, followed by the class for a multiclass target.
    pub fn feature_names_out(&self) -> Vec<String> {
        let name = |column: &Column<K>, class| match self.target {
            Kind::Multiclass(_) => (format!("{}_{class}", column.name()), true),
            _ => (column.name().to_owned(), true),
        };
        let names = self
            .columns
            .iter()
            .flat_map(|column| (0..self.target.outputs()).map(move |class| name(column, class)));
        unique_names(names.collect())
    }

    /// Encodes new rows. On the rows that were fitted, this leaks each row's target into its
    /// features: [`TargetFit::fit_transform`] does not.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] for another number of columns, [`Error::Invalid`] for a mean that is too
    /// large for `T`, and [`Error::Memory`].
    pub fn transform<T: Float>(
        &self,
        table: impl Tabular<Cell: Value<K>>,
    ) -> Result<Array2<T>, Error> {
        let (lookup, outputs) = (Lookup::new(&self.columns, &table)?, self.target.outputs());
        let width = self.columns.len() * outputs;
        output::build(Dim([lookup.rows, width]), |values| {
            let sink =
                |column, numbers: &[u32], out: &mut [T]| self.put_means(column, numbers, out);
            let refused = lookup.write(values, outputs, &sink)?;
            refused.map_or(Ok(()), |cell| Err(too_large::<T>(cell.row)))
        })
    }

    fn put_means<T: Float>(
        &self,
        column: usize,
        numbers: &[u32],
        out: &mut [T],
    ) -> Result<(), usize> {
        let (encodings, column) = (&self.encodings[column][..], &self.columns[column]);
        let outputs = self.target.outputs();
        let refused = self
            .target_mean
            .iter()
            .enumerate()
            .filter_map(|(output, &overall)| {
                let mean = |number| {
                    let own = |code| encodings[code as usize * outputs + output];
                    let mean = T::from_f64(column.code(number).map_or(overall, own));
                    mean.to_f64().is_finite().then_some(mean)
                };
                put(
                    numbers,
                    &mut out[output..],
                    self.columns.len() * outputs,
                    mean,
                )
                .err()
            });
        refused.min().map_or(Ok(()), Err)
    }
}

#[cold]
pub(super) fn too_large<T: Float>(row: usize) -> Error {
    Error::Invalid(format!(
        "row {row}: its mean target is too large for {}",
        T::NAME
    ))
}
