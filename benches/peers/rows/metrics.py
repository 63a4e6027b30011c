"""Scores from one call on all the rows."""

from typing import Any

import numpy as np
import rapidfuzz
import rapidstats
import scors
import torch
from scipy import stats
from sklearn import metrics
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


def segmentation(rng: Any, shape: tuple[int, int, int, int]) -> Job:
    scores = rng.standard_normal(shape, dtype=np.float32)
    classes = shape[1]
    targets = rng.integers(0, classes, scores[:, 0].shape, dtype=np.uint8)
    tensors = torch.from_numpy(scores), torch.from_numpy(targets).long()

    def peer() -> Any:
        labels = tensors[0].max(1).indices
        matrix = multiclass_confusion_matrix(
            labels, tensors[1], classes, validate_args=False
        )
        return (matrix.diag() / (matrix.sum(0) + matrix.sum(1) - matrix.diag())).mean()

    return Job(
        Program("metrics", "iou"),
        {"scores": scores, "targets": targets},
        {"torchmetrics": Call(peer)},
        moved=scores.nbytes + targets.nbytes,
    )


def column_major(rng: Any, rows: int, classes: int) -> Job:
    scores, targets = logits(rng, rows, classes, 0)
    scores, every = np.asfortranarray(scores), np.arange(rows)
    return Job(
        Program("metrics", "accuracy"),
        {"scores": scores, "targets": targets, "k": 1},
        {"numpy `argmax`": Call(lambda: (scores.argmax(1) == targets).mean())},
        recipes={
            "numpy `max`, blind to ties": Call(
                lambda: (scores.max(1) == scores[every, targets]).mean()
            )
        },
        moved=scores.nbytes,
    )


def confusion(rng: Any, rows: int, classes: int) -> Job:
    targets = rng.integers(0, classes, rows)
    labels = np.where(rng.random(rows) < 0.7, targets, rng.integers(0, classes, rows))
    tensors = torch.from_numpy(labels), torch.from_numpy(targets)
    peer = Call(
        lambda: multiclass_confusion_matrix(*tensors, classes, validate_args=False),
        lambda matrix: int(matrix.trace()),
    )
    recipe = Call(
        lambda: np.bincount(targets * classes + labels),
        lambda cells: cells[:: classes + 1].sum(),
    )
    return Job(
        Program("metrics", "confusion"),
        {"labels": labels, "targets": targets},
        {"torchmetrics": peer},
        recipes={"numpy `bincount`": recipe},
    )


def binary_accuracy(rng: Any, rows: int) -> Job:
    scores, positive = binary(rng, rows)
    return Job(
        Program("metrics", "binary accuracy"),
        {"scores": scores, "targets": positive},
        {"numpy": Call(lambda: np.count_nonzero((scores > 0) == positive) / rows)},
        moved=scores.nbytes + positive.nbytes,
    )


def log_loss(rng: Any, rows: int) -> Job:
    scores, positive = binary(rng, rows)
    tensors = torch.from_numpy(scores), torch.from_numpy(positive).float()
    loss = torch.nn.functional.binary_cross_entropy_with_logits
    return Job(
        Program("metrics", "log loss"),
        {"scores": scores, "targets": positive.astype(np.int64)},
        {"torch": Call(lambda: loss(*tensors), float)},
    )


def weighted_ranking(rng: Any, rows: int) -> Job:
    scores, positive = binary(rng, rows)
    scores, weights = 1 / (1 + np.exp(-8 * scores)), rng.random(rows, dtype=np.float32)
    return Job(
        Program("metrics", "weighted roc auc"),
        {"scores": scores, "targets": positive, "weights": weights},
        {"scors": Call(lambda: scors.roc_auc(positive, scores, weights=weights))},
    )


def best_threshold(rng: Any, rows: int) -> Job:
    scores, positive = binary(rng, rows)

    def peer() -> Any:
        precision, recall, _ = metrics.precision_recall_curve(positive, scores)
        return np.max(2 * precision * recall / (precision + recall + 1e-30))

    def recipe() -> Any:
        found = np.cumsum(positive[np.argsort(-scores)])
        return np.max(2 * found / (np.arange(1, rows + 1) + found[-1]))

    return Job(
        Program("metrics", "best threshold"),
        {"scores": scores, "targets": positive.astype(np.int64)},
        {"scikit-learn": Call(peer)},
        recipes={"numpy `argsort`": Call(recipe)},
    )


def regression(rng: Any, name: str, rows: int, outputs: int = 1) -> Job:
    shape = (rows, outputs) if outputs > 1 else (rows,)
    targets = rng.random(shape, dtype=np.float32)
    values = targets + rng.random(shape, dtype=np.float32)
    tensors = torch.from_numpy(values), torch.from_numpy(targets)

    def columns() -> Any:
        errors = values - targets
        return np.sqrt(np.einsum("ij,ij->j", errors, errors) / rows).mean()

    def median() -> Any:
        return np.partition(np.abs(values - targets), rows // 2)[rows // 2]

    def logs() -> Any:
        return (tensors[0].log1p() - tensors[1].log1p()).square().mean()

    peers: dict[str, dict[str, Side]] = {
        "rmse": {
            "scikit-learn": Call(
                lambda: metrics.root_mean_squared_error(targets, values)
            )
        },
        "median": {"numpy": Call(lambda: np.median(np.abs(values - targets)))},
        "msle": {"torch": Call(logs, float)},
        "spearman": {"SciPy": Call(lambda: stats.spearmanr(values, targets)[0])},
        "kendall": {"SciPy": Call(lambda: stats.kendalltau(values, targets)[0])},
    }
    recipes: dict[str, dict[str, Side]] = {
        "rmse": {"numpy `einsum` in f32": Call(columns)},
        "median": {"numpy `partition`": Call(median)},
    }
    return Job(
        Program("metrics", name),
        {"values": values, "targets": targets},
        peers[name],
        recipes=recipes.get(name, {}),
    )


def ndcg(rng: Any, queries: int, documents: int, k: int) -> Job:
    scores = rng.standard_normal((queries, documents))
    grades = rng.integers(1, 4, scores.shape) * (rng.random(scores.shape) < 0.1)
    grades[:, 0] = 1
    tensors = torch.from_numpy(scores), torch.from_numpy(grades).double()
    discounts = 1 / torch.arange(2, k + 2).double().log2()

    def recipe() -> Any:
        gained = tensors[1].gather(1, tensors[0].topk(k).indices) @ discounts
        return (gained / (tensors[1].topk(k).values @ discounts)).mean()

    peer = Call(lambda: metrics.ndcg_score(grades, scores, k=k, ignore_ties=True))
    return Job(
        Program("metrics", "ndcg"),
        {"scores": scores, "targets": grades, "k": k},
        {"scikit-learn": peer},
        recipes={"torch `topk`": Call(recipe, float)},
    )


def char_error_rate(rng: Any, texts: int, words: int) -> Job:
    """A fifth of the words are wrong."""
    sizes = rng.integers(2, 9, 5000)
    vocabulary = np.array(["".join(map(chr, rng.integers(97, 123, n))) for n in sizes])
    right, other = rng.choice(vocabulary, (2, texts, words))
    heard = np.where(rng.random(right.shape) < 0.2, other, right)
    hypotheses, references = ([" ".join(row) for row in ids] for ids in (heard, right))
    length = sum(map(len, references))

    def peer() -> Any:
        scorer = rapidfuzz.distance.Levenshtein.distance
        return rapidfuzz.process.cpdist(
            hypotheses, references, scorer=scorer, score_hint=64, workers=-1
        )

    return Job(
        Program("metrics", "cer"),
        {"hypotheses": hypotheses, "references": references},
        {"RapidFuzz": Call(peer, lambda edits: edits.sum() / length)},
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
    Row("accuracy, column-major 4096 x 1000", lambda r: column_major(r, 4096, 1000)),
    Row("binary accuracy, 1M", lambda r: binary_accuracy(r, 10**6)),
    Row("mean IoU, 8 x 21 x 128 x 128", lambda r: segmentation(r, (8, 21, 128, 128))),
    Row("confusion matrix, 2M labels of 1000", lambda r: confusion(r, 2 * 10**6, 1000)),
    Row("binary log loss from logits, 1M", lambda r: log_loss(r, 10**6)),
    Row("weighted ROC-AUC, 1M crowded scores", lambda r: weighted_ranking(r, 10**6)),
    Row("best threshold for F1, 1M", lambda r: best_threshold(r, 10**6)),
    Row("RMSE, 10,000 x 100 outputs", lambda r: regression(r, "rmse", 10_000, 100)),
    Row("mean squared log error, 1M", lambda r: regression(r, "msle", 10**6)),
    Row("median absolute error, 1M", lambda r: regression(r, "median", 10**6)),
    Row("Spearman, 1M", lambda r: regression(r, "spearman", 10**6)),
    Row("Kendall, 1M", lambda r: regression(r, "kendall", 10**6)),
    Row("nDCG@10, 10,000 queries of 100", lambda r: ndcg(r, 10_000, 100, 10)),
    Row("CER, 5000 texts of 20 words", lambda r: char_error_rate(r, 5000, 20)),
    Row("CER, 20 texts of 2000 words", lambda r: char_error_rate(r, 20, 2000)),
]
