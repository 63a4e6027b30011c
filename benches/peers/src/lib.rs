//! What the timed programs share. `compare.py` saves a job's inputs in a folder and starts a
//! program on it, which prints its best time and its answer as JSON.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ndarray::{Array, Dimension};
use ndarray_npy::{ReadableElement, read_npy};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Any failure.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
/// A job's time and answer.
pub type Outcome = Result<Value, Error>;

/// Quick calls are timed in runs of this length, so that reading the clock does not count.
const SHORTEST_RUN: Duration = Duration::from_micros(200);
const FEWEST_RUNS: usize = 2;

/// A program's `main`: runs the job that its arguments name.
pub fn serve(run: impl FnOnce(&Job) -> Outcome) -> Result<(), Error> {
    let [_, name, folder] = &Vec::from_iter(std::env::args())[..] else {
        return Err("this program is run by compare.py".into());
    };
    let folder = PathBuf::from(folder);
    let job = Job {
        name: name.clone(),
        options: serde_json::from_slice(&std::fs::read(folder.join("options.json"))?)?,
        folder,
    };
    #[cfg(feature = "batchwise")]
    let run = |job: &Job| {
        let wanted: Option<String> = job.option("simd")?;
        let levels = batchwise::tensor_core::simd::SimdLevel::available();
        let level = levels.into_iter().find(|level| {
            wanted
                .as_ref()
                .is_none_or(|name| *name == level.to_string())
        });
        level.ok_or("this CPU lacks that level")?.run(|| run(job))
    };
    println!("{}", run(&job)?);
    Ok(())
}

/// One job and its inputs.
pub struct Job {
    name: String,
    folder: PathBuf,
    options: Value,
}

impl Job {
    /// Which job it is.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What a program gives for a job that it does not know.
    pub fn unknown(&self) -> Outcome {
        Err(format!("there is no job {:?}", self.name).into())
    }

    /// An input that is a NumPy array, in its own order. It is allocated as in any Rust program,
    /// and so without the huge pages that NumPy asks for.
    pub fn array<T: ReadableElement, D: Dimension>(
        &self,
        name: &str,
    ) -> Result<Array<T, D>, Error> {
        Ok(read_npy(self.folder.join(name).with_extension("npy"))?)
    }

    /// Any other input. One that is not given reads as `None`.
    pub fn option<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        T::deserialize(&self.options[name]).map_err(|error| format!("{name}: {error}").into())
    }

    /// Times `work` and the freeing of its result. `answer` is not timed.
    pub fn time<R, E: Into<Error>, A: Serialize>(
        &self,
        mut work: impl FnMut() -> Result<R, E>,
        answer: impl FnOnce(R) -> A,
    ) -> Outcome {
        let mut calls = 1;
        let seconds = self.best(|| {
            let start = Instant::now();
            for _ in 0..calls {
                black_box(black_box(&mut work)().map_err(Into::into)?);
            }
            let (elapsed, timed) = (start.elapsed(), calls);
            calls *= if elapsed < SHORTEST_RUN { 2 } else { 1 };
            Ok(elapsed.as_secs_f64() / f64::from(timed))
        })?;
        Ok(json!([seconds, answer(work().map_err(Into::into)?)]))
    }

    /// Times `work` that uses up or changes its input. Neither `setup` nor the freeing of the
    /// result is timed.
    pub fn time_fresh<I, R, E: Into<Error>, A: Serialize>(
        &self,
        mut setup: impl FnMut() -> I,
        mut work: impl FnMut(I) -> Result<R, E>,
        answer: impl FnOnce(R) -> A,
    ) -> Outcome {
        let seconds = self.best(|| {
            let input = black_box(setup());
            let start = Instant::now();
            let _result = black_box(work(input).map_err(Into::into)?);
            Ok(start.elapsed().as_secs_f64())
        })?;
        Ok(json!([seconds, answer(work(setup()).map_err(Into::into)?)]))
    }

    fn best(&self, mut run: impl FnMut() -> Result<f64, Error>) -> Result<f64, Error> {
        let budget = Duration::from_secs_f64(self.option("seconds")?);
        let (start, mut best, mut runs) = (Instant::now(), f64::INFINITY, 0);
        while runs < FEWEST_RUNS || start.elapsed() < budget {
            (best, runs) = (best.min(run()?), runs + 1);
        }
        Ok(best)
    }
}
