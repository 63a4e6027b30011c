use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::hash::{BuildHasher, Hash};

use batchwise_tensor_core::{BoxError, Element, memory};
use ndarray::{Array, Array1, ArrayBase, Data, Dimension};

use super::dense::{self, Dense, for_numbers};
use super::{DefaultCollate, TransposeCollate};
use crate::Error;

/// A sample that [`DefaultCollate`] can batch, or [`TransposeCollate`] as `Stack<TransposeCollate>`.
///
/// Implement it to batch a struct of your own with no `collate_fn`.
///
/// ```
/// use batchwise_dataloader::{BoxError, DataLoader, Stack, ndarray::{Array1, array}};
///
/// #[derive(Clone)]
/// struct Reading {
///     celsius: f32,
/// }
///
/// impl Stack for Reading {
///     type Batch = Array1<f32>;
///
///     fn stack<'a>(
///         samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
///     ) -> Result<Array1<f32>, BoxError> {
///         Ok(samples.map(|reading| reading.celsius).collect())
///     }
/// }
///
/// let loader = DataLoader::builder(vec![Reading { celsius: 21.0 }]).build()?;
/// assert_eq!(loader.iter().next().transpose()?, Some(array![21.0]));
/// # Ok::<(), BoxError>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "samples of type `{Self}` have no default way to become a batch",
    note = "give the builder a `collate_fn`, such as `NoOpCollate` for a plain `Vec`, or implement `Stack`",
    note = "for a stream of `Result`s, start from `StreamLoader::try_builder`"
)]
pub trait Stack<Layout = DefaultCollate> {
    /// What the samples become.
    type Batch;

    /// Makes one batch of `samples`, of which there may be none.
    fn stack<'a>(
        samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
    ) -> Result<Self::Batch, BoxError>
    where
        Self: 'a;
}

/// Implements [`Stack`] with the body `|samples| ...`.
macro_rules! stack {
    ([$($generics:tt)*] $type:ty as $layout:ty => $batch:ty, |$samples:ident| $body:expr) => {
        impl<$($generics)*> Stack<$layout> for $type {
            type Batch = $batch;

            #[inline]
            fn stack<'a>(
                $samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
            ) -> Result<Self::Batch, BoxError>
            where
                Self: 'a,
            {
                $body
            }
        }
    };
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        stack!([L] $type as L => Array1<Self>, |samples| {
            let mut values = memory::with_capacity(&[samples.len()])?;
            values.extend(samples.copied());
            Ok(Array1::from_vec(values))
        });
    )*};
}

for_numbers!(numbers);

stack!([L] str as L => Vec<String>, |samples| {
    let warm = |text: &str| memory::prefetch_start(text.as_bytes());
    Ok(memory::look_ahead(samples, warm).map(str::to_owned).collect())
});
stack!([L] String as L => Vec<String>, |samples| <str as Stack<L>>::stack(samples.map(String::as_str)));
stack!([L, T: Stack<L> + ?Sized] &T as L => T::Batch, |samples| T::stack(samples.map(|sample| &**sample)));
stack!([L, T: Stack<L> + ?Sized] Box<T> as L => T::Batch, |samples| T::stack(samples.map(|sample| &**sample)));
stack!(
    [L, S: Data<Elem: Element>, D: Dimension] ArrayBase<S, D> as L => Array<S::Elem, D::Larger>,
    |samples| dense::stack(samples)
);

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        stack!(
            [T: Dense, $($generics)*] $type as DefaultCollate
                => Array<T::Elem, <<T::Dim as Dimension>::Larger as Dimension>::Larger>,
            |samples| dense::stack(samples)
        );
        stack!(
            [T: Stack<TransposeCollate>, $($generics)*] $type as TransposeCollate => Vec<T::Batch>,
            |samples| transpose(&samples.map(|sample| &sample[..]).collect::<Vec<_>>())
        );
    )*};
}

lists!([] [T], [] Vec<T>, [const N: usize] [T; N]);

fn transpose<T: Stack<TransposeCollate>>(lists: &[&[T]]) -> Result<Vec<T::Batch>, BoxError> {
    let len = lists.first().map_or(0, |list| list.len());
    if let Some(row) = lists.iter().position(|list| list.len() != len) {
        return Err(Error::Shape {
            row,
            found: vec![lists[row].len()],
            expected: vec![len],
        }
        .into());
    }

    (0..len)
        .map(|position| T::stack(lists.iter().map(|list| &list[position])))
        .collect()
}

macro_rules! tuple {
    ($($field:tt $type:ident),*) => {
        stack!([L, $($type: Stack<L>),*] ($($type,)*) as L => ($($type::Batch,)*), |samples| {
            Ok(($($type::stack(samples.clone().map(|sample| &sample.$field))?,)*))
        });
    };
}

tuple!(0 A);
tuple!(0 A, 1 B);
tuple!(0 A, 1 B, 2 C);
tuple!(0 A, 1 B, 2 C, 3 D);
tuple!(0 A, 1 B, 2 C, 3 D, 4 E);
tuple!(0 A, 1 B, 2 C, 3 D, 4 E, 5 F);

macro_rules! map {
    ([$($generics:tt)*] $type:ty => $batch:ty) => {
        stack!([L, V: Stack<L>, $($generics)*] $type as L => $batch, |samples| {
            let Some(first) = samples.clone().next() else { return Ok(Default::default()) };
            let mut columns = Vec::from_iter(first.keys().map(|key| (key, Vec::with_capacity(samples.len()))));
            for (row, sample) in samples.enumerate() {
                let unshared = |key: &K| Error::Keys { row, key: format!("{key:?}") };
                if sample.len() > first.len() && let Some(key) = sample.keys().find(|key| !first.contains_key(key)) {
                    return Err(unshared(key).into());
                }
                for (key, values) in &mut columns {
                    values.push(sample.get(key).ok_or_else(|| unshared(key))?);
                }
            }
            columns.into_iter().map(|(key, values)| Ok((key.clone(), V::stack(values.into_iter())?))).collect()
        });
    };
}

map!([K: Ord + Clone + Debug] BTreeMap<K, V> => BTreeMap<K, V::Batch>);
map!([K: Hash + Eq + Clone + Debug, H: BuildHasher + Default] HashMap<K, V, H> => HashMap<K, V::Batch, H>);
