"""Pairs that a user gives by id, as rows of a graph: those to score, and those to test on."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.answers.lookup import as_ids, rows_asked, rows_by_side, rows_on, side_names, without_vectors
from canonode.errors import InputError
from canonode.graph.record import Graph
from canonode.links.choices import Choices
from canonode.links.one_relation import one_relation, relation_of
from canonode.tables.ids import as_keys, match_ids
from canonode.tables.options import option
from canonode.vectors.vector_files import Vectors
from canonode.wording import counted, listed


def rows_of_pairs(graph: Graph, sources: Any, targets: Any) -> list[NDArray[np.int64]]:
    """In a bipartite graph, the sources are on the first side."""
    ends = [as_ids(given).dictionary_encode() for given in (sources, targets)]
    if len(ends[0]) != len(ends[1]):
        raise InputError(
            f"There are {counted(len(ends[0]), 'source')} but {counted(len(ends[1]), 'target')}. Give two "
            "sequences of ids, with one of each for a pair."
        )
    nodes = without_vectors(graph)
    sides: list[str | None] = [*side_names(nodes), None, None]
    return [
        rows_asked(nodes, ids.dictionary, side)[ids.indices.to_numpy()]
        for ids, side in zip(ends, sides, strict=False)
    ]


def links_to_find(graph: Graph, test: Graph, side: str | None) -> tuple[sparse.csr_array, tuple[str, ...]]:
    """The test links of each node that gets suggestions, and notes. Unknown nodes get further columns."""
    nodes, n_nodes, choices = without_vectors(graph), graph.n_nodes, Choices.of(graph)
    if relation_of(test) is not None or len(side_names(without_vectors(test))) > 2:
        test = one_relation(test, relation_of(graph)).graph
    rows, sides = _rows_in(nodes, test), side_names(nodes)
    is_asking = np.zeros(n_nodes + test.n_nodes, bool)
    is_asking[rows_on(nodes, sides[0] if sides and side is None else side)] = True
    columns = np.where(rows < 0, n_nodes + np.arange(test.n_nodes), rows)
    links = (Choices.of(test).links if choices.is_directed else test.adjacency).tocoo()
    n_entries = 1 if choices.is_directed else 2
    one, other = columns[links.row], columns[links.col]
    is_new, is_known = np.maximum(one, other) >= n_nodes, np.zeros(len(one), bool)
    if not is_new.all():
        is_known[~is_new] = choices.taken[one[~is_new], other[~is_new]] > 0
    notes = []
    if is_known.any():
        how = "" if choices.dislikes is None else ", as a link or a dislike"
        n_known = int(is_known.sum()) // n_entries
        notes.append(f"Left out {counted(n_known, 'test link')} that the graph has already{how}.")
    if is_new.any():
        notes.append(
            f"The graph lacks an end of {counted(int(is_new.sum()) // n_entries, 'test link')}, such as "
            f"{listed(test.ids[rows < 0][:3].tolist())}. Such a node gets no suggestions, and a link to it "
            "counts as missed."
        )
    if not (kept := is_asking[one] & ~is_known).any():
        remedy = f"Give new links between the graph's nodes, such as {listed(graph.ids[:3].tolist())}"
        order = f", under the headers {listed(sides)} or in that order" if len(sides) == 2 else ""
        raise InputError(" ".join(["No test link is left to find.", *notes, f"{remedy}{order}."]))
    entries = np.ones(np.count_nonzero(kept), bool), (one[kept], other[kept])
    return sparse.csr_array(entries, (n_nodes, len(is_asking))), tuple(notes)


def _rows_in(nodes: Vectors, test: Graph) -> NDArray[np.int64]:
    """The row of each test node, or -1. Sides go by their names if either agrees, else by their order."""
    others = without_vectors(test)
    own, its = side_names(nodes), side_names(others)
    if (len(own) > 1) != (len(its) > 1):
        raise InputError(
            f"The test links have the sides {listed(its) or 'none'}, but the graph has "
            f"{listed(own) or 'none'}. Read both with {option('bipartite', True)}, or neither."
        )
    groups = rows_by_side(others)
    if len(own) == 2 and (its[:1] == own[1:] or its[1:] == own[:1]):
        groups.reverse()
    keys, known, found = as_keys(pa.array(test.ids)), as_keys(pa.array(nodes.ids)), np.full(test.n_nodes, -1)
    for theirs, ours in zip(groups, rows_by_side(nodes), strict=False):
        found[theirs] = np.append(ours, -1)[match_ids(keys.take(theirs), known.take(ours))]
    return found
