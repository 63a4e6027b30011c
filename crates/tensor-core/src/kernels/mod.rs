//! Inner loops on plain slices, with SIMD chosen at run time.
//!
//! These serve the Batchwise crates, which check shapes before they call one. A kernel panics on
//! slices of the wrong length, as indexing does.

pub mod blend;
pub mod gather;
pub mod math;
pub mod pooling;
pub mod scores;
