# /// script
# requires-python = ">=3.11"
# dependencies = ["autogluon.core==1.6.3", "numpy==2.4.6", "scikit-learn==1.9.1", "scipy==1.17.1"]
# ///
"""Writes seeded pools with AutoGluon's weights, scikit-learn's scores and SciPy's least losses."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from autogluon.core.metrics import get_metric, make_scorer
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn import metrics

Array = NDArray[Any]
ROUNDS = 25
# Predictions are saved as whole multiples of 1 / SCALE, which every float type reads exactly.
SCALE = 4096


def make_pool(
    rng: np.random.Generator, classes: int, models: int, rows: int
) -> tuple[Array, Array]:
    """Scaled predictions and targets. No classes means regression."""
    sizes = rng.uniform(0.6, 1.5, (models, 1, 1))
    errors = rng.normal(size=(rows, max(classes, 1))) * 0.6
    errors = errors + sizes * rng.normal(size=(models, *errors.shape))
    if classes == 0:
        targets = rng.integers(-5, 6, rows)
        return np.rint((targets + errors[:, :, 0]) * SCALE).astype(int), targets
    targets = rng.permutation(rows) % classes
    shares = softmax(1.5 * np.eye(classes)[targets] + errors, axis=2)
    counts = 1 + np.floor(shares * (SCALE - classes)).astype(int)
    counts[:, :, 0] += SCALE - counts.sum(axis=2)
    return counts[:, :, 1] if classes == 2 else counts, targets


def scores(
    classes: int, predicted: Array, targets: Array, weights: Array | None
) -> dict[str, float]:
    weighted = {"sample_weight": weights}
    if classes == 0:
        return {
            "RMSE": metrics.root_mean_squared_error(targets, predicted, **weighted),
            "MAE": metrics.mean_absolute_error(targets, predicted, **weighted),
        }
    labels = predicted > 0.5 if classes == 2 else predicted.argmax(axis=1)
    return {
        "log loss": metrics.log_loss(targets, predicted, **weighted),
        "accuracy": metrics.accuracy_score(targets, labels, **weighted),
        "ROC-AUC": metrics.roc_auc_score(
            targets, predicted, multi_class="ovr", **weighted
        ),
        "Brier score": metrics.brier_score_loss(targets, predicted, **weighted),
    }


def least_loss(
    classes: int, pool: Array, targets: Array, weights: Array | None
) -> float:
    def loss(mix: Array) -> float:
        blend = np.tensordot(mix, pool, 1)
        if classes == 0:
            return float(np.sqrt(np.average((blend - targets) ** 2, weights=weights)))
        if classes == 2:
            blend = np.c_[1 - blend, blend]
        return float(
            np.average(
                -np.log(blend[np.arange(len(targets)), targets]), weights=weights
            )
        )

    result = minimize(
        loss,
        np.full(len(pool), 1 / len(pool)),
        method="SLSQP",
        bounds=[(0, 1)] * len(pool),
        constraints={"type": "eq", "fun": lambda mix: mix.sum() - 1},
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    assert result.success
    return float(result.fun)


def make_case(seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    classes = (0, 2, 3)[seed % 3]
    scaled, targets = make_pool(
        rng, classes, int(rng.integers(5, 14)), int(rng.integers(30, 80))
    )
    weights = rng.integers(1, 6, len(targets)) if seed % 2 else None
    pool = scaled / SCALE
    problem = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    metric = get_metric("log_loss" if classes else "root_mean_squared_error", problem)
    if classes and weights is not None:
        # AutoGluon's own log loss takes no row weights, and they are then dropped.
        metric = make_scorer(
            "log_loss",
            metrics.log_loss,
            optimum=0,
            greater_is_better=False,
            needs_proba=True,
        )
    greedy = EnsembleSelection(ROUNDS, problem, metric)
    greedy.fit(list(pool), targets, sample_weight=weights)
    return {
        "seed": seed,
        "classes": classes,
        "models": len(pool),
        "scaled": scaled.ravel().tolist(),
        "targets": targets.tolist(),
        "row_weights": None if weights is None else weights.tolist(),
        "autogluon": greedy.weights_.tolist(),
        "first_model": scores(classes, pool[0], targets, weights),
        "least_loss": least_loss(classes, pool, targets, weights),
    }


if __name__ == "__main__":
    lines = [json.dumps(make_case(seed), separators=(",", ":")) for seed in range(24)]
    Path(__file__).with_name("pools.json").write_text(
        "[\n" + ",\n".join(lines) + "\n]\n"
    )
