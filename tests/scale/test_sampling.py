import tracemalloc

import numpy as np
import pytest
import torch
from scipy import sparse

from canonode.kernels.propagation import EdgeStructure
from canonode.scale.sampling import Neighbours

CPU = torch.device("cpu")


def neighbours_of(adjacency):
    return Neighbours(adjacency.indptr, adjacency.indices, adjacency.data.take, adjacency.sum(1))


def weighted(n_nodes, density):
    upper = sparse.triu(sparse.random_array((n_nodes, n_nodes), density=density, rng=0), 1)
    return sparse.csr_array(3 * (upper + upper.T), dtype=np.float32)


def dense_view(hop, edge_drop, key, n_nodes):
    view = hop.view(edge_drop, key, CPU)
    entries = view.values.numpy(), hop.sources[view.columns.numpy()], view.starts.numpy()
    return sparse.csr_array(entries, shape=(view.n_rows, n_nodes)).toarray()


def test_a_hub_gives_distinct_neighbours_with_even_chances():
    star = sparse.csr_array((np.ones(103, np.float32), ([0] * 103, range(1, 104))), shape=(104, 104))
    graph = neighbours_of(sparse.csr_array(star + star.T))
    samples = [graph.sample(np.array([0]), 10, key).sources for key in range(2000)]
    assert {len(sample) for sample in samples} == {11}
    counts = np.bincount(np.concatenate(samples))[1:]
    expected = 2000 * 10 / 103
    assert np.abs(counts - expected).max() < 4 * expected**0.5


def test_a_nodes_edges_do_not_depend_on_the_other_targets():
    graph = neighbours_of(weighted(60, 0.3))
    together = dense_view(graph.sample(np.arange(60), 4, 1), 0.4, 2, 60)
    apart = dense_view(graph.sample(np.array([7, 41]), 4, 1), 0.4, 2, 60)
    np.testing.assert_array_equal(apart, together[[7, 41]])


@pytest.mark.parametrize("has_weights", [True, False])
def test_with_every_edge_a_view_is_the_convolution(has_weights):
    adjacency = weighted(40, 0.05) if has_weights else weighted(40, 0.05).sign()
    assert (np.diff(adjacency.indptr) == 0).any()
    graph = neighbours_of(adjacency) if has_weights else Neighbours(adjacency.indptr, adjacency.indices)
    looped = adjacency.toarray() + np.eye(40)
    expected = looped / np.sqrt(np.outer(looped.sum(1), looped.sum(1)))
    np.testing.assert_allclose(dense_view(graph.sample(np.arange(40), 40, 0), 0, 0, 40), expected, rtol=1e-5)


def test_sampled_views_have_the_mean_and_the_spread_of_full_batch_views():
    adjacency, generator = weighted(100, 0.5), torch.Generator().manual_seed(0)
    graph, entries = neighbours_of(adjacency), adjacency.tocoo()
    edges = EdgeStructure(torch.tensor(np.stack([entries.col, entries.row])), torch.tensor(entries.data), 100)
    x = np.random.default_rng(0).normal(size=(100, 4)).astype(np.float32) + 2
    full, sampled = [], []
    for key in range(0, 600, 3):
        masks = torch.rand(2, edges.n_edges, generator=generator) >= 0.4
        full.append([edges.propagation(mask)(torch.tensor(x)).numpy() for mask in masks])
        hop = graph.sample(np.arange(100), 8, key)
        sampled.append([dense_view(hop, 0.4, key + view, 100) @ x for view in (1, 2)])
    full, sampled = np.array(full), np.array(sampled)
    np.testing.assert_allclose(sampled.mean((0, 1)), full.mean((0, 1)), rtol=0.08)
    assert np.diff(sampled, axis=1).std() == pytest.approx(np.diff(full, axis=1).std(), rel=0.1)


def test_a_sample_of_a_mapped_graph_allocates_nothing_of_its_size(tmp_path):
    n_nodes = 1 << 20
    ring = (np.arange(n_nodes, dtype=np.int32)[:, None] + np.int32([-1, 1])) % n_nodes
    np.save(tmp_path / "starts.npy", np.arange(0, 2 * n_nodes + 1, 2))
    np.save(tmp_path / "columns.npy", ring.ravel())
    graph = Neighbours(*(np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in ("starts", "columns")))
    tracemalloc.start()
    hop = graph.sample(np.array([5, n_nodes - 1]), 10, 0)
    hop.view(0.5, 0, CPU)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert hop.sources.tolist() == [0, 4, 5, 6, n_nodes - 2, n_nodes - 1]
    assert peak < n_nodes / 8
