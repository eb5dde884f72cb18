"""Files to a store: in memory where they fit, and streamed where they do not."""

from __future__ import annotations

import math
import os
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from canonode.errors import InputError
from canonode.features.featurizer import Featurizer, check_scaling
from canonode.features.samples import NodeData
from canonode.files.resources import available_memory, parse_size, shown_size
from canonode.graph.record import ArrowNodes, Graph, arrow_nodes
from canonode.parameters import check_number
from canonode.pipeline.estimating import Estimate
from canonode.pipeline.graph_input import GraphInput
from canonode.reading.assembly import Assembly
from canonode.reading.graph_reader import read_inputs
from canonode.reading.streamed.streamed_graph import stream_graph
from canonode.scale.featurizing import fit_into
from canonode.store.store_writing import finish_store, new_store, write_adjacency
from canonode.store.stored_graph import Store, open_store
from canonode.tables.options import option

# Python, its libraries and a batch.
_BASE_BYTES = 150 * 10**6
_SMALLEST_ENGINE = 100 * 10**6
_LARGEST_BATCH = 2**26
# The keys that the edges are sorted by have 31 bits for a node.
_MOST_NODES = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class PreparedStore:
    """What `prepare` wrote. It serves as the store's path.

    Attributes:
        sources: As in `Graph`, how each input was understood.
        notes: What reading dropped, merged or assumed, and which columns were left out.
        summary: One line on the features.
    """

    path: Path
    n_nodes: int
    n_edges: int
    sources: tuple[str, ...]
    notes: tuple[str, ...]
    summary: str

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__


def prepare(
    edges: Any,
    nodes: Any = None,
    *,
    to: str | os.PathLike[str],
    memory: str | float | None = None,
    feature_scaling: str = "auto",
    text_model: str | os.PathLike[str] | None = None,
    **options: Any,
) -> PreparedStore:
    """Stream tables of any size into a store, which `embed_to`, `read_graph` and every command take.

    Args:
        edges: Whatever `read_graph` takes, or a `Graph`.
        nodes: As in `read_graph`.
        to: The folder to make. An earlier store there is replaced once the new one is complete.
        memory: The most that this process may use, in bytes or such as "6GB". None takes what is available.
        feature_scaling: "auto", or "none" or "row-sum" for a recipe that asks for it.
        text_model: A sentence-transformers model for text columns, in place of TF-IDF.
        options: The other options of `read_graph`.

    Raises:
        InputError: For input that cannot be used, and for work that does not fit the memory or the disk.
    """
    store = build_store(
        to,
        GraphInput({"edges": edges, "nodes": nodes, **options}),
        memory=memory_limit(memory) or available_memory(),
        scaling=feature_scaling,
        text_model=None if text_model is None else os.fspath(text_model),
    )
    featurizer = Featurizer.from_state(store.featurizer_state)
    return PreparedStore(
        path=store.path,
        n_nodes=store.n_nodes,
        n_edges=store.n_edges,
        sources=store.sources,
        notes=(*store.notes, *featurizer.notes),
        summary=featurizer.summary,
    )


def memory_limit(memory: str | float | None) -> int | None:
    if memory is None:
        return None
    if isinstance(memory, str):
        return max(parse_size(option("memory"), memory), 1)
    return math.ceil(check_number("memory", memory, positive=True))


def build_store(
    output: str | os.PathLike[str],
    graph: GraphInput,
    *,
    memory: int,
    scaling: str = "auto",
    text_model: str | None = None,
    keep_columns: bool = True,
    with_identity: bool = True,
) -> Store:
    """Without `keep_columns` the store is a temporary one: it lacks the raw node data, and is not flushed."""
    check_scaling(scaling)
    with new_store(output, graph.files, sync=keep_columns) as folder:
        size = graph.estimate
        streams = not (isinstance(graph.edges, Graph) or _fits(size, memory))
        if streams:
            _check_memory(size, memory, graph.is_database)
        _check_disk(output, folder, size.store_bytes + streams * size.scratch_bytes)
        scratch = folder / "scratch"
        if streams:
            scratch.mkdir()
            nodes = stream_graph(
                graph.arguments,
                folder,
                scratch,
                batch_bytes=min(memory // 40, _LARGEST_BATCH),
                engine_memory=partial(_engine_memory, size, memory),
                keep_columns=keep_columns,
            )
        else:
            nodes = _read_whole(graph, folder)
        pa.default_memory_pool().release_unused()
        data = NodeData(len(nodes.ids), nodes.features, nodes.columns)
        featurizer, features = fit_into(folder, data, scaling, text_model, gather_bytes=memory // 16)
        finish_store(folder, nodes, features, featurizer.state(), text_model, keep_columns, with_identity)
        del nodes, data, features
        shutil.rmtree(scratch, ignore_errors=True)
    pa.default_memory_pool().release_unused()
    return open_store(output)


def _read_whole(given: GraphInput, folder: Path) -> ArrowNodes:
    if given.is_store or isinstance(given.edges, Graph) or given.is_database:
        graph = given.read()
        write_adjacency(folder, graph.adjacency)
        return arrow_nodes(graph)
    assembly = Assembly(*read_inputs(given.arguments))
    adjacency, counts = assembly.merged_in_memory()
    write_adjacency(folder, adjacency)
    return assembly.nodes(counts)


def _fits(size: Estimate, memory: int) -> bool:
    """Streaming would save nothing on input smaller than the engine."""
    return size.reading_bytes <= max(memory - _BASE_BYTES, min(memory, _SMALLEST_ENGINE))


def _check_memory(size: Estimate, memory: int, is_database: bool) -> None:
    if size.whole_files and _BASE_BYTES + size.whole_bytes > memory:
        remedy = (
            f"A database is read whole: leave its largest tables out with {option('ignore')}"
            if is_database
            else "Save it as CSV, Parquet or Arrow, which can be read in pieces"
        )
        raise InputError(
            f"Reading {' and '.join(size.whole_files)} needs about "
            f"{shown_size(_BASE_BYTES + size.whole_bytes)} of memory, but there is {shown_size(memory)}. "
            f"{remedy}, or allow more memory."
        )
    _engine_memory(size, memory, size.n_nodes, size.id_bytes)


def _engine_memory(size: Estimate, memory: int, n_nodes: int, id_bytes: int) -> int:
    """What the engine may use beside so many ids. Refuses a graph whose ids or features cannot fit."""
    held = _BASE_BYTES + size.whole_bytes + 60 * n_nodes + 3 * id_bytes
    # Matching the node tables' ids, sorting the edges and fitting the features take turns.
    needed = held + max(60 * n_nodes + 3 * id_bytes, _SMALLEST_ENGINE * 3 // 2, size.fitting_bytes)
    if needed > memory:
        raise InputError(
            f"Preparing needs about {shown_size(needed)} of memory for the ids and features of {n_nodes:,} "
            f"nodes or more, but there is {shown_size(memory)}. Allow more memory, use integer ids, or leave "
            f"wide columns out with {option('ignore')}."
        )
    if n_nodes > _MOST_NODES:
        raise InputError(f"The graph has more than {_MOST_NODES:,} nodes, the limit for streaming. Split it.")
    # DuckDB overshoots its limit.
    return (memory - held) * 2 // 3


def _check_disk(output: str | os.PathLike[str], folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"Preparing {output} needs about {shown_size(needed)} of disk, but {folder.parent} has "
            f"{shown_size(free)} free. Free some space, or choose a folder on another disk."
        )
