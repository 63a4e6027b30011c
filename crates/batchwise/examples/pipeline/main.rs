//! Tells Danish, Swedish, Bokmål and Nynorsk apart, with every Batchwise crate.
//!
//! The sentences are the test data of the lingua project's language models, which come from the
//! Leipzig Corpora Collection (Leipzig University).

mod models;

use batchwise::dataloader::dataset;
use batchwise::ndarray::{Array2, Axis};
use batchwise::prelude::*;
use batchwise::tensor_core::Table;
use indicatif::{ProgressBar, ProgressIterator};
use models::Model;

const SEED: u64 = 7;
const EPOCHS: usize = 4;

fn main() -> Result<(), BoxError> {
    // Encode: a language becomes a class, and a sentence the code points of its characters.
    let (languages, sentences) = read_sentences()?;
    let encoder = LabelEncoder::<String>::fit(&languages)?;
    let labels = encoder.transform::<usize>(&languages)?;
    let tokenize = |sentence: &&str| sentence.to_lowercase().chars().map(u32::from).collect();
    let tokens: Vec<Vec<u32>> = sentences.iter().map(tokenize).collect();
    let [train, validation, test] = Split::stratified(&labels, SEED).parts([0.6, 0.2, 0.2])?;

    // Load and pad: sentences of like length share a batch of at most 4096 tokens.
    let padding = PaddingParams::new(0);
    let budget = |rows: &[usize]| {
        let lengths: Vec<usize> = rows.iter().map(|&row| tokens[row].len()).collect();
        TokenBudget::new(&lengths, 4096)
    };
    let loader = |rows: &[usize]| -> Result<_, BoxError> {
        Ok(
            DataLoader::builder(dataset::subset((&tokens, &labels), rows))
                .batch_sampler(budget(rows)?)
                .shuffle(SEED)
                .collate_fn((padding.collator::<u32>(), DefaultCollate))
                .build()?,
        )
    };
    println!(
        "Padding is {:.1} % of the training batches. In plain batches of 32 it would be {:.1} %.\n",
        100.0 * budget(&train)?.plan()?.padding_share(),
        100.0 * budget(&train)?.plan_in_order(32)?.padding_share(),
    );

    // Train: each pass over the loader is a new epoch.
    let mut models = Model::dozen(encoder.classes().len());
    let batches = loader(&train)?;
    for _ in 0..EPOCHS {
        for batch in batches
            .iter()
            .progress_with(ProgressBar::new(batches.len() as u64))
        {
            let (padded, classes) = batch?;
            let targets = one_hot(&classes, encoder.classes().len(), 1.0, 0.0)?;
            for model in &mut models {
                model.learn(&padded, &targets);
            }
        }
    }

    // Each model's logits for some rows, and those rows' classes in the same order.
    let predict = |rows: &[usize]| -> Result<_, BoxError> {
        let mut logits = vec![Array2::zeros((0, encoder.classes().len())); models.len()];
        let mut targets = Vec::new();
        for batch in loader(rows)? {
            let (padded, classes) = batch?;
            targets.extend(classes);
            for (model, logits) in models.iter().zip(&mut logits) {
                logits.append(Axis(0), model.logits(&padded).view())?;
            }
        }
        Ok((logits, targets))
    };

    // Select an ensemble on the validation rows.
    let (logits, targets) = predict(&validation)?;
    let pool = Pool::multiclass(Logits(&logits), &targets)?;
    let ensemble = AutoSelector::new().select(&pool, Objective::LogLoss)?;

    // Score on the test rows.
    let (logits, targets) = predict(&test)?;
    let metrics = (Accuracy::new(), FScore::new(Average::Macro), LogLoss::new());
    let mut table = Table::new(["model", "weight", "accuracy", "macro F1", "log loss"]);
    let mut add_row = |name: &str, weight: f64, (accuracy, f1, loss): (f64, f64, f64)| {
        let scores = [weight, accuracy, f1, loss].map(|score| format!("{score:.3}"));
        table.push([name.to_owned()].into_iter().chain(scores));
    };
    for ((model, logits), &weight) in models.iter().zip(&logits).zip(ensemble.weights()) {
        add_row(
            &model.name(),
            weight,
            metrics.score(Logits(logits), &targets)?,
        );
    }
    let blend = ensemble.predict(&logits)?;
    add_row(
        "ensemble",
        1.0,
        metrics.score(Probabilities(&blend), &targets)?,
    );
    let report = ClassificationReport::new().class_names(encoder.classes());
    println!(
        "{table}\n\n{:.3}",
        report.score(Probabilities(&blend), &targets)?
    );
    println!("\nSentences: the lingua project, from the Leipzig Corpora Collection.");
    Ok(())
}

/// The language of each sentence, and the sentences.
fn read_sentences() -> Result<(Vec<&'static str>, Vec<&'static str>), BoxError> {
    let mut rows = Vec::new();
    for (language, folder) in [
        (
            "Bokmål",
            &lingua_bokmal_language_model::BOKMAL_TESTDATA_DIRECTORY,
        ),
        (
            "Danish",
            &lingua_danish_language_model::DANISH_TESTDATA_DIRECTORY,
        ),
        (
            "Nynorsk",
            &lingua_nynorsk_language_model::NYNORSK_TESTDATA_DIRECTORY,
        ),
        (
            "Swedish",
            &lingua_swedish_language_model::SWEDISH_TESTDATA_DIRECTORY,
        ),
    ] {
        let text = folder
            .get_file("sentences.txt")
            .and_then(|file| file.contents_utf8());
        rows.extend(
            text.ok_or("no sentences")?
                .lines()
                .map(|line| (language, line)),
        );
    }
    Ok(rows.into_iter().unzip())
}
