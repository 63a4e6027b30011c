//! Sums of floats that come out the same to the bit in any order, and can be undone.

use serde::{Deserialize, Serialize};

/// A sum in fixed point. Every term is cut at multiples of 64 bits, and each piece is added as an
/// integer. Only the three highest places that any term reached are kept, which is at least 128
/// bits below the largest term.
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
    /// A finite `value` and its square, both exact.
    #[inline]
    pub fn with_square(value: f64) -> [Self; 2] {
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

    /// Adds `other`, or takes it away.
    #[inline]
    pub fn add(&mut self, other: &Self, undo: bool) {
        if other.top > self.top {
            let rise = usize::from(other.top.abs_diff(self.top));
            self.places = std::array::from_fn(|place| {
                place.checked_sub(rise).map_or(0, |old| self.places[old])
            });
            self.top = other.top;
        }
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
            let unit = 2f64.powi(64 * (i32::from(self.top) - place as i32));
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
