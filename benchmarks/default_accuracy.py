"""Accuracy of the default method: beside its simpler relatives on test nodes, or ablated on validation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import normalize
from tables import PUBLISHED, parser_for, percent, print_header, print_row

from canonode import CCASSG, Graph, GraphCCA
from canonode.evaluation import load_dataset, paper_probe, standard_probe
from canonode.features import Featurizer

GRAPHS = [*PUBLISHED, "blogcatalog", "wiki", "facebook", "actor", "chameleon_filtered"]
PARTS = ["cca", "adaptation", "own", "neighbours", "diffusion", "community", "degree", "lift"]
Method = Callable[[Graph, int], np.ndarray]


def default_without(*parts: str) -> Method:
    estimator = type("Ablated", (GraphCCA,), {"_without": frozenset(parts)})
    return lambda graph, seed: estimator(random_state=seed).fit_transform(graph)


def features_alone(graph: Graph, seed: int) -> np.ndarray:
    return TruncatedSVD(512, n_iter=2, random_state=seed).fit_transform(Featurizer.fit(graph)[1])


def trained(graph: Graph, seed: int) -> np.ndarray:
    return CCASSG(random_state=seed).fit_transform(graph)


METHODS: dict[str, Method] = {
    "default": default_without(),
    "features": features_alone,
    "no-cca": default_without("cca"),
    "cca-ssg": trained,
}


def load(name: str) -> Graph:
    """A named graph, or one of the made-up kinds that the real ones lack."""
    rng = np.random.default_rng(0)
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
        graph, scores, paper = load(name), {method: [] for method in methods}, []
        for seed in seeds:
            for method in methods:
                vectors = METHODS[method](graph, seed)
                scores[method].append(standard_probe(vectors, graph, seed=seed).test)
                if method == "default" and name in PUBLISHED:
                    paper.append(paper_probe(vectors, graph, recipe=name, seed=seed).test)
        print_row(name, *map(percent, scores.values()), percent(paper) if paper else "")


def ablate(names: list[str], seeds: range) -> None:
    variants = {"whole": default_without(), **{f"no {part}": default_without(part) for part in PARTS}}
    print_header("graph", *variants)
    table = []
    for name in names:
        graph = load(name)
        table.append(
            [
                100
                * np.mean(
                    [standard_probe(method(graph, seed), graph, seed=seed).validation for seed in seeds]
                )
                for method in variants.values()
            ]
        )
        print_row(name, *(f"{score:.1f}" for score in table[-1]))
    print_row("mean", *(f"{score:.2f}" for score in np.mean(table, 0)))


def main() -> None:
    parser = parser_for(__doc__, GRAPHS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--ablate", action="store_true")
    options = parser.parse_args()
    if options.ablate:
        ablate(options.datasets, range(options.seeds))
    else:
        compare(options.datasets, options.methods, range(options.seeds))


if __name__ == "__main__":
    main()
