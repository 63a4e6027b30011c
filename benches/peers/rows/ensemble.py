"""Ensembles from pools whose models share most of their error, as real ones do."""

from typing import Any

import numpy as np
from autogluon.core.metrics import get_metric
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

from jobs import Call, Job, Program, Row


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


def greedy(
    rng: Any, shape: tuple[int, int, int], metric: str, rounds: int, peer_rounds: int
) -> Job:
    """The answer is the score after `peer_rounds`, from which the peer's time is scaled."""
    problem, pool, targets = make_pool(rng, *shape)
    scorer = get_metric(metric, problem)

    def peer() -> Any:
        return (
            EnsembleSelection(peer_rounds, problem, scorer)
            .fit(list(pool), targets)
            .weights_
        )

    def score(weights: Any) -> Any:
        return abs(scorer(targets, np.tensordot(weights, pool, 1)))

    name = (
        "AutoGluon"
        if peer_rounds == rounds
        else f"AutoGluon, scaled from {peer_rounds}"
    )
    return Job(
        Program("ensemble", problem),
        {
            "pool": pool,
            "targets": targets,
            "metric": metric,
            "rounds": rounds,
            "peer rounds": peer_rounds,
        },
        {name: Call(peer, score, scale=rounds / peer_rounds)},
    )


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
        lambda r: greedy(r, (200, 10**5, 0), "root_mean_squared_error", 100, 100),
        150,
    ),
    Row(
        "100 greedy rounds, 200 models, 10,000 x 10, accuracy",
        lambda r: greedy(r, (200, 10_000, 10), "accuracy", 100, 2),
        350,
    ),
]
