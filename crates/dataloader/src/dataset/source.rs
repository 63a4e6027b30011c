use std::sync::Arc;

use batchwise_tensor_core::{BoxError, Collate, Ragged};
use ndarray::{ArrayBase, RawData};

use crate::fetched::{Fetched, Made, Request};
use crate::{Error, Stack};

/// Data that a loader can read a batch at a time: see the [module](super) for the list. To add
/// your own, implement [`Dataset`](super::Dataset).
#[diagnostic::on_unimplemented(
    message = "a `DataLoader` cannot read `{Self}`",
    note = "it reads `Vec`s and slices of `Clone` samples, ndarray arrays of numbers, `Ragged`, tuples of those, and whatever implements `Dataset`",
    note = "for an iterator, use `StreamLoader`"
)]
pub trait Source {
    /// One sample, as a map or a collator sees it.
    type Sample;

    #[doc(hidden)]
    const RANDOM_MAPS: u64 = 0;

    /// The number of samples.
    fn sample_count(&self) -> usize;

    /// Refuses parts that do not fit together, so that any index below the count can be fetched.
    #[doc(hidden)]
    fn check(&self) -> Result<(), Error> {
        Ok(())
    }

    #[doc(hidden)]
    fn fetch(&self, indices: &[usize], request: Request<'_>) -> Fetched<Self::Sample>;

    /// Sources that hold their samples override this to lend them.
    #[doc(hidden)]
    #[inline]
    fn collate<C: Collate<Self::Sample>>(
        &self,
        indices: &[usize],
        request: Request<'_>,
        collate: &C,
    ) -> Made<C::Batch> {
        self.fetch(indices, request).collate(collate)
    }
}

/// A [`Source`] that needs no `collate_fn`, because its samples [`Stack`].
#[diagnostic::on_unimplemented(
    message = "the samples of `{Self}` have no default way to become a batch",
    note = "give the builder a `collate_fn`, such as `NoOpCollate` for a plain `Vec`, or implement `Stack` for them"
)]
pub trait Gather: Source<Sample: Stack> {
    /// Whether the methods below can be called: only where no sample can fail.
    #[doc(hidden)]
    const GATHERS: bool = false;

    /// The batch, made with no step for each sample.
    #[doc(hidden)]
    fn gather(&self, indices: &[usize]) -> Gathered<Self> {
        Self::gather_across(&Vec::from_iter(indices.iter().map(|&index| (self, index))))
    }

    /// The same, with each sample from a source of its own, as the parts of a concat give them.
    #[doc(hidden)]
    fn gather_across(_picks: &[(&Self, usize)]) -> Gathered<Self> {
        unreachable!("this source is read a sample at a time")
    }
}

pub type Gathered<S> = Result<<<S as Source>::Sample as Stack>::Batch, BoxError>;

/// Gathers from what `inner` finds behind each of `picks`.
pub(super) fn gather_inner<'a, O: ?Sized, S: Gather + ?Sized + 'a>(
    picks: &[(&'a O, usize)],
    inner: impl Fn(&'a O, usize) -> (&'a S, usize),
) -> Gathered<S> {
    S::gather_across(&Vec::from_iter(
        picks.iter().map(|&(outer, index)| inner(outer, index)),
    ))
}

/// Makes `$type` the same source as the `$inner` that `$get` finds in it.
macro_rules! forward {
    ([$($generics:tt)*] $type:ty => $inner:ty, |$this:ident| $get:expr) => {
        impl<$($generics)*> Source for $type
        where
            $inner: Source,
        {
            type Sample = <$inner as Source>::Sample;
            const RANDOM_MAPS: u64 = <$inner>::RANDOM_MAPS;

            fn sample_count(&self) -> usize {
                let $this = self;
                <$inner>::sample_count($get)
            }

            fn check(&self) -> Result<(), Error> {
                let $this = self;
                <$inner>::check($get)
            }

            fn fetch(&self, indices: &[usize], request: Request<'_>) -> Fetched<Self::Sample> {
                let $this = self;
                <$inner>::fetch($get, indices, request)
            }

            fn collate<C: Collate<Self::Sample>>(
                &self,
                indices: &[usize],
                request: Request<'_>,
                collate: &C,
            ) -> Made<C::Batch> {
                let $this = self;
                <$inner>::collate($get, indices, request, collate)
            }
        }

        impl<$($generics)*> Gather for $type
        where
            $inner: Gather,
        {
            const GATHERS: bool = <$inner>::GATHERS;

            fn gather(&self, indices: &[usize]) -> Gathered<Self> {
                let $this = self;
                <$inner>::gather($get, indices)
            }

            fn gather_across(picks: &[(&Self, usize)]) -> Gathered<Self> {
                gather_inner::<_, $inner>(picks, |$this, index| ($get, index))
            }
        }
    };
}

// One impl for every reference would overlap with the one for every `Dataset`.
forward!([S: ?Sized] Arc<S> => S, |this| this);
forward!([T] Vec<T> => [T], |this| this);
forward!([T] &Vec<T> => [T], |this| this);
forward!([T] &[T] => [T], |this| this);
forward!([T, const N: usize] [T; N] => [T], |this| this);
forward!([T, const N: usize] &[T; N] => [T], |this| *this);
forward!([T] &Ragged<T> => Ragged<T>, |this| this);
forward!([S: RawData, D] &ArrayBase<S, D> => ArrayBase<S, D>, |this| this);
