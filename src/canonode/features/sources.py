"""Where a block's numbers come from, and how to read them again from another graph.

Like the scalers, a source's `kind`, fields and `read` are part of the model format.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.errors import CanonodeWarning, InputError
from canonode.features.matrices import Raw, from_columns, take_columns
from canonode.features.number_lists import read_number_lists
from canonode.features.roles import unread_remark
from canonode.features.samples import NodeRows
from canonode.features.terms import TermCounts, count_categories, count_tags, count_words, places_in
from canonode.features.text_model import encode_text
from canonode.tables.dates import read_dates
from canonode.tables.parsed_column import (
    ParsedColumn,
    column_at,
    filled,
    first_example,
    flat_table,
    folded,
    read_numbers,
    shown_mark,
)
from canonode.wording import listed

# A few new nodes may well have only new terms; this many suggest another spelling of the column.
_MANY_ROWS = 20
_FLOATS = (pa.float32(), pa.float64())


@dataclass(frozen=True)
class MatrixSource:
    """Some columns of `Graph.features`."""

    kind: ClassVar[str] = "matrix"
    matrix_width: int
    positions: NDArray[np.int64]

    def read(self, rows: NodeRows) -> Raw:
        if rows.features is None or rows.features.shape[1] != self.matrix_width:
            found = "none" if rows.features is None else f"one with {rows.features.shape[1]:,}"
            raise InputError(
                f"The model was fitted on a feature matrix with {self.matrix_width:,} columns, but this "
                f"graph has {found}. Give the same features, in the same form and order."
            )
        return take_columns(rows.features, self.positions)


@dataclass(frozen=True)
class NumberSource:
    """Columns of numbers or booleans. Each decimal mark, or "", serves where a new file shows none."""

    kind: ClassVar[str] = "numbers"
    names: NDArray[Any]
    decimal_marks: NDArray[Any]

    def read(self, rows: NodeRows) -> Raw:
        if (floats := _stored_floats(rows, self.names.tolist(), len(self.names))) is not None:
            return floats
        values = []
        for column, mark in zip(_find(rows, self.names), self.decimal_marks, strict=True):
            values.append(read_numbers(column, shown_mark(column, mark or None)))
            _warn_of_unread(rows, column, values[-1], "number")
        return from_columns(values)


@dataclass(frozen=True)
class DateSource:
    """Columns of dates, in days since 1970. Each order, or "", serves where a new file shows none."""

    kind: ClassVar[str] = "dates"
    names: NDArray[Any]
    orders: NDArray[Any]

    def read(self, rows: NodeRows) -> Raw:
        values = []
        for column, order in zip(_find(rows, self.names), self.orders, strict=True):
            dates = read_dates(column, order or None)
            if dates.ambiguous.any():
                raise InputError(
                    f"The date {first_example(column, dates.ambiguous)} in the column {column.name!r} could "
                    "start with the day or the month. Write the dates as YYYY-MM-DD."
                )
            _warn_of_unread(rows, column, dates.days, "date")
            values.append(dates.days)
        return from_columns(values)


@dataclass(frozen=True)
class CategorySource:
    kind: ClassVar[str] = "category"
    name: str
    vocabulary: NDArray[Any]

    def read(self, rows: NodeRows) -> Raw:
        [column] = _find(rows, [self.name])
        counts, terms = count_categories(column)
        # A spreadsheet turns the code 02134 into 2134.
        exact = places_in(self.vocabulary, terms)
        if exact.null_count and pc.ascii_is_decimal(terms.filter(exact.is_null())).true_count:
            known = pa.array(self.vocabulary, pa.large_string())
            loose = pc.index_in(_unpadded(terms), _unpadded(known))
            terms = pc.coalesce(known.take(pc.coalesce(exact, loose)), terms)
        return _known_terms(rows, column, TermCounts(counts, terms), self.vocabulary)


@dataclass(frozen=True)
class TagSource:
    """Lists of tags. Text cells are split at `delimiter`, or at any usual one where that is None."""

    kind: ClassVar[str] = "tags"
    name: str
    vocabulary: NDArray[Any]
    delimiter: str | None

    def read(self, rows: NodeRows) -> Raw:
        [column] = _find(rows, [self.name])
        return _known_terms(rows, column, count_tags(column, self.delimiter), self.vocabulary)


@dataclass(frozen=True)
class WordSource:
    kind: ClassVar[str] = "words"
    name: str
    vocabulary: NDArray[Any]

    def read(self, rows: NodeRows) -> Raw:
        [column] = _find(rows, [self.name])
        return _known_terms(rows, column, count_words(column), self.vocabulary)


@dataclass(frozen=True)
class TextModelSource:
    kind: ClassVar[str] = "text-model"
    name: str
    model: str
    length: int

    def read(self, rows: NodeRows) -> Raw:
        [column] = _find(rows, [self.name])
        vectors = encode_text(column, self.model)
        if vectors.shape[1] != self.length:
            raise InputError(
                f"The text model {self.model!r} gives {vectors.shape[1]:,} numbers for each text, but gave "
                f"{self.length:,} at fitting. Restore that version of it, or fit again."
            )
        return vectors


@dataclass(frozen=True)
class VectorSource:
    kind: ClassVar[str] = "vector"
    name: str
    length: int

    def read(self, rows: NodeRows) -> Raw:
        if (floats := _stored_floats(rows, [self.name], self.length, as_list=True)) is not None:
            return floats
        [column] = _find(rows, [self.name])
        lists = read_number_lists(column)
        if lists is None:
            found = "items that are not numbers"
        elif (wrong := (lists.lengths > 0) & (lists.lengths != self.length)).any():
            found = f"{lists.lengths[wrong][0]:,} in {first_example(column, wrong)}"
        else:
            return lists.matrix(self.length)
        raise InputError(
            f"The model expects {self.length:,} numbers in each cell of the column {self.name!r}, but it has "
            f"{found}. Give vectors like those that the model was fitted on."
        )


Source: TypeAlias = (
    MatrixSource
    | NumberSource
    | DateSource
    | CategorySource
    | TagSource
    | WordSource
    | TextModelSource
    | VectorSource
)


class MissingColumnsError(InputError):
    """For a caller whose rows are not nodes, and which must say so."""

    names: list[str]


def _find(rows: NodeRows, names: Iterable[str]) -> Iterator[ParsedColumn]:
    """The named columns. An exact name wins over one that differs in case or outer spaces."""
    table = pa.table({}) if rows.columns is None else flat_table(rows.columns)
    headers, wanted = table.column_names, list(names)
    exact = {header: at for at, header in enumerate(headers)}
    loose = {key: at for at, key in enumerate(_name_keys(headers))}
    positions = [
        exact.get(name, loose.get(key)) for name, key in zip(wanted, _name_keys(wanted), strict=True)
    ]
    missing = [name for name, at in zip(wanted, positions, strict=True) if at is None]
    if missing:
        error = MissingColumnsError(
            f"The model needs the node column{'s' * (len(missing) > 1)} {listed(missing)}, but this "
            f"graph has {listed(headers) or 'no node columns'}. Add what is missing; "
            "its cells may be blank."
        )
        error.names = missing
        raise error
    return (column_at(table, at, rows.gaps) for at in positions if at is not None)


def _stored_floats(rows: NodeRows, names: list[str], width: int, as_list: bool = False) -> Raw | None:
    """A short cut for the common large input: finite floats, in columns or in lists of one length."""
    if rows.columns is None or rows.gaps:
        return None
    positions = list(map(rows.columns.schema.get_field_index, names))
    if min(positions) < 0:
        return None
    table = rows.columns.select(positions)
    if b"gaps" in (table.field(0).metadata or {}):
        return None
    if (
        as_list
        and any(table[0].type == pa.list_(kind, width) for kind in _FLOATS)
        and not table[0].null_count
    ):
        values = pc.list_flatten(table[0]).to_numpy().reshape(-1, width)
    elif not as_list and all(kind in _FLOATS for kind in table.schema.types):
        batches = [batch.to_tensor(null_to_nan=True).to_numpy() for batch in table.to_batches() if len(batch)]
        values = batches[0] if len(batches) == 1 else np.concatenate(batches)
    else:
        return None
    return values.astype(np.float64) if np.isfinite(values).all() else None


def _name_keys(names: list[str]) -> list[str]:
    return list(pc.utf8_trim_whitespace(folded(pa.array(names, pa.large_string()))).to_pylist())


def _unpadded(terms: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(terms, r"^0+(\d+)$", r"\1")


def _known_terms(rows: NodeRows, column: ParsedColumn, found: TermCounts, vocabulary: NDArray[Any]) -> Raw:
    counts, has_terms = found.restricted_to(vocabulary), np.diff(found.counts.indptr) > 0
    if not rows.quiet and not counts.nnz and has_terms.sum() >= _MANY_ROWS:
        message = (
            f"The model knows nothing in the column {column.name!r}, which has cells such as "
            f"{first_example(column, has_terms)}. It was fitted on {listed(vocabulary.tolist(), 3)}."
        )
        warnings.warn(message, CanonodeWarning, stacklevel=2)
    return counts


def _warn_of_unread(rows: NodeRows, column: ParsedColumn, values: NDArray[np.float64], role: str) -> None:
    if rows.quiet or not (gaps := np.isnan(values)).any():
        return
    if (unread := gaps & filled(column.cells, column.gaps)).any():
        message = f"The column {column.name!r} {unread_remark(column, unread, role)}."
        warnings.warn(message, CanonodeWarning, stacklevel=2)
