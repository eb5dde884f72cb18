"""The foreign keys and edge tables of a database as relations, with what their rows carry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.listed import ListedEdges
from canonode.graph.node_columns import take_cells
from canonode.reading.database.catalogue import ForeignKey, NamedTable
from canonode.reading.database.key_values import key_values, named_rows, row_names
from canonode.reading.database.schema import Schema
from canonode.reading.edge_details import read_relations, read_times
from canonode.reading.weights import read_weights
from canonode.tables.numbers import is_missing
from canonode.tables.options import Options
from canonode.tables.table import unique_names
from canonode.wording import counted, listed, shown

# For each kind, the node of each of its table's rows.
NodesOfRows = Mapping[str, NDArray[np.int64]]


def database_edges(schema: Schema, nodes: NodesOfRows, signed: bool) -> ListedEdges | None:
    """An edge table's rows lead from its first key to its second, and any other row to what it points to."""
    parts = []
    for named in schema.tables.values():
        keys = named.links()
        ends = [_pointed_to(schema, named, key, nodes) for key in keys]
        details = _details(schema, named, signed)
        if named.name in nodes:
            for key, end in zip(keys, ends, strict=True):
                name = f"{named.name}.{'+'.join(key.columns)}"
                parts.append(_relation(name, nodes[named.name], end, details))
        else:
            parts.append(_relation(named.name, ends[0], ends[1], details | {"columns": schema.cells(named)}))
    return _together(sorted(parts, key=lambda part: part.relation_names), signed) if parts else None


def distinct_keys(named: NamedTable, columns: Sequence[str]) -> pa.DictionaryArray:
    keys = row_names(named, columns)
    if len(keys.dictionary) < len(keys) - keys.null_count:
        repeated = keys.dictionary[int(np.bincount(keys.indices.drop_null().to_numpy()).argmax())].as_py()
        raise InputError(
            f"{named.table.origin}: the key {listed(columns)} has {shown(repeated)} in several rows. Remove "
            "the repeats, or name the table's key with --key TABLE.COLUMN=TABLE.COLUMN, the same on both "
            "sides (keys= in Python)."
        )
    return keys


def _pointed_to(schema: Schema, named: NamedTable, key: ForeignKey, nodes: NodesOfRows) -> NDArray[np.int64]:
    """For each row, the node that the key names, or -1."""
    other = schema.tables[key.table]
    targets = key.targets or other.key
    if len(targets) != len(key.columns) or not set(targets) <= set(other.table.names):
        raise InputError(
            f"{named.table.origin}: {listed(key.columns)} is declared to point to {other.name!r}, which has "
            "no such key. Name its column with --key TABLE.COLUMN=TABLE.COLUMN (keys= in Python)."
        )
    distinct_keys(other, targets)
    rows = named_rows(named, key.columns, other, targets)
    if len(lost := key_values(named, key.columns).filter(rows < 0).drop_null()):
        examples = lost.dictionary.take(lost.indices.unique()[:3]).to_pylist()
        schema.notes.append(
            f"{named.table.origin}: {listed(key.columns)} points to no row of {other.name!r} in "
            f"{counted(len(lost), 'row')}, such as {listed(examples)}. No edge is made."
        )
    return np.append(nodes[other.name], -1).take(rows)


def _details(schema: Schema, named: NamedTable, signed: bool) -> dict[str, Any]:
    """The fields of `ListedEdges` that this table's columns fill."""
    table, details = named.table, dict[str, Any]()
    for name, column in schema.details.get(named.name, {}).items():
        position = table.names.index(column)
        if name == "time":
            details["times"], details["dated"] = read_times(table, position, Options())
        elif name == "relation":
            details["relations"], details["relation_names"] = read_relations(table, position)
        else:
            # A lone minus may be a sign.
            is_gap = np.asarray(is_missing(named.cells(column), signed, table.gaps))
            cells = take_cells(named.cells(column), np.where(is_gap, -1, np.arange(table.n_rows)))
            alone = replace(table, names=[column], columns=[cells], decimals={})
            options = Options(weight=column, signed=signed, decimal=table.decimals.get(position))
            details["weights"] = read_weights(alone, (0, 0), options, gaps_allowed=True).values
    return details


def _relation(
    name: str, sources: NDArray[Any], targets: NDArray[Any], details: dict[str, Any]
) -> ListedEdges:
    edges = ListedEdges(sources, targets, **details)
    edges = replace(edges, relation_names=tuple(f"{name}:{kind}" for kind in edges.relation_names) or (name,))
    is_edge = (sources >= 0) & (targets >= 0)
    return edges if is_edge.all() else edges.take(np.flatnonzero(is_edge))


def _together(parts: list[ListedEdges], signed: bool) -> ListedEdges:
    """Where a relation lacks what another has, its weights are 1, and its times and columns are empty."""

    def joined(field: str, default: float) -> Any:
        arrays = [getattr(part, field) for part in parts]
        if all(array is None for array in arrays):
            return None
        return np.concatenate(
            [np.full(len(p), default) if a is None else a for p, a in zip(parts, arrays, strict=True)]
        )

    names = unique_names(name for part in parts for name in part.relation_names)
    ranks = {name: rank for rank, name in enumerate(sorted(names))}
    firsts = np.cumsum([0, *(len(part.relation_names) for part in parts[:-1])]).repeat(list(map(len, parts)))
    kinds, columns = firsts if (own := joined("relations", 0)) is None else firsts + own, None
    if any(part.columns is not None for part in parts):
        tables = [
            pa.table({"": pa.nulls(len(part))}).select([]) if part.columns is None else part.columns
            for part in parts
        ]
        columns = pa.concat_tables(tables, promote_options="default")
    return ListedEdges(
        joined("sources", 0),
        joined("targets", 0),
        joined("weights", 1.0),
        directed=True,
        signed=signed,
        times=joined("times", np.nan),
        dated={part.dated for part in parts if part.times is not None and len(part)} == {True},
        relations=np.array([ranks[name] for name in names], np.int32)[kinds],
        relation_names=tuple(ranks),
        columns=columns,
    )
