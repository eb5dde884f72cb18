"""Hide a fifth of the nodes, fit, train a probe on the old vectors, and score the new ones."""

from dataclasses import replace

import numpy as np
from tables import parser_for, percent, print_header, print_row

from canonode import Graph, make_model
from canonode.evaluation import load_dataset, standard_probe
from canonode.graph.record import Split


def scores(graph: Graph, method: str, seed: int) -> tuple[float, float]:
    """The accuracy on the hidden nodes after `transform`, and after a fit on the whole graph."""
    order = np.random.default_rng(seed).permutation(graph.n_nodes)
    new, train, validation, _ = np.split(order, np.array([2, 3, 4]) * graph.n_nodes // 10)
    old = np.setdiff1d(order, new)
    features = None if graph.features is None else graph.features[old]
    model = make_model(method, random_state=seed)
    old_vectors = model.fit_transform(
        Graph.from_arrays(graph.adjacency[old][:, old], features, graph.ids[old])
    )
    served = model.transform(graph)
    served[old] = old_vectors
    task = replace(graph, split=Split(train, validation, new))
    return standard_probe(served, task).test, standard_probe(model.fit_transform(graph), task).test


def main() -> None:
    parser = parser_for(__doc__, ["cora", "citeseer", "photo"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--methods", nargs="+", default=["auto", "cca-ssg"])
    options = parser.parse_args()
    print_header("graph", "method", "transform", "refit", "difference")
    for name in options.datasets:
        graph = load_dataset(name)
        for title, variant in ((name, graph), (f"{name} without features", replace(graph, features=None))):
            for method in options.methods:
                served, refit = np.transpose([scores(variant, method, seed) for seed in range(options.seeds)])
                print_row(
                    title, method, percent(served), percent(refit), f"{100 * np.mean(served - refit):+.1f}"
                )


if __name__ == "__main__":
    main()
