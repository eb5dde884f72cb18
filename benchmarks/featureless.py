"""The default method without features, against DeepWalk on gensim. Run it while nothing else does."""

import os
import time
from dataclasses import replace
from statistics import median

from tables import parser_for, percent, print_header, print_row

from canonode import embed
from canonode.evaluation import load_dataset, standard_probe

GRAPHS = ["cora", "photo", "pubmed_nofeatures", "airports_usa", "com_dblp"]


def main() -> None:
    parser = parser_for(__doc__, GRAPHS)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    print_header("graph", "default", "DeepWalk, one run", "default, s", "DeepWalk, s", "faster by")
    for name in options.datasets:
        graph = replace(load_dataset(name), features=None)
        start = time.perf_counter()
        walked = embed(graph, "deepwalk", n_jobs=os.cpu_count(), random_state=0)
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
