//! Elements of any type as 32-bit classes, checked in the pass that converts them.

use crate::Element;
use crate::simd::vectorize;

/// See [`AnyView::classes`](super::AnyView::classes).
pub(super) fn narrow<T: Element + bytemuck::NoUninit>(
    values: &[T],
    ignored: Option<i64>,
    out: &mut [i32],
) -> [i32; 2] {
    // Comparing in the elements' own type keeps narrow ones narrow.
    let ignored =
        ignored.and_then(|index| Some(T::wrapping_from(index)).filter(|own| own.to_i64() == index));
    if size_of::<T>() == 8 && !T::IS_FLOAT {
        return narrow_halves(
            bytemuck::cast_slice(values),
            ignored.map(|index| index.to_i64()),
            out,
        );
    }
    vectorize(
        #[inline(always)]
        || match ignored {
            Some(ignored) => fill(
                values,
                out,
                #[inline(always)]
                |&value| if value == ignored { -1 } else { class(value) },
            ),
            None => fill(
                values,
                out,
                #[inline(always)]
                |&value| class(value),
            ),
        },
    )
}

/// Read as pairs of halves, 64-bit integers fill twice as many lanes.
fn narrow_halves(values: &[[u32; 2]], ignored: Option<i64>, out: &mut [i32]) -> [i32; 2] {
    const LOW: usize = cfg!(target_endian = "big") as usize;
    let class = {
        #[inline(always)]
        |halves: &[u32; 2]| {
            (halves[LOW] | u32::from(halves[1 - LOW] != 0) << 31).min(i32::MAX as u32) as i32
        }
    };
    vectorize(
        #[inline(always)]
        || match ignored.map(bytemuck::cast::<i64, [u32; 2]>) {
            Some([a, b]) => fill(
                values,
                out,
                #[inline(always)]
                |own| class(own) | -i32::from((own[0] ^ a) | (own[1] ^ b) == 0),
            ),
            None => fill(values, out, class),
        },
    )
}

#[inline(always)]
fn fill<T>(values: &[T], out: &mut [i32], convert: impl Fn(&T) -> i32) -> [i32; 2] {
    let (mut lowest, mut highest) = (i32::MAX, -1);
    for (out, value) in out.iter_mut().zip(values) {
        *out = convert(value);
        (lowest, highest) = (lowest.min(*out), highest.max(*out));
    }
    [lowest, highest]
}

#[inline(always)]
fn class<T: Element>(value: T) -> i32 {
    let low = if T::IS_FLOAT {
        // Adding 2^52 leaves a whole number in the low bits, where a cast would not be vectorised.
        let low = (value.to_f64() + (1u64 << 52) as f64).to_bits() as i32;
        if f64::from(low) == value.to_f64() {
            low
        } else {
            -1
        }
    } else {
        i32::try_from(value.to_i64()).unwrap_or(-1)
    };
    (low as u32).min(i32::MAX as u32) as i32
}
