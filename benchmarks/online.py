"""One new node through `Online`, against `transform` of the whole graph with that node added."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from tables import parser_for, print_header, print_row, seconds_of

from canonode import Embedder, Graph, Online, make_model, read_graph
from canonode.answers.nearest import unit_rows
from canonode.evaluation import load_dataset


def loaded(name: str) -> Graph:
    if name != "facebook-tables":
        return load_dataset(name)
    folder = Path(os.environ["CANONODE_DATA"], "tables", "facebook")
    tables = [folder / "facebook.json", folder / "facebook_target.csv"]
    return read_graph(folder / "facebook_edges.csv", nodes=tables, label="page_type")


def part(graph: Graph, rows: np.ndarray) -> Graph:
    return Graph(
        ids=graph.ids[rows],
        adjacency=graph.adjacency[rows][:, rows].sorted_indices(),
        features=None if graph.features is None else graph.features[rows],
        columns=graph.columns and graph.columns.take(rows),
    )


def repeated(graph: Graph, times: int) -> Graph:
    """Copies, of which the first keeps its ids. An edge to the copy before lets a model place a node."""
    rows = np.tile(np.arange(graph.n_nodes), times)
    edges = sparse.block_diag([graph.adjacency] * times, format="csr")
    to_next = sparse.eye_array(len(rows), k=graph.n_nodes, dtype=np.float32)
    return Graph(
        ids=np.concatenate([graph.ids + copy * 10**9 for copy in range(times)]),
        adjacency=sparse.csr_array(edges + to_next + to_next.T).sorted_indices(),
        features=None if graph.features is None else graph.features[rows],
        columns=graph.columns and graph.columns.take(rows),
    )


def arguments(graph: Graph, row: int, old: np.ndarray) -> dict[str, Any]:
    return {
        "neighbours": graph.ids[np.intersect1d(graph.adjacency[[row]].indices, old)].tolist(),
        "columns": graph.columns and graph.columns.slice(row, 1).to_pylist()[0],
        "features": None if graph.features is None else graph.features[[row]],
        "id": graph.ids[row],
    }


def milliseconds(onlines: list[Online], calls: list[dict[str, Any]]) -> np.ndarray:
    """A row for each of `onlines`. They take turns at going first, so that caches favour none."""
    times = np.empty((len(onlines), len(calls)))
    for number, call in enumerate(calls):
        for at in np.roll(np.arange(len(onlines)), number):
            times[at, number] = 1000 * seconds_of(partial(onlines[at].embed, **call))
    return times


def references(model: Embedder, graph: Graph, old: np.ndarray, new: np.ndarray, at_once: int) -> np.ndarray:
    """`transform` with the nodes added `at_once` at a time, without their edges to each other."""
    vectors = []
    for group in np.split(new, range(at_once, len(new), at_once)):
        grown = part(graph, np.concatenate([old, group]))
        edges = grown.adjacency.tocoo()
        edges.data[(edges.row >= len(old)) & (edges.col >= len(old))] = 0
        edges.eliminate_zeros()
        vectors.append(model.transform(replace(grown, adjacency=edges.tocsr()))[len(old) :].copy())
    return np.concatenate(vectors)


def measure(graph: Graph, method: str, n_new: int, at_once: int, times: int) -> list[str]:
    order = np.random.default_rng(0).permutation(graph.n_nodes)
    old = np.sort(order[n_new:])
    new = order[:n_new][np.diff(graph.adjacency[order[:n_new]][:, old].indptr) > 0]
    before = part(graph, old)
    model = make_model(method, random_state=0).fit(before)
    onlines, calls = [Online(model, before)], [arguments(graph, row, old) for row in new]
    served = np.array([onlines[0].embed(**call) for call in calls])
    expected = references(model, graph, old, new, at_once)
    # A node whose neighbours have no place gets zeros from both, and counts as agreeing only then.
    are_zero = ~served.any(1) & ~expected.any(1)
    cosines = np.where(are_zero, 1, (unit_rows(served) * unit_rows(expected)).sum(1))
    whole = 1000 * min(seconds_of(model.transform, before) for _ in range(2))
    if times > 1:
        onlines.append(Online(model, repeated(before, times)))
    each = milliseconds(onlines, calls)
    return [
        *(f"{value:.4f}" for value in np.quantile(cosines, [0.5, 0.05, 0])),
        f"{whole:.0f}",
        f"{np.median(each[0]):.2f}",
        f"{np.quantile(each[0], 0.95):.2f}",
        f"1/{whole / np.median(each[0]):.0f}",
        f"{np.median(each[1]):.2f}" if times > 1 else "",
    ]


def main() -> None:
    parser = parser_for(__doc__, ["facebook", "facebook-tables", "photo"])
    parser.add_argument("--methods", nargs="+", default=["auto", "link-cca"])
    parser.add_argument("--nodes", type=int, default=100, help="How many nodes the fit does not see.")
    parser.add_argument("--at-once", type=int, default=25, help="New nodes in each reference; 1 is exact.")
    parser.add_argument("--times", type=int, default=10, help="The size of the larger facebook; 1 skips it.")
    options = parser.parse_args()
    print_header(
        *("graph", "method", "cosine, median", "5th percentile", "least", "transform, ms"),
        *("one node, median ms", "95th percentile", "share", f"on {options.times} times the graph, ms"),
    )
    for name in options.datasets:
        graph = loaded(name)
        variants = {name: graph}
        if graph.columns is None:
            variants[f"{name} without features"] = replace(graph, features=None)
        times = options.times if name == "facebook" else 1
        for title, variant in variants.items():
            for method in options.methods:
                print_row(title, method, *measure(variant, method, options.nodes, options.at_once, times))


if __name__ == "__main__":
    main()
