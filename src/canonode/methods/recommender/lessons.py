"""Learning to rank from the graph's own edges: hide some, and see what foretold them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from canonode.links.choices import Choices
from canonode.links.hiding import HIDDEN_SHARE, sample_edges
from canonode.links.pair_scores import Pairs
from canonode.links.quality import ListQuality, measure_lists
from canonode.links.shortlists import marks, owners_of, values_at
from canonode.methods.link_cca.spectrum import Spectrum
from canonode.methods.recommender.content import Content
from canonode.methods.recommender.evidence import Evidence
from canonode.methods.recommender.ranker import PairSample, Ranker
from canonode.methods.recommender.scoring import Scorer, for_each_block
from canonode.scale.space import RowMatrix

FEWEST_EDGES = 250
GRADED_K = 10
# A small graph has too few edges in one share, so it hides several, one after another.
_WANTED_EDGES, _MOST_FOLDS = 8000, 4
_MOST_ASKED, _MOST_GRADED = 10_000, 3000
_SECOND_SIDE_SHARE = 0.2
_KEPT_NON_EDGES = 0.2
_RANDOM_PAIRS = 8
# These lose all their edges, so that the ranker learns what the columns of a new node are worth.
_NEWCOMER_SHARE = 0.02


class Lesson(NamedTuple):
    """`spectrum` is that of the edges that stayed visible. `quality` is None if no edge could be hidden."""

    ranker: Ranker | None
    quality: ListQuality | None
    spectrum: Spectrum | None


def learn(
    graph: Choices, content: Content | None, history: Pairs | None, seed: int, without: tuple[str, ...] = ()
) -> Lesson:
    """Fit a ranker, and grade it on hidden edges that were no example. `without` names signals to drop.

    If the links have times, `history` has them in such an order that the last are the ones to hide.
    """
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    if not (count := int(HIDDEN_SHARE * graph.n_links)):
        return Lesson(None, None, None)
    learns, n_nodes = graph.n_links >= FEWEST_EDGES, len(graph.degrees)
    n_folds = min(math.ceil(_WANTED_EDGES / count), _MOST_FOLDS) if learns else 1
    askers = np.flatnonzero(graph.groups[0][0] & (graph.degrees > 0))
    is_graded = np.zeros(n_nodes, bool)
    is_graded[rng.permutation(askers)[: min(len(askers) // 2, _MOST_GRADED) if learns else None]] = True
    examples: list[PairSample] = []
    was_newcomer = np.zeros(n_nodes, bool)
    for number, (known, hidden) in enumerate(_turns(graph, history, n_folds, count, rng)):
        fold = _Fold.hide(known, hidden, content, _NEWCOMER_SHARE * learns, rng, generator)
        was_newcomer |= fold.is_newcomer
        if learns:
            # Only the last fold is graded. In the others its edges were no examples, but for newcomers'.
            is_used = (graph.degrees > 0) & ~(is_graded & (number == n_folds - 1))
            examples += fold.examples(is_used, max(_MOST_ASKED // n_folds, _MOST_GRADED), rng)
    ranker = None
    if any(part.edge_weights.any() for part in examples):
        names = [name for name in examples[0].signals if not any(word in name for word in without)]
        ranker = Ranker.fit(examples, names, generator)
    directions = fold.evidence.directions
    spectrum = Spectrum(RowMatrix(directions.__getitem__), fold.evidence.values)
    return Lesson(ranker, fold.grade(ranker, is_graded & ~was_newcomer, ~was_newcomer), spectrum)


def _turns(
    graph: Choices, history: Pairs | None, n_folds: int, count: int, rng: np.random.Generator
) -> Iterator[tuple[Choices, Pairs]]:
    """For each fold, the links that exist in it and those of them to hide."""
    links = graph.links
    if history is not None:
        for end in range(len(history) - (n_folds - 1) * count, len(history) + 1, count):
            yield graph.with_links(graph.links_without(history[end:])), history[end - count : end]
        return
    if graph.is_directed:
        drawn = rng.choice(np.stack([owners_of(links), links.indices], 1), n_folds * count, replace=False)
    else:
        drawn = sample_edges(links.indptr, links.indices, n_folds * count, rng)
    yield from ((graph, hidden) for hidden in np.split(drawn, n_folds))


@dataclass(frozen=True)
class _Fold:
    """`hidden` has the weights of all the edges that the `evidence` lacks."""

    evidence: Evidence
    hidden: sparse.csr_array
    is_newcomer: NDArray[np.bool_]

    @classmethod
    def hide(
        cls,
        graph: Choices,
        pairs: Pairs,
        content: Content | None,
        newcomers: float,
        rng: np.random.Generator,
        generator: torch.Generator,
    ) -> _Fold:
        visible = graph.links_without(pairs)
        is_newcomer = np.zeros(len(graph.degrees), bool)
        if content is not None:
            is_newcomer = content.is_given & (rng.random(len(is_newcomer)) < newcomers)
            visible.data[is_newcomer[owners_of(visible)] | is_newcomer[visible.indices]] = 0
            visible.eliminate_zeros()
        evidence = Evidence.gather(graph.with_links(visible), content, generator)
        return cls(evidence, graph.links - visible, is_newcomer)

    def examples(self, is_used: NDArray[np.bool_], most: int, rng: np.random.Generator) -> list[PairSample]:
        """Some nodes' hidden edges, a sample of their other candidates, and a few pairs drawn at random.

        Without the last, the ranker would not know what to make of a pair that is no candidate.
        """
        evidence, choices, n_nodes = self.evidence, self.evidence.choices, len(is_used)
        is_used = is_used & ~evidence.is_blank(np.arange(n_nodes))
        rows, drawn, n_others = [], [], np.ones(n_nodes)
        for (is_member, others), share in zip(choices.groups, (1, _SECOND_SIDE_SHARE), strict=False):
            members = np.flatnonzero(is_member & is_used)
            rows.append(rng.permutation(members)[: int(share * min(most, len(members)))])
            drawn.append(rng.choice(others, (len(rows[-1]), _RANDOM_PAIRS)))
            n_others[is_member] = len(others)
        asked, at_random = np.concatenate(rows), np.concatenate(drawn)
        by_content, seed = evidence.nearest_by_content(asked), int(rng.integers(2**31))

        def examples_of(block: slice) -> PairSample:
            own, hidden = asked[block], self.hidden[asked[block]]
            walked = evidence.walked(own)
            candidates = evidence.candidates(own, walked, by_content[block], GRADED_K)
            kept = candidates.copy()
            kept.data = np.random.default_rng([seed, block.start]).random(kept.nnz) < _KEPT_NON_EDGES
            pairs = choices.allowed(
                own, kept + (marks(at_random[block], n_nodes) > candidates) + hidden.astype(bool)
            )
            pairs.data = is_used[pairs.indices]
            pairs.eliminate_zeros()
            one, other = own[owners_of(pairs)], pairs.indices
            odds = np.where(
                values_at(candidates, pairs),
                1 / _KEPT_NON_EDGES,
                np.maximum(n_others[one] / _RANDOM_PAIRS, 1),
            )
            odds /= np.where(self.is_newcomer[one] | self.is_newcomer[other], HIDDEN_SHARE, 1)
            return PairSample(
                evidence.signals(own, walked, pairs), values_at(hidden, pairs), np.log(odds, dtype=np.float32)
            )

        return for_each_block(examples_of, evidence.blocks(asked, np.diff(self.hidden.indptr)[asked]))

    def grade(
        self, ranker: Ranker | None, is_source: NDArray[np.bool_], is_target: NDArray[np.bool_]
    ) -> ListQuality | None:
        truth, scorer = self.hidden.astype(bool), Scorer(self.evidence, ranker)
        truth.data = is_source[owners_of(truth)] & is_target[truth.indices]
        truth.eliminate_zeros()
        if not truth.nnz:
            return None
        return measure_lists(
            self.evidence.choices, truth, GRADED_K, lambda rows, k: scorer.suggest(rows, k)[0]
        )
