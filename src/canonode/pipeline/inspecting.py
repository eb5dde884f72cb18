"""`inspect_graph`: what reading understood, and what fitting would make of each column."""

from collections import Counter

import numpy as np
from scipy.sparse.csgraph import connected_components

from canonode.features import describe_columns
from canonode.graph.record import Graph, listed_edges
from canonode.reading.graph_reader import as_graph
from canonode.wording import counted, joined_phrases, listed, shown

_EXAMPLES = 3
_SHOWN_CLASSES = 10


def inspect_graph(graph: Graph) -> dict[str, list[tuple[str, ...]]]:
    """What `canonode inspect` shows: rows of text under "Inputs", "Graph", "Columns" and "Notes".

    Args:
        graph: The graph to describe.

    Examples:
        >>> cn.inspect_graph(graph)["Graph"][0]
        ('nodes', '480')
    """
    graph = as_graph(graph)
    return {
        "Inputs": [(source,) for source in graph.sources],
        "Graph": _structure(graph),
        "Columns": [*describe_columns(graph)] or [("none, so the vectors come from the edges alone",)],
        "Notes": [(note,) for note in graph.notes or ["nothing was dropped or merged"]],
    }


def _structure(graph: Graph) -> list[tuple[str, ...]]:
    degrees = np.diff(graph.adjacency.indptr)
    sizes = np.bincount(connected_components(graph.adjacency, directed=False)[1])
    isolated = np.flatnonzero(degrees == 0)
    examples = f", such as {listed(graph.ids[isolated[:_EXAMPLES]].tolist())}" if len(isolated) else ""
    largest = f"the largest has {counted(int(sizes.max()), 'node')} ({sizes.max() / graph.n_nodes:.1%})"
    edges = listed_edges(graph)
    how = "treated as undirected" if edges is None else f"as linked pairs, from {len(edges):,} listed"
    return [
        ("nodes", f"{graph.n_nodes:,}{_sides(graph)}"),
        ("edges", f"{graph.n_edges:,}, {how}"),
        ("weights", _weights(graph)),
        *([] if edges is None else edges.described()),
        (
            "degrees",
            f"{degrees.min():,} to {degrees.max():,}, median {np.median(degrees):,g}, "
            f"mean {degrees.mean():,.1f}",
        ),
        ("components", f"{len(sizes):,}; {largest}" if len(sizes) > 1 else "1"),
        ("isolated nodes", f"{len(isolated):,}{examples}"),
        ("labels", _labels(graph)),
    ]


def _sides(graph: Graph) -> str:
    if graph.sides is None:
        return ""
    counts = Counter(graph.sides.tolist())
    return ": " + joined_phrases([f"{count:,} on the side {shown(side)}" for side, count in counts.items()])


def _weights(graph: Graph) -> str:
    weights = graph.adjacency.data
    if np.all(weights == 1):
        return "none"
    return f"{weights.min():,g} to {weights.max():,g}, median {np.median(weights.astype(np.float64)):,g}"


def _labels(graph: Graph) -> str:
    if graph.labels is None or graph.classes is None or graph.labels.max() < 0:
        return "none"
    counts = np.bincount(graph.labels[graph.labels >= 0])
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    names = graph.classes.tolist()
    classes = ", ".join(f"{shown(names[i])} ({counts[i]:,})" for i in commonest[:_SHOWN_CLASSES])
    more = f" and {len(commonest) - _SHOWN_CLASSES:,} more" if len(commonest) > _SHOWN_CLASSES else ""
    return f"{counted(len(commonest), 'value')} on {counted(int(counts.sum()), 'node')}: {classes}{more}"
