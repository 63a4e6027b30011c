# /// script
# requires-python = "==3.11.*"
# dependencies = [
#     "autogluon.core==1.6.3",
#     "grain==0.2.19",
#     "lightbinpack==0.1.1",
#     "matplotlib==3.11.2",
#     "numpy==2.4.6",
#     "pandas==2.3.3",
#     "polars==2.2.0",
#     "pyarrow==24.0.0",
#     "rapidfuzz==4.0.1",
#     "rapidstats==0.4.2",
#     "scikit-learn==1.9.1",
#     "scors==0.3.0",
#     "seqpacker==0.1.3",
#     "torch==2.16.0",
#     "torchdata==0.11.0",
#     "torchmetrics==1.9.0",
# ]
# ///
"""Times Batchwise beside its peers on the same data, checks the answers, and prints a table."""

import argparse
import importlib
import os

# These pin OpenBLAS to other kernels than the CPU's best, and are read as NumPy loads.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np

import table
from jobs import Row
from timing import Timer

CRATES = ["dataloader", "encoding", "padding", "metrics", "ensemble"]


def rows_of(crates: list[str]) -> list[tuple[str, Row]]:
    """Each crate's peers are loaded only now, since some take seconds to."""
    return [
        (crate, row)
        for crate in crates
        for row in importlib.import_module(f"rows.{crate}").ROWS
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "crate", nargs="?", choices=CRATES, help="only this crate's rows"
    )
    parser.add_argument(
        "texts", nargs="*", help="only rows with one of these in their title"
    )
    parser.add_argument(
        "--rounds", type=int, default=2, help="turns that each side gets"
    )
    parser.add_argument(
        "--seconds", type=float, default=0.3, help="the length of a turn"
    )
    parser.add_argument(
        "--simd", help="our SIMD level, such as avx2, in place of the best"
    )
    parser.add_argument("--write", action="store_true", help="put the rows in the docs")
    options = parser.parse_args()

    crates = [options.crate] if options.crate else CRATES
    texts = options.texts or [""]
    rows = [
        (crate, row)
        for crate, row in rows_of(crates)
        if any(text in row.title for text in texts)
    ]
    if not rows:
        parser.error("no row has that in its title")

    timer = Timer(crates, options.rounds, options.seconds, options.simd)
    bandwidth, level = timer.machine()
    print(
        f"{os.cpu_count()} cores, {level}, reading memory at {bandwidth / 1e9:.0f} GB/s\n"
    )
    print(table.HEAD)
    lines = []
    for crate, row in rows:
        job = row.make(np.random.default_rng(0))
        for line in table.lines(crate, row, job, timer.compare(job), bandwidth):
            print(line, flush=True)
            lines.append(line)
    if options.write:
        titles = [(crate, row.title) for crate, row in rows_of(CRATES)]
        importlib.import_module("publish").write(lines, titles)


if __name__ == "__main__":
    main()
