//! From token ids to a transformer's exact inputs, and back.
//!
//! The crate takes plain rows of ids, so it serves every tokenizer, and gives plain buffers, so it
//! serves every framework. Masks come from lengths, never from the pad id, and no token is cut
//! unless you ask.
//!
//! ```
//! use batchwise_tokenizer_padding::{ndarray::{Array3, array}, prelude::*};
//!
//! // `InputFormat::from_dir` reads the same from a Hugging Face model folder.
//! let format = InputFormat::new(PaddingParams::new(0)).template(Template::bert(101, 102));
//! let batch = format.batch::<i64>(&[vec![7592u32, 2088], vec![7632]])?;
//! assert_eq!(batch.ids(), array![[101, 7592, 2088, 102], [101, 7632, 102, 0]]);
//!
//! let hidden = Array3::<f32>::ones((2, 4, 384)); // the model's output
//! let embeddings = Pooling::mean().normalize().pool(&hidden, batch.attention_mask())?;
//! assert_eq!(embeddings.dim(), (2, 384));
//! # Ok::<(), batchwise_tokenizer_padding::Error>(())
//! ```
//!
//! | for | see |
//! |---|---|
//! | padding ids | [`PaddingParams`], [`PaddedBatch`], [`pad_encodings`] |
//! | padding audio and time series | [`SequencePadder`] |
//! | special tokens, truncation, windows, model folders | [`InputFormat`] |
//! | labels and causal masks | [`PaddedBatch::next_token_targets`] and its neighbours, [`align_labels`], [`TokenMasker`] |
//! | less padding | [`TokenBudget`] |
//! | no padding | [`flatten`], [`Packer`], [`PackedBatch`] |
//! | back again | [`unpad()`], [`Pooling`], [`BatchPlan::restore`] |
//! | a loader | [`Collator`], [`PackingCollator`], [`TokenBudget`], [`PackingSampler`] |
//!
//! The `model-folder` feature, on by default, adds `InputFormat::from_dir`. `half` adds `f16` and
//! `bf16`.

mod batch;
mod budget;
mod by_length;
mod collator;
mod encoding;
mod error;
#[cfg(feature = "model-folder")]
mod folder;
mod format;
mod grid;
mod masking;
mod packing;
mod params;
mod pattern;
mod pooling;
mod row;
mod sequences;
mod time_major;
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
pub use masking::TokenMasker;
pub use packing::{
    Bin, BinStream, PackedBatch, PackedPlanes, Packer, PackingCollator, PackingPlan,
    PackingSampler, Piece, flatten,
};
pub use params::{PaddingDirection, PaddingParams, PaddingStrategy};
pub use pooling::Pooling;
pub use row::TokenRow;
pub use sequences::{PaddedSequences, SequencePadder};
pub use unpad::{unpad, unpad_rows};
pub use word_labels::{Subwords, align_labels};

/// The label that losses and metrics skip, as in PyTorch and transformers.
pub const IGNORE_INDEX: i64 = -100;

/// The longest padded row or bin: 2^28, about 268 million.
pub const MAX_LENGTH: usize = 1 << 28;

/// The names that most programs need.
pub mod prelude {
    pub use crate::{
        BatchPlan, Encoding, IGNORE_INDEX, InputFormat, PackedBatch, Packer, PackingCollator,
        PaddedBatch, PaddingDirection, PaddingParams, PaddingStrategy, Pooling, Ragged,
        SequencePadder, Subwords, Template, TokenBudget, TokenMasker, TruncationDirection,
        TruncationParams, TruncationStrategy, align_labels, flatten, pad_encodings, unpad,
        unpad_rows,
    };
}
