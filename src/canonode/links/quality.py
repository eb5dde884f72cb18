"""How many hidden links come back among the suggestions, beside two rules that need no model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.links.choices import Choices
from canonode.links.shortlists import best_first, blocks_of, largest, values_at
from canonode.links.walks import Walks

FORMAT_VERSION = 1
_VOTERS = 200


class ListScore(NamedTuple):
    """One ranking's entry in the `scores` of a `ListQuality`. Both are means over the nodes, from 0 to 1.

    Attributes:
        recall: The share of a node's links that are among its suggestions.
        ndcg: Also rewards an early place, and is 1 for the best list that is possible.

    Examples:
        >>> recall, ndcg = recommender.quality_.scores["recommender"]
        >>> recall > recommender.quality_.scores["popularity"].recall
        True
    """

    recall: float
    ndcg: float


@dataclass(frozen=True, kw_only=True)
class ListQuality:
    """How well suggestions find unseen links, from `Recommender.evaluate` or a recommender's `quality_`.

    Attributes:
        k: The number of suggestions for each node.
        n_nodes: The number of nodes that have unseen links.
        n_links: The number of those links.
        scores: A `ListScore` each for "recommender", "popularity" and "common neighbours".
        notes: Which links were left out, or could not be found.

    Examples:
        >>> quality = recommender.quality_
        >>> quality.k, list(quality.scores)
        (10, ['recommender', 'popularity', 'common neighbours'])
        >>> cn.ListQuality.from_dict(quality.to_dict()) == quality
        True
    """

    k: int
    n_nodes: int
    n_links: int
    scores: dict[str, ListScore]
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The same as JSON values."""
        scores = {name: score._asdict() for name, score in self.scores.items()}
        return {"format_version": FORMAT_VERSION, **vars(self), "scores": scores, "notes": list(self.notes)}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> ListQuality:
        """Build one from JSON values.

        Args:
            values: What `to_dict` gave.
        """
        scores = {name: ListScore(**score) for name, score in values["scores"].items()}
        counts = {name: values[name] for name in ("k", "n_nodes", "n_links")}
        return cls(**counts, scores=scores, notes=tuple(values["notes"]))


def measure_lists(
    choices: Choices,
    truth: sparse.csr_array,
    k: int,
    suggest: Callable[[NDArray[np.int64], int], NDArray[np.int64]],
) -> ListQuality:
    """`truth` has a row of links for each node. Columns past the last node cannot be found."""
    asked = np.flatnonzero(np.diff(truth.indptr))
    width = min(k, len(choices.degrees))
    lists = {"recommender": suggest(asked, width), **baseline_lists(choices, asked, width)}
    scores = {name: list_score(found, truth[asked], k) for name, found in lists.items()}
    among_known = truth[:, : truth.shape[0]]
    n_twice = 0 if choices.is_directed else among_known.multiply(among_known.T).nnz // 2
    return ListQuality(k=k, n_nodes=len(asked), n_links=int(truth.nnz - n_twice), scores=scores)


def hits_in(lists: NDArray[np.int64], truth: sparse.csr_array) -> NDArray[np.bool_]:
    """Which places of each row's list hold one of its links. A -1 is a gap."""
    owners = np.arange(len(lists)).repeat(lists.shape[1])
    return np.asarray(truth.sorted_indices()[owners, lists.ravel()].reshape(lists.shape) * (lists >= 0) > 0)


def list_score(lists: NDArray[np.int64], truth: sparse.csr_array, k: int) -> ListScore:
    hits, counts = hits_in(lists, truth), np.diff(truth.indptr)
    gains = 1 / np.log2(2 + np.arange(max(lists.shape[1], min(k, counts.max()))))
    ideal = np.cumsum(gains)[np.minimum(counts, k) - 1]
    return ListScore(
        float(np.mean(hits.sum(1) / counts)), float(np.mean(hits @ gains[: hits.shape[1]] / ideal))
    )


def baseline_lists(choices: Choices, asked: NDArray[np.int64], k: int) -> dict[str, NDArray[np.int64]]:
    """Two sides share no neighbours, so there the nodes that share most with a node count for their own."""
    walks, popularity = Walks(choices.adjacency.astype(bool).astype(np.float32)), choices.popularity
    lists = {name: np.full((len(asked), k), -1) for name in ("popularity", "common neighbours")}
    for block in blocks_of(walks.costs[asked] + k + _VOTERS * walks.degrees.mean()):
        rows = asked[block]
        counts = walks.onward(walks.adjacency[rows], 0)
        if choices.is_first is not None:
            counts = walks.onward(largest(counts, _VOTERS), 0)
        # Popularity breaks the ties, and fills a short list.
        counts.data = counts.data + popularity[counts.indices] / (1 + popularity.max())
        popular = choices.allowed(rows, choices.popular(rows, k))
        shared = choices.allowed(rows, popular + choices.best(rows, counts, k))
        for name, pairs, scores in (
            ("popularity", popular, popularity[popular.indices]),
            ("common neighbours", shared, values_at(counts, shared) + popularity[shared.indices] * 1e-12),
        ):
            lists[name][block] = np.append(pairs.indices, -1)[best_first(pairs, scores, k)]
    return lists
