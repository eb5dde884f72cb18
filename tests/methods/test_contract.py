"""What every method promises, run over all of them."""

import logging
import pickle
import random
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import canonode as cn
from canonode.evaluation import standard_probe
from canonode.graph.record import Split
from canonode.methods.registry import METHODS

WALKS = {"n_walks": 2, "walk_length": 10}
SETTINGS = {
    "auto": {},
    "cca-ssg": {"epochs": 20},
    "cca-ssg/mlp": {"epochs": 20, "encoder": "mlp"},
    "cca-ssg/batches": {"epochs": 3, "batch_size": 128, "fanout": 4},
    "link-cca": {},
    "dgi": {"epochs": 3},
    "mvgrl": {"epochs": 3},
    "mvgrl/sparse": {"epochs": 3, "threshold": 0.01},
    "grace": {"epochs": 3},
    "gca": {"epochs": 3},
    "gca/pagerank": {"epochs": 3, "centrality": "pagerank"},
    "gca/eigenvector": {"epochs": 3, "centrality": "eigenvector"},
    "bgrl": {"epochs": 3},
    "gae": {"epochs": 3},
    "deepwalk": WALKS,
    "deepwalk+features": WALKS,
    "raw": {"feature_scaling": "auto"},
}
EDGE_AWARE = ["auto", "cca-ssg", "link-cca"]
NEED_FEATURES = ["deepwalk+features", "raw"]
INDUCTIVE = [name for name in SETTINGS if not name.startswith("deepwalk")]

on_both_kinds_of_graph = pytest.mark.parametrize(
    ("name", "graph"),
    [(name, "features") for name in SETTINGS]
    + [(name, "featureless") for name in SETTINGS if name not in NEED_FEATURES],
    indirect=["graph"],
)


def make(name, **overrides):
    parameters = {"n_components": 32, "random_state": 0, "device": "cpu", **SETTINGS[name], **overrides}
    return cn.make_model(name.partition("/")[0], **parameters)


def subgraph(graph, rows):
    features = None if graph.features is None else graph.features[rows]
    return cn.Graph.from_arrays(graph.adjacency[rows][:, rows], features, graph.ids[rows])


@pytest.fixture(params=SETTINGS)
def name(request):
    return request.param


@pytest.fixture
def graph(request, planted):
    return planted(features=request.param == "features")


def width_of(name, graph, asked=32):
    return asked + (cn.embed(graph, "raw", feature_scaling="auto").shape[1] if "+features" in name else 0)


def test_no_method_escapes_the_contract():
    assert {type(make(name)) for name in SETTINGS} == set(METHODS.values())


def test_a_method_is_registered_under_the_name_that_it_saves():
    assert {name for name, kind in METHODS.items() if kind._method != name} == {"auto"}


@on_both_kinds_of_graph
def test_transform_and_a_saved_model_repeat_the_fit(name, graph, tmp_path):
    model = make(name)
    vectors = model.fit_transform(graph)
    assert (vectors.shape, vectors.dtype) == ((graph.n_nodes, width_of(name, graph)), np.float32)
    np.testing.assert_array_equal(model.transform(graph), vectors)
    model.save(tmp_path / "model.canonode")
    loaded = cn.load(tmp_path / "model.canonode").set_params(device="cpu")
    np.testing.assert_allclose(loaded.transform(graph), vectors, atol=1e-5)
    assert (loaded.get_params(), loaded.summary_) == (model.get_params(), model.summary_)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).transform(graph), vectors, atol=1e-5)


@on_both_kinds_of_graph
def test_the_seed_decides_the_vectors_and_labels_do_not(name, graph):
    vectors = make(name).fit_transform(graph)
    np.testing.assert_array_equal(make(name).fit_transform(replace(graph, labels=None)), vectors)
    assert not np.allclose(make(name, random_state=1).fit_transform(graph), vectors, atol=1e-3)


@on_both_kinds_of_graph
def test_a_fit_is_silent_and_changes_neither_global_state_nor_the_graph(name, graph, capfd):
    def snapshot():
        arrays = [graph.adjacency.toarray(), *([] if graph.features is None else [graph.features.toarray()])]
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002
        settings = (
            torch.get_num_threads(),
            torch.is_grad_enabled(),
            list(warnings.filters),
            logging.root.level,
        )
        return [array.tobytes() for array in arrays], generators, settings

    before = snapshot()
    make(name, random_state=None).fit(graph)
    assert snapshot() == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "context",
    [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu"), lambda: torch.device("meta")],
)
@on_both_kinds_of_graph
def test_the_callers_torch_modes_change_nothing(name, graph, context):
    expected = make(name).fit_transform(graph)
    with context():
        model = make(name).fit(graph)
        np.testing.assert_array_equal(model.transform(graph), expected)


def test_scikit_learns_conventions(name, planted, tmp_path):
    model = make(name).fit(planted())
    copy = clone(model)
    assert copy.get_params() == model.get_params()
    for use in (lambda: copy.transform(planted()), lambda: copy.save(tmp_path / "never")):
        with pytest.raises(NotFittedError):
            use()
    assert copy.set_params(n_components=7).fit_transform(planted()).shape[1] == width_of(name, planted(), 7)


def test_parameters_set_after_a_fit_do_not_spoil_the_saved_model(name, planted, tmp_path):
    model = make(name)
    vectors = model.fit_transform(planted())
    model.set_params(n_components=5).save(tmp_path / "model")
    np.testing.assert_allclose(cn.load(tmp_path / "model").transform(planted()), vectors, atol=1e-4)


@pytest.mark.parametrize("name", EDGE_AWARE)
@pytest.mark.parametrize("features", [True, False])
def test_it_finds_planted_groups_and_places_new_nodes_in_them(name, planted, features):
    graph, old, new = planted(2000, features=features), np.arange(1600), np.arange(1600, 2000)
    model = make(name)
    old_vectors = model.fit_transform(subgraph(graph, old))
    served = np.concatenate([old_vectors, model.transform(graph)[new]])
    assert standard_probe(served, replace(graph, split=Split(old[:100], old[100:200], new))).test > 0.9


@on_both_kinds_of_graph
def test_transform_does_not_depend_on_the_order_of_the_nodes(name, graph):
    model = make(name)
    vectors, order = model.fit_transform(graph), np.random.default_rng(0).permutation(graph.n_nodes)
    np.testing.assert_allclose(model.transform(subgraph(graph, order)), vectors[order], atol=1e-4)


@pytest.mark.parametrize("name", INDUCTIVE)
def test_a_separate_component_leaves_the_other_vectors_alone(name, planted):
    graph, other = planted(), planted(100, seed=1, degree=20)
    both = cn.Graph.from_arrays(
        sparse.block_diag([graph.adjacency, other.adjacency]), sparse.vstack([graph.features, other.features])
    )
    model = make(name).fit(graph)
    np.testing.assert_allclose(model.transform(both)[:400], model.transform(graph), atol=1e-4)


@pytest.mark.parametrize("name", [name for name in INDUCTIVE if name not in NEED_FEATURES])
def test_a_component_without_known_ids_gets_a_warning(name, planted):
    graph = planted(features=False)
    ids = [*map(str, graph.ids), "stranger", "friend"]
    grown = cn.Graph.from_arrays(sparse.block_diag([graph.adjacency, [[0, 1], [1, 0]]]), ids=ids)
    model = make(name).fit(graph)
    with pytest.warns(cn.CanonodeWarning, match="2 nodes, such as 'stranger'") as caught:
        vectors = model.transform(grown)
    assert caught[0].filename == __file__
    np.testing.assert_allclose(vectors[:400], model.transform(graph), atol=1e-4)


@pytest.mark.parametrize("name", EDGE_AWARE)
@pytest.mark.parametrize("features", [None, np.random.default_rng(0).normal(size=(20, 5))])
def test_weights_matter_but_their_unit_does_not(name, features):
    def cliques(bridge, unit=1.0):
        adjacency = np.kron(np.eye(2), np.ones((10, 10)))
        adjacency[0, 10] = bridge
        return make(name).fit_transform(cn.Graph.from_arrays(adjacency * unit, features))

    weak, strong = (np.corrcoef(cliques(weight)) for weight in (0.01, 100))
    assert np.abs(strong - weak).max() > 0.25
    np.testing.assert_allclose(cliques(4, unit=1024), cliques(4), atol=1e-4)


def awkward_graphs():
    rng = np.random.default_rng(0)
    path, features = np.eye(12, k=1), rng.normal(size=(12, 3))
    star = np.zeros((12, 12))
    star[0] = 1
    yield "isolated nodes", path * (np.arange(12) < 5), features
    yield "isolated nodes and no features", path * (np.arange(12) < 5), None
    yield "only self-loops", np.eye(12), features
    yield "no edges", np.zeros((12, 12)), features
    yield "nothing at all", np.zeros((12, 12)), None
    yield "constant features", path, np.ones((12, 3))
    yield "zero features", path, sparse.csr_array((12, 300))
    yield "one feature", path, features[:, 0]
    yield "repeated wide features", path, np.tile(features, 200)
    yield "huge features", path, features * 1e37
    yield "extreme weights", path * 10.0 ** rng.integers(-37, 38, 12), features
    yield "two nodes", np.ones((2, 2)), features[:2]
    yield "two bare nodes", np.ones((2, 2)), None
    yield "a star", star, None
    yield "a clique", np.ones((12, 12)), None


@pytest.mark.filterwarnings("ignore::canonode.CanonodeWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("arrays", [pytest.param(arrays, id=title) for title, *arrays in awkward_graphs()])
def test_awkward_graphs_give_finite_vectors(name, arrays):
    graph = cn.Graph.from_arrays(*arrays)
    if name in NEED_FEATURES and (
        graph.features is None or not np.ptp(sparse.csr_array(graph.features).toarray(), 0).any()
    ):
        with pytest.raises(cn.InputError, match="no usable node features"):
            make(name).fit(graph)
        return
    vectors = make(name).fit_transform(graph)
    assert vectors.shape == (graph.n_nodes, width_of(name, graph))
    assert np.isfinite(vectors).all()


@pytest.mark.parametrize("name", [name for name in INDUCTIVE if name not in NEED_FEATURES])
def test_collapsed_vectors_get_a_warning(name):
    with pytest.warns(cn.CanonodeWarning, match="every node got the same vector"):
        make(name).fit(cn.Graph.from_arrays(np.zeros((5, 5)), np.ones((5, 2))))


@on_both_kinds_of_graph
def test_healthy_vectors_get_no_warning(name, graph):
    with warnings.catch_warnings(action="error"):
        make(name).fit(graph)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("n_components", 0),
        ("n_components", 10**6),
        ("n_components", 2.5),
        ("random_state", -1),
        ("device", "tpu"),
    ],
)
def test_a_bad_parameter_is_named_with_its_value(name, planted, parameter, value):
    with pytest.raises(cn.InputError, match=f"{parameter} is {value!r}"):
        make(name, **{parameter: value}).fit(planted())


def test_every_parameter_refuses_nonsense(name, planted):
    for parameter in make(name).get_params():
        with pytest.raises(cn.InputError, match=f"{parameter} is -3"):
            make(name, **{parameter: -3}).fit(planted())


def test_unknown_names_get_the_known_ones():
    with pytest.raises(cn.InputError, match=r"'node2vec'.*cca-ssg"):
        cn.make_model("node2vec")
    with pytest.raises(cn.InputError, match="Did you mean epochs"):
        cn.make_model("cca-ssg", epoch=3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@on_both_kinds_of_graph
def test_a_gpu_fit_transforms_alike_on_the_cpu(name, graph, tmp_path):
    model = make(name, device="cuda")
    vectors = model.fit_transform(graph)
    model.save(tmp_path / "model")
    on_cpu = cn.load(tmp_path / "model").set_params(device="cpu").transform(graph)
    np.testing.assert_allclose(on_cpu, vectors, atol=1e-3)
