"""Where new nodes join a graph: their sides, and their edges as a small graph of their own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.answers.lookup import rows_asked, rows_on, side_names, without_vectors
from canonode.errors import InputError
from canonode.graph.edges import Entries, stored_weights
from canonode.graph.record import Graph, text_keys
from canonode.tables.cells import as_text
from canonode.wording import counted, listed, shown


class NewNode(NamedTuple):
    """The arguments of `Online.embed`, unchecked."""

    neighbours: Any = ()
    columns: Any = None
    weights: Any = None
    features: Any = None
    side: str | None = None
    id: Any = None


class Attachment(NamedTuple):
    """`edges` join the new nodes, which come first, to each other and to the graph's `old` rows."""

    ids: list[str | None]
    sides: list[str | None]
    old: NDArray[np.int64]
    edges: Entries

    def keys(self) -> pa.Array:
        """`text_keys` of the new nodes, with made-up ids for those without."""
        ids = [f"\x00{number}" if name is None else name for number, name in enumerate(self.ids)]
        return text_keys(pa.array(ids), None if self.sides[0] is None else pa.array(self.sides))


class NodeIndex:
    """Finds a graph's nodes by id, in a time that does not grow with the graph. One kind is the side None."""

    def __init__(self, graph: Graph, unit: float) -> None:
        self._nodes, self._unit = without_vectors(graph), unit
        sides: list[str | None] = [*side_names(self._nodes)] or [None]
        self._rows, numbers = {}, np.zeros(graph.n_nodes, np.int64)
        for number, side in enumerate(sides):
            rows = rows_on(self._nodes, side)
            self._rows[side] = dict(zip(map(str, graph.ids[rows].tolist()), rows.tolist(), strict=True))
            numbers[rows] = number
        # The sides that each side has edges to.
        self._linked = dict.fromkeys(sides, sides)
        if len(sides) > 1:
            for number, side in enumerate(sides):
                reached = np.unique(numbers[graph.adjacency[numbers == number].indices])
                self._linked[side] = [sides[other] for other in reached]

    def attach(self, nodes: Sequence[NewNode]) -> Attachment:
        ids = [as_text(node.id) for node in nodes]
        names = [_neighbour_ids(node.neighbours) for node in nodes]
        sides = self._sides(nodes, ids, names)
        # New nodes are numbered from the end, so that one number tells both kinds apart.
        new: dict[tuple[str | None, str], int] = {}
        for number, (side, name) in enumerate(zip(sides, ids, strict=True)):
            if name is not None:
                if name in self._rows[side] or (side, name) in new:
                    owner = "The graph" if name in self._rows[side] else "Another new node"
                    raise InputError(f"{owner} has the id {shown(name)} already. Give a new id, or none.")
                new[side, name] = number - len(nodes)
        places = {number - len(nodes): number for number in range(len(nodes))}
        links: list[dict[int, float]] = [{} for _ in nodes]
        for number, node in enumerate(nodes):
            totals: dict[int, float] = {}
            for name, weight in zip(names[number], self._weights(node, names[number]), strict=True):
                row = self._row(name, sides[number], new)
                # As in an edge table, repeats count once without weights and add up with them.
                totals[row] = weight + (0 if node.weights is None else totals.get(row, 0))
            for row, weight in totals.items():
                if weight and (other := places.setdefault(row, len(places))) != number:
                    if other == len(links):
                        links.append({})
                    links[number][other] = links[other][number] = max(weight, links[number].get(other, 0))
        edges = Entries(
            np.cumsum([0, *map(len, links)]),
            np.array([other for row in links for other in row], np.int64),
            stored_weights(np.array([weight for row in links for weight in row.values()], np.float64)),
        )
        return Attachment(ids, sides, np.array(list(places)[len(nodes) :], np.int64), edges)

    def _sides(
        self, nodes: Sequence[NewNode], ids: list[str | None], names: list[list[str]]
    ) -> list[str | None]:
        sides, new = [], set(ids)
        for node, wanted in zip(nodes, names, strict=True):
            if not isinstance(node.side, str | None):
                raise InputError(f"side is {shown(node.side)}. Give the name of one side.")
            if node.side in self._rows:
                sides.append(node.side)
            elif node.side is not None:
                # This forgives another case, or else says what is wrong.
                row = rows_on(self._nodes, node.side)[0]
                assert self._nodes.sides is not None
                sides.append(self._nodes.sides[row])
            else:
                old = [name for name in wanted if name not in new]
                # The side of a node without an id or edges changes nothing.
                matters = wanted or node.id is not None
                sides.append(self._evident_side(old) if matters else next(iter(self._rows)))
        return sides

    def _evident_side(self, names: list[str]) -> str | None:
        fitting = list(self._rows)
        for name in names:
            homes = [side for side, rows in self._rows.items() if name in rows]
            if not homes:
                assert self._nodes.sides is not None
                homes = self._nodes.sides[rows_asked(self._nodes, name, None)].tolist()
            fitting = [side for side in fitting if any(home in self._linked[side] for home in homes)]
        if len(fitting) == 1:
            return fitting[0]
        if not fitting:
            raise InputError(
                f"The neighbours {listed(names)} are on sides that no node of the graph joins. Give only "
                "neighbours of the other side."
            )
        raise InputError(
            f"The new node could be on any of the sides {listed(fitting)}, as its neighbours' ids do not "
            "tell. Say which with side=."
        )

    def _row(self, name: str, side: str | None, new: Mapping[tuple[str | None, str], int]) -> int:
        homes = self._linked[side]
        found = [self._rows[home].get(name, new.get((home, name))) for home in homes]
        rows = [row for row in found if row is not None]
        if not rows:
            # The slow search forgives another spelling, or else names the closest ids.
            rows = rows_asked(self._nodes, name, homes[0] if len(homes) == 1 else None).tolist()
            rows = [row for row in rows if self._nodes.sides is None or self._nodes.sides[row] in homes]
        if len(rows) != 1:
            raise InputError(
                f"The neighbour {shown(name)} is on {len(rows)} of the sides that {shown(side)} has edges "
                f"to, which are {listed(homes) or 'none'}. Give an id that names one node of those."
            )
        return int(rows[0])

    def _weights(self, node: NewNode, names: list[str]) -> list[float]:
        if node.weights is None:
            return [self._unit] * len(names)
        if isinstance(node.neighbours, set | frozenset):
            raise InputError(
                "neighbours is a set, which has no order for the weights to follow. Give a list."
            )
        try:
            weights = np.array(node.weights, np.float64, ndmin=1)
        except (TypeError, ValueError) as error:
            raise InputError(f"weights is {shown(node.weights)}. Give a list of numbers.") from error
        if weights.shape != (len(names),):
            raise InputError(
                f"weights has the shape {weights.shape}, for {counted(len(names), 'neighbour')}. Give one "
                "number for each."
            )
        if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
            raise InputError(
                f"The edge to {shown(names[bad[0]])} has the weight {weights[bad[0]]}. Weights must be "
                "finite and at least 0: correct it, or leave the neighbour out."
            )
        return list(weights.tolist())


def _neighbour_ids(given: Any) -> list[str]:
    if isinstance(given, Mapping):
        raise InputError("neighbours is a mapping. Give a list of ids, and their weights as weights=.")
    given = given.to_pylist() if hasattr(given, "to_pylist") else given
    given = given.tolist() if hasattr(given, "tolist") else given
    is_several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    return [as_text(item) or "" for item in (given if is_several else [] if given is None else [given])]
