"""Listed edges as a few non-negative matrices, one for each relation, direction and sign.

Each node has the same number of *lanes*. The kinds of node share them: lane 0 holds each kind's largest
relation, lane 1 its next, and so on. So their number grows with the relations at one table, not with all.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.graph.edges import Entries
from canonode.graph.listed import ListedEdges
from canonode.graph.record import Nodes, listed_edges
from canonode.kernels.smoothing import damped, weights_in_units
from canonode.scale.space import Space
from canonode.store.stored_graph import Store

# A kind's smaller relations share the last of these lanes.
MOST_LANES, MOST_DISLIKE_LANES = 8, 2


class End(NamedTuple):
    """The edges of one relation and sign that nodes of one kind send, or else receive."""

    side: str
    relation: str
    is_dislike: bool
    is_target: bool


@dataclass(frozen=True)
class Lanes:
    """Which lane each `End` takes. One that is not listed takes the last of its sign."""

    of_ends: dict[End, int]
    n_likes: int
    n_dislikes: int

    def __len__(self) -> int:
        return self.n_likes + self.n_dislikes

    @classmethod
    def fit(cls, network: Network) -> tuple[Lanes, bool]:
        """Also gives whether some relations share a lane."""
        counts: Counter[End] = Counter()
        for block in network.edges.blocks():
            for codes in network.end_codes(block):
                found, sizes = np.unique(codes, return_counts=True)
                counts.update(dict(zip(map(network.end_of, found.tolist()), sizes.tolist(), strict=True)))
        queues: dict[tuple[str, bool], list[End]] = {}
        for end in sorted(counts, key=lambda end: (-counts[end], end)):
            queues.setdefault((end.side, end.is_dislike), []).append(end)
        n_likes, n_dislikes = (
            min(max((len(ends) for (_, its), ends in queues.items() if its == sign), default=0), most)
            for sign, most in ((False, MOST_LANES), (True, MOST_DISLIKE_LANES))
        )
        n_likes = max(n_likes, 1)
        of_ends = {
            end: n_likes * is_dislike + place
            for (_, is_dislike), ends in queues.items()
            for place, end in enumerate(ends[: (n_dislikes if is_dislike else n_likes) - 1])
        }
        is_shared = any(len(ends) > (n_dislikes if sign else n_likes) for (_, sign), ends in queues.items())
        return cls(of_ends, n_likes, n_dislikes), is_shared

    def of(self, end: End) -> int:
        """-1 for a dislike, if the fitted graph had none."""
        last = (len(self) - 1 if self.n_dislikes else -1) if end.is_dislike else self.n_likes - 1
        return self.of_ends.get(end, last)


@dataclass(frozen=True)
class Network:
    """A graph's listed edges, with the kind of each node."""

    edges: ListedEdges
    side_names: list[str]
    sides: NDArray[np.int32]

    @classmethod
    def of(cls, nodes: Nodes[Any, Any]) -> Network | None:
        if (edges := listed_edges(nodes)) is None:
            return None
        if isinstance(nodes, Store):
            nodes.check_listed_edges()
        if nodes.sides is None:
            return cls(edges, [""], np.zeros(nodes.n_nodes, np.int32))
        sides = pa.chunked_array([nodes.sides]) if isinstance(nodes.sides, np.ndarray) else nodes.sides
        encoded = sides.cast(pa.large_string()).combine_chunks().dictionary_encode()
        return cls(edges, encoded.dictionary.to_pylist(), encoded.indices.to_numpy())

    def end_codes(self, block: ListedEdges) -> list[NDArray[np.int64]]:
        """A number for the `End` of each source, and of each target."""
        relations = np.zeros(len(block), np.int64) if block.relations is None else block.relations
        is_dislike = False if block.weights is None else block.weights < 0
        return [
            4 * (relations.astype(np.int64) * len(self.side_names) + self.sides[nodes])
            + 2 * is_dislike
            + (is_target and block.directed)
            for is_target, nodes in enumerate((block.sources, block.targets))
        ]

    def end_of(self, code: int) -> End:
        relation, side = divmod(code // 4, len(self.side_names))
        name = self.edges.relation_names[relation] if self.edges.relation_names else ""
        return End(self.side_names[side], name, bool(code & 2), bool(code & 1))


@dataclass(frozen=True)
class LaneEdges:
    """Row `lane * n_nodes + node` of one sparse matrix has a node's edges in a lane.

    Attributes:
        entries: An edge weighs less the more edges its far end has in the lane that leads back.
        rows: Each entry's row among the listed edges.
    """

    space: Space
    lanes: Lanes
    entries: Entries
    rows: NDArray[np.int64]

    @classmethod
    def sort(cls, space: Space, network: Network, lanes: Lanes, weight_unit: float) -> LaneEdges:
        """A counting sort in blocks, into arrays that the space may keep on disk."""
        starts = space.new_array(len(lanes) * space.n_nodes + 1, np.int64)
        for keys, *_ in _keyed(network, lanes):
            np.add.at(starts[1:], keys, 1)
        np.cumsum(starts, out=starts)
        n_entries, free = int(starts[-1]), space.new_array(len(starts), np.int64)
        free[:] = starts
        neighbours, weights, rows = (
            space.new_array(n_entries, kind) for kind in (space.neighbours.dtype, np.float32, np.int64)
        )
        for keys, back, own_rows, own_weights in _keyed(network, lanes):
            order = np.argsort(keys, kind="stable")
            keys, back = keys[order], back[order]
            firsts = np.flatnonzero(np.diff(keys, prepend=-1))
            lengths = np.diff(firsts, append=len(keys))
            places = free[keys] + np.arange(len(keys)) - firsts.repeat(lengths)
            free[keys[firsts]] += lengths
            strengths = (
                1 if own_weights is None else damped(weights_in_units(own_weights[order], weight_unit))
            )
            weights[places] = strengths / np.sqrt(starts[back + 1] - starts[back])
            neighbours[places], rows[places] = back % space.n_nodes, own_rows[order]
        return cls(space, lanes, Entries(starts, neighbours, weights), rows)

    @cached_property
    def spaces(self) -> list[Space]:
        """One for each lane."""
        n_nodes, (starts, neighbours, weights) = self.space.n_nodes, self.entries
        spaces = []
        for lane in range(len(self.lanes)):
            own = starts[lane * n_nodes : (lane + 1) * n_nodes + 1]
            run, shifted = slice(own[0], own[-1]), self.space.new_array(len(own), np.int64)
            np.subtract(own, own[0], out=shifted)
            spaces.append(self.space.along(Entries(shifted, neighbours[run], weights[run])))
        return spaces

    def of_nodes(self, lane: int, nodes: slice) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where each node's edges in a lane begin and the last one's end, and their listed rows."""
        first = lane * self.space.n_nodes
        starts = self.entries.starts[first + nodes.start : first + nodes.stop + 1]
        return starts - starts[0], self.rows[starts[0] : starts[-1]]


def lane_bytes(n_nodes: int) -> int:
    """The most memory that the lanes of a store take: their degrees and halos, and the sort of one block."""
    return 12 * (MOST_LANES + MOST_DISLIKE_LANES) * n_nodes + min(2000 * n_nodes, 200_000_000)


def _keyed(network: Network, lanes: Lanes) -> Iterator[tuple[Any, ...]]:
    """For both ends of a block of edges: their rows in `LaneEdges`, the far ends', listed rows and sizes."""
    first = 0
    for block in network.edges.blocks():
        keys = []
        for codes, nodes in zip(network.end_codes(block), (block.sources, block.targets), strict=True):
            found, places = np.unique(codes, return_inverse=True)
            numbers = np.array([lanes.of(network.end_of(code)) for code in found.tolist()], np.int64)
            keys.append(numbers[places] * len(network.sides) + nodes)
        kept = np.flatnonzero((block.sources != block.targets) & (keys[0] >= 0))
        own, back = (np.stack([one[kept], other[kept]], 1).ravel() for one, other in (keys, keys[::-1]))
        sizes = None if block.weights is None else np.abs(block.weights[kept]).repeat(2)
        yield own, back, (first + kept).repeat(2), sizes
        first += len(block)
