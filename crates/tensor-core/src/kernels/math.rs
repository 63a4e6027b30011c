//! `exp` and `ln` on vectors.
