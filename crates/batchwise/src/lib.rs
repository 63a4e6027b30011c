//! Everything around a machine-learning model: load data, encode labels, pad tokens, score
//! predictions and select ensembles. It takes slices and [`ndarray`] views and gives back plain
//! buffers, so it works with candle, burn, ort or no framework at all.
//!
//! ```
//! use batchwise::prelude::*;
//!
//! let samples = vec![(vec![5u32, 6, 7], 1i64), (vec![8], 0)];
//! let loader = DataLoader::builder(samples)
//!     .batch_size(2)
//!     .collate_fn((PaddingParams::new(0).collator::<i64>(), DefaultCollate))
//!     .build()?;
//!
//! let mut accuracy = Accuracy::new();
//! for batch in &loader {
//!     let (tokens, targets) = batch?;
//!     let logits = tokens.ids().mapv(|id| id as f32); // a model goes here
//!     accuracy.update(Logits(&logits), &targets)?;
//! }
//! assert_eq!(accuracy.compute()?, 0.5);
//! # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
//! ```
//!
//! Each module is a crate of its own, such as `batchwise-metrics`, and a default feature here. A
//! program that needs one can depend on that one alone.
//!
//! | feature | adds |
//! |---|---|
//! | `half` | `f16` and `bf16` wherever floats go |
//! | `mmap` | memory-mapped `.npy` and token files for the loader |
//! | `plot` | SVG plots of curves and confusion matrices |

#[cfg(feature = "dataloader")]
pub use batchwise_dataloader as dataloader;
#[cfg(feature = "encoding")]
pub use batchwise_encoding as encoding;
#[cfg(feature = "ensemble-selection")]
pub use batchwise_ensemble_selection as ensemble_selection;
#[cfg(feature = "metrics")]
pub use batchwise_metrics as metrics;
pub use batchwise_tensor_core as tensor_core;
pub use batchwise_tensor_core::ndarray;
#[cfg(feature = "tokenizer-padding")]
pub use batchwise_tokenizer_padding as tokenizer_padding;

/// The names that most programs need, from every crate that is switched on.
pub mod prelude {
    #[cfg(feature = "dataloader")]
    pub use crate::dataloader::prelude::*;
    #[cfg(feature = "encoding")]
    pub use crate::encoding::prelude::*;
    #[cfg(feature = "ensemble-selection")]
    pub use crate::ensemble_selection::prelude::*;
    #[cfg(feature = "metrics")]
    pub use crate::metrics::prelude::*;
    pub use crate::tensor_core::{BoxError, Csr, Ragged, into_vec_and_shape};
    #[cfg(feature = "tokenizer-padding")]
    pub use crate::tokenizer_padding::prelude::*;
}

#[cfg(doctest)]
mod manual;
