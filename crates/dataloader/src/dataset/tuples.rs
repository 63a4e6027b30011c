//! Sources side by side.

use ndarray::Array1;

use super::source::{Gather, Gathered, Source, gather_inner};
use crate::Error;
use crate::fetched::{Fetched, Request};

macro_rules! tuple {
    ($($field:tt $source:ident),*) => {
        impl<$($source: Source),*> Source for ($($source,)*) {
            type Sample = ($($source::Sample,)*);
            const RANDOM_MAPS: u64 = 0 $(+ $source::RANDOM_MAPS)*;

            fn sample_count(&self) -> usize {
                self.0.sample_count()
            }

            fn check(&self) -> Result<(), Error> {
                $(self.$field.check()?;)*
                let expected = self.sample_count();
                for (field, found) in [$(self.$field.sample_count()),*].into_iter().enumerate() {
                    if found != expected {
                        return Err(Error::Length { what: format!("field {field} of the tuple"), found, expected });
                    }
                }
                Ok(())
            }

            fn fetch(&self, indices: &[usize], request: Request<'_>) -> Fetched<Self::Sample> {
                let mut fields = ($(self.$field.fetch(indices, request).into_results(),)*);
                let next = |_| {
                    // Every field moves on before any error returns, so that they stay aligned.
                    let slot = ($(fields.$field.next().expect("a result for each index"),)*);
                    Ok(($(slot.$field?,)*))
                };
                indices.iter().map(next).collect()
            }
        }

        impl<$($source: Gather),*> Gather for ($($source,)*) {
            const GATHERS: bool = $($source::GATHERS)&&*;

            fn gather(&self, indices: &[usize]) -> Gathered<Self> {
                Ok(($(self.$field.gather(indices)?,)*))
            }

            fn gather_across(picks: &[(&Self, usize)]) -> Gathered<Self> {
                Ok(($(gather_inner(picks, |tuple, index| (&tuple.$field, index))?,)*))
            }
        }
    };
}

tuple!(0 A);
tuple!(0 A, 1 B);
tuple!(0 A, 1 B, 2 C);
tuple!(0 A, 1 B, 2 C, 3 D);
tuple!(0 A, 1 B, 2 C, 3 D, 4 E);
tuple!(0 A, 1 B, 2 C, 3 D, 4 E, 5 F);

/// Pairs each sample with its index in `source`, as `(index, sample)`.
pub fn with_index<S: Source>(source: S) -> (Indices, S) {
    (Indices(source.sample_count()), source)
}

/// A source whose samples are their own indices. See [`with_index`].
#[derive(Debug, Clone, Copy)]
pub struct Indices(usize);

impl Source for Indices {
    type Sample = usize;

    fn sample_count(&self) -> usize {
        self.0
    }

    fn fetch(&self, indices: &[usize], _: Request<'_>) -> Fetched<usize> {
        indices.to_vec().into()
    }
}

impl Gather for Indices {
    const GATHERS: bool = true;

    fn gather_across(picks: &[(&Self, usize)]) -> Gathered<Self> {
        Ok(Array1::from_iter(picks.iter().map(|&(_, index)| index)))
    }
}
