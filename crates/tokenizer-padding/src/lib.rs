//! Pad, truncate and pack token ids into a transformer's exact inputs.

/// The names that most programs need.
pub mod prelude {}
