"""What fitting would make of each column, for `canonode inspect`."""

from __future__ import annotations

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.features.feature_plan import make_plan
from canonode.features.roles import Reading
from canonode.features.samples import NodeData
from canonode.graph.record import Graph
from canonode.tables.parsed_column import flat_table
from canonode.wording import counted, numerals

_LONG_RUN = 6
_TERM_NOUNS = {"category": "value", "tags": "tag", "text": "term"}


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
    sample = data.sample()
    plan = make_plan(sample)
    described = [
        ColumnRole("feature matrix", role, f"{counted(width, 'column')}{', left out' * (role == 'constant')}")
        for role, width in plan.matrix_roles.items()
    ]
    gaps = [_gaps(reading) for reading in plan.readings]
    if graph.sides is not None and sample.columns is not None:
        sides = graph.sides[data.sampled_nodes] if data.is_sampled else graph.sides
        gaps = (np.array(gaps) - _rows_of_other_sides(flat_table(sample.columns), sides)).tolist()
    columns = zip(plan.names, plan.readings, gaps, strict=True)
    for (role, has_unread), group in groupby(
        columns, key=lambda column: (_shown_role(column[1]), _has_unread(column[1]))
    ):
        run = list(group)
        if len(run) < _LONG_RUN or has_unread or role in (*_TERM_NOUNS, "vector", "unusable"):
            described += [ColumnRole(name, role, _detail(reading, count)) for name, reading, count in run]
            continue
        left_out = run[0][1].values is None
        n_gaps = 0 if left_out else sum(count for *_, count in run)
        detail = _with_gaps(counted(len(run), "column") + ", left out" * left_out, n_gaps)
        described.append(ColumnRole(f"{run[0][0]} … {run[-1][0]}", role, detail))
    if data.is_sampled:
        where = f" (in a sample of {len(data.sampled_nodes):,} nodes)"
        return [column._replace(detail=column.detail + where) for column in described]
    return described


def _rows_of_other_sides(columns: pa.Table, sides: NDArray[Any]) -> list[int]:
    """For each column, the rows of the sides that never fill it. A user does not lack a film's title."""
    _, codes, sizes = np.unique(sides, return_inverse=True, return_counts=True)
    filled = (np.bincount(codes[cells.is_valid().to_numpy()], minlength=len(sizes)) for cells in columns)
    return [int(sizes[counts == 0].sum()) for counts in filled]


def _has_unread(reading: Reading) -> bool:
    return reading.values is not None and bool(reading.remark)


def _shown_role(reading: Reading) -> str:
    if (
        reading.role == "count"
        and ((reading.values == 0) | (reading.values == 1) | np.isnan(reading.values)).all()
    ):
        return "boolean"
    return reading.role


def _detail(reading: Reading, gaps: int) -> str:
    values = reading.values
    if values is None:
        return f"left out: it {reading.remark}"
    if reading.role in _TERM_NOUNS:
        kept, distinct = len(values.vocabulary()), len(values.terms)
        detail = counted(distinct, f"distinct {_TERM_NOUNS[reading.role]}")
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
    return _with_gaps(detail, gaps) + f"; it {reading.remark}" * _has_unread(reading)


def _gaps(reading: Reading) -> int:
    is_scalar = isinstance(reading.values, np.ndarray) and reading.values.ndim == 1
    return int(np.isnan(reading.values).sum()) if is_scalar else reading.gaps


def _with_gaps(detail: str, gaps: int) -> str:
    return f"{detail}, {counted(gaps, 'gap')}" if gaps > 0 else detail
