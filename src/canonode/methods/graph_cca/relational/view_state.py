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
from canonode.methods.graph_cca.relational.summaries import EdgeColumns, Summaries
from canonode.methods.graph_cca.stages import converted
from canonode.parameters import check_integer, check_number, check_shape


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
    names = ("principal", "output", "columns", "frequencies", "canonical")
    parts = {name: converted(state[name], np.ndarray, torch.tensor) for name in names}
    for name in names[:3]:
        if parts[name] is not None:
            parts[name] = one = Projection(**parts[name])
            check_shape(f"{name} mean", one.mean, n_features if name == "columns" else len(one.weight))
    if (columns := parts["columns"]) is not None:
        check_shape("canonical map", parts["canonical"], *[columns.weight.shape[1]] * 2)
        parts["columns"] = CanonicalMap(None, columns, torch.empty(0))
    check_shape("table of frequencies", parts["frequencies"], NARROW + 1, N_WAVES)
    factors = {
        name: check_number(f"The saved weight of {name}", one) for name, one in state["factors"].items()
    }
    summaries = state["summaries"] and _summaries(**state["summaries"])
    return RelationViews(
        carried=state["carried"],
        walks=state["walks"],
        lanes=_lanes(**state["lanes"]),
        summaries=summaries,
        factors=factors,
        **parts,
    )


def _lanes(of_ends: list[Any], n_likes: int, n_dislikes: int) -> Lanes:
    check_integer("The saved number of lanes", n_likes, 1, MOST_LANES)
    check_integer("The saved number of lanes", n_dislikes, 0, MOST_DISLIKE_LANES)
    last = n_likes + n_dislikes - 1
    lanes = {End(*end): check_integer("A saved lane", lane, 0, last) for *end, lane in of_ends}
    return Lanes(lanes, n_likes, n_dislikes)


def _summaries(columns: dict[str, Any] | None, scaler: dict[str, Any], **others: Any) -> Summaries:
    check_shape("centres of the summaries", scaler["centres"], len(others["used"]))
    if columns is None:
        return Summaries(columns=None, scaler=Robust(**scaler), **others)
    edge_columns = EdgeColumns(
        Featurizer.from_state(columns["featurizer"]), columns["basis"], columns["with_relations"]
    )
    return Summaries(columns=edge_columns, scaler=Robust(**scaler), **others)
