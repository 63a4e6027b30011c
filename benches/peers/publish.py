"""Puts new lines into the docs' table, and makes the README's rows and chart from that table."""

import re
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from table import HEAD, SAME, Line

ROOT = Path(__file__).parents[2]
README_HEAD = "| work | Batchwise | peer | ratio |\n|---|--:|---|--:|"
HEADLINES = [
    "shuffled epoch, 1M x 32, batch 256, one worker",
    "hash 1M tokens",
    "ids and mask, 256 rows to 512",
    "ROC-AUC, 10M",
    "100 greedy rounds, 200 models, 10,000 x 10, log loss",
]


def find(head: str, text: str) -> re.Match[str]:
    """The lines of the table that starts with `head`."""
    table = re.search(rf"(?<={re.escape(head)}\n)(\|.*\n)*", text)
    if table is None:
        raise ValueError(f"there is no table with the head\n{head}")
    return table


def replace(path: Path, head: str, lines: list[str]) -> None:
    text = path.read_text("utf-8")
    start, end = find(head, text).span()
    path.write_text(
        text[:start] + "".join(f"{line}\n" for line in lines) + text[end:], "utf-8"
    )


def by_row(lines: list[Line]) -> dict[tuple[str, str], list[Line]]:
    """A recipe's line goes with the one before it."""
    rows: dict[tuple[str, str], list[Line]] = {}
    for line in lines:
        if line.work != SAME:
            row = rows[line.crate, line.work] = []
        row.append(line)
    return rows


def write(new: list[Line], titles: list[tuple[str, str]]) -> None:
    """`titles` has the crate and title of every row. Those that were not run stay as they were."""
    page = ROOT / "docs/benchmarks.md"
    old = map(Line.parse, find(HEAD, page.read_text("utf-8"))[0].splitlines())
    rows = by_row([*old, *new])
    lines = [line for title in titles for line in rows.get(title, [])]
    replace(page, HEAD, [str(line) for line in lines])
    headlines = [
        f"| {line.work} | {line.ours} | {line.peer}: {line.theirs} | {line.ratio} |"
        for line in lines
        if line.work in HEADLINES
    ]
    replace(ROOT / "README.md", README_HEAD, headlines)
    draw(lines, ROOT / "docs/images/speed.svg")


def draw(lines: list[Line], path: Path) -> None:
    """One dot for each row, against the fastest of its peers and recipes."""
    crates = list(dict.fromkeys(line.crate for line in lines))
    rows = [row[-1] for row in by_row(lines).values()]
    ratios = np.array([float(row.ratio.replace(",", "")) for row in rows])
    # Dots take turns at five heights, so that few hide each other.
    heights = [
        crates.index(row.crate) + (at * 2 % 5 - 2) / 9 for at, row in enumerate(rows)
    ]

    figure = Figure(figsize=(7.5, 3), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="0.4", linewidth=1)
    axes.axvline(2, color="0.4", linewidth=1, linestyle=":")
    axes.scatter(
        ratios, heights, 24, np.where(ratios >= 2, "#0072b2", "#d55e00"), zorder=2
    )
    axes.set_xscale("log")
    ticks = [1, 2, 5, 10, 100, 1000]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.set_yticks(range(len(crates)), crates)
    axes.set_ylim(len(crates) - 0.5, -0.5)
    axes.set_xlabel(
        "speed against the fastest peer or hand-written recipe; a dot is one benchmark"
    )
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(which="both", left=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "batchwise"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
