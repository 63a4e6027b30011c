# /// script
# requires-python = ">=3.11"
# dependencies = ["transformers==5.27.1", "tokenizers==0.23.3", "torch==2.16.0"]
# ///
"""Writes the small model folders in `folders/`, and the reference tools' answers."""

import json
import random
import shutil
from pathlib import Path
from typing import Any

import torch
import transformers
from folder_cases import WORDS, folder_cases, positions
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers.models.bart.modeling_bart import shift_tokens_right
from transformers.models.roberta.modeling_roberta import RobertaEmbeddings

HERE = Path(__file__).parent
FOLDERS = HERE / "folders"
BERT = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ROBERTA = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
GENERIC = {"tokenizer_class": "PreTrainedTokenizerFast"}


def vocabulary(specials: list[str]) -> dict[str, int]:
    return {token: index for index, token in enumerate([*specials, *WORDS, "Ġ", "▁"])}


def make_tokenizer(
    kind: str, specials: list[str], processor: Any, added: bool = True
) -> Any:
    vocab = vocabulary(specials)
    model = {
        "words": lambda: models.WordPiece(vocab, unk_token=specials[1]),
        "bytes": lambda: models.BPE(vocab, []),
        "unigram": lambda: models.Unigram([(token, -1.0) for token in vocab], 2),
    }[kind]()
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    if added:
        tokenizer.add_special_tokens(specials)
    if processor:
        tokenizer.post_processor = processor
    return tokenizer


def template(single: str, pair: str, specials: list[str]) -> Any:
    used = [(token, index) for index, token in enumerate(specials) if token in pair]
    return processors.TemplateProcessing(single=single, pair=pair, special_tokens=used)


def write_folder(name: str, **files: Any) -> None:
    (FOLDERS / name).mkdir(parents=True)
    for stem, content in files.items():
        if isinstance(content, Tokenizer):
            content = json.loads(content.to_str())
        if "special_tokens" in (content.get("post_processor") or {}):
            block = content["post_processor"]
            block["special_tokens"] = dict(sorted(block["special_tokens"].items()))
        text = json.dumps(content, ensure_ascii=False)
        (FOLDERS / name / f"{stem}.json").write_text(text + "\n", encoding="utf-8")


def write_folders() -> None:
    shutil.rmtree(FOLDERS, ignore_errors=True)
    bert_template = template("[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", BERT)
    bert = {
        "model_type": "bert",
        "pad_token_id": 0,
        "max_position_embeddings": 20,
        "vocab_size": 17,
    }
    limit = {"model_max_length": 16}
    write_folder(
        "bert",
        config=bert,
        tokenizer_config=limit,
        tokenizer=make_tokenizer("words", BERT, bert_template),
    )

    write_folder("vocab-txt", config=bert, tokenizer_config={"max_len": 15})
    (FOLDERS / "vocab-txt/vocab.txt").write_text(
        "\n".join(vocabulary(BERT[::-1])) + "\n", encoding="utf-8"
    )

    fixed = make_tokenizer(
        "words", BERT, processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    )
    fixed.enable_padding(length=10)
    fixed.enable_truncation(10)
    write_folder(
        "sentence",
        config=bert,
        tokenizer_config=limit,
        tokenizer=fixed,
        sentence_bert_config={"max_seq_length": 13},
    )

    write_folder(
        "roberta",
        config={
            "model_type": "roberta",
            "pad_token_id": 1,
            "max_position_embeddings": 18,
        },
        tokenizer=make_tokenizer(
            "bytes", ROBERTA, processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
        ),
    )
    write_folder(
        "gpt2",
        config={
            "model_type": "gpt2",
            "n_positions": 12,
            "bos_token_id": 0,
            "eos_token_id": 0,
        },
        tokenizer_config={"model_max_length": int(1e30)},
        tokenizer=make_tokenizer("bytes", ["<|endoftext|>"], processors.ByteLevel()),
    )
    t5 = ["<pad>", "</s>", "<unk>"]
    write_folder(
        "t5",
        config={"model_type": "t5", "pad_token_id": 0, "decoder_start_token_id": 0},
        tokenizer_config={**limit, "extra_ids": 0},
        tokenizer=make_tokenizer(
            "unigram", t5, template("$A </s>", "$A </s> $B </s>", t5)
        ),
    )

    llama = ["<unk>", "<s>", "</s>"]
    start = template("<s> $A", "<s> $A <s>:1 $B:1", llama)
    for name, tokenizer_class, processor in [
        ("llama", {"tokenizer_class": "LlamaTokenizer"}, start),
        ("mistral", {"tokenizer_class": "LlamaTokenizer"}, start),
        (
            "llama-generic",
            GENERIC,
            processors.Sequence([processors.ByteLevel(), start]),
        ),
    ]:
        write_folder(
            name,
            config={
                "model_type": name.removesuffix("-generic"),
                "max_position_embeddings": 14,
                "eos_token_id": [2, 1],
            },
            tokenizer_config={
                **tokenizer_class,
                "eos_token": "</s>",
                "pad_token": {"__type": "AddedToken", "content": "</s>"},
            },
            tokenizer=make_tokenizer("bytes", llama, processor),
        )

    # The pad token is in no list of added tokens, and config.json has another id for it.
    odd = ["«début»", "«fin»", "«?»", "«vide»"]
    sided = make_tokenizer(
        "unigram",
        odd,
        template("$A «fin» «début»:2", "$B:1 «fin» $A «début»:2", odd),
        added=False,
    )
    sided.enable_truncation(99, direction="left")
    write_folder(
        "unusual",
        config=bert,
        tokenizer_config={**GENERIC, **limit, "padding_side": "left"},
        special_tokens_map={"pad_token": {"content": "«vide»"}},
        tokenizer=sided,
    )


def collator_cases(side: str) -> dict[str, Any]:
    rng = random.Random(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        FOLDERS / "bert", padding_side=side
    )
    rows = [rng.choices(range(5, 15), k=length) for length in (3, 7, 1, 5)]
    tags = [rng.choices(range(4), k=len(row)) for row in rows]
    targets = [rng.choices(range(5, 15), k=length) for length in (2, 1, 6, 4)]

    def collate(collator: Any, labels: list[list[int]] | None = None) -> dict[str, Any]:
        features: list[dict[str, Any]] = [{"input_ids": row} for row in rows]
        for feature, row in zip(features, labels or [], strict=False):
            feature["labels"] = row
        return {
            key: value.tolist() if torch.is_tensor(value) else value
            for key, value in collator(features).items()
        }

    seq2seq = collate(
        transformers.DataCollatorForSeq2Seq(tokenizer, pad_to_multiple_of=4), targets
    )
    questions = [
        {"input_ids": rows[:2], "label": 0},
        {"input_ids": rows[2:], "label": 1},
    ]
    choices = transformers.DataCollatorForMultipleChoice(
        tokenizer, pad_to_multiple_of=4
    )(questions)
    return {
        "rows": rows,
        "tags": tags,
        "targets": targets,
        "causal": collate(
            transformers.DataCollatorForLanguageModeling(
                tokenizer, mlm=False, pad_to_multiple_of=4
            )
        ),
        "tagged": collate(
            transformers.DataCollatorForTokenClassification(
                tokenizer, pad_to_multiple_of=4
            ),
            tags,
        ),
        "seq2seq": seq2seq,
        "decoder_input_ids": shift_tokens_right(
            torch.tensor(seq2seq["labels"]), 0, 2
        ).tolist()
        if side == "right"
        else None,
        "choices": choices["input_ids"].tolist(),
        "flat": collate(
            transformers.DataCollatorWithFlattening(
                return_flash_attn_kwargs=True, return_seq_idx=True
            )
        ),
    }


def encoding_case(side: str) -> dict[str, Any]:
    def columns(encoding: Any) -> dict[str, Any]:
        names = (
            "ids type_ids attention_mask tokens offsets word_ids special_tokens_mask"
        )
        windows = [columns(window) for window in encoding.overflowing]
        return {name: getattr(encoding, name) for name in names.split()} | {
            "overflowing": windows
        }

    tokenizer = Tokenizer.from_file(str(FOLDERS / "bert/tokenizer.json"))
    encodings = [
        tokenizer.encode("a b", "c"),
        tokenizer.encode(" ".join(WORDS + WORDS[:1]), add_special_tokens=False),
    ]
    encodings[1].truncate(5, stride=1, direction=side)
    before = [columns(encoding) for encoding in encodings]
    tokenizer.enable_padding(
        direction=side,
        pad_id=4,
        pad_type_id=2,
        pad_token="∅",
        length=7,
        pad_to_multiple_of=8,
    )
    tokenizer.enable_truncation(5, stride=1, strategy="only_first", direction=side)
    for encoding in encodings:
        encoding.pad(8, direction=side, pad_id=4, pad_type_id=2, pad_token="∅")
    blocks = json.loads(tokenizer.to_str())
    after = [columns(encoding) for encoding in encodings]
    return {
        "padding": blocks["padding"],
        "truncation": blocks["truncation"],
        "before": before,
        "after": after,
    }


def main() -> None:
    ids = torch.tensor([[1, 1, 7, 7], [7, 7, 7, 1]])
    roberta = RobertaEmbeddings.create_position_ids_from_input_ids(ids, 1).tolist()
    assert roberta == [positions(mask, 2) for mask in (ids != 1).tolist()]

    write_folders()
    limits = {
        "roberta": 16,
        "gpt2": 12,
        "llama": 14,
        "llama-generic": 14,
        "mistral": 14,
    }
    answers = {
        "folders": {
            folder.name: folder_cases(
                folder, 2 if folder.name == "roberta" else 0, limits.get(folder.name)
            )
            for folder in sorted(FOLDERS.iterdir())
        },
        "collators": {side: collator_cases(side) for side in ("left", "right")},
        "encodings": {side: encoding_case(side) for side in ("left", "right")},
    }
    (HERE / "answers.json").write_text(
        json.dumps(answers, separators=(",", ":")) + "\n"
    )


if __name__ == "__main__":
    main()
