use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use batchwise_integrations::Result;
use serde::Deserialize;

use crate::output;

#[derive(Debug, Deserialize)]
struct Scores {
    accuracy: f64,
    f1: f64,
    log_loss: f64,
}

/// Guessing would score a third, with a log loss of 1.1.
fn assert_learned(log: &str) -> Result {
    let scores: Scores = serde_json::from_str(log.lines().last().ok_or("no output")?)?;
    assert!(
        scores.accuracy > 0.9 && scores.f1 > 0.9 && scores.log_loss < 0.3,
        "{scores:?}"
    );
    Ok(())
}

#[test]
fn burn_learns_the_languages() -> Result {
    assert_learned(&output(&mut Command::new(env!(
        "CARGO_BIN_EXE_train_burn"
    )))?)
}

#[test]
fn candle_learns_the_languages_and_a_killed_run_resumes_with_the_same_losses() -> Result {
    let folder = tempfile::tempdir()?;
    let train = |checkpoint| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_train_candle"));
        command.arg(folder.path().join(checkpoint));
        command
    };
    let unbroken = output(&mut train("unbroken"))?;
    assert_learned(&unbroken)?;

    // An epoch has 75 steps, so this is inside the second of twelve.
    let mut child = train("killed").stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(child.stdout.take().ok_or("no pipe")?).lines();
    for expected in unbroken
        .lines()
        .take_while(|line| !line.starts_with("step 96:"))
    {
        assert_eq!(lines.next().transpose()?.as_deref(), Some(expected));
    }
    child.kill()?;
    assert_eq!(child.wait()?.code(), None, "the run ended before the kill");

    // Losses are printed with every digit, so equal lines are equal bits.
    let resumed = output(&mut train("killed"))?;
    let skipped = unbroken
        .strip_suffix(&resumed)
        .ok_or("the resumed run differs")?;
    assert!(
        skipped.contains("step 90:") && resumed.contains("step 900:"),
        "{resumed}"
    );
    Ok(())
}
