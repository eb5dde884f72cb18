"""Which columns of another tool's table hold the ids, and which the vectors."""

from __future__ import annotations

import re
import warnings
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.errors import CanonodeWarning, InputError
from canonode.tables.cells import is_text
from canonode.tables.numbers import parse_numbers
from canonode.tables.table import Table, columns_named
from canonode.tables.vocabulary import names_id, names_index
from canonode.wording import listed

_SAMPLE_ROWS = 200
# Ids with a fraction, such as arXiv's 704.0001, are far larger than the numbers of a vector.
_LIKE_A_DIMENSION = 10


def id_position(table: Table) -> int:
    """Of the column named so, or else the first. A data frame's index becomes that if no column can be."""
    named = [position for _, position in columns_named([table], "id")]
    named += [position for position, name in enumerate(table.names) if table.named and names_id(name)]
    if named or not table.n_rows:
        return named[0] if named else 0
    if table.index is not None:
        is_counter = table.index.equals(pa.chunked_array([np.arange(table.n_rows)]))
        if not (is_counter and table.columns and _could_be_ids(table)):
            table.names.insert(0, "index")
            table.columns.insert(0, table.index)
    elif len(table.names) > 2 and names_index(table.names[0]) and is_text(table.columns[1]):
        # Row numbers that pandas wrote, before a column of names.
        return int(parse_numbers(table.columns[1][:1], None).null_count)
    return 0


def _could_be_ids(table: Table) -> bool:
    first, last = table.columns[0], table.columns[-1]
    return is_text(first) or (pa.types.is_integer(first.type) and not pa.types.is_integer(last.type))


def dimension_positions(table: Table, keys: tuple[int | None, ...]) -> list[int]:
    """The columns of lists, or else the numbered ones if most are, or else all but text and the `keys`.

    A label that stands beside the vectors would otherwise become a dimension, and predict itself.
    """
    rest = [position for position in range(len(table.names)) if position not in keys]
    if not (table.named and table.n_rows):
        return rest
    if rest and rest[0] == 0 and names_index(table.names[0]):
        del rest[0]
    numbered = [position for position in rest if re.search(r"\d", table.names[position])]
    lists = [position for position in rest if holds_lists(table.columns[position])]
    numeric = (position for position in rest if not _holds_only_words(table, position))
    kept = lists or (numbered if 2 * len(numbered) > len(rest) else list(numeric)) or rest
    if others := [table.names[position] for position in sorted(set(rest) - set(kept))]:
        message = (
            f"{table.origin}: took the vectors from {listed([table.names[at] for at in kept], 2)}, and left "
            f"out {listed(others)}."
        )
        warnings.warn(message, CanonodeWarning, stacklevel=4)
    return kept


def _holds_only_words(table: Table, position: int) -> bool:
    cells = table.columns[position]
    return is_text(cells) and parse_numbers(cells, table.decimals.get(position)).null_count == len(cells)


def holds_lists(cells: pa.Array | pa.ChunkedArray) -> bool:
    """Also as text, in which pandas and Neo4j write a list or an array."""
    return bool(
        (cells[0].as_py() or "").startswith("[") if is_text(cells) else pa.types.is_nested(cells.type)
    )


def refuse_a_dimension_as_ids(table: Table, position: int, matrix: NDArray[Any]) -> None:
    if table.named and names_id(table.names[position]):
        return
    cells = table.columns[position][:_SAMPLE_ROWS]
    numbers = parse_numbers(cells, table.decimals.get(position)).to_numpy(zero_copy_only=False)
    is_small = np.abs(numbers) <= _LIKE_A_DIMENSION * np.abs(matrix[:_SAMPLE_ROWS]).max()
    if is_small.all() and np.mean(numbers % 1 != 0) > 0.25:
        raise InputError(
            f"{table.origin} seems to have no ids: {table.title(position)} holds "
            f"{listed(cells[:3].to_pylist())}. Put a column of ids first or, if those are ids, head it 'id'."
        )
