"""What a graph's other relations say of the nodes of one, in the form of node columns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from canonode.graph.listed import ListedEdges
from canonode.graph.record import Graph, with_listed_edges
from canonode.links.one_relation import OneRelation, among
from canonode.reading.joined_columns import column_field
from canonode.tables.table import unique_names

_HEADER = "other relations"
_MOST_KEYS = 4


def described_nodes(whole: Graph, part: OneRelation) -> Graph:
    """The graph to take features from. It lists none of the relation's own edges, which will be hidden."""
    graph = with_listed_edges(part.graph, None)
    if part.edges is None or part.is_own is None or part.is_own.all():
        return graph
    others = part.edges.take(np.flatnonzero(~part.is_own))
    if len(inside := among(others, part.rows, whole.n_nodes)):
        graph = with_listed_edges(graph, inside)
    if not (shared := _shared_neighbours(others, part, whole.n_nodes)).nnz:
        return graph
    tags = pa.LargeListArray.from_arrays(shared.indptr, pa.array(shared.indices).cast(pa.string()))
    name = unique_names([*(graph.columns.column_names if graph.columns else ()), _HEADER])[-1]
    field = column_field(name, tags.type, None, "tags")
    if graph.columns is None:
        return replace(graph, columns=pa.table([tags], schema=pa.schema([field])))
    return replace(graph, columns=graph.columns.append_column(field, tags))


def _shared_neighbours(others: ListedEdges, part: OneRelation, n_nodes: int) -> sparse.csr_array:
    """Each node's neighbours, and what those of other kinds point to: a track's album, and its artist."""
    links = others.take(np.flatnonzero(others.is_link))
    arcs = sparse.csr_array((np.ones(len(links), bool), (links.sources, links.targets)), (n_nodes,) * 2)
    is_outside = np.ones(n_nodes, bool)
    is_outside[part.rows] = False
    near = (arcs + arcs.T)[part.rows]
    # A row has few foreign keys. Following more edges than that would multiply the entries.
    onward = arcs.multiply(is_outside).tocsr()
    onward = onward.multiply((is_outside & (onward.sum(1) <= _MOST_KEYS))[:, None]).tocsr()
    reached = near + near @ onward
    shared = sparse.csr_array(reached.multiply(reached.sum(0) > 1))
    shared.eliminate_zeros()
    return shared.sorted_indices()
