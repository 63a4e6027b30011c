//! Checks a batch, and hands it to a metric in blocks of plain slices that fit the cache.

mod block;
mod buffer;
mod classes;
mod pairs;
mod reading;
mod rows;
mod softmax;
mod sums;
mod weights;

pub(crate) use block::{Block, logit};
pub(crate) use buffer::Buffer;
pub(crate) use classes::{Classes, MAX_CLASSES};
pub(crate) use pairs::{Pairs, Table};
pub(crate) use reading::{Reading, Task};
pub(crate) use rows::{Need, Rows};
pub(crate) use softmax::combine;
pub(crate) use sums::{for_each_where, sums};
pub(crate) use weights::{Weights, check_weight, is_weight};
