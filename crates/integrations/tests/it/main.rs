//! Runs the programs as their users would. The `run` script sets up what they need.

mod embedding;
mod files;
mod handover;
mod ranks;
mod training;

use std::process::Command;

use batchwise_integrations::Result;

/// What a program prints, or its complaint if it fails.
fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr)?.into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn largest_difference(left: &[f32], right: &[f32]) -> f32 {
    assert_eq!(left.len(), right.len());
    let differences = left
        .iter()
        .zip(right)
        .map(|(left, right)| (left - right).abs());
    // `f32::max` would pass over a NaN.
    differences
        .max_by(f32::total_cmp)
        .expect("there are values")
}
