# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "autogluon.core==1.6.3",
#     "numpy==2.4.6",
#     "polars==2.2.0",
#     "scikit-learn==1.9.1",
#     "scors==0.3.0",
#     "seqpacker==0.1.3",
#     "torch==2.16.0",
#     "torchmetrics==1.9.0",
# ]
# ///
"""Times Batchwise and Python's libraries on the same data, and prints a Markdown table.

An argument keeps the rows whose titles contain it.
"""

import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from jobs import JOBS, Job

TOLERANCE = 1e-4


def time_peer(run: Callable[[], Any]) -> tuple[float, Any]:
    """The best time within about a second, and the result."""
    start, best = time.perf_counter(), math.inf
    while True:
        begun = time.perf_counter()
        result = run()
        best = min(best, time.perf_counter() - begun)
        if time.perf_counter() - start > 1:
            return best, result
        del result


def time_ours(job: Job) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        for name, array in job.arrays.items():
            np.save(Path(folder, name), array)
        command = ["cargo", "run", "--quiet", "--release", "--example", "ours", "--"]
        arguments = [job.name, folder, str(job.number)]
        output = subprocess.check_output(
            command + arguments, cwd=Path(__file__).parents[2]
        )
    seconds, answer = map(float, output.split())
    return seconds, answer


def show(seconds: float) -> str:
    scale, unit = (
        (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    )
    return f"{seconds * scale:.3g} {unit}"


def main() -> None:
    print("| work | Batchwise | peer | its time | ratio |\n|---|---|---|---|---|")
    for title, make in JOBS.items():
        if not all(word in title for word in sys.argv[1:]):
            continue
        job = make(np.random.default_rng(0))
        ours, answer = time_ours(job)
        times = {}
        for peer, run in job.peers.items():
            times[peer], result = time_peer(run)
            theirs = float(job.answer(result))
            if not math.isclose(answer, theirs, rel_tol=TOLERANCE):
                sys.exit(f"{title}: we give {answer}, and {peer} gives {theirs}")
        peer = min(times, key=times.__getitem__)
        ratio = times[peer] / ours
        print(
            f"| {title} | {show(ours)} | {peer} | {show(times[peer])} | {ratio:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
