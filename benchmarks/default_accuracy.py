"""The default method's labels and nearest nodes beside simpler relatives, or ablated on validation data."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
from link_tasks import ONE_KIND, Task, load_task
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import normalize
from tables import PUBLISHED, parser_for, percent, print_header, print_row

from canonode import CCASSG, Graph, GraphCCA
from canonode.evaluation import load_dataset, paper_probe, standard_probe
from canonode.features import Featurizer

GRAPHS = [*PUBLISHED, "blogcatalog", "wiki", "facebook", "actor", "chameleon_filtered"]
PARTS = ["cca", "own", "neighbours", "diffusion", "community", "sketch", "degree", "roles", "lift"]
Method = Callable[[Graph, int], np.ndarray]
Score = Callable[[str, Method, int], float]


def default_without(*parts: str) -> Method:
    estimator = type("Ablated", (GraphCCA,), {"_without": frozenset(parts)})
    return lambda graph, seed: estimator(random_state=seed).fit_transform(graph)


def features_alone(graph: Graph, seed: int) -> np.ndarray:
    features = Featurizer.fit(graph)[1]
    return TruncatedSVD(min(512, features.shape[1]), n_iter=2, random_state=seed).fit_transform(features)


def trained(graph: Graph, seed: int) -> np.ndarray:
    return CCASSG(random_state=seed).fit_transform(graph)


def untrained(graph: Graph, seed: int) -> np.ndarray:
    return CCASSG(epochs=0, random_state=seed).fit_transform(graph)


def plain_smoothing(graph: Graph, seed: int) -> np.ndarray:
    """Three steps over the edges and a loop at each node."""
    looped = graph.adjacency + sparse.eye_array(graph.n_nodes)
    scale = sparse.diags_array(looped.sum(1) ** -0.5)
    step, vectors = scale @ looped @ scale, graph.features
    vectors = vectors.toarray() if sparse.issparse(vectors) else vectors
    return (step @ (step @ (step @ vectors))).astype(np.float32)


def without_columns(graph: Graph, seed: int) -> np.ndarray:
    return GraphCCA(random_state=seed).fit_transform(replace(graph, features=None))


METHODS: dict[str, Method] = {
    "default": default_without(),
    "features": features_alone,
    "no-cca": default_without("cca"),
    "cca-ssg": trained,
    "untrained": untrained,
    "smoothing": plain_smoothing,
    "no-columns": without_columns,
}


def load(name: str, seed: int) -> Graph:
    """A named graph, or one of the made-up kinds that the real ones lack."""
    rng = np.random.default_rng(seed)
    if name == "noisy-columns":
        # Six blocks of 100 nodes, and 16 columns of unit noise around centres of spread 0.35.
        blocks = np.arange(600) // 100
        linked = np.triu(rng.random((600, 600)) < np.where(blocks[:, None] == blocks, 0.04, 0.008), 1)
        columns = 0.35 * rng.normal(size=(6, 16))[blocks] + rng.normal(size=(600, 16))
        return replace(Graph.from_arrays(sparse.csr_array(linked), columns), labels=blocks)
    if name == "noise-for-columns":
        graph = load_dataset("cora")
        return replace(graph, features=rng.normal(size=(graph.n_nodes, 16)).astype(np.float32))
    if name == "few-columns":
        # Photo's features cut down to 12 columns, mixed and given scales from 0.01 to 10,000.
        graph = load_dataset("photo")
        columns = TruncatedSVD(12, random_state=0).fit_transform(normalize(graph.features))
        mixed = columns @ rng.normal(size=(12, 12)) * 10 ** rng.uniform(-2, 4, 12)
        return replace(graph, features=mixed.astype(np.float32))
    if name == "minesweeper":
        # Half the cells of a grid show how many mines they touch. The label is whether a cell is a mine.
        line = sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(70, 70))
        grid = Graph.from_arrays(sparse.kron(line, line))
        mines = (rng.random(grid.n_nodes) < 0.4).astype(np.int64)
        shown = np.where(rng.random(grid.n_nodes) < 0.5, grid.adjacency @ mines, 9).astype(int)
        return replace(grid, features=np.eye(10, dtype=np.float32)[shown], labels=mines)
    if name in ("useless-features", "useless-edges"):
        # Photo's features shuffled across its nodes, without or with the labels.
        graph = load_dataset("photo")
        order = rng.permutation(graph.n_nodes)
        labels = graph.labels[order] if name == "useless-edges" else graph.labels
        return replace(graph, features=graph.features[order], labels=labels)
    return load_dataset(name)


def compare(names: list[str], methods: list[str], seeds: range) -> None:
    print_header("graph", *methods, "default, paper's probe")
    for name in names:
        scores, paper = {method: [] for method in methods}, []
        for seed in seeds:
            graph = load(name, seed)
            for method in methods:
                vectors = METHODS[method](graph, seed)
                scores[method].append(standard_probe(vectors, graph, seed=seed).test)
                if method == "default" and name in PUBLISHED:
                    paper.append(paper_probe(vectors, graph, recipe=name, seed=seed).test)
        print_row(name, *map(percent, scores.values()), percent(paper) if paper else "")


def recall_by_cosine(task: Task, vectors: np.ndarray) -> float:
    """In %, of the unseen links among the nearest nodes that are not linked yet."""
    rows, lists = torch.from_numpy(normalize(vectors)), []
    taken = (task.graph.adjacency + sparse.eye_array(len(rows))).tocsr()
    for asked in np.array_split(task.asked, 16):
        cosines = rows[asked] @ rows.T
        cosines[taken[asked].nonzero()] = -np.inf
        lists.append(cosines.topk(task.k).indices.numpy())
    return task.recall(np.concatenate(lists))


def print_means(names: list[str], methods: dict[str, Method], seeds: range, score: Score) -> None:
    print_header("graph", *methods)
    table = []
    for name in names:
        table.append([np.mean([score(name, method, seed) for seed in seeds]) for method in methods.values()])
        print_row(name, *(f"{value:.1f}" for value in table[-1]))
    print_row("mean", *(f"{value:.2f}" for value in np.mean(table, 0)))


def main() -> None:
    parser = parser_for(__doc__, GRAPHS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS)[:4])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--ablate", action="store_true", help="Leave out each part, on validation data.")
    parser.add_argument("--links", action="store_true", help="Score hidden links in place of labels.")
    options = parser.parse_args()
    seeds, task_of = range(options.seeds), cache(partial(load_task, validation=options.ablate))
    methods = {name: METHODS[name] for name in options.methods}
    if options.ablate:
        methods = {"whole": default_without(), **{f"no {part}": default_without(part) for part in PARTS}}

    def recall(name: str, method: Method, seed: int) -> float:
        return recall_by_cosine(task_of(name), method(task_of(name).graph, seed))

    def accuracy(name: str, method: Method, seed: int) -> float:
        graph = load(name, seed)
        return 100 * standard_probe(method(graph, seed), graph, seed=seed).validation

    if options.links:
        print_means([name for name in ONE_KIND if name in options.datasets], methods, seeds, recall)
    elif options.ablate:
        print_means(options.datasets, methods, seeds, accuracy)
    else:
        compare(options.datasets, options.methods, seeds)


if __name__ == "__main__":
    main()
