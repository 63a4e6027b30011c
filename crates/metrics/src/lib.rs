//! Streaming, mergeable machine-learning metrics that match scikit-learn.

/// The names that most programs need.
pub mod prelude {}
