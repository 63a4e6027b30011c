//! The crate's tests. `laws` is the harness, and `every_metric` puts each metric through it.

mod bad_input;
mod bootstrap;
mod every_metric;
mod hard_cases;
mod large;
mod late_options;
mod laws;
mod output;
mod reference;
mod saved;
mod shapes;
mod subject;

#[track_caller]
fn close(actual: f64, expected: f64) {
    assert!(
        (actual - expected).abs() <= 1e-7 * expected.abs().max(1.0),
        "{actual} is not {expected}"
    );
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, batchwise_metrics::Error>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(
        message.contains(words),
        "{message:?} does not say {words:?}"
    );
}

type Outcome = Result<(), batchwise_metrics::BoxError>;
