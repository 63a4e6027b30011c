use crate::BoxError;

/// Turns samples into one batch.
///
/// Padding, encoders and the loader's own collators implement it. So do closures that take
/// `&[&T]`, and tuples of collators, which collate each field of tuple samples.
///
/// ```
/// use batchwise_tensor_core::Collate;
///
/// let longest = |words: &[&String]| Ok(words.iter().map(|word| word.len()).max());
/// let total = |numbers: &[&i64]| Ok(numbers.iter().copied().sum::<i64>());
/// let samples = [("a".to_owned(), 1), ("abc".to_owned(), 2)];
/// assert_eq!((longest, total).collate(samples.iter())?, (Some(3), 3));
/// # Ok::<(), batchwise_tensor_core::BoxError>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot collate samples of type `{T}`",
    note = "give `collate_fn` a tuple with one collator for each field, `NoOpCollate`, or a closure `|samples: &[&{T}]| Ok(..)`"
)]
pub trait Collate<T> {
    /// What the samples become.
    type Batch;

    /// Collates borrowed samples. There may be none: a rank's last batch can be empty.
    fn collate<'a>(
        &self,
        samples: impl ExactSizeIterator<Item = &'a T> + Clone,
    ) -> Result<Self::Batch, BoxError>
    where
        T: 'a;

    /// Collates samples that nobody else needs. Override it where moving them saves a clone.
    fn collate_owned(&self, samples: Vec<T>) -> Result<Self::Batch, BoxError> {
        self.collate(samples.iter())
    }
}

impl<T, B, F: Fn(&[&T]) -> Result<B, BoxError>> Collate<T> for F {
    type Batch = B;

    fn collate<'a>(
        &self,
        samples: impl ExactSizeIterator<Item = &'a T> + Clone,
    ) -> Result<B, BoxError>
    where
        T: 'a,
    {
        self(&samples.collect::<Vec<_>>())
    }
}

macro_rules! tuple {
    ($($field:tt $collator:ident $sample:ident),*) => {
        impl<$($sample, $collator: Collate<$sample>),*> Collate<($($sample,)*)> for ($($collator,)*) {
            type Batch = ($($collator::Batch,)*);

            #[inline]
            fn collate<'a>(
                &self,
                samples: impl ExactSizeIterator<Item = &'a ($($sample,)*)> + Clone,
            ) -> Result<Self::Batch, BoxError>
            where
                ($($sample,)*): 'a,
            {
                Ok(($(self.$field.collate(samples.clone().map(|sample| &sample.$field))?,)*))
            }
        }
    };
}

tuple!(0 C0 T0);
tuple!(0 C0 T0, 1 C1 T1);
tuple!(0 C0 T0, 1 C1 T1, 2 C2 T2);
tuple!(0 C0 T0, 1 C1 T1, 2 C2 T2, 3 C3 T3);
tuple!(0 C0 T0, 1 C1 T1, 2 C2 T2, 3 C3 T3, 4 C4 T4);
tuple!(0 C0 T0, 1 C1 T1, 2 C2 T2, 3 C3 T3, 4 C4 T4, 5 C5 T5);
