//! Generated pools, and the assertions that the topics share.

use std::fmt::Debug;

pub use batchwise_ensemble_selection::ndarray::{Array2, Array3, ArrayD, Axis, array, s};
pub use batchwise_ensemble_selection::prelude::*;
pub use batchwise_ensemble_selection::{Error, Float, Task};
use batchwise_tensor_core::Seed;

pub type Outcome = Result<(), Box<dyn std::error::Error>>;

pub const TASKS: [Task; 4] = [
    Task::Regression,
    Task::Binary,
    Task::Multiclass(2),
    Task::Multiclass(5),
];

pub fn objectives(task: Task) -> Vec<Objective> {
    match task {
        Task::Regression => vec![Objective::Rmse, Objective::Mae],
        _ => vec![
            Objective::LogLoss,
            Objective::Accuracy,
            Objective::RocAuc,
            Objective::Brier,
        ],
    }
}

/// The objective of a task that every selector takes.
pub fn smooth(task: Task) -> Objective {
    objectives(task).remove(0)
}

pub fn selectors() -> Vec<Box<dyn Selector>> {
    vec![
        Box::new(GreedySelector::new().rounds(10)),
        Box::new(
            GreedySelector::new()
                .rounds(4)
                .start_from_top(2)
                .bagging(3, 0.6)
                .prune(0.9)
                .subsample(30),
        ),
        Box::new(StackingSelector::new()),
        Box::new(BestPerformanceSelector::count(3)),
        Box::new(BestDiverseSelector::count(3)),
        Box::new(BestDiverseSelector::proportion(0.5).diversity(Diversity::ErrorCorrelation)),
        Box::new(AutoSelector::new()),
    ]
}

/// Noisy models of unequal quality.
#[derive(Debug, Clone)]
pub struct Data<F> {
    pub task: Task,
    pub predictions: ArrayD<F>,
    pub targets: Vec<i64>,
    pub weights: Option<Vec<f64>>,
}

impl<F: Float> Data<F> {
    pub fn new(task: Task, models: usize, rows: usize, seed: u64) -> Self {
        let mut rng = Seed::new(seed).rng();
        let width = if let Task::Multiclass(classes) = task {
            classes
        } else {
            1
        };
        let targets: Vec<i64> = (0..rows).map(|row| (row % width.max(2)) as i64).collect();
        let mut noise = move || 4.0 * (rng.uniform() - rng.uniform());
        let shared = Array2::from_shape_simple_fn((rows, width), &mut noise);
        let mut values = Array3::from_shape_fn((models, rows, width), |(model, row, class)| {
            let signal = f64::from(targets[row] == if width == 1 { 1 } else { class as i64 });
            let size = 0.4 + 0.07 * ((model * 5 + 3) % 7) as f64;
            signal * 1.5 - 0.75 + 0.4 * shared[[row, class]] + size * noise()
        });
        for mut row in values
            .lanes_mut(Axis(2))
            .into_iter()
            .filter(|_| task != Task::Regression)
        {
            row.mapv_inplace(f64::exp);
            row /= row.sum() + f64::from(width == 1);
        }
        let values = values.mapv(F::from_f64).into_dyn();
        let predictions = if width == 1 {
            values.remove_axis(Axis(2))
        } else {
            values
        };
        Self {
            task,
            predictions,
            targets,
            weights: None,
        }
    }

    /// Gives the rows weights of 0 to 3.
    pub fn weighted(mut self) -> Self {
        self.weights = Some(
            (0..self.targets.len())
                .map(|row| ((row + 1) % 7 / 2) as f64)
                .collect(),
        );
        self
    }

    pub fn try_pool(&self) -> Result<Pool<'_>, Error> {
        let mut builder = Pool::builder();
        if let Some(weights) = &self.weights {
            builder = builder.row_weights(weights);
        }
        match self.task {
            Task::Regression => builder.regression(&self.predictions, &self.targets),
            Task::Binary => builder.binary(Probabilities(&self.predictions), &self.targets),
            _ => builder.multiclass(Probabilities(&self.predictions), &self.targets),
        }
    }

    pub fn pool(&self) -> Pool<'_> {
        self.try_pool().unwrap()
    }
}

#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], error: f64) {
    let close = |(a, e): (&f64, &f64)| (a - e).abs() <= error * e.abs().max(1.0);
    let all_close = actual.len() == expected.len() && actual.iter().zip(expected).all(close);
    assert!(all_close, "{actual:?} is not {expected:?}");
}

#[track_caller]
pub fn assert_fails<T: Debug, E: ToString + Debug>(result: Result<T, E>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
