"""Deciding which blocks a graph's features fall into. Fitting and `inspect` share this one decision."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from canonode.features.matrices import Raw, take_columns
from canonode.features.number_groups import group_numbers
from canonode.features.scalers import Counts, Embedding, Robust, Scaler, Unscaled
from canonode.features.sources import MatrixSource, Source
from canonode.graph import Graph


class Part(NamedTuple):
    role: str
    source: Source
    raw: Raw
    scaler: type[Scaler]


@dataclass
class Plan:
    parts: list[Part] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def make_plan(graph: Graph, scaled: bool, text_model: str | None) -> Plan:
    plan = Plan()
    matrix = graph.features
    if matrix is None:
        return plan
    width = matrix.shape[1]
    if not scaled:
        plan.parts.append(Part("number", MatrixSource(width, np.arange(width)), matrix, Unscaled))
        return plan
    groups = group_numbers(matrix)
    for role, scaler, at in zip(("count", "number", "embedding"), (Counts, Robust, Embedding), groups[:3]):
        if len(at):
            plan.parts.append(Part(role, MatrixSource(width, at), take_columns(matrix, at), scaler))
    return plan
