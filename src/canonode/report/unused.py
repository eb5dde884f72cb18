"""Node columns that a saved model does not read, such as a label that was not named again."""

from __future__ import annotations

from dataclasses import replace

from canonode.features.feature_plan import make_plan
from canonode.features.samples import NodeRows
from canonode.graph.record import Graph
from canonode.methods.base import Embedder
from canonode.methods.introspection import columns_read
from canonode.tables.table import folded


def unused_columns(model: Embedder, graph: Graph) -> list[str]:
    """Those that a new fit would take in, so nothing for a method that never reads any."""
    read = columns_read(model)
    if read is None or graph.columns is None:
        return []
    used = set(map(folded, read))
    others = [name for name in graph.columns.column_names if folded(name) not in used]
    plan = make_plan(NodeRows(None, graph.columns.select(others)))
    return [name for name, found in zip(plan.names, plan.readings, strict=True) if found.values is not None]


def without_columns(graph: Graph, names: list[str]) -> Graph:
    if not names or graph.columns is None:
        return graph
    kept = [name for name in graph.columns.column_names if name not in names]
    return replace(graph, columns=graph.columns.select(kept) if kept else None)
