//! `exp` and `ln` on vectors of `f32` or `f64`, of any width.
//!
//! | function | error, in units in the last place |
//! |---|---|
//! | [`exp`], [`exp_nonpositive`], [`ln`], [`ln_normal`] | at most 2 |
//! | [`ln_1p`] | at most 3 |
//!
//! The last bit may differ between CPUs with and without fused multiply-add. Call these from a
//! `#[simd]` function, into which they are inlined.

use fearless_simd::{SimdElement, SimdFloatElement, dispatch, f32x16, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::scores::{RealBuffer, Reals};
use crate::Float;
use crate::simd::level;

/// A float that has vector instructions: `f32` or `f64`.
pub trait Real:
    Float + SimdFloatElement + SimdElement<Mask: From<i32> + Into<i64>> + bytemuck::Pod
{
    /// A line of the cache as one vector, which at most levels is made of several.
    type Line<S: Simd>: SimdFloat<S, Element = Self>;

    /// The stored bits of the significand.
    const MANTISSA: u32;
    /// What is added to the exponent when it is stored.
    const BIAS: f64;
    /// The smallest positive normal value.
    const TINY: f64;
    /// How many terms of the series for `exp` and for `ln` reach full precision.
    const TERMS: [usize; 2];
    /// ln 2 as a part that any exponent multiplies exactly, and the rest.
    const LN_2: [f64; 2];

    /// The low 32 bits of the representation.
    fn low_bits(self) -> u32;
    /// The values, with their type known at run time.
    fn as_reals(values: &[Self]) -> Reals<'_>;
    /// The values again. Panics if they are of the other type.
    fn of_reals(values: Reals<'_>) -> &[Self];
    /// The part of a buffer that is for this type.
    fn buffer(buffer: &mut RealBuffer) -> &mut Vec<Self>;
}

macro_rules! conversions {
    ($variant:ident, $field:ident) => {
        #[inline(always)]
        fn low_bits(self) -> u32 {
            self.to_bits() as _
        }

        #[inline(always)]
        fn as_reals(values: &[Self]) -> Reals<'_> {
            Reals::$variant(values)
        }

        #[inline(always)]
        fn of_reals(values: Reals<'_>) -> &[Self] {
            match values {
                Reals::$variant(values) => values,
                _ => panic!("the values are of another type"),
            }
        }

        #[inline(always)]
        fn buffer(buffer: &mut RealBuffer) -> &mut Vec<Self> {
            &mut buffer.$field
        }
    };
}

impl Real for f32 {
    type Line<S: Simd> = f32x16<S>;

    const MANTISSA: u32 = 23;
    const BIAS: f64 = 127.0;
    const TINY: f64 = f32::MIN_POSITIVE as f64;
    const TERMS: [usize; 2] = [8, 4];
    const LN_2: [f64; 2] = [355.0 / 512.0, std::f64::consts::LN_2 - 355.0 / 512.0];

    conversions!(F32, narrow);
}

impl Real for f64 {
    type Line<S: Simd> = f64x8<S>;

    const MANTISSA: u32 = 52;
    const BIAS: f64 = 1023.0;
    const TINY: f64 = f64::MIN_POSITIVE;
    const TERMS: [usize; 2] = [14, 10];
    const LN_2: [f64; 2] = [
        2_977_044_471.0 / 4_294_967_296.0,
        1.908_214_929_270_587_7e-10,
    ];

    conversions!(F64, wide);
}

/// A vector of [`Real`] lanes.
pub trait Lanes<S: Simd>: SimdFloat<S, Element: Real> {
    /// A vector like this one, with `value` in every lane.
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::splat(self.token(), Float::from_f64(value))
    }
}

impl<S: Simd, V: SimdFloat<S, Element: Real>> Lanes<S> for V {}

const INVERSE_FACTORIALS: [f64; 14] = {
    let mut terms = [1.0; 14];
    let (mut n, mut factorial) = (1, 1.0);
    while n < terms.len() {
        factorial *= n as f64;
        terms[n] = 1.0 / factorial;
        n += 1;
    }
    terms
};

/// Adding this rounds to an integer, and leaves that integer's biased form in the low bits.
#[inline(always)]
pub(super) fn rounder<F: Real>() -> f64 {
    (3u64 << (F::MANTISSA - 1)) as f64 + F::BIAS
}

/// 2 to the power of an integer to which [`rounder`] was added.
#[inline(always)]
pub(super) fn power_of_two<S: Simd, V: Lanes<S>>(rounded: V) -> V {
    V::from_bits(rounded.to_bits() << V::Element::MANTISSA)
}

/// Splits `exp(x)` into a factor near 1 and a power of two, to which [`rounder`] is added.
#[inline(always)]
fn reduce<S: Simd, V: Lanes<S>>(x: V) -> (V, V) {
    let rounder = x.constant(rounder::<V::Element>());
    let rounded = x.mul_add(x.constant(std::f64::consts::LOG2_E), rounder);
    let power = rounded - rounder;
    let [high, low] = V::Element::LN_2;
    let rest = power.mul_add(x.constant(-low), power.mul_add(x.constant(-high), x));
    let last = V::Element::TERMS[0] - 1;
    let mut factor = x.constant(INVERSE_FACTORIALS[last]);
    for term in (0..last).rev() {
        factor = factor.mul_add(rest, x.constant(INVERSE_FACTORIALS[term]));
    }
    (factor, rounded)
}

/// `e^x` for `x <= 0`, as a softmax needs it. Results near or below the smallest normal value
/// become 0, and NaN stays NaN.
#[inline(always)]
pub fn exp_nonpositive<S: Simd, V: Lanes<S>>(x: V) -> V {
    let (factor, rounded) = reduce(x);
    let lowest = (2.0 - V::Element::BIAS) * std::f64::consts::LN_2;
    x.simd_lt(x.constant(lowest))
        .select(x.constant(0.0), factor * power_of_two(rounded))
}

/// `e^x` for any `x`.
#[inline(always)]
pub fn exp<S: Simd, V: Lanes<S>>(x: V) -> V {
    // Past this, the result is 0 or infinite. `min` and `max` might lose a NaN.
    let limit = x.constant(V::Element::BIAS);
    let x = x.abs().simd_gt(limit).select(limit.copysign(x), x);
    let (factor, rounded) = reduce(x);
    // Two half steps reach the subnormal values and infinity.
    let rounder = x.constant(rounder::<V::Element>());
    let half = (rounded - rounder).mul_add(x.constant(0.5), rounder);
    factor * power_of_two(half) * power_of_two(rounded - half + rounder)
}

/// `ln(x) + shift * ln 2` for positive, finite, normal `x`.
#[inline(always)]
fn ln_shifted<S: Simd, V: Lanes<S>>(x: V, shift: V) -> V {
    let (one, mantissa) = (x.constant(1.0), V::Element::MANTISSA);
    // The offset puts the significand in [sqrt(1/2), sqrt(2)).
    let offset = one.to_bits() - x.constant(std::f64::consts::FRAC_1_SQRT_2).to_bits();
    let biased = (x.to_bits() + offset) >> mantissa;
    let significand = V::from_bits(x.to_bits() + one.to_bits() - (biased << mantissa));
    let integers = x.constant((1u64 << mantissa) as f64);
    let power = V::from_bits(biased | integers.to_bits())
        - (integers + x.constant(V::Element::BIAS) - shift);

    // ln(1 + f) = 2 atanh(s) with s = f / (2 + f), and 2s = f - sf.
    let f = significand - one;
    let s = f / (significand + one);
    let square = s * s;
    let last = V::Element::TERMS[1];
    let mut series = x.constant(2.0 / (2 * last + 1) as f64);
    for term in (1..last).rev() {
        series = series.mul_add(square, x.constant(2.0 / (2 * term + 1) as f64));
    }
    let [high, low] = V::Element::LN_2;
    let small = s.mul_add(series.mul_sub(square, f), power * x.constant(low));
    power.mul_add(x.constant(high), f + small)
}

/// `ln x` for positive, finite, normal `x`, such as a clipped probability. Other lanes give
/// meaningless values.
#[inline(always)]
pub fn ln_normal<S: Simd, V: Lanes<S>>(x: V) -> V {
    ln_shifted(x, x.constant(0.0))
}

/// `ln x` for any `x`.
#[inline(always)]
pub fn ln<S: Simd, V: Lanes<S>>(x: V) -> V {
    let (zero, mantissa) = (x.constant(0.0), V::Element::MANTISSA);
    let tiny = x.simd_lt(x.constant(V::Element::TINY));
    let scaled = tiny.select(x * x.constant((1u64 << mantissa) as f64), x);
    let result = ln_shifted(scaled, tiny.select(x.constant(-f64::from(mantissa)), zero));
    let result = x.simd_lt(x.constant(f64::INFINITY)).select(result, x);
    let result = x
        .simd_eq(zero)
        .select(x.constant(f64::NEG_INFINITY), result);
    x.simd_lt(zero).select(x.constant(f64::NAN), result)
}

/// `ln(1 + x)` for finite `x > -1`, accurate also near 0.
#[inline(always)]
pub fn ln_1p<S: Simd, V: Lanes<S>>(x: V) -> V {
    let one = x.constant(1.0);
    let sum = one + x;
    ln_normal(sum) + (x - (sum - one)) / sum
}

/// One of this module's functions, for [`apply`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Function {
    /// [`exp`].
    Exp,
    /// [`ln`].
    Ln,
    /// [`ln_1p`].
    Ln1p,
}

/// Replaces each value with `function` of it.
pub fn apply(function: Function, values: &mut [f64]) {
    dispatch!(level(), simd => apply_with(simd, function, values));
}

#[simd]
fn apply_with<S: Simd>(simd: S, function: Function, values: &mut [f64]) {
    #[inline(always)]
    fn call<S: Simd>(function: Function, x: S::f64s) -> S::f64s {
        match function {
            Function::Exp => exp(x),
            Function::Ln => ln(x),
            Function::Ln1p => ln_1p(x),
        }
    }
    let mut chunks = values.chunks_exact_mut(S::f64s::LEN);
    for chunk in &mut chunks {
        call::<S>(function, S::f64s::from_slice(simd, chunk)).store_slice(chunk);
    }
    for value in chunks.into_remainder() {
        *value = call::<S>(function, S::f64s::splat(simd, *value))[0];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Seed;
    use crate::simd::SimdLevel;

    /// Checks a function against the standard library's at every level, in both precisions.
    macro_rules! assert_within {
        ($ulps:expr, $function:ident, $reference:expr, $inputs:expr) => {
            assert_within!(f32, $ulps, $function, $reference, $inputs);
            assert_within!(f64, $ulps, $function, $reference, $inputs);
        };
        ($float:ty, $ulps:expr, $function:ident, $reference:expr, $inputs:expr) => {{
            fn first_lane<S: Simd>(simd: S, x: $float) -> $float {
                $function(<$float as SimdFloatElement>::Native::<S>::splat(simd, x))[0]
            }
            for simd_level in SimdLevel::available() {
                for x in $inputs.iter().map(|&x| <$float>::from_f64(x)) {
                    let ours = simd_level.run(|| dispatch!(level(), simd => first_lane(simd, x)));
                    let exact = <$float>::from_f64($reference(f64::from(x)));
                    assert!(
                        ours == exact
                            || (ours.is_nan() && exact.is_nan())
                            || ours.to_bits().abs_diff(exact.to_bits()) <= $ulps,
                        "{simd_level}: {x:e} gave {ours:e}, not {exact:e}"
                    );
                }
            }
        }};
    }

    fn spread(low: f64, high: f64) -> Vec<f64> {
        let mut rng = Seed::new(1).rng();
        (0..50_000)
            .map(|_| low + (high - low) * rng.uniform())
            .collect()
    }

    fn magnitudes(low: f64, high: f64) -> Vec<f64> {
        spread(low, high).into_iter().map(f64::exp).collect()
    }

    const EDGES: [f64; 7] = [
        0.0,
        -0.0,
        1.0,
        -1.0,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
    ];

    #[test]
    fn exp_keeps_its_budget() {
        let inputs = [
            spread(-2.0, 2.0),
            spread(-110.0, 95.0),
            spread(-1100.0, 1100.0),
            EDGES.into(),
        ];
        assert_within!(2, exp, f64::exp, inputs.concat());
        let inputs = [
            spread(-86.0, 0.0),
            vec![0.0, -1e4, -1e30, f64::NEG_INFINITY, f64::NAN],
        ];
        assert_within!(2, exp_nonpositive, f64::exp, inputs.concat());
    }

    #[test]
    fn ln_keeps_its_budget() {
        let inputs = [
            spread(0.5, 2.0),
            magnitudes(-105.0, 90.0),
            magnitudes(-746.0, 710.0),
            EDGES.into(),
        ];
        assert_within!(2, ln, f64::ln, inputs.concat());
        assert_within!(2, ln_normal, f64::ln, magnitudes(-87.0, 88.0));
        let inputs = [spread(-0.999, 2.0), magnitudes(-80.0, 80.0)];
        assert_within!(3, ln_1p, f64::ln_1p, inputs.concat());
    }
}
