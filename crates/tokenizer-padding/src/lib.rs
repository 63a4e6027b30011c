//! Pad, truncate and pack token ids into a transformer's exact inputs.

mod batch;
mod budget;
mod by_length;
mod collator;
mod encoding;
mod error;
mod format;
mod grid;
mod params;
mod row;
mod unpad;
mod word_labels;

pub use batchwise_tensor_core::{
    ArrayLike, BatchSampler, BoxError, Collate, Element, Float, Integer, Ragged, Rng, Rows, Seed,
    into_vec_and_shape,
};
pub use ndarray;

pub use batch::{Origin, PaddedBatch, Planes, Span};
pub use budget::{BatchPlan, TokenBudget};
pub use collator::{Collator, PairCollator, PromptCollator, TokenLabelCollator};
pub use encoding::{Encoding, pad_encodings};
pub use error::Error;
pub use format::{
    InputFormat, Template, TruncationDirection, TruncationParams, TruncationStrategy,
};
pub use params::{PaddingDirection, PaddingParams, PaddingStrategy};
pub use row::TokenRow;
pub use unpad::{unpad, unpad_rows};
pub use word_labels::{Subwords, align_labels};

/// The label that losses and metrics skip, as in PyTorch and transformers.
pub const IGNORE_INDEX: i64 = -100;

/// The longest padded row or bin: 2^28, about 268 million.
pub const MAX_LENGTH: usize = 1 << 28;

/// The names that most programs need.
pub mod prelude {
    pub use crate::{
        Encoding, IGNORE_INDEX, InputFormat, PaddedBatch, PaddingDirection, PaddingParams,
        PaddingStrategy, Subwords, Template, TokenBudget, TruncationDirection, TruncationParams,
        TruncationStrategy, align_labels, pad_encodings, unpad, unpad_rows,
    };
}
