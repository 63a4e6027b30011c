//! Randomness whose values are the same on every CPU and in every release.

mod permutation;
mod rng;
mod seed;

pub use permutation::Permutation;
pub use rng::Rng;
pub use seed::Seed;
