use crate::{BoxError, Ragged, Seed};

/// Decides which samples share a batch.
///
/// The answer must be a pure function of the arguments. Every rank asks for the whole epoch and
/// keeps its share, and a resumed run asks again. To keep ranks in step, a loader may split a
/// batch in two, but it never joins batches.
///
/// ```
/// use batchwise_tensor_core::{BatchSampler, BoxError, Ragged, Seed};
///
/// /// Each sample with its successor.
/// struct Pairs(usize);
///
/// impl BatchSampler for Pairs {
///     fn samples(&self) -> usize {
///         self.0
///     }
///
///     fn batches(&self, _epoch: u64, _shuffle: Option<Seed>) -> Result<Ragged<usize>, BoxError> {
///         Ok((1..self.0).map(|index| [index - 1, index]).collect())
///     }
/// }
/// assert_eq!(Pairs(3).batches(0, None)?.len(), 2);
/// # Ok::<(), BoxError>(())
/// ```
pub trait BatchSampler: Send + Sync {
    /// The length of the dataset that the indices point into. A loader refuses any other.
    fn samples(&self) -> usize;

    /// The indices of each batch of one epoch. `shuffle` is `None` unless the loader shuffles,
    /// and is then another seed for each epoch.
    fn batches(&self, epoch: u64, shuffle: Option<Seed>) -> Result<Ragged<usize>, BoxError>;
}
