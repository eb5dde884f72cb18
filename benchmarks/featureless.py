"""The default method without features, against DeepWalk on gensim. Run it while nothing else does."""

import os
import time
from dataclasses import replace
from statistics import median

import numpy as np
from gensim.models import Word2Vec
from tables import parser_for, percent, print_header, print_row

from canonode import Graph, embed
from canonode.evaluation import load_dataset, standard_probe

GRAPHS = ["cora", "photo", "pubmed_nofeatures", "airports_usa", "com_dblp"]


def deepwalk(graph: Graph, random_state: int) -> np.ndarray:
    """10 walks of 40 from each node, window 5, 128 dimensions, one pass on every core.

    Five negative samples are gensim's default, and faster than the original's hierarchical softmax.
    """
    rng, edges = np.random.default_rng(random_state), graph.adjacency
    degrees = np.diff(edges.indptr)
    steps = [np.concatenate([rng.permutation(graph.n_nodes) for _ in range(10)])]
    for _ in range(39):
        here = steps[-1]
        chosen = edges.indptr[here] + (rng.random(len(here)) * degrees[here]).astype(int)
        steps.append(np.where(degrees[here] > 0, edges.indices[np.minimum(chosen, edges.nnz - 1)], here))
    names = np.array([str(node) for node in range(graph.n_nodes)], dtype=object)
    walks = names[np.stack(steps, 1)].tolist()
    model = Word2Vec(
        walks,
        vector_size=128,
        window=5,
        min_count=0,
        sg=1,
        epochs=1,
        workers=os.cpu_count(),
        seed=random_state,
    )
    return model.wv[names.tolist()]


def main() -> None:
    parser = parser_for(__doc__, GRAPHS)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    print_header("graph", "default", "DeepWalk, one run", "default, s", "DeepWalk, s", "faster by")
    for name in options.datasets:
        graph = replace(load_dataset(name), features=None)
        start = time.perf_counter()
        walked = deepwalk(graph, 0)
        slow = time.perf_counter() - start
        ours, theirs, seconds = [], [], []
        for seed in range(options.seeds):
            start = time.perf_counter()
            vectors = embed(graph, device="cpu", random_state=seed)
            seconds.append(time.perf_counter() - start)
            ours.append(standard_probe(vectors, graph, seed=seed).test)
            theirs.append(standard_probe(walked, graph, seed=seed).test)
        fast = median(seconds)
        print_row(name, percent(ours), percent(theirs), f"{fast:.2f}", f"{slow:.1f}", f"{slow / fast:.1f}×")


if __name__ == "__main__":
    main()
