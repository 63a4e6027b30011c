//! The `post_processor` block of `tokenizer.json`.

use std::collections::HashMap;

use serde::Deserialize;

use crate::Template;
use crate::format::template::{Part, Slot, is_complete};

#[derive(Deserialize)]
#[serde(tag = "type")]
pub(super) enum PostProcessor {
    TemplateProcessing {
        single: Vec<Word>,
        #[serde(default)]
        pair: Vec<Word>,
        #[serde(default)]
        special_tokens: HashMap<String, SpecialToken>,
    },
    BertProcessing {
        cls: (String, u32),
        sep: (String, u32),
    },
    RobertaProcessing {
        cls: (String, u32),
        sep: (String, u32),
    },
    ByteLevel,
    Sequence {
        processors: Vec<PostProcessor>,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub(super) enum Word {
    Sequence {
        id: SequenceId,
        #[serde(default)]
        type_id: u32,
    },
    SpecialToken {
        id: String,
        #[serde(default)]
        type_id: u32,
    },
}

#[derive(Deserialize)]
pub(super) enum SequenceId {
    A,
    B,
}

/// A name in a template may stand for several ids.
#[derive(Deserialize)]
pub(super) struct SpecialToken {
    ids: Vec<u32>,
}

impl PostProcessor {
    /// What this does to ids, or `None` if no template says the same.
    pub fn template(&self) -> Option<Template> {
        match self {
            Self::TemplateProcessing {
                single,
                pair,
                special_tokens,
            } => Some(Template {
                single: slots(single, special_tokens, false)?,
                pair: slots(pair, special_tokens, true),
            }),
            Self::BertProcessing { cls, sep } => Some(Template::bert(cls.1, sep.1)),
            Self::RobertaProcessing { cls, sep } => Some(Template::roberta(cls.1, sep.1)),
            Self::ByteLevel => Some(Template::none()),
            Self::Sequence { processors } => {
                let mut steps = processors
                    .iter()
                    .filter(|step| !matches!(step, Self::ByteLevel));
                match (steps.next(), steps.next()) {
                    (None, _) => Some(Template::none()),
                    (Some(step), None) => step.template(),
                    _ => None,
                }
            }
            Self::Unknown => None,
        }
    }
}

fn slots(
    words: &[Word],
    special_tokens: &HashMap<String, SpecialToken>,
    is_pair: bool,
) -> Option<Vec<Slot>> {
    let mut slots = Vec::new();
    for word in words {
        match word {
            Word::Sequence {
                id: SequenceId::A,
                type_id,
            } => slots.push((Part::First, *type_id)),
            Word::Sequence {
                id: SequenceId::B,
                type_id,
            } => slots.push((Part::Second, *type_id)),
            Word::SpecialToken { id, type_id } => {
                slots.extend(
                    special_tokens
                        .get(id)?
                        .ids
                        .iter()
                        .map(|&id| (Part::Special(id), *type_id)),
                );
            }
        }
    }
    is_complete(&slots, is_pair).then_some(slots)
}
