"""How well the vectors predict the label, beside the features alone and a guess."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.utils.extmath import randomized_svd

from canonode.errors import InputError
from canonode.evaluation.scores import Evaluation, evaluate
from canonode.features import Featurizer
from canonode.graph.record import Graph
from canonode.reading.label_values import label_values
from canonode.report.charts import FEATURES_ALONE, OURS, BarPanel, bars
from canonode.report.parts import subgraph
from canonode.report.subject import Subject
from canonode.wording import counted

_MOST_SCORED = 10_000
_SPLITS = 3
_FEATURE_WIDTH = 512


class _Metric(NamedTuple):
    title: str
    scale: str
    guess: str
    is_percent: bool = True


_METRICS = {
    "accuracy": _Metric("Accuracy", "the share of right answers", "Commonest label"),
    "roc_auc": _Metric("AUC", "50% is a guess", "Guessing"),
    "macro_f1": _Metric("Macro F1", "each class counts equally", "Commonest label"),
    "nmi": _Metric("NMI", "how far k-means clusters match the classes", "Shuffled clusters", False),
    "r2": _Metric("R²", "the variance explained; below 0 is worse than a guess", "Always the mean", False),
}


class LabelScores(NamedTuple):
    """Without panels, `reading` says why there are none. `summary` goes beside the verdict."""

    reading: str
    panels: list[BarPanel]
    summary: str = ""
    is_numeric: bool = False


def labels_of(graph: Graph) -> pa.Array | None:
    """Each node's label, as a number where all are numbers, and null where it has none."""
    if graph.labels is None or graph.classes is None or graph.labels.max() < 0:
        return None
    cells = pa.array(graph.classes).take(pa.array(graph.labels, mask=graph.labels < 0))
    return label_values(cells, "the labels")[0]


def score_labels(subject: Subject) -> LabelScores | None:
    labels = labels_of(subject.shown)
    if labels is None:
        return None
    labelled = np.flatnonzero(labels.is_valid().to_numpy(zero_copy_only=False))
    rows = np.sort(np.random.default_rng(0).permutation(labelled)[:_MOST_SCORED])
    try:
        ours = evaluate(subject.vectors[rows], labels.take(rows), n_splits=_SPLITS)
    except InputError as error:
        return LabelScores(f"The label could not be scored. {error}", [])
    theirs = _score_features(subject, subgraph(subject.shown, rows, edges=False), labels.take(rows))
    panels = []
    for key, metric in _METRICS.items():
        if key in ours.metrics:
            scores = {OURS: ours.metrics[key]} | ({FEATURES_ALONE: theirs.metrics[key]} if theirs else {})
            found = bars(scores | {metric.guess: ours.baselines[key]}, percent=metric.is_percent)
            figure = f"Label, {metric.title.replace('Accuracy', 'accuracy')}"
            panels.append(BarPanel(metric.title, metric.scale, figure, found))
    is_part = subject.is_sampled or len(rows) < len(labelled)
    reading = (
        f"A linear model was given the labels of {counted(ours.n_train + ours.n_validation, 'node')}, and "
        f"tested on {ours.n_test:,} others{', from a random sample' * is_part}. ± is the standard deviation "
        f"over {_SPLITS} random splits."
    )
    # That note offers an option which the report does not have.
    notes = [note for note in ours.notes if not note.startswith("Chose ")]
    return LabelScores(" ".join([reading, *notes]), panels, _summary(ours, theirs), ours.task == "regression")


def _summary(ours: Evaluation, theirs: Evaluation | None) -> str:
    is_numeric = ours.task == "regression"
    key = "r2" if is_numeric else "accuracy"
    score = max(ours.metrics[key].mean, 0)
    against = [] if theirs is None else [f"{max(theirs.metrics[key].mean, 0):.1%} from the features alone"]
    if is_numeric:
        claim = f"explains {score:.1%} of its variance"
    else:
        claim = f"gets it right for {score:.1%} of other nodes"
        against.append(f"{ours.baselines[key].mean:.1%} by naming the commonest")
    return (
        f"The fit never saw it. Given {ours.n_train + ours.n_validation:,} examples, a linear "
        f"model on the vectors {claim}{', against ' * bool(against)}{' and '.join(against)}."
    )


def _score_features(subject: Subject, graph: Graph, labels: pa.Array) -> Evaluation | None:
    text_model = subject.model.get_params().get("text_model")
    features = Featurizer.fit(graph, "auto", text_model and str(text_model))[1]
    if features is None:
        return None
    if features.shape[1] > _FEATURE_WIDTH:
        features = features @ randomized_svd(features, _FEATURE_WIDTH, n_iter=2, random_state=0)[2].T
    return evaluate(features, labels, n_splits=_SPLITS)
