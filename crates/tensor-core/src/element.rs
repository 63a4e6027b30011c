use std::fmt::{Debug, Display};
use std::hash::Hash;

use crate::any_view::Variant;

/// A plain number that an array can hold: an [`Integer`] or a [`Float`]. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number type that Batchwise reads",
    note = "integers, `bool`, `f32` and `f64` are; `f16` and `bf16` need the `half` feature"
)]
pub trait Element:
    Variant + bytemuck::Zeroable + Copy + Default + PartialOrd + Debug + Display + Send + Sync
{
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The name of the type, for messages.
    const NAME: &'static str;

    /// The nearest `f64`.
    fn to_f64(self) -> f64;

    /// The value as `as i64` gives it, except that an integer out of range saturates.
    fn to_i64(self) -> i64;

    /// `value` as `as` gives it: the low bits, or the nearest float. The caller checks the range.
    fn wrapping_from(value: i64) -> Self;
}

/// An index, a class or a token id: an integer of any width, or `bool` as 0 and 1.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer type",
    note = "indices, classes and token ids are integers of any width"
)]
pub trait Integer: Element + Ord + Hash {
    /// The value, exactly. Only a `u128` above `i128::MAX` saturates.
    fn to_i128(self) -> i128;

    /// The value, if this type holds it.
    fn from_i128(value: i128) -> Option<Self>;

    /// The value as an index. A negative one comes out above any possible length, so that one
    /// comparison checks both ends.
    #[inline(always)]
    fn to_index(self) -> u64 {
        self.to_i64() as u64
    }
}

/// `f32`, `f64` and, with the `half` feature, `f16` and `bf16`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a float type",
    note = "`f32` and `f64` are; `f16` and `bf16` need the `half` feature"
)]
pub trait Float: Element {
    /// The most negative finite value.
    const MIN: Self;

    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Element for $type {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const NAME: &'static str = stringify!($type);

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn to_i64(self) -> i64 {
                i64::try_from(self).unwrap_or(if self > 0 { i64::MAX } else { i64::MIN })
            }

            #[inline(always)]
            fn wrapping_from(value: i64) -> Self {
                value as Self
            }
        }

        impl Integer for $type {
            #[inline(always)]
            fn to_i128(self) -> i128 {
                i128::try_from(self).unwrap_or(i128::MAX)
            }

            #[inline(always)]
            fn from_i128(value: i128) -> Option<Self> {
                Self::try_from(value).ok()
            }
        }
    )*};
}

integers!(
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize
);

impl Element for bool {
    const ZERO: Self = false;
    const ONE: Self = true;
    const NAME: &'static str = "bool";

    #[inline(always)]
    fn to_f64(self) -> f64 {
        u8::from(self).into()
    }

    #[inline(always)]
    fn to_i64(self) -> i64 {
        self.into()
    }

    #[inline(always)]
    fn wrapping_from(value: i64) -> Self {
        value & 1 == 1
    }
}

impl Integer for bool {
    #[inline(always)]
    fn to_i128(self) -> i128 {
        self.into()
    }

    #[inline(always)]
    fn from_i128(value: i128) -> Option<Self> {
        matches!(value, 0 | 1).then_some(value == 1)
    }
}

macro_rules! float {
    ($type:ty, $name:literal, $zero:expr, $one:expr, $from_f64:expr) => {
        impl Element for $type {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const NAME: &'static str = $name;

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn to_i64(self) -> i64 {
                f64::from(self) as i64
            }

            #[inline(always)]
            fn wrapping_from(value: i64) -> Self {
                $from_f64(value as f64)
            }
        }

        impl Float for $type {
            const MIN: Self = <$type>::MIN;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                $from_f64(value)
            }
        }
    };
}

float!(f32, "f32", 0.0, 1.0, |value| value as f32);
float!(f64, "f64", 0.0, 1.0, f64::from);
#[cfg(feature = "half")]
float!(half::f16, "f16", Self::ZERO, Self::ONE, Self::from_f64);
#[cfg(feature = "half")]
float!(half::bf16, "bf16", Self::ZERO, Self::ONE, Self::from_f64);
