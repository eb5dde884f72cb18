"""What a node's edges say of it, lane by lane: their number, reciprocity, weights, ages and columns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from canonode.errors import InputError
from canonode.features.featurizer import Featurizer
from canonode.features.samples import NodeData, spread_rows
from canonode.features.scalers import Robust
from canonode.features.sources import MissingColumnsError
from canonode.graph.arrays import FLOAT32_MAX
from canonode.graph.edges import entries_of
from canonode.graph.listed import ListedEdges
from canonode.graph.node_columns import NodeColumns
from canonode.methods.graph_cca.canonical import CanonicalMap
from canonode.methods.graph_cca.relational.lanes import LaneEdges, Network
from canonode.scale.space import RowMatrix, Space, WholeSpace
from canonode.tables.options import option
from canonode.wording import listed

COLUMN_WIDTH = 16
# How many numbers each measure adds to a lane's count of edges.
MEASURE_WIDTHS = {"returned": 1, "weights": 3, "times": 4}
_SAMPLE_NODES = 20_000


@dataclass(frozen=True)
class EdgeColumns:
    """The edges' columns, featurized as those of nodes are, and then in their main directions."""

    featurizer: Featurizer
    basis: NDArray[np.float32]
    with_relations: bool

    @classmethod
    def fit(
        cls, edges: ListedEdges, with_relations: bool, text_model: str | None, generator: torch.Generator
    ) -> EdgeColumns | None:
        """`with_relations` makes the relation's name a column, for when several share a lane."""
        if not len(edges) or (edges.columns is None and not with_relations):
            return None
        sample = _edge_data(edges, with_relations).sample().columns
        assert sample is not None
        featurizer, blocks = Featurizer.fit_blocks(
            NodeData(len(sample), None, NodeColumns.of(sample)), "auto", text_model
        )
        basis = np.zeros((0, 0), np.float32)
        if (features := next(blocks, None)) is not None:
            alone = WholeSpace(
                sparse.csr_array((features.shape[0],) * 2, dtype=np.float32), torch.device("cpu")
            )
            basis = CanonicalMap.principal(alone, features, COLUMN_WIDTH, generator).projection.weight.numpy()
        return cls(featurizer, basis, with_relations)

    def of(self, space: Space, edges: ListedEdges) -> NDArray[np.float32]:
        values = space.new_array(len(edges) * self.basis.shape[1], np.float32)
        values, start = values.reshape(len(edges), self.basis.shape[1]), 0
        try:
            for block in self.featurizer.transform_blocks(_edge_data(edges, self.with_relations)):
                values[start : start + block.shape[0]] = block @ self.basis
                start += block.shape[0]
        except MissingColumnsError as error:
            raise InputError(
                f"The model needs the edge column{'s' * (len(error.names) > 1)} {listed(error.names)}, which "
                f"this graph lacks. Give the tables, or the {option('edge_columns')}, of the fit."
            ) from error
        return values


@dataclass(frozen=True)
class Summaries:
    """Model files store these fields, so a changed formula needs a new field.

    Attributes:
        measures: Which of "returned", "weights" and "times" the fitted edges had.
        used: The summaries that differed between nodes.
    """

    measures: list[str]
    columns: EdgeColumns | None
    used: NDArray[np.int64]
    scaler: Robust

    @classmethod
    def fit(
        cls, laned: LaneEdges, network: Network, columns: EdgeColumns | None
    ) -> tuple[Summaries | None, RowMatrix | None]:
        edges, sides = network.edges, network.sides
        has_mutual = edges.directed and any(
            (sides[block.sources] == sides[block.targets]).any() for block in edges.blocks()
        )
        measures = ["returned"] * has_mutual + [
            name for name in ("weights", "times") if getattr(edges, name) is not None
        ]
        space, raw = laned.space, _raw(laned, edges, measures, columns)
        sample = space.take(raw, spread_rows(space.n_nodes, _SAMPLE_NODES)).cpu().numpy()
        used = np.flatnonzero(np.fmin.reduce(sample) < np.fmax.reduce(sample))
        if not len(used):
            return None, None
        fitted = cls(measures, columns, used, Robust.fit(sample[:, used]))
        return fitted, space.keep(space.map(fitted._scaled, raw))

    def __call__(self, laned: LaneEdges, edges: ListedEdges) -> RowMatrix:
        return laned.space.keep(
            laned.space.map(self._scaled, _raw(laned, edges, self.measures, self.columns))
        )

    def _scaled(self, raw: Tensor) -> Tensor:
        return torch.from_numpy(self.scaler.apply(raw.cpu().numpy()[:, self.used])).to(raw.device)


def _edge_data(edges: ListedEdges, with_relations: bool) -> NodeData:
    table = edges.columns
    if with_relations:
        names = pa.DictionaryArray.from_arrays(edges.relations, pa.array(edges.relation_names))
        field = pa.field("(relation)", names.type, metadata={"role": "category"})
        table = (
            pa.table([names], pa.schema([field])) if table is None else table.append_column(field, [names])
        )
    return NodeData(len(edges), None, table and NodeColumns.of(table))


def _raw(laned: LaneEdges, edges: ListedEdges, measures: list[str], columns: EdgeColumns | None) -> RowMatrix:
    """NaN is a gap, such as the age of the edges of a node that has none."""
    space = laned.space
    returned = _returned(space, edges) if "returned" in measures else None
    cells = None if columns is None else columns.of(space, edges)
    # Ages count back from this graph's last edge, so that they mean the same on a later day.
    latest = 0.0 if edges.times is None else np.fmax.reduce(edges.times, initial=-np.inf)

    def of_lane(lane: int, nodes: slice) -> list[NDArray[Any]]:
        starts, rows = laned.of_nodes(lane, nodes)
        mean, least, most = (partial(reduce, starts) for reduce in (_mean, _least, _most))
        found = [np.log1p(np.diff(starts))]
        if returned is not None:
            found.append(mean(returned[rows]))
        if "weights" in measures:
            weights = np.ones(len(rows)) if edges.weights is None else edges.weights[rows]
            found += [mean(weights), least(weights), most(weights)]
        if "times" in measures and edges.times is not None:
            ages = latest - edges.times[rows]
            oldest, newest = most(ages), least(ages)
            found += [oldest, newest, mean(ages), oldest - newest]
        if cells is not None:
            found += [mean(column[rows]) for column in cells.T]
        return found

    def of_block(nodes: slice) -> Tensor:
        with np.errstate(over="ignore", invalid="ignore"):
            found = np.stack([one for lane in range(len(laned.lanes)) for one in of_lane(lane, nodes)], 1)
        return torch.from_numpy(found.clip(-FLOAT32_MAX, FLOAT32_MAX).astype(np.float32)).to(space.device)

    return space.keep(RowMatrix(of_block))


def _returned(space: Space, edges: ListedEdges) -> NDArray[np.float32]:
    """For each edge, whether its target links back to its source. NaN for one that is no link."""

    def entries(block: ListedEdges) -> list[NDArray[np.int64]]:
        pairs = np.stack([block.sources, block.targets], 1)[block.is_link].astype(np.int64)
        return np.split(entries_of(space.starts, space.neighbours, pairs), 2)

    is_listed, returned = space.new_array(len(space.neighbours), np.bool_), space.new_array(len(edges), "f4")
    for block in edges.blocks():
        is_listed[entries(block)[0]] = True
    returned[:], first = np.nan, 0
    for block in edges.blocks():
        returned[first + np.flatnonzero(block.is_link)] = is_listed[entries(block)[1]]
        first += len(block)
    return returned


def _reduced(function: np.ufunc, starts: NDArray[np.int64], values: NDArray[Any]) -> NDArray[np.float64]:
    result, filled = np.full(len(starts) - 1, np.nan), np.flatnonzero(np.diff(starts))
    result[filled] = function.reduceat(values, starts[filled], dtype=np.float64)
    return result


def _mean(starts: NDArray[np.int64], values: NDArray[Any]) -> NDArray[np.float64]:
    is_known = ~np.isnan(values)
    return _reduced(np.add, starts, np.where(is_known, values, 0)) / _reduced(np.add, starts, is_known)


_least, _most = partial(_reduced, np.fmin), partial(_reduced, np.fmax)
