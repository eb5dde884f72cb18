"""The rows of the ids that a user asks about, and the closest matches for one that is unknown."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.answers.answer_tables import NamedColumn
from canonode.errors import InputError
from canonode.graph.record import Graph
from canonode.tables.cells import as_text, is_text
from canonode.tables.ids import as_keys, match_ids
from canonode.tables.options import option
from canonode.vectors.vector_files import Vectors
from canonode.wording import listed, shown

_MATCHES = 5
_SHORTLIST = 500
_MOST_PIECES = 12
_LONGEST_COMPARED = 200


def without_vectors(nodes: Graph | Vectors) -> Vectors:
    """Only the ids and sides, to look up nodes that have no vectors."""
    return Vectors(nodes.ids, np.empty((len(nodes.ids), 0), np.float32), nodes.sides)


def side_names(nodes: Vectors) -> list[str]:
    return [] if nodes.sides is None else list(pc.unique(pa.array(nodes.sides)).to_pylist())


def rows_on(nodes: Vectors, side: str | None, name: str = "side") -> NDArray[np.int64]:
    """The rows of one side, or all for None. `name` is the option that gave the side."""
    if side is None:
        return np.arange(len(nodes.ids))
    if not (names := side_names(nodes)):
        raise InputError(f"These nodes are not of a bipartite graph, so have no sides. Drop {option(name)}.")
    fitting = [side] if side in names else [n for n in names if n.casefold() == str(side).casefold()]
    if not fitting:
        raise InputError(
            f"There is no side {shown(side)} among the nodes in use. Give {option(name)} one of "
            f"{listed(names)}."
        )
    return np.flatnonzero(nodes.sides == fitting[0])


def rows_by_side(nodes: Vectors) -> list[NDArray[np.int64]]:
    """Without sides, one group of all rows."""
    return [rows_on(nodes, name) for name in side_names(nodes)] or [rows_on(nodes, None)]


def as_ids(node: Any) -> pa.Array:
    """One id or several, as text."""
    if getattr(node, "ndim", None) == 0:
        node = node.item()
    is_several = isinstance(node, Iterable) and not isinstance(node, str | bytes)
    given = node.to_pylist() if hasattr(node, "to_pylist") else node if is_several else [node]
    given = given.tolist() if hasattr(given, "tolist") else given
    return pa.array([as_text(item) or "" for item in given], pa.large_string())


def rows_asked(
    nodes: Vectors, node: Any, side: str | None, names: Sequence[NamedColumn] = ()
) -> NDArray[np.int64]:
    """The rows of one id, of several in their order, or of all for None. An id on both sides has two.

    Users also type a name for an id, so an error looks for it in the columns `names`.
    """
    if node is None:
        return rows_on(nodes, side)
    asked, known = as_ids(node).unique(), as_keys(pa.array(nodes.ids))
    groups = rows_by_side(nodes) if side is None else [rows_on(nodes, side)]
    found = np.column_stack([np.append(rows, -1)[match_ids(asked, known.take(rows))] for rows in groups])
    if len(lost := np.flatnonzero((found < 0).all(1))):
        unknown, known = asked[lost[0]].as_py(), known.take(np.concatenate(groups))
        where = "" if side is None else f" on the side {shown(side)}"
        matches = closest_ids(unknown, known)
        hint = (
            f"The closest: {listed(matches)}" if matches else f"Ids look like {listed(known[:3].to_pylist())}"
        )
        lacking = "vector for" if nodes.vectors.shape[1] else "node with"
        raise InputError(
            f"There is no {lacking} the id {shown(unknown)}{where}. {hint}.{_as_name(unknown, nodes, names)}"
        )
    return found[found >= 0]


def _as_name(unknown: str, nodes: Vectors, names: Sequence[NamedColumn]) -> str:
    for header, cells in names:
        if is_text(cells) and (matches := closest_ids(unknown, as_keys(cells).drop_null())):
            owner = str(nodes.ids[pc.index(cells, matches[0]).as_py()])
            return f" In {shown(header)}, {shown(matches[0])} has the id {shown(owner)}."
    return ""


def closest_ids(unknown: str, known: pa.Array) -> list[str]:
    """Arrow shortlists the ids that share most pieces with it, since difflib would take minutes on all."""
    text, lowered = _plain(unknown), pc.utf8_lower(known)
    size = 3 if len(text) > 8 else min(len(text), 2)
    starts = np.unique(np.linspace(0, len(text) - size, _MOST_PIECES).astype(int))
    scores = -np.abs(np.asarray(pc.utf8_length(lowered), np.float32) - len(text)).clip(max=20) / 8
    scores += np.asarray(pc.starts_with(lowered, text)) / np.float32(2)
    for piece in {text, *(text[start : start + size] for start in starts)}:
        scores += np.asarray(pc.match_substring(lowered, piece))
    shortlist = known.take(np.argsort(-scores, kind="stable")[:_SHORTLIST]).unique().to_pylist()
    likeness = {key: difflib.SequenceMatcher(None, text, _plain(key)).ratio() for key in shortlist}
    close = [key for key in shortlist if likeness[key] >= 0.5 or (text and text in _plain(key))]
    return sorted(close, key=lambda key: -likeness[key])[:_MATCHES]


def _plain(key: str) -> str:
    text = key.strip().lower()[:_LONGEST_COMPARED]
    return (text.lstrip("0") or "0") if text.isdigit() else text
