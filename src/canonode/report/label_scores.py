"""How well the vectors predict the label, beside the features alone and a guess."""

from __future__ import annotations

from typing import NamedTuple

import pyarrow as pa

from canonode.errors import InputError
from canonode.evaluation.label_trial import labels_of, probe, probed_rows
from canonode.evaluation.scores import Evaluation
from canonode.evaluation.uses import Use, label_use, unknown_label
from canonode.features import Featurizer
from canonode.graph.record import Graph
from canonode.report.charts import FEATURES_ALONE, OURS, BarPanel, bars
from canonode.report.parts import subgraph
from canonode.report.subject import Subject
from canonode.wording import counted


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
    """Without panels, `reading` says why there are none. `use` goes into the verdict."""

    reading: str
    panels: list[BarPanel]
    use: Use
    is_numeric: bool = False


def score_labels(subject: Subject) -> LabelScores | None:
    labels = labels_of(subject.shown)
    if labels is None:
        return None
    rows = probed_rows(labels)
    try:
        ours = probe(subject.vectors[rows], labels.take(rows))
    except InputError as error:
        reason = "The label could not be scored."
        return LabelScores(f"{reason} {error}", [], unknown_label(reason))
    theirs = _score_features(subject, subgraph(subject.shown, rows, edges=False), labels.take(rows))
    panels = []
    for key, metric in _METRICS.items():
        if key in ours.metrics:
            scores = {OURS: ours.metrics[key]} | ({FEATURES_ALONE: theirs.metrics[key]} if theirs else {})
            found = bars(scores | {metric.guess: ours.baselines[key]}, percent=metric.is_percent)
            panels.append(BarPanel(metric.title, metric.scale, found))
    is_part = subject.is_sampled or len(rows) < len(labels) - labels.null_count
    reading = (
        f"A linear model was given the labels of {counted(ours.n_train + ours.n_validation, 'node')}, and "
        f"tested on {ours.n_test:,} others{', from a random sample' * is_part}. ± is the standard deviation "
        f"over {ours.n_splits} random splits."
    )
    # That note offers an option which the report does not have.
    notes = [note for note in ours.notes if not note.startswith("Chose ")]
    return LabelScores(
        " ".join([reading, *notes]), panels, label_use(ours, theirs), ours.task == "regression"
    )


def _score_features(subject: Subject, graph: Graph, labels: pa.Array) -> Evaluation | None:
    text_model = subject.model.get_params().get("text_model")
    features = Featurizer.fit(graph, "auto", text_model and str(text_model))[1]
    return None if features is None else probe(features, labels, are_features=True)
