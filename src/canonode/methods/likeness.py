"""Whether a graph is like the one that a model was fitted on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.graph.record import Graph
from canonode.kernels.smoothing import typical_weight
from canonode.store.stored_graph import Store
from canonode.tables.options import option
from canonode.wording import listed

# Over the fitted graph's.
_FEWEST_EDGES, _MOST_EDGES, _OTHER_UNIT = 2 / 3, 4.0, 3.0


@dataclass(frozen=True)
class Outline:
    """`typical_weight` is the median, and None where all edges weigh 1."""

    mean_degree: float
    typical_weight: float | None
    sides: list[str]

    @classmethod
    def of(cls, graph: Graph | Store) -> Self:
        if isinstance(graph, Store):
            weight = None if graph.weights is None else graph.weight_unit
        else:
            weight = None if np.all(graph.adjacency.data == 1) else typical_weight(graph.adjacency)
        sides = [] if graph.sides is None else pc.unique(pa.chunked_array([graph.sides])).to_pylist()
        return cls(2 * graph.n_edges / graph.n_nodes, weight, sorted(map(str, sides)))

    def differences(self, fitted: Outline) -> list[str]:
        """A sentence or two for each, with the remedy."""
        found, now, then = [], self.typical_weight, fitted.typical_weight
        if self.sides != fitted.sides:
            remedy = (
                "Give the same tables"
                if max(len(self.sides), len(fitted.sides)) > 2
                else f"Give the same tables, or name the columns and use {option('bipartite', True)},"
            )
            found.append(
                f"It has {_kinds(self.sides)}, and that had {_kinds(fitted.sides)}. {remedy} as at the fit."
            )
        if now is None and then is not None:
            found.append(
                f"Its edges have no weights, and those had. Name their column with {option('weight')}."
            )
        elif now is not None and then is None:
            found.append(f"Its edges have weights, and those had none. Pass {option('weight', 'none')}.")
        elif now is not None and then is not None and max(now / then, then / now) > _OTHER_UNIT:
            found.append(f"Its median weight is {now:.3g}, and that was {then:.3g}. Use the same unit.")
        if not _FEWEST_EDGES * fitted.mean_degree <= self.mean_degree <= _MOST_EDGES * fitted.mean_degree:
            remedy = (
                "Give all the edges, not only the new ones"
                if self.mean_degree < fitted.mean_degree
                else "Fit again"
            )
            found.append(
                f"Its nodes have {self.mean_degree:.3g} edges on average, and those had "
                f"{fitted.mean_degree:.3g}. {remedy}."
            )
        return found


def _kinds(sides: list[str]) -> str:
    return f"the sides {listed(sides)}" if sides else "one kind of node"
