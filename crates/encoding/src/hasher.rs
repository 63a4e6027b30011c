use std::borrow::Cow;

use batchwise_tensor_core::{Csr, Float, Ragged, memory, parallel};

use crate::Error;
use crate::error::ensure;
use crate::murmur::murmur3;
use crate::sorter::Sorter;

/// What hashing and sorting one feature costs, as [`parallel`] counts it.
const FEATURE_COST: usize = 256;

/// Tokens or named values to a sparse matrix of fixed width, with nothing to fit. The result is
/// that of scikit-learn's `FeatureHasher`.
///
/// ```
/// use batchwise_encoding::{FeatureHasher, ndarray::array};
///
/// let hasher = FeatureHasher::new(8);
/// let counts = hasher.transform::<f32>(["cat dog cat"].map(str::split_whitespace))?;
/// assert_eq!(counts.to_dense()?, array![[0., 0., 0., 0., 0., -1., 0., 2.]]);
/// assert_eq!(hasher.transform([[("cat", 2), ("dog", 1)]])?, counts);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct FeatureHasher {
    width: usize,
    alternate_sign: bool,
}

/// What a [`FeatureHasher`] takes: a token, which counts 1, or a `(name, value)` pair, as a map's
/// iterator gives them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a token, a `(name, number)` pair or a `(name, string)` pair"
)]
pub trait Feature {
    /// The name, and what goes with it.
    fn parts(&self) -> (&str, &(impl FeatureValue + ?Sized));
}

/// The second half of a [`Feature`]: a number, or a string, which makes it the token `name=string`.
pub trait FeatureValue {
    /// The number, or else the string.
    fn number(&self) -> Result<f64, &str>;
}

macro_rules! strings {
    ($($type:ty),*) => {$(
        impl Feature for $type {
            #[inline]
            fn parts(&self) -> (&str, &(impl FeatureValue + ?Sized)) {
                (self, &1.0)
            }
        }

        impl FeatureValue for $type {
            #[inline]
            fn number(&self) -> Result<f64, &str> {
                Err(self)
            }
        }
    )*};
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl FeatureValue for $type {
            #[inline]
            fn number(&self) -> Result<f64, &str> {
                Ok(batchwise_tensor_core::Element::to_f64(*self))
            }
        }
    )*};
}

strings!(str, String, Cow<'_, str>);
numbers!(
    bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64
);

impl<N: AsRef<str>, V: FeatureValue> Feature for (N, V) {
    #[inline]
    fn parts(&self) -> (&str, &(impl FeatureValue + ?Sized)) {
        (self.0.as_ref(), &self.1)
    }
}

impl<F: Feature + ?Sized> Feature for &F {
    #[inline]
    fn parts(&self) -> (&str, &(impl FeatureValue + ?Sized)) {
        F::parts(self)
    }
}

impl<V: FeatureValue + ?Sized> FeatureValue for &V {
    #[inline]
    fn number(&self) -> Result<f64, &str> {
        V::number(self)
    }
}

/// Some rows of the result.
struct Part<T> {
    /// Where each row ends.
    ends: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl FeatureHasher {
    /// A hasher with `n_features` columns, from 1 to 2^31 - 1.
    pub fn new(n_features: usize) -> Self {
        Self {
            width: n_features,
            alternate_sign: true,
        }
    }

    /// Whether half the features count negatively, so that collisions tend to cancel. The default
    /// is `true`. Naive Bayes needs `false`.
    pub fn alternate_sign(self, alternate_sign: bool) -> Self {
        Self {
            alternate_sign,
            ..self
        }
    }

    /// One sparse row for each row of [`Feature`]s. Those that share a column are added in their order.
    ///
    /// # Errors
    ///
    /// [`Error::Number`] for a value that is not finite in `T`, and [`Error::Invalid`] for a width out of range.
    pub fn transform<T: Float>(
        &self,
        rows: impl IntoIterator<Item: IntoIterator<Item: Feature, IntoIter: Send>>,
    ) -> Result<Csr<T>, Error> {
        ensure!(
            (1..1 << 31).contains(&self.width),
            "n_features is {}, but must be from 1 to 2^31 - 1",
            self.width
        );
        let mut rows: Vec<_> = rows.into_iter().map(IntoIterator::into_iter).collect();
        // A row that does not say how long it is, such as a split string, is taken for a sentence.
        let features = rows.iter().map(|row| {
            if let (0, _) = row.size_hint() {
                16
            } else {
                row.size_hint().0
            }
        });
        let cost = (features.fold(0, usize::saturating_add) / rows.len().max(1))
            .saturating_mul(FEATURE_COST);
        let step = parallel::chunk_len(rows.len(), cost);
        let parts = parallel::map(rows.chunks_mut(step).enumerate(), |(chunk, rows)| {
            self.hash_rows(chunk * step, rows)
        });
        let parts = parts.into_iter().collect::<Result<Vec<Part<T>>, _>>()?;

        let stored = parts.iter().map(|part| part.columns.len()).sum();
        let (mut columns, mut values) = (
            memory::with_capacity(&[stored])?,
            memory::with_capacity(&[stored])?,
        );
        let mut offsets = memory::with_capacity(&[rows.len() + 1])?;
        offsets.push(0);
        for part in parts {
            offsets.extend(part.ends.iter().map(|end| columns.len() + end));
            columns.extend(part.columns);
            values.extend(part.values);
        }
        Ok(Csr::from_parts(
            self.width,
            Ragged::from_parts(columns, offsets)?,
            values,
        )?)
    }

    fn hash_rows<T: Float>(
        &self,
        first: usize,
        rows: &mut [impl Iterator<Item: Feature>],
    ) -> Result<Part<T>, Error> {
        let room = rows
            .iter()
            .map(|row| row.size_hint().0)
            .fold(0, usize::saturating_add)
            .min(1 << 24);
        let mut part = Part {
            ends: Vec::with_capacity(rows.len()),
            columns: Vec::with_capacity(room),
            values: Vec::with_capacity(room),
        };
        let (mut columns, mut signed, mut joined) = (Vec::new(), Vec::<T>::new(), Vec::new());
        let mut sorter = Sorter::default();
        // With this, a remainder takes two products and no division (Lemire's method).
        let inverse = (u64::MAX / self.width as u64).wrapping_add(1);
        for (features, row) in rows.iter_mut().zip(first..) {
            columns.clear();
            signed.clear();
            for feature in features {
                let (name, value) = feature.parts();
                let (bytes, value) = match value.number() {
                    Ok(0.0) => continue,
                    Ok(number) => (name.as_bytes(), number),
                    Err(text) => {
                        joined.clear();
                        [name, "=", text]
                            .iter()
                            .for_each(|piece| joined.extend_from_slice(piece.as_bytes()));
                        (&joined[..], 1.0)
                    }
                };
                let hash = murmur3(bytes) as i32;
                // The sign is a factor, since a branch on it would be a coin toss.
                let sign = (hash >> 31 & -i32::from(self.alternate_sign)) | 1;
                let fraction = inverse.wrapping_mul(hash.unsigned_abs().into());
                columns.push(((u128::from(fraction) * self.width as u128) >> 64) as u32);
                signed.push(T::from_f64(value * f64::from(sign)));
            }
            ensure!(
                u32::try_from(columns.len()).is_ok(),
                "row {row} has 2^32 features or more"
            );
            let keys = sorter.sort(&columns);
            let start = part.values.len();
            part.columns
                .extend(keys.iter().map(|key| (key >> 32) as u32));
            part.values
                .extend(keys.iter().map(|&key| signed[key as u32 as usize]));
            let (columns, values) = (&mut part.columns[start..], &mut part.values[start..]);
            let kept = add_repeats(columns, values);
            if let Some(sum) = values[..kept].iter().find(|sum| !sum.to_f64().is_finite()) {
                return Err(Error::Number {
                    row,
                    value: sum.to_f64(),
                    expected: format!("a finite {}", T::NAME),
                });
            }
            part.columns.truncate(start + kept);
            part.values.truncate(start + kept);
            part.ends.push(part.columns.len());
        }
        Ok(part)
    }
}

/// Adds the values of each run of one column into its first, and gives the number that are left.
#[inline]
fn add_repeats<T: Float>(columns: &mut [u32], values: &mut [T]) -> usize {
    let Some(mut last) = columns.windows(2).position(|pair| pair[0] == pair[1]) else {
        return columns.len();
    };
    for next in last + 1..columns.len() {
        if columns[next] == columns[last] {
            values[last] = T::from_f64(values[last].to_f64() + values[next].to_f64());
        } else {
            last += 1;
            (columns[last], values[last]) = (columns[next], values[next]);
        }
    }
    last + 1
}
