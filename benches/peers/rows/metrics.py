"""Scores from one call on all the rows."""

from typing import Any

import numpy as np
import rapidstats
import scors
import torch
from torchmetrics.functional.classification import multiclass_confusion_matrix

from jobs import Call, Job, Program, Row, Side

IGNORE = -100


def logits(rng: Any, rows: int, classes: int, padded: float) -> tuple[Any, Any]:
    scores = rng.standard_normal((rows, classes), dtype=np.float32)
    targets = rng.integers(0, classes, rows)
    scores[np.arange(rows), targets] += 3
    targets[rng.random(rows) < padded] = IGNORE
    return scores, targets


def binary(rng: Any, rows: int) -> tuple[Any, Any]:
    positive = rng.random(rows) < 0.3
    return rng.standard_normal(rows, dtype=np.float32) + positive, positive


def accuracy(rng: Any, rows: int, classes: int, k: int = 1, padded: float = 0) -> Job:
    scores, targets = logits(rng, rows, classes, padded)
    every = np.arange(rows)
    peers: dict[str, Side] = {} if padded else {"burn": Program("burn", "accuracy")}
    recipes: dict[str, Side] = {}
    if k > 1:
        peers["numpy"] = Call(
            lambda: ((scores > scores[every, targets, None]).sum(1) < k).mean()
        )
    elif padded:
        peers["numpy"] = Call(
            lambda: (scores.argmax(1) == targets)[targets != IGNORE].mean()
        )
    else:
        peers["ndarray-stats"] = Program("ndarray_stats", "accuracy")
        recipes["numpy `argmax`"] = Call(lambda: (scores.argmax(1) == targets).mean())
    return Job(
        Program("metrics", "accuracy"),
        {
            "scores": scores,
            "targets": targets,
            "k": k,
            "ignore": IGNORE if padded else None,
        },
        peers,
        recipes=recipes,
        moved=scores.nbytes * (targets != IGNORE).mean() + targets.nbytes,
    )


def perplexity(rng: Any, rows: int, classes: int, padded: float) -> Job:
    scores, targets = logits(rng, rows, classes, padded)
    tensors = torch.from_numpy(scores), torch.from_numpy(targets)
    return Job(
        Program("metrics", "perplexity"),
        {"scores": scores, "targets": targets},
        {
            "torch": Call(
                lambda: torch.nn.functional.cross_entropy(*tensors).exp(), float
            )
        },
        moved=scores.nbytes * (targets != IGNORE).mean(),
    )


def ranking(rng: Any, name: str, rows: int) -> Job:
    scores, positive = binary(rng, rows)
    function = scors.roc_auc if name == "roc auc" else scors.average_precision
    peers: dict[str, Side] = {"scors": Call(lambda: function(positive, scores))}
    if name == "roc auc":
        peers["burn"] = Program("burn", name)
    inputs = {"scores": scores, "targets": positive.astype(np.int64)}
    return Job(Program("metrics", name), inputs, peers, tolerance=1e-9)


def f1(rng: Any, rows: int, classes: int) -> Job:
    targets = rng.integers(0, classes, rows)
    labels = np.where(rng.random(rows) < 0.7, targets, rng.integers(0, classes, rows))
    tensors = torch.from_numpy(labels), torch.from_numpy(targets)

    def peer() -> Any:
        matrix = multiclass_confusion_matrix(*tensors, classes, validate_args=False)
        hits = matrix.diag()
        return hits.sum(), (2 * hits / (matrix.sum(0) + matrix.sum(1))).mean()

    return Job(
        Program("metrics", "f1"),
        {"labels": labels, "targets": targets},
        {"torchmetrics": Call(peer)},
        moved=labels.nbytes + targets.nbytes,
    )


def squared_error(rng: Any, rows: int) -> Job:
    values, targets = rng.standard_normal((2, rows), dtype=np.float32)
    return Job(
        Program("metrics", "squared error"),
        {"values": values, "targets": targets},
        # It sums in f32.
        {"ndarray-stats": Program("ndarray_stats", "squared error", tolerance=0.05)},
        expected=np.mean((values.astype(float) - targets) ** 2),
        moved=2 * values.nbytes,
    )


def bootstrap(rng: Any, rows: int) -> Job:
    """The sides draw different resamples, so their intervals agree only roughly."""
    scores, positive = binary(rng, rows)
    peer = rapidstats.Bootstrap(iterations=200, seed=1)
    call = Call(
        lambda: peer.roc_auc(positive, scores), lambda found: found[::2], scale=5
    )
    return Job(
        Program("metrics", "bootstrap"),
        {"scores": scores, "targets": positive.astype(np.int64), "resamples": 1000},
        {"rapidstats, scaled from 200": call},
        tolerance=1.5e-3,
    )


ROWS = [
    Row("accuracy from logits, 32 x 10", lambda r: accuracy(r, 32, 10)),
    Row("accuracy from logits, 100,000 x 10", lambda r: accuracy(r, 10**5, 10), 3),
    Row("accuracy from logits, 4096 x 1000", lambda r: accuracy(r, 4096, 1000), 4),
    Row(
        "accuracy from logits, 2048 x 50,257, 30% padded",
        lambda r: accuracy(r, 2048, 50_257, padded=0.3),
        2.5,
    ),
    Row("top-5 accuracy, 4096 x 1000", lambda r: accuracy(r, 4096, 1000, k=5), 6),
    Row(
        "perplexity, 2048 x 50,257, 30% padded",
        lambda r: perplexity(r, 2048, 50_257, 0.3),
        12,
    ),
    Row("ROC-AUC, 10M", lambda r: ranking(r, "roc auc", 10**7), 10),
    Row("average precision, 10M", lambda r: ranking(r, "average precision", 10**7), 6),
    Row("ROC-AUC, 10,000", lambda r: ranking(r, "roc auc", 10_000)),
    Row("confusion matrix and macro F1, 10M labels", lambda r: f1(r, 10**7, 10), 10),
    Row("mean squared error, 10M", lambda r: squared_error(r, 10**7), 2.5),
    Row(
        "1000-resample interval for ROC-AUC, 100,000", lambda r: bootstrap(r, 10**5), 50
    ),
]
