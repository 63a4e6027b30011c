//! Reading an [`InputFormat`] from a Hugging Face model folder.

mod families;
mod files;
mod post_processor;
mod vocabulary;

use std::path::Path;

use serde::Deserialize;

use families::{Family, Specials, first_position};
use files::{Settings, read_json, unreadable};
use post_processor::PostProcessor;
use vocabulary::{AddedToken, Vocabulary};

use crate::format::ModelTokens;
use crate::format::template::Part;
use crate::{
    Error, InputFormat, MAX_LENGTH, PaddingDirection, PaddingParams, Template, TruncationDirection,
};

/// What `config.json` calls the number of positions.
const POSITION_KEYS: &[&str] = &[
    "max_position_embeddings",
    "n_positions",
    "max_seq_len",
    "seq_length",
    "n_ctx",
];

/// The parts of `tokenizer.json` that shape a batch.
#[derive(Default, Deserialize)]
struct TokenizerFile {
    added_tokens: Option<Vec<AddedToken>>,
    padding: Option<PaddingParams>,
    truncation: Option<TruncationBlock>,
    post_processor: Option<PostProcessor>,
}

/// The length is a float, since "no limit" is saved as a number beyond any integer type.
#[derive(Deserialize)]
struct TruncationBlock {
    max_length: f64,
    #[serde(default)]
    direction: TruncationDirection,
}

impl InputFormat {
    /// Reads a Hugging Face model folder: the special-token template, the pad id, the padding and
    /// truncation sides, the first position and the length limit.
    ///
    /// The limit comes from `sentence_bert_config.json`, else `tokenizer_config.json`, else
    /// `tokenizer.json`, else `config.json`. Batches are as long as their longest row, whatever
    /// fixed length the files have. A setting that the folder lacks is an [`Error::Missing`] when
    /// a batch is made, unless you have set it by then.
    ///
    /// ```no_run
    /// use batchwise_tokenizer_padding::prelude::*;
    ///
    /// let format = InputFormat::from_dir("models/all-MiniLM-L6-v2")?.truncate();
    /// let batch = format.batch::<i64>(&[vec![7592u32, 2088]])?;
    /// # Ok::<(), batchwise_tokenizer_padding::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Folder`] if `dir` is not a model folder, or a file in it is malformed.
    pub fn from_dir(dir: impl AsRef<Path>) -> Result<Self, Error> {
        Folder::read(dir.as_ref())?.into_format()
    }
}

struct Folder<'a> {
    config: Settings,
    tokenizer_config: Settings,
    special_tokens_map: Settings,
    sentence_config: Settings,
    tokenizer: Option<TokenizerFile>,
    vocabulary: Vocabulary<'a>,
    model_type: String,
    family: &'static Family,
}

impl<'a> Folder<'a> {
    fn read(dir: &'a Path) -> Result<Self, Error> {
        if !dir.is_dir() {
            return Err(unreadable(
                dir,
                "it is not a folder: download the model, and pass the folder that holds its files",
            ));
        }
        let settings = |name| Settings::read(dir.join(name));
        let (config, tokenizer_config) =
            (settings("config.json")?, settings("tokenizer_config.json")?);
        let mut tokenizer: Option<TokenizerFile> = read_json(&dir.join("tokenizer.json"))?;
        if !config.exists && !tokenizer_config.exists && tokenizer.is_none() {
            return Err(unreadable(
                dir,
                "it has no tokenizer.json, tokenizer_config.json or config.json",
            ));
        }
        let added = tokenizer.as_mut().and_then(|file| file.added_tokens.take());
        let model_type: String = config.get("model_type")?.unwrap_or_default();
        let class: Option<String> = tokenizer_config
            .get("tokenizer_class")?
            .or(config.get("tokenizer_class")?);
        Ok(Self {
            vocabulary: Vocabulary::new(dir, added.unwrap_or_default(), &tokenizer_config)?,
            family: Family::of(class.as_deref(), &model_type),
            special_tokens_map: settings("special_tokens_map.json")?,
            sentence_config: settings("sentence_bert_config.json")?,
            config,
            tokenizer_config,
            tokenizer,
            model_type,
        })
    }

    fn into_format(mut self) -> Result<InputFormat, Error> {
        let template = self.template()?;
        let TokenizerFile {
            padding,
            truncation,
            ..
        } = self.tokenizer.take().unwrap_or_default();
        let (first_position, unused_positions) =
            first_position(&self.model_type, self.config.id("pad_token_id")?);

        let file_limit = truncation.as_ref().map(|block| block.max_length as usize);
        let positions = self.config.length(POSITION_KEYS)?;
        let max_length = (self.sentence_config.length(&["max_seq_length"])?)
            .or(self
                .tokenizer_config
                .length(&["model_max_length", "max_len"])?)
            .or(file_limit.filter(|limit| (1..=MAX_LENGTH).contains(limit)))
            .or(positions.map(|positions| positions.saturating_sub(unused_positions)));

        let pad_id = (self.named_token("pad_token")?)
            .or(padding.as_ref().map(|block| block.pad_id))
            .map_or_else(|| self.token("pad_token"), |id| Ok(Some(id)))?;
        let direction: PaddingDirection = (self.tokenizer_config.get("padding_side")?)
            .or(padding.as_ref().map(|block| block.direction))
            .unwrap_or(self.family.direction);
        let mut params = PaddingParams::new(pad_id.unwrap_or(0))
            .direction(direction)
            .pad_type_id(
                padding
                    .as_ref()
                    .map_or(self.family.pad_type_id, |block| block.pad_type_id),
            );
        let text = self
            .text("pad_token")?
            .or(padding.as_ref().map(|block| &*block.pad_token));
        if let Some(text) = text.or(self.family.specials.token("pad_token")) {
            params = params.pad_token(text);
        }

        let cut_side = self
            .tokenizer_config
            .get("truncation_side")?
            .or(truncation.map(|block| block.direction));
        let mut format = InputFormat::new(params)
            .first_position(first_position)
            .truncation_direction(cut_side.unwrap_or_default());
        (format.has_pad_id, format.template, format.max_length) =
            (pad_id.is_some(), template, max_length);
        format.tokens = ModelTokens {
            decoder_start_id: self.config.id("decoder_start_token_id")?,
            mask_id: self.token("mask_token")?,
            vocab_size: self.config.id("vocab_size")?,
            special_ids: self
                .token("unk_token")?
                .into_iter()
                .chain(self.vocabulary.special_ids())
                .collect(),
        };
        Ok(format)
    }

    /// `None` if the folder does not say.
    fn template(&mut self) -> Result<Option<Template>, Error> {
        if let Some(processor) = self
            .tokenizer
            .as_ref()
            .and_then(|file| file.post_processor.as_ref())
        {
            return Ok(processor.template());
        }
        let flag = |key| self.tokenizer_config.get::<bool>(key);
        let flags = (
            flag("add_bos_token")?,
            flag("add_eos_token")?.unwrap_or(false),
        );
        Ok(match (self.family.specials, flags) {
            (specials @ (Specials::Bert | Specials::Roberta), _) => {
                let make = if specials == Specials::Bert {
                    Template::bert
                } else {
                    Template::roberta
                };
                self.token("cls_token")?
                    .zip(self.token("sep_token")?)
                    .map(|(cls, sep)| make(cls, sep))
            }
            (Specials::T5, _) => self.token("eos_token")?.map(|end| {
                let end = (Part::Special(end), 0);
                Template::extended(vec![(Part::First, 0), end], &[(Part::Second, 0), end])
            }),
            // Beside a tokenizer.json, transformers pays no heed to the flags.
            _ if self.tokenizer.is_some() => Some(Template::none()),
            (Specials::Unknown, (None, _)) => None,
            (_, (add_start, add_end)) => {
                let mut added = |add, key| {
                    if add {
                        Ok(self.token(key)?.map(Some))
                    } else {
                        Ok::<_, Error>(Some(None))
                    }
                };
                let (start, end) = (
                    added(add_start == Some(true), "bos_token")?,
                    added(add_end, "eos_token")?,
                );
                start
                    .zip(end)
                    .map(|(start, end)| Template::around(start, end))
            }
        })
    }

    /// The text that the folder gives a token such as `pad_token`.
    fn text(&self, key: &str) -> Result<Option<&str>, Error> {
        let (current, older) = (
            self.tokenizer_config.token(key)?,
            self.special_tokens_map.token(key)?,
        );
        // The older file wins in folders from before `added_tokens_decoder`, as in transformers.
        Ok(if self.tokenizer_config.has("added_tokens_decoder") {
            current.or(older)
        } else {
            older.or(current)
        })
    }

    /// The id of a token that the tokenizer's files name.
    fn named_token(&mut self, key: &str) -> Result<Option<u32>, Error> {
        match self.text(key)?.map(str::to_owned) {
            Some(text) => self.vocabulary.id(&text),
            None => Ok(None),
        }
    }

    /// As [`Self::named_token`], else the family's usual token, else the id in `config.json`.
    fn token(&mut self, key: &str) -> Result<Option<u32>, Error> {
        let mut id = self.named_token(key)?;
        if let (None, Some(text)) = (id, self.family.specials.token(key)) {
            id = self.vocabulary.id(text)?;
        }
        id.map_or_else(|| self.config.id(&format!("{key}_id")), |id| Ok(Some(id)))
    }
}
