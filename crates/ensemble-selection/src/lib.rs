//! Pick a small weighted ensemble from many models' predictions.

/// The names that most programs need.
pub mod prelude {}
