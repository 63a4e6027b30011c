use std::ops::Range;

use ndarray::{
    ArrayBase, ArrayView, ArrayViewD, ArrayViewMutD, Axis, Dimension, IxDyn, Slice, ViewRepr,
};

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
pub trait Variant: Sized {
    const IS_FLOAT: bool;
    fn wrap(view: ArrayViewD<'_, Self>) -> Typed<'_>;
    fn unwrap<'t, 'a>(typed: &'t Typed<'a>) -> Option<&'t ArrayViewD<'a, Self>>;
}

macro_rules! variants {
    ($($(#[$gate:meta])* $name:ident($type:ty, $is_float:literal)),*) => {
        #[derive(Debug, Clone)]
        pub enum Typed<'a> {
            // `ArrayViewD` spelt out: through the alias, `'a` could never be shortened.
            $($(#[$gate])* $name(ArrayBase<ViewRepr<&'a $type>, IxDyn, $type>)),*
        }

        $($(#[$gate])* impl Variant for $type {
            const IS_FLOAT: bool = $is_float;

            #[inline]
            fn wrap(view: ArrayViewD<'_, Self>) -> Typed<'_> {
                Typed::$name(view)
            }

            #[inline]
            fn unwrap<'t, 'a>(typed: &'t Typed<'a>) -> Option<&'t ArrayViewD<'a, Self>> {
                match typed {
                    Typed::$name(view) => Some(view),
                    _ => None,
                }
            }
        })*

        /// Runs `$body` with `$view` bound to the typed view.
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
    #[inline]
    pub fn new<T: Element, D: Dimension>(view: ArrayView<'a, T, D>) -> Self {
        Self(T::wrap(view.into_dyn()))
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        with_view!(&self.0, view => view.shape())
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
        fn of<T: Variant>(_: &ArrayViewD<'_, T>) -> bool {
            T::IS_FLOAT
        }
        with_view!(&self.0, view => of(view))
    }

    /// The typed view, if the elements are `T`.
    #[inline]
    pub fn downcast<T: Element>(&self) -> Option<&ArrayViewD<'a, T>> {
        T::unwrap(&self.0)
    }

    /// The elements, if they are `T` and lie in row-major order.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Option<&'a [T]> {
        self.downcast()?.to_slice()
    }

    /// The same elements with their axes in another order, as ndarray's `permuted_axes`.
    pub fn permuted_axes(&self, axes: &[usize]) -> Self {
        with_view!(&self.0, view => Self::new(view.clone().permuted_axes(axes)))
    }

    /// A range of the elements in row-major order, as `F`. `scratch` holds them if they have to
    /// be converted or collected. Panics if the range is out of bounds, as a slice does.
    #[inline]
    pub fn floats<'s, F: Float>(&'s self, range: Range<usize>, scratch: &'s mut Vec<F>) -> &'s [F] {
        if let Some(all) = self.as_slice() {
            return &all[range];
        }
        scratch.resize(range.len(), F::ZERO);
        let convert = F::from_f64;
        with_view!(&self.0, view => read(view, range, scratch, &|x| convert(Element::to_f64(x))));
        scratch
    }

    /// As [`Self::floats`], converted by [`Element::to_i64`].
    #[inline]
    pub fn integers<'s>(&'s self, range: Range<usize>, scratch: &'s mut Vec<i64>) -> &'s [i64] {
        match self.as_slice() {
            Some(all) => &all[range],
            None => self.convert_integers(range, scratch),
        }
    }

    fn convert_integers<'s>(&self, range: Range<usize>, scratch: &'s mut Vec<i64>) -> &'s [i64] {
        scratch.resize(range.len(), 0);
        with_view!(&self.0, view => read(view, range, scratch, &Element::to_i64));
        scratch
    }
}

/// Converts a row-major range of `view` into `out`.
fn read<T: Copy, U>(
    view: &ArrayViewD<'_, T>,
    range: Range<usize>,
    out: &mut [U],
    convert: &impl Fn(T) -> U,
) {
    if let Some(all) = view.as_slice() {
        for (out, &value) in out.iter_mut().zip(&all[range]) {
            *out = convert(value);
        }
        return;
    }
    // Along the first axis, a range is part of one item, some whole items, and part of another.
    let item_len: usize = view.shape()[1..].iter().product();
    let (mut start, mut out) = (range.start, out);
    while start < range.end {
        let (item, offset, left) = (start / item_len, start % item_len, range.end - start);
        let whole = if offset == 0 { left / item_len } else { 0 };
        let len = match whole {
            0 => left.min(item_len - offset),
            _ => whole * item_len,
        };
        let (part, rest) = out.split_at_mut(len);
        if whole == 0 {
            read(
                &view.index_axis(Axis(0), item),
                offset..offset + len,
                part,
                convert,
            );
        } else {
            let items = view.slice_axis(Axis(0), Slice::from(item..item + whole));
            ArrayViewMutD::from_shape(items.raw_dim(), part)
                .expect("the part was cut to this shape")
                .zip_mut_with(&items, |out, &value| *out = convert(value));
        }
        (start, out) = (start + len, rest);
    }
}
