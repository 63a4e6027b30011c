"""Whole epochs, read as a training loop reads them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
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


def burn(kind: str) -> dict[str, Side]:
    return {
        "burn": Program("burn_loader", f"{kind} 0"),
        "burn, 2 workers": Program("burn_loader", f"{kind} 2"),
    }


def table(rng: Any, kind: str, shape: tuple[int, int], size: int, workers: int) -> Job:
    """A shuffled epoch of features and targets, with no peers yet."""
    x, y = rng.random(shape, dtype=np.float32), np.arange(shape[0])
    return Job(
        Program("dataloader", kind),
        {"features": x, "targets": y, "batch": size, "workers": workers},
        {},
        expected=checksum([(x * (2 if kind == "mapped samples" else 1), y)]),
        tolerance=1e-12,
        moved=x.nbytes + y.nbytes,
    )


def with_numpy(rng: Any, size: int, rows: int, gather: Callable[[Any], Any]) -> Call:
    def batches() -> Iterator[Any]:
        order = rng.permutation(rows)
        return (gather(order[start : start + size]) for start in range(0, rows, size))

    return epoch(batches)


def arrays(rng: Any, shape: tuple[int, int], size: int, workers: int) -> Job:
    job, rows = table(rng, "arrays", shape, size, workers), shape[0]
    x, y = job.inputs["features"], job.inputs["targets"]
    tx, ty = torch.from_numpy(x), torch.from_numpy(y)

    def select(at: Any) -> Any:
        return tx.index_select(0, at), ty.index_select(0, at)

    def with_nodes(threads: int) -> Any:
        sampler = nodes.SamplerWrapper(torch.utils.data.RandomSampler(range(rows)))
        batches = nodes.Batcher(sampler, size, drop_last=False)
        gather = nodes.ParallelMapper(
            batches, lambda at: select(torch.as_tensor(at)), threads
        )
        return nodes.Loader(gather)

    job.peers = burn("arrays") | {
        "torchdata.nodes": epoch(partial(with_nodes, 0)),
        "torchdata.nodes, 2 threads": epoch(partial(with_nodes, 2)),
    }
    # The targets for narrow rows are set against `take`, so there it counts as a peer.
    take = with_numpy(rng, size, rows, lambda at: (x.take(at, 0), y.take(at)))
    (job.peers if shape[1] <= 32 else job.recipes)["numpy `take`"] = take
    job.recipes["torch `index_select`"] = epoch(
        lambda: map(select, torch.randperm(rows).split(size))
    )
    return job


def column_major(rng: Any, shape: tuple[int, int], size: int) -> Job:
    job = table(rng, "arrays", shape, size, 1)
    x = job.inputs["features"] = np.asfortranarray(job.inputs["features"])
    y = job.inputs["targets"]
    job.peers = {
        "numpy indexing": with_numpy(rng, size, len(y), lambda at: (x[at], y[at])),
        "numpy `take`": with_numpy(
            rng, size, len(y), lambda at: (x.T.take(at, 1).T, y[at])
        ),
    }
    return job


def samples(
    rng: Any, kind: str, shape: tuple[int, int], size: int, workers: int
) -> Job:
    job = table(rng, kind, shape, size, workers)
    job.peers = burn("samples" if kind == "concat" else kind)
    return job


def weighted(rng: Any, rows: int, draws: int, replacement: bool) -> Job:
    """The answer is the sum of the weights drawn, on which two random draws roughly agree."""
    weights = rng.random(rows)
    tensor = torch.from_numpy(weights)

    def with_torch() -> Any:
        return tensor[torch.multinomial(tensor, draws, replacement)].sum()

    def with_choice() -> Any:
        return rng.choice(weights, draws, replacement, weights / weights.sum()).sum()

    return Job(
        Program(
            "dataloader", "weighted" if replacement else "weighted without replacement"
        ),
        {"weights": weights, "draws": draws},
        {"torch `multinomial`": Call(with_torch), "numpy `choice`": Call(with_choice)},
        tolerance=3e-3,
    )


def split(rng: Any, rows: int, stratified: bool) -> Job:
    """The answer is the sum of each part's targets."""
    y = rng.integers(0, 10, rows)
    splitter = (StratifiedShuffleSplit if stratified else ShuffleSplit)(
        1, test_size=0.2
    )
    call = Call(
        lambda: next(splitter.split(y, y)), lambda parts: [y[at].sum() for at in parts]
    )
    return Job(
        Program("dataloader", "stratified split" if stratified else "split"),
        {"targets": y},
        {"scikit-learn": call},
        expected=[0.8 * y.sum(), 0.2 * y.sum()],
        tolerance=1e-4 if stratified else 1e-2,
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
        lambda r: arrays(r, (60_000, 784), 64, 1),
        2.5,
    ),
    Row(
        "shuffled epoch, 60,000 x 784, batch 64, no workers",
        lambda r: arrays(r, (60_000, 784), 64, 0),
    ),
    Row(
        "shuffled epoch, 1M x 32, batch 256, one worker",
        lambda r: arrays(r, (10**6, 32), 256, 1),
        3,
    ),
    Row(
        "shuffled epoch, 1M x 32, batch 256, no workers",
        lambda r: arrays(r, (10**6, 32), 256, 0),
    ),
    Row(
        "shuffled epoch, 1000 x 8, batch 32, no workers",
        lambda r: arrays(r, (1000, 8), 32, 0),
    ),
    Row(
        "shuffled epoch, 1000 x 49,152, batch 32, no workers",
        lambda r: arrays(r, (1000, 49_152), 32, 0),
    ),
    Row(
        "200,000 x 32, column-major, one worker",
        lambda r: column_major(r, (200_000, 32), 256),
    ),
    Row(
        "200,000 x 32 in a concat of 20 arrays, one worker",
        lambda r: samples(r, "concat", (200_000, 32), 256, 1),
    ),
    Row(
        "200,000 x 32 in a `Vec` of samples, one worker",
        lambda r: samples(r, "samples", (200_000, 32), 256, 1),
    ),
    Row(
        "200,000 x 32, a map on each sample, two workers",
        lambda r: samples(r, "mapped samples", (200_000, 32), 256, 2),
    ),
    Row(
        "stream of 10M generated pairs, batch 256",
        lambda _: stream("generated stream", 10**7),
        4,
    ),
    Row(
        "stream of 10M pairs from a slice",
        lambda _: stream("borrowed stream", 10**7),
        4,
    ),
    Row(
        "stream of 10M pairs from a `Vec`, which it frees",
        lambda _: stream("owned stream", 10**7),
    ),
    Row("a transform of 40 µs a sample, two workers", lambda _: transform(4096), 0.95),
    Row(
        "first batch after resuming 1M x 32 at 90%",
        lambda r: resume(r, 10**6, 32, 256),
        10,
    ),
    Row("1M weighted draws from 1M", lambda r: weighted(r, 10**6, 10**6, True)),
    Row(
        "500,000 weighted draws from 1M, no replacement",
        lambda r: weighted(r, 10**6, 500_000, False),
    ),
    Row("random split of 1M", lambda r: split(r, 10**6, False)),
    Row("stratified split of 1M", lambda r: split(r, 10**6, True)),
]
