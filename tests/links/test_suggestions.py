import numpy as np
import pyarrow as pa
import pytest

import canonode as cn
from canonode.links import shared_neighbours, shortlists, suggestions, votes
from canonode.vectors.vector_files import Vectors


@pytest.mark.parametrize("paths_at_once", [200, 10**6])
def test_suggestions_are_the_best_of_those_not_linked_in_either_direction(monkeypatch, paths_at_once):
    monkeypatch.setattr(shared_neighbours, "_HUB_DEGREE", 20)
    monkeypatch.setattr(shortlists, "_WORK_AT_ONCE", paths_at_once)
    rng = np.random.default_rng(0)
    links, matrix = rng.random((50, 50)) < 0.03, rng.normal(size=(50, 4))
    links[0], links[1, 3:] = True, True
    graph, order = cn.Graph.from_arrays(links * rng.uniform(1, 9, (50, 50))), rng.permutation(50)
    units, linked = matrix / np.linalg.norm(matrix, axis=1, keepdims=True), graph.adjacency.toarray() > 0
    degrees = linked.sum(1)
    scores = units @ units.T + 2 * np.sqrt(linked * ((degrees <= 20) / degrees) @ linked)
    free = ~(links | links.T | np.eye(50, dtype=bool))
    expected = [(a, b) for a in range(50) for b in [b for b in np.argsort(-scores[a]) if free[a, b]][:5]]
    for vectors in (matrix, Vectors(order.astype(str).astype(object), matrix[order])):
        table = cn.suggest_links(vectors, graph, 5)
        ends = tuple(table[end].to_numpy().astype(int) for end in ("id", "suggestion"))
        assert sorted(zip(*ends, strict=True), key=lambda pair: pair[0]) == expected
        np.testing.assert_allclose(table["score"], scores[ends], atol=1e-5)
        np.testing.assert_allclose(table["cosine"], (units @ units.T)[ends], atol=1e-5)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("matrix", [np.zeros((3, 2)), np.array([[1, 0], [1, 0], [0, 0]])])
def test_a_shared_neighbour_does_not_bring_back_a_zero_vector(matrix):
    path = cn.Graph.from_arrays(np.eye(3, k=1))
    assert len(cn.suggest_links(matrix, path)) == 0


def two_sided(weights):
    """Users are the rows and items the columns. Also gives each node's place among users and then items."""
    n_users, n_items = weights.shape
    users, items = np.nonzero(weights)
    edges = pa.table({"user": users, "item": n_users + items, "weight": weights[users, items] * 1.0})
    nodes = [pa.table({"user": np.arange(n_users)}), pa.table({"item": n_users + np.arange(n_items)})]
    graph = cn.read_graph(edges, nodes, bipartite=True)
    return graph, graph.ids.astype(int)


def lists_of(table):
    found = {}
    for row in table.to_pylist():
        found.setdefault(int(row["id"]), []).append(int(row["suggestion"]))
    return found


def slow_votes(weights, n_users, cosines, n_voters, votes_each):
    """The score of each pair of nodes, which is -1 if they may not be suggested."""
    is_user, degrees = np.arange(len(weights)) < n_users, (weights > 0).sum(1)
    strengths = np.log2(1 + weights / np.median(weights[weights > 0]))
    for row in strengths:
        row[np.argsort(-row)[votes_each:]] = 0
    scores = np.zeros(weights.shape)
    for node in range(len(weights)):
        alike = [n for n in np.argsort(-cosines[node]) if n != node and is_user[n] == is_user[node]]
        voters = [n for n in alike if degrees[n]][:n_voters]
        leads = cosines[node, voters] - cosines[node, voters[-1]] + 1e-6
        scores[node] = leads @ strengths[voters] / leads.sum()
    return np.where((weights > 0) | (is_user == is_user[:, None]), -1, scores)


@pytest.mark.parametrize(("n_voters", "work_at_once"), [(4, 100), (100, 10**6)])
@pytest.mark.parametrize("k", [3, 15, 10**9])
def test_the_vote_is_that_of_a_dense_reference(monkeypatch, n_voters, work_at_once, k):
    monkeypatch.setattr(suggestions, "VOTERS", n_voters)
    monkeypatch.setattr(votes, "_VOTES_EACH", 8)
    monkeypatch.setattr(shortlists, "_WORK_AT_ONCE", work_at_once)
    rng = np.random.default_rng(0)
    ratings = (rng.random((30, 40)) < 0.1) * rng.uniform(1, 9, (30, 40))
    ratings[0], ratings[1], ratings[:, 0] = rng.uniform(1, 9, 40), 0, 0
    (graph, places), matrix, order = two_sided(ratings), rng.normal(size=(70, 4)), rng.permutation(70)
    weights = np.block([[np.zeros((30, 30)), ratings], [ratings.T, np.zeros((40, 40))]])
    units, degrees = matrix / np.linalg.norm(matrix, axis=1, keepdims=True), (weights > 0).sum(1)
    scores = slow_votes(weights, 30, units @ units.T, n_voters, 8)
    for vectors in (matrix[places], Vectors(order, matrix[order])):
        table = cn.suggest_links(vectors, graph, k)
        found = lists_of(table)
        for node, row in enumerate(scores):
            expected = [other for other in np.lexsort((-degrees, -row)) if row[other] >= 0][:k]
            assert found[node] == expected
        ends = tuple(table[end].to_numpy().astype(int) for end in ("id", "suggestion"))
        np.testing.assert_allclose(table["score"], scores[ends], atol=1e-5)
        np.testing.assert_allclose(table["cosine"], (units @ units.T)[ends], atol=1e-5)


@pytest.fixture
def tastes():
    """Six groups of users, each with its own items. Gives the known links, hidden ones and the groups."""
    rng, groups = np.random.default_rng(0), np.arange(480) % 6
    chances = np.where(groups[:300, None] == groups[300:], 0.4, 0.02) * rng.uniform(0.2, 1.8, 180)
    links, is_hidden = rng.random((300, 180)) < chances, rng.random((300, 180)) < 0.2
    return links & ~is_hidden, links & is_hidden, groups


@pytest.mark.parametrize("side", ["user", "item"])
@pytest.mark.parametrize("source", ["auto", "another tool", "another tool, approximately"])
def test_the_vote_beats_popularity(monkeypatch, tastes, side, source):
    known, hidden, groups = tastes
    graph, places = two_sided(known)
    if source == "auto":
        matrix = cn.embed(graph, random_state=0)
    else:
        # The sides are in unrelated directions, and all cosines are near 1.
        matrix = 5 + np.eye(12)[groups + 6 * (np.arange(480) >= 300)][places]
        matrix += np.random.default_rng(1).normal(0, 0.1, matrix.shape)
    if is_rough := source.endswith("approximately"):
        # For more voters among so few nodes, the index would be passed over.
        monkeypatch.setattr(suggestions, "VOTERS", 40)
    table = cn.suggest_links(matrix, graph, side=side, exact=not is_rough)
    assert table.schema.metadata[b"canonode.search"] == (b"approximate" if is_rough else b"exact")
    users, items = np.sort([table[end].to_numpy().astype(int) for end in ("id", "suggestion")], axis=0)
    assert not known[users, items - 300].any()
    n_found = hidden[users, items - 300].sum()
    known, hidden = (known, hidden) if side == "user" else (known.T, hidden.T)
    popular = np.argsort(np.where(known, 1, -known.sum(0)))[:, :10]
    assert len(table) == popular.size
    assert n_found > 2 * np.take_along_axis(hidden, popular, 1).sum()


def test_neither_the_unit_of_the_weights_nor_the_others_asked_about_matter(tastes):
    rng = np.random.default_rng(0)
    weights, matrix = tastes[0] * rng.integers(1, 6, (300, 180)), rng.normal(size=(480, 4))
    graph, _ = two_sided(weights)
    table = cn.suggest_links(matrix, graph)
    assert table.equals(cn.suggest_links(matrix, two_sided(weights * 1024)[0]))
    assert lists_of(cn.suggest_links(matrix, graph, node=[310, 7])) == {
        n: lists_of(table)[n] for n in (310, 7)
    }


def test_a_hub_votes_for_the_most_popular_of_its_equal_edges(monkeypatch):
    monkeypatch.setattr(votes, "_VOTES_EACH", 2)
    graph, places = two_sided(np.array([[0, 0, 0, 0], [1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 0, 1]]))
    matrix = np.array([[1, 0], [1, 0], *[[0, 1]] * 6])
    table = cn.suggest_links(matrix[places], graph, node=0)
    assert lists_of(table) == {0: [7, 5, 4, 6]}
    np.testing.assert_allclose(table["score"], [1, 1, 0, 0], atol=1e-5)


def test_a_node_without_voters_gets_all_that_have_a_vector():
    graph, places = two_sided(np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]]))
    matrix = np.array([[1], [0], [0], [1], [1], [1], [0]])
    with pytest.warns(cn.CanonodeWarning, match="2 nodes whose vector is zero"):
        table = cn.suggest_links(matrix[places], graph, side="user")
    assert lists_of(table) == {0: [5, 4]}
    assert table["score"].to_pylist() == [0, 0]


@pytest.mark.filterwarnings("ignore:Left out")
def test_there_may_be_nothing_to_suggest():
    graph, _ = two_sided(np.ones((2, 3)))
    is_user = graph.sides == "user"
    only_users = Vectors(graph.ids[is_user], np.ones((2, 2)), graph.sides[is_user])
    for vectors in (np.ones((5, 2)), np.zeros((5, 2)), only_users):
        assert len(cn.suggest_links(vectors, graph)) == 0
