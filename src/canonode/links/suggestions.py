"""`suggest_links`: the missing links that given vectors point to."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from canonode.answers.descriptions import Descriptions, Shown
from canonode.answers.given_vectors import as_vectors, rows_in
from canonode.answers.lookup import rows_asked, rows_by_side, rows_on, side_names, without_vectors
from canonode.answers.nearest import NearestRows, unit_rows
from canonode.answers.pairs import MOST_RESULTS, pair_table
from canonode.answers.search import Scope, search
from canonode.errors import CanonodeWarning, InputError
from canonode.graph.record import Graph
from canonode.links.choices import Choices
from canonode.links.one_relation import one_relation
from canonode.links.shared_neighbours import by_shared_neighbours, cosines_of
from canonode.links.votes import VOTERS, by_vote
from canonode.parameters import check_integer
from canonode.vectors.vector_files import Vectors
from canonode.wording import counted, listed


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
    relation: str | None = None,
) -> pa.Table:
    """Links that do not exist yet, as a table of `id`, `rank`, `suggestion`, `cosine` and `score`.

    The score is the cosine plus a bonus for shared neighbours. In a bipartite graph, suggestions come from
    the other side, and the score is a vote of the nearest nodes on the node's own side. A dislike is never
    suggested, and a directed link rules out only its own direction.

    The other arguments are those of `similar`.

    Args:
        graph: The graph whose links exist already. Vectors join it on id, and one that it lacks is a node
            without edges.
        k: The number of suggestions for each node.
        relation: As in `Recommender`.

    Examples:
        >>> cn.suggest_links(vectors, graph, k=3, node="P1001")["rank"].to_pylist()
        [1, 2, 3]
    """
    k = check_integer("k", k, 1, MOST_RESULTS)
    if graph is None:
        raise InputError("graph is None, but its edges say which links exist. Give one from read_graph.")
    given = as_vectors(vectors, graph)
    part = one_relation(graph, relation)
    if part.name is not None and given.sides is not None and part.graph.sides is not None:
        kept = np.flatnonzero(np.isin(given.sides, side_names(without_vectors(part.graph))))
        given = Vectors(given.ids[kept], given.vectors[kept], given.sides[kept])
    choices = Choices.of(graph := part.graph)
    edges, taken = _between_vectors(given, graph, choices.adjacency, choices.taken)
    columns = Descriptions.of(given, graph, nodes, show)
    asked, everyone = rows_asked(given, node, side, columns.shown), rows_on(given, None)
    if choices.is_first is None:
        nearest, is_exact = search(given.vectors, k, asked, [Scope(everyone, everyone)], exact, taken)
        units = unit_rows(given.vectors)
        rows, scores = by_shared_neighbours(units, edges, taken, asked, nearest.rows)
    else:
        has_edges = np.diff(edges.indptr) > 0
        scopes = [Scope(own, own[has_edges[own]]) for own in rows_by_side(given)]
        voters, is_exact = search(given.vectors, VOTERS, asked, scopes, exact)
        units = unit_rows(given.vectors)
        rows, scores = _across_sides(given, edges, taken, asked, voters, k)
    cosines = cosines_of(units, asked.repeat(rows.shape[1]), rows.ravel()).reshape(rows.shape)
    return pair_table(columns, asked, "suggestion", rows, is_exact, cosine=cosines, score=scores)


def _across_sides(
    given: Vectors,
    edges: sparse.csr_array,
    taken: sparse.csr_array,
    asked: NDArray[np.int64],
    voters: NearestRows,
    k: int,
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Hold the vote of each side about the other. Zero rows neither get nor are suggestions."""
    sides, has_direction = rows_by_side(given), np.asarray(given.vectors.any(axis=1))
    # Votes often tie, and the order of the vectors' rows should not settle that.
    by_id = np.asarray(pc.sort_indices(pa.array(given.ids)), np.int64)
    usable = by_id[has_direction[by_id]]
    k = min(k, max(map(len, sides)))
    rows, scores = np.full((len(asked), k), -1), np.zeros((len(asked), k), np.float32)
    for own in sides:
        places = np.flatnonzero(np.isin(asked, own) & has_direction[asked])
        others = usable[~np.isin(usable, own)]
        if len(places) and len(others):
            theirs = NearestRows(voters.rows[places], voters.cosines[places])
            rows[places], scores[places] = by_vote(edges, taken, asked[places], theirs, others, k)
    return rows, scores


def _between_vectors(given: Vectors, graph: Graph, *matrices: sparse.csr_array) -> list[sparse.csr_array]:
    """Matrices of pairs of the graph's nodes, as those of rows of the vectors."""
    rows = rows_in(given, graph)
    if np.array_equal(rows, np.arange(len(given.ids))):
        return list(matrices)
    if len(lost := np.flatnonzero(rows < 0)):
        warnings.warn(
            f"Left out {counted(len(lost), 'node')} of the graph without a vector, such as "
            f"{listed(graph.ids[lost[:3]].tolist())}.",
            CanonodeWarning,
            stacklevel=3,
        )
    found = np.flatnonzero(rows >= 0)
    moves = sparse.csr_array(
        (np.ones(len(found), np.float32), (rows[found], found)), (len(given.ids), len(rows))
    )
    return [(moves @ matrix @ moves.T).sorted_indices() for matrix in matrices]
