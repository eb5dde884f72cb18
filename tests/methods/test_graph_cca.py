from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import canonode as cn
from canonode.evaluation import load_dataset, standard_probe
from canonode.features import Featurizer
from canonode.files.model_file import read_model, write_model
from canonode.graph.record import Split


def accuracy(graph, vectors=None):
    return standard_probe(cn.embed(graph, random_state=0) if vectors is None else vectors, graph).test


def test_correlations_solve_the_generalised_eigenproblem(planted):
    graph = planted()
    graph = replace(graph, features=sparse.hstack([graph.features, planted(seed=1).features], format="csr"))
    features = Featurizer.fit(graph)[1].toarray().astype(np.float64)
    own = features - features.mean(0)
    adjacency = graph.adjacency.toarray()
    scale = np.maximum(adjacency.sum(1), 1) ** -0.5
    shared, moment = own.T @ (adjacency * scale * scale[:, None]) @ own, own.T @ own
    expected = scipy.linalg.eigvalsh(shared, moment + 3 * moment.diagonal().mean() * np.eye(200))
    np.testing.assert_allclose(np.sort(cn.GraphCCA().fit(graph).correlations_), expected, atol=1e-5)


@pytest.mark.parametrize("width", [1, 100, 1500])
def test_the_width_is_exactly_as_asked(planted, width):
    assert cn.embed(planted(), n_components=width).shape == (400, width)


def test_by_default_there_are_at_most_512_uncorrelated_dimensions_strongest_first(planted):
    moment = np.cov(cn.embed(planted(800), random_state=0).T)
    assert moment.shape == (512, 512)
    assert np.abs(moment - np.diag(moment.diagonal())).max() < 1e-5
    assert (np.diff(moment.diagonal()) < 1e-6).all()


def test_it_smooths_less_where_neighbours_are_unrelated(planted):
    related, unrelated = (planted(2000, within=within, signal=0.6) for within in (0.9, 0.25))
    smooth, sharp = (cn.GraphCCA(random_state=0).fit(graph) for graph in (related, unrelated))
    assert sharp.agreement_ < 0.1 < 0.3 < smooth.agreement_
    assert sharp.teleport_ > smooth.teleport_
    assert sharp.channel_weights_["own"] > sharp.channel_weights_["diffusion"]
    assert smooth.channel_weights_["own"] < smooth.channel_weights_["diffusion"]
    assert f"agree {sharp.agreement_:.2f}" in sharp.summary_
    assert accuracy(unrelated) > accuracy(unrelated, unrelated.features.toarray()) - 0.02


def test_good_edges_are_used_even_if_the_features_are_noise(planted):
    assert accuracy(planted(2000, degree=20, signal=0)) > 0.95


def test_neighbours_that_always_differ_are_still_evidence(planted):
    graph = planted(1200, within=0, degree=30, signal=0.4)
    assert cn.GraphCCA(random_state=0).fit(graph).correlations_[0] < 0
    assert accuracy(graph) > accuracy(graph, graph.features.toarray()) + 0.05


def test_few_columns_of_any_scale_get_a_nonlinear_map(planted):
    columns = np.random.default_rng(0).normal(size=(2000, 3))
    graph = replace(
        planted(2000, within=0.25),
        features=(columns * [1e-4, 1e6, 1] + [0, 1e7, 0]).astype(np.float32),
        labels=(columns[:, 0] * columns[:, 1] > 0).astype(np.int64),
    )
    assert accuracy(graph, columns) < 0.65
    assert accuracy(graph) > 0.85


def test_nodes_without_features_are_placed_by_their_neighbours(planted):
    graph = planted(800)
    blank = np.arange(800) % 3 == 0
    graph = replace(graph, features=sparse.csr_array(graph.features.toarray() * ~blank[:, None]))
    split = Split(np.arange(200), np.arange(200, 300), np.flatnonzero(blank)[100:])
    assert accuracy(replace(graph, split=split)) > 0.9


def test_a_long_chain_of_new_nodes_is_placed_from_its_known_end(planted):
    graph = planted(features=False)
    adjacency = sparse.block_diag([graph.adjacency, np.eye(60, k=1)], format="lil")
    adjacency[2, 400] = 1
    vectors = cn.GraphCCA(random_state=0).fit(graph).transform(cn.Graph.from_arrays(adjacency))
    assert (graph.labels[np.argsort(vectors[:400] @ vectors[-1])[-5:]] == graph.labels[2]).all()


@pytest.mark.usefixtures("named_data")
@pytest.mark.parametrize(
    ("name", "floor"), [("cora", 0.842), ("blogcatalog", 0.939), ("pubmed_nofeatures", 0.712)]
)
def test_real_graphs(name, floor):
    assert accuracy(load_dataset(name)) > floor


def test_in_a_bipartite_graph_users_lie_near_their_items():
    groups = np.arange(200) % 4
    bought = np.random.default_rng(0).random((200, 200)) < np.where(groups[:, None] == groups, 0.4, 0.01)
    graph = cn.Graph.from_arrays(
        sparse.block_array([[None, sparse.csr_array(bought)], [sparse.csr_array((200, 200)), None]])
    )
    users, items = np.split(normalize(cn.embed(graph, random_state=0)), 2)
    cosines = users @ items.T
    assert cosines[groups[:, None] == groups].mean() > 0.7


def test_a_node_that_was_isolated_is_placed_once_it_has_edges(planted):
    graph = planted(features=False)
    adjacency = sparse.block_diag([graph.adjacency, np.zeros((1, 1))], format="lil")
    model = cn.GraphCCA(random_state=0).fit(cn.Graph.from_arrays(adjacency))
    adjacency[2, 400] = 1
    structure = model._inputs.transform(cn.Graph.from_arrays(adjacency))
    np.testing.assert_allclose(structure[400], structure[2], atol=1e-6)


def _groups_of_cliques(n_cliques=100, size=6):
    """Cliques with one edge missing from each, and a few random edges between them."""
    rng, n_nodes = np.random.default_rng(0), n_cliques * size
    clique = np.ones((size, size))
    clique[0, 1] = clique[1, 0] = 0
    stray = sparse.random_array((n_nodes, n_nodes), density=1 / n_nodes, rng=rng).astype(bool)
    return sparse.block_diag([clique] * n_cliques) + stray, np.arange(0, n_nodes, size)


@pytest.mark.parametrize("columns", ["words", "one of three values", "none"])
def test_the_nearest_unlinked_node_is_the_one_that_shares_the_neighbours(planted, columns):
    adjacency, firsts = _groups_of_cliques()
    features = {
        "words": planted(600, signal=0.8).features,
        "one of three values": np.eye(3)[np.arange(600) // 200],
        "none": None,
    }[columns]
    graph = cn.Graph.from_arrays(adjacency, features)
    vectors = normalize(cn.embed(graph, random_state=0))
    cosines = vectors @ vectors.T - 9 * (graph.adjacency.toarray() + np.eye(600))
    assert np.mean(cosines[firsts].argmax(1) == firsts + 1) > 0.8


@pytest.mark.parametrize("width", [1, 16, 200])
def test_columns_of_noise_do_no_worse_than_none(planted, width):
    graph = planted(1200, within=0.7, features=False)
    noise = np.random.default_rng(1).normal(size=(1200, width)).astype(np.float32)
    assert accuracy(replace(graph, features=noise)) > accuracy(graph) - 0.02


def test_a_coin_toss_for_a_column_does_not_hide_the_groups(planted):
    graph = planted(1200, features=False)
    tosses = np.random.default_rng(1).integers(2, size=(1200, 1)).astype(np.float32)
    assert accuracy(replace(graph, features=tosses)) > accuracy(graph) - 0.02


def test_a_model_with_features_does_not_grow_with_the_nodes(planted, tmp_path):
    sizes = []
    for n_nodes in (1000, 4000):
        cn.GraphCCA(random_state=0).fit(planted(n_nodes)).save(tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert sizes[1] < 1.01 * sizes[0]


def test_the_first_five_channels_always_have_a_weight():
    model = cn.GraphCCA(random_state=0).fit(cn.Graph.from_arrays(np.eye(300, k=1)))
    assert model.channel_weights_.keys() >= {"own", "neighbours", "diffusion", "community", "degree"}
    assert model.channel_weights_["own"] == 0


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("sketch/seed", None, "saved seed is None"),
        ("sketch/sharpness", float("nan"), "saved sharpness is nan"),
        ("channels/mix/trust", "x", "saved trust is 'x'"),
        ("channels/mix/weights/own", None, "saved weight of own is None"),
    ],
)
def test_damaged_numbers_are_refused_on_loading(planted, tmp_path, path, value, message):
    cn.GraphCCA(random_state=0).fit(planted(40)).save(tmp_path / "model")
    state = branch = read_model(tmp_path / "model")
    *parents, leaf = path.split("/")
    for parent in parents:
        branch = branch[parent]
    branch[leaf] = value
    write_model(tmp_path / "model", state)
    with pytest.raises(cn.InputError, match=message):
        cn.load(tmp_path / "model")


@pytest.mark.parametrize(("degree", "n_new"), [(20, 1), (50, 1), (8, 60), (20, 60)])
def test_new_nodes_leave_the_groups_in_place_when_the_columns_are_weak(planted, tmp_path, degree, n_new):
    grown, n_old = planted(1200, within=0.7, degree=degree), 1200 - n_new
    grown = replace(grown, features=np.random.default_rng(1).normal(size=(1200, 5)).astype(np.float32))
    model = cn.GraphCCA(random_state=0)
    before = model.fit_transform(
        cn.Graph.from_arrays(grown.adjacency[:n_old, :n_old], grown.features[:n_old])
    )
    model.save(tmp_path / "model")
    probe = LogisticRegression().fit(normalize(before[:200]), grown.labels[:200])
    after = probe.score(normalize(cn.load(tmp_path / "model").transform(grown)), grown.labels)
    assert after > probe.score(normalize(before), grown.labels[:n_old]) - 0.02 > 0.85


def test_row_order_does_not_matter_in_a_dense_graph_with_weak_columns(planted):
    rng, adjacency = np.random.default_rng(1), planted(1200, within=0.5, degree=100).adjacency
    features, order = rng.normal(size=(1200, 5)), rng.permutation(1200)
    model = cn.GraphCCA(random_state=0)
    vectors = model.fit_transform(cn.Graph.from_arrays(adjacency, features))
    shuffled = cn.Graph.from_arrays(adjacency[order][:, order], features[order], ids=order)
    np.testing.assert_allclose(model.transform(shuffled), vectors[order], atol=1e-3)


@pytest.mark.parametrize("width", [16, 200])
def test_faint_groups_are_not_taken_for_a_random_graph(width):
    rng, blocks, losses = np.random.default_rng(0), np.arange(600) // 100, []
    for _ in range(4):
        linked = np.triu(rng.random((600, 600)) < np.where(blocks[:, None] == blocks, 0.04, 0.008), 1)
        graph = replace(cn.Graph.from_arrays(linked), labels=blocks)
        noise = rng.normal(size=(600, width)).astype(np.float32)
        losses.append(accuracy(graph) - accuracy(replace(graph, features=noise)))
    assert np.mean(losses) < 0.05
