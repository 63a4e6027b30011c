//! One-hot, label, ordinal, target and hashing encoders that match scikit-learn.

/// The names that most programs need.
pub mod prelude {}
