use std::fmt;

use batchwise_tensor_core::BoxError;

use super::source::{Gather, Source};
use crate::Stack;
use crate::fetched::{Fetched, Request};

/// Samples of your own that are read by index, such as files or database rows.
///
/// ```
/// use batchwise_dataloader::{BoxError, DataLoader, Dataset, ndarray::array};
///
/// struct Numbers(Vec<String>);
///
/// impl Dataset for Numbers {
///     type Sample = i64;
///
///     fn len(&self) -> usize {
///         self.0.len()
///     }
///
///     fn get(&self, index: usize) -> Result<i64, BoxError> {
///         Ok(self.0[index].parse()?)
///     }
/// }
///
/// let loader = DataLoader::builder(Numbers(vec!["7".into()])).build()?;
/// assert_eq!(loader.iter().next().transpose()?, Some(array![7]));
/// # Ok::<(), BoxError>(())
/// ```
pub trait Dataset {
    /// One sample.
    type Sample;

    /// The number of samples. It must not change while a loader reads them.
    fn len(&self) -> usize;

    /// Whether there are no samples.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The sample at `index`, which a loader keeps below the length.
    fn get(&self, index: usize) -> Result<Self::Sample, BoxError>;

    /// A whole batch's samples in the order of `indices`, for data that reads faster that way.
    ///
    /// On `None`, the default, the loader calls [`Self::get`] for each index. Give `None` when the
    /// read fails too: that is how the loader finds the sample at fault.
    fn get_many(&self, indices: &[usize]) -> Option<Vec<Self::Sample>> {
        let _ = indices;
        None
    }
}

impl<D: Dataset + ?Sized> Dataset for &D {
    type Sample = D::Sample;

    fn len(&self) -> usize {
        D::len(self)
    }

    fn get(&self, index: usize) -> Result<D::Sample, BoxError> {
        D::get(self, index)
    }

    fn get_many(&self, indices: &[usize]) -> Option<Vec<D::Sample>> {
        D::get_many(self, indices)
    }
}

impl<D: Dataset + ?Sized> Source for D {
    type Sample = D::Sample;

    fn sample_count(&self) -> usize {
        self.len()
    }

    fn fetch(&self, indices: &[usize], request: Request<'_>) -> Fetched<D::Sample> {
        if indices.is_empty() {
            return Fetched::default();
        }
        match request.run(|| Ok(self.get_many(indices))) {
            Ok(Some(samples)) if samples.len() == indices.len() => samples.into(),
            Ok(Some(samples)) => {
                let message = format!(
                    "`get_many` gave {} samples for {} indices",
                    samples.len(),
                    indices.len()
                );
                indices
                    .iter()
                    .map(|_| Err(message.clone().into()))
                    .collect()
            }
            Ok(None) | Err(_) => indices
                .iter()
                .map(|&index| request.run(|| self.get(index)))
                .collect(),
        }
    }
}

impl<D: Dataset<Sample: Stack> + ?Sized> Gather for D {}

/// A dataset of `len` samples, each made by `get` from its index.
pub fn from_fn<T, F: Fn(usize) -> Result<T, BoxError>>(len: usize, get: F) -> FromFn<F> {
    FromFn { len, get }
}

/// See [`from_fn`].
#[derive(Clone, Copy)]
pub struct FromFn<F> {
    len: usize,
    get: F,
}

impl<T, F: Fn(usize) -> Result<T, BoxError>> Dataset for FromFn<F> {
    type Sample = T;

    fn len(&self) -> usize {
        self.len
    }

    fn get(&self, index: usize) -> Result<T, BoxError> {
        (self.get)(index)
    }
}

impl<F> fmt::Debug for FromFn<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FromFn")
            .field("len", &self.len)
            .finish_non_exhaustive()
    }
}
