"""PyTorch Geometric's `HeteroData` as a database: a table for each type of node and of edge."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import InputError
from canonode.graph.arrays import checked_features
from canonode.reading.database.catalogue import ForeignKey, NamedTable
from canonode.reading.database.key_values import holds_whole_numbers
from canonode.reading.database.schema import Schema, declared_schema
from canonode.reading.formats.objects import tensor_values
from canonode.tables.options import Options
from canonode.tables.table import Table
from canonode.wording import listed

MASKS = ("train_mask", "val_mask", "test_mask")
_DETAILS = {"edge_weight": "weight", "edge_time": "time", "time": "time"}
_USED = ("id", "x", "source", "target", "edge_attr")
# A wider matrix that is at most this full stays sparse. As a column it would fill the other kinds' rows.
_NARROW, _SPARSE_SHARE = 64, 0.2


def hetero_schema(data: Any, origin: str, options: Options) -> Schema:
    """Only `x` and `edge_attr` are features. Other attributes wait for an option that names them."""
    ends = {kind: _ends(store, f"{origin}, edge type {kind}") for kind, store in data.edge_items()}
    stores = dict(data.node_items())
    names = dict.fromkeys([*stores, *(name for kind in ends for name in kind[::2])])
    tables = {name: _node_table(origin, name, stores.get(name, {}), ends) for name in names}
    notes, kept = [], dict[tuple[str, str, str], NamedTable]()
    for kind in sorted(ends, key=lambda kind: kind[1].startswith("rev_")):
        named = _edge_table(origin, kind, data[kind], ends[kind], tables)
        twins = (
            one for k, one in kept.items() if (k[0], k[2]) == (kind[2], kind[0]) and _reverses(named, one)
        )
        if (twin := next(twins, None)) is None:
            kept[kind] = named
        else:
            notes.append(f"Left out {named.name!r}, which is the reverse of {twin.name!r}.")
    schema = declared_schema(origin, [*tables.values(), *kept.values()], {}, options)
    schema.keeps_order, schema.notes = True, notes
    # The edges of a type that is ignored go with it.
    for named in kept.values():
        if len(named.foreign_keys) < 2:
            schema.tables.pop(named.name, None)
    _assign_attributes(schema, options)
    return schema


def _assign_attributes(schema: Schema, options: Options) -> None:
    places = [(named, column) for named in schema.tables.values() for column in schema.free_columns(named)]
    labels = [(n.name, c) for n, c in places if c == "y" and n.key and holds_whole_numbers(n, c)]
    if schema.label is None and len(labels) == 1:
        schema.label = labels[0]
    unused = []
    for named, column in places:
        name = None if named.key else _DETAILS.get(column)
        if name is not None and getattr(options, name) is None:
            schema.details.setdefault(named.name, {})[name] = column
        elif column not in (*_USED, *MASKS) and (named.name, column) != schema.label:
            unused.append(f"{named.name}.{column}")
        if column not in _USED:
            schema.unused.add((named.name, column))
        elif pa.types.is_nested(named.cells(column).type):
            schema.roles.setdefault((named.name, column), "vector")
    if unused:
        schema.notes.append(f"Made no features of {listed(unused, 20)}.")


def _ends(store: Any, origin: str) -> NDArray[Any]:
    if "edge_index" not in store and "adj_t" in store:
        return np.array(sparse.coo_array(tensor_values(store["adj_t"])).coords[::-1])
    ends = tensor_values(store["edge_index"]) if "edge_index" in store else np.zeros((2, 0), np.int64)
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise InputError(
            f"{origin} has an edge_index of the shape {ends.shape} and the type {ends.dtype}. Give two rows "
            "of node numbers."
        )
    return np.asarray(ends)


def _node_table(origin: str, name: str, store: Any, ends: dict[Any, NDArray[Any]]) -> NamedTable:
    origin = f"{origin}, node type {name!r}"
    used = [pairs[at // 2].max(initial=-1) + 1 for k, pairs in ends.items() for at in (0, 2) if k[at] == name]
    n_rows = store["x"].shape[0] if "x" in store else max([*used, len(store.get("y", ()))])
    n_nodes = int(store.get("num_nodes", n_rows))
    columns, matrices = {"id": pa.array(np.arange(n_nodes))}, {}
    if "x" in store and (x := checked_features(tensor_values(store["x"]), f"x of {origin}")) is not None:
        _check_rows(origin, "x", x.shape[0], n_nodes)
        if sparse.issparse(x) or (x.shape[1] > _NARROW and np.count_nonzero(x) <= _SPARSE_SHARE * x.size):
            columns["x"], matrices["x"] = pa.nulls(n_nodes), sparse.csr_array(x)
        else:
            columns["x"] = _cells(x)
    table = _table(origin, columns, store, n_nodes)
    return NamedTable(name, table, ("id",), matrices=matrices)


def _edge_table(
    origin: str, kind: tuple[str, str, str], store: Any, ends: NDArray[Any], nodes: dict[str, NamedTable]
) -> NamedTable:
    origin, n_edges = f"{origin}, edge type {kind}", ends.shape[1]
    for name, numbers in zip(kind[::2], ends, strict=True):
        if len(outside := numbers[(numbers < 0) | (numbers >= nodes[name].table.n_rows)]):
            raise InputError(
                f"{origin} has an edge to the node {outside[0]} of {name!r}, which has "
                f"{nodes[name].table.n_rows:,} nodes. Correct edge_index, or set num_nodes."
            )
    columns = {"source": pa.array(ends[0]), "target": pa.array(ends[1])}
    for key in ("edge_attr", "edge_weight"):
        if key in store:
            values = tensor_values(store[key])
            values = np.atleast_1d(values.toarray() if sparse.issparse(values) else values)
            _check_rows(origin, key, len(values), n_edges)
            columns[key] = _cells(values)
    keys = [ForeignKey(("source",), kind[0]), ForeignKey(("target",), kind[2])]
    return NamedTable("__".join(kind), _table(origin, columns, store, n_edges), foreign_keys=keys)


def _table(origin: str, columns: dict[str, pa.Array], store: Any, n_rows: int) -> Table:
    """With the store's other attributes that have one value in a row."""
    for key, value in store.items():
        is_column = tuple(getattr(value, "shape", ())) in ((n_rows,), (n_rows, 1))
        if is_column and key not in (*columns, "x", "edge_index", "adj_t"):
            values = tensor_values(value).ravel()
            columns[key] = pa.array(values, mask=(values == -1) & (key == "y"))
    cells = [pa.chunked_array([column]) for column in columns.values()]
    return Table(origin=origin, description="PyTorch Geometric", names=list(columns), columns=cells)


def _cells(values: NDArray[Any]) -> pa.Array:
    width = int(np.prod(values.shape[1:]))
    if width == 1:
        return pa.array(values.ravel())
    return pa.LargeListArray.from_arrays(np.arange(len(values) + 1) * width, values.ravel())


def _check_rows(origin: str, key: str, found: int, expected: int) -> None:
    if found != expected:
        raise InputError(
            f"{origin}: {key} has {found:,} rows. Give it {expected:,}, one for each of the type."
        )


def _reverses(named: NamedTable, other: NamedTable) -> bool:
    """Whether it has the other's edges turned round, and nothing that the other lacks."""
    names = named.table.names
    turned = ["target", "source", *names[2:]]
    if named.table.n_rows != other.table.n_rows or not set(names) <= set(other.table.names):
        return False
    pairs, order = ((named, names), (other, turned)), [(end, "ascending") for end in names[:2]]
    own, theirs = (pa.table(list(map(one.cells, columns)), names).sort_by(order) for one, columns in pairs)
    return bool(own.equals(theirs))
