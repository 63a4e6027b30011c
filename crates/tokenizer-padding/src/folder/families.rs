//! What transformers keeps in code and not in a model's files. The manual has the same tables.

use crate::PaddingDirection;

/// The habits of a tokenizer class.
pub(super) struct Family {
    /// Classes, without `Tokenizer` or `TokenizerFast`.
    classes: &'static [&'static str],
    /// The model types that use such a class when the folder names none.
    model_types: &'static [&'static str],
    pub direction: PaddingDirection,
    pub pad_type_id: u32,
    pub specials: Specials,
}

/// The special tokens that a class has when the folder does not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Specials {
    Bert,
    Roberta,
    T5,
    /// None are added.
    Bare,
    Unknown,
}

impl Specials {
    /// The usual text of a token such as `pad_token`.
    pub fn token(self, key: &str) -> Option<&'static str> {
        Some(match (self, key) {
            (Self::Bert, "cls_token") => "[CLS]",
            (Self::Bert, "sep_token") => "[SEP]",
            (Self::Bert, "pad_token") => "[PAD]",
            (Self::Bert, "mask_token") => "[MASK]",
            (Self::Bert, "unk_token") => "[UNK]",
            (Self::Roberta, "cls_token") => "<s>",
            (Self::Roberta, "sep_token") | (Self::T5, "eos_token") => "</s>",
            (Self::Roberta | Self::T5, "pad_token") => "<pad>",
            (Self::Roberta, "mask_token") => "<mask>",
            (Self::Roberta | Self::T5, "unk_token") => "<unk>",
            _ => return None,
        })
    }
}

const OTHER: Family = Family {
    classes: &[],
    model_types: &[],
    direction: PaddingDirection::Right,
    pad_type_id: 0,
    specials: Specials::Unknown,
};

const FAMILIES: &[Family] = &[
    Family {
        classes: &[
            "Bert",
            "DistilBert",
            "Electra",
            "MobileBert",
            "ConvBert",
            "SqueezeBert",
        ],
        model_types: &[
            "bert",
            "distilbert",
            "electra",
            "mobilebert",
            "convbert",
            "squeezebert",
            "ernie",
            "megatron-bert",
            "nomic_bert",
        ],
        specials: Specials::Bert,
        ..OTHER
    },
    Family {
        classes: &["Roberta", "XLMRoberta", "Bart", "Longformer", "MPNet"],
        model_types: &[
            "roberta",
            "xlm-roberta",
            "bart",
            "longformer",
            "mpnet",
            "data2vec-text",
            "ibert",
            "roberta-prelayernorm",
        ],
        specials: Specials::Roberta,
        ..OTHER
    },
    Family {
        classes: &["T5"],
        model_types: &["t5", "mt5"],
        specials: Specials::T5,
        ..OTHER
    },
    Family {
        classes: &["GPT2", "Qwen2"],
        model_types: &["gpt2", "gpt_neo", "gptj", "qwen2", "qwen3"],
        specials: Specials::Bare,
        ..OTHER
    },
    Family {
        classes: &["Llama", "CodeLlama", "Gemma", "Cohere"],
        model_types: &[
            "llama",
            "code_llama",
            "gemma",
            "gemma2",
            "gemma3",
            "gemma3_text",
            "gemma3n",
            "recurrent_gemma",
            "cohere",
            "cohere2",
        ],
        direction: PaddingDirection::Left,
        ..OTHER
    },
    Family {
        classes: &["XLNet"],
        model_types: &["xlnet"],
        direction: PaddingDirection::Left,
        pad_type_id: 3,
        ..OTHER
    },
];

/// Model types whose folders often name Llama's class, which transformers sets aside.
const NOT_LLAMA: &[&str] = &[
    "mistral",
    "mistral3",
    "ministral",
    "mixtral",
    "phi3",
    "phi3_v",
    "phimoe",
    "qwen2",
    "jamba",
    "llava",
    "llava_next",
    "nemotron",
    "olmo2",
    "stablelm",
];

impl Family {
    /// A class that the folder names wins: many `llama` models have another family's tokenizer.
    pub fn of(class: Option<&str>, model_type: &str) -> &'static Self {
        let class = class.map(|class| class.trim_end_matches("Fast").trim_end_matches("Tokenizer"));
        let class = class.filter(|&class| class != "Llama" || !NOT_LLAMA.contains(&model_type));
        let found = FAMILIES.iter().find(|family| match class {
            Some(class) => family.classes.contains(&class),
            None => family.model_types.contains(&model_type),
        });
        found.unwrap_or(&OTHER)
    }
}

/// The position of a model's first token, and how many of `max_position_embeddings` that wastes.
pub(super) fn first_position(model_type: &str, pad_token_id: Option<u32>) -> (usize, usize) {
    let after_padding = (pad_token_id.unwrap_or(1) as usize).saturating_add(1);
    match model_type {
        "roberta"
        | "roberta-prelayernorm"
        | "xlm-roberta"
        | "xlm-roberta-xl"
        | "camembert"
        | "data2vec-text"
        | "esm"
        | "ibert"
        | "layoutlmv3"
        | "lilt"
        | "longformer"
        | "luke"
        | "markuplm"
        | "xmod" => (after_padding, after_padding),
        "mpnet" => (2, 2),
        "mra" | "nystromformer" | "yoso" => (2, 0),
        _ => (0, 0),
    }
}
