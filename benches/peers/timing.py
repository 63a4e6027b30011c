"""Runs every side of a job, and checks their answers."""

import json
import math
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jobs import Call, Job, Program, Side

HERE = Path(__file__).parent
OURS = "Batchwise"
# As in src/lib.rs.
SHORTEST_RUN = 200e-6


@dataclass
class Timer:
    # The features of Cargo.toml that are built together, so that tensor-core is built once.
    crates: list[str]
    rounds: int
    seconds: float
    simd: str | None
    built: dict[str, str] = field(default_factory=dict)

    def machine(self) -> tuple[float, str]:
        """The bytes that all cores read from memory in a second, and the SIMD level in use."""
        with self.saved({"bytes": 1 << 30}) as folder:
            runs = [
                self.run(Program("machine", "read"), folder) for _ in range(self.rounds)
            ]
        seconds, (read, level) = min(runs)

        return read / seconds, level

    def compare(self, job: Job) -> dict[str, float]:
        """Each side's best time. The sides take turns, so that a slow spell hits them all."""
        sides = job.peers | job.recipes | {OURS: job.ours}
        for side in sides.values():
            if isinstance(side, Program):
                self.build(side.binary)
        times, expected = dict.fromkeys(sides, math.inf), job.expected
        with self.saved(job.inputs) as folder:
            for _ in range(self.rounds):
                for name, side in sides.items():
                    seconds, answer = self.run(side, folder)
                    times[name] = min(times[name], seconds)
                    expected = answer if expected is None else expected
                    np.testing.assert_allclose(
                        np.asarray(answer, float),
                        np.asarray(expected, float),
                        rtol=side.tolerance or job.tolerance,
                        equal_nan=False,
                        strict=True,
                        err_msg=f"the answer of {name} is wrong",
                    )
        return times

    @contextmanager
    def saved(self, inputs: dict[str, Any]) -> Iterator[str]:
        options: dict[str, Any] = {"seconds": self.seconds, "simd": self.simd}
        with tempfile.TemporaryDirectory() as folder:
            for name, value in inputs.items():
                if isinstance(value, np.ndarray):
                    np.save(Path(folder, name), value)
                else:
                    options[name] = value
            Path(folder, "options.json").write_text(json.dumps(options))
            yield folder

    def build(self, binary: str) -> str:
        if binary not in self.built:
            features = self.crates if binary in [*self.crates, "machine"] else [binary]
            command = ["cargo", "build", "--quiet", "--release", "--bin", binary]
            command += ["--features", ",".join(features)]
            command += ["--message-format", "json-render-diagnostics"]
            messages = subprocess.check_output(command, cwd=HERE).splitlines()
            self.built[binary] = json.loads(messages[-2])["executable"]
        return self.built[binary]

    def run(self, side: Side, folder: str) -> tuple[float, Any]:
        if isinstance(side, Call):
            return self.call(side)
        command = [self.build(side.binary), side.job, folder]
        seconds, answer = json.loads(subprocess.check_output(command))
        return seconds, answer

    def call(self, side: Call) -> tuple[float, Any]:
        start = time.perf_counter()
        result = side.run()
        best, calls = time.perf_counter() - start, 1
        answer = side.answer(result)
        del result
        # The first call may have loaded or compiled code, so even a slow one is made again,
        # by the next round if it is very slow.
        deadline = time.perf_counter() + (self.seconds if best < 1 else 0)
        while (start := time.perf_counter()) < deadline:
            for _ in range(calls):
                side.run()
            elapsed = time.perf_counter() - start
            best = min(best, elapsed / calls)
            calls *= 2 if elapsed < SHORTEST_RUN else 1
        return best * side.scale, answer
