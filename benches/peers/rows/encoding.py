"""Indices, categories and tokens to numbers."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.feature_extraction import FeatureHasher

from jobs import Call, Job, Program, Row


def one_hot(rng: Any, rows: int, depth: int) -> Job:
    """Every side reads one value of each page, so that none is left unmapped, and frees it."""
    targets, every, stride = rng.integers(0, depth, rows), np.arange(rows), 1024

    def with_numpy() -> Any:
        hot = np.zeros((rows, depth), np.float32)
        hot[every, targets] = 1
        return hot.ravel()[::stride].sum()

    return Job(
        Program("encoding", "one hot"),
        {"targets": targets, "depth": depth, "stride": stride},
        {"candle-nn": Program("candle", "one hot")},
        recipes={"numpy `zeros`": Call(with_numpy)},
        moved=4 * rows * depth,
    )


def ordinal(rng: Any, rows: int, columns: int, categories: int) -> Job:
    words = rng.integers(0, categories, (columns, rows)) ** 2
    table = pl.DataFrame(words, orient="col").select(
        ("w" + pl.all().cast(pl.String)).name.keep()
    )

    def peer() -> Any:
        sorted_words = table.select(pl.all().unique().sort().implode())
        enums = {name: pl.Enum(sorted_words[name][0]) for name in table.columns}
        return table.cast(enums).select(pl.all().to_physical())

    call = Call(peer, lambda codes: codes.to_numpy().sum())
    return Job(
        Program("encoding", "ordinal"),
        {"words": words},
        {"polars `Enum`": call},
        tolerance=1e-12,
    )


def hashing(rng: Any, rows: int, tokens: int) -> Job:
    words = rng.integers(0, 50_000, (rows, tokens)) ** 2
    texts = [[f"w{word}" for word in row] for row in words.tolist()]
    hasher = FeatureHasher(2**20, input_type="string", dtype=np.float32)
    call = Call(
        lambda: hasher.transform(texts), lambda counts: counts.indices @ counts.data
    )
    inputs = {"words": words, "columns": 2**20}
    return Job(
        Program("encoding", "hash"), inputs, {"scikit-learn": call}, tolerance=1e-12
    )


ROWS = [
    Row("one-hot, 64 x 10", lambda r: one_hot(r, 64, 10)),
    Row("one-hot, 1M x 10", lambda r: one_hot(r, 10**6, 10), 5),
    Row("one-hot, 512 x 50,257", lambda r: one_hot(r, 512, 50_257), 2.5),
    Row("one-hot, 4096 x 1000", lambda r: one_hot(r, 4096, 1000), 0.95),
    Row(
        "fit and transform 1M x 8 strings, 100 categories",
        lambda r: ordinal(r, 10**6, 8, 100),
    ),
    Row("hash 1M tokens", lambda r: hashing(r, 50_000, 20), 8),
]
