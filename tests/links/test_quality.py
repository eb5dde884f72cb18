import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import ndcg_score

import canonode as cn
from canonode.links.choices import Choices
from canonode.links.quality import list_score, measure_lists
from canonode.links.shortlists import largest, values_at
from canonode.links.walks import Walks

SEEDS = st.integers(0, 2**16)


def random_edges(seed, n_nodes=30, density=0.2):
    rng = np.random.default_rng(seed)
    weights = rng.random((n_nodes, n_nodes))
    return cn.Graph.from_arrays(weights * (rng.random(weights.shape) < density / 2)).adjacency


@given(SEEDS, st.integers(1, 12))
def test_recall_and_ndcg_are_the_usual_ones(seed, k):
    rng = np.random.default_rng(seed)
    scores, truth = rng.random((9, 20)), rng.random((9, 20)) < 0.3
    truth[:, 0] = True
    lists = np.argsort(-scores)[:, :k]
    recall = np.mean(np.take_along_axis(truth, lists, 1).sum(1) / truth.sum(1))
    expected = recall, ndcg_score(truth, scores, k=k)
    assert list_score(lists, sparse.csr_array(truth), k) == pytest.approx(expected)


@given(SEEDS, st.booleans())
def test_the_baselines_are_those_of_a_dense_count(seed, bipartite):
    links, is_first = random_edges(seed, density=0.4).toarray() > 0, np.arange(30) < 12
    allowed = (is_first[:, None] != is_first) if bipartite else ~np.eye(30, dtype=bool)
    links &= allowed
    allowed &= ~links
    truth = sparse.csr_array(allowed & (np.random.default_rng(seed).random((30, 30)) < 0.3))
    choices = Choices(sparse.csr_array(links, dtype=np.float32), is_first if bipartite else None)
    scores = measure_lists(choices, truth, 4, lambda rows, k: np.full((len(rows), k), -1)).scores
    asked, counts = np.diff(truth.indptr) > 0, np.linalg.matrix_power(links.astype(int), 2 + bipartite)
    assert scores["recommender"] == (0, 0)
    for name, values in {
        "popularity": links.sum(0),
        "common neighbours": 100 * counts + links.sum(0),
    }.items():
        lists = np.argsort(-np.where(allowed, values, -1), kind="stable")[asked, :4]
        assert scores[name] == pytest.approx(list_score(lists, truth[asked], 4))


@given(SEEDS)
def test_shortlists_and_walks_agree_with_dense_matrices(seed):
    edges, pairs = random_edges(seed), random_edges(seed + 1).astype(bool)
    dense, walks = edges.toarray(), Walks(edges)
    shared = walks.onward(edges, 1)
    expected = dense / dense.sum(0).clip(1e-9) @ dense
    np.testing.assert_allclose(values_at(shared, pairs), expected[pairs.toarray()], rtol=1e-4)
    np.testing.assert_allclose(
        np.sort(largest(shared, 3).toarray())[:, -3:], np.sort(expected)[:, -3:], rtol=1e-4
    )
    scaled = dense / dense.sum(0).clip(1e-9) ** 0.25
    units = scaled / np.linalg.norm(scaled, axis=1, keepdims=True).clip(1e-9)
    alike = (units @ units.T) ** 2 * ~np.eye(30, dtype=bool)
    np.testing.assert_allclose(walks.most_alike(np.arange(30), 30).toarray(), alike, atol=1e-5)


def test_holding_out_parts_the_edges_and_keeps_the_nodes(planted):
    graph = planted()
    train, test = cn.hold_out(graph, 0.25)
    assert test.n_edges == round(graph.n_edges / 4) == graph.n_edges - train.n_edges
    assert (train.adjacency + test.adjacency != graph.adjacency).nnz == 0
    assert train.features is graph.features
    with pytest.raises(cn.InputError, match="share is 1"):
        cn.hold_out(graph, 1)


@pytest.fixture(scope="module")
def model():
    """Only the item b is left for the user 1."""
    edges = pd.DataFrame({"user": [1, 2, 2], "item": ["a", "a", "b"]})
    return cn.Recommender(random_state=0).fit(cn.read_graph(edges, bipartite=True))


@pytest.mark.parametrize(
    "columns", [["user", "item"], ["item", "user"], ["source", "target"], ["item", "buyer"]]
)
def test_test_links_join_by_id_and_side_and_strangers_count_as_missed(model, columns):
    test = pd.DataFrame({"user": ["1", "1", "1", "9"], "item": ["a", "b", "z", "a"]})
    quality = model.evaluate(
        test.assign(source=test["user"], buyer=test["user"], target=test["item"])[columns], k=5
    )
    assert (quality.k, quality.n_nodes, quality.n_links) == (5, 1, 2)
    assert quality.scores["recommender"] == pytest.approx((0.5, 1 / (1 + 1 / np.log2(3))))
    assert "Left out 1 test link that the graph has" in quality.notes[0]
    assert "lacks an end of 2 test links" in quality.notes[1]


def test_a_test_is_read_by_the_graphs_sides_among_other_columns_or_from_a_store(model, tmp_path):
    test = pd.DataFrame({"source": ["web"], "target": ["sale"], "item": ["b"], "user": [1]})
    test[["user", "item"]].to_csv(tmp_path / "test.csv", index=False)
    store = cn.prepare(tmp_path / "test.csv", to=tmp_path / "store", bipartite=True)
    assert model.evaluate(test) == model.evaluate(store)
    assert model.evaluate(test).scores["recommender"] == (1, 1)


def test_a_link_between_two_scored_nodes_is_counted_once():
    model = cn.Recommender(random_state=0).fit(cn.Graph.from_arrays(np.eye(4, k=1)))
    quality = model.evaluate(pd.DataFrame({"source": [0, 1], "target": [2, 99]}))
    assert (quality.n_nodes, quality.n_links) == (3, 2)


def test_a_test_with_nothing_to_find_is_refused(model):
    with pytest.raises(cn.InputError, match=r"No test link is left.*has already"):
        model.evaluate(pd.DataFrame({"user": [1, 2], "item": ["a", "b"]}))
    with pytest.raises(cn.InputError, match="headers 'user', 'item' or in that order"):
        model.evaluate([("b", 1), ("a", 1)])
    with pytest.raises(cn.InputError, match="sides none, but the graph has 'user', 'item'"):
        model.evaluate(cn.Graph.from_arrays(np.ones((2, 2))))
