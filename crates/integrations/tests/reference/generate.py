# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "numpy==2.4.6",
#     "sentence-transformers==6.3.0",
#     "torch==2.16.0",
#     "transformers==5.27.1",
# ]
# ///
"""Writes sums.f32 from sentence-transformers' embeddings of the texts.

Each text gets the sums of its 384 components in 8 runs of 48, so every component
counts and the file stays small. Given the output of `embed` too, this compares the
components one by one.
"""

import argparse
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="what `corpus` wrote")
    parser.add_argument("embeddings", type=Path, nargs="?", help="what `embed` wrote")
    arguments = parser.parse_args()

    texts = arguments.texts.read_text(encoding="utf-8").split("\n")[:-1]
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    theirs = np.asarray(model.encode(texts), dtype=np.float64)
    sums = theirs.reshape(len(texts), 8, 48).sum(axis=2)
    sums.astype("<f4").tofile(Path(__file__).with_name("sums.f32"))

    if arguments.embeddings:
        ours = np.fromfile(arguments.embeddings, dtype="<f4").reshape(theirs.shape)
        print(f"largest difference: {np.abs(ours - theirs).max():.1e}")


if __name__ == "__main__":
    main()
