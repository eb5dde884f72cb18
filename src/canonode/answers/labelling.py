"""`predict_labels`: a label for each node that has none."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from canonode.answers.answer_tables import answer_table
from canonode.answers.classifier import classify
from canonode.answers.descriptions import Descriptions, Shown
from canonode.answers.given_vectors import as_vectors
from canonode.answers.lookup import rows_on
from canonode.answers.search import directed_rows
from canonode.errors import CanonodeWarning, InputError
from canonode.graph.record import Graph
from canonode.reading.label_files import join_labels
from canonode.tables.ids import as_keys, canonical_order
from canonode.tables.options import ColumnKey, option
from canonode.wording import counted, listed

_MOST_CLASSES = 2000
_MOST_DECIMAL_CLASSES = 20


def predict_labels(
    vectors: Any,
    labels: Any = None,
    label: ColumnKey | None = None,
    *,
    graph: Graph | None = None,
    node_id: ColumnKey | None = None,
    gaps: str | Iterable[str] | None = None,
    side: str | None = None,
    nodes: Any = None,
    show: Shown = (),
) -> pa.Table:
    """A table of `id`, `label` and `confidence` for the nodes without a label. One label a class is enough.

    The other arguments are those of `similar`.

    Args:
        labels: A table of ids and labels, as a path or an object, or a dict from id to label. None takes the
            labels of `graph`.
        label: The table's column of labels.
        node_id: The table's column of ids, if the guess is wrong.
        gaps: The cells that stand for no label, as in `read_graph`.
        side: In a bipartite graph, the side to predict for. None is each side that has a label.

    Examples:
        >>> guesses = cn.predict_labels(vectors, {"P1001": "stock", "P1002": "drop"}, graph=graph)
        >>> guesses.num_rows, guesses.column_names
        (478, ['id', 'label', 'confidence'])
    """
    given = as_vectors(vectors, graph)
    if labels is None and graph is None:
        raise InputError("No labels are given. Pass a table of ids and labels, or a dict from id to label.")
    source = graph if labels is None else labels
    joined = join_labels(source, label, given.ids, given.sides, node_id=node_id, gaps=gaps)
    for note in joined.notes:
        warnings.warn(note, CanonodeWarning, stacklevel=2)
    classes = _classes(joined.values, joined.name)
    numbers = np.array(pc.index_in(joined.values, classes).fill_null(-1), np.int64)
    rows = rows_on(given, side)
    if side is None and given.sides is not None:
        rows = rows[np.isin(given.sides, list(set(given.sides[numbers >= 0])))]
    asked = rows[numbers[rows] < 0]
    if not len(asked):
        message = f"Every node has a label in {joined.name!r}. Leave blank those that you want predicted."
        warnings.warn(message, CanonodeWarning, stacklevel=2)
    asked = asked[directed_rows(given.vectors, asked, stacklevel=3)[asked]]
    described = Descriptions.of(given, graph, nodes, show)
    found = classify(given.vectors, numbers, asked)
    summary = f"Learned {len(classes):,} classes from {counted(int(np.sum(numbers >= 0)), 'label')}. " + (
        f"Of {found.n_left_out:,} left out in turn, {found.n_right / found.n_left_out:.0%} came out right."
        if found.n_left_out
        else "With one for each class, none is left to check by, so the confidence is rough."
    )
    predicted = [("label", classes.take(found.classes)), ("confidence", pa.array(found.confidences))]
    return answer_table([*described.at(asked), *predicted], summary=summary)


def _classes(values: pa.Array, name: str) -> pa.Array:
    classes = values.drop_null().unique()
    if len(classes) < 2:
        found = f"only the label {listed(classes.to_pylist())}" if len(classes) else "no label"
        raise InputError(
            f"The nodes have {found} in {name!r}. Label at least one node of each of two classes."
        )
    if len(classes) > (_MOST_DECIMAL_CLASSES if pa.types.is_floating(classes.type) else _MOST_CLASSES):
        raise InputError(
            f"The column {name!r} has {len(classes):,} different values, too many for classes, such as "
            f"{listed(classes[:3].to_pylist())}. Name another with {option('label')}, or band the numbers."
        )
    return classes.take(canonical_order(as_keys(classes)))
