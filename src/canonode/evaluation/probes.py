"""Linear classifiers on frozen vectors. None chooses by the test nodes, which each scores once."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

from canonode.errors import InputError
from canonode.graph.record import Graph, Split
from canonode.kernels.adam import Adam
from canonode.methods.cca_ssg.recipes import find_recipe

# Vectors, and their classes.
Examples: TypeAlias = tuple[NDArray[Any], NDArray[np.int64]]

_INVERSE_PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0)
_PAPER_STEPS = 2000


class ProbeScore(NamedTuple):
    """Accuracies from 0 to 1, of the classifier that was best on the validation nodes.

    Attributes:
        validation: The accuracy on the validation nodes.
        test: That on the test nodes, which are scored once.

    Examples:
        >>> validation, test = cn.evaluation.standard_probe(vectors, graph)
    """

    validation: float
    test: float


def split_nodes(graph: Graph, seed: int = 0) -> Split:
    """The graph's public split, or else a random 10/10/80 split of its labelled nodes.

    Args:
        graph: A graph with labels.
        seed: The labelled nodes are ordered by `numpy.random.default_rng(seed).permutation`, and cut at a
            tenth and a fifth.

    Examples:
        >>> [len(part) for part in cn.evaluation.split_nodes(graph)]
        [48, 48, 384]
    """
    if graph.split is not None:
        return graph.split
    labelled = np.flatnonzero(_labels(graph) >= 0)
    if len(labelled) < 10:
        raise InputError(f"The graph has {len(labelled)} labelled nodes. A 10/10/80 split needs at least 10.")
    order = np.random.default_rng(seed).permutation(labelled)
    return Split(*np.split(order, [len(order) // 10, len(order) // 5]))


def standard_probe(vectors: ArrayLike, graph: Graph, *, seed: int = 0) -> ProbeScore:
    """Logistic regression on centred, unit-length vectors, with C chosen from 0.01 to 100.

    Args:
        vectors: A matrix with a row for each node.
        graph: The graph, with its labels.
        seed: Picks the split where the graph has no public one, as in `split_nodes`.

    Examples:
        >>> cn.evaluation.standard_probe(vectors, graph).test > 0.9
        True
    """
    matrix, labels = _checked_vectors(vectors, graph), _labels(graph)
    train, validation, test = (
        (normalize(centred_rows(matrix, rows), copy=False), labels[rows])
        for rows in usable_split(graph, seed)
    )
    best = standard_classifier(train, validation)
    return ProbeScore(float(best.score(*validation)), float(best.score(*test)))


def standard_classifier(train: Examples, validation: Examples) -> LogisticRegression:
    """The standard probe's, for rows that are centred and of length 1."""
    # scikit-learn warns if the classes outnumber half the rows. Each row twice at half the C is the same fit.
    copies = 2 if 2 * len(np.unique(train[1])) > len(train[1]) else 1
    repeated = [part.repeat(copies, 0) for part in train]

    def fitted(c: float) -> LogisticRegression:
        return LogisticRegression(C=c / copies, max_iter=2000).fit(*repeated)

    def merit(classifier: LogisticRegression) -> tuple[float, float]:
        # Accuracy often ties on few nodes or a rare class, so likelihood decides next.
        chances, truth = classifier.predict_proba(validation[0]), validation[1]
        likelihood = np.log(chances[truth[:, None] == classifier.classes_] + 1e-30).sum()
        return float(np.mean(classifier.classes_[chances.argmax(1)] == truth)), float(likelihood)

    if not len(validation[1]):
        return fitted(_INVERSE_PENALTIES[-1])
    return max(map(fitted, _INVERSE_PENALTIES), key=merit)


def centred_rows(matrix: Any, rows: NDArray[np.int64]) -> NDArray[np.float32]:
    """The rows less the mean of all, scaled so that their squares fit in float32."""
    mean = matrix.mean(0, dtype=np.float64)
    scale = np.float32(max(abs(matrix.min()), abs(matrix.max())) or 1)
    centred: NDArray[np.float32] = matrix[rows].toarray() if sparse.issparse(matrix) else matrix[rows]
    centred /= scale
    centred -= (mean / scale).astype(np.float32)
    return centred


def paper_probe(vectors: ArrayLike, graph: Graph, *, recipe: str = "cora", seed: int = 0) -> ProbeScore:
    """The CCA-SSG paper's probe: 2,000 Adam steps on the raw vectors, kept at the first best validation step.

    The other arguments are those of `standard_probe`.

    Args:
        recipe: The data set whose published step size and weight decay to use.
        seed: Picks the first weights, and the split where the graph has no public one.

    Examples:
        >>> cn.evaluation.paper_probe(vectors, graph, recipe="photo").test > 0.8
        True
    """
    settings = find_recipe(recipe)
    rates = settings.probe_learning_rate, settings.probe_weight_decay
    return gradient_probe(vectors, graph, seed, _PAPER_STEPS, *rates, check_every=1, xavier=False)


def gradient_probe(
    vectors: ArrayLike,
    graph: Graph,
    seed: int,
    steps: int,
    learning_rate: float,
    weight_decay: float,
    *,
    check_every: int,
    xavier: bool = True,
) -> ProbeScore:
    """Adam on a linear layer over the raw vectors, kept at the first of the checks that validates best."""
    matrix = _checked_vectors(vectors, graph)
    labels = torch.tensor(_labels(graph))
    # A column of ones carries the bias.
    train, validation, test = (
        (torch.nn.functional.pad(torch.from_numpy(matrix[rows]), (0, 1), value=1), labels[rows])
        for rows in usable_split(graph, seed)
    )
    n_classes, width = int(labels.max()) + 1, matrix.shape[1]
    bound = (6 / (width + n_classes)) ** 0.5 if xavier else width**-0.5
    weight = torch.empty(n_classes, width + 1, dtype=torch.float32)
    weight.uniform_(-bound, bound, generator=torch.Generator().manual_seed(seed))
    if xavier:
        weight[:, -1] = 0
    optimiser = Adam([weight], learning_rate, weight_decay)
    targets = torch.nn.functional.one_hot(train[1], n_classes).T.float()

    def accuracy(candidate: torch.Tensor, part: tuple[torch.Tensor, torch.Tensor]) -> float:
        return int(((part[0] @ candidate.T).argmax(1) == part[1]).sum()) / len(part[1])

    best, best_accuracy = weight, -1.0
    for step in range(1, steps + 1):
        weight.grad = ((weight @ train[0].T).softmax(0) - targets) @ train[0] / len(train[0])
        optimiser.step()
        if step % check_every == 0 and (current := accuracy(weight, validation)) > best_accuracy:
            best, best_accuracy = weight.clone(), current
    return ProbeScore(best_accuracy, accuracy(best, test))


def cross_validated_probe(
    vectors: ArrayLike, graph: Graph, seed: int, *, with_validation: bool
) -> ProbeScore:
    """One-against-the-rest logistic regression on unit-length vectors, with C from 2⁻¹⁰ to 2¹⁰.

    GRACE chooses C by five folds of the training nodes. BGRL, `with_validation`, trains on those nodes
    too, and chooses by five random halvings. As in their code, a node counts in that choice only if every
    class's classifier is right about it, which favours a large C. That count is the validation score.
    """
    matrix, labels, split = _checked_vectors(vectors, graph), _labels(graph), usable_split(graph, seed)
    train = np.concatenate(split[:2]) if with_validation else split.train
    folds = ShuffleSplit(5, test_size=0.5, random_state=seed) if with_validation else 5
    classes = np.unique(labels[train])
    search = GridSearchCV(
        OneVsRestClassifier(LogisticRegression(solver="liblinear", random_state=seed)),
        {"estimator__C": 2.0 ** np.arange(-10, 11 if with_validation else 10)},
        cv=folds,
    ).fit(normalize(matrix[train]), labels[train, None] == classes)
    guesses = classes[search.predict_proba(normalize(matrix[split.test])).argmax(1)]
    return ProbeScore(float(search.best_score_), float(np.mean(guesses == labels[split.test])))


def _labels(graph: Graph) -> NDArray[np.int64]:
    if graph.labels is None:
        raise InputError("The graph has no labels to score against. Read it with label='COLUMN'.")
    return graph.labels


def usable_split(graph: Graph, seed: int) -> Split:
    """The split without its unlabelled nodes, checked to be enough for a classifier."""
    labels = _labels(graph)
    split = Split(*(rows[labels[rows] >= 0] for rows in split_nodes(graph, seed)))
    n_classes = len(np.unique(labels[split.train]))
    if n_classes < 2 or not all(map(len, split)):
        raise InputError(
            f"The split has {len(split.train)} training nodes of {n_classes} classes, "
            f"{len(split.validation)} validation and {len(split.test)} test nodes. "
            "Label more nodes: a probe needs 2 classes and all 3 parts."
        )
    return split


def _checked_vectors(vectors: ArrayLike, graph: Graph) -> NDArray[Any]:
    try:
        matrix = np.asarray(
            sparse.csr_array(vectors).toarray() if sparse.issparse(vectors) else vectors, np.float32
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The vectors are not a matrix of numbers ({error}). Give a row for each node."
        ) from error
    if matrix.ndim != 2 or len(matrix) != graph.n_nodes:
        raise InputError(
            f"The vectors have shape {matrix.shape}. Give a row for each of the {graph.n_nodes:,} nodes."
        )
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(f"The vector in row {row} holds {matrix[row, column]}. Give finite vectors.")
    return matrix
