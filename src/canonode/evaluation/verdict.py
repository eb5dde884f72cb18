"""`check`: what the vectors are good for, from edges that the fit never saw and from the label, if any."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from canonode.display import Passage, notebook_html, plain_text
from canonode.evaluation.collapse import Collapse, measure_collapse
from canonode.evaluation.grading import FEWEST_PAIRS, grade, is_too_small
from canonode.evaluation.label_trial import judge_label
from canonode.evaluation.link_trial import find_hidden
from canonode.evaluation.uses import Use, for_a_relation, link_uses
from canonode.features.featurizer import Featurizer
from canonode.graph.edges import without_pairs
from canonode.graph.record import Graph, graph_of, listed_edges, with_listed_edges
from canonode.kernels.hardware import auto_meaning
from canonode.links.hiding import HeldOut, hide_edges
from canonode.links.one_relation import OneRelation, one_relation
from canonode.links.pair_scores import LinkScore
from canonode.methods.base import Embedder, EpochCallback, draw_seed
from canonode.methods.introspection import device_of, fit_quietly, method_name
from canonode.methods.registry import unfitted_model
from canonode.methods.soundness import warn_if_collapsed
from canonode.parameters import check_number
from canonode.reading.graph_reader import as_graph
from canonode.wording import shown

FORMAT_VERSION = 1
_HIDDEN = 0.1


@dataclass(frozen=True, kw_only=True, repr=False)
class Verdict:
    """What `check` found.

    Attributes:
        grade: "good", "weak", "no better", "chance", "collapsed" or "undecided".
        headline: The verdict in one plain sentence.
        details: A few more sentences.
        method: The name of the method that was judged.
        scores: For "vectors", "features" (absent without any), "untrained encoder" and "common neighbours".
            It is empty if no hidden edge could be scored.
        margins: For each baseline, the difference in AUC that sampling error could explain.
        collapse: The test for vectors that hardly differ.
        n_hidden: How many edges were hidden.
        n_scored: How many of them were scored.
        n_non_edges: How many unconnected pairs were scored.
        uses: A `Use` each for similar nodes, suggesting links and, if the graph has one, the label.
        recalls: Recall@10 of the hidden edges, under the names in `scores`, and for "suggested links"
            and "popularity".
        relation: The relation whose edges were hidden, in a graph that has relations.

    Examples:
        >>> list(verdict.to_dict()["scores"])
        ['vectors', 'features', 'untrained encoder', 'common neighbours']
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
    relation: str | None = None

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

    def __repr__(self) -> str:
        return f"Verdict({self.grade}: {self.headline!r})"

    def __str__(self) -> str:
        return plain_text(self._passages())

    def _repr_html_(self) -> str:
        return notebook_html(self._passages())

    def _passages(self) -> list[Passage]:
        uses = (f"{use.name.capitalize()}: {use.rating}. {use.reason} {use.next_step}" for use in self.uses)
        return [self.headline, score_rows(self), " ".join(self.details), *uses]


def score_rows(verdict: Verdict) -> list[tuple[str, ...]]:
    """No rows for a handful of pairs, whose scores would look like a verdict."""
    if verdict.n_scored < FEWEST_PAIRS:
        return []
    rows = [
        (name, *(f"{value:.3f}" for value in (auc, verdict.recalls.get(name, np.nan), precision)))
        for name, (auc, precision) in verdict.scores.items()
    ]
    return [("", "AUC", "recall@10", "average precision"), *rows]


def check(
    graph: Graph,
    method: str | Embedder = "auto",
    *,
    hidden: float = _HIDDEN,
    relation: str | None = None,
    random_state: int | None = 0,
    on_epoch: EpochCallback | None = None,
    **parameters: Any,
) -> Verdict:
    """Hide some edges, fit without them, and compare how well the vectors and three baselines find them.

    If the graph has a label, a linear probe judges that use too.

    Args:
        graph: The graph to judge the method on.
        method: A method's name, or an estimator, of which an unfitted copy is used.
        hidden: The share of the edges to hide.
        relation: In a graph with several kinds of edge, the kind to hide. None takes the largest that is
            many-to-many.
        random_state: Picks the pairs, and seeds the method unless an estimator has a seed of its own.
        on_epoch: As in `Embedder.fit`.
        **parameters: The method's, as for `make_model`.

    Examples:
        >>> [use.name for use in cn.evaluation.check(graph, n_components=16).uses]
        ['similar nodes', 'suggesting links', 'predicting the label']
    """
    share, seed = check_number("hidden", hidden, positive=True, below=1), draw_seed(random_state)
    model = _unfitted(method, seed, parameters)
    return _judge(as_graph(graph), model, relation, share, seed, on_epoch, warns=True)


def check_quietly(graph: Graph, model: Embedder, label: Use | None = None) -> Verdict:
    """`check` without the warning of a collapse, which would be taken for that of the model's own fit.

    A caller that has probed the label already passes its `label_use`, and it is not probed again.
    """
    if label is not None:
        graph = replace(graph, labels=None)
    verdict = _judge(graph, _unfitted(model, 0, {}), None, _HIDDEN, 0, None, warns=False)
    return verdict if label is None else replace(verdict, uses=(*verdict.uses, label))


def _judge(
    graph: Graph,
    model: Embedder,
    relation: str | None,
    share: float,
    seed: int,
    on_epoch: EpochCallback | None,
    *,
    warns: bool,
) -> Verdict:
    part = one_relation(graph, relation, or_largest=True)
    held, visible = _hide(graph, part, share, seed)
    vectors = fit_quietly(model, visible, on_epoch)
    # Where nearly all nodes are linked, the gaps that hiding leaves would tell them apart.
    tested = fit_quietly(model, graph) if held.is_nearly_complete else vectors
    if warns and not is_too_small(held):
        warn_if_collapsed(tested)
    collapse, text_model = measure_collapse(tested), model.get_params(deep=False).get("text_model")
    del tested
    with auto_meaning(device_of(model)):
        features, found = Featurizer.fit(visible, "auto", text_model and str(text_model))[1], None
    if len(held.edges) and part.name is None:
        found = find_hidden(held, model, vectors, features, seed)
    elif len(held.edges):
        found = find_hidden(
            held, model, vectors[part.rows], None if features is None else features[part.rows], seed
        )
    grading, label = grade(held, found, collapse), judge_label(graph, vectors, features)
    uses = link_uses(grading.grade, held, found)
    if part.is_own is not None and not part.is_own.all():
        scope = part.notes or (f"The links are those of the relation {shown(part.name)}.",)
        headline = grading.headline.replace("hidden links", f"hidden links of {shown(part.name)}")
        headline = headline.replace("The graph is", f"The relation {shown(part.name)} is")
        grading = grading._replace(headline=headline, details=(*scope, *grading.details))
        uses = tuple(map(for_a_relation, uses))
    return Verdict(
        **grading._asdict(),
        method=method_name(model),
        scores={} if found is None else {name: its.ranking.score for name, its in found.by_name.items()},
        collapse=collapse,
        n_hidden=held.n_hidden,
        n_scored=len(held.edges),
        n_non_edges=len(held.non_edges),
        uses=(*uses, *([] if label is None else [label])),
        recalls={} if found is None else found.recalls,
        relation=part.name,
    )


def _hide(graph: Graph, part: OneRelation, share: float, seed: int) -> tuple[HeldOut, Graph]:
    """The pairs of the relation's undirected view to score, and the whole graph that may be fitted on."""
    own = with_listed_edges(part.graph, None)
    if part.name is not None and own.sides is not None and own.sides[0] == own.sides[-1]:
        own = replace(own, sides=None)
    held = hide_edges(own, share, seed)
    if part.name is None:
        return held, held.graph if listed_edges(graph) is None else graph_of(graph, held.graph.adjacency)
    # A pair is hidden in every relation, since a second edge between its ends would give it away.
    hidden = np.stack(sparse.triu(own.adjacency - held.graph.adjacency).nonzero(), 1)
    return held, graph_of(graph, without_pairs(graph.adjacency, part.rows[hidden]))


def _unfitted(method: str | Embedder, seed: int, parameters: dict[str, Any]) -> Embedder:
    model = unfitted_model(method, parameters)
    if model.random_state is None:
        model.random_state = seed
    return model
