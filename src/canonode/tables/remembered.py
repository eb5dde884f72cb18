"""How a graph was read, as a model keeps it, and as it serves for the next day's files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from canonode.tables.options import ColumnKey, Options
from canonode.tables.table import Table, columns_named, find_column

# JSON values under the names of `read_graph`'s arguments, and under "input" one of the three kinds below.
Remembered: TypeAlias = Mapping[str, Any]

TABLE, GRAPH, DATABASE = "table", "graph", "database"
SWITCHES = ("bipartite", "directed", "signed")
_EDGE_COLUMNS = ("weight", "time", "relation", "edge_columns")
_BY_KIND = {TABLE: ("source", "target"), GRAPH: ("own_id",), DATABASE: ("label", "ignore")}


def reading_of(options: Options, kind: str, table: Table | None = None) -> dict[str, Any]:
    """The options that shape the graph. The columns of an edge `table` are kept by their headers."""

    def spelled(name: str, column: Any) -> Any:
        if column is False or (name == "weight" and table is None and str(column).lower() == "none"):
            return False
        return str(column) if table is None else table.names[find_column(table, column, name)]

    names = (*_EDGE_COLUMNS, *_BY_KIND[kind])
    given = {name: value for name in names if (value := getattr(options, name)) not in (None, ())}
    # A `spelled` that called itself would keep the table, which may be mapped, until the next collection.
    columns = {
        name: [spelled(name, one) for one in value] if isinstance(value, tuple) else spelled(name, value)
        for name, value in given.items()
    }
    columns |= {"gaps": list(options.gaps)} if options.gaps else {}
    columns |= {"layout": options.layout} if options.layout and kind == TABLE else {}
    return {"input": kind, **{name: True for name in SWITCHES if getattr(options, name)}, **columns}


def recalled(options: Options, reading: Remembered | None, table: Table | None = None) -> Options:
    """The options, with those of the `reading` where none is given.

    For an edge `table`, that is only the columns which it has. The others are left to the guess.
    """
    if not reading:
        return options
    found: dict[str, Any] = {name: True for name in SWITCHES if reading.get(name)}
    names: tuple[str, ...] = _EDGE_COLUMNS
    if table is None:
        names = {GRAPH: (*names, "own_id"), DATABASE: (*names, "label", "ignore")}.get(reading["input"], ())
    elif options.source is options.target is None and _has(table, [*map(reading.get, _BY_KIND[TABLE])]):
        names += ("source", "target")
    found |= {"gaps": tuple(reading["gaps"])} if "gaps" in reading else {}
    if reading.get("layout") and options.layout is None:
        names += ("layout", "source", "target") if table is None and reading["layout"] != "edges" else ()
        found |= {"layout": "edges"} if reading["layout"] == "edges" else {}
    if reading.get("weight") is False and not options.signed:
        found["weight"] = False
    for name in names:
        if (value := reading.get(name)) and (table is None or _has(table, value)):
            found[name] = tuple(value) if isinstance(value, list) else value
    blank = dict.fromkeys(SWITCHES, False)
    unset = {name: found[name] for name in found if getattr(options, name) in (None, blank.get(name, ()))}
    return replace(options, remembered=tuple(unset), **unset)


def without_lost_columns(options: Options, has: Callable[[ColumnKey], object]) -> Options:
    """Drop the remembered columns that an input lacks, which is known only once it is open."""
    kept: dict[str, Any] = {}
    for name in {*_EDGE_COLUMNS, "label", "ignore"}.intersection(options.remembered):
        if isinstance(value := getattr(options, name), tuple):
            kept[name] = tuple(filter(has, value))
        elif value is not False and not has(value):
            kept[name] = None
    return replace(options, **kept)


def id_header(table: Table, options: Options) -> str | None:
    """That of the id column that the options name. A guess is made again."""
    if options.node_id is None:
        return None
    if is_index(table, options.node_id):
        return str(options.node_id).lower()
    return table.names[find_column(table, options.node_id, "node_id")]


def recalled_id(
    options: Options, reading: Remembered | None, number: int, table: Table | None = None
) -> Options:
    """The same for the id column of the node table with this number."""
    ids = [] if reading is None else reading.get("node_id", [])
    if options.node_id is not None or number >= len(ids) or (column := ids[number]) is None:
        return options
    fits = column == "row" if table is None else _has(table, column) or is_index(table, column)
    return replace(options, node_id=column) if fits else options


def is_index(table: Table, column: ColumnKey) -> bool:
    return str(column).lower() in ("index", "row") and table.index is not None and not _has(table, column)


def _has(table: Table, columns: Any) -> bool:
    return all(columns_named([table], one) for one in (columns if isinstance(columns, list) else [columns]))
