use batchwise_tensor_core::parallel;
use serde::{Deserialize, Serialize};

use super::State;
use crate::error::same;
use crate::{Error, Result};

/// A state for each output.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outputs<S>(pub Vec<S>);

impl<S: State + Sync> Outputs<S> {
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
        let chunks = parallel::map_chunks(self.0.len(), self.0[0].cost(), |outputs| {
            outputs
                .clone()
                .zip(&self.0[outputs])
                .map(of_output)
                .collect::<Result<Vec<f64>>>()
        });
        Ok(chunks.into_iter().collect::<Result<Vec<_>>>()?.concat())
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
