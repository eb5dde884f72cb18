"""What fitting would make of each column, for `canonode inspect`."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

import numpy as np

from canonode.features.feature_plan import make_plan
from canonode.features.roles import Reading
from canonode.features.samples import NodeData
from canonode.graph.record import Graph
from canonode.wording import counted, numerals

_LONG_RUN = 6
_TERM_NOUNS = {"category": "values", "tags": "tags", "text": "terms"}


class ColumnRole(NamedTuple):
    """One column, or a run of alike ones named "first … last".

    The roles in use are number, boolean, count, embedding, date, category, tags, text and vector.
    Those left out are identifier, constant and unusable.
    """

    name: str
    role: str
    detail: str


def describe_columns(graph: Graph) -> list[ColumnRole]:
    """The roles that `Featurizer.fit` gives, with the scaling "auto", to the matrix and then the table."""
    data = NodeData.of(graph)
    plan = make_plan(data.sample())
    described = [
        ColumnRole("feature matrix", role, f"{counted(width, 'column')}{', left out' * (role == 'constant')}")
        for role, width in plan.matrix_roles.items()
    ]
    columns = zip(plan.names, plan.readings, strict=True)
    for (role, has_unread), group in groupby(
        columns, key=lambda column: (_shown_role(column[1]), _has_unread(column[1]))
    ):
        run = list(group)
        if len(run) < _LONG_RUN or has_unread or role in (*_TERM_NOUNS, "vector", "unusable"):
            described += [ColumnRole(name, role, _detail(reading)) for name, reading in run]
            continue
        left_out = run[0][1].values is None
        gaps = 0 if left_out else sum(_gaps(reading) for _, reading in run)
        detail = _with_gaps(counted(len(run), "column") + ", left out" * left_out, gaps)
        described.append(ColumnRole(f"{run[0][0]} … {run[-1][0]}", role, detail))
    if data.is_sampled:
        where = f" (in a sample of {len(data.sampled_nodes):,} nodes)"
        return [column._replace(detail=column.detail + where) for column in described]
    return described


def _has_unread(reading: Reading) -> bool:
    return reading.values is not None and bool(reading.remark)


def _shown_role(reading: Reading) -> str:
    if (
        reading.role == "count"
        and ((reading.values == 0) | (reading.values == 1) | np.isnan(reading.values)).all()
    ):
        return "boolean"
    return reading.role


def _detail(reading: Reading) -> str:
    values = reading.values
    if values is None:
        return f"left out: it {reading.remark}"
    if reading.role in _TERM_NOUNS:
        kept, distinct = len(values.vocabulary()), len(values.terms)
        detail = f"{distinct:,} distinct {_TERM_NOUNS[reading.role]}"
        detail += f", the {kept:,} commonest used" * (kept < distinct)
    elif reading.role == "vector":
        detail = f"length {values.shape[1]:,}"
    elif reading.role == "date":
        first, last = (np.datetime64(int(day // 1), "D") for day in (np.nanmin(values), np.nanmax(values)))
        detail = f"{first} to {last}" + f", {reading.spelling}" * bool(reading.spelling)
    elif _shown_role(reading) == "boolean":
        detail = f"{np.count_nonzero(values == 1):,} true"
    else:
        detail = " to ".join(numerals([float(np.nanmin(values)), float(np.nanmax(values))], 7))
    return _with_gaps(detail, _gaps(reading)) + f"; it {reading.remark}" * _has_unread(reading)


def _gaps(reading: Reading) -> int:
    is_scalar = isinstance(reading.values, np.ndarray) and reading.values.ndim == 1
    return int(np.isnan(reading.values).sum()) if is_scalar else reading.gaps


def _with_gaps(detail: str, gaps: int) -> str:
    return f"{detail}, {counted(gaps, 'gap')}" if gaps else detail
