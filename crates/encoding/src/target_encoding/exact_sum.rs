//! Sums of floats that come out the same to the bit in any order, and can be undone.

use serde::{Deserialize, Serialize};

/// A sum in fixed point. Every term is cut at multiples of 64 bits, and each piece is added as an
/// integer. Only the three highest places that any term reached are kept, which is at least 128
/// bits below the largest term, or 106 below the square of a target of everyday size.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "Saved", into = "Saved")]
pub(super) struct ExactSum {
    /// `places[i]` counts units of `2^(64 * (top - i))`.
    top: i8,
    places: [i128; 3],
}

/// Not every format has 128-bit integers.
type Saved = (i8, [(i64, u64); 3]);

impl From<ExactSum> for Saved {
    fn from(sum: ExactSum) -> Self {
        (
            sum.top,
            sum.places.map(|place| ((place >> 64) as i64, place as u64)),
        )
    }
}

impl From<Saved> for ExactSum {
    fn from((top, places): Saved) -> Self {
        Self {
            top,
            places: places.map(|(high, low)| i128::from(high) << 64 | i128::from(low)),
        }
    }
}

impl Default for ExactSum {
    fn default() -> Self {
        Self {
            top: i8::MIN,
            places: [0; 3],
        }
    }
}

impl ExactSum {
    /// Adds a finite `value` to the first sum, and its square to the second.
    #[inline(always)]
    pub fn add_with_square(sums: &mut [Self; 2], value: f64) {
        // Targets of everyday size all count as reaching place 0, so nothing needs lining up.
        let shift = (value.to_bits() >> 52 & 0x7ff).wrapping_sub(1075 - 64);
        let is_everyday = (1..44).contains(&shift);
        if !(is_everyday | (value == 0.0)) || sums[0].top | sums[1].top != 0 {
            return Self::add_any(sums, value, is_everyday);
        }
        let digits = (value.to_bits() & ((1 << 52) - 1) | 1 << 52) * u64::from(is_everyday);
        let fixed = u128::from(digits) << (shift % 64);
        let (whole, part) = ((fixed >> 64) as u64, fixed as u64);
        let sign = i128::from(value.to_bits() as i64 >> 63);
        for (place, piece) in sums[0].places.iter_mut().zip([whole, part]) {
            *place = place.wrapping_add((i128::from(piece) ^ sign) - sign);
        }
        let low = u128::from(part) * u128::from(part);
        let middle = u128::from(2 * whole) * u128::from(part) + (low >> 64);
        let pieces = [
            whole * whole + (middle >> 64) as u64,
            middle as u64,
            low as u64,
        ];
        for (place, piece) in sums[1].places.iter_mut().zip(pieces) {
            *place = place.wrapping_add(piece.into());
        }
    }

    #[inline(never)]
    fn add_any(sums: &mut [Self; 2], value: f64, is_everyday: bool) {
        for (sum, term) in sums.iter_mut().zip(Self::with_square(value)) {
            if is_everyday {
                sum.raise(0);
            }
            sum.add(&term, false);
        }
    }

    /// A finite `value` and its square, both exact.
    #[inline]
    fn with_square(value: f64) -> [Self; 2] {
        let (biased, fraction) = (
            (value.to_bits() >> 52 & 0x7ff) as i32,
            value.to_bits() & ((1 << 52) - 1),
        );
        let digits = u128::from(fraction | u64::from(biased > 0) << 52);
        let exponent = biased.max(1) - 1075;
        [
            Self::of(digits, exponent, value < 0.0),
            Self::of(digits * digits, 2 * exponent, false),
        ]
    }

    /// `digits * 2^exponent`.
    #[inline]
    fn of(digits: u128, exponent: i32, negative: bool) -> Self {
        if digits == 0 {
            return Self::default();
        }
        let (lowest, shift) = (exponent.div_euclid(64), exponent.rem_euclid(64));
        let (low, high) = (u128::from(digits as u64) << shift, (digits >> 64) << shift);
        let pieces = [
            high >> 64,
            u128::from(high as u64) | low >> 64,
            u128::from(low as u64),
            0,
            0,
        ];
        let unused = usize::from(pieces[0] == 0) + usize::from(pieces[0] | pieces[1] == 0);
        let signed = |place: usize| {
            if negative {
                -(pieces[unused + place] as i128)
            } else {
                pieces[unused + place] as i128
            }
        };
        Self {
            top: (lowest + 2 - unused as i32) as i8,
            places: [signed(0), signed(1), signed(2)],
        }
    }

    #[inline]
    fn raise(&mut self, top: i8) {
        if top > self.top {
            let rise = usize::from(top.abs_diff(self.top));
            self.places = std::array::from_fn(|place| {
                place.checked_sub(rise).map_or(0, |old| self.places[old])
            });
            self.top = top;
        }
    }

    /// Adds `other`, or takes it away.
    #[inline]
    pub fn add(&mut self, other: &Self, undo: bool) {
        self.raise(other.top);
        let below = usize::from(self.top.abs_diff(other.top));
        for (total, &piece) in self.places.iter_mut().skip(below).zip(&other.places) {
            *total = if undo {
                total.wrapping_sub(piece)
            } else {
                total.wrapping_add(piece)
            };
        }
    }

    /// The sum as two floats that add up to it, to about 106 bits.
    pub fn value(&self) -> [f64; 2] {
        let (mut high, mut low) = (0.0, 0.0);
        for (place, &count) in self
            .places
            .iter()
            .enumerate()
            .filter(|&(_, &count)| count != 0)
        {
            let exponent = 64 * (i64::from(self.top) - place as i64);
            let unit = f64::from_bits(((exponent + 1023).clamp(0, 2047) as u64) << 52);
            // A float holds each of these parts exactly.
            let parts = [
                (count >> 86) as i64,
                (count >> 43) as i64 & ((1 << 43) - 1),
                count as i64 & ((1 << 43) - 1),
            ];
            for (part, scale) in
                parts
                    .into_iter()
                    .zip([(1u128 << 86) as f64, (1u64 << 43) as f64, 1.0])
            {
                let term = part as f64 * scale * unit;
                let sum = high + term;
                let carried = sum - high;
                low += (high - (sum - carried)) + (term - carried);
                high = sum;
            }
        }
        let sum = high + low;
        [sum, low - (sum - high)]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn everyday_targets_add_as_any_others_do(terms in prop::collection::vec((-2.0..2.0f64, -14..35i32), 1..9)) {
            let (mut quick, mut plain) = <([ExactSum; 2], [ExactSum; 2])>::default();
            for value in [1.0, 0.0, -0.0].into_iter().chain(terms.iter().map(|term| term.0 * 2f64.powi(term.1))) {
                ExactSum::add_with_square(&mut quick, value);
                ExactSum::add_any(&mut plain, value, false);
                assert_eq!(quick, plain);
            }
        }
    }
}
