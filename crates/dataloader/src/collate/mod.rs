//! The collators that come with the loader.

mod batcher;
pub(crate) mod dense;
mod stack;

use batchwise_tensor_core::{BoxError, Collate};

pub use batcher::{Batcher, Collated, MapBatch, Stacked};
pub use stack::Stack;

/// What a loader does unless told otherwise.
///
/// | sample | batch |
/// |---|---|
/// | a number or a `bool` | `Array1` |
/// | a `Vec`, slice or array of numbers, nested or not | an array with a new first axis |
/// | a string | `Vec<String>` |
/// | a tuple, `HashMap` or `BTreeMap` | the same, with each field collated |
///
/// ```
/// use batchwise_dataloader::{Collate, DefaultCollate, ndarray::array};
///
/// let samples = [(0, vec![1.0, 2.0]), (1, vec![3.0, 4.0])];
/// let (labels, features) = DefaultCollate.collate(samples.iter())?;
/// assert_eq!((labels, features), (array![0, 1], array![[1.0, 2.0], [3.0, 4.0]]));
/// # Ok::<(), batchwise_dataloader::BoxError>(())
/// ```
#[derive(Debug, Clone, Copy, Default)]
pub struct DefaultCollate;

/// PyTorch's layout: as [`DefaultCollate`], except that lists become a `Vec` with one batch for
/// each position.
///
/// ```
/// use batchwise_dataloader::{Collate, TransposeCollate, ndarray::array};
///
/// let batch = TransposeCollate.collate([vec![1, 2], vec![3, 4]].iter())?;
/// assert_eq!(batch, [array![1, 3], array![2, 4]]);
/// # Ok::<(), batchwise_dataloader::BoxError>(())
/// ```
#[derive(Debug, Clone, Copy, Default)]
pub struct TransposeCollate;

/// Gives the samples as a `Vec`.
#[derive(Debug, Clone, Copy, Default)]
pub struct NoOpCollate;

macro_rules! by_stacking {
    ($($layout:ty),*) => {$(
        impl<T: Stack<$layout>> Collate<T> for $layout {
            type Batch = T::Batch;

            #[inline]
            fn collate<'a>(
                &self,
                samples: impl ExactSizeIterator<Item = &'a T> + Clone,
            ) -> Result<T::Batch, BoxError>
            where
                T: 'a,
            {
                T::stack(samples)
            }
        }
    )*};
}

by_stacking!(DefaultCollate, TransposeCollate);

impl<T: Clone> Collate<T> for NoOpCollate {
    type Batch = Vec<T>;

    fn collate<'a>(
        &self,
        samples: impl ExactSizeIterator<Item = &'a T> + Clone,
    ) -> Result<Vec<T>, BoxError>
    where
        T: 'a,
    {
        Ok(samples.cloned().collect())
    }

    fn collate_owned(&self, samples: Vec<T>) -> Result<Vec<T>, BoxError> {
        Ok(samples)
    }
}
