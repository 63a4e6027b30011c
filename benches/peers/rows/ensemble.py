"""Ensembles from pools whose models share most of their error, as real ones do."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scors
import torch
from autogluon.core.metrics import get_metric
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.spatial.distance import pdist
from sklearn.linear_model import LinearRegression

from jobs import Call, Job, Program, Row

Shape = tuple[int, int, int]
# From the running sum and its new number of members, to the loss with each candidate.
Losses = Callable[[Any, int], Any]


def around(rng: Any, models: int, signal: Any) -> Any:
    """Each model is `signal`, an error that all share, and an error of its own size."""
    own = rng.standard_normal((models, *signal.shape), dtype=np.float32)
    own *= rng.uniform(0.4, 1.4, (models,) + (1,) * signal.ndim)
    own += signal + rng.standard_normal(signal.shape)
    return own


def make_pool(rng: Any, models: int, rows: int, classes: int) -> tuple[str, Any, Any]:
    """With no classes, the task is regression."""
    if classes == 0:
        values = 3 * rng.standard_normal(rows, dtype=np.float32)
        return "regression", around(rng, models, values), values
    targets = rng.integers(0, classes, rows)
    if classes == 2:
        return (
            "binary",
            1 / (1 + np.exp(-around(rng, models, 2 * targets - 1))),
            targets,
        )
    powers = np.exp(around(rng, models, 2.5 * np.eye(classes)[targets]))
    return "multiclass", powers / powers.sum(2, keepdims=True), targets


def by_hand(columns: Any, losses: Losses, rounds: int) -> float:
    """The least loss of any round, from one column a model."""
    total, least = np.zeros_like(columns[0]), np.inf
    for size in range(1, rounds + 1):
        tried = losses(total, size)
        total += columns[tried.argmin()]
        least = min(least, tried.min())
    return float(least)


def log_loss(pool: Any, targets: Any, rounds: int, weights: Any = None) -> float:
    if pool.ndim == 2:
        true = np.where(targets == 1, pool, 1 - pool)
    else:
        true = pool.reshape(len(pool), -1).take(
            np.arange(len(targets)) * pool.shape[2] + targets, 1
        )
    weights = np.ones(len(targets), np.float32) if weights is None else weights
    shares, room = weights / weights.sum(), np.empty_like(true)

    def losses(total: Any, size: int) -> Any:
        np.log(np.add(true, total, out=room), out=room)
        return np.log(size) - room @ shares

    return by_hand(true, losses, rounds)


def roc_auc(pool: Any, targets: Any, rounds: int) -> float:
    positive = targets == 1

    def losses(total: Any, size: int) -> Any:
        blends = ((total + model) / size for model in pool)
        return -np.array([scors.roc_auc(positive, blend) for blend in blends])

    return -by_hand(pool, losses, rounds)


def rmse(pool: Any, targets: Any, rounds: int) -> float:
    residuals = pool - targets
    gram = (residuals @ residuals.T).astype(float) / len(targets)
    sums, own, least = np.zeros(len(pool)), 0.0, np.inf
    for size in range(1, rounds + 1):
        totals = own + 2 * sums + gram.diagonal()
        pick = totals.argmin()
        sums, own = sums + gram[pick], totals[pick]
        least = min(least, own**0.5 / size)
    return least


def mae(pool: Any, targets: Any, rounds: int) -> float:
    residuals = torch.from_numpy(pool - targets)

    def losses(total: Any, size: int) -> Any:
        distances = torch.cdist(residuals, torch.from_numpy(-total)[None], p=1)
        return distances.numpy() / (size * len(targets))

    return by_hand(residuals.numpy(), losses, rounds)


RECIPES: dict[str, tuple[str, Callable[[Any, Any, int], float]]] = {
    "log_loss": ("numpy on the true class", log_loss),
    "roc_auc": ("a loop over scors", roc_auc),
    "root_mean_squared_error": ("numpy Gram matrix", rmse),
    "mean_absolute_error": ("torch `cdist`", mae),
}


def scaled(name: str, rounds: int, peer_rounds: int) -> str:
    return name if peer_rounds == rounds else f"{name}, scaled from {peer_rounds}"


def greedy(
    rng: Any,
    shape: Shape,
    metric: str,
    rounds: int,
    peer_rounds: int,
    change: Callable[[Any], Any] = np.asarray,
    *,
    autogluon: bool = True,
) -> Job:
    """The answer is the score after `peer_rounds`, from which the peers' times are scaled.

    Without `autogluon`, which is then far the slower, the hand-written way is the peer.
    """
    problem, pool, targets = make_pool(rng, *shape)
    pool, scorer = change(pool), get_metric(metric, problem)
    scale = rounds / peer_rounds

    def peer() -> Any:
        selection = EnsembleSelection(peer_rounds, problem, scorer)
        return selection.fit(list(pool), targets).weights_

    def score(weights: Any) -> Any:
        blend = np.tensordot(weights, pool, 1)
        return abs(scorer(targets, blend.argmax(1) if metric == "f1_macro" else blend))

    library = scaled("AutoGluon", rounds, peer_rounds)
    job = Job(
        Program("ensemble", "greedy"),
        {
            "pool": pool,
            "targets": targets,
            "task": problem,
            "metric": metric,
            "rounds": rounds,
            "peer rounds": peer_rounds,
        },
        {library: Call(peer, score, scale=scale)} if autogluon else {},
    )
    if metric in RECIPES:
        name, recipe = RECIPES[metric]
        # Only a way that prepares nothing can be scaled.
        if metric == "roc_auc":
            name, done = scaled(name, rounds, peer_rounds), peer_rounds
        else:
            done = rounds
        checked = recipe(pool, targets, peer_rounds) if done != peer_rounds else None
        (job.recipes if autogluon else job.peers)[name] = Call(
            lambda: recipe(pool, targets, done),
            lambda least: checked or least,
            # Each adds up a long row in single precision.
            tolerance=1e-4,
            scale=rounds / done,
        )
    return job


def weighted(rng: Any, shape: Shape, rounds: int) -> Job:
    """AutoGluon's log loss ignores row weights."""
    problem, pool, targets = make_pool(rng, *shape)
    weights = rng.uniform(0.5, 1.5, len(targets)).astype(np.float32)
    inputs = {"pool": pool, "targets": targets, "weights": weights, "weighted": True}
    options = {"metric": "log_loss", "rounds": rounds, "peer rounds": rounds}
    peer = Call(lambda: log_loss(pool, targets, rounds, weights))
    return Job(
        Program("ensemble", "greedy"),
        inputs | options | {"task": problem},
        {RECIPES["log_loss"][0]: peer},
    )


def from_logits(rng: Any, shape: Shape, rounds: int) -> Job:
    _, pool, targets = make_pool(rng, *shape)
    logits = np.log(pool)

    def peer() -> float:
        return log_loss(torch.from_numpy(logits).softmax(2).numpy(), targets, rounds)

    options = {"metric": "log_loss", "rounds": rounds, "peer rounds": rounds}
    return Job(
        Program("ensemble", "greedy"),
        {"pool": logits, "targets": targets, "task": "logits"} | options,
        {"torch `softmax`, then numpy": Call(peer)},
        moved=logits.nbytes,
    )


def stacking(rng: Any, models: int, rows: int) -> Job:
    """Scaling the best non-negative weights for residuals and a row of ones makes them sum to 1."""
    problem, pool, targets = make_pool(rng, models, rows, 0)

    def library() -> Any:
        table = np.vstack([(pool - targets).T / rows**0.5, np.ones(models)])
        wanted = np.append(np.zeros(rows), 1)
        model = LinearRegression(fit_intercept=False, positive=True, copy_X=False)
        return model.fit(table, wanted).coef_

    def recipe() -> Any:
        residuals = pool - targets
        root = cholesky((residuals @ residuals.T).astype(float) / rows + 1)
        return nnls(root, solve_triangular(root, np.ones(models), trans="T"))[0]

    def score(weights: Any) -> Any:
        return np.mean((weights @ pool / weights.sum() - targets) ** 2) ** 0.5

    return Job(
        Program("ensemble", "stacking"),
        {"pool": pool, "targets": targets, "task": problem},
        {"scikit-learn": Call(library, score)},
        recipes={"numpy Gram matrix and SciPy `nnls`": Call(recipe, score)},
    )


def diversity(rng: Any, shape: Shape) -> Job:
    """Disagreement for classifiers, and otherwise the correlation of the residuals."""
    problem, pool, targets = make_pool(rng, *shape)
    if problem == "regression":
        peer = Call(lambda: np.corrcoef(pool - targets, dtype=np.float32), np.sum)
    else:
        peer = Call(lambda: pdist(pool.argmax(2), "hamming"), lambda d: 2 * d.sum())
    return Job(
        Program("ensemble", "diversity"),
        {"pool": pool, "targets": targets, "task": problem},
        {"numpy `corrcoef`" if problem == "regression" else "SciPy `pdist`": peer},
    )


def predict(rng: Any, shape: Shape, *, median: bool) -> Job:
    _, pool, targets = make_pool(rng, *shape)
    flat, weights = pool.reshape(len(pool), -1), np.ones(len(pool), np.float32)
    weights /= len(pool)

    def middle() -> Any:
        values = np.median(pool, 0)
        return values / values.sum(1, keepdims=True)

    def squares(blend: Any) -> Any:
        return (blend.astype(float) ** 2).sum()

    return Job(
        Program("ensemble", "predict"),
        {"pool": pool, "targets": targets, "median": median},
        {"numpy": Call(middle if median else lambda: weights.dot(flat), squares)},
        moved=0 if median else pool.nbytes + pool[0].nbytes,
    )


RMSE = "root_mean_squared_error"

ROWS = [
    Row(
        "100 greedy rounds, 200 models, 10,000 x 10, log loss",
        lambda r: greedy(r, (200, 10_000, 10), "log_loss", 100, 2),
        2500,
    ),
    Row(
        "100 greedy rounds, 200 models, 50,000 rows, ROC-AUC",
        lambda r: greedy(r, (200, 50_000, 2), "roc_auc", 100, 2),
        80,
    ),
    Row(
        "100 greedy rounds, 200 models, 100,000 rows, RMSE",
        lambda r: greedy(r, (200, 10**5, 0), RMSE, 100, 100),
        150,
    ),
    Row(
        "100 greedy rounds, 200 models, 10,000 x 10, accuracy",
        lambda r: greedy(r, (200, 10_000, 10), "accuracy", 100, 2),
        350,
    ),
    Row(
        "100 greedy rounds, 200 models, 10,000 x 10, weighted log loss",
        lambda r: weighted(r, (200, 10_000, 10), 100),
    ),
    Row(
        "25 greedy rounds, 20 models, 1000 x 1000 logits, log loss",
        lambda r: from_logits(r, (20, 1000, 1000), 25),
    ),
    Row(
        "25 greedy rounds, 3 models, 2M rows, log loss",
        lambda r: greedy(r, (3, 2 * 10**6, 2), "log_loss", 25, 25, autogluon=False),
    ),
    Row(
        "25 greedy rounds, 10 models, 100 x 3, log loss",
        lambda r: greedy(r, (10, 100, 3), "log_loss", 25, 25, autogluon=False),
    ),
    Row(
        "25 greedy rounds, 100 models, 20,000 tied rows, ROC-AUC",
        lambda r: greedy(
            r, (100, 20_000, 2), "roc_auc", 25, 2, lambda p: (p * 16).round() / 16
        ),
    ),
    Row(
        "25 greedy rounds, 200 column-major models, 100,000 rows, RMSE",
        lambda r: greedy(
            r, (200, 10**5, 0), RMSE, 25, 25, np.asfortranarray, autogluon=False
        ),
    ),
    Row(
        "100 greedy rounds, 2000 models, 10,000 rows, RMSE",
        lambda r: greedy(r, (2000, 10_000, 0), RMSE, 100, 100, autogluon=False),
    ),
    Row(
        "25 greedy rounds, 100 models, 50,000 rows, MAE",
        lambda r: greedy(r, (100, 50_000, 0), "mean_absolute_error", 25, 25),
    ),
    Row(
        "25 greedy rounds, 50 models, 10,000 x 10, macro F1 as a custom metric",
        lambda r: greedy(r, (50, 10_000, 10), "f1_macro", 25, 3),
    ),
    Row("stacking, 100 models, 50,000 rows, RMSE", lambda r: stacking(r, 100, 50_000)),
    Row(
        "disagreement of 200 models, 10,000 x 10",
        lambda r: diversity(r, (200, 10_000, 10)),
    ),
    Row(
        "error correlation of 200 models, 100,000 rows",
        lambda r: diversity(r, (200, 10**5, 0)),
    ),
    Row("mean of 10 members, 1 x 10", lambda r: predict(r, (10, 1, 10), median=False)),
    Row(
        "mean of 10 members, 200,000 x 10",
        lambda r: predict(r, (10, 200_000, 10), median=False),
    ),
    Row(
        "median of 10 members, 50,000 x 10",
        lambda r: predict(r, (10, 50_000, 10), median=True),
    ),
]
