//! Generated text against references, as strings or as sequences of any hashable token.
//!
//! A string is cut at white space, or into characters for [`CharErrorRate`] and [`Chrf`]. Nothing
//! else is done to it: no lower case, no stemming, no splitting of punctuation. Results are
//! fractions, where sacrebleu gives percentages.
//!
//! ```
//! use batchwise_metrics::prelude::*;
//!
//! let mut rate = WordErrorRate::new();
//! rate.update(Hypotheses(&["the cat sat"]), &["the cat sat down"])?;
//! rate.update(Hypotheses(&[vec![7u32, 8]]), &[vec![7u32, 9, 8, 8]])?;
//! assert_eq!(rate.compute()?, 3.0 / 8.0);
//! # Ok::<(), batchwise_metrics::Error>(())
//! ```
//!
//! Through the [`Metric`](crate::Metric) trait, as in a tuple, these take `[batch, seq]` token ids
//! as [`Labels`](crate::Labels), padded with an `ignore_index`.

#[macro_use]
mod corpus;

mod alignment;
mod ngrams;
mod overlap;
mod rates;
mod tokens;

pub use overlap::{Bleu, Chrf, RougeL, RougeMeasure, RougeN};
pub use rates::{CharErrorRate, WordErrorRate};
pub use tokens::{Hypotheses, Text};
