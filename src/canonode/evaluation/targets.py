"""From labels to what a probe predicts: the task, the nodes that take part, and their splits."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.graph.record import Split
from canonode.reading.labels import encode_labels
from canonode.tables.cells import is_text
from canonode.tables.numbers import parse_numbers
from canonode.tables.options import option
from canonode.wording import counted, listed, shown

TASKS = ("auto", "classification", "regression", "clustering")
MOST_NODES = 50_000
MOST_CLASSES = 200
_FEW_VALUES = 20
_FEWEST_NUMBERS = 6
# A tenth of a few labels would be too few to learn from.
_ENOUGH_ROWS = 100


class Targets(NamedTuple):
    """`values` holds a number or a class number for each of the `rows`."""

    task: str
    rows: NDArray[np.int64]
    values: NDArray[Any]
    n_classes: int | None
    notes: list[str]

    def split(self, seed: int) -> Split:
        """Places in `rows`, cut as the standard probe cuts them, but with every class trained and tested."""
        count = len(self.rows)
        order = np.random.default_rng(seed).permutation(count)
        n_train = max(count // 10, min(_ENOUGH_ROWS, count // 2), self.n_classes or 0)
        n_seen = max(count // 5, n_train + min(_ENOUGH_ROWS, count // 5))
        if self.n_classes:
            classes, priority = self.values[order], np.ones(count)
            priority[np.unique(classes, return_index=True)[1]] = 0
            priority[count - 1 - np.unique(classes[::-1], return_index=True)[1]] = 2
            order, n_seen = order[np.argsort(priority, kind="stable")], min(n_seen, count - self.n_classes)
        return Split(*np.split(order, [n_train, n_seen]))


def make_targets(labels: pa.Array, task: str, name: str, seed: int) -> Targets:
    """`labels` are from `label_values`, and `name` is what messages call them."""
    rows = np.flatnonzero(labels.is_valid().to_numpy(zero_copy_only=False))
    distinct, notes = labels.drop_null().unique(), []
    if len(distinct) < 2:
        found = f"only the value {shown(distinct[0].as_py())}" if len(distinct) else "no value"
        raise InputError(f"{name} has {found} among these nodes. Scoring takes at least two different ones.")
    if task == "auto":
        task, reason = _guess_task(distinct, len(rows))
        notes.append(f"Chose {task}, because {reason}. To choose, pass {option('task')}.")
    if len(rows) > MOST_NODES:
        notes.append(f"Scored a random sample of {MOST_NODES:,} of the {len(rows):,} labelled nodes.")
        rows = np.sort(np.random.default_rng(seed).choice(rows, MOST_NODES, replace=False))
    if task == "regression":
        return Targets(task, rows, _numbers(labels.take(rows), name), None, notes)
    kept, codes = _classes(labels.take(rows), name, notes)
    return Targets(task, rows[kept], codes, int(codes.max()) + 1, notes)


def _guess_task(distinct: pa.Array, n_labelled: int) -> tuple[str, str]:
    count = len(distinct)
    if is_text(distinct):
        # A few stray words in a column of amounts are a mistake to report, not a reason for classes.
        if count > _FEW_VALUES and _are_numbers(distinct).mean() >= 0.9 and not _are_numbers(distinct).all():
            return "regression", "the labels are mostly numbers"
        return "classification", "the labels are names"
    if count == 2:
        return "classification", "the labels have two values"
    values = np.asarray(distinct)
    if values.dtype.kind == "f":
        return "regression", "the labels are numbers with fractions"
    is_numbering = values.min() in (0, 1) and values.max() - values.min() == count - 1
    if 2 * count <= n_labelled and (count <= _FEW_VALUES or is_numbering):
        return "classification", f"the labels are {count:,} whole numbers that repeat"
    return "regression", f"the labels are {count:,} different numbers"


def _are_numbers(labels: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(np.isfinite(parse_numbers(labels, None).to_numpy(zero_copy_only=False)))


def _numbers(labels: pa.Array, name: str) -> NDArray[np.float64]:
    if not (is_number := _are_numbers(labels)).all():
        raise InputError(
            f"{name} holds {listed(labels.filter(~is_number).unique()[:6].to_pylist(), 6)}, but regression "
            f"needs finite numbers. Leave those cells blank, or pass {option('task', 'classification')}."
        )
    if len(labels) < _FEWEST_NUMBERS:
        raise InputError(
            f"{name} is known for {len(labels)} of the nodes. Regression takes at least {_FEWEST_NUMBERS}."
        )
    return np.asarray(parse_numbers(labels, None), np.float64)


def _classes(labels: pa.Array, name: str, notes: list[str]) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    """Which labels are of a class that can be both trained and tested, and the class numbers of those."""
    codes, classes = encode_labels(labels, name, gaps=("",))
    sizes = np.bincount(codes[codes >= 0], minlength=len(classes))
    lone, usable = classes[sizes == 1].tolist(), np.flatnonzero(sizes > 1)
    if len(usable) < 2 or len(lone) > max(len(labels) / 2, _FEW_VALUES):
        other = "choose another column" if is_text(labels) else f"pass {option('task', 'regression')}"
        raise InputError(
            f"{name} has {len(classes):,} different values for {len(labels):,} nodes, and {len(lone):,} of "
            f"them only once: {listed(lone, 3)}. Each class needs a node to learn from and one to test. "
            f"Label more nodes, or {other}."
        )
    if lone:
        notes.append(f"Left out {counted(len(lone), 'label')} that only one node has: {listed(lone)}.")
    if len(usable) > MOST_CLASSES:
        notes.append(f"Scored only the {MOST_CLASSES} largest of {len(usable):,} classes.")
        usable = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES])
    kept = np.isin(codes, usable)
    if n_tiny := int((sizes[usable] < 10).sum()):
        notes.append(
            f"Fewer than 10 nodes are in {n_tiny} of the {len(usable)} classes, so macro F1 is rough."
        )
    return kept, np.searchsorted(usable, codes[kept])
