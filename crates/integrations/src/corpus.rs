//! Real sentences in three languages: the test data of lingua's language-model crates.

use batchwise::ndarray::{Array1, Array2, Axis};
use batchwise::prelude::*;
use lingua_danish_language_model::DANISH_TESTDATA_DIRECTORY;
use lingua_english_language_model::ENGLISH_TESTDATA_DIRECTORY;
use lingua_swedish_language_model::SWEDISH_TESTDATA_DIRECTORY;

use crate::Result;

/// The languages, in the order of their labels.
pub const LANGUAGES: [&str; 3] = ["English", "Danish", "Swedish"];
/// The columns of [`Examples::features`].
pub const FEATURES: usize = 256;

/// 1,000 sentences in each of the [`LANGUAGES`], one language after another, with their labels.
pub fn sentences() -> Vec<(&'static str, i64)> {
    let folders = [
        &ENGLISH_TESTDATA_DIRECTORY,
        &DANISH_TESTDATA_DIRECTORY,
        &SWEDISH_TESTDATA_DIRECTORY,
    ];
    let mut sentences = Vec::new();
    for (folder, label) in folders.into_iter().zip(0..) {
        let file = folder.get_file("sentences.txt");
        let text = file.and_then(|file| file.contents_utf8());
        let lines = text.expect("each crate has sentences").lines();
        sentences.extend(lines.map(|line| (line, label)));
    }
    sentences
}

/// The sentences, then paragraphs of 2 to 24 of them, which reach past an embedding model's
/// limit, and then an empty text.
pub fn texts() -> Vec<String> {
    let sentences = Vec::from_iter(sentences().into_iter().map(|(text, _)| text));
    let paragraphs = (1..=12).map(|number| sentences[number * 50..][..number * 2].join(" "));
    let texts = sentences.iter().map(|&text| text.to_owned());
    texts.chain(paragraphs).chain([String::new()]).collect()
}

/// Sentences as a classifier's input.
#[derive(Debug, Clone)]
pub struct Examples {
    /// Hashed counts of letter pairs, each row scaled to length 1.
    pub features: Array2<f32>,
    /// Each row's place in [`LANGUAGES`].
    pub labels: Array1<i64>,
}

impl Examples {
    /// The examples for these sentences.
    pub fn new(sentences: &[(&str, i64)]) -> Result<Self> {
        let pairs = sentences.iter().map(|(text, _)| letter_pairs(text));
        let counts: Csr<f32> = FeatureHasher::new(FEATURES).transform(pairs)?;
        let mut features = counts.to_dense()?;
        for mut row in features.rows_mut() {
            let length = row.dot(&row).sqrt();
            row /= length.max(1.0);
        }
        let labels = sentences.iter().map(|&(_, label)| label).collect();
        Ok(Self { features, labels })
    }

    /// Four fifths of all sentences to train on, and the rest to score.
    pub fn train_and_test() -> Result<[Self; 2]> {
        let all = Self::new(&sentences())?;
        let parts = Split::stratified(&all.labels, 7).parts([0.8, 0.2])?;
        Ok(parts.map(|rows| Self {
            features: all.features.select(Axis(0), &rows),
            labels: all.labels.select(Axis(0), &rows),
        }))
    }
}

fn letter_pairs(text: &str) -> impl Iterator<Item = &str> {
    let seconds = text.char_indices().skip(1);
    let ends = seconds.map(|(start, letter)| start + letter.len_utf8());
    let spans = text.char_indices().zip(ends);
    spans.map(|((start, _), end)| &text[start..end])
}
