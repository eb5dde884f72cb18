"""A table from any source, and how options pick its columns."""

from __future__ import annotations

import operator
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from canonode.errors import InputError
from canonode.tables.options import ColumnKey, option
from canonode.wording import listed


@dataclass(kw_only=True)
class Table:
    """Columns as they were read, before any of them has a role.

    Attributes:
        origin: The file's name, or words for the object.
        description: The format and dialect.
        named: Whether the names came from a header.
        place: Says where a row is in the source, such as "line 7".
        decimals: The decimal mark of each column for which it is known.
        index: A data frame's unnamed index, which may hold the ids.
        id_column: The position of the ids, where the format settles it.
        gaps: The words for no value, where an earlier reading settled them.
        given_names: The names as they came, which in a matrix are ids.
    """

    origin: str
    description: str
    names: list[str]
    columns: list[pa.ChunkedArray]
    named: bool = True
    place: Callable[[int], str] = "row {}".format
    decimals: dict[int, str] = field(default_factory=dict)
    index: pa.ChunkedArray | None = None
    id_column: int | None = None
    gaps: tuple[str, ...] | None = None
    notes: list[str] = field(default_factory=list)
    given_names: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.given_names = self.names
        headers = [" ".join(name.replace("\ufeff", "").split()) for name in self.names]
        self.names = unique_names(header or f"column {i}" for i, header in enumerate(headers))

    @property
    def n_rows(self) -> int:
        return len(self.columns[0]) if self.columns else 0 if self.index is None else len(self.index)

    def at(self, row: int) -> str:
        return f"{self.origin}, {self.place(row)}"

    def title(self, position: int) -> str:
        return repr(self.names[position]) if self.named else self.names[position]


class Sheet(NamedTuple):
    """A table whose first row may or may not be a header.

    Attributes:
        rows: The first rows, as text.
        build: Makes the table, given whether the first row is the header.
        comment: The file's first comment, which may say what it holds.
    """

    rows: list[list[str]]
    build: Callable[[bool], Table]
    comment: str = ""


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def unique_names(names: Iterable[str]) -> list[str]:
    """Number the later uses of a name, case aside: "age", "age (2)"."""
    uses: dict[str, int] = {}
    unique = []
    for name in names:
        candidate = name
        while folded(candidate) in uses:
            uses[folded(name)] += 1
            candidate = f"{name} ({uses[folded(name)]})"
        uses[folded(candidate)] = 1
        unique.append(candidate)
    return unique


def columns_named(tables: Sequence[Table], column: ColumnKey) -> list[tuple[int, int]]:
    """The table and position of each column with this header."""
    wanted = folded(column) if isinstance(column, str) else None
    return [(number, i) for number, i in _places(tables) if folded(tables[number].names[i]) == wanted]


def _places(tables: Sequence[Table]) -> list[tuple[int, int]]:
    return [(number, i) for number, table in enumerate(tables) for i in range(len(table.names))]


def find_columns(tables: Sequence[Table], column: ColumnKey, role: str) -> list[tuple[int, int]]:
    """Resolve an option by header, or else by position along the tables laid side by side."""
    if found := columns_named(tables, column):
        return found
    everything = _places(tables)
    with suppress(IndexError, TypeError, ValueError):
        if not isinstance(column, bool):
            return [everything[int(column) if isinstance(column, str) else operator.index(column)]]
    # The columns of a database are called Table.column, and a list of the first few would seldom show it.
    ending = f".{column}".casefold()
    if meant := [name for table in tables for name in table.names if name.casefold().endswith(ending)]:
        raise InputError(
            f"There is no column {column!r} for {option(role)}. Give its full name: {listed(meant, 12)}."
        )
    contents = "; ".join(f"{table.origin} has {listed(table.names, 12)}" for table in tables)
    headless = (
        "" if all(table.named for table in tables) else f" For a header, pass {option('header', True)}."
    )
    raise InputError(
        f"There is no column {column!r} for {option(role)}: {contents}. Give a header, or a position from 0 "
        f"to {len(everything) - 1} (-1 is the last).{headless}"
    )


def find_column(table: Table, column: ColumnKey, role: str) -> int:
    return find_columns([table], column, role)[0][1]
