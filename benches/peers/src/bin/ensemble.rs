//! Our side of `rows/ensemble.py`.

use batchwise::ensemble_selection;
use batchwise::ndarray::{Ix1, Ix2, Ix3};
use batchwise::prelude::*;
use batchwise_peers::{Error, Job, Outcome, serve};

/// Times the pool's checks and the selection. The answer is the score after the peer's rounds.
fn greedy<'a>(
    job: &Job,
    pool: impl Fn() -> Result<Pool<'a>, ensemble_selection::Error>,
) -> Outcome {
    let objective = match job.option::<String>("metric")?.as_str() {
        "log_loss" => Objective::LogLoss,
        "accuracy" => Objective::Accuracy,
        "roc_auc" => Objective::RocAuc,
        "root_mean_squared_error" => Objective::Rmse,
        other => return Err(format!("there is no objective {other:?}").into()),
    };
    let select = |rounds| {
        GreedySelector::new()
            .rounds(rounds)
            .select(&pool()?, objective.clone())
    };
    let (rounds, checked) = (
        job.option("rounds")?,
        select(job.option("peer rounds")?)?.score(),
    );
    job.time(|| select(rounds), |_| checked)
}

fn main() -> Result<(), Error> {
    serve(|job| match job.name() {
        "multiclass" => {
            let (pool, targets) = (
                job.array::<f32, Ix3>("pool")?,
                job.array::<i64, Ix1>("targets")?,
            );
            greedy(job, || Pool::multiclass(Probabilities(&pool), &targets))
        }
        "binary" => {
            let (pool, targets) = (
                job.array::<f32, Ix2>("pool")?,
                job.array::<i64, Ix1>("targets")?,
            );
            greedy(job, || Pool::binary(Probabilities(&pool), &targets))
        }
        "regression" => {
            let (pool, targets) = (
                job.array::<f32, Ix2>("pool")?,
                job.array::<f32, Ix1>("targets")?,
            );
            greedy(job, || Pool::regression(&pool, &targets))
        }
        _ => job.unknown(),
    })
}
