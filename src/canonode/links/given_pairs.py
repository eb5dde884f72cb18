"""Pairs that a user gives by id, as rows of a graph: those to score, and those to test on."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.answers.lookup import as_ids, rows_asked, rows_by_side, rows_on, side_names
from canonode.errors import InputError
from canonode.graph.record import Graph
from canonode.reading.graph_reader import read_graph
from canonode.tables.ids import as_keys, match_ids
from canonode.tables.options import option
from canonode.vectors.vector_files import Vectors
from canonode.wording import counted, listed


def rows_of_pairs(nodes: Vectors, sources: Any, targets: Any) -> list[NDArray[np.int64]]:
    """In a bipartite graph, the sources are on the first side."""
    ends = [as_ids(given).dictionary_encode() for given in (sources, targets)]
    if len(ends[0]) != len(ends[1]):
        raise InputError(
            f"There are {counted(len(ends[0]), 'source')} but {counted(len(ends[1]), 'target')}. Give two "
            "sequences of ids, with one of each for a pair."
        )
    sides: list[str | None] = [*side_names(nodes), None, None]
    return [
        rows_asked(nodes, ids.dictionary, side)[ids.indices.to_numpy()]
        for ids, side in zip(ends, sides, strict=False)
    ]


def links_to_find(
    nodes: Vectors, known: sparse.csr_array, test: Any, side: str | None
) -> tuple[sparse.csr_array, tuple[str, ...]]:
    """The test links of each node that gets suggestions, and notes. Unknown nodes get further columns."""
    if not isinstance(test, Graph):
        test = read_graph(test, bipartite=nodes.sides is not None)
    rows, n_nodes = _rows_in(nodes, test), len(nodes.ids)
    sides = side_names(nodes)
    is_asking = np.zeros(n_nodes + test.n_nodes, bool)
    is_asking[rows_on(nodes, sides[0] if sides and side is None else side)] = True
    columns = np.where(rows < 0, n_nodes + np.arange(test.n_nodes), rows)
    links = test.adjacency.tocoo()
    one, other = columns[links.row], columns[links.col]
    is_new, is_known = np.maximum(one, other) >= n_nodes, np.zeros(len(one), bool)
    if not is_new.all():
        is_known[~is_new] = known[one[~is_new], other[~is_new]] > 0
    notes = []
    if is_known.any():
        notes.append(f"Left out {counted(int(is_known.sum()) // 2, 'test link')} that the graph has already.")
    if is_new.any():
        notes.append(
            f"The graph lacks an end of {counted(int(is_new.sum()) // 2, 'test link')}, such as "
            f"{listed(test.ids[rows < 0][:3].tolist())}. Such a node gets no suggestions, and a link to it "
            "counts as missed."
        )
    if not (kept := is_asking[one] & ~is_known).any():
        raise InputError(
            " ".join(["No test link is left to find.", *notes, "Give new links between the graph's nodes."])
        )
    entries = np.ones(np.count_nonzero(kept), bool), (one[kept], other[kept])
    return sparse.csr_array(entries, (n_nodes, len(is_asking))), tuple(notes)


def _rows_in(nodes: Vectors, test: Graph) -> NDArray[np.int64]:
    """The row of each test node, or -1. Sides go by their names if either agrees, else by their order."""
    others = Vectors(test.ids, nodes.vectors, test.sides)
    own, its = side_names(nodes), side_names(others)
    if bool(own) != bool(its):
        raise InputError(
            f"The test links have the sides {listed(its) or 'none'}, but the graph has "
            f"{listed(own) or 'none'}. Read both with {option('bipartite', True)}, or neither."
        )
    groups = rows_by_side(others)[
        :: -1 if len(own) == 2 and (its[:1] == own[1:] or its[1:] == own[:1]) else 1
    ]
    keys, known, found = as_keys(pa.array(test.ids)), as_keys(pa.array(nodes.ids)), np.full(test.n_nodes, -1)
    for theirs, ours in zip(groups, rows_by_side(nodes), strict=False):
        found[theirs] = np.append(ours, -1)[match_ids(keys.take(theirs), known.take(ours))]
    return found
