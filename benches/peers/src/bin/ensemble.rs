//! Our side of `rows/ensemble.py`.

use batchwise::ndarray::{Array1, ArrayD, Ix1, Ix3, IxDyn};
use batchwise::prelude::*;
use batchwise_peers::{Error, Job, Outcome, serve};

/// What a pool is built from, inside each timing.
struct Data {
    task: String,
    predictions: ArrayD<f32>,
    values: Array1<f32>,
    classes: Array1<i64>,
    weights: Option<Array1<f32>>,
}

impl Data {
    fn read(job: &Job) -> Result<Self, Error> {
        let task: String = job.option("task")?;
        let (values, classes) = match task.as_str() {
            "regression" => (job.array("targets")?, Array1::zeros(0)),
            _ => (Array1::zeros(0), job.array("targets")?),
        };
        let weighted = job.option::<Option<bool>>("weighted")?;
        Ok(Self {
            task,
            predictions: job.array::<f32, IxDyn>("pool")?,
            values,
            classes,
            weights: weighted.map(|_| job.array("weights")).transpose()?,
        })
    }

    fn pool(&self) -> Result<Pool<'_>, batchwise::ensemble_selection::Error> {
        let (predictions, mut builder) = (&self.predictions, Pool::builder());
        if let Some(weights) = &self.weights {
            builder = builder.row_weights(weights);
        }
        match self.task.as_str() {
            "regression" => builder.regression(predictions, &self.values),
            "binary" => builder.binary(Probabilities(predictions), &self.classes),
            "logits" => builder.multiclass(Logits(predictions), &self.classes),
            _ => builder.multiclass(Probabilities(predictions), &self.classes),
        }
    }
}

/// The answer is the score after the peer's rounds.
fn greedy(job: &Job, data: &Data) -> Outcome {
    let objective = match job.option::<String>("metric")?.as_str() {
        "log_loss" => Objective::LogLoss,
        "accuracy" => Objective::Accuracy,
        "roc_auc" => Objective::RocAuc,
        "root_mean_squared_error" => Objective::Rmse,
        "mean_absolute_error" => Objective::Mae,
        "f1_macro" => Objective::metric(FScore::new(Average::Macro)),
        other => return Err(format!("there is no objective {other:?}").into()),
    };
    let select = |rounds| {
        GreedySelector::new()
            .rounds(rounds)
            .select(&data.pool()?, objective.clone())
    };
    let (rounds, checked) = (
        job.option("rounds")?,
        select(job.option("peer rounds")?)?.score(),
    );
    job.time(|| select(rounds), |_| checked)
}

fn stacking(job: &Job, data: &Data) -> Outcome {
    let select = || StackingSelector::new().select(&data.pool()?, Objective::Rmse);
    job.time(select, |ensemble| ensemble.score())
}

fn diversity(job: &Job, data: &Data) -> Outcome {
    let measure = match data.task.as_str() {
        "regression" => Diversity::ErrorCorrelation,
        _ => Diversity::Disagreement,
    };
    job.time(|| measure.matrix(&data.pool()?), |matrix| matrix.sum())
}

/// The answer is the sum of the squares.
fn predict(job: &Job) -> Outcome {
    let members = job.array::<f32, Ix3>("pool")?;
    let pool = Pool::multiclass(Probabilities(&members), job.array::<i64, Ix1>("targets")?)?;
    let combiner = if job.option("median")? {
        Combiner::Median
    } else {
        Combiner::Mean
    };
    let ensemble = Ensemble::new(&pool, &vec![1.0; pool.models()], Objective::LogLoss)?
        .with_combiner(combiner)?;
    job.time(
        || ensemble.predict_members(&members),
        |blend| blend.fold(0.0, |sum, &value| sum + f64::from(value).powi(2)),
    )
}

fn main() -> Result<(), Error> {
    serve(|job| match job.name() {
        "greedy" => greedy(job, &Data::read(job)?),
        "stacking" => stacking(job, &Data::read(job)?),
        "diversity" => diversity(job, &Data::read(job)?),
        "predict" => predict(job),
        _ => job.unknown(),
    })
}
