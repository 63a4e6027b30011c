//! A deterministic data loader that resumes on any number of workers and ranks.

/// The names that most programs need.
pub mod prelude {}
