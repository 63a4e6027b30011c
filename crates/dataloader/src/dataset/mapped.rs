use std::fs::File;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use batchwise_tensor_core::{ArrayLike, BoxError, Element};
use bytemuck::Pod;
use memmap2::Mmap;
use ndarray::{Array, ArrayView, Dimension, ShapeBuilder, StrideShape};
use ndarray_npy::{ViewElement, ViewNpyError, ViewNpyExt};

use super::arrays::Rank;
use super::gather::{gather, gather_across};
use super::source::{Gather, Gathered, Source};
use crate::fetched::{Fetched, Request};
use crate::{Error, Stack};

/// An array that stays in its file, for data larger than memory. Clones share one mapping.
///
/// It comes from [`Self::open_npy`] or [`TokenWindows::open`](super::TokenWindows::open). As with
/// any mapped file, nothing may shorten or rewrite the file while it is open. Replacing it by a
/// rename is safe.
///
/// ```no_run
/// use batchwise_dataloader::{DataLoader, Order, dataset::MappedArray, ndarray::Ix2};
///
/// let features = MappedArray::<f32, Ix2>::open_npy("features.npy")?;
/// let loader = DataLoader::builder(features).order(Order::blocks(7, 1024, 64)).build()?;
/// # Ok::<(), batchwise_dataloader::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct MappedArray<T, D> {
    map: Arc<Mmap>,
    /// Where the elements start, in bytes.
    offset: usize,
    shape: StrideShape<D>,
    dropped: usize,
    element: PhantomData<T>,
}

impl<T: Element + Pod, D: Dimension> MappedArray<T, D> {
    /// Maps a NumPy `.npy` file of rank `D`, in C or Fortran order.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if it cannot be opened, is truncated, or has another dtype, byte order or rank.
    pub fn open_npy(path: impl AsRef<Path>) -> Result<Self, Error>
    where
        T: ViewElement,
    {
        Self::open(
            path.as_ref(),
            format!("a .npy array of {}", T::NAME),
            |bytes| {
                let view = ArrayView::<T, D>::view_npy(bytes).map_err(explain)?;
                let shape = view.raw_dim().set_f(!view.is_standard_layout());
                Ok((bytes.len() - view.len() * size_of::<T>(), shape.into(), 0))
            },
        )
    }

    /// `layout` gives the offset of the elements, their shape, and how many that leaves out.
    pub(super) fn open(
        path: &Path,
        expected: String,
        layout: impl FnOnce(&[u8]) -> Result<(usize, StrideShape<D>, usize), BoxError>,
    ) -> Result<Self, Error> {
        let open = || {
            let file = File::open(path)?;
            #[allow(unsafe_code)]
            // SAFETY: the mapping is read-only and only ever read as plain numbers, for which any
            // bytes are valid. Keeping other writers away is the documented duty of the caller.
            let map = Arc::new(unsafe { Mmap::map(&file) }?);
            let (offset, shape, dropped) = layout(&map)?;
            let array = Self {
                map,
                offset,
                shape,
                dropped,
                element: PhantomData,
            };
            array.try_view()?;
            Ok(array)
        };
        open().map_err(|source| Error::File {
            path: path.to_owned(),
            expected,
            source,
        })
    }

    fn try_view(&self) -> Result<ArrayView<'_, T, D>, BoxError> {
        let values = match &self.map[self.offset..] {
            [] => &[],
            bytes => bytemuck::try_cast_slice(bytes).map_err(|error| error.to_string())?,
        };
        Ok(ArrayView::from_shape(self.shape.clone(), values)?)
    }

    /// The whole array. Pages are read from the file as they are touched.
    pub fn view(&self) -> ArrayView<'_, T, D> {
        self.try_view().expect("checked when the file was opened")
    }

    /// How many tokens [`TokenWindows::drop_last`](super::TokenWindows::drop_last) left out.
    pub fn dropped(&self) -> usize {
        self.dropped
    }
}

fn explain(error: ViewNpyError) -> BoxError {
    match error {
        ViewNpyError::MissingBytes(bytes) => format!("it is truncated by {bytes} bytes").into(),
        ViewNpyError::Io(_) => "it is truncated inside its header".into(),
        ViewNpyError::WrongDescriptor(dtype) => format!("its dtype is {dtype}").into(),
        ViewNpyError::WrongNdim(Some(expected), found) => {
            format!("it has {found} axes, not {expected}").into()
        }
        other => other.into(),
    }
}

impl<T: Element + Pod, D: Dimension> ArrayLike for MappedArray<T, D> {
    type Elem = T;
    type Dim = D;

    fn as_view(&self) -> ArrayView<'_, T, D> {
        self.view()
    }
}

impl<T: Element + Pod, D: Rank> Source for MappedArray<T, D> {
    type Sample = D::Sample<T>;

    fn sample_count(&self) -> usize {
        self.view().sample_count()
    }

    fn check(&self) -> Result<(), Error> {
        self.view().check()
    }

    fn fetch(&self, indices: &[usize], request: Request<'_>) -> Fetched<Self::Sample> {
        self.view().fetch(indices, request)
    }
}

impl<T: Element + Pod, D: Rank<Sample<T>: Stack<Batch = Array<T, D>>>> Gather
    for MappedArray<T, D>
{
    const GATHERS: bool = true;

    fn gather(&self, indices: &[usize]) -> Gathered<Self> {
        gather(self.view(), indices)
    }

    fn gather_across(picks: &[(&Self, usize)]) -> Gathered<Self> {
        gather_across(picks.iter().map(|&(array, index)| (array.view(), index)))
    }
}
