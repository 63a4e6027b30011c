use std::fs;
use std::path::PathBuf;
use std::process::Command;

use batchwise::prelude::*;
use batchwise_integrations::embedding::{Batching, Embedder};
use batchwise_integrations::{Result, corpus};

use crate::{largest_difference, output};

/// For each text, the sums of sentence-transformers' 384 components in 8 runs of 48.
const REFERENCE: &[u8] = include_bytes!("../reference/sums.f32");
const SUMS: usize = 8;
const TOLERANCE: f32 = 1e-4;

fn model() -> Result<PathBuf> {
    let folder = std::env::var_os("MINILM_FOLDER");
    Ok(folder
        .ok_or("MINILM_FOLDER is not set: use the `run` script")?
        .into())
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(f32::from_le_bytes)
        .collect()
}

fn sums(embeddings: &[f32]) -> Vec<f32> {
    embeddings
        .chunks(384 / SUMS)
        .map(|run| run.iter().sum())
        .collect()
}

#[test]
fn every_embedding_matches_sentence_transformers() -> Result {
    let folder = tempfile::tempdir()?;
    let [texts, embeddings] = ["texts", "embeddings"].map(|name| folder.path().join(name));
    output(Command::new(env!("CARGO_BIN_EXE_corpus")).arg(&texts))?;
    let report =
        output(Command::new(env!("CARGO_BIN_EXE_embed")).args([&model()?, &texts, &embeddings]))?;
    assert!(
        report.starts_with("3013 texts") && !report.contains(" 0 tokens cut"),
        "{report}"
    );

    let ours = sums(&floats(&fs::read(embeddings)?));
    let difference = largest_difference(&ours, &floats(REFERENCE));
    assert!(difference < TOLERANCE, "off by {difference}");
    Ok(())
}

#[test]
fn rows_from_tokenizers_0_23_give_the_same_embeddings_in_arrival_order() -> Result {
    let mut tokenizer = tokenizers_0_23::Tokenizer::from_file(model()?.join("tokenizer.json"))?;
    tokenizer.with_padding(None).with_truncation(None)?;
    let texts = corpus::texts();
    let texts = Vec::from_iter(texts.iter().map(String::as_str));
    let encodings = tokenizer.encode_batch(texts.clone(), false)?;
    let rows = Vec::from_iter(encodings.iter().map(|encoding| encoding.get_ids()));

    let mut embedder = Embedder::open(&model()?)?;
    let newer = embedder.tokenize(&texts)?;
    assert!(
        newer
            .iter()
            .map(|encoding| encoding.ids())
            .eq(rows.iter().copied())
    );

    // The last sentences, the paragraphs and the empty text.
    let first = rows.len() - 32;
    let embedded = embedder.embed(&rows[first..], Batching::InOrder(8))?;
    let ours = sums(&into_vec_and_shape(embedded.embeddings).0);
    let difference = largest_difference(&ours, &floats(REFERENCE)[first * SUMS..]);
    assert!(difference < TOLERANCE, "off by {difference}");
    Ok(())
}

#[test]
fn rows_from_a_tokenizer_at_its_defaults_are_refused() -> Result {
    let tokenizer = tokenizers::from_file(model()?.join("tokenizer.json"))?;
    let encodings = tokenizer
        .encode(vec!["one", "and two"], &Default::default())
        .wait()?;
    let rows = encodings.iter().map(|encoding| encoding.ids());
    let error = InputFormat::from_dir(model()?)?
        .batch::<i64>(rows)
        .unwrap_err();
    assert!(error.to_string().contains("special tokens"), "{error}");
    Ok(())
}
