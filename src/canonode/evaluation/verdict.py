"""`check`: a verdict without labels, from how well the vectors find edges that the fit never saw."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from canonode.evaluation.collapse import Collapse, measure_collapse
from canonode.evaluation.grading import FEATURES, NEIGHBOURS, UNTRAINED, VECTORS, grade, is_nearly_complete
from canonode.evaluation.label_trial import judge_label
from canonode.evaluation.uses import Use
from canonode.features.featurizer import Featurizer
from canonode.graph.record import Graph
from canonode.links.hiding import HeldOut, hide_edges
from canonode.links.pair_scores import LinkScore, Ranking, Scores, common_neighbours, pair_scores
from canonode.methods.base import Embedder, EpochCallback, VectorArray, draw_seed
from canonode.methods.cca_ssg.estimator import CCASSG
from canonode.methods.introspection import fit_quietly, method_name
from canonode.methods.link_cca.estimator import LinkCCA
from canonode.methods.registry import unfitted_model
from canonode.methods.soundness import warn_if_collapsed
from canonode.parameters import check_number
from canonode.reading.graph_reader import as_graph

FORMAT_VERSION = 1
_HIDDEN = 0.1
_RANDOM_FEATURES = 256


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What `check` found.

    Attributes:
        grade: "good", "weak", "no better", "chance", "collapsed" or "undecided".
        headline: The verdict in one plain sentence.
        details: A few more sentences.
        scores: For "vectors", "features" (absent without any), "untrained encoder" and "common neighbours".
            It is empty if the graph has fewer than two edges, or no unconnected pair.
        margins: For each baseline, the difference in AUC that sampling error could explain.
        n_scored: How many of the `n_hidden` edges were scored.
        n_non_edges: How many unconnected pairs were scored.
        uses: A `Use` each for similar nodes, suggesting links and, if the graph has one, the label.
        recalls: Recall@10 of the hidden edges, under the names in `scores`.
    """

    grade: str
    headline: str
    details: tuple[str, ...]
    method: str
    scores: dict[str, LinkScore]
    margins: dict[str, float]
    collapse: Collapse
    n_hidden: int
    n_scored: int
    n_non_edges: int
    uses: tuple[Use, ...] = ()
    recalls: dict[str, float] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """The same as JSON values."""
        return {
            "format_version": FORMAT_VERSION,
            **vars(self),
            "details": list(self.details),
            "scores": {name: score._asdict() for name, score in self.scores.items()},
            "margins": dict(self.margins),
            "collapse": self.collapse._asdict(),
            "uses": [use._asdict() for use in self.uses],
            "recalls": dict(self.recalls),
        }


def check(
    graph: Graph,
    method: str | Embedder = "auto",
    *,
    hidden: float = _HIDDEN,
    random_state: int | None = 0,
    on_epoch: EpochCallback | None = None,
    **parameters: Any,
) -> Verdict:
    """Hide some edges, fit without them, and compare how well the vectors and three baselines find them.

    Args:
        method: A method's name, or an estimator, of which an unfitted copy is used.
        hidden: The share of the edges to hide.
        random_state: Picks the pairs, and seeds the method unless an estimator has a seed of its own.
        on_epoch: As in `fit`.
        parameters: The method's, as for `make_model`.
    """
    share, seed = check_number("hidden", hidden, positive=True, below=1), draw_seed(random_state)
    return _judge(as_graph(graph), _unfitted(method, seed, parameters), share, seed, on_epoch, warns=True)


def check_quietly(graph: Graph, model: Embedder, label: Use | None = None) -> Verdict:
    """`check` without the warning of a collapse, which would be taken for that of the model's own fit.

    A caller that has probed the label already passes its `label_use`, and it is not probed again.
    """
    if label is not None:
        graph = replace(graph, labels=None)
    verdict = _judge(graph, _unfitted(model, 0, {}), _HIDDEN, 0, None, warns=False)
    return verdict if label is None else replace(verdict, uses=(*verdict.uses, label))


def _judge(
    graph: Graph, model: Embedder, share: float, seed: int, on_epoch: EpochCallback | None, *, warns: bool
) -> Verdict:
    held = hide_edges(graph, share, seed)
    vectors = fit_quietly(model, held.graph, on_epoch)
    # Where nearly all nodes are linked, the gaps that hiding leaves would tell them apart.
    tested = fit_quietly(model, graph) if is_nearly_complete(held) else vectors
    if warns:
        warn_if_collapsed(tested)
    collapse, rankings = measure_collapse(tested), {}
    text_model = model.get_params(deep=False).get("text_model")
    label = judge_label(graph, vectors, Featurizer.fit(graph, "auto", text_model and str(text_model))[1])
    if len(held.non_edges):
        scores = {VECTORS: _own_scores(model, vectors, held)}
        del vectors, tested
        settings = model.get_params(deep=False)
        scores |= baseline_scores(held, seed, settings.get("text_model"), settings.get("device", "auto"))
        rankings = {name: Ranking.of(values, len(held.edges)) for name, values in scores.items()}
    return Verdict(
        **grade(held, rankings, collapse)._asdict(),
        method=method_name(model),
        scores={name: ranking.score for name, ranking in rankings.items()},
        collapse=collapse,
        n_hidden=held.n_hidden,
        n_scored=len(held.edges),
        n_non_edges=len(held.non_edges),
        uses=() if label is None else (label,),
    )


def _own_scores(model: Embedder, vectors: VectorArray, held: HeldOut) -> Scores:
    """Grade the very score that the method's users get."""
    if isinstance(model, LinkCCA):
        return np.array([vectors[one] @ vectors[other] for one, other in held.pairs], np.float64)
    return pair_scores(vectors, held.pairs, held.graph)


def baseline_scores(
    held: HeldOut, seed: int, text_model: str | None = None, device: str = "auto"
) -> dict[str, Scores]:
    """The baselines are the same for every method, and see only the visible edges."""
    graph, pairs, scores = held.graph, held.pairs, {}
    features = Featurizer.fit(graph, "auto", text_model and str(text_model))[1]
    if features is None:
        # A random projection of one column for each node. The encoder's own stand-in would be fitted.
        features = np.random.default_rng(seed).standard_normal((graph.n_nodes, _RANDOM_FEATURES), np.float32)
    else:
        scores[FEATURES] = pair_scores(features, pairs, graph)
    encoder = CCASSG(epochs=0, feature_scaling="none", device=device, random_state=seed)
    untrained = fit_quietly(encoder, replace(graph, features=features, columns=None))
    return scores | {
        UNTRAINED: pair_scores(untrained, pairs, graph),
        NEIGHBOURS: common_neighbours(graph, pairs),
    }


def _unfitted(method: str | Embedder, seed: int, parameters: dict[str, Any]) -> Embedder:
    model = unfitted_model(method, parameters)
    if model.random_state is None:
        model.random_state = seed
    return model
