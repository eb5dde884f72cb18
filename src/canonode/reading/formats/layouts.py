"""Matrices, adjacency lists and baskets, unfolded into a table with a row for each edge."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.errors import InputError
from canonode.files.allowance import require_room
from canonode.reading.parsed_graph import ignored_positions
from canonode.tables.cells import column_of, is_text, one_array, trimmed
from canonode.tables.ids import as_integers, as_keys, id_column
from canonode.tables.numbers import is_missing, is_numeric, parse_numbers
from canonode.tables.options import Options, option
from canonode.tables.parsed_column import filled
from canonode.tables.table import Table, find_column
from canonode.tables.vocabulary import names_id
from canonode.wording import shown

# An edge table; the ids of each end, since some may have no edge; and the names of two sides, if there are.
Unfolded = tuple[Table, Sequence[pa.Array], tuple[str, str] | None]
_REMEDY = "give a row for each edge, which is read in pieces"


def as_rows(given: Any, layout: str | None) -> Any:
    """An object in a form that is taken for what the layout says, whatever its shape."""
    if layout == "lists" and isinstance(given, dict) and all(map(np.iterable, given.values())):
        return pa.table({"id": column_of(given), "cells": column_of(map(list, given.values()))})
    if layout in ("lists", "baskets") and isinstance(given, list | tuple | np.ndarray):
        is_nested = all(isinstance(row, list | tuple | set | frozenset | np.ndarray) for row in given)
        return pa.table({"cells": column_of(given)}) if is_nested else given
    if layout and isinstance(given, np.ndarray) and given.ndim == 2 and len(given) in (2, given.shape[1]):
        return given if layout == "matrix" and len(given) == given.shape[1] else given.tolist()
    return given


def row_names(table: Table) -> pa.Array | None:
    """A frame's index, unless it only counts the rows."""
    is_counter = table.index is None or table.index.equals(pa.chunked_array([np.arange(table.n_rows)]))
    return None if is_counter else one_array(table.index)


def grid_of(table: Table) -> tuple[pa.Array | None, list[str] | None, list[int]]:
    """The names of a matrix's rows and columns, where it has any, and the positions of its entries."""
    width, rows, headers = len(table.names), row_names(table), table.given_names
    if rows is None and width > 1:
        first = one_array(table.columns[0])
        numbers = parse_numbers(first, None).to_numpy(zero_copy_only=False)
        are_words = is_text(first) and np.isnan(numbers).sum() > is_missing(first).true_count
        are_words = are_words and not pc.all(pc.match_substring_regex(first, "(?i)^(true|false|x)$")).as_py()
        are_keys = len(np.unique(numbers)) == len(numbers) and np.all(numbers == np.floor(numbers))
        has_room = width == table.n_rows + 1 or (table.named and width != table.n_rows)
        if are_words or (table.named and (not headers[0] or names_id(headers[0]))) or (are_keys and has_room):
            return first, headers[1:] if table.named else None, list(range(1, width))
    is_labelled = all(map(str.isdecimal, headers)) and headers != list(map(str, range(width)))
    return rows, headers if table.named or is_labelled else None, list(range(width))


def same_names(rows: pa.Array, columns: Sequence[str]) -> bool:
    """Whether rows and columns are the same nodes in the same order, though R respelled the header."""
    plain = [re.sub(r"^[XV](?=\d)|\W", "", str(name)).casefold() for name in (*rows.to_pylist(), *columns)]
    return plain[: len(rows)] == plain[len(rows) :]


def unfold_matrix(table: Table, options: Options) -> Unfolded:
    unnamed = [at for at, name in enumerate(table.given_names) if table.named and not name]
    ignored = {at for at in unnamed if table.columns[at].null_count == table.n_rows}
    ignored |= ignored_positions(table, options)
    table = replace(
        table,
        names=[name for at, name in enumerate(table.given_names) if at not in ignored],
        columns=[column for at, column in enumerate(table.columns) if at not in ignored],
    )
    rows, headers, body = grid_of(table)
    n_rows, margin = table.n_rows, re.compile(r"(?i)(grand )?total|sum|all")
    if headers and margin.fullmatch(headers[-1]):
        table.notes.append(f"{table.origin}: skipped the column of totals.")
        headers, body = headers[:-1], body[:-1]
    if rows is not None and n_rows and margin.fullmatch(str(rows[-1])):
        table.notes.append(f"{table.at(n_rows - 1)}: skipped the row of totals.")
        rows, n_rows = rows[:-1], n_rows - 1
    if not (body and n_rows):
        raise InputError(f"{table.origin} has no entries ({table.description}). Give a matrix of numbers.")
    is_square = n_rows == len(body) and not options.bipartite
    columns = pa.array(np.arange(len(body))) if headers is None else pa.array(headers)
    counter = pa.array(np.arange(n_rows))
    is_counted = rows is not None and not table.given_names[0] and as_keys(rows).equals(as_keys(counter))
    if rows is None or (is_square and is_counted and headers and not any(map(is_numeric, headers))):
        rows, is_one_kind = columns if is_square else counter, is_square
    elif is_square and (headers is None or same_names(rows, headers)):
        columns, is_one_kind = rows, True
    else:
        # Numbers coincide by chance, so they are the same nodes only if all of them do.
        own, other = set(as_keys(rows).to_pylist()), set(headers or ())
        words = [name for name in own & other if not is_numeric(name)]
        is_one_kind = own == other or 2 * len(words) > min(len(own), len(other))
        if pa.types.is_integer(rows.type) and (numbers := as_integers(as_keys(columns))) is not None:
            columns = numbers
    found, n_edges, edge_bytes = [], 0, 50 + rows.nbytes // n_rows + columns.nbytes // len(body)
    for position in body:
        found.append(_entries(table, position, n_rows, options))
        n_edges += len(found[-1][0])
        require_room(n_edges * edge_bytes, f"Unfolding {table.origin}", _REMEDY)
    at, weights = (np.concatenate(parts) for parts in zip(*found, strict=True))
    to = np.repeat(np.arange(len(body)), [len(own) for own, _ in found])
    cells = [rows.take(at), columns.take(to), *([weights] if options.signed or np.any(weights != 1) else [])]
    edges = _edges(table, "a matrix", cells)
    edges.place = lambda row: f"{table.place(int(at[row]))}, under {table.title(body[to[row]])}"
    return edges, [rows, columns], None if is_one_kind and not options.bipartite else ("row", "column")


def _entries(table: Table, position: int, n_rows: int, options: Options) -> tuple[Any, Any]:
    """The rows at which a column is neither zero nor a gap, and its numbers there."""
    cells = one_array(table.columns[position][:n_rows])
    decimal = options.decimal or table.decimals.get(position)
    numbers = parse_numbers(cells, decimal)
    if numbers.null_count > cells.null_count:
        if is_text(cells):
            ticks = pc.replace_substring_regex(cells, "(?i)^(true|x)$", "1")
            numbers = parse_numbers(pc.replace_substring_regex(ticks, "(?i)^false$", "0"), decimal)
        is_word = pc.and_not(numbers.is_null(), is_missing(cells, gaps=options.gaps))
        if (row := pc.index(is_word, True).as_py()) >= 0:
            raise InputError(
                f"{table.at(row)}: {table.title(position)} holds {shown(cells[row].as_py())}, but a matrix "
                f"holds numbers. Correct it, or leave the column out with {option('ignore')}. If the row "
                f"is a header, pass {option('header', True)}."
            )
    values = numbers.fill_null(0).to_numpy()
    values = np.where(filled(cells, options.gaps), values, 0) if options.gaps else values
    return np.flatnonzero(values), values[values != 0]


def unfold_lists(table: Table, options: Options) -> Unfolded:
    """A basket is a list without a name, and is named by its row."""
    is_basket = options.layout == "baskets"
    positions = sorted(set(range(len(table.names))) - ignored_positions(table, options))
    if options.target is not None:
        first = [0 if options.source is None else find_column(table, options.source, "source")]
        positions = [*([] if is_basket else first), find_column(table, options.target, "target")]
    # An item takes a few bytes at least, be it in a cell of its own or in a list.
    require_room(12 * sum(table.columns[at].nbytes for at in positions), f"Unfolding {table.origin}", _REMEDY)
    columns = [one_array(table.columns[position]) for position in positions]
    index = None if is_basket or options.source is not None else row_names(table)
    rows, cells = _cells(columns if index is None else [index, *columns], table.n_rows)
    if is_basket:
        heads = pa.array(np.arange(table.n_rows))
    else:
        is_head = np.diff(rows, prepend=-1) > 0
        starts = np.full(table.n_rows, -1)
        starts[rows[is_head]] = np.flatnonzero(is_head)
        heads = cells.take(pa.array(starts, mask=starts < 0))
        rows, cells = rows[~is_head], cells.filter(~is_head)
    if is_text(cells) and len(cells) and np.bincount(rows).max() == 1:
        # With one cell to a row, the list is within the cell.
        has_marks = pc.any(pc.match_substring_regex(cells, "[,;|]")).as_py()
        lists = pc.split_pattern_regex(pc.utf8_trim(cells, "[]{}"), "[,;|]" if has_marks else r"\s+")
        rows, cells = rows[pc.list_parent_indices(lists)], trimmed(pc.utf8_trim(lists.flatten(), " '\""))
    # Rows are padded with blanks, with words such as NaN, or with what `gaps` names, such as -1.
    is_filled = ~np.asarray(is_missing(as_keys(cells), True, options.gaps))
    rows, cells = rows[is_filled], cells.filter(is_filled)
    edges = _edges(table, "baskets" if is_basket else "adjacency lists", [heads.take(rows), cells])
    edges.place = lambda row: table.place(int(rows[row]))
    sides = ("basket", "item") if is_basket else ("source", "target") if options.bipartite else None
    return edges, [heads.drop_null()], sides


def _cells(columns: list[pa.Array], n_rows: int) -> tuple[Any, pa.Array]:
    """The cells of some columns row by row, each with its row. A list counts as its items."""
    rows, cells = [], []
    for column in columns:
        is_list = pa.types.is_large_list(column.type)
        rows.append(pc.list_parent_indices(column).to_numpy() if is_list else np.arange(n_rows))
        cells.append(id_column(pa.chunked_array([column.flatten() if is_list else column]), "row {}".format))
    kind = pa.int64() if all(part.type == pa.int64() for part in cells) else pa.large_string()
    order = np.argsort(every := np.concatenate(rows), kind="stable")
    return every[order], pa.concat_arrays([one_array(part.cast(kind)) for part in cells]).take(order)


def _edges(table: Table, layout: str, cells: Sequence[Any]) -> Table:
    return Table(
        origin=table.origin,
        description=f"{table.description}, {layout}",
        names=["source", "target", "weight"][: len(cells)],
        columns=[pa.chunked_array([column]) for column in cells],
        notes=table.notes,
    )
