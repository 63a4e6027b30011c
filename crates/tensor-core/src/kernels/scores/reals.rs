use std::ops::Range;

use fearless_simd::{SimdElement, SimdFloatElement, prelude::*};
use fearless_simd_macros::simd;

use crate::kernels::math::{Lanes, Real};

/// A slice of either float type that kernels work on. Taking one keeps a kernel from being
/// generic, so that it compiles once.
#[derive(Debug, Clone, Copy)]
pub enum Reals<'a> {
    /// Single precision.
    F32(&'a [f32]),
    /// Double precision.
    F64(&'a [f64]),
}

/// Room for [`AnyView::reals`](crate::AnyView::reals) to convert into.
#[derive(Debug, Clone, Default)]
pub struct RealBuffer {
    pub(crate) narrow: Vec<f32>,
    pub(crate) wide: Vec<f64>,
}

impl Reals<'_> {
    /// The number of values.
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    /// Whether there are no values.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// One value.
    #[inline(always)]
    pub fn at(self, index: usize) -> f64 {
        match self {
            Self::F32(values) => values[index].into(),
            Self::F64(values) => values[index],
        }
    }

    /// Some of the values.
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        match self {
            Self::F32(values) => Self::F32(&values[range]),
            Self::F64(values) => Self::F64(&values[range]),
        }
    }

    /// The nearest value of this slice's type.
    #[inline]
    pub fn round(self, value: f64) -> f64 {
        match self {
            Self::F32(_) => (value as f32).into(),
            Self::F64(_) => value,
        }
    }

    /// The lowest and the highest value, unless there is a NaN.
    pub fn extremes(self) -> [f64; 2] {
        on_reals!(self, |simd, values| extremes(simd, values))
    }

    /// Whether every value lies in `low..=high`, which NaN never does.
    pub fn all_within(self, low: f64, high: f64) -> bool {
        on_reals!(self, |simd, values| all_within(simd, values, low, high))
    }
}

/// The widest vector of `F` at a level.
pub(super) type Vector<F, S> = <F as SimdFloatElement>::Native<S>;

#[simd]
pub(super) fn all_within<S: Simd, F: Real>(simd: S, values: &[F], low: f64, high: f64) -> bool {
    let [low, high] = [low, high].map(F::from_f64);
    let Some(last) = values.len().checked_sub(Vector::<F, S>::LEN) else {
        return values.iter().all(|&x| low <= x && x <= high);
    };
    let last = Vector::<F, S>::from_slice(simd, &values[last..]);
    let mut within = last.simd_ge(low) & last.simd_le(high);
    for chunk in values.chunks_exact(Vector::<F, S>::LEN) {
        let x = Vector::<F, S>::from_slice(simd, chunk);
        within &= x.simd_ge(low) & x.simd_le(high);
    }
    within.all_true()
}

#[simd]
fn extremes<S: Simd, F: Real>(simd: S, values: &[F]) -> [f64; 2] {
    let infinity = Vector::<F, S>::splat(simd, F::from_f64(f64::INFINITY));
    let (mut low, mut high, mut chunks) = (
        infinity,
        -infinity,
        values.chunks_exact(Vector::<F, S>::LEN),
    );
    for lanes in &mut chunks {
        let x = Vector::<F, S>::from_slice(simd, lanes);
        (low, high) = (low.min(x), high.max(x));
    }
    let bounds = [low.reduce_min().to_f64(), high.reduce_max().to_f64()];
    chunks.remainder().iter().fold(bounds, |[low, high], x| {
        [low.min(x.to_f64()), high.max(x.to_f64())]
    })
}

/// The vector that starts at `values[start]`. Lanes past the end of `values` are zero.
#[inline(always)]
pub(super) fn load<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], start: usize) -> V {
    match values[start..].get(..V::LEN) {
        Some(lanes) => V::from_slice(simd, lanes),
        None => V::from_fn(
            simd,
            #[inline(always)]
            |lane| values.get(start + lane).copied().unwrap_or_default(),
        ),
    }
}

/// As [`load`], with minus infinity in all but the first `len` lanes.
#[inline(always)]
pub(super) fn load_part<S: Simd, V: Lanes<S>>(
    simd: S,
    values: &[V::Element],
    start: usize,
    len: usize,
) -> V {
    let x: V = load(simd, values, start);
    first_lanes::<S, V>(simd, len).select(x, x.constant(f64::NEG_INFINITY))
}

/// The first `len` lanes, for a `len` below 256.
#[inline(always)]
pub(super) fn first_lanes<S: Simd, V: Lanes<S>>(simd: S, len: usize) -> V::Mask {
    V::from_fn(simd, |lane| (lane as u8).into()).simd_lt(V::Element::from(len as u8))
}

/// The largest of `values[range]`, unless there is a NaN among them.
#[inline(always)]
pub(super) fn largest<S: Simd, V: Lanes<S>>(
    simd: S,
    values: &[V::Element],
    range: Range<usize>,
) -> V::Element {
    let rest = range.len() % V::LEN;
    let mut max: V = load_part(simd, values, range.end - rest, rest);
    let mut groups = values[range].chunks_exact(4 * V::LEN);
    for group in &mut groups {
        let a = V::from_slice(simd, &group[..V::LEN]);
        let b = V::from_slice(simd, &group[V::LEN..2 * V::LEN]);
        let c = V::from_slice(simd, &group[2 * V::LEN..3 * V::LEN]);
        let d = V::from_slice(simd, &group[3 * V::LEN..]);
        max = max.max(a.max(b).max(c.max(d)));
    }
    for chunk in groups.remainder().chunks_exact(V::LEN) {
        max = max.max(V::from_slice(simd, chunk));
    }
    max.reduce_max()
}

/// Integers with the lanes of `V`.
pub(super) type Ints<S, V> = <<V as SimdBase<S>>::Mask as SimdMask<S>>::Ints;

/// A number below 2^31 in every lane.
#[inline(always)]
pub(super) fn integer<S: Simd, V: Lanes<S>>(simd: S, value: usize) -> Ints<S, V> {
    Ints::<S, V>::splat(simd, (value as i32).into())
}

/// A lane of [`Ints`] that is below 2^31.
#[inline(always)]
pub(super) fn narrow<F: Real>(lane: <F as SimdElement>::Mask) -> i32 {
    Into::<i64>::into(lane) as i32
}

/// Counts the lanes in which masks were set.
pub(super) struct Counter<S: Simd, V: Lanes<S>>(Ints<S, V>);

impl<S: Simd, V: Lanes<S>> Counter<S, V> {
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self(V::Mask::splat(simd, false).to_vector())
    }

    #[inline(always)]
    pub(super) fn add(&mut self, mask: V::Mask) {
        self.0 -= mask.to_vector();
    }

    /// This count in the low 16 bits, and the other above them.
    #[inline(always)]
    pub(super) fn beside(self, other: Self) -> Self {
        Self(self.0 + (other.0 << 16))
    }

    #[inline(always)]
    pub(super) fn total(self) -> usize {
        Into::<i64>::into(self.0.reduce_sum()) as usize
    }
}

/// `select` on a mask that floats and [`Ints`] share, which their bounds alone do not allow.
#[inline(always)]
pub(super) fn choose<S: Simd, V: SimdBase<S>>(mask: V::Mask, set: V, clear: V) -> V {
    mask.select(set, clear)
}
