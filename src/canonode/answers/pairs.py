"""`similar`: for each node, its nearest others, and the table that holds such pairs."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.answers.answer_tables import answer_table
from canonode.answers.descriptions import Descriptions, Shown
from canonode.answers.given_vectors import as_queries, as_vectors
from canonode.answers.lookup import rows_asked, rows_by_side, rows_on, side_names
from canonode.answers.search import Scope, search
from canonode.errors import InputError
from canonode.graph.record import Graph
from canonode.parameters import check_integer
from canonode.tables.options import option
from canonode.wording import shown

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
    vector: Any = None,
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
        vector: In place of `node`, a vector to ask about, a matrix of them, or a file of vectors. In place of
            `id` the table then has `query`: the row's number from 0, or its id in the file.

    Examples:
        >>> nearest = cn.similar(vectors, "P1001", k=3, graph=graph, show="title")
        >>> nearest.num_rows, nearest.column_names
        (3, ['id', 'title', 'rank', 'neighbour', 'neighbour_title', 'cosine'])
    """
    k = check_integer("k", k, 1, MOST_RESULTS)
    given = as_vectors(vectors, graph)
    columns = Descriptions.of(given, graph, nodes, show)
    if vector is None:
        matrix, askers, asked = given.vectors, None, rows_asked(given, node, side, columns.shown)
        scopes = [Scope(rows, rows) for rows in rows_by_side(given)]
    elif node is not None:
        raise InputError(
            f"Both the id {shown(node)} and {option('vector')} are given. Ask about one of them."
        )
    else:
        queries = as_queries(vector, given.vectors.shape[1])
        matrix = np.concatenate([given.vectors, queries.vectors])
        askers, asked = pa.array(queries.ids), np.arange(len(given.ids), len(matrix))
        scopes = [Scope(asked, rows_on(given, side))]
    if among is not None:
        is_all = among == "both" and among not in side_names(given)
        scopes = [Scope(np.arange(len(matrix)), rows_on(given, None if is_all else among, "among"))]
    found, is_exact = search(matrix, k, asked, scopes, exact)
    return pair_table(columns, asked, "neighbour", found.rows, is_exact, askers, cosine=found.cosines)


def pair_table(
    columns: Descriptions,
    asked: NDArray[np.int64],
    other: str,
    rows: NDArray[np.int64],
    is_exact: bool,
    queries: pa.Array | None = None,
    **figures: NDArray[np.float32],
) -> pa.Table:
    """`rows` and `figures` have a row for each of `asked`. A -1 in `rows` is a gap.

    `queries` name the asked rows, if those are not nodes.
    """
    places, ranks = np.nonzero(rows >= 0)
    parts = [
        *(columns.at(asked[places]) if queries is None else [("query", queries.take(places))]),
        ("rank", pa.array(ranks + 1, pa.int32())),
        *columns.at(rows[places, ranks], other),
        *((name, pa.array(values[places, ranks])) for name, values in figures.items()),
    ]
    return answer_table(parts, search="exact" if is_exact else "approximate")
