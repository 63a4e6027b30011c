use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::kernels::scores::argmax;
use batchwise_tensor_core::simd::vectorize;
use serde::{Deserialize, Serialize};

/// What the models predict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Task {
    /// One quantity a row.
    Regression,
    /// One score a row, for class 1.
    Binary,
    /// One score for each of this many classes.
    Multiclass(usize),
}

impl Task {
    /// The number of values in a row.
    pub(crate) fn width(self) -> usize {
        match self {
            Self::Regression | Self::Binary => 1,
            Self::Multiclass(classes) => classes,
        }
    }

    /// The shape of one model's predictions.
    pub(crate) fn shape(self, rows: usize) -> Vec<usize> {
        [rows, self.width()][..self.rank()].to_vec()
    }

    pub(crate) fn rank(self) -> usize {
        1 + usize::from(matches!(self, Self::Multiclass(_)))
    }

    /// Replaces `out` with the class that each row of probabilities predicts. The lower class wins
    /// a tie.
    pub(crate) fn classes<F: Precision>(self, values: &[F], out: &mut Vec<i64>) {
        out.resize(values.len() / self.width(), 0);
        if self != Self::Binary {
            argmax(F::reals(values), self.width(), None, out);
            return;
        }
        vectorize(
            #[inline(always)]
            || {
                for (class, &value) in out.iter_mut().zip(values) {
                    *class = i64::from(value > F::from_f64(0.5));
                }
            },
        );
    }
}
