"""The features of new nodes, from the cells and rows that a caller gives."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.answers.given_vectors import checked_rows
from canonode.errors import InputError
from canonode.features.featurizer import Featurizer
from canonode.features.samples import NodeRows
from canonode.graph.record import Graph, Matrix
from canonode.methods.online.attaching import NewNode
from canonode.tables.cells import columns_of
from canonode.tables.parsed_column import flat_table
from canonode.wording import listed, shown


class NewFeatures:
    """`matrix` is that of the graph's own nodes, or None if the model reads no features."""

    def __init__(self, featurizer: Featurizer | None, graph: Graph) -> None:
        self._featurizer, self.matrix = featurizer, featurizer.transform(graph) if featurizer else None
        self._needed = featurizer.column_names if featurizer else []
        self._reads_matrix = featurizer is not None and featurizer.reads_matrix
        self._width = None if graph.features is None else graph.features.shape[1]
        # A column that the model left out may still be given.
        names = [*([] if graph.columns is None else flat_table(graph.columns).column_names), *self._needed]
        self._names = dict.fromkeys(names)
        self._loose_names = {_loose(name): name for name in names}

    def read(self, nodes: Sequence[NewNode], old: NDArray[np.int64]) -> tuple[Matrix | None, list[bool]]:
        """The matrix of the new nodes and then the `old` ones, and which new ones gave any of it."""
        cells, rows = self._cells(nodes), [self._row(node.features) for node in nodes]
        if self._featurizer is None or self.matrix is None:
            return None, [False] * len(nodes)
        gaps = pa.nulls(len(nodes), pa.large_string())
        given = {
            name: cells[name]
            for name in self._needed
            if name in cells and cells[name].null_count < len(nodes)
        }
        table = pa.table({name: given.get(name, gaps) for name in self._needed}) if self._needed else None
        has_data = np.array([self._reads_matrix and row is not None for row in rows])
        for column in given.values():
            has_data |= np.array([not _is_blank(cell) for cell in column.to_pylist()])
        features = None
        if self._reads_matrix and self._width:
            features = np.array([np.full(self._width, np.nan) if x is None else x for x in rows], np.float32)
        is_sparse = sparse.issparse(self.matrix)
        new = self._featurizer.transform_rows(NodeRows(features, table), as_sparse=is_sparse)
        return _above(new, self.matrix, old), has_data.tolist()

    def _cells(self, nodes: Sequence[NewNode]) -> dict[str, pa.ChunkedArray]:
        records = []
        for node in nodes:
            # A pandas row is no Mapping.
            given = node.columns.to_dict() if hasattr(node.columns, "to_dict") else node.columns
            if not isinstance(given, Mapping | None):
                raise InputError(f"columns is {shown(given)}. Give a dict from column names to values.")
            records.append({self._spelled(str(name)): cell for name, cell in (given or {}).items()})
        cells = columns_of("columns", records) if any(records) else {}
        if unknown := [name for name in cells if name not in self._names]:
            has = f"has {listed(list(self._names), 20)}" if self._names else "has no node columns"
            raise InputError(f"There is no column {listed(unknown)}. The graph {has}. Give only what it has.")
        return cells

    def _spelled(self, name: str) -> str:
        return name if name in self._names else self._loose_names.get(_loose(name), name)

    def _row(self, features: Any) -> NDArray[np.float32] | None:
        if features is None:
            return None
        if self._width is None:
            raise InputError(
                "features is given, but the graph has no feature matrix. Give cells as columns=."
            )
        is_one_sparse_row = sparse.issparse(features) and features.shape[-1] == math.prod(features.shape)
        row = checked_rows(features.toarray() if is_one_sparse_row else features, "features")
        if row.shape != (1, self._width):
            raise InputError(
                f"features has the shape {np.shape(features)}, but the graph's feature matrix has "
                f"{self._width:,} columns. Give one row like those of graph.features."
            )
        return np.asarray(row[0])


def _above(new: Any, matrix: Matrix, rows: NDArray[np.int64]) -> Matrix:
    """`new` stacked on some rows of a matrix. SciPy's indexing and stacking take several times as long."""
    if isinstance(matrix, np.ndarray):
        return np.concatenate([new, matrix[rows]])
    starts, ends = matrix.indptr[rows], matrix.indptr[rows + 1]
    bounds = (ends - starts).cumsum()
    entries = np.repeat(ends - bounds, ends - starts) + np.arange(bounds[-1] if len(rows) else 0)
    parts = (
        (new.data, matrix.data[entries]),
        (new.indices, matrix.indices[entries]),
        (new.indptr, bounds + new.indptr[-1]),
    )
    return sparse.csr_array(tuple(map(np.concatenate, parts)), (new.shape[0] + len(rows), matrix.shape[1]))


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else cell in (None, [])


def _loose(name: str) -> str:
    return name.strip().casefold()
