"""Running a method on a store, and writing its vectors as they are computed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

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
from canonode.scale.distributed.joint_file import write_jointly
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
    """Write the vectors to the path of rank 0, if it has one. That rank is told their width.

    Blocks are computed as they pass, so `on_block(first_row, block)` saves a second use from doing it again.
    """
    samples: list[VectorArray] = []
    step = max(job.store.n_nodes // SAMPLE_ROWS, 1)

    def checked(blocks: Iterator[Tensor], start: int = 0) -> Iterator[VectorArray]:
        samples.clear()
        for block in map(finite_vectors, blocks):
            samples.append(block[-start % step :: step].copy())
            if on_block is not None and not job.ranks.rank:
                on_block(start, block)
            start += len(block)
            yield block

    def wrote_jointly() -> bool:
        rows, is_parquet = job.space.rows, Path(path or "").suffix.lower() == ".parquet"
        return job.ranks.size > 1 and write_jointly(
            job.ranks,
            path if is_parquet and on_block is None else None,
            key_columns(job.store)[rows],
            checked(job.space.own_blocks(vectors), rows.start),
            len(job.space.blocks),
            space,
        )

    with own_torch_modes(), reusing_memory():
        if wrote_jointly():
            samples = [_sample_of_all(job, np.concatenate(samples), step)]
        elif job.ranks.rank or path is None:
            return max((block.shape[1] for block in checked(job.space.gathered(vectors))), default=0)
        else:
            write_blocks(path, key_columns(job.store), checked(job.space.gathered(vectors)), space)
    if not job.ranks.rank:
        warn_if_collapsed(np.concatenate(samples))
    return int(samples[0].shape[1])


def _sample_of_all(job: Job, own: VectorArray, step: int) -> VectorArray:
    """Every `step`-th vector, of which each rank has its `own`."""
    sample = np.zeros((len(range(0, job.store.n_nodes, step)), own.shape[1]), np.float32)
    sample[len(range(0, job.space.rows.start, step)) :][: len(own)] = own
    job.ranks.sum_(torch.from_numpy(sample))
    return sample
