//! Batchwise with real frameworks, a real model and several processes.
//!
//! The `run` script beside this crate installs what the programs need and checks them all. The
//! programs are in `src/bin/`, and this library holds what they share with each other or with the
//! tests.
//!
//! | program | does |
//! |---|---|
//! | `corpus` | writes the texts that the tests embed |
//! | `embed` | embeds texts with tokenizers and ort |
//! | `train_candle`, `train_burn` | train a classifier; the first also resumes |
//! | `evaluate_ranks`, `train_ranks` | evaluate and train under MPI |
//! | `encode_file` | streams a CSV or Parquet file into encoded batches |

pub mod corpus;
pub mod embedding;
#[cfg(feature = "training")]
pub mod tensors;

/// A result with any error.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The program's arguments.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).collect()
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/frameworks.md")]
mod frameworks {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/several-machines.md")]
mod several_machines {}
