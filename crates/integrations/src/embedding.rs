//! Sentence embeddings from all-MiniLM-L6-v2, with tokenizers and ort.

use std::path::Path;

use batchwise::ndarray::Array2;
use batchwise::prelude::*;
use ort::session::Session;
use ort::value::TensorRef;
use tokenizers::{EncodeOptions, Encoding, Override, Tokenizer};

use crate::Result;

/// The limit that sentence-transformers uses. The ONNX folder says 512.
const MAX_LENGTH: usize = 256;

/// Which texts share a batch.
#[derive(Debug, Clone, Copy)]
pub enum Batching {
    /// Texts of similar length, up to this many padded tokens.
    Budget(usize),
    /// This many texts, in the order they arrive.
    InOrder(usize),
}

impl Default for Batching {
    fn default() -> Self {
        Self::Budget(1024)
    }
}

/// One embedding a text, in input order, and what it took to make them.
#[derive(Debug)]
pub struct Embedded {
    /// `[texts, 384]`, each row of length 1.
    pub embeddings: Array2<f32>,
    /// The batches that the model ran.
    pub plan: BatchPlan,
    /// The tokens past the model's limit.
    pub cut_tokens: usize,
}

/// The model, its tokenizer and its input format.
pub struct Embedder {
    tokenizer: Tokenizer,
    format: InputFormat,
    session: Session,
}

impl Embedder {
    /// Opens a download of Xenova/all-MiniLM-L6-v2. `ORT_DYLIB_PATH` names ONNX Runtime's library.
    /// A process can have one of these, since it makes ort's environment.
    pub fn open(folder: &Path) -> Result<Self> {
        let environment = ort::init().with_telemetry(false).build()?;
        Ok(Self {
            tokenizer: tokenizers::from_file(folder.join("tokenizer.json"))?,
            format: InputFormat::from_dir(folder)?
                .max_length(MAX_LENGTH)
                .truncate(),
            session: Session::builder(&environment)?
                .commit_from_file(folder.join("onnx/model.onnx"))?,
        })
    }

    /// Each text's tokens, whole, with no special tokens and no padding.
    pub fn tokenize(&self, texts: &[&str]) -> Result<Vec<Encoding>> {
        let options = EncodeOptions::no_specials()
            .with_padding(Override::Off)
            .with_truncation(Override::Off);
        self.tokenizer.encode(texts, &options).wait()
    }

    /// Embeds rows of ids from any tokenizer.
    pub fn embed(&mut self, rows: &[&[u32]], batching: Batching) -> Result<Embedded> {
        let plan = match batching {
            Batching::Budget(tokens) => self.format.token_budget(rows, tokens)?.plan()?,
            Batching::InOrder(size) => {
                let unlimited = self.format.token_budget(rows, usize::MAX)?;
                unlimited.plan_in_order(size)?
            }
        };
        let (mut pooled, mut cut_tokens) = (Vec::new(), 0);
        for batch_rows in plan.select(rows)? {
            let batch = self.format.batch::<i64>(batch_rows)?;
            let outputs = self.session.run(ort::inputs![
                "input_ids" => TensorRef::from_array_view(batch.ids())?,
                "attention_mask" => TensorRef::from_array_view(batch.attention_mask())?,
                "token_type_ids" => TensorRef::from_array_view(batch.type_ids())?,
            ])?;
            let hidden = outputs["last_hidden_state"].try_extract_array::<f32>()?;
            pooled.push(
                Pooling::mean()
                    .normalize()
                    .pool(hidden, batch.attention_mask())?,
            );
            cut_tokens += batch.cut_tokens();
        }
        Ok(Embedded {
            embeddings: plan.restore_arrays(pooled)?,
            plan,
            cut_tokens,
        })
    }
}
