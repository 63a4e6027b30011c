//! Pick a small weighted ensemble from many models' predictions.
//!
//! Give a [`Pool`] what each model predicted on validation rows. A [`Selector`] finds the weights
//! that do best by an [`Objective`], and the [`Ensemble`] blends new predictions with them.
//!
//! ```
//! use batchwise_ensemble_selection::{ndarray::array, prelude::*};
//!
//! let validation = array![[1.0f32, 3.0], [-1.0, 1.0], [5.0, 9.0]]; // [models, rows]
//! let pool = Pool::regression(&validation, [0.0, 2.0])?;
//! let ensemble = GreedySelector::new().select(&pool, Objective::Rmse)?;
//! assert_eq!(ensemble.weights(), [0.5, 0.5, 0.0]);
//!
//! // From here on, only the members have to run.
//! assert_eq!(ensemble.predict_members(&[[10.0f32], [20.0]])?, array![15.0]);
//! # Ok::<(), batchwise_ensemble_selection::Error>(())
//! ```
//!
//! | to | see |
//! |---|---|
//! | split rows and features among the models to train | [`Planner`] |
//! | hand over their predictions | [`Pool`], [`PoolBuilder`], [`ModelPredictions`] |
//! | say what is good | [`Objective`] |
//! | get the best score on new data | [`AutoSelector`] |
//! | select in a particular way | [`GreedySelector`], [`StackingSelector`], [`BestPerformanceSelector`], [`BestDiverseSelector`] |
//! | rank models by their scorecards | [`Candidate`], [`Ranking`] |
//! | predict, report and save | [`Ensemble`], [`Combiner`], [`CrossValidation`] |

mod cross_validation;
mod ensemble;
mod error;
pub mod limits;
mod objective;
mod plan;
mod pool;
mod sampling;
mod scoring;
mod selectors;

pub use batchwise_tensor_core::{
    ArrayLike, BoxError, Direction, Element, Float, Integer, Kind, Logits, Metric, Observations,
    Probabilities, Ragged, Scorecard,
};
pub use ndarray;

pub use cross_validation::CrossValidation;
pub use ensemble::{Combiner, Ensemble};
pub use error::Error;
pub use objective::{CustomObjective, Objective, Trial};
pub use plan::{Planner, RowSampling, TrainingPlan};
pub use pool::{ClassScores, ModelPredictions, Pool, PoolBuilder, Task};
pub use selectors::{
    AutoSelector, BestDiverseSelector, BestPerformanceSelector, Candidate, Diversity,
    GreedySelector, Ranking, Round, Selector, StackingSelector,
};

/// The names that most programs need.
pub mod prelude {
    pub use crate::{
        AutoSelector, BestDiverseSelector, BestPerformanceSelector, Candidate, Combiner, Direction,
        Diversity, Ensemble, GreedySelector, Logits, Objective, Planner, Pool, Probabilities,
        RowSampling, Scorecard, Selector, StackingSelector,
    };
}
