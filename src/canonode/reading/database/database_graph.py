"""A database whose schema is understood, as one graph with a side for each kind of node."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from canonode.errors import InputError
from canonode.files.allowance import require_room
from canonode.graph.node_columns import take_cells, take_rows
from canonode.graph.record import Graph, Split, with_listed_edges
from canonode.reading.database.catalogue import LEAVE_TABLES_OUT, NamedTable, is_hetero_data, read_catalogue
from canonode.reading.database.database_edges import NodesOfRows, database_edges, distinct_keys
from canonode.reading.database.guessing import complete
from canonode.reading.database.hetero_data import MASKS, hetero_schema
from canonode.reading.database.schema import Schema, declared_schema, name_details
from canonode.reading.labels import encode_labels
from canonode.reading.node_tables import inverse_rows
from canonode.tables.cells import plain
from canonode.tables.ids import as_integers, as_keys, as_numpy, canonical_order
from canonode.tables.options import Options, option
from canonode.tables.table import unique_names
from canonode.wording import counted, listed


def database_graph(given: Any, keys: Mapping[str, str] | None, options: Options) -> Graph:
    origin = (
        "the HeteroData" if is_hetero_data(given) else "the dict" if isinstance(given, Mapping) else given
    )
    schema = _understood(given, str(origin), keys, options)
    require_room(_graph_bytes(schema), f"Reading {origin}", LEAVE_TABLES_OUT)
    ids, nodes, n_nodes = {}, {}, 0
    for named in _kinds(schema):
        own = _ids_of(named)
        order = canonical_order(own)
        ids[named.name], nodes[named.name] = own.take(order), n_nodes + np.argsort(order)
        n_nodes += len(own)
    edges = database_edges(schema, nodes, options.signed)
    notes = [*(note for named in schema.tables.values() for note in named.table.notes), *schema.notes]
    if edges is None or not np.any(edges.sources != edges.targets):
        raise InputError(f"No row of {origin} points to another. {' '.join([*notes, 'Check the keys.'])}")
    all_ids = pa.concat_arrays(list(ids.values()))
    graph = Graph(
        ids=as_numpy(all_ids if (integers := as_integers(all_ids)) is None else integers),
        sides=np.repeat(np.array(list(ids), object), list(map(len, ids.values()))),
        adjacency=edges.adjacency(n_nodes)[0],
        features=_matrices(schema, nodes),
        columns=_columns(schema, nodes, n_nodes),
        sources=tuple(_described(schema, named) for named in schema.tables.values()),
        notes=tuple(notes),
    )
    if schema.label is not None:
        named, rows = schema.tables[schema.label[0]], nodes[schema.label[0]]
        cells = take_cells(plain(named.cells(schema.label[1])), inverse_rows(rows, n_nodes))
        labels, classes = encode_labels(cells, named.table.origin, options.gaps, notes)
        graph = replace(graph, labels=labels, classes=classes, notes=tuple(notes))
        if is_hetero_data(given) and set(MASKS) <= set(named.table.names):
            split = Split(*(rows[named.cells(mask).to_numpy().astype(bool)] for mask in MASKS))
            graph = replace(graph, split=split)
    return with_listed_edges(graph, edges)


def _understood(given: Any, origin: str, keys: Mapping[str, str] | None, options: Options) -> Schema:
    if not isinstance(keys, Mapping | None):
        raise InputError(f"keys is {keys!r}. Give a dict such as {{'orders.buyer': 'people.id'}}.")
    if is_hetero_data(given):
        if keys:
            raise InputError(f"The edge types of {origin} say how its nodes join. Drop keys=.")
        schema = hetero_schema(given, origin, options)
    else:
        tables = sorted(read_catalogue(given, options), key=lambda named: named.name)
        declares_keys = any(named.foreign_keys for named in tables)
        schema = declared_schema(origin, tables, keys or {}, options)
        complete(schema, origin, relations=not declares_keys)
    name_details(schema, options)
    if options.signed and not any("weight" in details for details in schema.details.values()):
        raise InputError(
            f"{option('signed', True)} is for weights, and {origin} has none. Name their column with "
            f"{option('weight', 'TABLE.COLUMN')}."
        )
    return schema


def _graph_bytes(schema: Schema) -> int:
    """What making the graph takes beside its tables, whose columns get a place for the rows of all others."""
    size = 0
    for is_edge in (True, False):
        alike = [named for named in schema.tables.values() if schema.is_edge_table(named) == is_edge]
        cells = [named.cells(column).nbytes for named in alike for column in schema.free_columns(named)]
        rows = [(named.table.n_rows, 100 if is_edge else 200 + 100 * len(named.links())) for named in alike]
        size += 2 * sum(cells) + sum(n_rows * (own + 8 * len(cells)) for n_rows, own in rows)
    return size


def _kinds(schema: Schema) -> list[NamedTable]:
    """Of two kinds, the first is where the edges start, as the users do in a table of ratings."""
    kinds = [named for named in schema.tables.values() if not schema.is_edge_table(named)]
    if len(kinds) == 2 and not schema.keeps_order:
        for named in filter(schema.is_edge_table, schema.tables.values()):
            source, target = (key.table for key in named.links())
            if source != target:
                return [schema.tables[source], schema.tables[target]]
    return kinds


def _ids_of(named: NamedTable) -> pa.Array:
    """Without a key, the rows are numbered from 1."""
    if not named.key:
        return as_keys(pa.array(np.arange(named.table.n_rows) + 1))
    ids = distinct_keys(named, named.key).dictionary_decode()
    if ids.null_count:
        place = named.table.at(pc.index(ids.is_null(), True).as_py())
        raise InputError(f"{place}: the key {listed(named.key)} is blank. Fill or remove the row.")
    return ids


def _columns(schema: Schema, nodes: NodesOfRows, n_nodes: int) -> pa.Table | None:
    """A kind's columns are empty in the rows of the others."""
    fields, columns = [], []
    for name, own in nodes.items():
        if (table := schema.cells(schema.tables[name])) is not None:
            fields += table.schema
            columns += take_rows(table, inverse_rows(own, n_nodes)).columns
    names = unique_names(field.name for field in fields)
    fields = [field.with_name(name) for field, name in zip(fields, names, strict=True)]
    return pa.table(columns, schema=pa.schema(fields)) if columns else None


def _matrices(schema: Schema, nodes: NodesOfRows) -> sparse.csr_array | None:
    """The sparse matrices of the kinds, each in columns of its own. Their rows are in the nodes' order."""
    blocks = []
    for named in map(schema.tables.__getitem__, nodes):
        kept = [named.matrices[column] for column in schema.free_columns(named) if column in named.matrices]
        blocks.append(sparse.hstack([sparse.csr_array((named.table.n_rows, 0), dtype=np.float32), *kept]))
    return sparse.csr_array(sparse.block_diag(blocks)) if any(block.shape[1] for block in blocks) else None


def _described(schema: Schema, named: NamedTable) -> str:
    table, key = named.table, f"the key {listed(named.key)}" if named.key else "no key, so numbered from 1"
    parts = ["edges" if schema.is_edge_table(named) else f"nodes with {key}"]
    parts += [f"{listed(link.columns)} points to {link.table!r}" for link in named.links()]
    parts += [f"{name} {column!r}" for name, column in schema.details.get(named.name, {}).items()]
    if schema.label is not None and schema.label[0] == named.name:
        parts.append(f"label {schema.label[1]!r}")
    parts.append(counted(len(schema.free_columns(named)), "other column"))
    return f"{table.origin}: {table.description}; {counted(table.n_rows, 'row')}; {', '.join(parts)}"
