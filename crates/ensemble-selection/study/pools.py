"""The study's tasks, and a pool of about 40 scikit-learn models trained on each."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets, ensemble, linear_model, neighbors, neural_network, tree
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

Array = NDArray[Any]
ROWS = 3600
MOST_TRAINING_ROWS = 600


@dataclass(frozen=True)
class Task:
    """A data set. `AutoSelector`'s settings were chosen on the `development` ones alone."""

    problem: str
    validation_rows: int
    load: Callable[[], tuple[Array, Array]]
    development: bool = False


def digits_parity() -> tuple[Array, Array]:
    features, digit = datasets.load_digits(return_X_y=True)
    return features, digit % 2


def noisy_moons() -> tuple[Array, Array]:
    features, target = datasets.make_moons(ROWS, noise=0.35, random_state=0)
    return np.c_[features, np.random.default_rng(0).normal(size=(ROWS, 4))], target


def heavy_tails() -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 8))
    signal = 2 * x[:, 0] + x[:, 1] * x[:, 2] + 2 * (x[:, 3] > 0.5)
    return x, signal + rng.standard_t(3, ROWS)


def clusters(**options: Any) -> Callable[[], tuple[Array, Array]]:
    return partial(datasets.make_classification, ROWS, random_state=1, **options)


def generated(make: Any, **options: Any) -> Callable[[], tuple[Array, Array]]:
    return partial(make, n_samples=ROWS, random_state=0, **options)


def bundled(load: Any) -> Callable[[], tuple[Array, Array]]:
    return partial(load, return_X_y=True)


TASKS = {
    "breast-cancer": Task("binary", 170, bundled(datasets.load_breast_cancer), True),
    "clusters-2": Task("binary", 600, clusters(n_informative=8, flip_y=0.1), True),
    "clusters-4": Task("multiclass", 300, clusters(n_informative=8, n_classes=4), True),
    "quantiles-3": Task(
        "multiclass",
        800,
        generated(datasets.make_gaussian_quantiles, n_features=6),
        True,
    ),
    "friedman-1": Task(
        "regression", 800, generated(datasets.make_friedman1, noise=1), True
    ),
    "heavy-tails": Task("regression", 250, heavy_tails, True),
    "digits-parity": Task("binary", 500, digits_parity),
    "hastie": Task("binary", 1000, generated(datasets.make_hastie_10_2)),
    "moons": Task("binary", 300, noisy_moons),
    "rare-positives": Task("binary", 800, clusters(n_informative=6, weights=[0.9])),
    "digits": Task("multiclass", 500, bundled(datasets.load_digits)),
    "wine": Task("multiclass", 50, bundled(datasets.load_wine)),
    "clusters-6": Task(
        "multiclass", 1000, clusters(n_informative=10, n_classes=6, flip_y=0.05)
    ),
    "diabetes": Task("regression", 130, bundled(datasets.load_diabetes)),
    "friedman-2": Task(
        "regression", 400, generated(datasets.make_friedman2, noise=100)
    ),
    "friedman-3": Task(
        "regression", 1000, generated(datasets.make_friedman3, noise=0.1)
    ),
}


def models(regression: bool) -> list[Any]:
    """Trees, forests, boosting, neighbours, networks, kernels and linear models."""
    suffix = "Regressor" if regression else "Classifier"

    def family(module: Any, name: str) -> Any:
        return getattr(module, name + suffix)

    def linear(strength: float) -> Any:
        if regression:
            return linear_model.Ridge(strength)
        return linear_model.LogisticRegression(C=1 / strength)

    pool = [
        family(tree, "DecisionTree")(max_depth=d, min_samples_leaf=5)
        for d in (3, 6, None)
    ]
    pool += [
        family(ensemble, name)(40, min_samples_leaf=leaf, max_features=features)
        for name in ("RandomForest", "ExtraTrees")
        for leaf, features in ((1, "sqrt"), (1, 0.7), (4, 0.4), (12, 0.7))
    ]
    pool += [
        family(ensemble, "HistGradientBoosting")(
            max_iter=40, learning_rate=rate, max_depth=depth, max_bins=32
        )
        for rate, depth in ((0.1, 2), (0.3, 1), (0.3, 3), (0.1, 5), (0.2, 6))
    ]
    pool += [
        family(neighbors, "KNeighbors")(k, weights=weights)
        for k in (3, 10, 30)
        for weights in ("uniform", "distance")
    ]
    pool += [
        family(neural_network, "MLP")(
            hidden_layer_sizes=layers, alpha=alpha, learning_rate_init=0.01, max_iter=60
        )
        for layers in ((16,), (64,), (32, 32))
        for alpha in (0.001, 0.5)
    ]
    pool += [linear(strength) for strength in (0.1, 3, 100)]
    pool += [
        make_pipeline(Nystroem(gamma=gamma, n_components=150), linear(strength))
        for gamma in (0.01, 0.05, 0.2)
        for strength in (0.02, 0.5)
    ]
    if regression:
        return pool + [SVR(C=c) for c in (0.3, 3, 30)]
    shrunk = [
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage=s) for s in (0.05, 0.5)
    ]
    return [*pool, *shrunk, GaussianNB(var_smoothing=0.01)]


def train(task: Task) -> tuple[Array, Array]:
    """Every model's predictions on the rows that it was not trained on, and their targets."""
    features, targets = task.load()
    regression = task.problem == "regression"
    if regression:
        targets = (targets - targets.mean()) / targets.std()
    else:
        targets = np.unique(targets, return_inverse=True)[1]
    seen, unseen, seen_targets, unseen_targets = train_test_split(
        StandardScaler().fit_transform(features),
        targets,
        train_size=min(MOST_TRAINING_ROWS, len(targets) * 2 // 5),
        stratify=None if regression else targets,
        random_state=0,
    )
    predictions = []
    for seed, model in enumerate(models(regression)):
        model.set_params(
            **{key: seed for key in model.get_params() if "random_state" in key}
        )
        with warnings.catch_warnings(action="ignore"):
            model.fit(seen, seen_targets)
        predictions.append(
            model.predict(unseen) if regression else model.predict_proba(unseen)
        )
    stacked = np.stack(predictions)
    if task.problem == "binary":
        stacked = stacked[:, :, 1]
    if not regression:
        stacked = stacked.clip(0, 1)
    return stacked.astype(np.float32), unseen_targets


def pool(name: str, cache: Path) -> tuple[Array, Array]:
    """As `train`, kept in `cache` for the next run."""
    path = cache / f"{name}.npz"
    if not path.exists():
        predictions, targets = train(TASKS[name])
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, predictions=predictions, targets=targets)
    with np.load(path) as saved:
        return saved["predictions"], saved["targets"]
