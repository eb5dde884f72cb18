"""JSON and JSON Lines, in the shapes that people keep graphs and node data in."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from canonode.errors import InputError
from canonode.files.unpacking import empty_file
from canonode.reading.ends import find_ends
from canonode.reading.formats.attributed import parse_lists
from canonode.reading.parsed_graph import ParsedGraph
from canonode.tables.cells import as_text, column_of, columns_of, is_text, trimmed
from canonode.tables.frames import table_from_arrow
from canonode.tables.options import Options
from canonode.tables.table import Table, columns_named, folded
from canonode.tables.vocabulary import named_ends, names_id, names_node
from canonode.wording import shown

# Between values: spaces, comment lines and code fences.
_SPACE = re.compile(r"(?:\s|//.*|# .*|```\w*)*+")
# Says where a row is.
_Place = Callable[[int], str]


def _by_record(row: int) -> str:
    return f"record {row + 1}"


def read_json(origin: str, data: bytes, options: Options, as_edges: bool) -> ParsedGraph | Table:
    try:
        values, lines = _parse(origin, data.decode())
        if len(values) > 1 or _is_record(values[0], as_edges):
            return _rows(origin, values, "JSON Lines", lambda row: f"line {lines[row]}")
        return _document(origin, values[0], options, as_edges)
    except RecursionError as error:
        raise InputError(
            f"{origin} nests its values past Python's limit. Flatten it into records."
        ) from error


def _parse(origin: str, text: str) -> tuple[list[Any], list[int]]:
    """Every top-level value, and the line on which it starts."""

    def checked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            for key, value in pairs:
                if found[key] is not value and found[key] != value:
                    uses = [
                        m.start() for m in re.finditer(re.escape(json.dumps(key)) + r"\s*:", text[start:])
                    ]
                    again = line + text.count("\n", start, start + uses[1]) if len(uses) > 1 else line
                    raise InputError(
                        f"{origin}, line {again}: the key {shown(key)} is repeated with {shown(found[key])} "
                        f"after {shown(value)}. Keep one entry for each."
                    )
        return found

    decoder = json.JSONDecoder(object_pairs_hook=checked, strict=False)
    values, lines, line, start, end = [], [], 1, 0, 0
    while gap := _SPACE.match(text, end):
        if gap.end() == len(text):
            break
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            near = text[max(error.pos - 20, start) : error.pos + 20]
            raise InputError(
                f"{origin}, line {error.lineno}: the JSON is truncated or not valid near {shown(near)} "
                f"({error.msg}). Correct it, or write the file again."
            ) from error
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{origin}, line {line}: a number is too long ({error}). Quote it.") from error
        values.append(value)
        lines.append(line)
    if not values or values in ([{}], [[]]):
        raise empty_file(origin)
    return values, lines


def _is_record(value: Any, as_edges: bool) -> bool:
    """Whether a lone object is the single row of a JSON Lines file."""
    if not isinstance(value, dict):
        return False
    keys = [key for key, cell in value.items() if not isinstance(cell, list | dict)]
    return named_ends(keys)[0] is not None if as_edges else any(folded(key) == "id" for key in keys)


def _document(origin: str, value: Any, options: Options, as_edges: bool) -> ParsedGraph | Table:
    if isinstance(value, list):
        return _rows(origin, value)
    if not isinstance(value, dict):
        raise InputError(
            f"{origin} holds only {shown(value)}. Give a list of records, or an object keyed by id."
        )
    parts = {folded(key): part for key, part in value.items()} if len(value) < 20 else {}
    if isinstance(parts.get("elements"), dict) and "nodes" in parts["elements"]:
        parts = parts["elements"]  # Cytoscape's
    links = parts.get("links", parts.get("edges"))
    if isinstance(links, list) and isinstance(parts.get("nodes"), list):
        nodes = _rows(origin, parts["nodes"], "node-link JSON", lambda row: f"node {row + 1}")
        return _node_link(nodes, links, parts.get("directed"), options) if as_edges else nodes
    if isinstance(parts.get("columns"), list) and isinstance(parts.get("data"), list):
        table = _rows(origin, parts["data"], names=[str(name) for name in parts["columns"]])
        table.index = column_of(parts["index"]) if len(parts.get("index", ())) == table.n_rows else None
        return table
    for key in ("edges", "links") if as_edges else ("nodes",):
        if isinstance(parts.get(key), list) and all(isinstance(row, list | dict) for row in parts[key]):
            return _rows(origin, parts[key])
    lists = [part for part in parts.values() if isinstance(part, list)]
    if len(lists) == 1 and lists[0] and all(isinstance(row, dict) for row in lists[0]):
        return _rows(origin, lists[0])
    if (by_column := _by_column(origin, value, as_edges)) is not None:
        return by_column
    return adjacency_lists(origin, value, options) if as_edges else _by_id(origin, value)


def _table(origin: str, description: str, columns: dict[str, Any], place: _Place = _by_record) -> Table:
    table = table_from_arrow(origin, description, pa.table(columns))
    table.place = place
    for position, column in enumerate(table.columns):
        if is_text(column) and pc.any(pc.equal(column, "")).as_py():
            table.columns[position] = pc.if_else(pc.is_valid(trimmed(column)), column, None)
    return table


def _rows(
    origin: str, rows: list[Any], form: str = "JSON records", place: _Place = _by_record, names: Any = None
) -> Table:
    kind = type(rows[0]) if rows else dict
    for number, row in enumerate(rows):
        if type(row) is not kind or (isinstance(row, list) and len(row) != len(names or rows[0])):
            raise InputError(
                f"{origin}, {place(number)}: {shown(row)} differs in form from {shown(names or rows[0])}. "
                "Give every row the same form."
            )
    if kind is list:
        rows = [dict(zip(names or range(len(row)), row, strict=True)) for row in rows]
    elif kind is not dict:
        rows = [{"id": row} for row in rows]
    return _table(origin, form, columns_of(origin, rows), place)


def _by_column(origin: str, value: dict[str, Any], as_edges: bool) -> Table | None:
    """An object of whole columns, as pandas writes by default."""
    first = next(iter(value.values()))
    if not isinstance(first, list | dict) or any(
        type(cells) is not type(first) or len(cells) != len(first) for cells in value.values()
    ):
        return None
    headers = [key for key in value if not re.search(r"\d\d|^\d|[03-9]", key)]
    is_named = (
        sum(map(names_node, headers)) >= 2
        if as_edges
        else any(names_id(key) and not re.search(r"\d", key) for key in headers)
    )
    if isinstance(first, list):
        columns = {name: column_of(cells) for name, cells in value.items()}
        return _table(origin, "JSON columns", columns) if is_named else None
    is_numbered = len(first) > len(value) == len(headers) and all(re.search(r"\d", key) for key in first)
    if not (is_named or is_numbered) or any(cells.keys() != first.keys() for cells in value.values()):
        return None
    columns = {name: column_of(cells[key] for key in first) for name, cells in value.items()}
    table = _table(origin, "JSON columns", columns)
    counter = [str(row) for row in range(len(first))]
    table.index = column_of(range(len(first)) if list(first) == counter else first)
    return table


def _by_id(origin: str, value: dict[str, Any]) -> Table:
    cells = list(value.values())
    if all(cell is None or isinstance(cell, dict) for cell in cells):
        columns = columns_of(origin, [cell or {} for cell in cells])
    else:
        columns = {"tags" if any(isinstance(cell, list) for cell in cells) else "value": column_of(cells)}
    ids = list(value)
    columns = {"<key>": column_of(ids), **{name: cells for name, cells in columns.items() if name != "<key>"}}
    table = _table(origin, "JSON keyed by id", columns, lambda row: f"key {shown(ids[row])}")
    table.id_column = 0
    return table


def adjacency_lists(origin: str, value: dict[Any, Any], options: Options) -> ParsedGraph:
    links = []
    for node, neighbours in value.items():
        if not isinstance(neighbours, list | dict):
            raise InputError(
                f"{origin}: the key {shown(node)} holds {shown(neighbours)}, not a list of neighbours. Give "
                "edges as records with a source and a target, or as lists of neighbours by id."
            )
        for other in neighbours:
            data = neighbours[other] if isinstance(neighbours, dict) else {}
            links.append(
                {**(data if isinstance(data, dict) else {"weight": data}), "source": node, "target": other}
            )
    nodes = _table(origin, "neighbours by id", {"id": column_of(value)})
    nodes.id_column = 0
    return _node_link(nodes, links, None, options)


def _are_positions(ends: list[pa.ChunkedArray], ids: pa.ChunkedArray) -> bool:
    """Whether the ends count from 0 along the nodes, as NetworkX 1 wrote them, and cannot be their ids."""
    if not all(pa.types.is_integer(end.type) and not end.null_count for end in ends):
        return False
    used = {number for end in ends for number in end.unique().to_pylist()}
    unknown = set(map(str, used)) - set(map(as_text, ids.to_pylist()))
    return (
        bool(unknown) and min(used) >= 0 and max(used) < len(ids) and (0 in used or len(unknown) == len(used))
    )


def _node_link(nodes: Table, links: list[Any], directed: bool | None, options: Options) -> ParsedGraph:
    edges = _rows(nodes.origin, links, "", lambda row: f"edge {row + 1}")
    if not links:
        edges = _table(nodes.origin, "", {"source": column_of([]), "target": column_of([])})
    ends = find_ends(edges, options)
    # GoJS names the id "key", and the ends "from" and "to".
    id_names = ("id", "data.id", "key") if edges.names[ends[0]] == "from" else ("id", "data.id")
    ids = [position for name in id_names for _, position in columns_named([nodes], name)][:1]
    cells = [edges.columns[end] for end in ends]
    if ids and nodes.id_column is None and _are_positions(cells, nodes.columns[ids[0]]):
        for end in ends:
            edges.columns[end] = nodes.columns[ids[0]].take(edges.columns[end])
        edges.notes.append(f"{nodes.origin}: took the links' ends for positions in the list of nodes.")
    elif not ids and is_text(cells[0]) and nodes.names:
        ids = [next((i for i, name in enumerate(nodes.names) if names_node(name)), 0)]
    elif not ids:
        # D3's older files link nodes by their position in the list.
        ids = [len(nodes.names)]
        nodes.columns.append(column_of(range(nodes.n_rows)))
        nodes.names.append("<position>")
    for table, leading in ((nodes, ids), (edges, list(ends))):
        order = leading + [position for position in range(len(table.names)) if position not in leading]
        table.names, table.columns = [table.names[i] for i in order], [table.columns[i] for i in order]
    return parse_lists(nodes, edges, options, directed if isinstance(directed, bool) else None)
