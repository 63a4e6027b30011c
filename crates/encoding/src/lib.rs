//! Indices and categories to numbers, and back, with scikit-learn's columns in scikit-learn's
//! order, so that a model trained in Python can be served from Rust.
//!
//! ```
//! use batchwise_encoding::{LabelEncoder, ndarray::{Array1, array}, one_hot};
//!
//! let encoder = LabelEncoder::<String>::fit(["sv", "da", "sv", "nb"])?;
//! let codes: Array1<i64> = encoder.transform(["nb", "sv"])?;
//! assert_eq!(one_hot(&codes, 3, 1.0, 0.0)?, array![[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
//! # Ok::<(), batchwise_encoding::Error>(())
//! ```
//!
//! | from | see |
//! |---|---|
//! | indices | [`one_hot`], [`OneHot`], [`MultiHot`], [`Cumulative`] |
//! | labels | [`LabelEncoder`], [`MultiLabelBinarizer`] |
//! | a [table](Tabular) of categories | [`OrdinalEncoder`], [`OneHotEncoder`], [`TargetEncoder`] |
//! | tokens, with nothing to fit | [`FeatureHasher`] |
//! | more data than memory | [`Vocabulary`], [`TargetFit`] |

mod collate;
mod error;
mod fitted;
mod hasher;
mod index;
mod indices;
mod input;
mod lanes;
mod murmur;
mod output;
mod read;
mod sorter;
mod target_encoding;
mod vocabulary;

pub use batchwise_tensor_core::{ArrayLike, Collate, Csr, Element, Float, Integer, Ragged};
pub use ndarray;

pub use error::{Error, Place};
pub use fitted::{
    Builder, Column, Decoded, Dropped, LabelEncoder, MultiLabelBinarizer, OneHotEncoder,
    OneHotOptions, OrdinalEncoder, OrdinalOptions, Unknown,
};
pub use hasher::{Feature, FeatureHasher, FeatureValue};
pub use indices::{Cumulative, IndexSet, MultiHot, OneHot, one_hot};
pub use input::{ByColumn, ByRow, Category, Record, Tabular, Value};
pub use target_encoding::{TargetEncoder, TargetFit};
pub use vocabulary::Vocabulary;

/// The names that most programs need.
pub mod prelude {
    pub use crate::{
        ByColumn, ByRow, Cumulative, Decoded, Dropped, FeatureHasher, LabelEncoder, MultiHot,
        MultiLabelBinarizer, OneHot, OneHotEncoder, OrdinalEncoder, TargetEncoder, Unknown,
        Vocabulary, one_hot,
    };
}
