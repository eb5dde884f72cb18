"""Files to a store: in memory where they fit, and streamed where they do not."""

from __future__ import annotations

import inspect
import os
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from canonode.errors import InputError
from canonode.features.featurizer import check_scaling
from canonode.features.samples import NodeData
from canonode.graph.record import Graph
from canonode.pipeline.estimating import Estimate, estimate
from canonode.reading.assembly import arrange, contents_of, merged_in_memory
from canonode.reading.graph_reader import node_inputs, read_graph, read_inputs
from canonode.reading.streamed.streamed_graph import stream_graph
from canonode.scale.featurizing import fit_into
from canonode.scale.resources import shown_size
from canonode.store.contents import Contents
from canonode.store.store_writing import finish_store, new_store, write_adjacency
from canonode.store.stored_graph import Store, is_store, open_store

# Python, its libraries and a batch.
_BASE_BYTES = 150 * 10**6
_SMALLEST_ENGINE = 100 * 10**6
_LARGEST_BATCH = 2**26
# The keys that the edges are sorted by have 31 bits for a node.
_MOST_NODES = 2**31 - 1


def prepare(
    output: str | os.PathLike[str],
    arguments: Mapping[str, Any],
    *,
    memory: int,
    scaling: str = "auto",
    text_model: str | None = None,
    keep_columns: bool = True,
    with_identity: bool = True,
) -> Store:
    """Write the graph that `read_graph(**arguments)` would give as a store, using at most `memory` bytes.

    Without `keep_columns` the store is a temporary one: it lacks the raw node data, and is not flushed.
    """
    inspect.signature(read_graph).bind(**arguments)
    check_scaling(scaling)
    with new_store(output, [arguments["edges"], *node_inputs(arguments)], sync=keep_columns) as folder:
        size = estimate(arguments)
        streams = not _fits(size, memory)
        if streams:
            _check_memory(size, memory)
        _check_disk(output, folder, size.store_bytes + streams * size.scratch_bytes)
        scratch = folder / "scratch"
        if streams:
            scratch.mkdir()
            contents = stream_graph(
                arguments,
                folder,
                scratch,
                batch_bytes=min(memory // 40, _LARGEST_BATCH),
                engine_memory=partial(_engine_memory, size, memory),
                keep_columns=keep_columns,
            )
        else:
            contents = _read_whole(arguments, folder)
        _finish(folder, contents, scaling, text_model, keep_columns, with_identity, gather_bytes=memory // 16)
        del contents
        shutil.rmtree(scratch, ignore_errors=True)
    pa.default_memory_pool().release_unused()
    return open_store(output)


def write_store(
    output: str | os.PathLike[str], graph: Graph, scaling: str = "auto", text_model: str | None = None
) -> Store:
    """Save a graph that is in memory as a store."""
    with new_store(output) as folder:
        write_adjacency(folder, graph.adjacency)
        _finish(folder, Contents.of(graph), scaling, text_model, True, True, gather_bytes=0)
    return open_store(output)


def _read_whole(arguments: Mapping[str, Any], folder: Path) -> Contents:
    if is_store(arguments["edges"]):
        graph = read_graph(**arguments)
        write_adjacency(folder, graph.adjacency)
        return Contents.of(graph)
    arranged = arrange(*read_inputs(arguments))
    adjacency, counts = merged_in_memory(arranged)
    write_adjacency(folder, adjacency)
    return contents_of(arranged, counts)


def _finish(
    folder: Path,
    contents: Contents,
    scaling: str,
    text_model: str | None,
    keep_columns: bool,
    with_identity: bool,
    gather_bytes: int,
) -> None:
    pa.default_memory_pool().release_unused()
    data = NodeData(len(contents.ids), contents.features, contents.columns)
    featurizer, features = fit_into(folder, data, scaling, text_model, gather_bytes)
    finish_store(folder, contents, features, featurizer.state(), text_model, keep_columns, with_identity)


def _fits(size: Estimate, memory: int) -> bool:
    """Streaming would save nothing on input smaller than the engine."""
    return size.reading_bytes <= max(memory - _BASE_BYTES, min(memory, _SMALLEST_ENGINE))


def _check_memory(size: Estimate, memory: int) -> None:
    if size.whole_files and _BASE_BYTES + size.whole_bytes > memory:
        raise InputError(
            f"Reading {' and '.join(size.whole_files)} needs about "
            f"{shown_size(_BASE_BYTES + size.whole_bytes)} of memory, but there is {shown_size(memory)}. "
            "Save it as CSV, Parquet or Arrow, which can be read in pieces, or allow more memory."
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
            "wide columns out with --ignore."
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
