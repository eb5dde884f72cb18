"""`similar` and `suggest_links`: for each node, its nearest others."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.answers.answer_tables import answer_table
from canonode.answers.descriptions import Descriptions, Shown
from canonode.answers.given_vectors import as_vectors, rows_in
from canonode.answers.lookup import rows_asked, rows_by_side, rows_on, side_names
from canonode.answers.search import Scope, search
from canonode.answers.shared_neighbours import with_shared_neighbours
from canonode.errors import CanonodeWarning, InputError
from canonode.graph.record import Graph
from canonode.parameters import check_integer
from canonode.vectors.vector_files import Vectors
from canonode.wording import counted, listed

_MOST_RESULTS = 10**9


def similar(
    vectors: Any,
    node: Any = None,
    k: int = 10,
    *,
    graph: Graph | None = None,
    side: str | None = None,
    among: str | None = None,
    exact: bool | None = None,
    nodes: Any = None,
    show: Shown = (),
) -> pa.Table:
    """The nearest nodes by cosine, as a table of `id`, `rank`, `neighbour` and `cosine`.

    Args:
        vectors: A file or data frame of vectors, what `read_vectors` gives, or a matrix with its `graph`.
        node: An id or several. None asks about every node.
        k: The number of neighbours for each.
        graph: The graph whose `ids` name the rows of a matrix.
        side: In a bipartite graph, the side of the nodes asked about. None is both.
        among: In a bipartite graph, the side of the results, or "both". None is each node's own.
        exact: False uses an approximate index. None does so for large searches, with a warning.
        nodes: A node table or several, with the columns to show. None takes them from `graph`.
        show: A column or several to put beside each id.
    """
    k = check_integer("k", k, 1, _MOST_RESULTS)
    given = as_vectors(vectors, graph)
    columns = Descriptions.of(given, graph, nodes, show)
    asked, everyone = rows_asked(given, node, side, columns.shown), rows_on(given, None)
    if among is None:
        scopes = [Scope(rows, rows) for rows in rows_by_side(given)]
    elif among == "both" and among not in side_names(given):
        scopes = [Scope(everyone, everyone)]
    else:
        scopes = [Scope(everyone, rows_on(given, among, "among"))]
    found, is_exact = search(given.vectors, k, asked, scopes, exact)
    return _pair_table(columns, asked, "neighbour", found.rows, is_exact, cosine=found.cosines)


def suggest_links(
    vectors: Any,
    graph: Graph,
    k: int = 10,
    *,
    node: Any = None,
    side: str | None = None,
    exact: bool | None = None,
    nodes: Any = None,
    show: Shown = (),
) -> pa.Table:
    """Links that do not exist yet, as a table of `id`, `rank`, `suggestion`, `cosine` and `score`.

    The score is the cosine plus a bonus for shared neighbours. In a bipartite graph, suggestions come from
    the other side. Vectors join the graph on id, and one that the graph lacks is a node without edges. The
    arguments are those of `similar`.
    """
    k = check_integer("k", k, 1, _MOST_RESULTS)
    if graph is None:
        raise InputError("graph is None, but its edges say which links exist. Give one from read_graph.")
    given = as_vectors(vectors, graph)
    banned = _existing_links(given, graph)
    columns = Descriptions.of(given, graph, nodes, show)
    asked, everyone = rows_asked(given, node, side, columns.shown), rows_on(given, None)
    sides = [rows_on(given, name) for name in side_names(given)]
    scopes = [Scope(rows, np.setdiff1d(everyone, rows, assume_unique=True)) for rows in sides]
    found, is_exact = search(given.vectors, k, asked, scopes or [Scope(everyone, everyone)], exact, banned)
    # Nodes on different sides share no neighbours.
    found, scores = (
        (found, found.cosines) if sides else with_shared_neighbours(given.vectors, banned, asked, found)
    )
    return _pair_table(columns, asked, "suggestion", found.rows, is_exact, cosine=found.cosines, score=scores)


def _existing_links(given: Vectors, graph: Graph) -> sparse.csr_array:
    """The graph's edges between rows of the vectors."""
    rows = rows_in(given, graph)
    if np.array_equal(rows, np.arange(len(given.ids))):
        return graph.adjacency
    if len(lost := np.flatnonzero(rows < 0)):
        warnings.warn(
            f"Left out {counted(len(lost), 'node')} of the graph without a vector, such as "
            f"{listed(graph.ids[lost[:3]].tolist())}.",
            CanonodeWarning,
            stacklevel=3,
        )
    edges = graph.adjacency.tocoo()
    ends = np.stack([rows[edges.row], rows[edges.col]])
    sources, targets = ends[:, ends.min(0) >= 0]
    return sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), shape=(len(given.ids),) * 2)


def _pair_table(
    columns: Descriptions,
    asked: NDArray[np.int64],
    other: str,
    rows: NDArray[np.int64],
    is_exact: bool,
    **figures: NDArray[np.float32],
) -> pa.Table:
    places, ranks = np.nonzero(rows >= 0)
    parts = [
        *columns.at(asked[places]),
        ("rank", pa.array(ranks + 1, pa.int32())),
        *columns.at(rows[places, ranks], other),
        *((name, pa.array(values[places, ranks])) for name, values in figures.items()),
    ]
    return answer_table(parts, search="exact" if is_exact else "approximate")
