"""Whole epochs, read as a training loop reads them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torchdata import nodes

from jobs import Call, Job, Program, Row, Side


def checksum(batches: Iterable[Any]) -> Any:
    """The number of rows, and a sum that pairs each row's features with its target."""
    pairs = ((np.asarray(x), np.asarray(y)) for x, y in batches)
    return np.sum([(len(y), x.sum(1, dtype=float) @ y) for x, y in pairs], 0)


def epoch(batches: Callable[[], Iterable[Any]]) -> Call:
    def drain() -> None:
        for _ in batches():
            pass

    return Call(drain, lambda _: checksum(batches()))


def arrays(rng: Any, rows: int, width: int, size: int, workers: int, take: bool) -> Job:
    """`take` says whether NumPy's `take` counts as a peer or as a recipe."""
    x, y = rng.random((rows, width), dtype=np.float32), np.arange(rows)
    tx, ty = torch.from_numpy(x), torch.from_numpy(y)

    def select(at: Any) -> Any:
        return tx.index_select(0, at), ty.index_select(0, at)

    def with_numpy() -> Iterator[Any]:
        order = rng.permutation(rows)
        for start in range(0, rows, size):
            at = order[start : start + size]
            yield x.take(at, 0), y.take(at)

    def with_nodes(threads: int) -> Any:
        sampler = nodes.SamplerWrapper(torch.utils.data.RandomSampler(range(rows)))
        batches = nodes.Batcher(sampler, size, drop_last=False)
        gather = nodes.ParallelMapper(
            batches, lambda at: select(torch.as_tensor(at)), threads
        )
        return nodes.Loader(gather)

    peers: dict[str, Side] = {
        "torchdata.nodes": epoch(partial(with_nodes, 0)),
        "torchdata.nodes, 2 threads": epoch(partial(with_nodes, 2)),
        "burn": Program("burn", "arrays"),
        "burn, 2 workers": Program("burn", "arrays on two workers"),
    }
    recipes: dict[str, Side] = {
        "torch `index_select`": epoch(
            lambda: map(select, torch.randperm(rows).split(size))
        )
    }
    (peers if take else recipes)["numpy `take`"] = epoch(with_numpy)
    return Job(
        Program("dataloader", "arrays"),
        {"features": x, "targets": y, "batch": size, "workers": workers},
        peers,
        recipes=recipes,
        expected=checksum([(x, y)]),
        tolerance=1e-12,
        moved=x.nbytes + y.nbytes,
    )


def stream(kind: str, rows: int) -> Job:
    return Job(
        Program("dataloader", kind),
        {"rows": rows, "batch": 256},
        {"ai-dataloader": Program("ai_dataloader", kind)},
        expected=rows * (rows - 1),
        tolerance=1e-12,
    )


def transform(rows: int) -> Job:
    peer = Program("dataloader", "transform on bare threads")
    return Job(
        Program("dataloader", "transform"), {"rows": rows}, {"2 bare threads": peer}
    )


def resume(rng: Any, rows: int, width: int, size: int) -> Job:
    """The answer is whether the batch is that of an unbroken run."""
    import grain

    x, y = rng.random((rows, width), dtype=np.float32), np.arange(rows)
    done = rows // size * 9 // 10
    order = grain.MapDataset.range(rows).shuffle(7).batch(size)
    batches = order.map(lambda at: (x.take(at, 0), y.take(at)))
    loader = batches.to_iter_dataset(
        grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    )

    def first() -> Any:
        resumed = iter(loader)
        resumed.set_state({"next_index": done})
        return next(resumed)

    return Job(
        Program("dataloader", "resume"),
        {"features": x, "targets": y, "batch": size, "done": done},
        {
            "Grain": Call(
                first, lambda batch: np.array_equal(batch[0], batches[done][0])
            )
        },
        expected=True,
    )


ROWS = [
    Row(
        "shuffled epoch, 60,000 x 784, batch 64, one worker",
        lambda r: arrays(r, 60_000, 784, 64, 1, False),
        2.5,
    ),
    Row(
        "shuffled epoch, 1M x 32, batch 256, one worker",
        lambda r: arrays(r, 10**6, 32, 256, 1, True),
        3,
    ),
    Row(
        "stream of 10M generated pairs, batch 256",
        lambda _: stream("generated stream", 10**7),
        4,
    ),
    Row(
        "stream of 10M pairs from a `Vec`", lambda _: stream("stored stream", 10**7), 4
    ),
    Row("a transform of 40 µs a sample, two workers", lambda _: transform(4096), 0.95),
    Row(
        "first batch after resuming 1M x 32 at 90%",
        lambda r: resume(r, 10**6, 32, 256),
        10,
    ),
]
