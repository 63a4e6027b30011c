# /// script
# requires-python = ">=3.11"
# dependencies = ["transformers==5.27.1", "tokenizers==0.23.3", "huggingface_hub"]
# ///
"""Downloads real models' tokenizer files, and compares our batches with transformers'.

Needs a network and cargo, but not torch. Further model names may be given as arguments.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from folder_cases import folder_cases
from huggingface_hub import snapshot_download
from transformers import AutoConfig

MODELS = [
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "openai-community/gpt2",
    "google-t5/t5-small",
    "sentence-transformers/all-MiniLM-L6-v2",
]
FILES = [
    "*config.json",
    "tokenizer.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.*",
    "merges.txt",
]


def main() -> int:
    expected = {}
    for name in MODELS + sys.argv[1:]:
        folder = Path(
            snapshot_download(name, allow_patterns=FILES, ignore_patterns="*/*")
        )
        config = AutoConfig.from_pretrained(folder)
        after_padding = config.model_type in ("roberta", "xlm-roberta", "mpnet")
        first_position = config.pad_token_id + 1 if after_padding else 0
        limit = getattr(config, "max_position_embeddings", None)
        expected[str(folder)] = folder_cases(folder, first_position, limit)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "expected.json"
        path.write_text(json.dumps(expected))
        # From the workspace's root, this shares the build of `cargo test --workspace`.
        return subprocess.call(
            ["cargo", "test", "--test", "real_folders", "--", "--nocapture"],
            cwd=Path(__file__).resolve().parents[4],
            env={**os.environ, "EXPECTED_BATCHES": str(path)},
        )


if __name__ == "__main__":
    sys.exit(main())
