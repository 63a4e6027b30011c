"""Rows of token ids to a model's inputs."""

from typing import Any

import lightbinpack
import seqpacker
import torch

from jobs import Call, Job, Program, Row


def pad(rng: Any, rows: int, longest: int) -> Job:
    lengths = rng.integers(1, longest + 1, rows)
    sequences = [torch.arange(1, length + 1) for length in lengths]

    def with_torch() -> Any:
        ids = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True)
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
    Row("`pad_encodings`, 32 rows to 128", lambda r: pad_encodings(r, 32, 128), 10),
    Row("`pad_encodings`, 256 rows to 512", lambda r: pad_encodings(r, 256, 512), 10),
    Row("`pad_encodings`, 64 rows to 8192", lambda r: pad_encodings(r, 64, 8192), 10),
    Row("pack 1M lengths into 2048", lambda r: pack(r, 10**6, 2048), 7),
]
