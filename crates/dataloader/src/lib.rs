//! Datasets and streams to batches: the same batches on any number of workers, and resume on any
//! number of ranks.
//!
//! A batch is a pure function of the seed, the epoch and a position. Workers, ranks and
//! checkpoints all follow from that.
//!
//! ```
//! use batchwise_dataloader::{DataLoader, ndarray::{Array1, Array2}};
//!
//! let features = Array2::<f32>::zeros((100, 8));
//! let labels = Array1::from_iter(0..100i64);
//! let loader = DataLoader::builder((features, labels)).batch_size(32).shuffle(7).build()?;
//!
//! for _epoch in 0..2 {
//!     for batch in &loader {
//!         let (x, y) = batch?;
//!         assert_eq!(x.nrows(), y.len());
//!     }
//! }
//! assert_eq!(loader.checkpoint().epoch(), 2);
//! # Ok::<(), batchwise_dataloader::Error>(())
//! ```
//!
//! | for | see |
//! |---|---|
//! | data with a length and an index | [`DataLoader`], [`Dataset`], the [`dataset`] module |
//! | anything iterable | [`StreamLoader`], the [`stream`] module |
//! | the options of both | [`Builder`] |
//! | which samples come when | [`Order`], [`BatchSampler`], [`Split`] |
//! | samples to a batch | [`DefaultCollate`], [`NoOpCollate`], [`TransposeCollate`], [`Collate`] |
//! | several processes, and stopping | [`Shard`], [`Checkpoint`] |
//! | what happened | [`Stats`], [`Error`] |

mod builder;
mod checkpoint;
mod collate;
pub mod dataset;
mod error;
mod fetched;
mod indexed;
mod order;
mod run;
mod shard;
mod split;
mod steps;
pub mod stream;
mod transform;

pub use batchwise_tensor_core::{
    BatchSampler, BoxError, Collate, Ragged, Rng, Seed, into_vec_and_shape,
};
pub use ndarray;

pub use builder::Builder;
pub use checkpoint::Checkpoint;
pub use collate::{DefaultCollate, NoOpCollate, Stack, TransposeCollate};
pub use dataset::Dataset;
pub use error::Error;
pub use indexed::DataLoader;
pub use order::Order;
pub use run::{Batches, Skipped, Stats};
pub use shard::Shard;
pub use split::{Fold, Split};
pub use stream::StreamLoader;

/// The type parameters that a [`Builder`]'s methods fill in. Programs name them only to store a
/// loader in a struct or to pass it to a function.
pub mod parts {
    pub use crate::collate::{Batcher, Collated, MapBatch, Stacked};
    pub use crate::indexed::{Epoch, Indexed};
    pub use crate::run::{Inline, Mode, Pass, Threaded};
    pub use crate::stream::pass::{StreamPass, Streamed};
    pub use crate::transform::{Mapping, Plain, RandomMapping, Transform, Tried};
}

/// The names that most programs need.
pub mod prelude {
    pub use crate::{
        BatchSampler, Checkpoint, Collate, DataLoader, Dataset, DefaultCollate, NoOpCollate, Order,
        Shard, Split, StreamLoader, TransposeCollate,
    };
}
