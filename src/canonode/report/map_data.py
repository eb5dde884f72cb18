"""What the page's script is given: each node's text, place, nearest neighbours and colours."""

from __future__ import annotations

from base64 import b64encode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from canonode.answers.grouping import cluster_rows
from canonode.answers.nearest import nearest_rows
from canonode.report.label_scores import labels_of
from canonode.report.map_places import lay_out
from canonode.report.names import find_names
from canonode.report.parts import RowNumbers, degrees_of
from canonode.report.subject import Subject

_NEIGHBOURS = 10
_HUBS = 5


def map_data(subject: Subject, *, has_numeric_label: bool) -> dict[str, Any]:
    graph, vectors = subject.sample, subject.vectors
    # As text, since JavaScript would round a large integer.
    ids, names = [str(node) for node in graph.ids.tolist()], find_names(graph.columns)
    degrees, labels = degrees_of(subject.source)[subject.rows], labels_of(graph)
    by_links = np.argsort(-degrees, kind="stable")
    colourings = [_clusters(cluster_rows(vectors), by_links, names)]
    if labels is not None:
        colourings.insert(0, _colouring("Label", labels, ordered=has_numeric_label))
    if graph.sides is not None:
        colourings.append(_colouring("Side", pa.array(graph.sides), ordered=False))
    colourings.append(_colouring("Links", pa.array(degrees), ordered=True))
    nearest, cosines = nearest_rows(vectors, _NEIGHBOURS)
    return {
        "ids": ids,
        "names": names,
        "hubs": [(int(row), int(degrees[row])) for row in by_links[:_HUBS]],
        "isSample": subject.is_sampled,
        "places": _packed(lay_out(vectors), "<f4"),
        "nearest": _packed(nearest, "<u2"),
        "hundredths": _packed(np.round(100 * cosines), "i1"),
        "colourings": colourings,
    }


def _colouring(title: str, cells: pa.Array, *, ordered: bool) -> dict[str, Any]:
    """Numbers are listed rising, and classes from the commonest."""
    counts = pc.value_counts(cells.drop_null())
    counts = pa.table({"value": counts.field("values"), "count": counts.field("counts")})
    values = counts.sort_by([("count", "descending")] * (not ordered) + [("value", "ascending")])["value"]
    texts = [f"{value:,}" if ordered else str(value) for value in values.to_pylist()]
    codes = pc.index_in(cells, values.combine_chunks()).fill_null(-1).to_numpy()
    return {"title": title, "ordered": ordered, "values": texts, "codes": _packed(codes, "<i4")}


def _clusters(groups: NDArray[np.int64], by_links: RowNumbers, names: list[str] | None) -> dict[str, Any]:
    """A cluster is known by the name of its most linked node."""
    colouring = _colouring("Cluster", pa.array(groups + 1), ordered=False)
    if names is not None:
        hubs = by_links[np.unique(groups[by_links], return_index=True)[1]]
        colouring["remarks"] = [names[hub] and f"around {names[hub]}" for hub in hubs]
    return colouring


def _packed(array: NDArray[Any], dtype: str) -> str:
    return b64encode(array.astype(dtype).tobytes()).decode()
