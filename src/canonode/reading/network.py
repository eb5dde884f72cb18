"""What the edges' input holds, whatever its format, before node tables join it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.record import Matrix, Split, checked_ids, matrix_entries
from canonode.reading.labels import Labels
from canonode.tables.options import ColumnKey, Options, option
from canonode.tables.table import Table, columns_named


@dataclass(kw_only=True)
class Network:
    """Nodes, and edges between their positions.

    Attributes:
        ids: Integers or text, distinct within a side.
        end_names: The headers of the two ends, where there were any.
        sides: For a bipartite graph, 0 or 1 for each node; `end_names` then names the sides.
        directed: Whether the source says that edges have a direction; None where it does not say.
        attributes: Node columns that came with the graph, a row for each id.
        ignored: Those of the ignored columns that belong to the edges.
    """

    origin: str
    description: str
    ids: pa.Array
    sources: NDArray[Any]
    targets: NDArray[Any]
    weights: NDArray[Any] | None = None
    end_names: tuple[str, str] = ("source", "target")
    sides: NDArray[np.int8] | None = None
    directed: bool | None = None
    keeps_order: bool = False
    numbered_from_one: bool = False
    attributes: Table | None = None
    attributes_are_features: bool = True
    ignored: list[ColumnKey] = field(default_factory=list)
    features: Matrix | None = None
    labels: Labels | None = None
    split: Split | None = None
    notes: list[str] = field(default_factory=list)

    def check_rows(self, part: str, n_rows: int) -> None:
        if n_rows != len(self.ids):
            raise InputError(
                f"{self.origin} has {len(self.ids):,} nodes, but {n_rows:,} rows of {part}. Give one for "
                "each node."
            )


def ignored_columns(edges: Table, options: Options) -> list[ColumnKey]:
    return [name for name in options.ignore if columns_named([edges], name)]


def network_from_matrix(
    origin: str, description: str, matrix: Any, options: Options, ids: Any = None, first_id: int = 0
) -> Network:
    """Take a matrix's entries as weighted edges. With `bipartite`, its rows and columns are the two sides."""
    if options.weight not in (None, False) and str(options.weight).lower() != "none":
        raise InputError(f"{origin} is a matrix, with no column {options.weight!r}. Drop {option('weight')}.")
    entries = matrix_entries(matrix, origin)
    n_rows, n_columns = entries.shape
    if n_rows != n_columns and not options.bipartite:
        raise InputError(
            f"{origin} has {n_rows:,} rows and {n_columns:,} columns, but an adjacency matrix is square. If "
            f"rows and columns are two kinds of node, pass {option('bipartite', True)}."
        )
    weights = entries.data
    if options.weight is not None or np.all(weights == 1):
        entries = entries.copy()
        entries.eliminate_zeros()
        weights = None
    elif len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(
            f"{origin}, row {entries.row[bad[0]] + first_id}, column {entries.col[bad[0]] + first_id}: the "
            f"weight is {weights[bad[0]]}, but must be a finite number from 0 up. Correct it, or pass "
            f"{option('weight', 'none')}."
        )
    network = Network(
        origin=origin,
        description=f"{description}, {'unweighted' if weights is None else 'weighted'}",
        ids=pa.array(np.arange(n_rows) + first_id if ids is None else checked_ids(ids)),
        sources=entries.row,
        targets=entries.col,
        weights=weights,
    )
    network.check_rows("adjacency", n_rows)
    if options.bipartite:
        network.ids = pa.concat_arrays(
            [network.ids, pa.array(np.arange(n_columns) + first_id).cast(network.ids.type)]
        )
        network.targets = entries.col.astype(np.int64) + n_rows
        network.sides = np.repeat(np.array([0, 1], np.int8), [n_rows, n_columns])
        network.end_names = ("row", "column")
    return network
