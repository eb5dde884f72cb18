"""The memory that featurizing takes, counted from the cells."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.graph.node_columns import NodeColumns
from canonode.graph.record import Matrix
from canonode.tables.cells import is_text, plain
from canonode.tables.parsed_column import flat_table

# In bytes: a number, a category or an item of a list, and a zero in a wide table.
CELL, ZERO = 32, 10
_SHORT_TEXT = 32
_TEXT_AT_ONCE = 2**18
_ROWS_AT_ONCE = 2**16
# For each byte of UTF-8. A space ends a word and a mark may end a tag. In the scripts without spaces a
# character takes three bytes or more, and gives two terms that may well be new.
_OF_BYTE = bytes(
    178 if byte >= 0xE0 else 33 if byte <= 32 else 78 if byte in b",;|/" else 8 for byte in range(256)
)


def group_costs(
    n_nodes: int, features: Matrix | None, columns: NodeColumns | None, group: int
) -> NDArray[np.int64]:
    """The cost of each `group` rows. They may be edges, too many to hold a number for each."""
    firsts = np.arange(0, n_nodes, group)
    costs: NDArray[np.int64] = np.zeros(len(firsts), np.int64)
    lengths = np.diff(firsts, append=n_nodes)
    if isinstance(features, np.ndarray):
        costs += CELL * lengths * features.shape[1]
    elif features is not None:
        costs += CELL * (features.indptr[firsts + lengths] - features.indptr[firsts]).astype(np.int64)
    if columns is None:
        return costs
    costs += CELL * lengths * len(columns.places)
    for number, (table, rows) in enumerate(zip(columns.tables, columns.rows, strict=True)):
        used = table.select([at for place in columns.places for owner, at in place if owner == number])
        if rows is None:
            for first in range(0, n_nodes, step := group * _ROWS_AT_ONCE):
                own = _contents(used[first : first + step])[:-1]
                costs[first // group :][:_ROWS_AT_ONCE] += np.add.reduceat(own, np.arange(0, len(own), group))
        else:
            costs += np.add.reduceat(_contents(used)[rows], firsts)
    return costs


def matrix_bytes(matrix: Matrix | None) -> int:
    return 0 if matrix is None else int(matrix.nbytes if isinstance(matrix, np.ndarray) else 8 * matrix.nnz)


def count_zeros(features: Matrix | None, table: pa.Table | None) -> int:
    """The cells of a dense matrix or a table that are 0, however they are stored."""
    zeros = features.size - np.count_nonzero(features) if isinstance(features, np.ndarray) else 0
    spellings = pa.array(["0", "0.0", "false", "False"])
    for column in () if table is None else table.columns:
        if is_text(column) or (pa.types.is_primitive(column.type) and not pa.types.is_temporal(column.type)):
            zeros += pc.sum(pc.is_in(column.cast(pa.string()), spellings), min_count=0).as_py()
    return int(zeros)


def runs_within(costs: NDArray[Any], most: int) -> list[slice]:
    """Runs of rows that cost about `most` each. A row that costs more is a run of its own."""
    ends, cuts = np.cumsum(costs), [0]
    while (start := cuts[-1]) < len(costs):
        cuts.append(max(int(ends.searchsorted(ends[start] - costs[start] + most, "right")), start + 1))
    return [slice(*run) for run in pairwise(cuts)]


def _contents(table: pa.Table) -> NDArray[np.int64]:
    """What each row's lists and long texts cost beyond their cells, and a last 0 for the row -1."""
    costs = np.zeros(table.num_rows + 1, np.int64)
    for column in flat_table(table).columns:
        column = plain(column) if pa.types.is_dictionary(column.type) else column
        if hasattr(column.type, "value_field"):
            item = 3 * CELL if "string" in str(column.type.value_type) else CELL
            costs[:-1] += item * (pc.list_value_length(column).fill_null(1).to_numpy().astype(np.int64) - 1)
        elif is_text(column) and (pc.max(lengths := pc.binary_length(column)).as_py() or 0) > _SHORT_TEXT:
            lengths = lengths.fill_null(0).to_numpy()
            for run in runs_within(lengths + _SHORT_TEXT, _TEXT_AT_ONCE):
                text = b"".join(column[run].drop_null().cast(pa.large_binary()).to_pylist())
                totals = np.frombuffer(b"\0" + text.translate(_OF_BYTE), np.uint8).cumsum(dtype=np.int64)
                costs[run] += np.diff(totals[lengths[run].cumsum()], prepend=0) * (lengths[run] > _SHORT_TEXT)
    return costs
