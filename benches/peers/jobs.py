"""What a row of the comparison is made of."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np


@dataclass
class Program:
    """The job of this name in `src/bin/<binary>.rs`."""

    binary: str
    job: str
    _: KW_ONLY
    # In place of the job's, for a peer that is known to be less exact.
    tolerance: float | None = None


@dataclass
class Call:
    """A peer in Python. `answer` turns its result into numbers, and is not timed."""

    run: Callable[[], Any]
    answer: Callable[[Any], Any] = np.asarray
    _: KW_ONLY
    tolerance: float | None = None
    # For a slow peer that does only part of the work: what its time is multiplied by.
    scale: float = 1


Side = Program | Call


@dataclass
class Job:
    """One piece of work, with its data and everyone's way of doing it."""

    ours: Program
    # For the programs. Arrays are saved as .npy files, and the rest as JSON.
    inputs: dict[str, Any]
    # Libraries. The fastest is the one that the target refers to.
    peers: dict[str, Side]
    _: KW_ONLY
    # Hand-written ways. The fastest gets a line of its own if it beats every peer.
    recipes: dict[str, Side] = field(default_factory=dict)
    # The right answer. By default, it is the first peer's.
    expected: Any = None
    # Relative.
    tolerance: float = 1e-5
    # The bytes that any way must read and write, where memory is what limits the work.
    moved: float = 0


@dataclass
class Row:
    """`make` is called only if the row is run, with a generator that is always seeded alike."""

    title: str
    make: Callable[[np.random.Generator], Job]
    target: float = 2
