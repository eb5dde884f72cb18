"""From link scores to a grade, and sentences for someone who does not know what an AUC is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from canonode.evaluation.collapse import Collapse
from canonode.links.hiding import HeldOut
from canonode.links.pair_scores import Ranking
from canonode.wording import counted

VECTORS, FEATURES, UNTRAINED, NEIGHBOURS = "vectors", "features", "untrained encoder", "common neighbours"

_PHRASES = {
    FEATURES: "the node features alone",
    UNTRAINED: "an untrained encoder",
    NEIGHBOURS: "counting common neighbours",
}
_STANDARD_ERRORS = 2
# Below this many pairs of either kind, the standard errors are themselves mostly noise.
_FEWEST_PAIRS = 20
_GOOD_AUC = 0.7
_UNDECIDED = "The vectors cannot be judged this way, because {}."


class Grading(NamedTuple):
    grade: str
    headline: str
    details: tuple[str, ...]
    margins: dict[str, float]


def grade(held: HeldOut, rankings: dict[str, Ranking], collapse: Collapse) -> Grading:
    margins = {
        name: _STANDARD_ERRORS * rankings[VECTORS].standard_error(ranking)
        for name, ranking in rankings.items()
        if name != VECTORS
    }
    details = [*_what_was_measured(held, rankings), _spread_sentence(collapse)]
    if collapse.is_collapsed:
        word, headline = "collapsed", "The vectors have collapsed: they hardly tell one node from another."
        details.append(
            "Check that the features or the edges differ between nodes, and that no column drowns the others."
        )
    elif min(len(held.edges), len(held.non_edges)) < _FEWEST_PAIRS:
        is_dense = is_nearly_complete(held)
        reason = "nearly all nodes are connected" if is_dense else "there are too few edges to hide"
        word, headline = "undecided", _UNDECIDED.format(reason)
        details.append(
            f"A verdict takes at least {_FEWEST_PAIRS} hidden edges and {_FEWEST_PAIRS} unconnected pairs."
        )
    else:
        word, headline, advice = _compared(rankings, margins)
        details += advice
        if held.graph.sides is None and _looks_bipartite(rankings[NEIGHBOURS]):
            details.append(
                "Connected nodes have fewer common neighbours than others do. If the edges join two kinds "
                "of node, such as users and items, read them with --bipartite."
            )
    return Grading(word, headline, tuple(details), margins)


def is_nearly_complete(held: HeldOut) -> bool:
    return len(held.non_edges) < len(held.edges)


def _compared(rankings: dict[str, Ranking], margins: dict[str, float]) -> tuple[str, str, list[str]]:
    ours = rankings[VECTORS]
    ahead: list[str] = []
    level: list[str] = []
    behind: list[str] = []
    for name, margin in margins.items():
        theirs = rankings[name].score
        lead = ours.score.auc - theirs.auc
        if lead > margin and ours.score.average_precision >= theirs.average_precision:
            ahead.append(_PHRASES[name])
        else:
            (behind if lead < -margin else level).append(_PHRASES[name])
    error = _STANDARD_ERRORS * ours.standard_error()
    if ours.score.auc - error <= 0.5:
        if ours.score.auc + error >= _GOOD_AUC:
            advice = [f"Their score is uncertain by {100 * error:.0f} points either way."]
            return (
                "undecided",
                _UNDECIDED.format("there are too few pairs to tell them from guessing"),
                advice,
            )
        advice = ["Linked nodes do not get similar vectors here. Do not use these to suggest links."]
        return "chance", "The vectors are no better than guessing at finding hidden links.", advice
    if len(ahead) == len(margins):
        if ours.score.auc >= _GOOD_AUC:
            return "good", "The vectors work: they find hidden links better than every simple baseline.", []
        return "weak", "The vectors beat every simple baseline, but find hidden links only weakly.", []
    advice = [f"They do beat {_joined(ahead, 'and')}."] if ahead else []
    if level:
        advice.append(f"The difference from {_joined(level, 'and')} is too small or too mixed to call.")
    advice.append("This judges only links. With labels, canonode evaluate shows what else the vectors hold.")
    relation = f"worse than {_joined(behind, 'and')}" if behind else f"no better than {_joined(level, 'or')}"
    return "no better", f"The vectors are {relation} at finding hidden links.", advice


def _what_was_measured(held: HeldOut, rankings: dict[str, Ranking]) -> list[str]:
    if not rankings:
        return []
    sample = f", and a sample of {len(held.edges):,} was scored" if len(held.edges) < held.n_hidden else ""
    best = max((name for name in rankings if name != VECTORS), key=lambda name: rankings[name].score.auc)
    sentences = [
        f"Of {counted(held.graph.n_edges + held.n_hidden, 'edge')}, {held.n_hidden:,} "
        f"{'was' if held.n_hidden == 1 else 'were'} hidden before fitting{sample}.",
        f"The vectors rank a hidden edge above an unconnected pair {rankings[VECTORS].score.auc:.1%} of the "
        f"time. The best baseline, {_PHRASES[best]}, reaches {rankings[best].score.auc:.1%}, and guessing "
        "50%.",
    ]
    if held.graph.sides is not None:
        sentences.append("Every pair joins the two sides, so common neighbours counts paths of three edges.")
    return sentences


def _spread_sentence(collapse: Collapse) -> str:
    if collapse.is_collapsed and not collapse.effective_rank:
        return "Every node got the same vector."
    if collapse.is_collapsed:
        return f"Nearly all of their variation lies along one of their {collapse.width:,} dimensions."
    return (
        f"They have not collapsed: in effect they use {collapse.effective_rank:,.0f} of their "
        f"{counted(collapse.width, 'dimension')}."
    )


def _looks_bipartite(neighbours: Ranking) -> bool:
    return 0.5 - neighbours.score.auc > _STANDARD_ERRORS * neighbours.standard_error()


def _joined(phrases: Sequence[str], word: str) -> str:
    return f"{', '.join(phrases[:-1])} {word} {phrases[-1]}" if len(phrases) > 1 else phrases[0]
