"""Files to a store: in memory where they fit, and streamed where they do not."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from canonode.features.samples import NodeData
from canonode.graph import Graph
from canonode.io.reading import read_graph
from canonode.io.store import Store, open_store
from canonode.io.store_writing import Contents, finish_store, new_store, write_adjacency
from canonode.scale.estimating import Estimate, estimate
from canonode.scale.featurizing import fit_into

__all__ = ["Estimate", "estimate", "prepare", "write_store"]


def prepare(
    output: str | os.PathLike[str],
    arguments: dict[str, Any],
    *,
    memory: int,
    scaling: str = "auto",
    text_model: str | None = None,
    keep_columns: bool = True,
) -> Store:
    with new_store(output, [arguments["edges"]], sync=keep_columns) as folder:
        graph = read_graph(**arguments)
        write_adjacency(folder, graph.adjacency)
        _finish(folder, Contents.of(graph), scaling, text_model, keep_columns)
    return open_store(output)


def write_store(
    output: str | os.PathLike[str], graph: Graph, scaling: str = "auto", text_model: str | None = None
) -> Store:
    """Save a graph that is in memory as a store."""
    with new_store(output) as folder:
        write_adjacency(folder, graph.adjacency)
        _finish(folder, Contents.of(graph), scaling, text_model, keep_columns=True)
    return open_store(output)


def _finish(
    folder: Path, contents: Contents, scaling: str, text_model: str | None, keep_columns: bool
) -> None:
    data = NodeData(len(contents.ids), contents.features, contents.columns)
    featurizer, features = fit_into(folder, data, scaling, text_model)
    finish_store(folder, contents, features, featurizer.state(), text_model, keep_columns)
