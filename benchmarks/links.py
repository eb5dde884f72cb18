"""Link prediction with a tenth of the edges hidden: the default method, the baselines of `check`, and GAE."""

from collections import defaultdict

import numpy as np
from tables import parser_for, percent, print_header, print_row

from canonode import Graph, embed
from canonode.evaluation import load_dataset
from canonode.evaluation.verdict import baseline_scores
from canonode.links.hiding import hide_edges
from canonode.links.pair_scores import LinkScore, Ranking, cosines, pair_scores

GAE_SETTINGS = {"our defaults": {}, "as published": {"recipe": "cora"}}


def score_all(graph: Graph, seed: int) -> dict[str, LinkScore]:
    """The same hidden edges and unconnected pairs as in `check(graph, random_state=seed)`."""
    held = hide_edges(graph, 0.1, seed)
    vectors = embed(held.graph, random_state=seed)
    scores = {
        "default": pair_scores(vectors, held.pairs, held.graph),
        "default, cosine alone": cosines(vectors, held.pairs),
    }
    scores |= baseline_scores(held, seed)
    for title, settings in GAE_SETTINGS.items():
        vectors = embed(held.graph, "gae", random_state=seed, **settings)
        scores[f"GAE, {title}"] = pair_scores(vectors, held.pairs, held.graph)
        scores[f"GAE, {title}, cosine alone"] = cosines(vectors, held.pairs)
        scores[f"GAE, {title}, inner product"] = np.prod(vectors[held.pairs], 1).sum(1)
    return {name: Ranking.of(values, len(held.edges)).score for name, values in scores.items()}


def main() -> None:
    parser = parser_for(__doc__, ["cora", "citeseer", "photo"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print_header("", *(f"{name} {metric}" for name in options.datasets for metric in ("AUC", "AP")))
    rows = defaultdict(list)
    for name in options.datasets:
        graph = load_dataset(name)
        runs = [score_all(graph, seed) for seed in range(options.seeds)]
        for scorer in runs[0]:
            rows[scorer] += map(percent, zip(*(run[scorer] for run in runs), strict=True))
    for scorer, cells in rows.items():
        print_row(scorer, *cells)


if __name__ == "__main__":
    main()
