"""word2vec's text format, which DeepWalk, node2vec and gensim write: "COUNT WIDTH", then a node a line."""

from __future__ import annotations

import re
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.errors import CanonodeWarning, InputError
from canonode.files.unpacking import Unpacked
from canonode.tables.table import Table
from canonode.wording import shown

_START = rb"\s*(\d{1,12}) +([1-9]\d{0,5})[ \r]*\n\s*([^\n]*)"


def refuse_binary_word2vec(content: Unpacked) -> None:
    if re.match(_START, content.data) and re.search(rb"[\x00-\x08]", content.data[:4096]):
        raise InputError(
            f"{content.origin} is in word2vec's binary format. Save it as text, with binary=False."
        )


def word2vec_table(content: Unpacked) -> Table | None:
    """The ids and the vectors of decoded content, as lists of text. None if it is in another format."""
    start = re.match(_START, content.data)
    if start is None:
        return None
    origin, count, width = content.origin, int(start[1]), int(start[2])
    # Rows of an id and one number start in the same way.
    if len(start[3].split()) <= 2 and (width != 1 or content.data.strip().count(b"\n") != count):
        return None
    text = pa.array([content.take()], pa.large_binary()).cast(pa.large_string())
    lines = pc.ascii_trim_whitespace(pc.split_pattern(text, "\n").flatten())
    del text
    filled = np.flatnonzero(pc.binary_length(lines).to_numpy())[1:]
    if len(filled) != count:
        raise InputError(
            f"{origin} announces {count:,} vectors in its first line, but holds {len(filled):,}. Copy or "
            "write it again, or correct that line."
        )
    # From the right, since an id may hold spaces.
    cells = pc.ascii_split_whitespace(lines.take(filled), max_splits=width, reverse=True)
    ids = _without_counts(origin, pc.list_element(cells, 0))
    return Table(
        origin=origin,
        description="word2vec text",
        names=["id", "vector"],
        columns=[pa.chunked_array([part]) for part in (ids, pc.list_slice(cells, 1))],
        place=lambda row: f"line {filled[row] + 1}",
    )


def _without_counts(origin: str, ids: pa.Array) -> pa.Array:
    """Some tools write each node's frequency after its id. In "user 1" and "user 2" the number is needed."""
    split = pc.extract_regex(ids, r"^(?P<id>.*\S)\s+\d+$")
    if split.null_count or len(ids) < 2 or pc.count_distinct(split.field(0)).as_py() < len(ids):
        return ids
    message = (
        f"{origin}: took the whole number after each id, as in {shown(ids[0].as_py())}, for a count and left "
        "it out. If it is a dimension, correct the first line; if it is part of the id, give a CSV file."
    )
    warnings.warn(message, CanonodeWarning, stacklevel=4)
    return split.field(0)
