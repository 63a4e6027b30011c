"""Asks transformers for a model folder's batches, in the form that `tests/it/folder_cases.rs` reads."""

import json
import random
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

WORDS = list("abcdefghij")


def positions(mask: list[int], first: int) -> list[int]:
    """Positions as generation makes them from a mask, or as RoBERTa does from the ids."""
    padding = max(first - 1, 0)
    return [first + sum(mask[:at]) if on else padding for at, on in enumerate(mask)]


def model_limit(folder: Path, tokenizer: Any) -> int | None:
    """The limit of sentence-transformers or else of the tokenizer, if either has one."""
    sentence_config = folder / "sentence_bert_config.json"
    if sentence_config.exists():
        return int(json.loads(sentence_config.read_text())["max_seq_length"])
    return tokenizer.model_max_length if tokenizer.model_max_length < 10**9 else None


def folder_cases(
    folder: Path, first_position: int, limit: int | None = None
) -> dict[str, Any]:
    """`limit` is for a folder whose tokenizer has none."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    limit = model_limit(folder, tokenizer) or limit
    assert limit is not None, f"{folder} needs a limit"
    chosen_pad_id = None
    if tokenizer.pad_token_id is None:
        tokenizer.pad_token = tokenizer.eos_token
        chosen_pad_id = tokenizer.pad_token_id

    rng = random.Random(0)

    def texts(*lengths: int) -> list[str]:
        return [" ".join(rng.choices(WORDS, k=length)) for length in lengths]

    def case(
        first: list[str], second: list[str] | None, strategy: str | None
    ) -> dict[str, Any]:
        batch = tokenizer(
            first,
            second,
            padding=True,
            truncation=strategy or False,
            max_length=limit if strategy else None,
            return_token_type_ids=True,
            return_attention_mask=True,
        )
        bare = {"add_special_tokens": False, "verbose": False}
        return {
            "first": tokenizer(first, **bare)["input_ids"],
            "second": second and tokenizer(second, **bare)["input_ids"],
            "strategy": strategy,
            "ids": batch["input_ids"],
            "mask": batch["attention_mask"],
            "type_ids": batch["token_type_ids"],
            "positions": [
                positions(mask, first_position) for mask in batch["attention_mask"]
            ],
        }

    long = limit + 3
    return {
        "limit": limit,
        "chosen_pad_id": chosen_pad_id,
        "mask_id": tokenizer.mask_token_id,
        "cases": [
            case(texts(1, 3, 0), None, None),
            case(texts(1, 2), texts(2, 1), None),
            case(texts(long, 2, limit - 1), None, "longest_first"),
            case(
                texts(long, 2, long + 1, long, 1),
                texts(1, long, long, long + 1, 1),
                "longest_first",
            ),
            case(texts(long, 1), texts(2, 1), "only_first"),
            case(texts(2, 1), texts(long, 1), "only_second"),
        ],
    }
