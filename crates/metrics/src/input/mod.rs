//! Checks a batch, and hands it to a metric in blocks of plain slices that fit the cache.

mod block;
mod classes;
mod pairs;
mod reading;
mod rows;
mod weights;

pub(crate) use block::{Block, logit, outside};
pub(crate) use classes::{Classes, MAX_CLASSES};
pub(crate) use pairs::{Pairs, measure_outputs};
pub(crate) use reading::{Reading, Task};
pub(crate) use rows::Rows;
pub(crate) use weights::{Weights, check_weight, is_weight};
