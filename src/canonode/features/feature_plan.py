"""Deciding which blocks a graph's features fall into. Fitting and `inspect` share this one decision."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.features.matrices import Raw, from_columns, take_columns
from canonode.features.number_groups import group_numbers
from canonode.features.roles import UNUSABLE, Reading, detect_role
from canonode.features.samples import NodeRows
from canonode.features.scalers import Counts, Embedding, Robust, Scaler, Unscaled
from canonode.features.sources import (
    CategorySource,
    DateSource,
    MatrixSource,
    NumberSource,
    Source,
    TagSource,
    TextModelSource,
    VectorSource,
    WordSource,
)
from canonode.features.text_model import encode_text
from canonode.tables.numbers import Gaps
from canonode.tables.parsed_column import column_at, flat_table
from canonode.wording import listed

_CONSTANT = Reading("constant", remark="never varies")
_SCALERS: dict[str, type[Scaler]] = {"count": Counts, "number": Robust, "embedding": Embedding}


class Part(NamedTuple):
    """A block before its scaler is fitted."""

    role: str
    source: Source
    raw: Raw
    scaler: type[Scaler]
    gaps: Gaps = None


@dataclass
class FeaturePlan:
    """`readings` has the final role of each table column, and `matrix_roles` the matrix columns of each."""

    parts: list[Part] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    matrix_roles: dict[str, int] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        by_remark: dict[tuple[str, bool], list[str]] = defaultdict(list)
        for name, reading in zip(self.names, self.readings, strict=True):
            if reading.remark:
                by_remark[reading.remark, reading.values is None].append(name)
        notes = []
        if constant := self.matrix_roles.get("constant"):
            notes.append(f"Left out {constant:,} of the feature matrix's columns for never varying.")
        for (remark, left_out), names in by_remark.items():
            one, shown = len(names) == 1, listed(names)
            if left_out:
                subject = f"the column {shown}, which" if one else f"the columns {shown}, each of which"
                notes.append(f"Left out {subject} {remark}.")
            else:
                notes.append(f"{'The column' if one else 'Each of the columns'} {shown} {remark}.")
        return notes


def make_plan(rows: NodeRows, scaled: bool = True, text_model: str | None = None) -> FeaturePlan:
    """Blocks come in this order: the matrix, numbers, dates, then the other columns as the table has them."""
    plan = FeaturePlan()
    if rows.features is not None:
        for role, scaler, positions in _number_blocks(rows.features, scaled):
            plan.matrix_roles[role] = len(positions)
            if scaler is not None:
                source = MatrixSource(int(rows.features.shape[1]), positions)
                plan.parts.append(Part(role, source, take_columns(rows.features, positions), scaler))
    if rows.columns is not None:
        table = flat_table(rows.columns)
        plan.names = table.column_names
        plan.readings = [detect_role(column_at(table, at)) for at in range(table.num_columns)]
        _add_numbers(plan, scaled)
        _add_dates(plan)
        for at, reading in enumerate(plan.readings):
            if reading.role == "vector":
                _add_vector(plan, at)
            elif reading.role in ("category", "tags", "text"):
                _add_terms(plan, at, table, text_model)
    return plan


def _number_blocks(raw: Raw, scaled: bool) -> Iterator[tuple[str, type[Scaler] | None, NDArray[np.int64]]]:
    if not scaled:
        yield "number", Unscaled, np.arange(raw.shape[1])
        return
    for role, positions in group_numbers(raw).items():
        if len(positions):
            yield role, _SCALERS.get(role), positions


def _add_numbers(plan: FeaturePlan, scaled: bool) -> None:
    members = np.flatnonzero([reading.role == "number" for reading in plan.readings])
    if not len(members):
        return
    raw = from_columns([plan.readings[at].values for at in members])
    gaps = plan.readings[members[0]].gap_words
    for role, scaler, positions in _number_blocks(raw, scaled):
        chosen = members[positions]
        if scaler is not None:
            source = NumberSource(*_names_and_spellings(plan, chosen))
            plan.parts.append(Part(role, source, take_columns(raw, positions), scaler, gaps))
        for at in chosen:
            plan.readings[at] = _CONSTANT if scaler is None else plan.readings[at]._replace(role=role)


def _add_dates(plan: FeaturePlan) -> None:
    for at, reading in enumerate(plan.readings):
        if reading.role == "date" and np.nanmin(reading.values) == np.nanmax(reading.values):
            plan.readings[at] = _CONSTANT
    members = np.flatnonzero([reading.role == "date" for reading in plan.readings])
    if len(members):
        raw = from_columns([plan.readings[at].values for at in members])
        source = DateSource(*_names_and_spellings(plan, members))
        plan.parts.append(Part("date", source, raw, Robust, plan.readings[members[0]].gap_words))


def _names_and_spellings(plan: FeaturePlan, members: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any]]:
    return (
        np.array([plan.names[at] for at in members], dtype=object),
        np.array([plan.readings[at].spelling or "" for at in members], dtype=object),
    )


def _add_vector(plan: FeaturePlan, at: int) -> None:
    raw = plan.readings[at].values
    if not (np.fmin.reduce(raw, axis=0) < np.fmax.reduce(raw, axis=0)).any():
        plan.readings[at] = _CONSTANT
        return
    # A bag of words can be written out in full, zeros and all.
    is_counts = np.nanmin(raw) == 0 and 2 * (raw == 0).sum() > (raw >= 0).sum()
    source = VectorSource(plan.names[at], int(raw.shape[1]))
    scaler = Counts if is_counts else Embedding
    plan.parts.append(Part("vector", source, raw, scaler, plan.readings[at].gap_words))


def _add_terms(plan: FeaturePlan, at: int, table: pa.Table, text_model: str | None) -> None:
    reading, name = plan.readings[at], plan.names[at]
    if reading.role == "text" and text_model is not None:
        vectors = encode_text(column_at(table, at), text_model)
        encoder = TextModelSource(name, text_model, vectors.shape[1])
        plan.parts.append(Part("text", encoder, vectors, Embedding, reading.gap_words))
        return
    vocabulary = reading.values.vocabulary()
    if not len(vocabulary):
        plan.readings[at] = Reading(UNUSABLE, remark="has nothing that two rows share")
        return
    raw = reading.values.restricted_to(vocabulary)
    if raw.nnz == raw.shape[0] * raw.shape[1] and (raw.toarray() == raw[[0]].toarray()).all():
        plan.readings[at] = _CONSTANT
        return
    source: Source
    if reading.role == "tags":
        source = TagSource(name, vocabulary, reading.spelling)
    else:
        source = (WordSource if reading.role == "text" else CategorySource)(name, vocabulary)
    plan.parts.append(Part(reading.role, source, raw, Counts, reading.gap_words))
