//! The encoders, as their users see them.

mod collating;
mod fitted;
mod hashing;
mod indices;
mod large;
mod saving;
mod scikit_learn;
mod targets;

type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

fn message<T: std::fmt::Debug>(result: Result<T, impl std::fmt::Display>) -> String {
    result.unwrap_err().to_string()
}

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .unwrap()
        .install(work)
}
