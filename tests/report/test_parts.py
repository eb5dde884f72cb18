from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from canonode import Graph, prepare
from canonode.report import parts
from canonode.report.parts import connected_rows, sampled_rows, subgraph
from canonode.store.stored_graph import open_store


@pytest.fixture(scope="module")
def towns():
    """200 towns of 50 nodes in shuffled order, with most edges inside a town."""
    rng = np.random.default_rng(0)
    sources = rng.integers(10_000, size=50_000)
    inside = sources // 50 * 50 + rng.integers(50, size=len(sources))
    targets = np.where(rng.random(len(sources)) < 0.9, inside, rng.integers(10_000, size=len(sources)))
    order = rng.permutation(10_000)
    return Graph.from_arrays(sparse.coo_array((np.ones(len(sources)), (order[sources], order[targets]))))


@pytest.mark.parametrize("stored", [False, True])
def test_a_subgraph_equals_slicing(planted, stored, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_ENTRIES_AT_ONCE", 7)
    graph = planted(200, degree=3)
    weighted = sparse.triu(graph.adjacency).multiply(1 + np.arange(200))
    graph = replace(
        graph,
        ids=np.array([f"n{i}" for i in range(200)], object),
        adjacency=Graph.from_arrays(weighted).adjacency,
        columns=pa.table({"size": np.arange(200.0)}),
        sides=np.array(["a", "b"] * 100, object),
    )
    rows = np.flatnonzero(np.arange(200) % 3)
    part = subgraph(open_store(prepare(graph, to=tmp_path / "store")) if stored else graph, rows)
    np.testing.assert_array_equal(part.adjacency.toarray(), graph.adjacency.toarray()[np.ix_(rows, rows)])
    np.testing.assert_array_equal(part.features.toarray(), graph.features.toarray()[rows])
    assert part.adjacency.has_sorted_indices
    assert part.columns["size"].to_pylist() == rows.tolist()
    for name in ("ids", "labels", "sides"):
        np.testing.assert_array_equal(getattr(part, name), getattr(graph, name)[rows])


def test_a_grown_part_keeps_most_of_its_links_where_a_sample_keeps_few(towns):
    grown, drawn = (
        subgraph(towns, rows) for rows in (connected_rows(towns, 2000, 10**9), sampled_rows(towns, 2000))
    )
    whole = towns.n_edges / towns.n_nodes
    assert grown.n_nodes == drawn.n_nodes == 2000
    assert grown.n_edges / 2000 > 0.7 * whole
    assert drawn.n_edges / 2000 < 0.25 * whole


def test_growth_stops_at_the_edges_allowed(towns):
    assert 3000 <= subgraph(towns, connected_rows(towns, 9000, 3000)).n_edges < 3500


def test_growth_goes_on_past_small_components_and_skips_lone_nodes():
    pairs = sparse.coo_array(
        (np.ones(500), (np.arange(0, 1000, 2), np.arange(1, 1000, 2))), shape=(2000, 2000)
    )
    graph = Graph.from_arrays(pairs)
    assert subgraph(graph, connected_rows(graph, 600, 10**9)).n_edges > 250
    assert connected_rows(graph, 1500, 10**9).tolist() == list(range(1000))


def test_a_sample_keeps_rare_labels(towns):
    labels = np.where(np.arange(10_000) % 100, -1, 0)
    rows = sampled_rows(replace(towns, labels=labels), 500)
    assert (len(set(rows)), np.count_nonzero(labels[rows] == 0)) == (500, 100)
