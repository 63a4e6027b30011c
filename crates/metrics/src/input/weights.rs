use std::ops::Range;

use batchwise_tensor_core::kernels::scores::Reals;

use crate::{AnyView, Error, Observations, Result};

/// Keeps products of two totals within the range of `f64`.
const MAX_WEIGHT: f64 = 1e100;

pub(crate) fn is_weight(weight: f64) -> bool {
    (0.0..=MAX_WEIGHT).contains(&weight)
}

pub(crate) fn check_weight(row: usize, weight: f64) -> Result<()> {
    if is_weight(weight) {
        Ok(())
    } else {
        Err(Error::value(
            row,
            "weight",
            weight,
            "a number from 0 to 1e100",
        ))
    }
}

/// A batch's weights, repeated along the axes that they lack.
#[derive(Clone, Copy)]
pub(crate) struct Weights<'a> {
    view: &'a AnyView<'a>,
    repeat: usize,
}

impl<'a> Weights<'a> {
    /// Takes weights shaped like `rows` or like its leading axes, to be read `width` times a row.
    #[inline]
    pub fn of(batch: &'a Observations<'a>, rows: &[usize], width: usize) -> Result<Option<Self>> {
        let Some(view) = &batch.weights else {
            return Ok(None);
        };
        match rows.strip_prefix(view.shape()) {
            Some(rest) => Ok(Some(Self {
                view,
                repeat: rest.iter().product::<usize>() * width,
            })),
            None => Err(Error::RowCount {
                what: "weights",
                shape: view.shape().into(),
                rows: rows.into(),
            }),
        }
    }

    /// The checked weights of a range that is not empty, and whether some may be 0.
    pub fn read<'s>(
        &'s self,
        range: Range<usize>,
        scratch: &'s mut Vec<f64>,
    ) -> Result<(&'s [f64], bool)> {
        let own = range.start / self.repeat..range.end.div_ceil(self.repeat);
        let check = |weights: &[f64]| {
            let all_from = |low| Reals::F64(weights).all_within(low, MAX_WEIGHT);
            // Where there are zeros, one usually comes early.
            if !weights[..weights.len().min(8)].contains(&0.0) && all_from(f64::MIN_POSITIVE) {
                return Ok(false);
            }
            if !all_from(0.0) {
                own.clone()
                    .zip(weights)
                    .try_for_each(|(row, &weight)| check_weight(row, weight))?;
            }
            Ok(true)
        };
        if self.repeat == 1 {
            let weights = self.view.floats(range, scratch);
            return check(weights).map(|has_zeros| (weights, has_zeros));
        }
        let mut converted = Vec::new();
        let weights = self.view.floats(own.clone(), &mut converted);
        let has_zeros = check(weights)?;
        scratch.clear();
        for (row, &weight) in own.clone().zip(weights) {
            scratch.resize(range.end.min((row + 1) * self.repeat) - range.start, weight);
        }
        Ok((scratch, has_zeros))
    }
}
