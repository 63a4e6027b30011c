"""Rows of token ids to a model's inputs."""

from typing import Any

import lightbinpack
import numpy as np
import seqpacker
import torch
from torch.nn.utils.rnn import pad_sequence

from jobs import Call, Job, Program, Row


def pad(rng: Any, rows: int, longest: int) -> Job:
    lengths = rng.integers(1, longest + 1, rows)
    sequences = [torch.arange(1, length + 1) for length in lengths]

    def with_torch() -> Any:
        ids = pad_sequence(sequences, batch_first=True)
        return ids, (ids != 0).long()

    call = Call(
        with_torch, lambda both: [both[0].numel(), both[0].sum(), both[1].sum()]
    )
    return Job(
        Program("padding", "pad"),
        {"lengths": lengths},
        {"torch `pad_sequence`": call, "tokenizers": Program("tokenizers", "pad")},
        tolerance=1e-12,
        moved=16 * rows * lengths.max() + 4 * lengths.sum(),
    )


def sums(planes: Any) -> Any:
    return [plane.sum() for plane in planes]


def four_planes(rng: Any, rows: int, longest: int, time_major: bool) -> Job:
    lengths = rng.integers(1, longest + 1, rows)
    sequences = [torch.arange(1, length + 1) for length in lengths]
    steps = torch.arange(lengths.max()).unsqueeze(int(time_major))

    def with_torch() -> Any:
        ids = pad_sequence(sequences, batch_first=not time_major)
        mask = (ids != 0).long()
        return ids, mask, torch.zeros_like(ids), mask * steps

    return Job(
        Program("padding", "planes"),
        {"lengths": lengths, "time major": time_major},
        {"torch `pad_sequence`": Call(with_torch, sums)},
        tolerance=1e-12,
        moved=32 * rows * lengths.max() + 4 * lengths.sum(),
    )


def clips(rng: Any, rows: int, longest: int, depth: int, time_major: bool) -> Job:
    lengths = rng.integers(1, longest + 1, rows)
    sequences = [torch.ones(length, depth) for length in lengths]
    call = Call(
        lambda: pad_sequence(sequences, batch_first=not time_major),
        lambda values: values.sum((1, 2)),
    )
    return Job(
        Program("padding", "clips"),
        {"lengths": lengths, "depth": depth, "time major": time_major},
        {"torch `pad_sequence`": call},
        moved=4 * depth * (rows * lengths.max() + lengths.sum()),
    )


def flatten(rng: Any, rows: int, longest: int) -> Job:
    """Ids, positions and labels. Each row's ids count from 1."""
    lengths = rng.integers(1, longest + 1, rows)
    sequences = [np.arange(1, length + 1) for length in lengths]

    def with_numpy() -> Any:
        ids, starts = np.concatenate(sequences), np.cumsum(lengths) - lengths
        labels = ids.copy()
        labels[starts] = -100
        return ids, np.arange(len(ids)) - np.repeat(starts, lengths), labels

    return Job(
        Program("padding", "flatten"),
        {"lengths": lengths},
        {"numpy": Call(with_numpy, sums)},
        tolerance=1e-12,
    )


def token_mask(rng: Any, rows: int, longest: int) -> tuple[Any, Any]:
    lengths = rng.integers(1, longest + 1, rows)
    return lengths, torch.from_numpy(np.arange(lengths.max()) < lengths[:, None])


def causal_mask(rng: Any, rows: int, longest: int) -> Job:
    lengths, mask = token_mask(rng, rows, longest)
    keys, lower = (
        mask[:, None, None],
        torch.ones(2 * [mask.shape[1]], dtype=torch.bool).tril(),
    )
    arrays = keys.numpy(), lower.numpy()
    return Job(
        Program("padding", "causal mask"),
        {"lengths": lengths},
        {
            "torch": Call(lambda: keys & lower, torch.sum),
            "numpy": Call(lambda: arrays[0] & arrays[1], np.sum),
        },
        tolerance=1e-12,
        moved=rows * lower.numel(),
    )


def reduce(rng: Any, rows: int, longest: int, depth: int, way: str) -> Job:
    lengths, mask = token_mask(rng, rows, longest)
    states = rng.random((*mask.shape, depth), dtype=np.float32)
    hidden, numbers = torch.from_numpy(states), mask.long()

    def mean() -> Any:
        weights = numbers.float()
        return (weights[:, None] @ hidden)[:, 0] / weights.sum(1, keepdim=True)

    def greatest() -> Any:
        return torch.stack(
            [
                row[:n].amax(0)
                for row, n in zip(hidden, numbers.sum(1).tolist(), strict=True)
            ]
        )

    def last() -> Any:
        states = hidden[torch.arange(rows), numbers.sum(1) - 1]
        return torch.nn.functional.normalize(states)

    def unpad() -> Any:
        return hidden.flatten(0, 1).index_select(0, numbers.flatten().nonzero()[:, 0])

    run = {"mean": mean, "max": greatest, "last": last, "unpad": unpad}[way]
    return Job(
        Program("padding", way),
        {"hidden": states, "mask": numbers.numpy()},
        {"torch": Call(run, lambda values: values.double().sum())},
        moved=4 * depth * lengths.sum() * {"unpad": 2, "last": 0}.get(way, 1),
    )


def pad_encodings(rng: Any, rows: int, longest: int) -> Job:
    return Job(
        Program("padding", "pad encodings"),
        {"lengths": rng.integers(1, longest + 1, rows)},
        {"tokenizers": Program("tokenizers", "pad encodings")},
        tolerance=1e-12,
    )


def pack(rng: Any, rows: int, width: int) -> Job:
    """The answer is the number of bins."""
    lengths = rng.integers(1, width // 2, rows)
    packer, listed = seqpacker.Packer(capacity=width, strategy="obfd"), lengths.tolist()
    return Job(
        Program("padding", "pack"),
        {"lengths": lengths, "width": width},
        {
            # It gives the offsets between bins, one fewer than there are bins.
            "seqpacker": Call(
                lambda: packer.pack_flat(lengths), lambda flat: len(flat[1]) + 1
            ),
            "lightbinpack": Call(lambda: lightbinpack.obfd(listed, width), len),
        },
        tolerance=1e-12,
    )


ROWS = [
    Row("ids and mask, 32 rows to 128", lambda r: pad(r, 32, 128), 6),
    Row("ids and mask, 256 rows to 512", lambda r: pad(r, 256, 512), 6),
    Row("ids and mask, 64 rows to 8192", lambda r: pad(r, 64, 8192), 6),
    Row("ids and mask, 20,000 rows to 16", lambda r: pad(r, 20_000, 16)),
    Row("ids and mask, 2048 rows to 2048", lambda r: pad(r, 2048, 2048)),
    Row(
        "four owned planes, 64 rows to 8192", lambda r: four_planes(r, 64, 8192, False)
    ),
    Row(
        "four time-major planes, 256 rows to 512",
        lambda r: four_planes(r, 256, 512, True),
    ),
    Row("f32 clips, 32 to 1000 x 80", lambda r: clips(r, 32, 1000, 80, False)),
    Row("time-major f32 clips, 32 to 16,000", lambda r: clips(r, 32, 16_000, 1, True)),
    Row("`pad_encodings`, 4 rows to 16", lambda r: pad_encodings(r, 4, 16)),
    Row("`pad_encodings`, 32 rows to 128", lambda r: pad_encodings(r, 32, 128), 10),
    Row("`pad_encodings`, 256 rows to 512", lambda r: pad_encodings(r, 256, 512), 10),
    Row("`pad_encodings`, 64 rows to 8192", lambda r: pad_encodings(r, 64, 8192), 10),
    Row("pack 1M lengths into 2048", lambda r: pack(r, 10**6, 2048), 7),
    Row("pack 1000 lengths into 2048", lambda r: pack(r, 1000, 2048)),
    Row("flatten 256 rows of up to 512", lambda r: flatten(r, 256, 512)),
    Row("causal mask, 32 rows to 512", lambda r: causal_mask(r, 32, 512)),
    Row("mean pooling, 32 x 128 x 384", lambda r: reduce(r, 32, 128, 384, "mean")),
    Row("mean pooling, 64 x 512 x 768", lambda r: reduce(r, 64, 512, 768, "mean")),
    Row("max pooling, 32 x 128 x 384", lambda r: reduce(r, 32, 128, 384, "max")),
    Row(
        "normalized last token, 64 x 512 x 768",
        lambda r: reduce(r, 64, 512, 768, "last"),
    ),
    Row("unpad, 32 x 128 x 384", lambda r: reduce(r, 32, 128, 384, "unpad")),
]
