"""The verdict at the top of the page, and the link scores behind it."""

from __future__ import annotations

from typing import NamedTuple

from canonode.errors import CanonodeError
from canonode.evaluation.link_trial import FEATURES, VECTORS
from canonode.evaluation.verdict import check_quietly
from canonode.methods.soundness import collapse_symptom
from canonode.report.charts import FEATURES_ALONE, OURS, BarPanel, bars
from canonode.report.subject import Subject
from canonode.wording import counted

_NO_VERDICT = ("unknown", "No verdict")
_GRADES = {
    "good": ("good", "✓ Good"),
    "weak": ("fair", "Weak"),
    "no better": ("fair", "No better than a baseline"),
    "chance": ("bad", "No better than chance"),
    "collapsed": ("bad", "Collapsed"),
    "undecided": _NO_VERDICT,
}


class Opinion(NamedTuple):
    """`tone` picks the colour, and `scope` says if only a part of the graph was judged."""

    tone: str
    grade: str
    headline: str
    details: tuple[str, ...]
    scope: str
    links: list[BarPanel]


def form_opinion(subject: Subject) -> Opinion:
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
        verdict = check_quietly(graph, subject.model)
    except CanonodeError as error:
        headline = "The vectors could not be judged, because a second fit without some edges failed."
        return Opinion(*_NO_VERDICT, headline, (str(error),), scope, [])
    if not verdict.collapse.is_collapsed and collapse_symptom(subject.vectors):
        headline = "The model's vectors of this graph have collapsed: they hardly tell one node from another."
        advice = "A new fit with the same settings does not collapse. Fit the model to this graph."
        return Opinion(*_GRADES["collapsed"], headline, (advice,), "", [])
    names = {VECTORS: OURS, FEATURES: FEATURES_ALONE}
    scores = {names.get(name, name.capitalize()): score for name, score in verdict.scores.items()}
    links = [
        BarPanel(
            "AUC",
            "how often a hidden edge outranks an unlinked pair; 50% is a guess",
            "Hidden links, AUC",
            bars({name: (score.auc, None) for name, score in scores.items()}, percent=True),
        ),
        BarPanel(
            "Average precision",
            "how clean the top of the ranking is",
            "Hidden links, average precision",
            bars({name: (score.average_precision, None) for name, score in scores.items()}, percent=True),
        ),
    ]
    # Scores from a handful of pairs would look like a verdict.
    is_telling = verdict.scores and verdict.grade != "undecided"
    return Opinion(
        *_GRADES[verdict.grade], verdict.headline, verdict.details, scope, links if is_telling else []
    )
