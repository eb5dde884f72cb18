"""Choosing between memory and row blocks, refusing what cannot fit, and the line that tells it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from canonode.errors import InputError
from canonode.features.costs import matrix_bytes
from canonode.features.featurizer import fitted_ahead
from canonode.features.samples import NodeData
from canonode.files.atomic import expanded
from canonode.files.resources import shown_size
from canonode.graph.record import Graph
from canonode.kernels.hardware import resolve_device
from canonode.methods.base import Embedder, Scalable
from canonode.methods.introspection import bytes_in_memory, feature_width, method_name
from canonode.methods.on_stores import most_bytes_in_memory, needs_in_blocks, plain_parameters
from canonode.methods.structure import WIDTH
from canonode.pipeline.estimating import Estimate
from canonode.pipeline.graph_input import GraphInput
from canonode.pipeline.run import Run
from canonode.scale.distributed.launch import rank_and_count
from canonode.scale.memory_plan import BASELINE_BYTES, Budget, MemoryPlan, Size, require_disk
from canonode.store.stored_graph import map_store
from canonode.tables.options import option
from canonode.vectors.vector_blocks import bytes_for_a_number

_PLACING_BYTES_AN_EDGE = 60
_SCALABLE = "'auto', 'link-cca' or 'cca-ssg'"


def may_work_in_memory(model: Embedder, run: Run) -> bool:
    """False if the files alone show that the work is for row blocks."""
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
        return False
    counted = run.graph.estimate(run.budget.size)
    return _fits(model, run, run.budget, least_size(counted), counted.reading_bytes)


@contextmanager
def plan_in_memory(model: Embedder, run: Run, graph: Graph) -> Iterator[str | None]:
    """Around the work. Gives the line that tells the plan, or None if the counts are those for row blocks."""
    data, budget = NodeData.of(graph), run.budget.now()
    has_data = graph.features is not None or graph.columns is not None
    size = Size.of(graph)._replace(n_features=int(has_data), feature_bytes=data.matrix_bytes)
    if not isinstance(model, Scalable):
        _fits(model, run, budget, size)
        name = method_name(model)
        yield f"Plan: in memory, the only way for {name}; its own memory is not estimated or limited."
        return
    if data.fitting_bytes + 2 * data.matrix_bytes > budget.spare or not _fits(model, run, budget, size):
        yield None
        return
    with ExitStack() as stack:
        width = feature_width(model)
        if run.fits:
            settings = plain_parameters(model)
            how = settings.get("feature_scaling", "auto"), settings.get("text_model")
            matrix = stack.enter_context(fitted_ahead(graph, data, *how))
            width = 0 if matrix is None else matrix.shape[1]
            size, budget = size._replace(feature_bytes=matrix_bytes(matrix)), budget.now()
        is_in_memory = _fits(model, run, budget, size._replace(n_features=width))
        yield f"Plan: in memory, within {budget}." if is_in_memory else None


def _fits(model: Embedder, run: Run, budget: Budget, size: Size, reading_bytes: int = 0) -> bool:
    """Refuses a method that has no other plan."""
    need = reading_bytes + bytes_in_memory(model, size)
    if isinstance(run.align_to, str | os.PathLike) and os.path.isfile(file := expanded(run.align_to)):  # noqa: PTH113
        # The earlier vectors as read and in today's order, and the new ones before and after their rotation.
        need += 4 * file.stat().st_size
    if isinstance(model, Scalable):
        fixed = needs_in_blocks(model, size).fixed_bytes
        return need <= min(budget.spare - fixed, most_bytes_in_memory(model))
    budget.require(
        BASELINE_BYTES + need,
        f"The method {method_name(model)!r}, on this graph,",
        f"use {_SCALABLE}, which work in row blocks",
    )
    return True


def plan_in_blocks(
    model: Scalable, size: Size, budget: Budget, run: Run, store_bytes: int = 0
) -> tuple[MemoryPlan, str]:
    """`store_bytes` is for a temporary store that is still to be written."""
    (rank, n_ranks), needs, outputs = rank_and_count(), needs_in_blocks(model, size), run.outputs
    if (stored := needs.stored or WIDTH * (not size.n_features)) and (outputs.model or not run.fits):
        # The model holds each node's position and id, and is copied twice as it is written or applied.
        held = (4 * stored + 80) * size.n_nodes
        budget.require(
            BASELINE_BYTES + 3 * held + _PLACING_BYTES_AN_EDGE * size.n_edges * (not run.fits),
            f"A model of {size.n_nodes:,} nodes" + ("" if needs.stored else " without features"),
            "embed the graph without a saved model",
        )
        budget = budget._replace(held=budget.held + 2 * held)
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
    """Refuse a graph that is too large for `check`. Before it is read, the files may already show that."""
    budget = Budget.of(None)
    size = Size.of(map_store(graph.edges)) if graph.is_store else least_size(graph.estimate(budget.size))
    budget.require(
        BASELINE_BYTES + bytes_in_memory(model, size),
        f"Checking {size.n_nodes:,} nodes or more, which is done in memory,",
        "check a part of the graph",
    )


def least_size(counted: Estimate) -> Size:
    """What is sure before reading. How wide the features are is not, so they count as positions would."""
    n_nodes = max(counted.n_nodes, 2)
    features = min(counted.feature_bytes, 4 * WIDTH * n_nodes)
    return Size(n_nodes, counted.n_edges, WIDTH * bool(features), features, counted.has_listed_edges)
