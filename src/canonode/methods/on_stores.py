"""Running a method on a store, and writing its vectors as they are computed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from canonode.graph.record import key_columns
from canonode.kernels.memory import reusing_memory
from canonode.methods.alignment import Earlier
from canonode.methods.base import (
    EpochCallback,
    Scalable,
    VectorArray,
    _plain,
    draw_seed,
    own_torch_modes,
)
from canonode.methods.continuity import FINGERPRINT_ROWS
from canonode.methods.soundness import SAMPLE_ROWS, finite_vectors, warn_if_collapsed
from canonode.scale.job import Job
from canonode.scale.memory_plan import Budget, Needs, Size
from canonode.scale.space import RowMatrix
from canonode.vectors.vector_blocks import write_blocks


def most_bytes_in_memory(model: Scalable) -> float:
    """Past this, row blocks are the better plan even where there is memory."""
    return model._most_whole_bytes


def needs_in_blocks(model: Scalable, size: Size) -> Needs:
    return model._needs(size)


def adapt_to_budget(model: Scalable, size: Size, budget: Budget, n_ranks: int) -> str | None:
    """Set any parameter that the user left open and that fitting in `budget` takes, and say which."""
    return model._adapt(size, budget, n_ranks)


def plain_parameters(model: Scalable) -> dict[str, Any]:
    """The parameters as JSON values, in which an object such as a generator is None."""
    return {name: _plain(value) for name, value in model.get_params(deep=False).items()}


def fit_store(
    model: Scalable, job: Job, on_epoch: EpochCallback | None = None, earlier: Earlier | None = None
) -> RowMatrix:
    """Fit the model, and give this rank's vectors."""
    earlier = earlier and model._checked_earlier(earlier)
    seed = int(job.ranks.broadcast_(torch.tensor(draw_seed(model.random_state))))
    if job.checkpoint is not None:
        # Without a random_state, a resumed run would draw another.
        seed = (job.checkpoint.load("seed") or {"seed": seed})["seed"]
        job.checkpoint.save("seed", {"seed": seed})
    with own_torch_modes():
        vectors = model._fit_blocks(job, seed, on_epoch)
        first = job.space.take(vectors, np.arange(min(job.store.n_nodes, FINGERPRINT_ROWS)))
        model._finish_fit(job.store, seed, finite_vectors(first))
        return vectors if earlier is None else model._align(job.space, job.store, vectors, earlier, job.whole)


def transform_store(model: Scalable, job: Job) -> RowMatrix:
    with own_torch_modes():
        vectors = model._transform_blocks(job)
    if not job.ranks.rank:
        model._continuity.warn_if_unlike(job.store)
    return job.space.map(model._continuity.rotated, vectors)


def write_store_vectors(
    path: str | None,
    job: Job,
    vectors: RowMatrix,
    space: str | None = None,
    on_block: Callable[[int, VectorArray], None] | None = None,
) -> int:
    """Rank 0 writes what all ranks give, if there is a path, and is told the width.

    Blocks are computed as they pass, so `on_block(first_row, block)` saves a second use from doing it again.
    """
    samples: list[VectorArray] = []

    def checked_blocks() -> Iterator[VectorArray]:
        start = 0
        for block in map(finite_vectors, job.space.gathered(vectors)):
            samples.append(block[:: max(job.store.n_nodes // SAMPLE_ROWS, 1)].copy())
            if on_block is not None:
                on_block(start, block)
            start += len(block)
            yield block

    with own_torch_modes(), reusing_memory():
        if job.ranks.rank or path is None:
            return max((block.shape[1] for block in checked_blocks()), default=0)
        write_blocks(path, key_columns(job.store), checked_blocks(), space)
    warn_if_collapsed(np.concatenate(samples))
    return int(samples[0].shape[1])
