"""Node columns that stay in their tables' own row order until the rows of some nodes are asked for."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# From here on, the columns are worth sharing out among threads.
_MANY_ROWS = 50_000


@dataclass(frozen=True)
class NodeColumns:
    """`Graph.columns` without the copy. The tables may be mapped files, larger than memory.

    Attributes:
        schema: The names, types and role metadata of the result.
        tables: The cells.
        rows: For each table, every node's row in it, or -1. None where row i belongs to node i.
        places: For each column of the result, the tables and positions whose cells make it up.
    """

    schema: pa.Schema
    tables: Sequence[pa.Table]
    rows: Sequence[NDArray[Any] | None]
    places: Sequence[Sequence[Sequence[int]]]

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        return cls(table.schema, [table], [None], [[(0, at)] for at in range(table.num_columns)])

    def take(self, nodes: slice | NDArray[np.int64]) -> pa.Table:
        taken = []
        for number, (table, rows) in enumerate(zip(self.tables, self.rows, strict=True)):
            used = [at for place in self.places for own, at in place if own == number]
            chosen, table = nodes if rows is None else rows[nodes], table.select(used)
            table = table[chosen] if isinstance(chosen, slice) else take_rows(table, chosen)
            taken.append(dict(zip(used, table.columns, strict=True)))
        columns = [reduce(pc.coalesce, (taken[number][at] for number, at in place)) for place in self.places]
        return pa.table(columns, schema=self.schema)

    def nodes_with_a_cell(self, position: int) -> NDArray[np.int64]:
        found = []
        for number, at in self.places[position]:
            valid, rows = self.tables[number].column(at).is_valid().to_numpy(), self.rows[number]
            found.append(valid if rows is None else valid[rows] & (rows >= 0))
        return np.flatnonzero(np.logical_or.reduce(found))


def take_rows(table: pa.Table, rows: NDArray[Any]) -> pa.Table:
    """The given rows, with nulls for -1. Arrow's own `take` would first copy all chunks into one."""
    batches = table.to_batches()
    if len(batches) < 2 or 2 * len(rows) > table.num_rows:
        return _take(table, pa.array(rows, mask=rows < 0))
    order = np.argsort(rows)
    rising = rows[order]
    starts = np.cumsum([0, *map(len, batches)])
    cuts = np.searchsorted(rising, starts)
    pieces = [
        batch.take(rising[low:high] - start)
        for batch, start, low, high in zip(batches, starts, cuts, cuts[1:], strict=False)
    ]
    places = np.empty(len(rows), np.int64)
    places[order] = np.arange(len(rows)) - cuts[0]
    return _take(pa.Table.from_batches(pieces, table.schema), pa.array(places, mask=rows < 0))


def _take(table: pa.Table, rows: pa.Array) -> pa.Table:
    if len(rows) < _MANY_ROWS or table.num_columns < 2:
        return table.take(rows)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return pa.table(list(pool.map(lambda column: column.take(rows), table.columns)), schema=table.schema)


def take_cells(column: pa.ChunkedArray, rows: NDArray[Any]) -> pa.ChunkedArray:
    return take_rows(pa.table([column], names=[""]), rows).column(0)
