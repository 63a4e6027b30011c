//! Containers, kernels and the traits through which the Batchwise crates meet.
//!
//! Each feature crate re-exports what its own signatures need, so few programs name this crate.
//! The tensor type is [`ndarray`]'s.
//!
//! ```
//! use batchwise_tensor_core::{Ragged, into_vec_and_shape, ndarray::array};
//!
//! let rows: Ragged<u32> = [vec![7], vec![8, 9]].into_iter().collect();
//! assert_eq!(rows.values(), [7, 8, 9]);
//!
//! // What a framework's `from_vec` takes, in row-major order whatever the layout.
//! let (values, shape) = into_vec_and_shape(array![[1, 2], [3, 4]].reversed_axes());
//! assert_eq!((values, shape), (vec![1, 3, 2, 4], vec![2, 2]));
//! ```
//!
//! | for | see |
//! |---|---|
//! | containers | [`Ragged`], [`Csr`], [`into_vec_and_shape`] |
//! | inputs of any layout and type | [`ArrayLike`], [`AnyView`], [`Element`], [`Integer`], [`Float`] |
//! | plugging into a loader | [`Collate`], [`BatchSampler`] |
//! | plugging into ensemble selection | [`Metric`], [`Scorecard`], [`Predictions`] |
//! | reproducible randomness | [`Seed`], [`Rng`], [`Permutation`] |
//! | speed | [`kernels`], [`simd`], [`parallel`], [`memory`] |
//! | saving and printing | [`saved`], [`Table`] |

mod any_view;
mod array;
mod collate;
mod csr;
mod element;
mod error;
pub mod kernels;
pub mod memory;
mod metric;
pub mod parallel;
mod ragged;
mod random;
mod sampler;
pub mod saved;
pub mod simd;
mod table;

#[cfg(feature = "half")]
pub use half;
pub use ndarray;

pub use any_view::AnyView;
pub use array::{ArrayLike, into_vec_and_shape, row_major};
pub use collate::Collate;
pub use csr::Csr;
pub use element::{Element, Float, Integer};
pub use error::{BoxError, Error};
pub use metric::*;
pub use ragged::{Ragged, Rows};
pub use random::{Permutation, Rng, Seed};
pub use sampler::BatchSampler;
pub use table::Table;
