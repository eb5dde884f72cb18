"""Yesterday's classifier on today's refit, with and without alignment, beside one that is trained anew."""

from dataclasses import replace

import numpy as np
from sklearn.preprocessing import normalize
from tables import parser_for, percent, print_header, print_row

import canonode as cn
from canonode.evaluation import load_dataset
from canonode.evaluation.probes import standard_classifier


def scores(graph: cn.Graph, share: float, method: str, seed: int, validation: bool) -> list[float]:
    """The labels for training are those of old nodes. The scored nodes are old and new."""
    order = np.random.default_rng(seed).permutation(graph.n_nodes)
    old = np.sort(order[: int((1 - share) * graph.n_nodes)])
    train, valid, test = np.split(order, [graph.n_nodes // 10, graph.n_nodes // 5])
    features = None if graph.features is None else graph.features[old]
    before = cn.embed(
        cn.Graph.from_arrays(graph.adjacency[old][:, old], features, graph.ids[old]),
        method,
        random_state=seed,
    )
    plain = cn.embed(graph, method, random_state=seed)
    aligned = cn.embed(graph, method, random_state=seed, align_to=cn.Vectors(graph.ids[old], before))

    def accuracy(fitted_on: np.ndarray, nodes: np.ndarray, applied_to: np.ndarray) -> float:
        """The classifier keeps its mean, as one in production does."""
        mean, scored = fitted_on.mean(0), valid if validation else test
        parts = [
            (normalize(fitted_on[nodes.searchsorted(rows)] - mean), graph.labels[rows])
            for rows in (train, valid)
        ]
        if applied_to.shape[1] != len(mean):
            return np.nan
        return standard_classifier(*parts).score(normalize(applied_to[scored] - mean), graph.labels[scored])

    return [
        accuracy(before, old, plain),
        accuracy(before, old, aligned),
        accuracy(plain, np.arange(graph.n_nodes), plain),
    ]


def main() -> None:
    parser = parser_for(__doc__, ["facebook", "photo"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--validation", action="store_true", help="Score the validation nodes.")
    options = parser.parse_args()
    print_header("graph", "new nodes", "not aligned", "aligned", "trained anew")
    for name in options.datasets:
        graph = load_dataset(name)
        for title, variant in ((name, graph), (f"{name} without features", replace(graph, features=None))):
            for share in (0.02, 0.1):
                found = [
                    scores(variant, share, options.method, seed, options.validation)
                    for seed in range(options.seeds)
                ]
                print_row(title, f"{share:.0%}", *map(percent, np.transpose(found)))


if __name__ == "__main__":
    main()
