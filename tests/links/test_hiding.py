from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

from canonode import Graph, hold_out, suggest_links
from canonode.links import hiding, recall, shortlists
from canonode.links.hiding import hide_edges
from canonode.links.pair_scores import Closeness, Ranking, common_neighbours
from canonode.links.recall import Asked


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
    hidden = hold_out(graph, 0.3, 1)[1]
    assert np.array_equal((held.graph.adjacency + hidden.adjacency).toarray(), expected)
    assert hidden.n_edges == held.n_hidden == round(0.3 * graph.n_edges) == graph.n_edges - held.graph.n_edges
    degrees = np.diff(held.graph.adjacency.indptr)
    findable = {pair for pair in as_set(np.argwhere(hidden.adjacency.toarray())) if degrees[list(pair)].all()}
    assert as_set(held.edges) <= as_set(held.findable) == findable
    assert len(as_set(held.edges)) == len(held.non_edges) == len(as_set(held.non_edges) & free)
    assert len(held.edges) >= 0.7 * min(len(findable), len(free))
    assert held.n_unlinked == len(free)


@pytest.mark.parametrize("bipartite", [False, True])
@pytest.mark.parametrize("n_draws", [5000, 30_000])
def test_degree_alone_is_a_guess_even_with_hubs(bipartite, n_draws):
    rng, chances = np.random.default_rng(0), np.arange(1, 2001) ** -0.7
    ends = 2 * rng.choice(2000, (2, n_draws), p=chances / chances.sum()) + np.array([[0], [bipartite]])
    graph = Graph.from_arrays(sparse.coo_array((np.ones(n_draws), tuple(ends)), (4000, 4000)))
    if bipartite:
        graph = replace(graph, sides=np.array(["user", "item"] * 2000, object))
    held = hide_edges(graph, 0.1, 0)
    products = np.diff(held.graph.adjacency.indptr)[held.pairs].prod(1)
    assert Ranking.of(products, len(held.edges)).score.auc == pytest.approx(0.5, abs=0.02)
    assert len(held.edges) > 0.98 * len(held.findable)


def test_a_large_graph_scores_a_sample_of_what_it_hides(monkeypatch):
    monkeypatch.setattr(hiding, "MOST_SCORED", 7)
    graph = random_graph(0.3, False)
    held = hide_edges(graph, 0.5, seed=0)
    assert (len(held.edges), len(held.non_edges), held.n_hidden) == (7, 7, round(graph.n_edges / 2))
    assert not held.graph.adjacency[*held.edges.T].any()


@pytest.mark.parametrize("bipartite", [False, True])
def test_common_neighbours_count_paths_whatever_the_weights(bipartite, monkeypatch):
    monkeypatch.setattr(shortlists, "_WORK_AT_ONCE", 50)
    held = hide_edges(random_graph(0.3, bipartite), 0.3, seed=0)
    paths = np.linalg.matrix_power((held.graph.adjacency.toarray() > 0).astype(int), 3 if bipartite else 2)
    assert common_neighbours(held.graph, held.pairs).tolist() == paths[*held.pairs.T].tolist()


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_pairs_score_their_cosine(layout, monkeypatch):
    monkeypatch.setattr(shortlists, "_WORK_AT_ONCE", 4)
    vectors = layout(np.array([[3, 4], [0, 2e30], [0, 0], [-6, -8]], np.float32))
    closeness = Closeness(vectors, Graph.from_arrays(np.eye(4, k=1)))
    assert closeness.of(np.array([[0, 1], [0, 2], [3, 0]])) == pytest.approx([0.8, 0, -1])


def slow_recall(held, rows, scores):
    graph, shares = held.graph, []
    for row in rows:
        is_free = (graph.adjacency[[row]].toarray()[0] == 0) & (np.arange(graph.n_nodes) != row)
        if graph.sides is not None:
            is_free &= graph.sides != graph.sides[row]
        targets = [sum(pair) - row for pair in held.findable.tolist() if row in pair]
        places = [np.sum(scores[row, is_free] >= scores[row, target]) for target in targets]
        shares.append(sum(place <= 10 for place in places) / min(len(places), 10))
    return shares


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("bipartite", "is_dot"), [(False, False), (True, False), (True, True)])
def test_scores_and_recall_agree_with_a_full_matrix(layout, bipartite, is_dot, monkeypatch):
    monkeypatch.setattr(shortlists, "_WORK_AT_ONCE", 500)
    monkeypatch.setattr(recall, "_MOST_ASKED", 25)
    held = hide_edges(random_graph(0.4, bipartite, 80), 0.4, 0)
    vectors = np.random.default_rng(0).normal(size=(80, 6)).astype(np.float32)
    scores = vectors @ vectors.T if is_dot else cosine_similarity(vectors)
    if bipartite and not is_dot:
        one_way = normalize(held.graph.adjacency.toarray() > 0, "l1") @ scores
        scores = (one_way + one_way.T) / 2
    closeness, asked = Closeness(layout(vectors), held.graph, is_dot=is_dot), Asked.draw(held, 0)
    assert closeness.of(held.pairs) == pytest.approx(scores[*held.pairs.T], abs=1e-5)
    assert len(asked.rows) == 25
    assert asked.by_closeness(closeness).shares.tolist() == slow_recall(held, asked.rows, scores)


def test_a_tie_for_the_last_places_finds_nothing():
    held = hide_edges(random_graph(0.1, False, 60), 0.3, 0)
    asked, alike = Asked.draw(held, 0), np.outer(np.arange(1, 61), [1, 2, 3]).astype(np.float32)
    assert asked.by_closeness(Closeness(alike, held.graph)).mean == 0
    assert Ranking.of(Closeness(alike, held.graph).of(held.pairs), len(held.edges)).score.auc == 0.5


@pytest.mark.parametrize("bipartite", [False, True])
def test_the_suggestions_that_are_graded_are_those_that_users_get(bipartite):
    graph = random_graph(0.3, bipartite, 80)
    held = hide_edges(replace(graph, ids=np.array([f"n{-i}" for i in range(80)], object)), 0.2, 0)
    vectors, asked = np.random.default_rng(0).normal(size=(80, 6)).astype(np.float32), Asked.draw(held, 0)
    scores, rows = np.full((80, 80), -np.inf), {name: row for row, name in enumerate(held.graph.ids)}
    for pair in suggest_links(vectors, held.graph, 80).to_pylist():
        scores[rows[pair["id"]], rows[pair["suggestion"]]] = pair["score"]
    assert asked.by_suggest_links(vectors).shares.tolist() == slow_recall(held, asked.rows, scores)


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
