# /// script
# requires-python = ">=3.11"
# dependencies = ["autogluon.core==1.6.3", "numpy==2.4.6", "scikit-learn==1.9.1"]
# ///
"""Compares AutoSelector with AutoGluon's 25-round greedy selection on test rows.

Each task's models are trained once. Their unseen rows are split 20 times into validation rows,
which both selectors get, and test rows, which score them.
"""

import argparse
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from autogluon.core.metrics import Scorer, get_metric, make_scorer
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection
from autogluon.core.utils import get_pred_from_proba
from pools import TASKS, Array, pool

ROOT = Path(__file__).resolve().parents[3]
SPLITS = 20
METRICS = {
    "binary": ["log_loss", "accuracy", "roc_auc"],
    "multiclass": ["log_loss", "accuracy"],
    "regression": ["rmse", "mae"],
}


def log_loss(targets: Array, probabilities: Array) -> float:
    true_class = probabilities[np.arange(len(targets)), targets]
    return float(-np.log(true_class.clip(np.finfo(float).eps)).mean())


def accuracy(targets: Array, classes: Array) -> float:
    return float(np.mean(targets == classes))


def scorer(metric: str, problem: str) -> Scorer:
    """AutoGluon's metric. Two are in plain NumPy, since scikit-learn's checks take minutes."""
    if (metric, problem) == ("log_loss", "multiclass"):
        return make_scorer(
            metric, log_loss, optimum=0, greater_is_better=False, needs_proba=True
        )
    if metric == "accuracy":
        return make_scorer(metric, accuracy, needs_class=True)
    return get_metric(metric, problem)


@dataclass
class Outcome:
    """One selector's test error and number of members, for each split."""

    errors: Array
    members: Array


@dataclass
class Contest:
    """One task and metric."""

    name: str
    metric: str
    cache: Path

    def __post_init__(self) -> None:
        self.task = TASKS[self.name]
        self.scorer = scorer(self.metric, self.task.problem)
        self.predictions, self.targets = pool(self.name, self.cache)
        orders = (
            np.random.default_rng(n).permutation(len(self.targets))
            for n in range(SPLITS)
        )
        self.splits = [np.split(order, [self.task.validation_rows]) for order in orders]

    def autogluon(self) -> Array:
        path = self.cache / f"{self.name}-{self.metric}.npy"
        if not path.exists():
            fits = (
                EnsembleSelection(25, self.task.problem, self.scorer).fit(
                    list(self.predictions[:, rows]), self.targets[rows]
                )
                for rows, _ in self.splits
            )
            np.save(path, [fit.weights_ for fit in fits])
        return np.asarray(np.load(path))

    def auto_selector(self) -> Array:
        request = {
            "metric": self.metric,
            "shape": self.predictions.shape,
            "predictions": self.predictions.ravel().tolist(),
            "targets": self.targets.tolist(),
            "splits": [rows.tolist() for rows, _ in self.splits],
        }
        command = (
            "cargo run -q --release -p batchwise-ensemble-selection --example study"
        )
        reply = subprocess.check_output(
            command.split(), input=json.dumps(request), text=True, cwd=ROOT
        )
        return np.array(json.loads(reply))

    def test(self, weights: Array) -> Outcome:
        errors = []
        for mix, (_, rows) in zip(weights, self.splits, strict=True):
            blend = np.tensordot(mix, self.predictions[:, rows], 1)
            if self.task.problem != "regression":
                blend = blend.clip(0, 1)
            if self.scorer.needs_pred:
                blend = get_pred_from_proba(blend, self.task.problem)
            errors.append(self.scorer.error(self.targets[rows], blend))
        return Outcome(np.array(errors), (weights > 0).sum(axis=1))


def record(ours: Array, theirs: Array) -> Array:
    """Wins, ties and losses."""
    tied = np.isclose(ours, theirs, rtol=1e-9, atol=0)
    return np.array(
        [np.sum(~tied & (ours < theirs)), tied.sum(), np.sum(~tied & (ours > theirs))]
    )


def show(counts: Array) -> str:
    return "-".join(map(str, counts))


def report(names: list[str], cache: Path) -> None:
    print(
        "| task | rows | metric | AutoGluon | `AutoSelector` | change | splits | members |"
    )
    print("|---|---:|---|---:|---:|---:|---:|---:|")
    by_mean, by_split, sizes = np.zeros(3, int), np.zeros(3, int), []
    for name in names:
        for metric in METRICS[TASKS[name].problem]:
            contest = Contest(name, metric, cache)
            theirs, ours = (
                contest.test(contest.autogluon()),
                contest.test(contest.auto_selector()),
            )
            before, after = theirs.errors.mean(), ours.errors.mean()
            splits = record(ours.errors, theirs.errors)
            by_mean += record(after, before)
            by_split += splits
            sizes.append([theirs.members.mean(), ours.members.mean()])
            print(
                f"| {name} | {contest.task.validation_rows} | {metric} | {before:.5f} | {after:.5f}"
                f" | {after / before - 1:+.2%} | {show(splits)}"
                f" | {sizes[-1][0]:.1f}, {sizes[-1][1]:.1f} |",
                flush=True,
            )
    print(
        f"\nWins, ties and losses: {show(by_mean)} by mean, {show(by_split)} by split."
    )
    print(
        "Mean members: {:.1f} for AutoGluon, {:.1f} for ours.".format(
            *np.mean(sizes, axis=0)
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help="by default, every held-out task")
    parser.add_argument(
        "--development", action="store_true", help="run the development tasks"
    )
    parser.add_argument("--cache", type=Path, default=ROOT / "target" / "study")
    options = parser.parse_args()
    group = [
        name for name, task in TASKS.items() if task.development == options.development
    ]
    report(options.tasks or group, options.cache)


if __name__ == "__main__":
    main()
