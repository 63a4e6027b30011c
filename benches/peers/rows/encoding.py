"""Indices, categories and tokens to numbers."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import torch
from sklearn.feature_extraction import FeatureHasher
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import MultiLabelBinarizer, OneHotEncoder, TargetEncoder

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


def planes(rng: Any, images: int, side: int, depth: int) -> Job:
    masks = rng.integers(0, depth, (images, side, side))
    index = torch.from_numpy(masks)[:, None]

    def with_torch() -> Any:
        return torch.zeros(images, depth, side, side).scatter_(1, index, 1)

    return Job(
        Program("encoding", "planes"),
        {"masks": masks, "depth": depth},
        {"torch `scatter_`": Call(with_torch, lambda hot: hot.sum((0, 2, 3)))},
        moved=masks.nbytes + 4 * masks.size * depth,
    )


def decode(rng: Any, rows: int, depth: int) -> Job:
    """The peers take the largest value, and check nothing."""
    hot = np.eye(depth, dtype=np.float32)[rng.integers(0, depth, rows)]
    tensor = torch.from_numpy(hot)
    return Job(
        Program("encoding", "decode"),
        {"hot": hot},
        {
            "numpy `argmax`": Call(lambda: hot.argmax(1), np.sum),
            "torch `argmax`": Call(lambda: tensor.argmax(1), torch.sum),
        },
        tolerance=1e-12,
        moved=hot.nbytes + 8 * rows,
    )


def strings(words: Any, prefix: str) -> Any:
    """`words` has a column in each row."""
    table = pl.DataFrame(list(words), orient="col")
    return table.select((prefix + pl.all().cast(pl.String)).name.keep())


def ordinal(words: Any, prefix: str = "w", job: str = "ordinal") -> Job:
    """The peers always get columns, and read them once."""
    table = strings(words, prefix)
    arrow = table.to_pandas(use_pyarrow_extension_array=True)

    def with_polars() -> Any:
        sorted_words = table.select(pl.all().unique().sort().implode())
        enums = {name: pl.Enum(sorted_words[name][0]) for name in table.columns}
        return table.cast(enums).select(pl.all().to_physical())

    def with_pandas() -> Any:
        return [pd.factorize(arrow[name], sort=True)[0] for name in table.columns]

    return Job(
        Program("encoding", job),
        {"words": words, "prefix": prefix},
        {
            "polars `Enum`": Call(with_polars, lambda codes: codes.to_numpy().sum()),
            "pandas `factorize`": Call(with_pandas, np.sum),
        },
        tolerance=1e-12,
    )


def squares(rng: Any, rows: int, columns: int, categories: int) -> Any:
    """Numbers of uneven length."""
    return rng.integers(0, categories, (columns, rows)) ** 2


def labels(rng: Any, rows: int, classes: int, spacing: int) -> Job:
    values = rng.integers(0, classes, rows) * spacing

    def with_table() -> Any:
        return (np.cumsum(np.bincount(values) > 0) - 1).take(values)

    return Job(
        Program("encoding", "labels"),
        {"labels": values},
        {
            "pandas `factorize`": Call(
                lambda: pd.factorize(values, sort=True)[0], np.sum
            ),
            "numpy `unique`": Call(
                lambda: np.unique(values, return_inverse=True)[1], np.sum
            ),
        },
        recipes={"numpy `bincount`": Call(with_table, np.sum)} if spacing == 1 else {},
        tolerance=1e-12,
        moved=16 * rows,
    )


def dummies(rng: Any, rows: int, columns: int, categories: int) -> Job:
    words = squares(rng, rows, columns, categories)
    table = strings(words, "w")
    return Job(
        Program("encoding", "dummies"),
        {"words": words, "prefix": "w"},
        {"polars `to_dummies`": Call(table.to_dummies, lambda hot: hot.sum().row(0))},
        tolerance=1e-12,
    )


def one_row(rng: Any, columns: int, categories: int) -> Job:
    words = squares(rng, 10 * categories, columns, categories)
    table = strings(words, "w").to_numpy()
    encoder, row = (
        OneHotEncoder(sparse_output=False, dtype=np.float32).fit(table),
        table[:1],
    )
    return Job(
        Program("encoding", "one row"),
        {"words": words, "prefix": "w"},
        {"scikit-learn": Call(lambda: encoder.transform(row), np.ravel)},
    )


def label_sets(rng: Any, rows: int, tags: int, classes: int) -> Job:
    words = squares(rng, tags, rows, classes)
    sets = [[f"w{word}" for word in row] for row in words.tolist()]
    binarizer = MultiLabelBinarizer(sparse_output=True)
    return Job(
        Program("encoding", "label sets"),
        {"words": words, "prefix": "w"},
        {
            "scikit-learn": Call(
                lambda: binarizer.fit_transform(sets), lambda hot: hot.indices.sum()
            )
        },
        tolerance=1e-12,
    )


def target(rng: Any, rows: int, categories: int) -> Job:
    values, folds = rng.integers(0, categories, rows), rng.integers(0, 5, rows)
    targets = rng.standard_normal(rows) + values % 7
    encoder = TargetEncoder(target_type="continuous", cv=PredefinedSplit(folds))
    call = Call(
        lambda: encoder.fit_transform(values[:, None], targets),
        lambda means: np.square(means).sum(),
    )
    inputs = {"labels": values, "targets": targets, "folds": folds}
    return Job(
        Program("encoding", "target"), inputs, {"scikit-learn": call}, tolerance=1e-9
    )


def hashing(rng: Any, rows: int, tokens: int) -> Job:
    words = rng.integers(0, 50_000, (rows, tokens)) ** 2
    texts = [[f"w{word}" for word in row] for row in words.tolist()]
    hasher = FeatureHasher(2**20, input_type="string", dtype=np.float32)
    call = Call(
        lambda: hasher.transform(texts), lambda counts: counts.indices @ counts.data
    )
    inputs = {"words": words, "prefix": "w", "columns": 2**20}
    return Job(
        Program("encoding", "hash"), inputs, {"scikit-learn": call}, tolerance=1e-12
    )


PATH = "catalogue/department/home-and-garden/section/outdoor/item/"

ROWS = [
    Row("one-hot, 64 x 10", lambda r: one_hot(r, 64, 10)),
    Row("one-hot, 1M x 10", lambda r: one_hot(r, 10**6, 10), 5),
    Row("one-hot, 512 x 50,257", lambda r: one_hot(r, 512, 50_257), 2.5),
    Row("one-hot, 4096 x 1000", lambda r: one_hot(r, 4096, 1000), 0.95),
    Row("one-hot planes, 8 x 21 x 256 x 256", lambda r: planes(r, 8, 256, 21)),
    Row("decode one-hot, 1M x 10", lambda r: decode(r, 10**6, 10)),
    Row("decode one-hot, 4096 x 1000", lambda r: decode(r, 4096, 1000)),
    Row(
        "fit and transform 1M x 8 strings, 100 categories",
        lambda r: ordinal(squares(r, 10**6, 8, 100)),
    ),
    Row(
        "fit and transform 200,000 x 32 strings that lie by rows, 100 categories",
        lambda r: ordinal(squares(r, 200_000, 32, 100), job="ordinal by rows"),
    ),
    Row(
        "fit and transform 100 x 8 strings, 10 categories",
        lambda r: ordinal(squares(r, 100, 8, 10)),
    ),
    Row(
        "fit and transform 1M strings of 60 bytes, 100 categories",
        lambda r: ordinal(squares(r, 10**6, 1, 100), PATH),
    ),
    Row(
        "fit and transform 1M skewed strings, 50,000 categories",
        lambda r: ordinal(r.zipf(1.3, (1, 10**6))),
    ),
    Row(
        "fit and transform 1M strings, 630,000 categories",
        lambda r: ordinal(squares(r, 10**6, 1, 10**6)),
    ),
    Row(
        "`fit_transform` 1M strings of 60 bytes, 100 categories",
        lambda r: ordinal(squares(r, 10**6, 1, 100), PATH, "ordinal at once"),
    ),
    Row(
        "`fit_transform` 1M integer labels, 1000 classes",
        lambda r: labels(r, 10**6, 1000, 1),
    ),
    Row(
        "`fit_transform` 1M scattered integers, 630,000 classes",
        lambda r: labels(r, 10**6, 10**6, 1_000_003),
    ),
    Row(
        "`fit_transform` to one-hot, 200,000 x 8 strings, 20 categories",
        lambda r: dummies(r, 200_000, 8, 20),
    ),
    Row("one-hot one row of 8 strings", lambda r: one_row(r, 8, 20)),
    Row(
        "fit and binarize 200,000 sets of 5 labels",
        lambda r: label_sets(r, 200_000, 5, 1000),
    ),
    Row(
        "cross-fitted target encoding, 1M rows, 1000 categories",
        lambda r: target(r, 10**6, 1000),
    ),
    Row("hash 1M tokens", lambda r: hashing(r, 50_000, 20), 8),
]
