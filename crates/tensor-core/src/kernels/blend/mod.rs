//! Weighted sums of many models' predictions, and their losses.
