use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList, VecDeque};
use std::ops::{Index, Range, RangeFrom, RangeInclusive};
use std::sync::Arc;

use batchwise_tensor_core::BoxError;
use ndarray::Array1;

/// What a [`StreamLoader`](super::StreamLoader) reads: anything iterable, or a [`reopen`]ed stream.
#[diagnostic::on_unimplemented(message = "`{Self}` is not iterable")]
pub trait Stream {
    /// One item.
    type Item;
    /// The items in turn.
    type Iter: Iterator<Item = Self::Item>;

    /// Starts reading.
    fn open(self) -> Result<Self::Iter, BoxError>;
}

impl<I: IntoIterator> Stream for I {
    type Item = I::Item;
    type Iter = I::IntoIter;

    fn open(self) -> Result<I::IntoIter, BoxError> {
        Ok(self.into_iter())
    }
}

/// A [`Stream`] that can be read again and again: a collection, a reference to one, a range, or
/// what [`reopen`] gives.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can be read only once",
    note = "iterate over the loader by value, or give it `stream::reopen(|| Ok(..))` to open the stream for each epoch"
)]
pub trait Replay: Stream + Clone {
    /// The items of one pass.
    type Pass: Iterator<Item = Self::Item>;

    /// Starts reading from the beginning.
    fn replay(this: &Arc<Self>) -> Result<Self::Pass, BoxError>;
}

/// A stream that `open` starts anew for each epoch, such as a file.
///
/// ```no_run
/// use std::{fs::File, io::{BufRead, BufReader}};
/// use batchwise_dataloader::{StreamLoader, stream};
///
/// let lines = stream::reopen(|| Ok(BufReader::new(File::open("train.txt")?).lines()));
/// let loader = StreamLoader::try_builder(lines).batch_size(32).shuffle(7).build()?;
/// for _epoch in 0..3 {
///     for batch in &loader {
///         let lines: Vec<String> = batch?;
///     }
/// }
/// # Ok::<(), batchwise_dataloader::Error>(())
/// ```
pub fn reopen<I: IntoIterator, F: Fn() -> Result<I, BoxError>>(open: F) -> Reopen<F> {
    Reopen(Arc::new(open))
}

/// See [`reopen`].
#[derive(Debug)]
pub struct Reopen<F>(Arc<F>);

impl<F> Clone for Reopen<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<I: IntoIterator, F: Fn() -> Result<I, BoxError>> Stream for Reopen<F> {
    type Item = I::Item;
    type Iter = I::IntoIter;

    fn open(self) -> Result<I::IntoIter, BoxError> {
        self.0().map(I::into_iter)
    }
}

macro_rules! by_cloning {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> Replay for $type
        where
            Self: Stream + Clone,
        {
            type Pass = Self::Iter;

            fn replay(this: &Arc<Self>) -> Result<Self::Iter, BoxError> {
                Self::clone(this).open()
            }
        }
    )*};
}

by_cloning!(
    [F] Reopen<F>,
    [C: ?Sized] &C,
    [T] Range<T>,
    [T] RangeFrom<T>,
    [T] RangeInclusive<T>,
    [T] LinkedList<T>,
    [T] BTreeSet<T>,
    [K, V] BTreeMap<K, V>,
    [T, H] HashSet<T, H>,
    [K, V, H] HashMap<K, V, H>
);

/// Clones the items of a shared list one at a time, so that a pass never copies the whole.
#[derive(Debug)]
pub struct Cursor<C> {
    list: Arc<C>,
    left: Range<usize>,
}

impl<C: Index<usize, Output: Clone + Sized>> Iterator for Cursor<C> {
    type Item = C::Output;

    #[inline]
    fn next(&mut self) -> Option<C::Output> {
        self.left.next().map(|index| self.list[index].clone())
    }

    fn nth(&mut self, skipped: usize) -> Option<C::Output> {
        self.left.nth(skipped).map(|index| self.list[index].clone())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl<C: Index<usize, Output: Clone + Sized>> ExactSizeIterator for Cursor<C> {}

macro_rules! by_index {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<T: Clone, $($generics)*> Replay for $type {
            type Pass = Cursor<Self>;

            fn replay(this: &Arc<Self>) -> Result<Cursor<Self>, BoxError> {
                Ok(Cursor { list: this.clone(), left: 0..this.len() })
            }
        }
    )*};
}

by_index!([] Vec<T>, [] VecDeque<T>, [] Array1<T>, [const N: usize] [T; N]);
