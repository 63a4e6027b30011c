//! Everything around the model: load, encode, pad, score and ensemble.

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
    pub use crate::tensor_core::{Csr, Ragged, into_vec_and_shape};
    #[cfg(feature = "tokenizer-padding")]
    pub use crate::tokenizer_padding::prelude::*;
}
