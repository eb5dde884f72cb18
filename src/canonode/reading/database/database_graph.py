"""A database whose schema is understood, as one graph with a side for each kind of node."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.listed import ListedEdges
from canonode.graph.node_columns import take_cells
from canonode.graph.record import Graph, with_listed_edges
from canonode.reading.database.catalogue import ForeignKey, NamedTable, read_catalogue
from canonode.reading.database.key_finding import key_values
from canonode.reading.database.schema import Schema, understand
from canonode.reading.joined_columns import column_field
from canonode.reading.labels import encode_labels
from canonode.reading.node_tables import inverse_rows
from canonode.tables.cells import plain
from canonode.tables.ids import as_integers, as_keys, as_numpy, canonical_order
from canonode.tables.options import Options
from canonode.tables.table import unique_names
from canonode.wording import counted, listed, shown

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class _Kind:
    """A table's rows as nodes. `ids` are in the nodes' order, and `nodes` has each row's node."""

    ids: pa.Array
    nodes: Rows


def database_graph(given: Any, keys: Mapping[str, str] | None, options: Options) -> Graph:
    if not isinstance(keys, Mapping | None):
        raise InputError(f"keys is {keys!r}. Give a dict such as {{'orders.buyer': 'people.id'}}.")
    origin = "the dict" if isinstance(given, Mapping) else str(given)
    dialect = Options(
        header=options.header, delimiter=options.delimiter, encoding=options.encoding, decimal=options.decimal
    )
    schema = understand(origin, read_catalogue(given, dialect), keys or {}, options)
    tables, kinds, n_nodes = sorted(schema.tables.values(), key=lambda named: named.name), {}, 0
    for named in tables:
        if not schema.is_edge_table(named):
            kinds[named.name] = _kind_of(named, n_nodes)
            n_nodes += named.table.n_rows
    notes = [*(note for named in tables for note in named.table.notes), *schema.notes]
    relations: list[tuple[str, ListedEdges]] = []
    columns: list[tuple[pa.Field, Any]] = []
    for named in tables:
        ends = [_pointed_to(schema, named, key, kinds, notes) for key in named.foreign_keys]
        if named.name in kinds:
            for key, end in zip(named.foreign_keys, ends, strict=True):
                name = f"{named.name}.{'+'.join(key.columns)}"
                relations.append(_relation(name, kinds[named.name].nodes, end))
            columns += _node_columns(schema, named, inverse_rows(kinds[named.name].nodes, n_nodes))
        else:
            own = _table_of(list(_node_columns(schema, named, np.arange(named.table.n_rows))))
            relations.append(_relation(named.name, ends[0], ends[1], own))
    names = unique_names(name for name, _ in relations)
    edges = _together({name: part for name, (_, part) in zip(names, relations, strict=True)})
    adjacency = edges.adjacency(n_nodes)[0]
    if not adjacency.nnz:
        raise InputError(f"No row of {origin} points to another. {' '.join(notes)} Check the keys.")
    ids = pa.concat_arrays([kind.ids for kind in kinds.values()])
    labels = classes = None
    if schema.label is not None:
        name, column = schema.label
        table, rows = schema.tables[name].table, inverse_rows(kinds[name].nodes, n_nodes)
        cells = take_cells(plain(table.columns[table.names.index(column)]), rows)
        labels, classes = encode_labels(cells, table.origin)
    graph = Graph(
        ids=as_numpy(ids if (integers := as_integers(ids)) is None else integers),
        sides=np.repeat(np.array(list(kinds), object), [len(kind.ids) for kind in kinds.values()]),
        adjacency=adjacency,
        columns=_table_of(columns),
        labels=labels,
        classes=classes,
        sources=tuple(_described(schema, named) for named in tables),
        notes=tuple(notes),
    )
    return with_listed_edges(graph, edges)


def _kind_of(named: NamedTable, first: int) -> _Kind:
    """Without a key, the rows are numbered from 1."""
    table = named.table
    ids = _distinct(named, named.key) if named.key else as_keys(pa.array(np.arange(table.n_rows) + 1))
    if ids.null_count:
        row = pc.index(ids.is_null(), True).as_py()
        raise InputError(f"{table.at(row)}: the key {listed(named.key)} is blank. Fill or remove the row.")
    order = canonical_order(ids)
    return _Kind(ids.take(order), first + np.argsort(order))


def _distinct(named: NamedTable, columns: tuple[str, ...]) -> pa.Array:
    keys = key_values(named.table, columns)
    counts = keys.drop_null().value_counts()
    if len(repeated := counts.field("values").filter(pc.greater(counts.field("counts"), 1))):
        raise InputError(
            f"{named.table.origin}: the key {listed(columns)} has {shown(repeated[0].as_py())} in several "
            "rows. Remove the repeats, or name the table's key with --key TABLE.COLUMN=TABLE.COLUMN, the "
            "same on both sides (keys= in Python)."
        )
    return keys


def _pointed_to(
    schema: Schema, named: NamedTable, key: ForeignKey, kinds: dict[str, _Kind], notes: list[str]
) -> Rows:
    """For each row, the node that the key names, or -1."""
    other = schema.tables[key.table]
    if len(targets := key.targets or other.key) != len(key.columns):
        raise InputError(
            f"{named.table.origin}: {listed(key.columns)} is declared to point to {other.name!r}, which has "
            "no such key. Name its column with --key TABLE.COLUMN=TABLE.COLUMN (keys= in Python)."
        )
    values = key_values(named.table, key.columns)
    rows = pc.index_in(values, _distinct(other, targets), skip_nulls=True)
    if len(lost := values.filter(pc.and_(rows.is_null(), values.is_valid()))):
        notes.append(
            f"{named.table.origin}: {listed(key.columns)} points to no row of {other.name!r} in "
            f"{counted(len(lost), 'row')}, such as {listed(lost.unique()[:3].to_pylist())}. No edge is made."
        )
    return np.append(kinds[other.name].nodes, -1).take(np.asarray(rows.fill_null(-1)))


def _node_columns(schema: Schema, named: NamedTable, rows: Rows) -> Iterator[tuple[pa.Field, Any]]:
    table = named.table
    for column in schema.free_columns(named):
        position = table.names.index(column)
        cells = take_cells(plain(table.columns[position]), rows)
        decimal, role = table.decimals.get(position), schema.roles.get((named.name, column))
        yield column_field(f"{named.name}.{column}", cells.type, decimal, role), cells


def _relation(
    name: str, sources: Rows, targets: Rows, columns: pa.Table | None = None
) -> tuple[str, ListedEdges]:
    edges = ListedEdges(sources, targets, directed=True, columns=columns)
    return name, edges.take(np.flatnonzero((sources >= 0) & (targets >= 0)))


def _together(relations: dict[str, ListedEdges]) -> ListedEdges:
    """A relation's columns are empty in the rows of the others."""
    names = sorted(relations)
    parts = [relations[name] for name in names]
    columns = None
    if any(part.columns is not None for part in parts):
        tables = [part.columns or pa.table({"": pa.nulls(len(part))}).select([]) for part in parts]
        columns = pa.concat_tables(tables, promote_options="default")
    return ListedEdges(
        *(np.concatenate([getattr(part, end) for part in parts]) for end in ("sources", "targets")),
        directed=True,
        relations=np.arange(len(names), dtype=np.int32).repeat(list(map(len, parts))),
        relation_names=tuple(names),
        columns=columns,
    )


def _table_of(columns: list[tuple[pa.Field, Any]]) -> pa.Table | None:
    names = unique_names(field.name for field, _ in columns)
    schema = pa.schema([field.with_name(name) for name, (field, _) in zip(names, columns, strict=True)])
    return pa.table([cells for _, cells in columns], schema=schema) if columns else None


def _described(schema: Schema, named: NamedTable) -> str:
    table, key = named.table, f"the key {listed(named.key)}" if named.key else "no key, so numbered from 1"
    parts = ["edges" if schema.is_edge_table(named) else f"nodes with {key}"]
    parts += [f"{listed(link.columns)} points to {link.table!r}" for link in named.foreign_keys]
    if schema.label is not None and schema.label[0] == named.name:
        parts.append(f"label {schema.label[1]!r}")
    parts.append(counted(len(schema.free_columns(named)), "other column"))
    return f"{table.origin}: {table.description}; {counted(table.n_rows, 'row')}; {', '.join(parts)}"
