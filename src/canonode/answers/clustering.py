"""`clusters`: the group of each node."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.answers.answer_tables import answer_table
from canonode.answers.descriptions import Descriptions, Shown
from canonode.answers.given_vectors import as_vectors
from canonode.answers.grouping import by_falling_size, cluster_rows, group_sums
from canonode.answers.lookup import rows_by_side, rows_on
from canonode.answers.nearest import row_blocks, unit_rows
from canonode.graph.record import Graph
from canonode.parameters import check_integer
from canonode.vectors.vector_files import Vectors


def clusters(
    vectors: Any,
    k: int | None = None,
    *,
    graph: Graph | None = None,
    side: str | None = None,
    random_state: int = 0,
    nodes: Any = None,
    show: Shown = (),
) -> pa.Table:
    """Groups by k-means, as a table of `id`, `cluster` (0 is the largest) and `cosine` to its centre.

    The other arguments are those of `similar`.

    Args:
        k: The number of clusters. None chooses it from the vectors. Three or more kinds of node are grouped
            one by one, each into up to `k` clusters.
        side: The only side of a bipartite graph, or the only kind of node, to group.
        random_state: The seed.

    Examples:
        >>> groups = cn.clusters(vectors, 6, graph=graph)
        >>> groups.num_rows, sorted(set(groups["cluster"].to_pylist()))
        (480, [0, 1, 2, 3, 4, 5])
    """
    seed = check_integer("The seed", random_state, 0, 2**32 - 1)
    given = as_vectors(vectors, graph)
    rows = rows_on(given, side)
    count = None if k is None else check_integer("k", k, 1, len(rows))
    columns = Descriptions.of(given, graph, nodes, show)
    matrix = given.vectors if side is None else given.vectors[rows]
    groups = cluster_nodes(given, count, seed) if side is None else cluster_rows(matrix, count, seed)
    cosines = _cosines_to_centres(matrix, groups)
    return answer_table([*columns.at(rows), ("cluster", pa.array(groups)), ("cosine", pa.array(cosines))])


def cluster_nodes(nodes: Vectors, count: int | None = None, seed: int = 0) -> NDArray[np.int64]:
    """As `cluster_rows`, but within each of many kinds, whose clusters would mostly be the kinds again."""
    if len(kinds := rows_by_side(nodes)) <= 2:
        return cluster_rows(nodes.vectors, count, seed)
    groups = np.full(len(nodes.ids), -1)
    for rows in kinds:
        groups[rows] = (
            groups.max() + 1 + cluster_rows(nodes.vectors[rows], count and min(count, len(rows)), seed)
        )
    return by_falling_size(groups)


def _cosines_to_centres(matrix: NDArray[np.float32], groups: NDArray[np.int64]) -> NDArray[np.float32]:
    blocks, sums = list(row_blocks(*matrix.shape)), np.zeros((groups.max() + 1, matrix.shape[1]))
    for block in blocks:
        sums += group_sums(unit_rows(matrix[block]), groups[block], len(sums))
    centres = unit_rows(sums)
    cosines = [np.einsum("ij,ij->i", unit_rows(matrix[block]), centres[groups[block]]) for block in blocks]
    return np.asarray(np.concatenate(cosines).clip(-1, 1))
