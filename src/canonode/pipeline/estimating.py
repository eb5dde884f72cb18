"""How large a graph is, judged from the size, the metadata and the first rows of its files."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.errors import InputError
from canonode.features.samples import fitted_rows
from canonode.files.atomic import expanded
from canonode.files.part_files import part_files
from canonode.graph.listed import ARRAYS
from canonode.graph.record import Graph, listed_edges
from canonode.reading.database.catalogue import (
    NamedTable,
    dialect_of,
    is_database,
    is_hetero_data,
    is_ignored,
    read_catalogue,
    table_files,
)
from canonode.reading.database.key_finding import KeyFinder
from canonode.reading.ends import find_ends
from canonode.reading.graph_reader import input_options, node_inputs
from canonode.reading.streamed.spooling import Head, peek, typed_batches
from canonode.scale.memory_plan import Size
from canonode.store.stored_graph import is_store, open_store
from canonode.tables.cells import is_text
from canonode.tables.frames import open_arrow, open_parquet, table_from_arrow
from canonode.tables.header import edge_table, node_table
from canonode.tables.ids import as_keys
from canonode.tables.numbers import parse_numbers
from canonode.tables.options import Options
from canonode.tables.table import Table, find_column
from canonode.tables.text.delimited import read_delimited

# Peak memory for each unpacked byte of a format that is read whole, and its bytes for each edge.
_WHOLE = {"npz": (4, 8), "Matrix Market": (8, 14), "JSON": (20, 30), "XML": (12, 50), "Excel": (6, 80)}
_WHOLE |= {"GML": (22, 50), "Pajek": (50, 12), "HDF5": (4, 8)}
_SAMPLE_BYTES = 2**21
_SAMPLE_ROWS = 2000
_UNREADABLE = (InputError, OSError, pa.ArrowException, zipfile.BadZipFile)
_DAMAGED_ARRAY = (EOFError, RuntimeError, SyntaxError, TokenError, ValueError, zlib.error)


class Estimate(NamedTuple):
    """Approximate sizes. `n_edges` counts rows, and all the rest but `n_nodes` are bytes.

    Attributes:
        reading_bytes: The peak memory of `read_graph` and `Featurizer.fit`.
        store_bytes: The size of a store with its node columns.
        scratch_bytes: The disk that streaming may take beside the store.
        id_bytes: The ids of all nodes.
        fitting_bytes: The peak memory of fitting the features.
        whole_bytes: The part of `reading_bytes` that is owed to `whole_files`, which cannot stream.
    """

    n_nodes: int = 0
    n_edges: int = 0
    feature_bytes: int = 0
    reading_bytes: int = 0
    store_bytes: int = 0
    scratch_bytes: int = 0
    id_bytes: int = 0
    fitting_bytes: int = 0
    whole_bytes: int = 0
    whole_files: tuple[str, ...] = ()


class _Input(NamedTuple):
    """A table's first rows, with the number of all rows, their bytes in Arrow and the unpacked file's."""

    sample: Table | None = None
    n_rows: int = 0
    n_bytes: int = 0
    head: Head | None = None

    @property
    def loading_bytes(self) -> int:
        if self.head is None:
            return 0
        if self.head.kind in _WHOLE:
            return self.n_bytes * _WHOLE[self.head.kind][0]
        # Parquet decodes lists through buffers larger than they are.
        has_lists = self.sample is not None and any(pa.types.is_nested(c.type) for c in self.sample.columns)
        return self.n_bytes * (5 if has_lists else 2) // 2 + self.head.size * (
            2 if self.head.kind is None else 1
        )


def estimate(arguments: Mapping[str, Any]) -> Estimate:
    """Size up `read_graph`'s arguments, or a `Graph`. Objects, pipes and bad input count as 0."""
    if isinstance(arguments["edges"], Graph):
        return _of_graph(arguments["edges"])
    try:
        if is_store(arguments["edges"]):
            return _of_store(arguments["edges"])
        shared, options = input_options(arguments)
        if is_database(arguments["edges"]):
            return _of_database(arguments["edges"], options[0])
    except InputError:
        return Estimate()
    edges = _measure(arguments["edges"], options[0], as_edges=True)
    nodes = [
        _measure(*pair, as_edges=False) for pair in zip(node_inputs(arguments), options[1:], strict=True)
    ]
    n_nodes, id_width = _count_ends(edges, options[0])
    if lengths := [table.n_rows for table in nodes if table.sample is not None]:
        listed = sum(lengths) if shared.bipartite else max(lengths)
        # The count from the edges is rough, and tables seldom lack many nodes.
        n_nodes = listed if 4 * listed > n_nodes else n_nodes
    cells = sum(_cells_in_a_row(table.sample) * table.n_rows for table in nodes if table.sample is not None)
    whole = [table for table in (edges, *nodes) if table.head is not None and not table.head.streams]
    features = int(4 * cells) + sum(table.n_bytes for table in whole if table.sample is None)
    columns, ids = sum(table.n_bytes for table in nodes), int(n_nodes * id_width)
    fitting = int(40 * features / 4 / max(n_nodes, 1) * fitted_rows(n_nodes, int(cells) // max(n_nodes, 1)))
    is_weighted = edges.sample is None or len(edges.sample.names) > 2
    merging = edges.n_rows * (80 if is_weighted else 45)
    details = edges.n_rows * _listed_row_bytes(edges.sample, options[0], is_weighted)
    # Node tables stay in memory while the edges load, and are copied once into the nodes' order.
    stages = (
        sum(table.loading_bytes for table in nodes),
        columns + max(edges.loading_bytes, edges.n_bytes + merging + 2 * details),
        columns + max(columns, features + fitting) + 25 * edges.n_rows + 2 * details,
    )
    adjacency = (16 if is_weighted else 8) * edges.n_rows
    # Listed edges are also given a row number and a first pair of node numbers.
    sorting = ((72 if is_weighted else 24) + 16 * shared.keeps_details) * edges.n_rows
    return Estimate(
        n_nodes=n_nodes,
        n_edges=edges.n_rows,
        feature_bytes=features,
        reading_bytes=int(1.2 * max(stages)) + 100 * n_nodes + 5 * ids,
        store_bytes=adjacency + details + 24 * n_nodes + ids + features + columns,
        scratch_bytes=edges.n_bytes + sorting + details + columns,
        id_bytes=ids,
        fitting_bytes=fitting,
        whole_bytes=sum(table.loading_bytes for table in whole),
        whole_files=tuple(table.head.content.origin for table in whole if table.head is not None),
    )


def _listed_row_bytes(sample: Table | None, options: Options, is_weighted: bool) -> int:
    if not options.keeps_details:
        return 0
    cells = 16 * len(options.edge_columns)
    if sample is not None:
        with suppress(InputError):
            positions = {find_column(sample, column, "edge_columns") for column in options.edge_columns}
            cells = sum(sample.columns[at].nbytes for at in positions) // max(sample.n_rows, 1)
    return 8 * (1 + is_weighted + (options.time is not None)) + 4 * (options.relation is not None) + cells


def _of_graph(graph: Graph) -> Estimate:
    features = Size.of(graph).feature_bytes
    size = 16 * graph.n_edges + 40 * graph.n_nodes + 2 * features
    if (edges := listed_edges(graph)) is not None:
        size += sum(
            part.nbytes for name in (*ARRAYS, "columns") if (part := getattr(edges, name)) is not None
        )
    return Estimate(graph.n_nodes, graph.n_edges, features, reading_bytes=size, store_bytes=size)


def _of_store(path: Any) -> Estimate:
    store = open_store(path)
    size = sum(file.stat().st_size for file in store.path.iterdir())
    features = sum(file.stat().st_size for file in store.path.glob("features.*"))
    reading = size + 8 * store.n_edges + 60 * store.n_nodes
    return Estimate(store.n_nodes, store.n_edges, features, reading, size, 0, 0, 0, reading, (str(path),))


def _of_database(given: Any, options: Options) -> Estimate:
    """All of it is read whole. The headers of its tables' first rows tell edges from nodes."""
    inputs = {} if is_hetero_data(given) else _measure_tables(given, options)
    finder = KeyFinder(list(inputs))
    n_nodes = n_edges = cells = node_width = edge_width = keys = 0.0
    for named, table in inputs.items():
        key = named.key or finder.named_key(named) or finder.first_key(named)
        ids = {column for column, header in finder.headers[named.name].items() if header.is_id}
        ids = {column for link in named.foreign_keys for column in link.columns} or ids - set(key)
        free = [column for column in named.table.names if column not in (*ids, *key)]
        rest = replace(named.table, names=free, columns=list(map(named.cells, free)))
        keys += table.n_rows * (8 * len(ids) + 40 * len(key))
        if len(ids) == 2 and len(key) != 1:
            n_edges, edge_width = n_edges + table.n_rows, edge_width + len(free)
        else:
            n_nodes, node_width = n_nodes + table.n_rows, node_width + len(free)
            n_edges += table.n_rows * (len(ids) if named.table.named else 2)
            cells += table.n_rows * _cells_in_a_row(rest)
    loaded = sum(table.n_bytes for table in inputs.values())
    # Each table's columns have a place for the rows of all the others.
    columns, details = loaded + 6 * node_width * n_nodes, (20 + 6 * edge_width) * n_edges
    fitting = 40 * cells / max(n_nodes, 1) * fitted_rows(int(n_nodes), int(cells / max(n_nodes, 1)))
    stages = (
        loaded + max((table.loading_bytes for table in inputs.values()), default=0),
        loaded + keys + columns + details + 80 * n_edges,
        columns + details + 8 * cells + fitting + 25 * n_edges,
    )
    reading = int(1.2 * max(stages) + 200 * n_nodes)
    return Estimate(
        n_nodes=int(n_nodes),
        n_edges=int(n_edges),
        feature_bytes=int(4 * cells),
        reading_bytes=reading,
        store_bytes=int(16 * n_edges + details + 40 * n_nodes + 4 * cells + columns),
        whole_bytes=reading,
        whole_files=(str(given),) * bool(inputs),
    )


def _measure_tables(given: Any, options: Options) -> dict[NamedTable, _Input]:
    inputs = {}
    for name, file in (files := table_files(given)):
        if not is_ignored(name, options):
            table = _measure(file, dialect_of(options), as_edges=False)
            sample = table.sample or Table(origin=name, description="", names=[], columns=[], named=False)
            inputs[NamedTable(name, sample)] = table
    for named in [] if files else read_catalogue(given, options, _SAMPLE_ROWS):
        n_rows, n_bytes = named.table.n_rows + named.n_unread, sum(c.nbytes for c in named.table.columns)
        if n_rows:
            inputs[named] = _Input(named.table, n_rows, n_bytes * n_rows // named.table.n_rows)
    return inputs


def _measure(given: Any, options: Options, as_edges: bool) -> _Input:
    """Part files are taken to be like the largest of them."""
    with suppress(*_UNREADABLE):
        if parts := part_files(given):
            sizes = {part.path: expanded(part.path).stat().st_size for part in parts}
            largest = max(sizes, key=sizes.__getitem__)
            one = _measure_file(largest, options, as_edges)
            scale = sum(sizes.values()) / max(sizes[largest], 1)
            return one._replace(n_rows=int(one.n_rows * scale), n_bytes=int(one.n_bytes * scale))
    return _measure_file(given, options, as_edges)


def _measure_file(given: Any, options: Options, as_edges: bool) -> _Input:
    head = None
    with suppress(*_UNREADABLE):
        head = peek(given)
        if head is not None and head.streams:
            sample, n_rows = (
                _text_sample(head, options, as_edges) if head.kind is None else _typed_sample(head)
            )
            row_bytes = sum(column.nbytes for column in sample.columns) / max(sample.n_rows, 1)
            return _Input(sample, n_rows, int(row_bytes * n_rows), head)
    if head is None:
        return _Input()
    size = head.size
    if head.kind in ("npz", "Excel") and head.content.compression is None:
        with suppress(*_UNREADABLE), zipfile.ZipFile(head.content.path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if head.kind == "npz":
                # Dense features may be most of the file.
                return _Input(None, _most_integers(archive) // 2, size, head)
    return _Input(None, size // _WHOLE.get(head.kind or "", (0, 14))[1], size, head)


def _most_integers(archive: zipfile.ZipFile) -> int:
    counts = [0]
    for name in archive.namelist():
        with suppress(*_DAMAGED_ARRAY), archive.open(name) as member:
            np.lib.format.read_magic(member)
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            counts.append(math.prod(shape) if dtype.kind in "iu" and min(shape, default=0) >= 0 else 0)
    # A header may claim any shape.
    return min(max(counts), sum(member.file_size for member in archive.infolist()))


def _text_sample(head: Head, options: Options, as_edges: bool) -> tuple[Table, int]:
    data = head.content.data
    if len(data) < head.size:
        data = data[: len(data) // 2]
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1
        if data.count(b'"', 0, end) % 2:
            end = data.rfind(b"\n", 0, data.rfind(b'"', 0, end)) + 1
        # In UTF-16 a line break may end with a zero.
        data = data[: end + (data[end : end + 1] == b"\0" and end % 2)]
    sheet = read_delimited(replace(head.content, data=data, compression="sample"), options)
    table = (edge_table if as_edges else node_table)(sheet, options, lambda _: set())
    return table, table.n_rows * head.size // len(data)


def _typed_sample(head: Head) -> tuple[Table, int]:
    with closing(typed_batches(head, _SAMPLE_BYTES)) as batches:
        sample = table_from_arrow(head.content.origin, "", next(batches))
    with pa.memory_map(str(head.content.path)) as source:
        if head.kind == "Parquet":
            return sample, open_parquet(head.content.origin, source)[0].metadata.num_rows
        if not head.content.data.startswith(b"ARROW1"):
            # A stream has no index, so its first batch has to speak for the rest.
            first = next(open_arrow(head.content.origin, source)[1], ())
            return sample, len(first) * source.size() // source.tell()
        file = pa.ipc.open_file(source)
        return sample, file.num_record_batches and file.num_record_batches * len(file.get_batch(0))


def _count_ends(edges: _Input, options: Options) -> tuple[int, float]:
    """About how many distinct ids the edges have, and the bytes of one."""
    sample = edges.sample
    if sample is not None and sample.n_rows:
        with suppress(*_UNREADABLE):
            ends = [sample.columns[position] for position in find_ends(sample, options)]
            ids = pa.concat_arrays([as_keys(end) for end in ends])
            uses = pc.value_counts(ids).field("counts").to_numpy()
            once, twice = int((uses == 1).sum()), int((uses == 2).sum())
            # Chao's estimate of the unseen, within what the remaining rows could add.
            unseen = min(once**2 // (2 * twice + 1), once * (edges.n_rows - sample.n_rows) // sample.n_rows)
            return len(uses) + max(unseen, 0), ids.nbytes / len(ids) if any(map(is_text, ends)) else 8
    return edges.n_rows // 10, 16


def _cells_in_a_row(table: Table) -> float:
    """About how many numbers a row turns into: one for each number, item of a list and word."""
    total = 0
    # Wide tables are alike throughout.
    chosen = range(0, len(table.columns), 1 + len(table.columns) // 200)
    for column in (table.columns[position][:200] for position in chosen):
        if hasattr(column.type, "value_type"):
            total += len(pc.list_flatten(column))
        elif is_text(column) and parse_numbers(column[:5], None).null_count > column[:5].null_count:
            total += 2 * (len(column) + (pc.sum(pc.count_substring_regex(column, "[ ,;|]+")).as_py() or 0))
        else:
            total += len(column)
    return total * len(table.columns) / max(len(chosen) * min(table.n_rows, 200), 1)
