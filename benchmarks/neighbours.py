"""Measure the answers on the default method's vectors: the searches, the clusters or the labels.

python benchmarks/neighbours.py search --datasets facebook
"""

import time
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import normalized_mutual_info_score
from tables import parser_for, print_header, print_row

import canonode as cn
from canonode.answers.nearest import nearest_rows
from canonode.evaluation import load_dataset, split_nodes
from canonode.vectors.vector_files import Vectors

K = 10
MOST_SEARCHED = 150_000
CHECKED_NODES = 2048
DRAWS = 20
BINS = 10


def search(name: str, _: cn.Graph | None, vectors: NDArray[np.float32]) -> None:
    """Processor times, the exact one scaled up from a sample. A tie with the true tenth counts as found."""
    vectors = vectors[np.random.default_rng(0).permutation(len(vectors))[:MOST_SEARCHED]]
    sample = np.arange(min(CHECKED_NODES, len(vectors)))
    start = time.process_time()
    exact = nearest_rows(vectors, K, sample)
    middle = time.process_time()
    approximate = cn.similar(Vectors(np.arange(len(vectors)), vectors), None, K, exact=False)
    times = (middle - start) * len(vectors) / len(sample), time.process_time() - middle
    recall = np.mean(approximate["cosine"].to_numpy().reshape(-1, K)[sample] >= exact.cosines[:, -1:])
    print_row(name, f"{len(vectors):,}", vectors.shape[1], *(f"{s:.1f}" for s in times), f"{recall:.1%}")


def clusters(name: str, graph: cn.Graph, vectors: NDArray[np.float32]) -> None:
    nodes, n_classes = split_nodes(graph).validation, int(graph.labels.max()) + 1
    chosen, told = (cn.clusters(vectors, k, graph=graph)["cluster"].to_numpy() for k in (None, n_classes))
    scores = [f"{normalized_mutual_info_score(graph.labels[nodes], g[nodes]):.2f}" for g in (chosen, told)]
    print_row(name, n_classes, chosen.max() + 1, *scores)


def labels(name: str, graph: cn.Graph, vectors: NDArray[np.float32]) -> None:
    nodes = split_nodes(graph).validation
    pool = np.setdiff1d(np.flatnonzero(graph.labels >= 0), nodes)
    for each in (1, 5, 20):
        figures = []
        for seed in range(DRAWS):
            order, known = np.random.default_rng(seed).permutation(pool), np.full(graph.n_nodes, -1)
            for group in range(graph.labels.max() + 1):
                known[order[graph.labels[order] == group][:each]] = group
            table = cn.predict_labels(vectors, graph=replace(graph, labels=known, classes=None))
            table = table.take(np.searchsorted(np.flatnonzero(known < 0), nodes))
            is_right, confidence = (
                np.equal(table["label"], graph.labels[nodes]),
                table["confidence"].to_numpy(),
            )
            gaps = np.bincount((confidence * BINS).astype(int).clip(max=BINS - 1), confidence - is_right)
            figures.append([is_right.mean(), confidence.mean(), np.abs(gaps).sum() / len(nodes)])
        print_row(name, each, *(f"{100 * figure:.1f}" for figure in np.mean(figures, axis=0)))


HEADERS = {
    search: ("nodes", "dimensions", "exact, s", "approximate, s", "recall"),
    clusters: ("classes", "clusters chosen", "NMI", "NMI with k given"),
    labels: ("labels a class", "accuracy", "mean confidence", "calibration error"),
}


def main() -> None:
    measures = {measure.__name__: measure for measure in HEADERS}
    parser = parser_for(__doc__, ["cora", "photo"])
    parser.add_argument("answer", choices=measures)
    parser.add_argument("--vectors", help="A file of vectors to search, in place of the data sets.")
    options = parser.parse_args()
    print_header("graph", *HEADERS[measures[options.answer]])
    if options.vectors:
        search(options.vectors, None, cn.read_vectors(options.vectors).vectors)
        return
    for name in options.datasets:
        graph = load_dataset(name)
        measures[options.answer](name, graph, cn.embed(graph, random_state=0))


if __name__ == "__main__":
    main()
