"""Vectors from a view through each relation, and from what each node's edges say of it."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from canonode.errors import CanonodeWarning, InputError
from canonode.graph.record import Matrix
from canonode.kernels.algebra import Projection, effective_rank, unit_rows
from canonode.kernels.dense import matmul
from canonode.kernels.smoothing import Operator
from canonode.methods.graph_cca.canonical import CanonicalMap
from canonode.methods.graph_cca.relational.lanes import (
    MOST_DISLIKE_LANES,
    MOST_LANES,
    LaneEdges,
    Lanes,
    Network,
)
from canonode.methods.graph_cca.relational.summaries import EdgeColumns, Summaries
from canonode.methods.graph_cca.relational.walker import Walker
from canonode.scale.space import RowMatrix, Space
from canonode.tables.options import option
from canonode.wording import counted, listed

WIDTH, NARROW, N_WAVES = 64, 32, 64
_PASSED_ON = 12
_WALK_STEPS, _STEPS_IN_A_LANE = 64, 16
# Of a database with every lane in use, which is the widest case.
MOST_VIEW_COLUMNS = (
    (4 + MOST_LANES) * WIDTH + NARROW + N_WAVES + (MOST_LANES + MOST_DISLIKE_LANES) * _PASSED_ON
)
# The root mean square of each view's rows. Those beside the usual vectors are in multiples of theirs.
_BESIDE_VECTORS = {"vectors": 1.0, "neighbours": 0.3}
_OF_GROUPS = 0.6
_IN_A_DATABASE = {"walk": 1.0, "positions": 0.4}
_OF_SUMMARIES = {"summary": 1.0, "waves": 1.0, "neighbours' summaries": 0.7}
# Counts alone say little that the other views lack.
_COUNTS_ONLY = 0.15
_TYPICAL_RANK = 20
_OPTIONS = {"direction": "directed", "signs": "signed", "times": "time", "relations": "relation"}


class Starts(NamedTuple):
    """What the views are made from: the usual `vectors`, or else `positions` and any `features`.

    With more than two kinds of node there are no usual vectors, as neighbours have no columns in common.
    """

    vectors: RowMatrix | None = None
    positions: Matrix | None = None
    features: Matrix | None = None


@dataclass(frozen=True)
class RelationViews:
    """Model files store these fields, so a changed formula needs a new field.

    Attributes:
        carried: What the fitted edges had, as in `ListedEdges`.
        sides: The fitted kinds of node.
        walks: Whether a walk in each lane joins the usual vectors, which takes several relations.
        principal: From the scaled summaries to their main directions.
        frequencies: Of the cosines that make each combination of summaries a direction, above their phases.
        columns: From a database's features to their main directions.
        canonical: From those to the directions that round trips share.
        factors: For each view, in the order of the columns.
    """

    carried: list[str]
    sides: list[str]
    lanes: Lanes
    walks: bool
    summaries: Summaries | None
    principal: Projection | None
    frequencies: Tensor
    columns: CanonicalMap | None
    canonical: Tensor | None
    factors: dict[str, float]
    output: Projection

    @classmethod
    def fit(
        cls,
        space: Space,
        network: Network,
        starts: Starts,
        *,
        weight_unit: float,
        text_model: str | None,
        output_width: Callable[[int], int],
        seed: int,
    ) -> tuple[RelationViews, RowMatrix]:
        edges, generator = network.edges, torch.Generator().manual_seed(seed)
        lanes, is_shared = Lanes.fit(network)
        laned = LaneEdges.sort(space, network, lanes, weight_unit)
        walker = Walker(laned, network)
        edge_columns = EdgeColumns.fit(edges, is_shared, text_model, generator)
        summaries, scaled = Summaries.fit(laned, network, edge_columns)
        principal = columns = canonical = own = None
        if scaled is not None:
            scaled = walker.centred(scaled)
            mean, moment = space.covariance(scaled)
            principal = Projection.principal(mean, moment, min(len(mean), NARROW))
        if starts.features is not None:
            columns = CanonicalMap.principal(space, starts.features, WIDTH, generator)
            own = walker.unit_centred(columns(space, space.rows_of(starts.features)))
            canonical = walker.canonical_directions(own)
        frequencies = torch.randn(NARROW + 1, N_WAVES, generator=generator, dtype=torch.float32)
        frequencies[-1] *= math.tau
        walks, nothing = len(edges.relation_names) > 1, Projection(torch.empty(0), torch.empty(0))
        fitted = cls(
            edges.carried,
            network.side_names,
            lanes,
            walks,
            summaries,
            principal,
            frequencies,
            columns,
            canonical,
            {},
            nothing,
        )
        views = fitted._views(laned, walker, starts, scaled, own)
        factors = _factors(space, views, edges.signed or edges.times is not None or edge_columns is not None)
        joined = _joined(space, views, factors)
        mean, moment = space.covariance(joined)
        output = Projection.principal(mean, moment, output_width(len(mean)))
        return replace(fitted, factors=factors, output=output), space.map(output, joined)

    def __call__(self, space: Space, network: Network, starts: Starts, weight_unit: float) -> RowMatrix:
        laned = LaneEdges.sort(space, network, self.lanes, weight_unit)
        walker = Walker(laned, network)
        scaled = walker.centred(self.summaries(laned, network.edges)) if self.summaries else None
        own = None
        if self.columns is not None and starts.features is not None:
            own = walker.unit_centred(self.columns(space, space.rows_of(starts.features)))
        views = self._views(laned, walker, starts, scaled, own)
        if views.keys() != self.factors.keys():
            raise InputError("The saved weights are not those of the model's views. Save the model again.")
        return space.map(self.output, _joined(space, views, self.factors))

    @property
    def summary(self) -> str:
        return f"the edges' {', '.join(self.carried)} in {counted(len(self.lanes), 'lane')}"

    @property
    def notes(self) -> tuple[str, ...]:
        columns = self.summaries.columns if self.summaries else None
        return () if columns is None else tuple(f"Of the edges: {note}" for note in columns.featurizer.notes)

    def check(self, network: Network | None) -> Network:
        """The network as the fit would have read it. One that lacks what the fit had is refused."""
        has = [] if network is None else network.edges.carried
        if (lacks := [name for name in self.carried if name not in has]) or network is None:
            options = " and ".join(option(_OPTIONS.get(name, "edge_columns")) for name in lacks)
            raise InputError(
                f"The model was fitted on a database or on edges with {listed(lacks)}, which this graph "
                f"lacks. Give the database, or read the edges as at the fit, with {options}."
            )
        unmet = [side for side in network.side_names if side not in self.sides]
        if self.lanes.of_ends and unmet == network.side_names:
            raise InputError(
                f"The model was fitted on a database or on edges with the sides {listed(self.sides)}, but "
                f"this graph has {listed(unmet)}. Name and read the tables as at the fit."
            )
        if self.lanes.of_ends and unmet:
            warnings.warn(
                f"The model was fitted without nodes of {listed(unmet)}, whose edges now change the vectors "
                f"of the others. If the fit had {option('label')} or {option('ignore')}, give the same here.",
                CanonodeWarning,
                stacklevel=5,
            )
        # A direction or relations that the fit did not have would send edges into the wrong lanes.
        edges = replace(network.edges, directed="direction" in self.carried)
        if "relations" not in self.carried:
            edges = replace(edges, relations=None, relation_names=())
        return replace(network, edges=edges)

    def _views(
        self,
        laned: LaneEdges,
        walker: Walker,
        starts: Starts,
        scaled: RowMatrix | None,
        own: RowMatrix | None,
    ) -> dict[str, RowMatrix]:
        space, views = laned.space, {}

        def first(rows: RowMatrix, count: int) -> RowMatrix:
            return space.map(lambda block: block[:, :count], rows)

        def in_each_lane(rows: RowMatrix) -> list[RowMatrix]:
            return [lane.smooth(Operator.neighbour_mean(), rows) for lane in laned.spaces]

        if starts.vectors is not None:
            views["vectors"] = starts.vectors
            near = in_each_lane(first(starts.vectors, NARROW))
            views["neighbours"] = space.map(lambda *blocks: torch.cat(list(map(unit_rows, blocks)), 1), *near)
            if self.walks:
                start, lanes = walker.unit_centred(first(starts.vectors, NARROW)), range(self.lanes.n_likes)
                groups = (walker.groups(lane, start, _STEPS_IN_A_LANE) for lane in lanes)
                views["groups"] = space.map(lambda *blocks: torch.cat(blocks, 1), *groups)
        else:
            positions = space.map(
                lambda block: torch.tensor(block[:, :WIDTH], device=space.device),
                space.rows_of(np.asarray(starts.positions)),
            )
            views = {
                "walk": walker.walked(positions, _WALK_STEPS),
                "positions": walker.unit_centred(positions),
            }
        if own is not None and (canonical := self.canonical) is not None:
            own = space.map(lambda block: unit_rows(matmul(block, canonical.to(block.device))), own)
            views["own"] = own = space.keep(own)
            views["neighbours' columns"] = walker.unit_centred(walker.step(own, 0.0))
            for lane in range(self.lanes.n_likes):
                views[f"round trip {lane}"] = walker.round_trip(lane, walker.round_trip(lane, own))
        if scaled is not None and self.principal is not None:
            views["summary"] = summary = space.keep(space.map(self.principal, scaled))
            views["waves"] = walker.centred(space.map(self._waves, summary))
            passed = space.map(
                lambda *blocks: torch.cat(blocks, 1), *in_each_lane(first(summary, _PASSED_ON))
            )
            views["neighbours' summaries"] = walker.centred(passed)
        return views

    def _waves(self, summary: Tensor) -> Tensor:
        frequencies = self.frequencies.to(summary.device)
        return matmul(summary, frequencies[: summary.shape[1]]).add_(frequencies[-1]).cos_()


def _factors(space: Space, views: dict[str, RowMatrix], has_more_than_counts: bool) -> dict[str, float]:
    share = 1 if has_more_than_counts else _COUNTS_ONLY
    spreads = {name: weight * share for name, weight in _OF_SUMMARIES.items()}
    if "vectors" in views:
        unit, spreads = _spread(space, views["vectors"]), spreads | _BESIDE_VECTORS
        if "groups" in views:
            # Relations without groups give short rows, which must stay so.
            spreads["groups"] = _OF_GROUPS * min(_spread(space, views["groups"]), 1)
        return {name: spreads[name] * unit / _spread(space, view) for name, view in views.items()}
    of_columns = 1.0
    if "own" in views:
        # Where round trips share nothing, the CCA singles out no direction, and many stay about as strong.
        rank = effective_rank(space.covariance(views["own"])[1])
        of_columns = min(max(math.sqrt(_TYPICAL_RANK / rank), 0.6), 1.4)
    # A database's other views have rows of length 1, or of 0 in the kinds that lack them.
    return {
        name: spreads[name] / _spread(space, view)
        if name in spreads
        else _IN_A_DATABASE.get(name, of_columns)
        for name, view in views.items()
    }


def _spread(space: Space, rows: RowMatrix) -> float:
    """The root mean square of the centred rows. The floor leaves a view of rounding errors as small."""
    sums = space.total(lambda block: torch.stack([block.sum(0), block.square().sum(0)]), rows) / space.n_nodes
    return math.sqrt(max(float((sums[1] - sums[0].square()).sum()), 1e-4))


def _joined(space: Space, views: dict[str, RowMatrix], factors: dict[str, float]) -> RowMatrix:
    def join(*blocks: Tensor) -> Tensor:
        return torch.cat([block * factor for block, factor in zip(blocks, factors.values(), strict=True)], 1)

    return space.map(join, *(views[name] for name in factors))
