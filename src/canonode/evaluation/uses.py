"""What the vectors are good for: a rating, its reason and the next step for each use."""

from __future__ import annotations

from collections.abc import Iterator
from math import hypot, sqrt
from typing import NamedTuple

from canonode.evaluation import grading
from canonode.evaluation.link_trial import NEIGHBOURS, Findings
from canonode.evaluation.scores import FEW_TEST_NODES, Evaluation
from canonode.links.hiding import HeldOut
from canonode.wording import counted

SIMILAR, LINKS, LABEL = "similar nodes", "suggesting links", "predicting the label"

_USABLE_AUC = 0.6
_GOOD_RECALL, _USABLE_RECALL = 0.1, 0.02
_SIMILAR_COMMAND, _LINKS_COMMAND = "`canonode similar VECTORS ID`", "`canonode recommend GRAPH --for ID`"
_LOOK_YOURSELF = {
    SIMILAR: f"Judge a few nodes' nearest yourself with {_SIMILAR_COMMAND}.",
    LINKS: f"Judge a few nodes' suggestions yourself with {_LINKS_COMMAND}.",
}
# The share of the way from a guess to a perfect score.
_GOOD_SKILL, _USABLE_SKILL = 0.6, 0.2
_LEAST_LOSS = 0.01
# For each metric in the order of preference: what the model does, and how the guess is told.
_LABEL_CLAIMS = {
    "r2": ("explains {} of the label's variance", ""),
    "roc_auc": ("ranks two other nodes of different labels rightly {} of the time", "by guessing"),
    "accuracy": ("gets the label of {} of the other nodes right", "by naming the commonest"),
}


class Use(NamedTuple):
    """How well the vectors serve one purpose, in the `uses` of a `Verdict`.

    Attributes:
        name: "similar nodes", "suggesting links" or "predicting the label".
        rating: "good", "usable", "poor", or "unknown" where it cannot be judged.
        reason: One sentence with the numbers.
        next_step: One sentence, which ends in a command between backticks or says what to change. In a
            command, GRAPH, VECTORS, ID, RELATION, NODES and COLUMN stand for the user's own.

    Examples:
        >>> verdict.uses[-1].name, verdict.uses[-1].rating
        ('predicting the label', 'good')
    """

    name: str
    rating: str
    reason: str
    next_step: str


def link_uses(grade: str, held: HeldOut, found: Findings | None) -> tuple[Use, ...]:
    """The two uses that hidden edges can judge."""
    if grade == "collapsed":
        step = "Look for constant columns, or one that drowns the others, with `canonode inspect GRAPH`."
        return tuple(Use(name, "poor", "The vectors hardly differ.", step) for name in (SIMILAR, LINKS))
    if (obstacle := grading.obstacle_of(held)) or found is None:
        reason = f"There is no measure, because {obstacle}."
        return tuple(Use(name, "unknown", reason, step) for name, step in _LOOK_YOURSELF.items())
    return _similar_use(found, has_sides=held.graph.sides is not None), _links_use(found)


def for_a_relation(use: Use) -> Use:
    """The same, with a next step for a graph in which the recommender must be told the relation."""
    step = use.next_step.replace("recommend GRAPH", "recommend GRAPH --for-relation RELATION")
    return use._replace(next_step=step)


def _similar_use(found: Findings, *, has_sides: bool) -> Use:
    ours = found.cosine
    ranking, auc = ours.ranking, ours.ranking.score.auc
    reason = (
        f"By the cosine{' within a side' if has_sides else ''}, a hidden link beats an unlinked pair "
        f"{auc:.1%} of the time (guessing: 50%), and a node's top ten hold {ours.recall.mean:.1%} of its "
        "hidden links"
    )
    if losses := list(_losses(found)):
        reason += f"; that is worse than {' and '.join(losses)}"
    if grading.could_be_luck(ranking) and grading.could_be_good(ranking):
        return Use(SIMILAR, "unknown", f"{reason}, but {grading.TOO_UNCERTAIN}.", _LOOK_YOURSELF[SIMILAR])
    if grading.could_be_luck(ranking) or auc < _USABLE_AUC:
        step = "Add node columns or edges that show which nodes are alike, before you rely on the nearest."
        return Use(SIMILAR, "poor", f"{reason}.", step)
    rating = "good" if auc >= grading.GOOD_AUC and not losses else "usable"
    return Use(SIMILAR, rating, f"{reason}.", f"List a node's nearest with {_SIMILAR_COMMAND}.")


def _losses(found: Findings) -> Iterator[str]:
    """Each baseline that beats the cosine, with the figures by which it does."""
    for name, theirs in found.baselines.items():
        figures = []
        if grading.loses_in_auc(found.cosine, theirs):
            figures.append(f"AUC {theirs.ranking.score.auc:.1%}")
        if grading.loses_in_recall(found.cosine.recall, theirs.recall):
            figures.append(f"recall {theirs.recall.mean:.1%}")
        if figures:
            yield f"{grading.PHRASES[name]} ({', '.join(figures)})"


def _links_use(found: Findings) -> Use:
    ours, popular, shared = found.suggested, found.popularity, found.baselines[NEIGHBOURS].recall
    loses = grading.loses_in_recall(ours, shared)
    against = _against(
        (f"{popular.mean:.1%} for the most popular nodes", grading.loses_in_recall(ours, popular)),
        (f"{shared.mean:.1%} for counting common neighbours", loses),
    )
    reason = f"Ten suggestions from the vectors hold {ours.mean:.1%} of a node's hidden links{against}"
    lead, error = ours.mean - popular.mean, ours.standard_error(popular)
    is_luck = lead <= grading.BEYOND_LUCK * error
    if is_luck and lead + grading.STANDARD_ERRORS * error >= _GOOD_RECALL:
        return Use(LINKS, "unknown", f"{reason}, but so few links leave much to luck.", _LOOK_YOURSELF[LINKS])
    if is_luck or ours.mean < _USABLE_RECALL:
        step = f"See if a model that is made for links does better, with {_LINKS_COMMAND}."
        return Use(LINKS, "poor", f"{reason}.", step)
    rating = "good" if ours.mean >= _GOOD_RECALL and not loses else "usable"
    return Use(
        LINKS, rating, f"{reason}.", f"Get suggestions from a model made for links with {_LINKS_COMMAND}."
    )


def label_use(ours: Evaluation, features: Evaluation | None) -> Use:
    """From the probe's scores on the vectors, and on the features alone if there are any."""
    if ours.n_test < FEW_TEST_NODES:
        return unknown_label(f"Only {counted(ours.n_test, 'labelled node')} could be tested.")
    metric = next(name for name in _LABEL_CLAIMS if name in ours.metrics)
    (score, spread), guess = ours.metrics[metric], max(ours.baselines[metric].mean, 0)
    claim, guessing = _LABEL_CLAIMS[metric]
    against, loses = [(f"{guess:.1%} {guessing}", False)] if guessing else [], False
    if features is not None:
        theirs = features.metrics[metric]
        loses = theirs.mean - score > max(2 * hypot(spread, theirs.std) / sqrt(ours.n_splits), _LEAST_LOSS)
        against.insert(0, (f"{max(theirs.mean, 0):.1%} from the features alone", loses))
    reason = (
        f"Given {counted(ours.n_train + ours.n_validation, 'example')}, a linear model "
        f"{claim.format(f'{max(score, 0):.1%}')}{_against(*against)}."
    )
    # The splits share most test nodes, so their spread alone would understate the luck in few.
    is_luck = score - guess <= max(2 * spread, 1.5 / sqrt(ours.n_test))
    if is_luck or score - guess < _USABLE_SKILL * (1 - guess):
        step = "Add node columns that bear on the label, or label more nodes."
        return Use(LABEL, "poor", reason, "Predict it from the node columns instead." if loses else step)
    rating = "good" if score - guess >= _GOOD_SKILL * (1 - guess) and not loses else "usable"
    if metric == "r2":
        step = "Give the vectors to a regression, and see its errors with `canonode evaluate"
    else:
        step = "Predict the labels that are left blank with `canonode labels"
    return Use(LABEL, rating, reason, f"{step} VECTORS --labels NODES --label COLUMN`.")


def unknown_label(reason: str) -> Use:
    return Use(LABEL, "unknown", reason, "Label more nodes, or choose another column.")


def _against(*baselines: tuple[str, bool]) -> str:
    """The end of a sentence, from each baseline's figure and whether it wins."""
    parts = [f"{figure}, which is better," if wins else figure for figure, wins in baselines]
    return f", against {' and '.join(parts).rstrip(',')}" if parts else ""
