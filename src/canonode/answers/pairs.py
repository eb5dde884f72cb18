"""`similar`: for each node, its nearest others, and the table that holds such pairs."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.answers.answer_tables import answer_table
from canonode.answers.descriptions import Descriptions, Shown
from canonode.answers.given_vectors import as_vectors
from canonode.answers.lookup import rows_asked, rows_by_side, rows_on, side_names
from canonode.answers.search import Scope, search
from canonode.graph.record import Graph
from canonode.parameters import check_integer

MOST_RESULTS = 10**9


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
    k = check_integer("k", k, 1, MOST_RESULTS)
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
    return pair_table(columns, asked, "neighbour", found.rows, is_exact, cosine=found.cosines)


def pair_table(
    columns: Descriptions,
    asked: NDArray[np.int64],
    other: str,
    rows: NDArray[np.int64],
    is_exact: bool,
    **figures: NDArray[np.float32],
) -> pa.Table:
    """`rows` and `figures` have a row for each of `asked`. A -1 in `rows` is a gap."""
    places, ranks = np.nonzero(rows >= 0)
    parts = [
        *columns.at(asked[places]),
        ("rank", pa.array(ranks + 1, pa.int32())),
        *columns.at(rows[places, ranks], other),
        *((name, pa.array(values[places, ranks])) for name, values in figures.items()),
    ]
    return answer_table(parts, search="exact" if is_exact else "approximate")
