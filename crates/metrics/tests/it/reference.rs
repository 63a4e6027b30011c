//! What `tests/reference/generate.py` wrote.

use std::collections::HashMap;
use std::sync::LazyLock;

use batchwise_metrics::Kind;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Reference {
    pub weights: Vec<f64>,
    pub inputs: HashMap<String, Input>,
    pub answers: HashMap<String, Answer>,
    pub corpora: Vec<Corpus>,
}

#[derive(Deserialize)]
pub struct Input {
    pub kind: Kind,
    pub predictions: Tensor,
    pub targets: Tensor,
}

#[derive(Deserialize)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

#[derive(Deserialize)]
pub struct Answer {
    pub plain: Vec<f64>,
    pub weighted: Option<Vec<f64>>,
}

#[derive(Deserialize)]
pub struct Corpus {
    pub hypotheses: Vec<String>,
    pub references: Vec<Vec<String>>,
    pub scores: HashMap<String, f64>,
}

pub static REFERENCE: LazyLock<Reference> =
    LazyLock::new(|| serde_json::from_str(include_str!("../reference/answers.json")).unwrap());
