"""Which links to hold out, from a test or from a ranker's lessons: the latest, if they have times."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.listed import ListedEdges
from canonode.graph.record import Graph, graph_of, listed_edges
from canonode.links.choices import is_directed
from canonode.links.hiding import HIDDEN_SHARE, count_to_hide, first_side_first, split_edges
from canonode.links.one_relation import one_relation, with_edges
from canonode.links.pair_scores import Pairs, first_side
from canonode.parameters import check_integer, check_number
from canonode.reading.graph_reader import as_graph
from canonode.wording import counted


class _DistinctLinks(NamedTuple):
    """The links of some listed edges, each once.

    Attributes:
        times: When each was first made, with -inf for unknown. None if no link is later than another.
        of_rows: The link between the ends of each listed edge, or -1.
    """

    pairs: Pairs
    times: NDArray[np.float64] | None
    of_rows: NDArray[np.int64]

    @classmethod
    def of(cls, graph: Graph, edges: ListedEdges) -> _DistinctLinks:
        ends, is_link = np.stack([edges.sources, edges.targets], 1, dtype=np.int64), edges.is_link
        ends = ends if is_directed(graph) else np.sort(ends, 1)
        keys, of_rows = np.unique(ends[:, 0] * graph.n_nodes + ends[:, 1], return_inverse=True)
        given = np.zeros(len(edges)) if edges.times is None else edges.times
        times = np.full(len(keys), np.inf)
        np.minimum.at(times, of_rows[is_link], np.where(np.isnan(given), -np.inf, given)[is_link])
        is_linked = times < np.inf
        pairs, times = np.stack(np.divmod(keys[is_linked], graph.n_nodes), 1), times[is_linked]
        numbers = np.where(is_linked, is_linked.cumsum() - 1, -1)
        return cls(pairs, times if (times != times[:1]).any() else None, numbers[of_rows])


def hold_out(
    graph: Graph, share: float = 0.1, random_state: int | None = 0, *, relation: str | None = None
) -> tuple[Graph, Graph]:
    """Split the links into a graph to fit on and one to test on. Both have all the nodes.

    If the edges have times, the test gets the latest links, and the first graph keeps no edge of any kind
    from that time on. Otherwise they are drawn at random. A dislike is never a test link.

    Args:
        graph: The graph to split.
        share: The share of the links that go to the test. Links of one time stay together.
        random_state: The seed. None draws a new one.
        relation: The relation whose links are split, as in `Recommender`. The first graph keeps the others.

    Examples:
        >>> train, test = cn.hold_out(graph, share=0.2)
        >>> train.n_edges + test.n_edges == graph.n_edges
        True
    """
    graph, share = as_graph(graph), check_number("share", share, positive=True, below=1)
    rng = np.random.default_rng(random_state and check_integer("random_state", random_state, 0, 2**32 - 1))
    part = one_relation(graph, relation)
    if (own := listed_edges(part.graph)) is None:
        _require_two(graph.n_edges)
        train = split_edges(graph, share, rng)[0]
        return train, graph_of(graph, graph.adjacency - train.adjacency)
    links, edges = _DistinctLinks.of(part.graph, own), own if part.edges is None else part.edges
    _require_two(len(links.pairs))
    count, is_gone = count_to_hide(len(links.pairs), share), np.zeros(len(edges), bool)
    if links.times is None or edges.times is None:
        is_hidden = rng.permutation(len(links.pairs)) < count
    else:
        cut = _cut(links.times, count)
        is_hidden, is_gone = links.times >= cut, edges.times >= cut
    own_rows = np.arange(len(edges)) if part.is_own is None else np.flatnonzero(part.is_own)
    is_tested = np.append(is_hidden, False)[links.of_rows]
    is_gone[own_rows[is_tested]] = True
    kept, tested = np.flatnonzero(~is_gone), own_rows[is_tested & own.is_link]
    return with_edges(graph, edges.take(kept)), with_edges(graph, edges.take(tested))


def history_of(graph: Graph, seed: int) -> Pairs | None:
    """The links by how late each is among its own source's, or None without times.

    The latest of the whole graph can be those of a few busy newcomers, which teach a ranker little.
    A return never comes before the link that it answers, and comes with it unless it took long.
    """
    if (edges := listed_edges(graph)) is None or (links := _DistinctLinks.of(graph, edges)).times is None:
        return None
    rng, pairs = np.random.default_rng(seed), links.pairs
    if not is_directed(graph):
        pairs = first_side_first(rng.permuted(pairs, axis=1), first_side(graph))
    order = np.lexsort((rng.random(len(pairs)), links.times, pairs[:, 0]))
    pairs, times = pairs[order], links.times[order]
    sources = pairs[:, 0]
    n_earlier = np.arange(len(pairs)) - np.searchsorted(sources, sources)
    lateness = (n_earlier + rng.random(len(pairs))) / np.bincount(sources)[sources]
    first, back = _mutual(pairs, times, graph.n_nodes)
    # A user finds a link still unreturned only by asking during the wait, so a quick return goes with it.
    clock = np.searchsorted(np.sort(times), times) / len(times)
    is_quick = clock[back] - clock[first] < HIDDEN_SHARE * rng.random(len(back))
    lateness[back] = np.where(is_quick, lateness[first], np.maximum(lateness[first], lateness[back]))
    return pairs[np.lexsort((times, lateness))]


def _mutual(pairs: Pairs, times: NDArray[np.float64], n_nodes: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The places of the links that were returned, and of their returns."""
    keys = pairs.min(1) * n_nodes + pairs.max(1)
    order = np.lexsort((times, keys))
    places = np.flatnonzero(np.diff(keys[order]) == 0)
    return order[places], order[places + 1]


def _require_two(n_links: int) -> None:
    if n_links < 2:
        raise InputError(f"The graph has {counted(n_links, 'edge')}. Holding some out takes at least 2.")


def _cut(times: NDArray[Any], count: int) -> float:
    """The time from which on there are most nearly `count` links, but not all."""
    distinct, n_earlier = np.unique(np.sort(times), return_index=True)
    return float(distinct[1 + np.abs(len(times) - n_earlier[1:] - count).argmin()])
