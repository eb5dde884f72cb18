"""How well the vectors and the baselines find the hidden edges."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from canonode.graph.record import Matrix
from canonode.links.hiding import HeldOut
from canonode.links.pair_scores import Closeness, Ranking, common_neighbours
from canonode.links.recall import Asked, Recall
from canonode.methods.base import Embedder, VectorArray
from canonode.methods.cca_ssg.estimator import CCASSG
from canonode.methods.introspection import device_of, fit_quietly
from canonode.methods.link_cca.estimator import LinkCCA

VECTORS, FEATURES, UNTRAINED, NEIGHBOURS = "vectors", "features", "untrained encoder", "common neighbours"
SUGGESTED, POPULARITY = "suggested links", "popularity"

_RANDOM_FEATURES = 256


class Finding(NamedTuple):
    """How one score ranks the hidden edges: above unlinked pairs, and into the nodes' top ten."""

    ranking: Ranking
    recall: Recall


class Findings(NamedTuple):
    """`own` is by the score that the method is made for, which for most is the `cosine`."""

    own: Finding
    cosine: Finding
    baselines: dict[str, Finding]
    suggested: Recall
    popularity: Recall

    @property
    def by_name(self) -> dict[str, Finding]:
        return {VECTORS: self.own, **self.baselines}

    @property
    def recalls(self) -> dict[str, float]:
        named = {name: finding.recall.mean for name, finding in self.by_name.items()}
        return named | {SUGGESTED: self.suggested.mean, POPULARITY: self.popularity.mean}


def find_hidden(
    held: HeldOut, model: Embedder, vectors: VectorArray, features: Matrix | None, seed: int
) -> Findings:
    """Grade the very scores that users get. The baselines are the same for every method."""
    graph, asked = held.graph, Asked.draw(held, seed)

    def finding(matrix: Matrix, is_dot: bool = False) -> Finding:
        closeness = Closeness(matrix, graph, is_dot=is_dot)
        return Finding(Ranking.of(closeness.of(held.pairs), len(held.edges)), asked.by_closeness(closeness))

    own = cosine = finding(vectors)
    if isinstance(model, LinkCCA):
        own = finding(vectors, is_dot=True)
    suggested = asked.by_suggest_links(vectors) if own is cosine else own.recall
    baselines = {} if features is None else {FEATURES: finding(features)}
    if features is None:
        # A random projection of one column for each node. The encoder's own stand-in would be fitted.
        features = np.random.default_rng(seed).standard_normal((graph.n_nodes, _RANDOM_FEATURES), np.float32)
    device = device_of(model)
    encoder = CCASSG(epochs=0, feature_scaling="none", device=device, random_state=seed)
    baselines[UNTRAINED] = finding(fit_quietly(encoder, replace(graph, features=features, columns=None)))
    rules, counts = asked.by_rules(), common_neighbours(graph, held.pairs)
    baselines[NEIGHBOURS] = Finding(Ranking.of(counts, len(held.edges)), rules[NEIGHBOURS])
    return Findings(own, cosine, baselines, suggested, rules[POPULARITY])
