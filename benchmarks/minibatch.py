"""Accuracy of CCA-SSG in mini-batches beside full batch, with the published settings and the same seeds."""

import time

import numpy as np
from tables import parser_for, percent, print_header, print_row

from canonode import CCASSG
from canonode.evaluation import load_dataset, paper_probe, standard_probe


def main() -> None:
    parser = parser_for(__doc__, ["photo", "physics"])
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[0, 512], help="0 is full batch")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--validation", action="store_true", help="score validation nodes, to choose by")
    options = parser.parse_args()
    part = "validation" if options.validation else "test"
    print_header("graph", "batch", "seeds", f"paper's probe, {part}", f"standard probe, {part}", "seconds")
    for name in options.datasets:
        graph = load_dataset(name)
        for size in options.batch_sizes:
            paper, standard, seconds = [], [], []
            for seed in range(options.seeds):
                model = CCASSG.from_recipe(name, random_state=seed, batch_size=size or None)
                start = time.perf_counter()
                vectors = model.fit_transform(graph)
                seconds.append(time.perf_counter() - start)
                paper.append(getattr(paper_probe(vectors, graph, recipe=name, seed=seed), part))
                standard.append(getattr(standard_probe(vectors, graph, seed=seed), part))
            batch = f"{size:,} ({size / graph.n_nodes:.0%})" if size else "full"
            print_row(name, batch, len(paper), percent(paper), percent(standard), f"{np.mean(seconds):.1f}")


if __name__ == "__main__":
    main()
