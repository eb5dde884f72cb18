"""What a table's rows are: edges, or one of the layouts that would be misread as edges."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.errors import InputError
from canonode.graph.node_columns import take_cells
from canonode.reading.formats.layouts import grid_of, row_names, same_names, unfold_lists, unfold_matrix
from canonode.reading.node_tables import Joined, join
from canonode.reading.parsed_graph import ParsedGraph, ignored_columns, refuse_columns
from canonode.tables.cells import as_text, column_of, is_text
from canonode.tables.header import SAMPLE_ROWS, layout_table
from canonode.tables.ids import id_column
from canonode.tables.numbers import is_missing, is_numeric, parse_numbers
from canonode.tables.options import LISTS_ADVICE, Options, option
from canonode.tables.remembered import TABLE, reading_of
from canonode.tables.table import Sheet, Table
from canonode.tables.vocabulary import are_twins, is_plain_header, named_ends, names_id
from canonode.wording import listed, shown

EdgeReader = Callable[[Table, Options], ParsedGraph]

_OTHERWISE = f"If each row is an edge, pass {option('layout', 'edges')}."


def names_ends(loaded: Table | Sheet) -> bool:
    return named_ends((loaded.rows[0] if isinstance(loaded, Sheet) else loaded.names)[:8])[0] is not None


def parse_layout(loaded: Table | Sheet, options: Options, from_table: EdgeReader) -> ParsedGraph | None:
    """None for a table whose rows are edges."""
    is_told = options.source is not None or options.target is not None or options.detail_columns
    if options.layout == "edges" or (options.layout is None and (is_told or names_ends(loaded))):
        return None
    table = layout_table(loaded, options)
    if options.layout is None:
        if (ends := _edge_index(table)) is not None:
            return from_table(ends, replace(options, source=0, target=1))
        if not _is_matrix(table):
            _refuse_padded_lists(table)
            return None
        options = replace(options, layout="matrix")
        table.notes.append(f"{table.origin}: read it as a matrix. {_OTHERWISE}")
    refuse_columns(table.origin, f"read as {options.layout!r}", options)
    edges, ids, sides = (unfold_matrix if options.layout == "matrix" else unfold_lists)(table, options)
    edges.names[:2] = names = sides or ("source", "target")
    parsed = from_table(edges, replace(options, source=0, target=1, bipartite=bool(sides), layout="edges"))
    for name, own in zip(names, ids, strict=False):
        cells = id_column(pa.chunked_array([own.drop_null()]), table.at)
        listing = Table(origin=table.origin, description="", names=[name], columns=[cells])
        parsed.nodes = join(Joined(listing, ids=cells), parsed.nodes)
    parsed.description = f"{edges.description}, {'un' * (parsed.edges.weights is None)}weighted"
    parsed.ignored, parsed.reading = ignored_columns(table, options), reading_of(options, TABLE)
    return parsed


def _numbers(table: Table, positions: list[int]) -> np.ndarray | None:
    """The top left of some columns, with 0 for a blank; None if they hold anything else."""
    columns = []
    for position in positions[:SAMPLE_ROWS]:
        cells = table.columns[position][:SAMPLE_ROWS]
        numbers = parse_numbers(cells, table.decimals.get(position))
        if not pc.all(is_missing(cells.filter(numbers.is_null())), min_count=0).as_py():
            return None
        columns.append(numbers.fill_null(0).to_numpy())
    return np.stack(columns, axis=1)


def _edge_index(table: Table) -> Table | None:
    """The table on its side, if it is a row of sources above a row of targets."""
    start = int(table.named and not table.given_names[0])
    is_bare = not table.named or table.names[start:] == list(map(str, range(len(table.names) - start)))
    if table.n_rows != 2 or len(table.names) < 3 or not is_bare or row_names(table) is not None:
        return None
    ends = [[column[row].as_py() for column in table.columns[start:]] for row in (0, 1)]
    distinct = [set(map(as_text, end)) for end in ends]
    if not all(cell and cell.isdecimal() for cell in distinct[0] | distinct[1]):
        return None
    if len(ends[0]) == 3 and table.description == "ndarray":
        raise InputError(
            f"{table.origin} has 2 rows and 3 columns, which may be three edges, as in an edge_index, or two "
            f"with weights. For three, transpose it. {_OTHERWISE}"
        )
    # A few large numbers are rather the amounts and times of two edges than the positions of nodes.
    width, largest = len(ends[0]), max(map(float, filter(None, distinct[0] | distinct[1])))
    is_long = width > (4 if largest < 4 * width else 8) or (width > 3 and len(distinct[0] & distinct[1]) > 2)
    if not is_long or distinct[0] | distinct[1] <= {"0", "1"}:
        if not is_long and distinct[0] == distinct[1]:
            table.notes.append(
                f"{table.origin}: read its two rows as two edges. If it is an edge_index, transpose it."
            )
        return None
    table.notes.append(f"{table.origin}: took its two rows for the sources and the targets. {_OTHERWISE}")
    columns = list(map(column_of, ends))
    return replace(table, names=["", ""], columns=columns, named=False, place="edge {}".format)


def _is_matrix(table: Table) -> bool:
    """Whether the table is plainly a matrix. One that only may be is refused."""
    if len(table.names) < 3 or table.n_rows < 2:
        return False
    # A long table is judged by rows from all over it, since sorted edges start with one source.
    n_rows = min(table.n_rows, max(len(table.names) + 1, SAMPLE_ROWS))
    top = replace(table, names=table.given_names)
    if n_rows < table.n_rows:
        spread = np.linspace(0, table.n_rows - 1, n_rows).astype(np.int64)
        top.columns = [take_cells(column, spread) for column in table.columns]
        top.index = None if row_names(table) is None else take_cells(table.index, spread)
    rows, headers, body = grid_of(top)
    names = [] if rows is None else list(map(as_text, rows.to_pylist()))
    if len(set(names)) < len(names) or (values := _numbers(top, body)) is None:
        return False
    if rows is not None and headers and (set(names) == set(headers) or same_names(rows, headers)):
        return True
    is_square = n_rows == len(body) and len(set(values.diagonal())) == 1
    is_bare = rows is None or names == list(map(str, range(n_rows)))
    if len(body) < 3 or (is_square and is_bare and np.array_equal(values, values.T)):
        return len(body) >= 3
    # An end of the edges is among the first columns, and has various whole numbers, of which few are 0.
    is_end = [all(c == c.round()) and 3 * sum(c == 0) < len(c) and len(set(c)) > 2 for c in values.T[:3]]
    is_sparse = np.mean(values == 0) > 0.3 or set(values.flat) <= {0, 1}
    stands_out = any(is_end[:2]) and values[:, :2].max() > 2 * values[:, 2:].max()
    are_alike = values.max() < 3 * values.max(axis=0).min()
    is_star = len(set(values[:, 0])) == 1 and is_end[1] and len(set(values[:, 1])) == len(values)
    has_ends = sum(is_end) >= 2 or stands_out or (is_star and rows is None)
    is_likely = len(body) > 5 and (is_square or n_rows == len(body) >= 20)
    if rows is not None:
        has_corner = len(body) == len(table.names) or not table.given_names[0]
        is_series = all(is_numeric(name) or are_twins(table.names[-2], name) for name in (headers or [])[:-2])
        if headers and not is_series and (names_id(headers[0]) or are_twins(*table.names[:2])):
            return False
        are_words = any(name and not is_numeric(name) for name in names)
        is_titled = bool(headers) and are_words and (has_corner or is_series)
        is_blank = is_sparse and not any(is_end[:2]) and (is_series or (are_words and len(names) > 3))
        if headers and (is_blank or (is_titled and not has_ends)):
            return True
        has_ends |= any(is_end) and not (headers and has_corner)
        is_likely |= is_titled and (is_series or len(body) > 5 or (len(body) > 3 and are_alike))
    if is_likely or (is_sparse and not has_ends and min(len(table.names), n_rows) > 3):
        raise InputError(
            f"{table.origin} looks like an adjacency matrix ({table.n_rows:,} rows, {len(body):,} columns), "
            f"not a list of edges. If it is one, pass {option('layout', 'matrix')}. {_OTHERWISE}"
        )
    return False


def _refuse_padded_lists(table: Table) -> None:
    """Lists have the same things in every column, and end in blanks; or they were not split at all."""
    columns = [list(map(as_text, column[:SAMPLE_ROWS].to_pylist())) for column in table.columns[:12]]
    rows = [[cell for cell in row if cell] for row in zip(*columns, strict=True)]
    early, late = ({cell for row in rows for cell in row[part]} for part in (slice(2), slice(2, None)))
    is_padded = all(all(row[: sum(map(bool, row))]) for row in zip(*columns, strict=True))
    are_sets = all(len(set(row)) == len(row) for row in rows)
    is_alike = are_sets and 2 * len(early & late) >= min(len(early), len(late)) > 1
    if len(columns) == 1:
        is_lists = 2 * sum(" " in cell for cell in early) > len(early)
    else:
        are_varied = all(2 * len(early.intersection(cells)) > len(set(columns[1])) for cells in columns[2:])
        is_even = are_varied and len(columns) > 3 and len(set(columns[0])) == len(rows) >= 20
        is_lists = is_padded and is_alike and (is_even or len(set(map(len, rows))) > 2)
    if is_lists:
        raise InputError(
            f"{table.origin} seems to hold a list in each row, such as {listed(max(rows, key=len))}. "
            f"{LISTS_ADVICE} {_OTHERWISE if len(columns) > 1 else 'Or name the delimiter with --delimiter.'}"
        )


def refuse_listed_targets(table: Table, source: int, target: int) -> None:
    """Lists within cells hold the sources, or are of many lengths and share their items."""
    sources = set(map(str, table.columns[source][:2000].drop_null().to_pylist()))
    cells = set(map(str, table.columns[target][:2000].drop_null().to_pylist())) - sources
    mark = r"[,;|]|^\[|\]$" if any(re.search(r"[,;|]|^\[.*\]$", cell) for cell in cells) else " "
    lists = {cell: re.split(mark, cell) for cell in sorted(cells) if re.search(mark, cell)}
    lists = {cell: split for cell, split in lists.items() if cell[:1] == "[" or sum(map(bool, split)) > 1}
    items = [item.strip(" '\"") for split in lists.values() for item in split if item]
    are_nodes = len(set(items) & sources) > min(len(set(items)), len(sources)) / 2
    are_shared = len(items) >= 2 * len(set(items)) or all(re.search(r"\d", item) for item in items)
    is_keyed = len(sources) == min(table.n_rows, 2000)
    are_sets = is_keyed and are_shared and len(set(map(len, lists.values()))) > 2
    is_prose = mark == " " and any(map(str.istitle, items)) and any(map(str.isalpha, items))
    if len(lists) > max(1, len(cells) / 4) and (are_nodes or (are_sets and not is_prose)):
        raise InputError(
            f"{table.origin}: {table.title(target)} holds lists of nodes, such as {shown(min(lists))}. Pass "
            f"{option('layout', 'lists')}, with --source and --target among other columns. {_OTHERWISE}"
        )


def refuse_second_table(table: Table, ids: pa.Array) -> None:
    """The header of a table below the edges turns up among their `ids`."""
    if not (table.named and is_text(ids) and is_text(table.columns[0])):
        return
    pattern = "^(?i:([a-z]+[ _])?id|[a-z]+(?-i:I)d|node|source|from)$"
    headers = ids.filter(pc.match_substring_regex(ids, pattern))
    rows = pc.indices_nonzero(pc.is_in(table.columns[0], headers))[:3].to_pylist() if len(headers) else []
    for row in filter(None, rows):
        if is_plain_header(cells := [as_text(column[row].as_py()) or "" for column in table.columns]):
            above, line = (int(re.sub(r"^.*\D", "", table.place(at)) or 0) for at in (row - 1, row))
            if line > above + 1:
                raise InputError(
                    f"{table.at(row)}: a second table starts here, with the header {listed(cells)}. Save "
                    f"each table in a file of its own. {_OTHERWISE}"
                )
