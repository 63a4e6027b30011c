//! The Rust half of `study.py`: reads a pool and its validation splits as JSON, and writes
//! `AutoSelector`'s weights for each split.

use std::io;

use batchwise_ensemble_selection::ndarray::{ArrayD, Axis};
use batchwise_ensemble_selection::{BoxError, prelude::*};

#[derive(serde::Deserialize)]
struct Request {
    metric: String,
    shape: Vec<usize>,
    predictions: Vec<f32>,
    targets: Vec<f64>,
    splits: Vec<Vec<usize>>,
}

fn main() -> Result<(), BoxError> {
    let request: Request = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let objective = match request.metric.as_str() {
        "log_loss" => Objective::LogLoss,
        "accuracy" => Objective::Accuracy,
        "roc_auc" => Objective::RocAuc,
        "rmse" => Objective::Rmse,
        "mae" => Objective::Mae,
        other => return Err(format!("no objective is called {other:?}").into()),
    };
    let all = ArrayD::from_shape_vec(request.shape, request.predictions)?;
    let mut weights = Vec::new();
    for rows in &request.splits {
        let predictions = all.select(Axis(1), rows);
        let targets: Vec<f64> = rows.iter().map(|&row| request.targets[row]).collect();
        let classes: Vec<i64> = targets.iter().map(|&target| target as i64).collect();
        let pool = match (&objective, all.ndim()) {
            (Objective::Rmse | Objective::Mae, _) => Pool::regression(&predictions, targets)?,
            (_, 2) => Pool::binary(Probabilities(&predictions), classes)?,
            _ => Pool::multiclass(Probabilities(&predictions), classes)?,
        };
        let ensemble = AutoSelector::new().select(&pool, objective.clone())?;
        weights.push(ensemble.weights().to_vec());
    }
    Ok(serde_json::to_writer(io::stdout(), &weights)?)
}
