from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

from canonode import Graph
from canonode.links import hiding
from canonode.links import pair_scores as links
from canonode.links.hiding import hide_edges
from canonode.links.pair_scores import Ranking, common_neighbours, cosines, pair_scores


def random_graph(density, bipartite, n_nodes=30):
    rng = np.random.default_rng(0)
    sides = rng.choice(np.array(["user", "item"], dtype=object), n_nodes) if bipartite else None
    weights = np.triu(rng.uniform(1, 2, (n_nodes,) * 2) * (rng.random((n_nodes,) * 2) < density))
    graph = Graph.from_arrays(weights if sides is None else weights * (sides[:, None] != sides))
    return replace(graph, sides=sides)


def as_set(pairs):
    return {frozenset(pair) for pair in np.asarray(pairs).tolist()}


@pytest.mark.parametrize("bipartite", [False, True])
@pytest.mark.parametrize("density", [0.2, 0.9, 1])
def test_hidden_edges_are_gone_both_ways_and_non_edges_are_true(density, bipartite):
    graph = random_graph(density, bipartite)
    expected = graph.adjacency.toarray()
    held = hide_edges(graph, 0.3, seed=1)
    assert np.array_equal(graph.adjacency.toarray(), expected)
    free = as_set(
        [
            (u, v)
            for u, v in combinations(range(30), 2)
            if not expected[u, v] and not (bipartite and graph.sides[u] == graph.sides[v])
        ]
    )
    assert len(as_set(held.edges)) == held.n_hidden == round(0.3 * graph.n_edges)
    assert len(held.non_edges) == len(as_set(held.non_edges) & free) == min(held.n_hidden, len(free))
    assert expected[*held.edges.T].all()
    expected[*held.edges.T] = expected[*held.edges.T[::-1]] = 0
    assert np.array_equal(held.graph.adjacency.toarray(), expected)
    assert held.graph.n_edges == graph.n_edges - held.n_hidden


def test_a_large_graph_scores_a_sample_of_what_it_hides(monkeypatch):
    monkeypatch.setattr(hiding, "MOST_SCORED", 7)
    graph = random_graph(0.3, False)
    held = hide_edges(graph, 0.5, seed=0)
    assert (len(held.edges), len(held.non_edges), held.n_hidden) == (7, 7, round(graph.n_edges / 2))
    assert not held.graph.adjacency[*held.edges.T].any()


@pytest.mark.parametrize("bipartite", [False, True])
def test_common_neighbours_count_paths_whatever_the_weights(bipartite, monkeypatch):
    monkeypatch.setattr(links, "_BLOCK_VALUES", 50)
    held = hide_edges(random_graph(0.3, bipartite), 0.3, seed=0)
    paths = np.linalg.matrix_power((held.graph.adjacency.toarray() > 0).astype(int), 3 if bipartite else 2)
    assert common_neighbours(held.graph, held.pairs).tolist() == paths[*held.pairs.T].tolist()


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_pairs_score_their_cosine(layout, monkeypatch):
    monkeypatch.setattr(links, "_BLOCK_VALUES", 4)
    vectors = layout(np.array([[3, 4], [0, 2e30], [0, 0], [-6, -8]], np.float32))
    assert cosines(vectors, np.array([[0, 1], [0, 2], [3, 0]])) == pytest.approx([0.8, 0, -1])


def test_degree_favours_only_pairs_that_are_alike():
    star = np.zeros((8, 8))
    star[0, 1:] = 1
    graph, vectors = Graph.from_arrays(star), np.eye(2, dtype=np.float32)[np.arange(8) % 2]
    hub, leaf, unlike_hub, unlike_leaf = pair_scores(
        vectors, np.array([[0, 2], [4, 2], [0, 1], [4, 1]]), graph
    )
    assert hub / leaf == pytest.approx((8 / 2) ** (1 / 8))
    assert unlike_hub == unlike_leaf == pytest.approx(-0.5, abs=0.03)


def test_the_auc_and_its_error_agree_with_repeated_draws():
    rng, is_edge = np.random.default_rng(0), np.arange(150) < 100
    leads, errors = [], []
    for _ in range(100):
        shared = rng.normal(is_edge)
        one, other = (
            Ranking.of(scores.round(), 100) for scores in (shared, shared + rng.normal(0, 0.5, 150))
        )
        leads.append(one.score.auc - other.score.auc)
        errors.append(one.standard_error(other))
    assert one.score.auc == pytest.approx(roc_auc_score(is_edge, shared.round()))
    assert np.mean(errors) == pytest.approx(np.std(leads), rel=0.15)
