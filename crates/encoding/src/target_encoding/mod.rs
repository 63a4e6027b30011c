//! Categories to the mean target of their rows.

mod encoder;
mod exact_sum;
mod fit;
mod folds;
mod totals;

pub use encoder::TargetEncoder;
pub use fit::TargetFit;
