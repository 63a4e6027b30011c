"""The jobs that compare.py times: their data, and each peer's way of doing them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
import scors
import seqpacker
import torch
from autogluon.core.metrics import get_metric
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection
from sklearn.feature_extraction import FeatureHasher
from torchmetrics.functional.classification import multiclass_f1_score


@dataclass
class Job:
    """`name`, `number` and `arrays` go to ours.rs. `answer` is not timed."""

    name: str
    number: int
    arrays: dict[str, Any]
    peers: dict[str, Callable[[], Any]]
    answer: Callable[[Any], Any] = field(default=float)


def load(rng: Any, rows: int, width: int, size: int, worker: bool) -> Job:
    x, y = rng.random((rows, width), dtype=np.float32), np.arange(rows)
    tx, ty = torch.from_numpy(x), torch.from_numpy(y)

    def take() -> int:
        order = rng.permutation(rows)
        batches = (order[start : start + size] for start in range(0, rows, size))
        return sum(len((x.take(at, 0), y.take(at))[1]) for at in batches)

    def select() -> int:
        batches = torch.randperm(rows).split(size)
        return sum(
            len((tx.index_select(0, at), ty.index_select(0, at))[1]) for at in batches
        )

    peers = {"numpy `take`": take, "torch `index_select`": select}
    name = "load with a worker" if worker else "load"
    return Job(name, size, {"features": x, "targets": y}, dict(peers))


def logits(rng: Any, rows: int, classes: int, padded: float) -> tuple[Any, Any]:
    scores = rng.standard_normal((rows, classes), dtype=np.float32)
    targets = rng.integers(0, classes, rows)
    scores[np.arange(rows), targets] += 3
    targets[rng.random(rows) < padded] = -100
    return scores, targets


def accuracy(rng: Any, rows: int, classes: int, k: int, padded: float) -> Job:
    scores, targets = logits(rng, rows, classes, padded)

    def peer() -> Any:
        if k == 1:
            return (scores.argmax(1) == targets)[targets != -100].mean()
        own = scores[np.arange(rows), targets]
        return ((scores > own[:, None]).sum(1) < k).mean()

    return Job("accuracy", k, {"scores": scores, "targets": targets}, {"numpy": peer})


def perplexity(rng: Any, rows: int, classes: int, padded: float) -> Job:
    scores, targets = logits(rng, rows, classes, padded)
    tensors = torch.from_numpy(scores), torch.from_numpy(targets)

    def peer() -> Any:
        return torch.nn.functional.cross_entropy(*tensors).exp()

    return Job("perplexity", 0, {"scores": scores, "targets": targets}, {"torch": peer})


def ranking(rng: Any, name: str, rows: int) -> Job:
    positive = rng.random(rows) < 0.3
    scores = rng.standard_normal(rows, dtype=np.float32) + positive
    peer = scors.roc_auc if name == "roc auc" else scors.average_precision
    arrays = {"scores": scores, "targets": positive.astype(np.int64)}
    return Job(name, 0, arrays, {"scors": lambda: peer(positive, scores)})


def f1(rng: Any, rows: int, classes: int) -> Job:
    targets = rng.integers(0, classes, rows)
    labels = np.where(rng.random(rows) < 0.7, targets, rng.integers(0, classes, rows))
    tensors = torch.from_numpy(labels), torch.from_numpy(targets)

    def peer() -> Any:
        return multiclass_f1_score(*tensors, classes, validate_args=False)

    return Job("f1", 0, {"labels": labels, "targets": targets}, {"torchmetrics": peer})


def pad(rng: Any, rows: int, longest: int) -> Job:
    lengths = rng.integers(1, longest + 1, rows)
    sequences = [torch.arange(1, length + 1) for length in lengths]

    def peer() -> Any:
        ids = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True)
        return ids, (ids != 0).long()

    peers = {"torch `pad_sequence`": peer}
    return Job(
        "pad",
        0,
        {"lengths": lengths},
        dict(peers),
        lambda both: both[0].sum() + both[1].sum(),
    )


def pack(rng: Any, rows: int, width: int) -> Job:
    lengths = rng.integers(1, width // 2, rows)
    packer = seqpacker.Packer(capacity=width, strategy="obfd")
    peers = {"seqpacker": lambda: packer.pack_flat(lengths)}
    # It gives the offsets between bins, one fewer than there are bins.
    return Job(
        "pack", width, {"lengths": lengths}, dict(peers), lambda flat: len(flat[1]) + 1
    )


def one_hot(rng: Any, rows: int, depth: int) -> Job:
    targets, every = rng.integers(0, depth, rows), np.arange(rows)

    def peer() -> Any:
        hot = np.zeros((rows, depth), np.float32)
        hot[every, targets] = 1
        return hot.ravel()[::1024].sum()

    return Job("one hot", depth, {"targets": targets}, {"numpy": peer})


def ordinal(rng: Any, rows: int, columns: int, categories: int) -> Job:
    words = rng.integers(0, categories, (columns, rows)) ** 2
    table = pl.DataFrame(words, orient="col").select(
        ("w" + pl.all().cast(pl.String)).name.keep()
    )

    def peer() -> Any:
        sorted_words = table.select(pl.all().unique().sort().implode())
        enums = {name: pl.Enum(sorted_words[name][0]) for name in table.columns}
        return table.cast(enums).select(pl.all().to_physical())

    peers = {"polars `Enum`": peer}
    return Job(
        "ordinal",
        0,
        {"words": words},
        dict(peers),
        lambda codes: codes.to_numpy().sum(),
    )


def hashing(rng: Any, rows: int, tokens: int) -> Job:
    words = rng.integers(0, 50_000, (rows, tokens)) ** 2
    texts = [[f"w{word}" for word in row] for row in words.tolist()]
    hasher = FeatureHasher(2**20, input_type="string", dtype=np.float32)
    peers = {"scikit-learn": lambda: hasher.transform(texts)}
    return Job(
        "hash", 2**20, {"words": words}, dict(peers), lambda m: m.indices @ m.data
    )


def greedy(rng: Any, models: int, rows: int, classes: int, rounds: int) -> Job:
    """With no classes, the task is regression."""
    noise = rng.uniform(1, 3, models).astype(np.float32)
    if classes:
        targets = rng.integers(0, classes, rows)
        pool = (
            rng.standard_normal((models, rows, classes), dtype=np.float32)
            * noise[:, None, None]
        )
        pool[:, np.arange(rows), targets] += 2
        pool = np.exp(pool) / np.exp(pool).sum(2, keepdims=True)
        name, problem, metric = "greedy log loss", "multiclass", "log_loss"
    else:
        targets = rng.standard_normal(rows, dtype=np.float32)
        pool = (
            targets
            + rng.standard_normal((models, rows), dtype=np.float32) * noise[:, None]
        )
        name, problem, metric = "greedy rmse", "regression", "root_mean_squared_error"
    scorer = get_metric(metric, problem)

    def peer() -> Any:
        return (
            EnsembleSelection(rounds, problem, scorer).fit(list(pool), targets).weights_
        )

    def loss(weights: Any) -> Any:
        return scorer.error(targets, np.tensordot(weights, pool, 1))

    return Job(
        name, rounds, {"pool": pool, "targets": targets}, {"AutoGluon": peer}, loss
    )


JOBS: dict[str, Callable[[Any], Job]] = {
    "dataloader: shuffled epoch, 60,000 x 784, batch 64": lambda r: load(
        r, 60_000, 784, 64, False
    ),
    "dataloader: the same with one worker": lambda r: load(r, 60_000, 784, 64, True),
    "dataloader: shuffled epoch, 1M x 32, batch 256": lambda r: load(
        r, 10**6, 32, 256, False
    ),
    "dataloader: those 1M rows with one worker": lambda r: load(
        r, 10**6, 32, 256, True
    ),
    "encoding: one-hot, 1M x 10": lambda r: one_hot(r, 10**6, 10),
    "encoding: one-hot, 512 x 50,257": lambda r: one_hot(r, 512, 50_257),
    "encoding: ordinal, 1M x 8 strings, 100 categories": lambda r: ordinal(
        r, 10**6, 8, 100
    ),
    "encoding: hash 1M tokens": lambda r: hashing(r, 50_000, 20),
    "padding: ids and mask, 32 rows to 128": lambda r: pad(r, 32, 128),
    "padding: ids and mask, 64 rows to 8192": lambda r: pad(r, 64, 8192),
    "padding: pack 1M lengths into 2048": lambda r: pack(r, 10**6, 2048),
    "metrics: accuracy, 4096 x 1000": lambda r: accuracy(r, 4096, 1000, 1, 0),
    "metrics: accuracy, 2048 x 50,257, 30% padded": lambda r: accuracy(
        r, 2048, 50_257, 1, 0.3
    ),
    "metrics: top-5 accuracy, 4096 x 1000": lambda r: accuracy(r, 4096, 1000, 5, 0),
    "metrics: perplexity, 2048 x 50,257, 30% padded": lambda r: perplexity(
        r, 2048, 50_257, 0.3
    ),
    "metrics: ROC-AUC, 10,000": lambda r: ranking(r, "roc auc", 10_000),
    "metrics: ROC-AUC, 10M": lambda r: ranking(r, "roc auc", 10**7),
    "metrics: average precision, 10M": lambda r: ranking(r, "average precision", 10**7),
    "metrics: macro F1, 10M labels, 10 classes": lambda r: f1(r, 10**7, 10),
    "ensemble: 25 rounds, 100 models, 10,000 x 10, log loss": lambda r: greedy(
        r, 100, 10_000, 10, 25
    ),
    "ensemble: 100 rounds, 200 models, 100,000 rows, RMSE": lambda r: greedy(
        r, 200, 10**5, 0, 100
    ),
}
