"""Files to a store: in memory where they fit, and streamed where they do not."""

from __future__ import annotations

import gc
import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from canonode.errors import InputError
from canonode.features.featurizer import Featurizer, check_scaling
from canonode.features.samples import NodeData
from canonode.files.allowance import NoRoomError, keeping_to, require_room, room
from canonode.files.resources import available_memory, parse_size, shown_size
from canonode.graph.record import ArrowNodes, arrow_nodes
from canonode.parameters import check_number
from canonode.pipeline.estimating import Estimate
from canonode.pipeline.graph_input import GraphInput
from canonode.reading.assembly import Assembly
from canonode.reading.database.catalogue import LEAVE_TABLES_OUT
from canonode.reading.graph_reader import read_inputs
from canonode.reading.streamed.engine import LEAST_ROOM
from canonode.reading.streamed.streamed_graph import stream_graph
from canonode.scale.featurizing import fit_into
from canonode.store.store_writing import finish_store, new_store, write_adjacency
from canonode.store.stored_graph import Store, map_store
from canonode.tables.options import option

_LARGEST_BATCH = 2**26


@dataclass(frozen=True, kw_only=True)
class PreparedStore:
    """What `prepare` wrote. It serves as the store's path.

    Attributes:
        path: The store's folder.
        n_nodes: The number of nodes.
        n_edges: The number of connected pairs.
        sources: As in `Graph`, how each input was understood.
        notes: What reading dropped, merged or assumed, and which columns were left out.
        summary: One line on the features.

    Examples:
        >>> store = cn.prepare(graph, to="shop.store")
        >>> store.n_nodes, cn.read_graph(store).n_nodes
        (480, 480)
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
        memory: The most that this process may use, in bytes or such as "6GB". None takes most free memory.
        feature_scaling: "auto", or "none" or "row-sum" for a recipe that asks for it.
        text_model: A sentence-transformers model for text columns, in place of TF-IDF.
        **options: The other options of `read_graph`.

    Raises:
        InputError: For input that cannot be used, and for work that does not fit the memory or the disk.

    Examples:
        >>> store = cn.prepare("bought_together.csv", "products.csv", to="shop.store", label="department")
        >>> fitted = cn.embed_to(store, "out.parquet", n_components=16)
    """
    graph, limit = GraphInput({"edges": edges, "nodes": nodes, **options}), memory_limit(memory)
    with keeping_to(size := limit or available_memory(), is_given=limit is not None):
        model = None if text_model is None else os.fspath(text_model)
        store = build_store(to, graph, memory=size, scaling=feature_scaling, text_model=model)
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
    lasts: bool = True,
) -> Store:
    """Without `keep_columns` the store lacks the raw node data. `lasts` is as in `new_store`."""
    check_scaling(scaling)

    def build(streams: bool) -> Store:
        with new_store(output, graph.files, lasts) as folder:
            _check_disk(output, folder, size.store_bytes + streams * size.scratch_bytes)
            scratch = folder / "scratch"
            if streams:
                require_room(LEAST_ROOM, "Reading the graph in pieces")
                scratch.mkdir()
                batch_bytes = min(room() // 40, _LARGEST_BATCH)
                nodes = stream_graph(graph.arguments, folder, scratch, batch_bytes, keep_columns)
            else:
                nodes = _read_whole(graph, folder)
            data = NodeData(len(nodes.ids), nodes.features, nodes.columns)
            # Large gathers spare a table on disk many passes. In memory they would only cost page faults.
            most = memory if streams else _LARGEST_BATCH
            gather_bytes = min(max(room() - data.fitting_bytes, 0) // 8, most)
            featurizer, features = fit_into(folder, data, scaling, text_model, gather_bytes)
            finish_store(folder, nodes, features, featurizer.state(), text_model, keep_columns, with_identity)
            del nodes, data, features
            shutil.rmtree(scratch, ignore_errors=True)
        pa.default_memory_pool().release_unused()  # Only Arrow could use that memory again.
        return map_store(output)

    with keeping_to(memory):
        size = graph.estimate(memory)
        if size.whole_files:
            require_room(size.whole_bytes, f"Reading {' and '.join(size.whole_files)}", _remedy(graph))
        if not (graph.is_read or (graph.can_stream and room() >= LEAST_ROOM)):
            require_room(min(size.reading_bytes, LEAST_ROOM), "Reading the graph")
            return build(streams=False)
        if graph.is_read or _fits(size):
            try:
                return build(streams=False)
            except NoRoomError:
                # What reading has counted is too much after all.
                if not graph.can_start_again:
                    raise
            gc.collect()
        return build(streams=True)


def _read_whole(given: GraphInput, folder: Path) -> ArrowNodes:
    if given.is_store or given.is_read or given.is_database:
        graph = given.read()
        write_adjacency(folder, graph.adjacency)
        return arrow_nodes(graph)
    assembly = Assembly(*read_inputs(given.arguments))
    adjacency, counts = assembly.merged_in_memory()
    write_adjacency(folder, adjacency)
    return assembly.nodes(counts)


def _fits(size: Estimate) -> bool:
    return size.reading_bytes <= room()


def _remedy(graph: GraphInput) -> str:
    return (
        LEAVE_TABLES_OUT
        if graph.is_database
        else "save it as CSV, Parquet or Arrow, which are read in pieces"
    )


def _check_disk(output: str | os.PathLike[str], folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"Preparing {output} needs about {shown_size(needed)} of disk, but {folder.parent} has "
            f"{shown_size(free)} free. Free some space, or choose a folder on another disk."
        )
