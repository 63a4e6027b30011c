use serde::{Deserialize, Serialize};

use crate::error::same;
use crate::state::State;
use crate::{Error, Result};

/// Defines a regression metric from the state of one output. `separate` is whether the result
/// differs if all outputs are pooled, which is quicker.
macro_rules! regression {
    (
        $(#[$doc:meta])*
        $name:ident($($argument:ident)?), $direction:ident, $label:expr, $call:literal => $result:literal;
        $(check: $check:expr;)?
        state: $state:ty, separate: $separate:literal;
        measure: $measure:expr;
        compute: $compute:expr;
    ) => {
        metric! {
            $(#[$doc])*
            $name($($argument: f64)?) -> f64, $direction;
            example: $call => $result;
            options: {
                separate: bool = $separate,
                $(#[serde(with = "batchwise_tensor_core::saved::exact")] $argument: f64 = $argument,)?
            }
            setters: per_output;
            state: super::outputs::Outputs<$state>;
            $(check: $check;)?
            name: $label;
            measure: |this, batch| {
                let measure: fn(&Self, &Pairs<'_>) -> Result<$state> = $measure;
                $crate::input::measure_outputs(batch, this.separate, &|pairs| measure(this, pairs)).map(super::outputs::Outputs)
            };
            compute: |this| this.state.mean($compute);
        }

        impl $crate::Averaged for $name {
            type Part = f64;

            fn parts(&self) -> Result<Vec<f64>> {
                self.counted()?.each($compute)
            }
        }
    };
}

/// A state for each output.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outputs<S>(pub Vec<S>);

impl<S> Outputs<S> {
    pub fn each(&self, result: fn(&S) -> Result<f64>) -> Result<Vec<f64>> {
        if self.0.is_empty() {
            return Err(Error::empty());
        }
        let of_output = |(output, state)| match result(state).and_then(crate::define::refuse_nan) {
            Err(Error::Undefined { reason }) if self.0.len() > 1 => {
                Err(Error::undefined(format!("in output {output}, {reason}")))
            }
            other => other,
        };
        self.0.iter().enumerate().map(of_output).collect()
    }

    pub fn mean(&self, result: fn(&S) -> Result<f64>) -> Result<f64> {
        match &self.0[..] {
            [only] => result(only),
            all => Ok(self.each(result)?.iter().sum::<f64>() / all.len() as f64),
        }
    }
}

impl<S: State> State for Outputs<S> {
    fn check_merge(&self, other: &Self) -> Result<()> {
        if self.0.is_empty() || other.0.is_empty() {
            return Ok(());
        }
        same("their number of outputs", &self.0.len(), &other.0.len())
    }

    fn absorb(&mut self, other: Self) {
        if self.0.is_empty() {
            *self = other;
        } else {
            self.0
                .iter_mut()
                .zip(other.0)
                .for_each(|(ours, theirs)| ours.absorb(theirs));
        }
    }

    fn is_valid(&self) -> bool {
        self.0.iter().all(S::is_valid)
    }
}
