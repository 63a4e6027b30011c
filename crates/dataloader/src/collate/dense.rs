//! Samples that are blocks of numbers, and so stack into one array.

use batchwise_tensor_core::{BoxError, Element, memory};
use ndarray::{Array, ArrayBase, Data, Dimension, Ix0};

use crate::Error;

/// A number, an array of numbers, or a list of either.
pub trait Dense {
    type Elem: Element;
    type Dim: Dimension;

    /// Adds the length of each axis, going by the first item of each list.
    fn shape(&self, shape: &mut Vec<usize>);

    /// Adds the numbers to `out`, or gives the first shape that is not `shape`.
    fn write(&self, shape: &[usize], out: &mut Vec<Self::Elem>) -> Result<(), Vec<usize>>;

    /// Asks for the memory that [`Self::write`] will read first.
    fn prefetch(&self) {}

    /// [`Self::write`] for each of `items`. Numbers do it with one copy.
    fn write_all(
        items: &[Self],
        shape: &[usize],
        out: &mut Vec<Self::Elem>,
    ) -> Result<(), Vec<usize>>
    where
        Self: Sized,
    {
        items.iter().try_for_each(|item| item.write(shape, out))
    }
}

/// Stacks `samples` along a new first axis.
pub fn stack<'a, T: Dense + ?Sized + 'a>(
    samples: impl ExactSizeIterator<Item = &'a T> + Clone,
) -> Result<Array<T::Elem, <T::Dim as Dimension>::Larger>, BoxError> {
    let mut shape = vec![samples.len()];
    if let Some(first) = samples.clone().next() {
        first.shape(&mut shape);
    }
    // An empty list says nothing of the axes inside it.
    shape.resize(
        <T::Dim as Dimension>::Larger::NDIM.unwrap_or(shape.len()),
        0,
    );
    let mut values = memory::with_capacity(&shape)?;
    for (row, sample) in memory::look_ahead(samples, T::prefetch).enumerate() {
        let unequal = |found| Error::Shape {
            row,
            found,
            expected: shape[1..].to_vec(),
        };
        sample.write(&shape[1..], &mut values).map_err(unequal)?;
    }
    Ok(Array::from_shape_vec(shape, values)?.into_dimensionality()?)
}

/// Calls `$macro` with every number type.
macro_rules! for_numbers {
    ($macro:ident) => {
        $macro!(
            bool, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64
        );
        #[cfg(feature = "half")]
        $macro!(
            batchwise_tensor_core::half::f16,
            batchwise_tensor_core::half::bf16
        );
    };
}
pub(crate) use for_numbers;

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Dense for $type {
            type Elem = Self;
            type Dim = Ix0;

            fn shape(&self, _: &mut Vec<usize>) {}

            fn write(&self, _: &[usize], out: &mut Vec<Self>) -> Result<(), Vec<usize>> {
                out.push(*self);
                Ok(())
            }

            #[inline]
            fn write_all(items: &[Self], _: &[usize], out: &mut Vec<Self>) -> Result<(), Vec<usize>> {
                out.extend_from_slice(items);
                Ok(())
            }
        }
    )*};
}

for_numbers!(numbers);

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<T: Dense, $($generics)*> Dense for $type {
            type Elem = T::Elem;
            type Dim = <T::Dim as Dimension>::Larger;

            fn shape(&self, shape: &mut Vec<usize>) {
                shape.push(self.len());
                if let Some(first) = self.first() {
                    first.shape(shape);
                }
            }

            #[inline]
            fn prefetch(&self) {
                memory::prefetch_start(self);
            }

            #[inline]
            fn write(&self, shape: &[usize], out: &mut Vec<T::Elem>) -> Result<(), Vec<usize>> {
                match shape {
                    [len, inner @ ..] if *len == self.len() => {
                        T::write_all(self, inner, out).map_err(|found| [&[*len], &found[..]].concat())
                    }
                    _ => {
                        let mut found = Vec::new();
                        self.shape(&mut found);
                        Err(found)
                    }
                }
            }
        }
    )*};
}

lists!([] [T], [] Vec<T>, [const N: usize] [T; N]);

impl<S: Data<Elem: Element>, D: Dimension> Dense for ArrayBase<S, D> {
    type Elem = S::Elem;
    type Dim = D;

    fn shape(&self, shape: &mut Vec<usize>) {
        shape.extend(ArrayBase::shape(self));
    }

    #[inline]
    fn prefetch(&self) {
        self.as_slice().into_iter().for_each(memory::prefetch_start);
    }

    #[inline]
    fn write(&self, shape: &[usize], out: &mut Vec<S::Elem>) -> Result<(), Vec<usize>> {
        if ArrayBase::shape(self).iter().ne(shape) {
            return Err(ArrayBase::shape(self).to_vec());
        }
        match self.as_slice() {
            Some(&[value]) => out.push(value),
            Some(values) => out.extend_from_slice(values),
            None => self.iter().for_each(|&value| out.push(value)),
        }
        Ok(())
    }
}
