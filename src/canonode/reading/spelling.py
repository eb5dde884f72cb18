"""Ids in one input that are, or may be, one node spelled twice."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.tables.cells import is_text
from canonode.tables.ids import INTEGER, as_integers, as_keys, has_zero_fractions, without_zero_fractions
from canonode.tables.numbers import is_missing
from canonode.wording import counted, listed, shown


def same_ids(ids: pa.Array) -> NDArray[Any] | None:
    """For each distinct id, the position of its plainest spelling; None if every id has only one.

    `12.0` is 12 only where all ids are whole numbers. An accent is the same whether or not it is composed.
    """
    if not is_text(ids):
        return None
    if has_zero_fractions(ids) and as_integers(as_keys(without_zero_fractions(ids))) is not None:
        keys = without_zero_fractions(ids)
    elif not pc.all(pc.string_is_ascii(ids)).as_py():
        keys = pc.utf8_normalize(ids, "NFD")
    else:
        return None
    if pc.count_distinct(keys).as_py() == len(ids):
        return None
    spellings = pa.table({"length": pc.utf8_length(ids), "id": ids})
    plainest_first = pc.sort_indices(spellings, [("length", "ascending"), ("id", "ascending")])
    return np.asarray(plainest_first.take(pc.index_in(keys, keys.take(plainest_first))), dtype=np.int64)


def suspect_ids(ids: pa.Array) -> list[str]:
    """Notes on ids that stay different nodes, but look like slips."""
    if not is_text(ids):
        return []
    ids = ids.unique()
    is_integer = pc.match_substring_regex(ids, INTEGER)
    if is_integer.true_count == len(ids):
        return []
    notes = []
    if len(rounded := ids.filter(pc.match_substring_regex(ids, r"^-?\d([.,]\d+[eE]\+?|[eE]\+)\d+$"))):
        notes.append(
            f"kept {listed(rounded[:3].to_pylist())} as text, but an exponent in an id may have merged "
            "several nodes or split one. Export the ids again as text; in R, set options(scipen=99)"
        )
    elif is_integer.true_count >= 0.9 * len(ids):
        odd = ids.filter(pc.invert(is_integer))
        notes.append(f"the ids are whole numbers but for {listed(odd[:5].to_pylist())}, kept as text")
    elif (gaps := ids.filter(is_missing(ids))).to_pylist():
        notes.append(f"kept {listed(gaps.to_pylist())} as an id, not a gap")
    marked = ids.filter(pc.or_(pc.starts_with(ids, "#"), pc.starts_with(ids, "%")))
    if 0 < len(marked) < len(ids) / 4:
        notes.append(
            f"kept {listed(marked[:3].to_pylist())} as an id; a comment needs a space after its mark"
        )
    return [*notes, twins] if (twins := near_twins(ids, "id")) else notes


def near_twins(ids: pa.Array, noun: str) -> str | None:
    """A note, if some of these distinct names hardly differ."""
    keys = ids
    if not pc.all(pc.string_is_ascii(ids)).as_py():
        keys = pc.replace_substring(pc.utf8_normalize(ids, "NFKD"), "’", "'")
    keys = pc.utf8_lower(pc.utf8_rtrim(pc.utf8_trim_whitespace(keys), "."))
    firsts = np.arange(len(ids)) if keys.equals(ids) else pc.index_in(keys, keys).to_numpy()
    if not len(twins := np.flatnonzero(firsts != np.arange(len(ids)))):
        return None
    return (
        f"kept apart {counted(len(twins), noun)} that only case, spaces or punctuation tell from "
        f"another, such as {shown(ids[twins[0]].as_py())} and {shown(ids[firsts[twins[0]]].as_py())}"
    )
