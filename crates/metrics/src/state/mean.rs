use batchwise_tensor_core::saved;
use serde::{Deserialize, Serialize};

use super::State;
use crate::{Error, Result};

/// A weighted mean, of values that may be negative if `SIGNED` and are at most 1 if `SHARE`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mean<const SIGNED: bool, const SHARE: bool> {
    #[serde(with = "saved::exact")]
    pub total: f64,
    #[serde(with = "saved::exact")]
    pub weight: f64,
}

/// A mean of any values.
pub(crate) type Signed = Mean<true, false>;
/// A mean of values from 0 up.
pub(crate) type Loss = Mean<false, false>;
/// A mean of values from 0 to 1.
pub(crate) type Share = Mean<false, true>;

impl<const SIGNED: bool, const SHARE: bool> Mean<SIGNED, SHARE> {
    #[inline]
    pub fn add(&mut self, value: f64, weight: f64) {
        self.total += value * weight;
        self.weight += weight;
    }

    #[inline]
    pub fn get(&self) -> Result<f64> {
        if self.weight > 0.0 {
            Ok(self.total / self.weight)
        } else {
            Err(Error::empty())
        }
    }
}

impl<const SIGNED: bool, const SHARE: bool> State for Mean<SIGNED, SHARE> {
    #[inline]
    fn absorb(&mut self, other: Self) {
        self.total += other.total;
        self.weight += other.weight;
    }

    fn is_valid(&self) -> bool {
        let low = if SIGNED { f64::NEG_INFINITY } else { 0.0 };
        let high = if SHARE { self.weight } else { f64::INFINITY };
        (0.0..f64::INFINITY).contains(&self.weight)
            && (low..=high).contains(&self.total)
            && (self.weight > 0.0 || self.total == 0.0)
    }
}
