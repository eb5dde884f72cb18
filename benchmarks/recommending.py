"""Suggested links: their recall, their speed beside implicit's ALS, their growth, and what each part earns.

python benchmarks/recommending.py recall|ablation [--datasets NAME...] [--validation]
python benchmarks/recommending.py heart|speed|growth
"""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from link_tasks import ONE_KIND, TWO_KINDS, Task, data_path, load_task
from planted import generate
from scipy import sparse
from tables import parser_for, print_header, print_row
from threadpoolctl import threadpool_limits

import canonode as cn
from canonode.bench.peak_memory import peak_bytes
from canonode.evaluation import load_dataset
from canonode.links.choices import Choices
from canonode.links.pair_scores import first_side
from canonode.links.quality import baseline_lists
from canonode.methods.recommender import lessons

ROWS_AT_ONCE = 1024
EDGES_A_NODE = 10
ROUNDS = 3
ABLATIONS = {
    "whole": (),
    "no directions": ("spectral",),
    "no votes": ("vote",),
    "no shared neighbours": ("allocation", "shared", "overlap"),
    "no columns": ("content",),
    "no rare words": ("words",),
    "fixed rule": (),
}


def recommend(task: Task, kind: type = cn.Recommender) -> np.ndarray:
    return task.lists_in(kind(random_state=0).fit(task.graph).recommend(task.k, task.asked))


def link_cca(task: Task) -> np.ndarray:
    """An exact search by dot product, as a vector database would do it."""
    graph, asked = task.graph, task.asked
    vectors = cn.embed(graph, "link-cca", random_state=0)
    first = 0 if task.side is None else int(np.sum(graph.sides == task.side))
    taken, lists = (graph.adjacency + sparse.eye_array(graph.n_nodes)).tocsr()[:, first:], []
    scores = np.empty((ROWS_AT_ONCE, graph.n_nodes - first), np.float32)
    for rows in np.split(asked, range(ROWS_AT_ONCE, len(asked), ROWS_AT_ONCE)):
        # NumPy's product, which the search of ALS uses too.
        block = np.matmul(vectors[rows], vectors[first:].T, out=scores[: len(rows)])
        block[taken[rows].nonzero()] = -np.inf
        lists.append(first + torch.from_numpy(block).topk(task.k).indices.numpy())
    return np.concatenate(lists)


def links(task: Task) -> np.ndarray:
    vectors = cn.embed(task.graph, random_state=0)
    return task.lists_in(cn.suggest_links(vectors, task.graph, task.k, node=task.asked))


def als(task: Task) -> np.ndarray:
    from implicit.als import AlternatingLeastSquares

    n_users = int(np.sum(task.graph.sides == task.side))
    ratings = sparse.csr_matrix(task.graph.adjacency[:n_users, n_users:])
    ratings.data /= np.median(ratings.data)
    # It has threads of its own, and asks for this.
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors=128, regularization=30, alpha=10, random_state=0)
        model.fit(ratings, show_progress=False)
        return n_users + model.recommend(task.asked, ratings[task.asked], N=task.k)[0]


def recall(names: list[str], validation: bool) -> None:
    print_header("graph", "recommend", "link-cca", "links", "ALS", "popularity", "common neighbours")
    for name in names:
        task = load_task(name, validation)
        simple = baseline_lists(Choices(task.graph.adjacency, first_side(task.graph)), task.asked, task.k)
        found = [recommend(task), link_cca(task), links(task), task.side and als(task), *simple.values()]
        print_row(name, *("" if lists is None else f"{task.recall(lists):.2f}" for lists in found))


def ablation(names: list[str], _: bool) -> None:
    """Always on links cut from the training part. The candidates stay the same."""
    print_header("graph", *ABLATIONS)
    for name in names:
        task, cells = load_task(name, validation=True), []
        for title, words in ABLATIONS.items():
            with patch.object(lessons, "FEWEST_EDGES", np.inf) if title == "fixed rule" else nullcontext():
                cells.append(
                    task.recall(recommend(task, type("Part", (cn.Recommender,), {"_without": words})))
                )
        print_row(name, *(f"{cell:.1f}" for cell in cells))


def heart(_: list[str], validation: bool) -> None:
    """Resource allocation checks the protocol: its published mean reciprocal rank is 10.84."""
    split, part = np.load(data_path("links/heart_citeseer.npz")), "valid" if validation else "test"
    whole, known = load_dataset("citeseer"), split["train_pos"]
    edges = sparse.coo_array((np.ones(len(known)), known.T), whole.adjacency.shape)
    graph = cn.Graph.from_arrays(edges, whole.features)
    pairs = np.concatenate([split[f"{part}_pos"][:, None], split[f"heart_{part}_neg"]], 1)
    ends, degrees = pairs.reshape(-1, 2).T, graph.adjacency.sum(1).clip(1)
    allocation = (graph.adjacency.astype(float) / degrees).tocsr() @ graph.adjacency

    def reciprocal_rank(scores: np.ndarray) -> float:
        own, others = np.split(scores.reshape(len(pairs), -1), [1], 1)
        return 100 * np.mean(1 / (1 + ((others > own).sum(1) + (others >= own).sum(1)) / 2))

    ours = [
        reciprocal_rank(cn.Recommender(random_state=seed).fit(graph).score_pairs(*ends)) for seed in range(5)
    ]
    print_header("score_pairs, 5 seeds", "resource allocation")
    print_row(f"{np.mean(ours):.2f} ± {np.std(ours):.2f}", f"{reciprocal_rank(allocation[*ends]):.2f}")


def _timed(method, name: str) -> tuple[float, int, float]:
    task = load_task(name)
    start = time.perf_counter()
    lists = method(task)
    return time.perf_counter() - start, peak_bytes(), task.recall(lists)


def _timed_growth(edges: Path) -> tuple[float, int]:
    graph = cn.read_graph(edges)
    start = time.perf_counter()
    cn.Recommender(random_state=0).fit(graph).recommend(20)
    return time.perf_counter() - start, peak_bytes()


def _in_a_new_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def speed(*_: object) -> None:
    """The fit, and then 20 items for every user of Gowalla: medians, with the whole process's memory."""
    print_header("method", "seconds", "over ALS", "peak GB", "recall@20")
    methods = (als, link_cca, recommend)
    rounds = [[_in_a_new_process(_timed, method, "gowalla") for method in methods] for _ in range(ROUNDS)]
    runs = {method.__name__: run for method, run in zip(methods, np.median(rounds, 0), strict=True)}
    for name, (seconds, size, found) in runs.items():
        print_row(
            name, f"{seconds:.1f}", f"{seconds / runs['als'][0]:.2f}", f"{size / 1e9:.2f}", f"{found:.2f}"
        )


def growth(*_: object) -> None:
    """The fit, and then 20 suggestions for every node of a graph with hubs."""
    print_header("nodes", "seconds", "peak GB")
    for n_nodes in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            generate(Path(folder), n_nodes, EDGES_A_NODE * n_nodes)
            seconds, size = _in_a_new_process(_timed_growth, Path(folder) / "edges.parquet")
        print_row(f"{n_nodes:,}", f"{seconds:.0f}", f"{size / 1e9:.2f}")


def main() -> None:
    measures = {measure.__name__: measure for measure in (recall, ablation, heart, speed, growth)}
    parser = parser_for(__doc__, [*TWO_KINDS, *ONE_KIND])
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--validation", action="store_true", help="Score links cut from the training part.")
    options = parser.parse_args()
    measures[options.measure](options.datasets, options.validation)


if __name__ == "__main__":
    main()
