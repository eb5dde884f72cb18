"""How large a graph's files are, counted before they are read. Nodes and features are counted afterwards."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from canonode.errors import InputError
from canonode.features.costs import matrix_bytes
from canonode.files.allowance import NoRoomError
from canonode.files.part_files import part_files
from canonode.files.unpacking import read_blocks
from canonode.graph.listed import ARRAYS
from canonode.graph.record import Graph, listed_edges
from canonode.reading.database.catalogue import (
    is_database,
    is_hetero_data,
    is_ignored,
    read_catalogue,
    table_files,
)
from canonode.reading.graph_reader import input_options, node_inputs
from canonode.reading.streamed.spooling import Head, peek
from canonode.store.stored_graph import is_store, map_store
from canonode.tables.frames import decoded_bytes, open_arrow, open_parquet
from canonode.tables.options import Options

# Peak memory for each unpacked byte of a format that is read whole.
_WHOLE = {"Matrix Market": 8, "JSON": 20, "XML": 12, "Excel": 6, "GML": 22, "Pajek": 50}
_OTHER_WHOLE = 4
_BLOCK_BYTES = 2**21
# A file whose start suggests that it is this many times smaller than the memory is not read twice.
_SURE_MARGIN = 16
_SAMPLE_ROWS = 2000
_UNREADABLE = (InputError, OSError, ValueError, pa.ArrowException, zipfile.BadZipFile)


class Estimate(NamedTuple):
    """`n_edges` counts rows, and all the rest but `n_nodes` are bytes.

    Attributes:
        n_nodes: The fewest nodes that there can be, which is 0 without a node table.
        feature_bytes: Of those nodes, if each cell gives one number.
        reading_bytes: The memory for loading the files and merging the edges. Later steps ask for their own.
        store_bytes: The size of a store with its node columns.
        scratch_bytes: The disk that streaming may take beside the store.
        whole_bytes: The part of `reading_bytes` that is owed to `whole_files`, which cannot stream.
    """

    n_nodes: int = 0
    n_edges: int = 0
    feature_bytes: int = 0
    reading_bytes: int = 0
    store_bytes: int = 0
    scratch_bytes: int = 0
    whole_bytes: int = 0
    whole_files: tuple[str, ...] = ()
    has_listed_edges: bool = False


class _Input(NamedTuple):
    """`n_bytes` is its size in Arrow. `sure_rows` leaves out lines that may lie within a quoted cell."""

    n_rows: int = 0
    sure_rows: int = 0
    n_cells: int = 0
    n_bytes: int = 0
    loading_bytes: int = 0
    whole_bytes: int = 0


def estimate(arguments: Mapping[str, Any], memory: int) -> Estimate:
    """Size up `read_graph`'s arguments, or a `Graph`. Objects, pipes and bad input count as 0.

    Counting stops in a file that is past the `memory`, and the rest of it is taken to be like what was seen.
    """
    if isinstance(given := arguments["edges"], Graph):
        return _of_graph(given)
    try:
        if is_store(given):
            return _of_store(given)
        options = input_options(arguments)[0]
        if is_database(given):
            return _of_database(given, options, memory)
    except NoRoomError:
        raise
    except InputError:
        return Estimate()
    inputs = [given, *node_inputs(arguments)]
    edges, *nodes = counts = [_count(one, memory) for one in inputs]
    columns, n_nodes = _sum(nodes), max((table.sure_rows for table in nodes), default=0)
    is_weighted, details = edges.n_cells >= 2.5 * edges.n_rows, 0
    if options.keeps_details:
        cells = len(options.edge_columns) * edges.n_bytes // max(edges.n_cells, 1)
        numbers = 8 * (1 + is_weighted + (options.time is not None)) + 4 * (options.relation is not None)
        details = edges.n_rows * (numbers + cells)
    merging = edges.n_bytes + edges.n_rows * (80 if is_weighted else 45) + 2 * details
    # Listed edges are also given a row number and a first pair of node numbers.
    sorting = ((72 if is_weighted else 24) + 16 * options.keeps_details) * edges.n_rows
    adjacency = (16 if is_weighted else 8) * edges.n_rows + edges.n_bytes * (not edges.n_rows)
    features = 4 * max(columns.n_cells - columns.n_rows, 0)
    return Estimate(
        n_nodes=n_nodes,
        n_edges=edges.n_rows,
        feature_bytes=features,
        # Node tables stay in memory while the edges load.
        reading_bytes=max(columns.loading_bytes, columns.n_bytes + max(edges.loading_bytes, merging)),
        store_bytes=adjacency + details + 32 * n_nodes + features + columns.n_bytes,
        scratch_bytes=edges.n_bytes + sorting + details + columns.n_bytes,
        whole_bytes=edges.whole_bytes + columns.whole_bytes,
        whole_files=tuple(str(one) for one, count in zip(inputs, counts, strict=True) if count.whole_bytes),
        has_listed_edges=options.keeps_details,
    )


def _of_graph(graph: Graph) -> Estimate:
    features = matrix_bytes(graph.features) + (0 if graph.columns is None else graph.columns.nbytes)
    size = 16 * graph.n_edges + 40 * graph.n_nodes + 2 * features
    if (edges := listed_edges(graph)) is not None:
        size += sum(
            part.nbytes for name in (*ARRAYS, "columns") if (part := getattr(edges, name)) is not None
        )
    return Estimate(
        graph.n_nodes, graph.n_edges, features, store_bytes=size, has_listed_edges=edges is not None
    )


def _of_store(path: Any) -> Estimate:
    store = map_store(path)
    size = sum(file.stat().st_size for file in store.path.iterdir())
    features = sum(file.stat().st_size for file in store.path.glob("features.*"))
    reading = size + 8 * store.n_edges + 60 * store.n_nodes
    return Estimate(store.n_nodes, store.n_edges, features, reading, size, 0, reading, (str(path),))


def _of_database(given: Any, options: Options, memory: int) -> Estimate:
    """All of it is read whole. Which rows are nodes and which edges is known only then."""
    tables = [_count(file, memory) for name, file in table_files(given) if not is_ignored(name, options)]
    is_file = not (is_hetero_data(given) or table_files(given))
    for named in read_catalogue(given, options, _SAMPLE_ROWS) if is_file else ():
        n_rows, n_bytes = named.table.n_rows + named.n_unread, sum(c.nbytes for c in named.table.columns)
        tables.append(_Input(n_rows, n_bytes=n_bytes * n_rows // max(named.table.n_rows, 1)))
    total = _sum(tables)
    # Finding the keys hashes their cells.
    size = total.n_bytes + max([60 * total.n_rows, *(table.loading_bytes for table in tables)])
    return Estimate(0, 0, 0, size, size, 0, size, (str(given),) * bool(tables))


def _sum(inputs: list[_Input]) -> _Input:
    return _Input(*map(sum, zip(*inputs, strict=True)))


def _count(given: Any, memory: int) -> _Input:
    with suppress(*_UNREADABLE):
        if parts := part_files(given):
            counts = [_count(part.path, memory // len(parts)) for part in parts]
            # One part loads at a time.
            passing = max(count.loading_bytes - count.n_bytes for count in counts)
            total = _sum(counts)
            loading = 3 * total.n_bytes // 2 + passing
            return total._replace(loading_bytes=loading, whole_bytes=loading * bool(total.whole_bytes))
        if (head := peek(given)) is not None:
            if not head.streams:
                return _count_whole(head, memory)
            return _count_text(head, memory) if head.kind is None else _count_typed(head, memory)
    return _Input()


def _count_whole(head: Head, memory: int) -> _Input:
    size = head.content.path.stat().st_size
    if head.content.compression is not None:
        size = _scan(head, memory // _OTHER_WHOLE)[0]
    elif head.kind in ("npz", "Excel"):
        with suppress(*_UNREADABLE), zipfile.ZipFile(head.content.path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    loading = size * _WHOLE.get(head.kind or "", _OTHER_WHOLE)
    return _Input(n_bytes=size, loading_bytes=loading, whole_bytes=loading)


def _count_text(head: Head, memory: int) -> _Input:
    size, n_lines, n_marks, sure_lines = _scan(head, memory // 4)
    n_bytes = size + 4 * n_marks
    # Spaces within cells are no delimiters, so the first line bounds the cells of all.
    top = head.content.data[: 2**20].replace(b"\r", b"\n").partition(b"\n")[0]
    n_cells = min(n_marks, n_lines * (1 + max(map(top.count, b",;\t| "))))
    return _Input(n_lines, max(sure_lines - 1, 0), n_cells, n_bytes, n_bytes + 3 * size)


def _scan(head: Head, most: int) -> list[int]:
    """A file's unpacked bytes, its lines, the marks that may end a cell, and the lines sure to be rows."""
    totals, stored, scale = np.zeros(4, np.int64), head.content.path.stat().st_size, 1.0
    with closing(read_blocks(head.content.origin, _BLOCK_BYTES)) as blocks:
        for content, used in blocks:
            data = np.frombuffer(content.data, np.uint8)
            n_lines, n_returns = (np.count_nonzero(data == ord(end)) for end in "\n\r")
            n_marks = np.count_nonzero((data <= ord(",")) | (data == ord(";")) | (data == ord("|")))
            is_sure = b'"' not in content.data
            totals += np.array([len(data), max(int(n_lines), int(n_returns)), n_marks, n_lines * is_sure])
            scale = stored / used if len(data) == _BLOCK_BYTES else 1.0
            # A decompressor reads ahead, so much may follow the last stored byte.
            if totals[0] > most or (used < stored and _SURE_MARGIN * scale * totals[0] < most):
                break
    return [*(int(total * scale) for total in totals[:3]), int(totals[3])]


def _count_typed(head: Head, memory: int) -> _Input:
    origin, stored, n_rows, n_bytes = head.content.origin, head.content.path.stat().st_size, 0, 0
    with pa.memory_map(str(head.content.path)) as source:
        if head.kind == "Parquet":
            file, n_cells, unpacked = open_parquet(origin, source)
            schema, n_rows = file.schema_arrow, file.metadata.num_rows
            # Numbers may be stored in a few bits each.
            widths = [4 if column.physical_type in ("INT32", "FLOAT") else 8 for column in file.schema]
            has_text = any(column.physical_type == "BYTE_ARRAY" for column in file.schema)
            n_bytes = n_cells * sum(widths) // max(len(widths), 1) + unpacked * has_text
        else:
            schema, batches = open_arrow(origin, source)
            for batch in batches:
                n_rows, n_bytes = n_rows + len(batch), n_bytes + decoded_bytes(batch.to_struct_array())
                if n_bytes > memory:
                    break
            n_cells, n_bytes = n_rows * len(schema), max(n_bytes, stored)
    # Parquet decodes lists and texts through buffers larger than they are.
    is_plain = all(pa.types.is_primitive(field.type) for field in schema)
    return _Input(n_rows, n_rows, n_cells, n_bytes, n_bytes * (3 if is_plain else 6) // 2 + stored)
