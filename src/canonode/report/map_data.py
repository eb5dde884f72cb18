"""What the page's script is given: each node's text, place, nearest neighbours and colours."""

from __future__ import annotations

from base64 import b64encode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.answers.clustering import cluster_nodes
from canonode.answers.lookup import rows_by_side
from canonode.answers.nearest import NearestRows
from canonode.answers.search import Scope, search
from canonode.evaluation.label_trial import labels_of
from canonode.report.map_places import lay_out
from canonode.report.names import find_names, label_column
from canonode.report.parts import RowNumbers, degrees_of
from canonode.report.subject import Subject
from canonode.vectors.vector_files import Vectors
from canonode.wording import numerals

_NEIGHBOURS = 10
_HUBS = 5


def map_data(subject: Subject, *, has_numeric_label: bool) -> dict[str, Any]:
    graph, vectors = subject.sample, subject.vectors
    # As text, since JavaScript would round a large integer.
    ids, names = [str(node) for node in graph.ids.tolist()], find_names(graph.columns)
    degrees, labels = degrees_of(subject.source)[subject.rows], labels_of(graph)
    by_links = np.argsort(-degrees, kind="stable")
    nodes = Vectors(graph.ids, vectors, graph.sides)
    colourings = [_clusters(cluster_nodes(nodes), by_links, names)]
    if labels is not None:
        column = {"column": label_column(subject.source.sources)}
        colourings.insert(0, _colouring("Label", labels, ordered=has_numeric_label) | column)
    if graph.sides is not None:
        colourings.append(_colouring("Side", pa.array(graph.sides), ordered=False))
    colourings.append(_colouring("Links", pa.array(degrees), ordered=True))
    nearest, cosines = _nearest(nodes)
    return {
        "ids": ids,
        "names": names,
        "hubs": [(int(row), int(degrees[row])) for row in by_links[:_HUBS]],
        "isSample": subject.is_sampled,
        "places": _packed(lay_out(vectors), "<f4"),
        "nearest": _packed(nearest, "<u2"),
        "hundredths": _packed(np.round(100 * cosines.clip(-1)), "i1"),
        "colourings": colourings,
    }


def _nearest(nodes: Vectors) -> NearestRows:
    """As `similar` finds them: on each node's own side, and none for a vector of zeros."""
    asked = np.flatnonzero(nodes.vectors.any(axis=1))
    scopes = [Scope(rows, rows) for rows in rows_by_side(nodes)]
    found = search(nodes.vectors, _NEIGHBOURS, asked, scopes, exact=True)[0]
    nearest = NearestRows.none(len(nodes.ids), found.rows.shape[1])
    nearest.rows[asked], nearest.cosines[asked] = found
    return nearest


def _colouring(title: str, cells: pa.Array, *, ordered: bool) -> dict[str, Any]:
    """Numbers are listed rising, and classes from the commonest."""
    counts = pc.value_counts(cells.drop_null())
    counts = pa.table({"value": counts.field("values"), "count": counts.field("counts")})
    values = counts.sort_by([("count", "descending")] * (not ordered) + [("value", "ascending")])["value"]
    if ordered or pa.types.is_floating(values.type):
        # Classes keep the digits that tell them apart, and lose only the noise of binary fractions.
        texts = numerals(values.to_pylist(), 6 if ordered else 14)
    else:
        texts = list(map(str, values.to_pylist()))
    codes = pc.index_in(cells, values.combine_chunks()).fill_null(-1).to_numpy()
    return {"title": title, "ordered": ordered, "values": texts, "codes": _packed(codes, "<i4")}


def _clusters(groups: NDArray[np.int64], by_links: RowNumbers, names: list[str] | None) -> dict[str, Any]:
    """A cluster is known by the name of its most linked node."""
    colouring = _colouring("Cluster", pa.array(groups), ordered=False)
    if names is not None:
        hubs = by_links[np.unique(groups[by_links], return_index=True)[1]]
        colouring["hubs"] = hubs.tolist()
    return colouring


def _packed(array: NDArray[Any], dtype: str) -> str:
    return b64encode(array.astype(dtype).tobytes()).decode()
