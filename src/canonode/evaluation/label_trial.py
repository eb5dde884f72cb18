"""A quick probe of a graph's own label, on the vectors and on the features alone."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from canonode.errors import InputError
from canonode.evaluation.scores import Evaluation, score_targets
from canonode.evaluation.targets import make_targets
from canonode.evaluation.uses import Use, label_use, unknown_label
from canonode.graph.record import Graph, Matrix, gaps_of
from canonode.reading.labels import label_values

_MOST_SCORED = 10_000
_SPLITS = 3
_FEATURE_WIDTH = 512


def labels_of(graph: Graph) -> pa.Array | None:
    """Each node's label, as a number where all are numbers, and null where it has none."""
    if graph.labels is None or graph.labels.max() < 0:
        return None
    codes = pa.array(graph.labels, mask=graph.labels < 0)
    cells = codes if graph.classes is None else pa.array(graph.classes).take(codes)
    return label_values(cells, "the labels", gaps=gaps_of(graph))[0]


def probed_rows(labels: pa.Array) -> NDArray[np.int64]:
    labelled = np.flatnonzero(labels.is_valid().to_numpy(zero_copy_only=False))
    return np.sort(np.random.default_rng(0).permutation(labelled)[:_MOST_SCORED])


def probe(
    matrix: Matrix, labels: pa.Array, *, are_features: bool = False, clusters: bool = True
) -> Evaluation:
    """Wide features are probed by their leading singular directions."""
    if are_features and matrix.shape[1] > _FEATURE_WIDTH:
        matrix = matrix @ randomized_svd(matrix, _FEATURE_WIDTH, n_iter=2, random_state=0)[2].T
    targets = make_targets(labels, "auto", "The label", 0)
    return score_targets(matrix, labels, targets, _SPLITS, 0, clusters=clusters)


def judge_label(graph: Graph, vectors: Matrix, features: Matrix | None) -> Use | None:
    """None for a graph without labels."""
    try:
        if (labels := labels_of(graph)) is None:
            return None
        labels = labels.take(rows := probed_rows(labels))
        ours = probe(vectors[rows], labels, clusters=False)
    except InputError as error:
        return unknown_label(f"{str(error).partition('. ')[0].rstrip('.')}.")
    theirs = None if features is None else probe(features[rows], labels, are_features=True, clusters=False)
    return label_use(ours, theirs)
