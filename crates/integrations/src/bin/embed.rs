//! Embeds each line of a file, and writes the embeddings as little-endian `f32`s.

use std::fs;
use std::time::Instant;

use batchwise_integrations::embedding::{Batching, Embedder};
use batchwise_integrations::{Result, arguments};

const USAGE: &str = "usage: embed MODEL_FOLDER TEXTS OUTPUT [--budget TOKENS | --in-order ROWS]";

fn main() -> Result {
    let [folder, input, output, options @ ..] = &arguments()[..] else {
        return Err(USAGE.into());
    };
    let batching = match options {
        [] => Batching::default(),
        [name, tokens] if name == "--budget" => Batching::Budget(tokens.parse()?),
        [name, rows] if name == "--in-order" => Batching::InOrder(rows.parse()?),
        _ => return Err(USAGE.into()),
    };
    let mut embedder = Embedder::open(folder.as_ref())?;
    let input = fs::read_to_string(input)?;
    let texts = Vec::from_iter(input.lines());

    let start = Instant::now();
    let encodings = embedder.tokenize(&texts)?;
    let rows = Vec::from_iter(encodings.iter().map(|encoding| encoding.ids()));
    let embedded = embedder.embed(&rows, batching)?;
    println!(
        "{} texts in {:.2?}: {} padded tokens, {:.1} % padding, {} tokens cut",
        texts.len(),
        start.elapsed(),
        embedded.plan.padded_tokens(),
        100.0 * embedded.plan.padding_share(),
        embedded.cut_tokens,
    );

    let bytes = embedded.embeddings.into_iter().flat_map(f32::to_le_bytes);
    Ok(fs::write(output, Vec::from_iter(bytes))?)
}
