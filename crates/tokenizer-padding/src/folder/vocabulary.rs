//! Finding the id of a special token, wherever the folder keeps it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Deserialize;

use super::files::{Settings, read_json, read_text};
use crate::Error;

#[derive(Deserialize)]
pub(super) struct AddedToken {
    #[serde(default)]
    id: u32,
    content: String,
    #[serde(default)]
    special: bool,
}

pub(super) struct Vocabulary<'a> {
    dir: &'a Path,
    added: Vec<AddedToken>,
    /// The whole vocabulary is large and seldom needed, so it is read on the first miss.
    ordinary: Option<HashMap<String, u32>>,
}

impl<'a> Vocabulary<'a> {
    /// `added` are the added tokens of `tokenizer.json`.
    pub fn new(
        dir: &'a Path,
        mut added: Vec<AddedToken>,
        tokenizer_config: &Settings,
    ) -> Result<Self, Error> {
        let by_id: Option<BTreeMap<u32, AddedToken>> =
            tokenizer_config.get("added_tokens_decoder")?;
        added.extend(
            by_id
                .into_iter()
                .flatten()
                .map(|(id, token)| AddedToken { id, ..token }),
        );
        Ok(Self {
            dir,
            added,
            ordinary: None,
        })
    }

    pub fn special_ids(&self) -> impl Iterator<Item = u32> {
        self.added
            .iter()
            .filter(|token| token.special)
            .map(|token| token.id)
    }

    pub fn id(&mut self, text: &str) -> Result<Option<u32>, Error> {
        if let Some(token) = self.added.iter().find(|token| token.content == text) {
            return Ok(Some(token.id));
        }
        if self.ordinary.is_none() {
            self.ordinary = Some(read_ordinary(self.dir)?);
        }
        Ok(self
            .ordinary
            .as_ref()
            .and_then(|ids| ids.get(text).copied()))
    }
}

fn read_ordinary(dir: &Path) -> Result<HashMap<String, u32>, Error> {
    #[derive(Deserialize)]
    struct Tokenizer {
        model: Option<Model>,
    }
    #[derive(Deserialize)]
    struct Model {
        vocab: Option<Vocab>,
    }
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Vocab {
        Ids(HashMap<String, u32>),
        /// A Unigram model's tokens and scores, in the order of their ids.
        Scored(Vec<(String, serde::de::IgnoredAny)>),
    }

    let tokenizer: Option<Tokenizer> = read_json(&dir.join("tokenizer.json"))?;
    let mut ids = match tokenizer.and_then(|tokenizer| tokenizer.model?.vocab) {
        Some(Vocab::Ids(ids)) => ids,
        Some(Vocab::Scored(tokens)) => tokens.into_iter().map(|token| token.0).zip(0..).collect(),
        None => match read_text(&dir.join("vocab.txt"))? {
            Some(text) => text
                .trim_start_matches('\u{feff}')
                .lines()
                .map(|line| line.trim_end().to_owned())
                .zip(0..)
                .collect(),
            None => read_json(&dir.join("vocab.json"))?.unwrap_or_default(),
        },
    };
    ids.extend(
        read_json::<HashMap<String, u32>>(&dir.join("added_tokens.json"))?.unwrap_or_default(),
    );
    Ok(ids)
}
