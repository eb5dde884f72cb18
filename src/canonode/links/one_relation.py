"""One relation of a graph that has several, as a graph of its own kinds of node."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import InputError
from canonode.graph.listed import ListedEdges
from canonode.graph.node_columns import take_rows
from canonode.graph.record import Graph, graph_of, listed_edges, with_listed_edges
from canonode.links.pair_scores import first_side
from canonode.wording import counted, shown

_OPTION = "--for-relation (relation= in Python)"
_MOST_LISTED = 20


class OneRelation(NamedTuple):
    """A graph without relations is its own only one, and has neither a `name` nor `edges`.

    Attributes:
        graph: The relation's edges among all the nodes of its kinds, of which the sources' comes first.
        rows: Where those nodes are in the whole graph.
        edges: Those of the whole graph, of which `is_own` marks the relation's.
        notes: Why it was chosen, if there was a choice and none was named.
    """

    graph: Graph
    rows: NDArray[np.int64]
    name: str | None = None
    edges: ListedEdges | None = None
    is_own: NDArray[np.bool_] | None = None
    notes: tuple[str, ...] = ()


def one_relation(graph: Graph, name: str | None = None, *, or_largest: bool = False) -> OneRelation:
    """The named relation, or else the only one that is many-to-many, or if allowed the largest such."""
    if (edges := _edges_by_relation(graph)) is None or edges.relations is None:
        if name is not None:
            raise InputError(
                f"The graph has only one kind of edge, so no relation {shown(name)}. Drop {_OPTION}, or name "
                "the column of the edges' kinds with --relation when reading it."
            )
        return OneRelation(graph, np.arange(graph.n_nodes))
    number, notes = _chosen(edges, graph.n_nodes, name, or_largest)
    is_own, name, rows = edges.relations == number, edges.relation_names[number], np.arange(graph.n_nodes)
    own = replace(edges.take(np.flatnonzero(is_own)), columns=None, relation_names=(name,))
    own = replace(own, relations=np.zeros(len(own), np.int32))
    if graph.sides is not None:
        kinds = dict.fromkeys(graph.sides[[own.sources[0], own.targets[0]]])
        rows = np.concatenate([np.flatnonzero(graph.sides == kind) for kind in kinds])
    own = among(own, rows, graph.n_nodes)
    part = Graph(
        ids=graph.ids[rows],
        sides=None if graph.sides is None else graph.sides[rows],
        adjacency=own.adjacency(len(rows))[0],
        features=None if graph.features is None else graph.features[rows],
        columns=None if graph.columns is None else _filled(take_rows(graph.columns, rows)),
    )
    return OneRelation(with_listed_edges(part, own), rows, name, edges, is_own, notes)


def relation_of(graph: Graph) -> str | None:
    """The name of the relation that `one_relation` made this graph of."""
    edges = listed_edges(graph)
    return edges.relation_names[0] if edges is not None and edges.relation_names else None


def among(edges: ListedEdges, rows: NDArray[np.int64], n_nodes: int) -> ListedEdges:
    """The edges between some of the nodes, with their ends as positions in `rows`."""
    places = np.full(n_nodes, -1)
    places[rows] = np.arange(len(rows))
    # In blocks, since the edges of a store need not fit in memory.
    kept, start = [np.empty(0, np.int64)], 0
    for block in edges.blocks():
        kept.append(start + np.flatnonzero((places[block.sources] >= 0) & (places[block.targets] >= 0)))
        start += len(block)
    return edges.take(np.concatenate(kept)).renumbered(places)


def with_edges(graph: Graph, edges: ListedEdges) -> Graph:
    """The same nodes with just these edges."""
    return graph_of(with_listed_edges(graph, edges), edges.adjacency(graph.n_nodes)[0])


def _edges_by_relation(graph: Graph) -> ListedEdges | None:
    """Where the edges name no relation, each pair of kinds of node is one."""
    edges = listed_edges(graph)
    if edges is not None and edges.relations is not None:
        return edges
    if graph.sides is None or first_side(graph) is not None:
        return None
    upper = sparse.triu(graph.adjacency, format="coo")
    kinds, codes = np.unique(graph.sides, return_inverse=True)
    ends = np.where(codes[upper.row] <= codes[upper.col], upper.coords, upper.coords[::-1])
    pairs, relations = np.unique(codes[ends[0]] * len(kinds) + codes[ends[1]], return_inverse=True)
    names = tuple("-".join(kinds[list(divmod(pair, len(kinds)))]) for pair in pairs)
    return ListedEdges(
        ends[0], ends[1], upper.data, relations=relations.astype(np.int32), relation_names=names
    )


def _chosen(
    edges: ListedEdges, n_nodes: int, name: str | None, or_largest: bool
) -> tuple[int, tuple[str, ...]]:
    names, relations = edges.relation_names, np.asarray(edges.relations, np.int64)
    counts = np.bincount(relations, minlength=len(names))
    present = [int(number) for number in np.argsort(-counts, kind="stable") if counts[number]]
    choice = ", ".join(f"{shown(names[at])} ({counted(counts[at], 'edge')})" for at in present[:_MOST_LISTED])
    choice += f" and {len(present) - _MOST_LISTED:,} more" * (len(present) > _MOST_LISTED)
    if not present:
        raise InputError("None of the graph's relations has an edge. Give a graph with edges.")
    if name is not None:
        fitting = [at for at in present if names[at] == str(name)]
        fitting += [at for at in present if names[at].casefold() == str(name).casefold()]
        if not fitting:
            raise InputError(f"No edge is of the relation {shown(name)}. Give {_OPTION} one of {choice}.")
        return fitting[0], ()
    if len(present) == 1:
        return present[0], ()
    # Where each node has one edge at most, as by a foreign key, none is missing.
    n_sources, n_targets = (
        np.bincount(np.unique(relations * n_nodes + end) // n_nodes, minlength=len(names))
        for end in (edges.sources, edges.targets)
    )
    many = [at for at in present if max(n_sources[at], n_targets[at]) < counts[at]]
    if len(many) != 1 and not or_largest:
        raise InputError(
            f"Links are suggested for one relation, but this graph has {len(present):,}: {choice}. Name one "
            f"with {_OPTION}."
        )
    number = (many or present)[0]
    reason = f"the {'only' if len(many) == 1 else 'largest'} {'many-to-many ' * bool(many)}one"
    return number, (f"The links are those of the relation {shown(names[number])}, {reason}.",)


def _filled(columns: pa.Table) -> pa.Table | None:
    """Without the columns of other kinds of node."""
    kept = [at for at, cells in enumerate(columns.columns) if cells.null_count < len(cells)]
    return columns.select(kept) if kept else None
