"""Coordinates from the edges alone, which stand in for features where a graph has none."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import CanonodeWarning
from canonode.graph.record import Graph, node_keys
from canonode.kernels.algebra import Projection, unit_rows, unit_rows_
from canonode.kernels.memory import reusing_memory
from canonode.kernels.smoothing import Operator
from canonode.methods.hashed_rows import key_hashes, signs
from canonode.parameters import check_shape
from canonode.scale.space import RowMatrix, Space
from canonode.tables.ids import match_ids

WIDTH = 128
_STEPS_PER_ROUND = 5
_RIDGE = 0.2
_EXTRA_DEGREE_SHARE = 0.5
_FINAL_STEPS = 20
_FINAL_TELEPORT = 0.02
_REFINEMENTS = 10


def find_positions(space: Space, keys: pa.Array, seed: int) -> RowMatrix:
    """Smooth random columns, and keep whitening them: the CCA objective by subspace iteration.

    Rescaling the rows each round stops the columns from settling on small corners of the graph. A node's
    first row comes from its key, so that a refit of a grown graph finds nearly the same directions.
    """

    def first_rows(hashes: NDArray[np.uint32]) -> torch.Tensor:
        # The sketch takes the seed itself, and the one after it.
        return signs(hashes, seed + 2, WIDTH).to(space.device)

    def where_linked(positions: RowMatrix) -> RowMatrix:
        """A node without edges has no place, and noise would make one up."""
        return space.map(lambda block, degrees: block * (degrees > 0), positions, space.degrees)

    def whitened(positions: RowMatrix) -> RowMatrix:
        whitening = Projection.whitening(*space.covariance(positions), _RIDGE)
        return space.keep(space.map(lambda block: unit_rows_(whitening(block)), positions))

    positions = where_linked(space.map(first_rows, space.rows_of(key_hashes(keys))))
    operator = Operator.with_loops(_EXTRA_DEGREE_SHARE * float(space.mean(space.degrees)))
    with reusing_memory():
        # Distances grow with the logarithm of the node count, and the smoothing must span them.
        for _ in range(math.ceil(math.log10(space.n_nodes) * 2)):
            positions = space.smooth(operator, positions, _STEPS_PER_ROUND - 1)
            # Half a step cancels what flips sign across edges, which would part users from their items.
            positions = whitened(space.map(unit_rows, space.smooth(operator, positions, teleport=0.5)))
        positions = space.smooth(Operator.with_loops(), positions, _FINAL_STEPS, _FINAL_TELEPORT)
    return space.keep(where_linked(space.map(unit_rows, positions)))


@dataclass(frozen=True)
class Structure:
    """A position for each node of the fitted graph, kept by id."""

    keys: pa.Array
    positions: NDArray[np.float32]

    def place(self, graph: Graph, *, has_features: bool = False) -> NDArray[np.float32]:
        """Known ids keep their positions, and each new node takes the average of its neighbours'."""
        rows = match_ids(node_keys(graph), self.keys)
        known = rows >= 0
        positions = np.zeros((graph.n_nodes, self.positions.shape[1]), np.float32)
        positions[known] = self.positions[rows[known]]
        is_placed = fill_positions(positions, graph.adjacency)
        warn_of_strangers(graph.ids[~known & ~is_placed], stacklevel=6, has_features=has_features)
        return positions

    def known(self, keys: pa.Array) -> pa.Array:
        """The keys as the fit spelled them, and nulls for new nodes."""
        return self.keys_at(match_ids(pa.chunked_array([keys]).combine_chunks(), self.keys))

    def keys_at(self, rows: NDArray[np.int64]) -> pa.Array:
        return self.keys.take(pa.array(rows, mask=rows < 0))

    def state(self) -> dict[str, Any]:
        return {"keys": self.keys.to_numpy(zero_copy_only=False), "positions": self.positions}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Structure:
        check_shape("table of positions", state["positions"], len(state["keys"]), state["positions"].shape[1])
        return cls(pa.array(state["keys"], pa.large_string()), state["positions"])


def fill_positions(positions: NDArray[np.float32], adjacency: sparse.csr_array) -> NDArray[np.bool_]:
    """Give each row of zeros the average of its neighbours' rows, and say which nodes now have a position."""
    # A node that had no edges has no position yet, so it is placed like a new one.
    anchored = np.asarray(positions.any(1))
    nearest = _nearest_known(adjacency, anchored)
    reached = np.flatnonzero(~anchored & (nearest >= 0))
    # Starting from the nearest known node reaches the end of any chain of new ones at once.
    positions[reached] = positions[nearest[reached]]
    edges = adjacency[reached].astype(np.float64)
    averaging = (sparse.diags_array(1 / edges.sum(1)) @ edges).astype(np.float32)
    for _ in range(_REFINEMENTS):
        positions[reached] = averaging @ positions
    positions[reached] = unit_rows_(torch.from_numpy(positions[reached])).numpy()
    return np.asarray(nearest >= 0) | anchored


def _nearest_known(adjacency: sparse.csr_array, known: NDArray[np.bool_]) -> NDArray[Any]:
    """For each node, the known node that is the fewest edges away, or a negative number."""
    if not known.any():
        return np.full(len(known), -1)
    from scipy.sparse.csgraph import dijkstra  # Slow to import, and few runs get here.

    starts = np.flatnonzero(known)
    *_, nearest = dijkstra(
        adjacency, indices=starts, unweighted=True, min_only=True, return_predecessors=True
    )
    return np.asarray(nearest)


def warn_of_strangers(ids: NDArray[Any], stacklevel: int, *, has_features: bool = False) -> None:
    if len(ids):
        result = (
            "so their vectors rest on their columns alone"
            if has_features
            else "and no features that it reads, so their vectors do not say where they belong"
        )
        warnings.warn(
            f"{len(ids):,} nodes, such as {ids[:1].tolist()[0]!r}, have no link to any id that the "
            f"model has placed, {result}. Link them to known nodes, or fit again.",
            CanonodeWarning,
            stacklevel=stacklevel,
        )
