"""The verdict at the top of the page, and the link scores behind it."""

from __future__ import annotations

from typing import NamedTuple

from canonode.errors import CanonodeError
from canonode.evaluation.link_trial import FEATURES, SUGGESTED, VECTORS
from canonode.evaluation.uses import Use
from canonode.evaluation.verdict import Verdict, check_quietly
from canonode.methods.soundness import collapse_symptom
from canonode.report.charts import FEATURES_ALONE, OURS, BarPanel, bars
from canonode.report.subject import Subject
from canonode.wording import counted, joined_phrases

_RATINGS = ("good", "usable", "poor")


class Opinion(NamedTuple):
    """`scope` says if only a part of the graph was judged."""

    headline: str
    details: tuple[str, ...]
    scope: str = ""
    uses: tuple[Use, ...] = ()
    links: tuple[BarPanel, ...] = ()

    @property
    def summary(self) -> str:
        """The ratings in one sentence, or "" if hidden links gave no measure."""
        clauses = [
            f"{rating} for {joined_phrases(names)}"
            for rating in _RATINGS
            if (names := [use.name for use in self.uses if use.rating == rating])
        ]
        return f"The vectors are {joined_phrases(clauses, ', and ')}." if clauses and self.links else ""


def form_opinion(subject: Subject, label: Use | None) -> Opinion:
    graph, whole, scope = subject.judged(), subject.source, ""
    if graph.n_nodes < whole.n_nodes:
        scope = (
            f"The graph is large, so this verdict is from a fit to a well-connected part of it: "
            f"{graph.n_nodes:,} of the {counted(whole.n_nodes, 'node')}, with "
            f"{2 * graph.n_edges / graph.n_nodes:,.1f} links a node where the whole has "
            f"{2 * whole.n_edges / whole.n_nodes:,.1f}. The whole may score differently: canonode check "
            "judges it."
        )
    try:
        verdict = check_quietly(graph, subject.model, label)
    except CanonodeError as error:
        headline = "The vectors could not be judged, because a second fit without some edges failed."
        return Opinion(headline, (str(error),), scope, () if label is None else (label,))
    if not verdict.collapse.is_collapsed and collapse_symptom(subject.vectors):
        headline = "The model's vectors of this graph have collapsed: they hardly tell one node from another."
        advice = "A new fit with the same settings does not collapse. Fit the model to this graph."
        return Opinion(headline, (advice,))
    # Scores from a handful of pairs, or of vectors that hardly differ, would look like a verdict.
    links = () if verdict.grade in ("undecided", "collapsed") else _link_panels(verdict)
    return Opinion(verdict.headline, verdict.details, scope, verdict.uses, links)


def _link_panels(verdict: Verdict) -> tuple[BarPanel, ...]:
    names = {VECTORS: OURS, FEATURES: FEATURES_ALONE, SUGGESTED: "Their suggestions"}

    def panel(title: str, scale: str, scores: dict[str, float]) -> BarPanel:
        named = {names.get(name, name.capitalize()): (score, None) for name, score in scores.items()}
        return BarPanel(title, scale, bars(named, percent=True))

    return (
        panel(
            "AUC",
            "how often a hidden link outranks an unlinked pair; 50% is a guess",
            {name: score.auc for name, score in verdict.scores.items()},
        ),
        panel("Recall@10", "the share of a node's hidden links in its top ten", verdict.recalls),
        panel(
            "Average precision",
            "how clean the top of the ranking is",
            {name: score.average_precision for name, score in verdict.scores.items()},
        ),
    )
