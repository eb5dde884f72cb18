"""The fitted views of the relations as a model file's state, and back."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from canonode.features.featurizer import Featurizer
from canonode.features.scalers import Robust
from canonode.kernels.algebra import Projection
from canonode.methods.graph_cca.canonical import CanonicalMap
from canonode.methods.graph_cca.relational.lanes import MOST_DISLIKE_LANES, MOST_LANES, End, Lanes
from canonode.methods.graph_cca.relational.relation_views import N_WAVES, NARROW, RelationViews
from canonode.methods.graph_cca.relational.summaries import MEASURE_WIDTHS, EdgeColumns, Summaries
from canonode.methods.graph_cca.stages import converted
from canonode.parameters import check_choice, check_integer, check_number, check_shape

_TENSORS = ("principal", "output", "columns", "frequencies", "canonical")


def views_state(views: RelationViews) -> dict[str, Any]:
    lanes, summaries = views.lanes, views.summaries
    columns = summaries and summaries.columns
    projections = {"principal": views.principal, "output": views.output}
    projections["columns"] = views.columns.projection if views.columns else None
    tensors = {name: one and vars(one) for name, one in projections.items()}
    return {
        **vars(views),
        **converted(
            {**tensors, "frequencies": views.frequencies, "canonical": views.canonical},
            Tensor,
            lambda tensor: tensor.cpu().numpy(),
        ),
        "lanes": vars(lanes) | {"of_ends": [[*end, lane] for end, lane in lanes.of_ends.items()]},
        "summaries": summaries
        and vars(summaries)
        | {
            "columns": columns and vars(columns) | {"featurizer": columns.featurizer.state()},
            "scaler": vars(summaries.scaler),
        },
    }


def restored_views(state: dict[str, Any], n_features: int) -> RelationViews:
    parts = {name: converted(state[name], np.ndarray, torch.tensor) for name in _TENSORS}
    lanes, principal, columns = _lanes(**state["lanes"]), None, None
    summaries = None if state["summaries"] is None else _summaries(len(lanes), **state["summaries"])
    if summaries is not None:
        if summaries.columns is not None and summaries.columns.with_relations:
            check_choice("What the saved edge columns need", "relations", state["carried"])
        principal = _projection("summaries", len(summaries.used), **parts["principal"])
        check_shape("map of the summaries", principal.weight[0], min(len(summaries.used), NARROW))
    if parts["columns"] is not None:
        columns = CanonicalMap(None, _projection("columns", n_features, **parts["columns"]), torch.empty(0))
        check_shape("canonical map", parts["canonical"], *[columns.projection.weight.shape[1]] * 2)
    check_shape("table of frequencies", parts["frequencies"], NARROW + 1, N_WAVES)
    return RelationViews(
        carried=list(state["carried"]),
        sides=list(state["sides"]),
        lanes=lanes,
        walks=state["walks"],
        summaries=summaries,
        principal=principal,
        frequencies=parts["frequencies"],
        columns=columns,
        canonical=parts["canonical"],
        factors={
            name: check_number(f"The saved weight of {name}", one) for name, one in state["factors"].items()
        },
        output=_projection("views", len(parts["output"]["mean"]), **parts["output"]),
    )


def _projection(name: str, width: int, mean: Tensor, weight: Tensor) -> Projection:
    check_shape(f"mean of the {name}", mean, width)
    check_shape(f"map of the {name}", weight, width, weight.shape[1])
    return Projection(mean, weight)


def _lanes(of_ends: list[Any], n_likes: int, n_dislikes: int) -> Lanes:
    check_integer("The saved number of lanes", n_likes, 1, MOST_LANES)
    check_integer("The saved number of lanes", n_dislikes, 0, MOST_DISLIKE_LANES)
    last = n_likes + n_dislikes - 1
    lanes = {End(*end): check_integer("A saved lane", lane, 0, last) for *end, lane in of_ends}
    return Lanes(lanes, n_likes, n_dislikes)


def _summaries(
    n_lanes: int, measures: list[str], columns: dict[str, Any] | None, used: Any, scaler: dict[str, Any]
) -> Summaries:
    for name in ("centres", "spreads", "gains"):
        check_shape(f"{name} of the summaries", scaler[name], len(used))
    check_number("The saved limit of the summaries", scaler["limit"], positive=True)
    width, edge_columns = 1 + sum(MEASURE_WIDTHS[name] for name in measures), None
    if columns is not None:
        featurizer, basis = Featurizer.from_state(columns["featurizer"]), columns["basis"]
        check_shape("basis of the edge columns", basis, featurizer.width, basis.shape[1])
        width, edge_columns = (
            width + basis.shape[1],
            EdgeColumns(featurizer, basis, columns["with_relations"]),
        )
    check_integer("The saved place of the last summary", int(used.max()), 0, n_lanes * width - 1)
    return Summaries(measures, edge_columns, used, Robust(**scaler))
