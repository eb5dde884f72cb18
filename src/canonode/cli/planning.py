"""Choosing between memory and row blocks, refusing what cannot fit, and the line that tells it."""

from __future__ import annotations

import os
from pathlib import Path

from canonode.cli.graph_options import GraphOptions
from canonode.cli.outputs import Outputs
from canonode.cli.scale_options import ScaleOptions
from canonode.errors import InputError
from canonode.kernels.hardware import resolve_device
from canonode.methods.base import Embedder, Scalable
from canonode.methods.structure import WIDTH
from canonode.pipeline.estimating import Estimate, estimate
from canonode.scale.checkpoint import Checkpoint
from canonode.scale.distributed.launch import rank_and_count
from canonode.scale.memory_plan import BASELINE_BYTES, Budget, MemoryPlan, Size, require_disk
from canonode.scale.resources import shown_size
from canonode.store.stored_graph import is_store
from canonode.vectors.vector_blocks import bytes_for_a_number

# A featureless model holds each node's position and id, and is copied twice as it is written or applied.
_POSITION_BYTES = 3 * (4 * WIDTH + 80)
_PLACING_BYTES_AN_EDGE = 60


def plan_in_memory(model: Embedder, files: GraphOptions, outputs: Outputs, scale: ScaleOptions) -> str | None:
    """The line that tells the plan, or None if the work is for row blocks."""
    is_shared = rank_and_count()[1] > 1
    if not isinstance(model, Scalable) and (is_shared or scale.checkpoint is not None):
        raise InputError(
            f"The method {model._method!r} works in memory, so it cannot use "
            f"{'several ranks' if is_shared else '--checkpoint'}. Use 'auto' or 'cca-ssg'"
            f"{', or unset WORLD_SIZE to work alone' if is_shared else ''}."
        )
    if is_shared and not is_store(files.edges):
        raise InputError(
            f"Several ranks need a store, and {files.edges} is not one. Unset WORLD_SIZE to work alone, or "
            "make one that they all see with: canonode prepare GRAPH -o STORE"
        )
    if isinstance(model, Scalable) and (is_store(files.edges) or scale.checkpoint is not None):
        return None
    budget, guess = Budget.of(scale.memory_bytes), estimate(files.arguments())
    size = guessed_size(guess)
    need = guess.reading_bytes + model._whole_bytes(size)
    if isinstance(model, Scalable) and need > min(budget.size - BASELINE_BYTES, model._most_whole_bytes):
        return None
    budget.require(
        BASELINE_BYTES + need,
        f"The method {model._method!r}, on about {size.n_nodes:,} nodes,",
        "use 'auto' or 'cca-ssg', which work in row blocks",
    )
    if isinstance(model, Scalable):
        return f"Plan: in memory, within {budget}."
    return f"Plan: in memory, the only way for {model._method}; its own memory is not estimated or limited."


def plan_in_blocks(
    model: Scalable,
    size: Size,
    budget: Budget,
    outputs: Outputs,
    scale: ScaleOptions,
    store_bytes: int = 0,
) -> tuple[MemoryPlan, str]:
    """`store_bytes` is for a temporary store that is still to be written."""
    n_ranks, needs = rank_and_count()[1], model._needs(size)
    is_fitted, durable = model.__sklearn_is_fitted__(), scale.checkpoint is not None
    if not size.n_features and (is_fitted or outputs.model):
        budget.require(
            BASELINE_BYTES
            + _POSITION_BYTES * size.n_nodes
            + _PLACING_BYTES_AN_EDGE * size.n_edges * is_fitted,
            f"A model of {size.n_nodes:,} nodes without features",
            "embed the graph without a saved model",
        )
    plan = MemoryPlan.choose(
        size, needs, budget, n_ranks, resolve_device(model.get_params()["device"]), durable=durable
    )
    demands = [
        (scratch_parent(outputs, scale), store_bytes, "a temporary store"),
        # What a resumed run wrote before is already on the disk.
        (
            Path(scale.checkpoint or scratch_parent(outputs, scale)),
            plan.scratch_bytes * (not resumes(scale)),
            "scratch",
        ),
    ]
    if rank_and_count()[0] == 0 and outputs.keeps_vectors:
        vector_bytes = size.n_nodes * (needs.output * bytes_for_a_number(outputs.vectors) + 8)
        demands.append((_folder_of(outputs.vectors), vector_bytes, "the vectors"))
    require_disk(*demands)
    return plan, (
        f"Plan: row blocks{f' on each of {n_ranks} ranks' if n_ranks > 1 else ''}, within {budget}; "
        f"{plan.layout.panel_width} columns propagate at a time"
        + (f", and up to {shown_size(plan.scratch_bytes)} wait on disk" if plan.scratch_bytes else "")
    )


def resumes(scale: ScaleOptions) -> bool:
    return scale.checkpoint is not None and Checkpoint.is_in(Path(scale.checkpoint))


def guessed_size(guess: Estimate) -> Size:
    n_nodes = max(guess.n_nodes, 2)
    return Size(n_nodes, guess.n_edges, -(-guess.feature_bytes // (4 * n_nodes)), guess.feature_bytes)


def scratch_parent(outputs: Outputs, scale: ScaleOptions) -> Path:
    given = scale.scratch or scale.checkpoint
    return _folder_of(outputs.vectors) if given is None else Path(given)


def _folder_of(path: str) -> Path:
    return Path(os.path.realpath(Path(path).expanduser())).parent
