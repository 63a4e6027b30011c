mod classes;
mod strided;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::ops::Range;

use ndarray::{ArrayBase, ArrayView, ArrayViewD, Axis, Dimension, IxDyn, Slice, ViewRepr};

use crate::kernels::scores::{Matrix, RealBuffer, Reals, Transpose};
use crate::{Element, Float};

/// A borrowed array whose element type and rank are known at run time.
///
/// Code that takes one is compiled once, not once for each pair of input types. It reads a range
/// of elements at a time, which borrows where it can and otherwise converts that range alone.
///
/// ```
/// use batchwise_tensor_core::{AnyView, ndarray::array};
///
/// let labels = array![[1u8, 2], [3, 4]];
/// let view = AnyView::new(labels.t());
/// assert_eq!(view.floats::<f64>(1..4, &mut Vec::new()), [3.0, 2.0, 4.0]);
/// ```
#[derive(Debug, Clone)]
pub struct AnyView<'a>(Typed<'a>);

/// Ties an element type to its variant of [`Typed`], and seals [`Element`].
pub trait Variant: Transpose + 'static {
    const IS_FLOAT: bool;
    fn wrap(source: Source<'_, Self>) -> Typed<'_>;
    fn unwrap<'t, 'a>(typed: &'t Typed<'a>) -> Option<&'t Source<'a, Self>>;
}

/// The highest rank whose shape is kept beside a plain slice.
const FLAT_RANK: usize = 4;

/// A typed view. Building one of ndarray's dynamic views takes longer than scoring a small batch,
/// so the usual input does without.
#[derive(Debug, Clone)]
pub enum Source<'a, T> {
    /// Elements in row-major order, their shape and their rank.
    Flat(&'a [T], [usize; FLAT_RANK], usize),
    // `ArrayViewD` spelt out: through the alias, `'a` could never be shortened.
    Other(ArrayBase<ViewRepr<&'a T>, IxDyn, T>),
}

impl<'a, T: Element> Source<'a, T> {
    #[inline]
    fn shape(&self) -> &[usize] {
        match self {
            Self::Flat(_, shape, rank) => &shape[..*rank],
            Self::Other(view) => view.shape(),
        }
    }

    fn view(&self) -> ArrayViewD<'a, T> {
        match self {
            Self::Flat(all, ..) => {
                ArrayViewD::from_shape(self.shape(), all).expect("a view had this shape")
            }
            Self::Other(view) => view.clone(),
        }
    }

    /// A row-major range, if it lies in one piece.
    #[inline]
    fn borrow(&self, range: Range<usize>) -> Option<&'a [T]> {
        match self {
            Self::Flat(all, ..) => Some(&all[range]),
            Self::Other(view) => strided::borrow(view.clone(), range),
        }
    }

    /// Passes a row-major range through `convert` into `out`.
    fn read<U: Element>(&self, range: Range<usize>, out: &mut Vec<U>, convert: fn(&[T], &mut [U])) {
        out.resize(range.len(), U::ZERO);
        if let Some(values) = self.borrow(range.clone()) {
            convert(values, out);
        } else if let Some(out) = (out as &mut dyn Any).downcast_mut::<Vec<T>>() {
            strided::gather(&self.view(), range, out);
        } else {
            convert(&self.gathered(range), out);
        }
    }

    /// A copy of a row-major range.
    fn gathered(&self, range: Range<usize>) -> Vec<T> {
        let mut values = vec![T::ZERO; range.len()];
        strided::gather(&self.view(), range, &mut values);
        values
    }
}

macro_rules! variants {
    ($($(#[$gate:meta])* $name:ident($type:ty, $is_float:literal)),*) => {
        #[derive(Debug, Clone)]
        pub enum Typed<'a> {
            $($(#[$gate])* $name(Source<'a, $type>)),*
        }

        $($(#[$gate])* impl Variant for $type {
            const IS_FLOAT: bool = $is_float;

            #[inline]
            fn wrap(source: Source<'_, Self>) -> Typed<'_> {
                Typed::$name(source)
            }

            #[inline]
            fn unwrap<'t, 'a>(typed: &'t Typed<'a>) -> Option<&'t Source<'a, Self>> {
                match typed {
                    Typed::$name(source) => Some(source),
                    _ => None,
                }
            }
        })*

        /// Runs `$body` with `$view` bound to the [`Source`].
        macro_rules! with_view {
            ($typed:expr, $view:ident => $body:expr) => {
                match $typed {
                    $($(#[$gate])* Typed::$name($view) => $body),*
                }
            };
        }
    };
}

variants!(
    Bool(bool, false),
    I8(i8, false),
    I16(i16, false),
    I32(i32, false),
    I64(i64, false),
    I128(i128, false),
    Isize(isize, false),
    U8(u8, false),
    U16(u16, false),
    U32(u32, false),
    U64(u64, false),
    U128(u128, false),
    Usize(usize, false),
    F32(f32, true),
    F64(f64, true),
    #[cfg(feature = "half")]
    F16(half::f16, true),
    #[cfg(feature = "half")]
    Bf16(half::bf16, true)
);

impl<'a> AnyView<'a> {
    /// Forgets the element type and the rank of `view`.
    #[inline(always)]
    pub fn new<T: Element, D: Dimension>(view: ArrayView<'a, T, D>) -> Self {
        Self(T::wrap(match view.to_slice() {
            Some(all) if view.ndim() <= FLAT_RANK => Source::Flat(
                all,
                std::array::from_fn(|axis| view.shape().get(axis).copied().unwrap_or(1)),
                view.ndim(),
            ),
            _ => Source::Other(view.into_dyn()),
        }))
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        with_view!(&self.0, source => source.shape())
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the elements are floats.
    #[inline]
    pub fn is_float(&self) -> bool {
        fn of<T: Variant>(_: &Source<'_, T>) -> bool {
            T::IS_FLOAT
        }
        with_view!(&self.0, source => of(source))
    }

    /// Whether the elements are `f32` or a narrower float.
    #[inline]
    pub fn fits_f32(&self) -> bool {
        self.is_float() && !matches!(self.0, Typed::F64(_))
    }

    /// Whether neighbours along the last axis are neighbours in memory.
    #[inline]
    pub fn has_contiguous_rows(&self) -> bool {
        with_view!(&self.0, source => match source {
            Source::Flat(..) => true,
            Source::Other(view) => view.strides().last() == Some(&1),
        })
    }

    /// The typed view, if the elements are `T`.
    #[inline]
    pub fn downcast<T: Element>(&self) -> Option<ArrayViewD<'a, T>> {
        Some(T::unwrap(&self.0)?.view())
    }

    /// The elements, if they are `T` and lie in row-major order.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Option<&'a [T]> {
        match T::unwrap(&self.0)? {
            Source::Flat(all, ..) => Some(all),
            Source::Other(view) => view.to_slice(),
        }
    }

    /// The same elements with their axes in another order, as ndarray's `permuted_axes`.
    pub fn permuted_axes(&self, axes: &[usize]) -> Self {
        with_view!(&self.0, source => Self::new(source.view().permuted_axes(axes)))
    }

    /// A range of the first axis. Panics if it is out of bounds, as a slice does.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let range = Slice::from(range);
        with_view!(&self.0, source => Self::new(source.view().slice_axis_move(Axis(0), range)))
    }

    /// A range of the elements in row-major order, as `F`. `scratch` holds them if they have to
    /// be converted or collected. Panics if the range is out of bounds, as a slice does.
    #[inline]
    pub fn floats<'s, F: Float>(&'s self, range: Range<usize>, scratch: &'s mut Vec<F>) -> &'s [F] {
        if let Some(values) = F::unwrap(&self.0).and_then(|source| source.borrow(range.clone())) {
            return values;
        }
        // The conversions are not generic, so that they compile once.
        if let Some(scratch) = (scratch as &mut dyn Any).downcast_mut() {
            self.read_f32(range, scratch);
        } else if let Some(scratch) = (scratch as &mut dyn Any).downcast_mut() {
            self.read_f64(range, scratch);
        } else {
            let mut wide = Vec::new();
            self.read_f64(range, &mut wide);
            *scratch = wide.into_iter().map(F::from_f64).collect();
        }
        scratch
    }

    /// As [`Self::floats`], in `f32` if the elements [fit](Self::fits_f32) and otherwise in `f64`.
    #[inline]
    pub fn reals<'s>(&'s self, range: Range<usize>, scratch: &'s mut RealBuffer) -> Reals<'s> {
        if self.fits_f32() {
            Reals::F32(self.floats(range, &mut scratch.narrow))
        } else {
            Reals::F64(self.floats(range, &mut scratch.wide))
        }
    }

    /// Some rows of `f32` or `f64` scores as they lie, if the last axis is not the innermost in
    /// memory and they are neighbours along the one that is.
    pub fn by_classes(&self, rows: Range<usize>) -> Option<Matrix<'a>> {
        let shape = [
            rows.len(),
            *self.shape().last().filter(|&&classes| classes > 1)?,
        ];
        let (values, stride) = match &self.0 {
            Typed::F32(Source::Other(view)) => {
                strided::planes(view, rows).map(|(all, run)| (Reals::F32(all), run))
            }
            Typed::F64(Source::Other(view)) => {
                strided::planes(view, rows).map(|(all, run)| (Reals::F64(all), run))
            }
            _ => None,
        }?;
        Some(Matrix::by_classes(values, shape, stride))
    }

    /// The memory of elements that lie in row-major order, and the size of one.
    #[inline]
    pub fn as_bytes(&self) -> Option<(&'a [u8], usize)> {
        fn of<'a, T: bytemuck::NoUninit>(source: &Source<'a, T>) -> Option<(&'a [u8], usize)> {
            match source {
                Source::Flat(all, ..) => Some((bytemuck::cast_slice(all), size_of::<T>())),
                Source::Other(_) => None,
            }
        }
        with_view!(&self.0, source => of(source))
    }

    /// Writes the elements from `first` on as classes, and gives the lowest and the highest.
    ///
    /// The `ignored` value becomes -1, and anything else that is not a whole number from 0 to
    /// `i32::MAX` becomes `i32::MAX`. Panics if the range is out of bounds, as a slice does.
    pub fn classes(&self, first: usize, ignored: Option<i64>, out: &mut [i32]) -> [i32; 2] {
        let range = first..first + out.len();
        with_view!(&self.0, source => match source.borrow(range.clone()) {
            Some(values) => classes::narrow(values, ignored, out),
            None => classes::narrow(&source.gathered(range), ignored, out),
        })
    }

    /// As [`Self::floats`], converted by [`Element::to_i64`].
    #[inline]
    pub fn integers<'s>(&'s self, range: Range<usize>, scratch: &'s mut Vec<i64>) -> &'s [i64] {
        if let Some(all) = self.as_slice() {
            return &all[range];
        }
        self.read_i64(range, scratch);
        scratch
    }

    fn read_i64(&self, range: Range<usize>, out: &mut Vec<i64>) {
        with_view!(&self.0, source => source.read(range, out, |from, to| each(from, to, Element::to_i64)));
    }

    fn read_f64(&self, range: Range<usize>, out: &mut Vec<f64>) {
        #[cfg(feature = "half")]
        if let Typed::F16(_) | Typed::Bf16(_) = self.0 {
            let mut narrow = Vec::new();
            self.read_f32(range, &mut narrow);
            out.resize(narrow.len(), 0.0);
            return each(&narrow, out, f64::from);
        }
        with_view!(&self.0, source => source.read(range, out, |from, to| each(from, to, Element::to_f64)));
    }

    fn read_f32(&self, range: Range<usize>, out: &mut Vec<f32>) {
        match &self.0 {
            #[cfg(feature = "half")]
            Typed::F16(source) => source.read(range, out, |from, to| each(from, to, widen_f16)),
            #[cfg(feature = "half")]
            Typed::Bf16(source) => source.read(range, out, |from, to| {
                each(from, to, |x| f32::from_bits(u32::from(x.to_bits()) << 16));
            }),
            typed => with_view!(typed, source => source.read(range, out, |from, to| {
                each(from, to, |x| Element::to_f64(x) as f32);
            })),
        }
    }
}

fn each<T: Copy, U>(from: &[T], to: &mut [U], convert: impl Fn(T) -> U) {
    crate::simd::vectorize(
        #[inline(always)]
        || {
            for (to, &from) in to.iter_mut().zip(from) {
                *to = convert(from);
            }
        },
    );
}

/// `f32::from` without a branch or a call, so that a loop over it is vectorised.
#[cfg(feature = "half")]
#[inline(always)]
fn widen_f16(x: half::f16) -> f32 {
    // Sign extension leaves the sign on top and, once masked, the rest where an f32 has it.
    let bits = (i32::from(x.to_bits() as i16) << 13) as u32;
    let rebiased = f32::from_bits(bits & 0x8fff_e000) * f32::from_bits((127 + 112) << 23);
    let is_finite = bits & 0x0f80_0000 != 0x0f80_0000;
    f32::from_bits(rebiased.to_bits() | if is_finite { 0 } else { 0x7f80_0000 })
}
