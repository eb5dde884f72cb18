"""From link scores to a grade, and sentences for someone who does not know what an AUC is."""

from __future__ import annotations

from collections.abc import Iterable
from math import sqrt
from typing import NamedTuple

from canonode.evaluation.collapse import Collapse
from canonode.evaluation.link_trial import FEATURES, NEIGHBOURS, UNTRAINED, Finding, Findings
from canonode.links.hiding import HeldOut
from canonode.links.pair_scores import Ranking
from canonode.links.recall import Recall
from canonode.wording import counted

PHRASES = {
    FEATURES: "the node features alone",
    UNTRAINED: "an untrained encoder",
    NEIGHBOURS: "counting common neighbours",
}
STANDARD_ERRORS = 2
# Guessing gets this far about once in 4,000 checks, and two standard errors once in 44.
BEYOND_LUCK = 3.5
GOOD_AUC = 0.7
# Below this many pairs of either kind, the standard errors are themselves mostly noise.
FEWEST_PAIRS = 20
_UNDECIDED = "The vectors cannot be judged this way, because {}."
_TOO_SMALL = "The graph is too small to judge: too few edges were hidden."
TOO_UNCERTAIN = "there are too few pairs to tell them from guessing"


class Grading(NamedTuple):
    grade: str
    headline: str
    details: tuple[str, ...]
    margins: dict[str, float]


def grade(held: HeldOut, found: Findings | None, collapse: Collapse) -> Grading:
    margins = (
        {} if found is None else {name: _margin(found.own, its) for name, its in found.baselines.items()}
    )
    hiding, obstacle = _what_was_hidden(held), obstacle_of(held)
    measured = [] if obstacle or found is None else _what_was_found(held, found)
    if _is_graded_collapsed(held, collapse):
        word, headline = "collapsed", "The vectors have collapsed: they hardly tell one node from another."
        details = [
            _spread_sentence(collapse),
            "Check that the features or the edges differ between nodes, and that no column drowns the "
            "others.",
        ]
    elif obstacle or found is None:
        word, headline = "undecided", _TOO_SMALL if is_too_small(held) else _UNDECIDED.format(obstacle)
        details = [
            f"A verdict takes at least {FEWEST_PAIRS} hidden edges whose ends keep another edge, and as "
            "many unconnected pairs."
        ]
        if is_too_small(held) and held.graph.n_edges >= 3 * FEWEST_PAIRS:
            details.append("Try a larger --hidden.")
    else:
        word, headline, advice = _compared(found)
        details = [_spread_sentence(collapse), *advice]
        if held.graph.sides is None and _looks_bipartite(found.baselines[NEIGHBOURS].ranking):
            details.append(
                "Connected nodes have fewer common neighbours than others do. If the edges join two kinds "
                "of node, such as users and items, read them with --bipartite."
            )
    return Grading(word, headline, (*hiding, *measured, *details), margins)


def is_too_small(held: HeldOut) -> bool:
    return held.n_hidden < FEWEST_PAIRS


def obstacle_of(held: HeldOut) -> str | None:
    """Why the hidden edges can say nothing, if that is so."""
    if is_too_small(held):
        return "too few edges were hidden"
    if len(held.findable) < FEWEST_PAIRS:
        return "too few hidden edges leave both of their ends with another edge"
    if len(held.edges) < FEWEST_PAIRS:
        return "nearly all nodes that keep an edge are connected"
    return None


def could_be_luck(ranking: Ranking) -> bool:
    """By the error of a guess, since that of a few lucky pairs looks small."""
    error = sqrt((1 / len(ranking.edges) + 1 / len(ranking.non_edges)) / 12)
    return ranking.score.auc - BEYOND_LUCK * error <= 0.5


def could_be_good(ranking: Ranking) -> bool:
    return ranking.score.auc + STANDARD_ERRORS * ranking.standard_error() >= GOOD_AUC


def loses_in_auc(ours: Finding, theirs: Finding) -> bool:
    return theirs.ranking.score.auc - ours.ranking.score.auc > _margin(ours, theirs)


def loses_in_recall(ours: Recall, theirs: Recall) -> bool:
    return theirs.mean - ours.mean > STANDARD_ERRORS * ours.standard_error(theirs)


def _joined(names: Iterable[str], word: str = "and") -> str:
    """The baselines of these names, in words."""
    *first, last = (PHRASES[name] for name in names)
    return f"{', '.join(first)} {word} {last}" if first else last


def _is_graded_collapsed(held: HeldOut, collapse: Collapse) -> bool:
    # The gap between two sides can hold nearly all the variance, so there the scores decide.
    may_be_sides = held.graph.sides is not None and collapse.effective_rank > 0
    return collapse.is_collapsed and not may_be_sides and not is_too_small(held)


def _margin(ours: Finding, theirs: Finding) -> float:
    return STANDARD_ERRORS * ours.ranking.standard_error(theirs.ranking)


def _compared(found: Findings) -> tuple[str, str, list[str]]:
    ours, baselines = found.own.ranking, found.baselines
    if could_be_luck(ours):
        if could_be_good(ours):
            error = 100 * STANDARD_ERRORS * ours.standard_error()
            advice = [f"Their score is uncertain by {error:.0f} points either way. Try a larger --hidden."]
            return "undecided", _UNDECIDED.format(TOO_UNCERTAIN), advice
        advice = ["Linked nodes do not get similar vectors here."]
        return "chance", "The vectors are no better than guessing at finding hidden links.", advice
    behind = [name for name, theirs in baselines.items() if loses_in_auc(found.own, theirs)]
    ahead = [
        name
        for name, theirs in baselines.items()
        if loses_in_auc(theirs, found.own)
        and ours.score.average_precision >= theirs.ranking.score.average_precision
    ]
    level = [name for name in baselines if name not in ahead + behind]
    sharper = [name for name, theirs in baselines.items() if loses_in_recall(found.own.recall, theirs.recall)]
    if len(ahead) == len(baselines):
        word, claim = (
            "good",
            "work: they tell hidden links from other pairs better than every simple baseline",
        )
        if ours.score.auc < GOOD_AUC:
            word, claim = (
                "weak",
                "beat every simple baseline, but tell hidden links from other pairs only weakly",
            )
        caveat = f", though they put fewer in a node's top ten than {_joined(sharper)}" if sharper else ""
        return word, f"The vectors {claim}{caveat}.", []
    advice = [f"By that measure they do beat {_joined(ahead)}."] if ahead else []
    if level:
        advice.append(f"The difference from {_joined(level)} is too small or too mixed to call.")
    relation = f"worse than {_joined(behind)}" if behind else f"no better than {_joined(level, 'or')}"
    return "no better", f"The vectors are {relation} at finding hidden links.", advice


def _what_was_hidden(held: HeldOut) -> list[str]:
    scored = f", and {len(held.edges):,} of those scored" if 0 < len(held.edges) < held.n_hidden else ""
    sentences = [
        f"Of {counted(held.graph.n_edges + held.n_hidden, 'edge')}, {held.n_hidden:,} "
        f"{'was' if held.n_hidden == 1 else 'were'} hidden before fitting{scored}."
    ]
    if n_lost := held.n_hidden - len(held.findable):
        sentences.append(f"The test leaves out {n_lost:,} that left a node without any edge.")
    return sentences


def _what_was_found(held: HeldOut, found: Findings) -> list[str]:
    aucs = {name: theirs.ranking.score.auc for name, theirs in found.baselines.items()}
    best = max(aucs, key=aucs.__getitem__)
    sentences = [
        "The vectors rank a hidden edge above an unconnected pair of equally well-linked nodes "
        f"{found.own.ranking.score.auc:.1%} of the time, which is the AUC. The best baseline, "
        f"{PHRASES[best]}, reaches {aucs[best]:.1%}, and guessing 50%.",
        "Recall@10 is the share of a node's hidden links among the ten best nodes that it is not linked to, "
        f"here for {counted(len(found.own.recall.shares), 'node')}.",
    ]
    if found.own is not found.cosine:
        sentences.append("This method ranks links by the dot product, so the vectors are scored by that.")
    if held.graph.sides is not None:
        sentences.append(
            "Every pair joins the two sides. So the cosine is the mean one between a node and those on its "
            "side that link to the other end, and common neighbours counts paths of three edges."
        )
    return sentences


def _spread_sentence(collapse: Collapse) -> str:
    if collapse.is_collapsed and not collapse.effective_rank:
        return "Every node got the same vector."
    if collapse.is_collapsed:
        return f"Nearly all of their variation lies along one of their {collapse.width:,} dimensions."
    return (
        f"The vectors have not collapsed: in effect they use {collapse.effective_rank:,.0f} of their "
        f"{counted(collapse.width, 'dimension')}."
    )


def _looks_bipartite(neighbours: Ranking) -> bool:
    return 0.5 - neighbours.score.auc > BEYOND_LUCK * neighbours.standard_error()
