"""Choosing between memory and row blocks, refusing what cannot fit, and the line that tells it."""

from __future__ import annotations

import os

from canonode.errors import InputError
from canonode.files.atomic import expanded
from canonode.files.resources import shown_size
from canonode.kernels.hardware import resolve_device
from canonode.methods.base import Embedder, Scalable
from canonode.methods.introspection import bytes_in_memory, method_name
from canonode.methods.on_stores import most_bytes_in_memory, needs_in_blocks
from canonode.methods.structure import WIDTH
from canonode.pipeline.estimating import Estimate
from canonode.pipeline.graph_input import GraphInput
from canonode.pipeline.run import Run
from canonode.scale.distributed.launch import rank_and_count
from canonode.scale.memory_plan import BASELINE_BYTES, Budget, MemoryPlan, Size, require_disk
from canonode.store.stored_graph import open_store
from canonode.tables.options import option
from canonode.vectors.vector_blocks import bytes_for_a_number

_PLACING_BYTES_AN_EDGE = 60
_SCALABLE = "'auto', 'link-cca' or 'cca-ssg'"


def plan_in_memory(model: Embedder, run: Run) -> str | None:
    """The line that tells the plan, or None if the work is for row blocks."""
    is_shared, name = rank_and_count()[1] > 1, method_name(model)
    if not isinstance(model, Scalable) and (is_shared or run.checkpoint is not None):
        raise InputError(
            f"The method {name!r} works in memory, so it cannot use "
            f"{'several ranks' if is_shared else option('checkpoint')}. Use {_SCALABLE}"
            f"{', or unset WORLD_SIZE to work alone' if is_shared else ''}."
        )
    if is_shared and not run.graph.is_store:
        raise InputError(
            f"Several ranks need a store, and {next(iter(run.graph.files), 'this graph')} is not one. Unset "
            "WORLD_SIZE to work alone, or make one that they all see with: canonode prepare GRAPH -o STORE "
            "(canonode.prepare in Python)"
        )
    if isinstance(model, Scalable) and (run.graph.is_store or run.checkpoint is not None):
        return None
    budget, size = Budget.of(run.memory), guessed_size(run.graph.estimate)
    need = run.graph.estimate.reading_bytes + bytes_in_memory(model, size)
    if isinstance(run.align_to, str | os.PathLike) and os.path.isfile(file := expanded(run.align_to)):  # noqa: PTH113
        # The earlier vectors as read and in today's order, and the new ones before and after their rotation.
        need += 4 * file.stat().st_size
    if isinstance(model, Scalable) and need > min(budget.size - BASELINE_BYTES, most_bytes_in_memory(model)):
        return None
    budget.require(
        BASELINE_BYTES + need,
        f"The method {name!r}, on about {size.n_nodes:,} nodes,",
        f"use {_SCALABLE}, which work in row blocks",
    )
    if isinstance(model, Scalable):
        return f"Plan: in memory, within {budget}."
    return f"Plan: in memory, the only way for {name}; its own memory is not estimated or limited."


def plan_in_blocks(
    model: Scalable, size: Size, budget: Budget, run: Run, store_bytes: int = 0
) -> tuple[MemoryPlan, str]:
    """`store_bytes` is for a temporary store that is still to be written."""
    (rank, n_ranks), needs, outputs = rank_and_count(), needs_in_blocks(model, size), run.outputs
    if (stored := needs.stored or WIDTH * (not size.n_features)) and (outputs.model or not run.fits):
        # The model holds each node's position and id, and is copied twice as it is written or applied.
        budget.require(
            BASELINE_BYTES
            + 3 * (4 * stored + 80) * size.n_nodes
            + _PLACING_BYTES_AN_EDGE * size.n_edges * (not run.fits),
            f"A model of {size.n_nodes:,} nodes" + ("" if needs.stored else " without features"),
            "embed the graph without a saved model",
        )
    device = resolve_device(model.get_params()["device"])
    plan = MemoryPlan.choose(size, needs, budget, n_ranks, device, durable=run.checkpoint is not None)
    demands = [
        (run.scratch_parent, store_bytes, "a temporary store"),
        # What a resumed run wrote before is already on the disk.
        (run.checkpoint or run.scratch_parent, plan.scratch_bytes * (not run.resumes), "scratch"),
    ]
    if rank == 0 and outputs.vectors is not None:
        vector_bytes = size.n_nodes * (needs.output * bytes_for_a_number(outputs.vectors) + 8)
        demands.append((outputs.folder, vector_bytes, "the vectors"))
    require_disk(*demands)
    return plan, (
        f"Plan: row blocks{f' on each of {n_ranks} ranks' if n_ranks > 1 else ''}, within {budget}; "
        f"{plan.layout.panel_width} columns propagate at a time"
        + (f", and up to {shown_size(plan.scratch_bytes)} wait on disk" if plan.scratch_bytes else "")
    )


def require_memory_to_check(model: Embedder, graph: GraphInput) -> None:
    """Refuse, before it is read, a graph that is too large for `check`."""
    size = Size.of(open_store(graph.edges)) if graph.is_store else guessed_size(graph.estimate)
    Budget.of(None).require(
        BASELINE_BYTES + bytes_in_memory(model, size),
        f"Checking about {size.n_nodes:,} nodes, which is done in memory,",
        "check a part of the graph",
    )


def guessed_size(guess: Estimate) -> Size:
    n_nodes = max(guess.n_nodes, 2)
    return Size(n_nodes, guess.n_edges, -(-guess.feature_bytes // (4 * n_nodes)), guess.feature_bytes)
