"""Evidence and a ranker together: the suggestions for some nodes, and the scores of given pairs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from canonode.links.shortlists import best_first, owners_of
from canonode.methods.recommender.evidence import Evidence
from canonode.methods.recommender.ranker import Ranker, fixed_rule
from canonode.scale.workers import in_parallel


@dataclass(frozen=True)
class Scorer:
    """Without a `ranker`, the fixed rule scores."""

    evidence: Evidence
    ranker: Ranker | None

    def suggest(self, rows: NDArray[np.int64], k: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The k best nodes for each row and their scores. Where there are fewer, the rest is -1."""
        evidence, by_content = self.evidence, self.evidence.nearest_by_content(rows)
        found, scores = np.full((len(rows), k), -1), np.zeros((len(rows), k), np.float32)

        def fill(block: slice) -> None:
            walked = evidence.walked(rows[block])
            pairs = evidence.candidates(rows[block], walked, by_content[block], k)
            values = self._scores(rows[block], walked, pairs)
            best = best_first(pairs, values, k)
            found[block], scores[block] = np.append(pairs.indices, -1)[best], np.append(values, 0)[best]

        for_each_block(fill, evidence.blocks(rows, 3 * k))
        return found, scores

    def score(self, sources: NDArray[np.int64], targets: NDArray[np.int64]) -> NDArray[np.float32]:
        n_nodes = len(self.evidence.choices.degrees)
        keys, places = np.unique(sources * n_nodes + targets, return_inverse=True)
        rows, starts = np.unique(keys // n_nodes, return_index=True)
        starts = np.append(starts, len(keys))
        pairs = sparse.csr_array((np.ones(len(keys), bool), keys % n_nodes, starts), (len(rows), n_nodes))
        scores = for_each_block(
            lambda block: self._scores(rows[block], self.evidence.walked(rows[block]), pairs[block]),
            self.evidence.blocks(rows, np.diff(starts)),
        )
        return np.concatenate([np.empty(0, np.float32), *scores])[places]

    def _scores(
        self, rows: NDArray[np.int64], walked: dict[str, sparse.csr_array], pairs: sparse.csr_array
    ) -> NDArray[np.float32]:
        evidence, one, other = self.evidence, rows[owners_of(pairs)], pairs.indices
        signals = evidence.signals(rows, walked, pairs)
        if self.ranker is None:
            return fixed_rule(signals)
        # The ranker has met no blank node. Its first edge is likelier to go where many do.
        choices = evidence.choices
        n_ends = max(choices.adjacency.nnz, 1)
        popularity = ((choices.degrees[one] + choices.popularity[other]) / n_ends).astype(np.float32)
        return np.where(evidence.is_blank(one) | evidence.is_blank(other), popularity, self.ranker(signals))


def for_each_block(work: Callable[[slice], Any], blocks: list[slice]) -> list[Any]:
    return list(in_parallel(work, blocks, torch.get_num_threads()))
