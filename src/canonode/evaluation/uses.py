"""What the vectors are good for: a rating, its reason and the next step for each use."""

from __future__ import annotations

from math import hypot, sqrt
from typing import NamedTuple

from canonode.evaluation.scores import FEW_TEST_NODES, Evaluation
from canonode.wording import counted

SIMILAR, LINKS, LABEL = "similar nodes", "suggesting links", "predicting the label"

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
    """How well the vectors serve one purpose.

    Attributes:
        name: "similar nodes", "suggesting links" or "predicting the label".
        rating: "good", "usable", "poor", or "unknown" where it cannot be judged.
        reason: One sentence with the numbers.
        next_step: One sentence, with a command between backticks or what to change. In a command, GRAPH,
            VECTORS, ID, NODES and COLUMN stand for the user's own.
    """

    name: str
    rating: str
    reason: str
    next_step: str


def label_use(ours: Evaluation, features: Evaluation | None) -> Use:
    """From the probe's scores on the vectors, and on the features alone if there are any."""
    if ours.n_test < FEW_TEST_NODES:
        return unknown_label(f"Only {counted(ours.n_test, 'labelled node')} could be tested.")
    metric = next(name for name in _LABEL_CLAIMS if name in ours.metrics)
    (score, spread), guess = ours.metrics[metric], max(ours.baselines[metric].mean, 0)
    claim, guessing = _LABEL_CLAIMS[metric]
    against, loses = [f"{guess:.1%} {guessing}"] if guessing else [], False
    if features is not None:
        theirs = features.metrics[metric]
        loses = theirs.mean - score > max(2 * hypot(spread, theirs.std) / sqrt(ours.n_splits), _LEAST_LOSS)
        against.insert(0, f"{max(theirs.mean, 0):.1%} from the features alone{', which do better,' * loses}")
    reason = (
        f"Given {counted(ours.n_train + ours.n_validation, 'example')}, a linear model "
        f"{claim.format(f'{max(score, 0):.1%}')}{', against ' * bool(against)}"
        f"{' and '.join(against).rstrip(',')}."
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
