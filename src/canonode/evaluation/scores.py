"""`evaluate`: how well vectors from any tool predict a label."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from canonode.answers.grouping import BLAS_THREADS
from canonode.answers.lookup import without_vectors
from canonode.display import Passage, notebook_html, plain_text
from canonode.errors import InputError
from canonode.evaluation import tasks
from canonode.evaluation.probes import centred_rows
from canonode.evaluation.targets import TASKS, Targets, make_targets
from canonode.graph.arrays import checked_vectors
from canonode.graph.record import Graph
from canonode.methods.base import draw_seed
from canonode.parameters import check_choice, check_integer
from canonode.reading.graph_reader import input_options
from canonode.reading.label_files import join_labels
from canonode.reading.labels import label_values
from canonode.tables.cells import column_of
from canonode.tables.frames import is_instance
from canonode.tables.options import ColumnKey
from canonode.vectors.vector_files import Vectors, brings_ids, read_vectors
from canonode.wording import counted, reading_lines

FORMAT_VERSION = 1
FEW_TEST_NODES = 30
# Each metric's title, and the guess that stands beside it.
_METRICS = {
    "accuracy": ("accuracy", "the commonest class"),
    "macro_f1": ("macro F1", "the commonest class"),
    "roc_auc": ("ROC AUC", "the commonest class"),
    "nmi": ("clustering NMI", "shuffled clusters"),
    "ari": ("clustering ARI", "shuffled clusters"),
    "r2": ("R²", "the mean"),
    "mae": ("mean absolute error", "the mean"),
}


class Spread(NamedTuple):
    """One metric of an `Evaluation`, over its splits.

    Attributes:
        mean: The mean.
        std: The standard deviation.

    Examples:
        >>> mean, std = cn.evaluation.evaluate(vectors, graph, n_splits=2).metrics["accuracy"]
    """

    mean: float
    std: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation:
    """What `evaluate` found.

    Attributes:
        task: "classification", "regression" or "clustering".
        label: The label column's header, if the labels came from a table.
        metrics: "accuracy", "macro_f1", "roc_auc" (for two classes), "nmi" and "ari"; or "r2" and "mae".
        baselines: The same metrics for the commonest class, shuffled clusters or the mean.
        n_nodes: The number of vectors.
        n_labelled: How many of them have a label.
        n_scored: How many of those took part.
        n_classes: The number of classes, or None in a regression.
        n_splits: The number of splits, or of runs for clustering alone.
        n_train: The training nodes in each split. Clustering alone has none, nor any of the next two.
        n_validation: The validation nodes in each split.
        n_test: The test nodes in each split.
        sources: How the table of labels was understood.
        notes: What was guessed, sampled or left out.

    Examples:
        >>> result = cn.evaluation.evaluate(vectors, graph, n_splits=2)
        >>> result.task, result.n_classes, list(result.to_dict()["metrics"])
        ('classification', 6, ['accuracy', 'macro_f1', 'nmi', 'ari'])
    """

    task: str
    label: str | None
    metrics: dict[str, Spread]
    baselines: dict[str, Spread]
    n_nodes: int
    n_labelled: int
    n_scored: int
    n_classes: int | None
    n_splits: int
    n_train: int
    n_validation: int
    n_test: int
    sources: tuple[str, ...]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The same as JSON values."""
        return {
            "format_version": FORMAT_VERSION,
            **vars(self),
            "metrics": {name: spread._asdict() for name, spread in self.metrics.items()},
            "baselines": {name: spread._asdict() for name, spread in self.baselines.items()},
            "sources": list(self.sources),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        scores = ", ".join(f"{title} {score}" for title, score, *_ in metric_rows(self)[1:])
        return f"Evaluation({self.task} of {counted(self.n_scored, 'node')}: {scores})"

    def __str__(self) -> str:
        return plain_text(self._passages())

    def _repr_html_(self) -> str:
        return notebook_html(self._passages())

    def _passages(self) -> list[Passage]:
        return [" ".join(protocol_lines(self)), metric_rows(self), *reading_lines(self.sources, self.notes)]


def metric_rows(evaluation: Evaluation) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [("", "vectors", "baseline", "")]
    for name, spread in evaluation.metrics.items():
        title, guess = _METRICS[name]
        rows.append((title, _with_spread(spread), _with_spread(evaluation.baselines[name]), guess))
    return rows


def protocol_lines(evaluation: Evaluation) -> list[str]:
    classes = f" in {evaluation.n_classes:,} classes" if evaluation.n_classes else ""
    runs = counted(evaluation.n_splits, "split" if evaluation.n_test else "run")
    sizes = f"{evaluation.n_train:,} training, {evaluation.n_validation:,} validation"
    label = "the labels" if evaluation.label is None else repr(evaluation.label)
    return [
        f"{evaluation.task.capitalize()} of {label}: {evaluation.n_scored:,} nodes{classes}; "
        f"{evaluation.n_labelled:,} of {evaluation.n_nodes:,} have a label.",
        f"Mean ± standard deviation over {runs}"
        + (f" into {sizes} and {evaluation.n_test:,} test nodes." if evaluation.n_test else "."),
    ]


def _with_spread(spread: Spread) -> str:
    form = ",.0f" if abs(spread.mean) >= 1000 else ".3f"
    return f"{spread.mean:z{form}} ± {spread.std:{form}}"


def evaluate(
    vectors: Any,
    labels: Any,
    *,
    label: ColumnKey | None = None,
    task: str = "auto",
    n_splits: int = 5,
    random_state: int | None = 0,
    **reading: Any,
) -> Evaluation:
    """Score linear probes, and for classes also k-means, on several random splits of the labelled nodes.

    Args:
        vectors: A matrix; or, with ids, a path, a data frame or what `read_vectors` gives.
        labels: A value for each row, with None, NaN or -1 for none, or a `Graph` with those rows. If the
            vectors have ids, a table or its path, a pandas series, a dict or a `Graph` is joined by id.
        label: The column of the table that holds the labels.
        task: "classification", "regression", "clustering", or "auto" to tell from the labels.
        n_splits: The number of splits.
        random_state: Split s is that of the standard probe with the seed `random_state + s`.
        **reading: `node_id`, `gaps` and the dialect of the label table, as for `read_graph`.

    Examples:
        >>> result = cn.evaluation.evaluate("vectors.parquet", "products.csv", label="department", n_splits=2)
        >>> result.metrics["accuracy"].mean > 0.9
        True
    """
    check_choice("task", task, TASKS)
    check_integer("n_splits", n_splits, 1, 1000)
    seed = draw_seed(random_state)
    matrix, keyed = _open_vectors(vectors)
    values, name, sources, notes = _open_labels(labels, label, keyed, matrix.shape[0], reading)
    targets = make_targets(values, task, "The label" + ("" if name is None else f" {name!r}"), seed)
    scored = score_targets(matrix, values, targets, n_splits, seed, clusters=True)
    return replace(scored, label=name, sources=sources, notes=(*notes, *scored.notes))


def score_targets(
    matrix: Any, values: pa.Array, targets: Targets, n_splits: int, seed: int, *, clusters: bool
) -> Evaluation:
    """`evaluate` once all is read. Without `clusters`, classes get no k-means, which takes the longest."""
    # On problems this small, NumPy's and SciPy's threads only fight each other.
    with BLAS_THREADS, threadpool_limits(1):
        results = _score(centred_rows(matrix, targets.rows), targets, range(seed, seed + n_splits), clusters)
    sizes = [0, 0, 0] if targets.task == "clustering" else [len(part) for part in targets.split(seed)]
    notes = list(targets.notes)
    if clusters and targets.n_classes and len(targets.rows) > tasks.MOST_CLUSTERED:
        notes.append(f"Each clustering is of a random {tasks.MOST_CLUSTERED:,} nodes.")
    if 0 < sizes[2] < FEW_TEST_NODES:
        notes.append(f"Each split tests only {sizes[2]} nodes, so the scores are rough.")

    def spreads(column: int) -> dict[str, Spread]:
        scores = {metric: [result[metric][column] for result in results] for metric in results[0]}
        return {metric: Spread(float(np.mean(each)), float(np.std(each))) for metric, each in scores.items()}

    return Evaluation(
        task=targets.task,
        label=None,
        metrics=spreads(0),
        baselines=spreads(1),
        n_nodes=len(values),
        n_labelled=len(values) - values.null_count,
        n_scored=len(targets.rows),
        n_classes=targets.n_classes,
        n_splits=int(n_splits),
        n_train=sizes[0],
        n_validation=sizes[1],
        n_test=sizes[2],
        sources=(),
        notes=tuple(notes),
    )


def _score(centred: NDArray[Any], targets: Targets, seeds: range, clusters: bool) -> list[tasks.TaskScores]:
    if targets.task == "regression":
        return [tasks.regression(centred, targets.values, targets.split(seed)) for seed in seeds]
    units = normalize(centred, copy=False)
    clusterings = [tasks.clustering(units, targets.values, seed) if clusters else {} for seed in seeds]
    if targets.task == "clustering":
        return clusterings
    return [
        tasks.classification(units, targets.values, targets.split(seed)) | clustered
        for seed, clustered in zip(seeds, clusterings, strict=True)
    ]


def _open_vectors(given: Any) -> tuple[Any, Vectors | None]:
    if brings_ids(given):
        given = read_vectors(given)
    keyed = given if isinstance(given, Vectors) else None
    matrix = checked_vectors(given if keyed is None else keyed.vectors, "vectors")
    if matrix is None:
        raise InputError("The vectors have no dimensions. Give a matrix with a row for each node.")
    return matrix, keyed


def _open_labels(
    given: Any, column: ColumnKey | None, keyed: Vectors | None, n_nodes: int, reading: dict[str, Any]
) -> tuple[pa.Array, str | None, tuple[str, ...], list[str]]:
    """The value for each row, the column's name, a line on its source, and notes."""
    if keyed is None and isinstance(given, Graph) and given.n_nodes == n_nodes:
        keyed = without_vectors(given)
    is_table = (
        isinstance(given, str | os.PathLike | Graph | Mapping) or _is_table(given) or column is not None
    )
    if keyed is not None and (is_table or is_instance(given, "pandas", "Series")):
        joined = join_labels(given, column, keyed.ids, keyed.sides, **reading)
        return joined.values, joined.name, (joined.source,), list(joined.notes)
    if is_table:
        raise InputError(
            f"The labels are joined by id, but the {n_nodes:,} vectors have no ids. Give a file of vectors "
            "or canonode.to_frame(graph, vectors), or else one label for each row."
        )
    for name in reading.keys() - {"gaps"}:
        raise InputError(f"{name} is not an option for labels that are given row by row. Leave it out.")
    if not hasattr(given, "__len__") or len(given) != n_nodes:
        found = f"{len(given):,}" if hasattr(given, "__len__") else repr(given)
        raise InputError(f"There are {n_nodes:,} vectors, but {found} labels. Give one for each row.")
    if isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind in "biuf":
        given = pa.array(given)
    cells = given if isinstance(given, pa.Array | pa.ChunkedArray) else column_of(given)
    values, notes = label_values(cells, "the labels", gaps=input_options(reading)[0].gaps)
    return values, None, (), notes


def _is_table(given: Any) -> bool:
    is_frame = is_instance(given, "pandas", "DataFrame") or is_instance(given, "polars", "DataFrame")
    return is_frame or isinstance(given, pa.Table)
