use std::fs;
use std::path::Path;
use std::process::Command;

use batchwise::prelude::*;
use batchwise_integrations::Result;
use serde::Deserialize;

use crate::{largest_difference, output};

const EVALUATE: &str = env!("CARGO_BIN_EXE_evaluate_ranks");
const TRAIN: &str = env!("CARGO_BIN_EXE_train_ranks");

fn mpirun(ranks: usize, program: &str) -> Command {
    let mut command = Command::new("mpirun");
    command.args([
        "--allow-run-as-root",
        "--oversubscribe",
        "--bind-to",
        "none",
    ]);
    command.args(["--timeout", "120", "-n", &ranks.to_string(), program]);
    command
}

#[derive(Deserialize)]
struct Evaluation {
    rows: Vec<u64>,
    scores: [f64; 4],
    encoder: serde_json::Value,
}

/// Evaluates alone and on three ranks, and gives the rows that each rank had.
fn assert_three_ranks_equal_one(arguments: [&str; 2]) -> Result<Vec<u64>> {
    let one: Evaluation = serde_json::from_str(&output(mpirun(1, EVALUATE).args(arguments))?)?;
    let three: Evaluation = serde_json::from_str(&output(mpirun(3, EVALUATE).args(arguments))?)?;
    assert_eq!(one.rows, [three.rows.iter().sum::<u64>()]);
    assert_eq!(one.encoder, three.encoder);
    for (one, three) in one.scores.into_iter().zip(three.scores) {
        assert!((one - three).abs() < 1e-12, "{one} is not {three}");
    }
    Ok(three.rows)
}

#[test]
fn merged_metrics_and_encoders_equal_one_processs() -> Result {
    let rows = assert_three_ranks_equal_one(["3", "32"])?;
    assert_eq!(rows, [334, 333, 333]);
    Ok(())
}

#[test]
fn empty_batches_change_nothing() -> Result {
    assert_eq!(assert_three_ranks_equal_one(["750", "1"])?, [2, 1, 1]);
    Ok(())
}

#[test]
fn a_rank_with_no_rows_changes_nothing() -> Result {
    assert_eq!(assert_three_ranks_equal_one(["1500", "8"])?, [1, 1, 0]);
    Ok(())
}

#[derive(Deserialize)]
struct State {
    loader: Checkpoint,
    weights: Vec<f32>,
    visits: Vec<u32>,
}

fn train(ranks: usize, checkpoint: &Path, steps: Option<&str>) -> Result<State> {
    output(mpirun(ranks, TRAIN).arg(checkpoint).args(steps))?;
    Ok(serde_json::from_slice(&fs::read(checkpoint)?)?)
}

#[test]
fn a_run_stopped_on_three_ranks_finishes_on_two() -> Result {
    let folder = tempfile::tempdir()?;
    let alone = train(1, &folder.path().join("alone"), None)?;
    assert!(alone.weights.iter().any(|weight| weight.abs() > 0.1));

    let checkpoint = folder.path().join("stopped");
    let stopped = train(3, &checkpoint, Some("8"))?;
    assert_eq!(
        (stopped.loader.epoch(), stopped.loader.position()),
        (0, 8 * 48)
    );
    assert_eq!(stopped.visits.iter().sum::<u32>(), 8 * 48);

    let finished = train(2, &checkpoint, None)?;
    assert_eq!(finished.loader, alone.loader);
    assert_eq!(finished.visits, [2; 1000]);
    let difference = largest_difference(&finished.weights, &alone.weights);
    assert!(difference < 1e-5, "off by {difference}");
    Ok(())
}
