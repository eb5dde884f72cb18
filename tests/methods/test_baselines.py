import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse

import canonode as cn
from canonode.evaluation import standard_probe
from canonode.methods.baselines import bgrl, deepwalk, raw
from canonode.methods.baselines.gca import centrality_of, drop_rates
from canonode.methods.registry import METHODS
from canonode.methods.training.loop import Objective, train
from canonode.methods.training.trained import Setup, Trained

TRAINED = [name for name, kind in METHODS.items() if issubclass(kind, Trained)]


@pytest.mark.parametrize("method", TRAINED)
def test_training_beats_the_same_encoder_untrained(method, planted):
    graph = planted(degree=12, signal=0.35)

    def mistakes(epochs):
        settings = {"n_components": 16, "learning_rate": 0.01, "epochs": epochs, "random_state": 0}
        return 1 - standard_probe(cn.embed(graph, method, **settings), graph).test

    assert mistakes(80) < min(0.15, mistakes(0) / 2)


@pytest.mark.parametrize("changes", [{}, {"negatives": 0}, {"n_jobs": 2}])
def test_deepwalk_learns_the_groups_from_the_edges(planted, changes):
    graph = planted(features=False)
    vectors = cn.embed(graph, "deepwalk", n_components=16, random_state=0, **changes)
    assert standard_probe(vectors, graph).test > 0.9


def test_features_help_deepwalk_where_the_edges_say_nothing(planted):
    graph = planted(within=0.25, signal=0.9)
    alone, joined = (
        standard_probe(cn.embed(graph, method, n_components=16, n_walks=2, random_state=0), graph).test
        for method in ("deepwalk", "deepwalk+features")
    )
    assert alone < 0.4
    assert joined > 0.7


@pytest.mark.parametrize("method", ["deepwalk", "deepwalk+features"])
def test_deepwalk_says_that_it_cannot_embed_new_nodes(method, planted):
    model = cn.make_model(method, n_walks=1, walk_length=5).fit(planted(100))
    with pytest.raises(cn.InputError, match="cannot embed new nodes, and the graph has 4, such as 100"):
        model.transform(planted(104))


def test_a_missing_gensim_names_its_install_command(planted, monkeypatch):
    monkeypatch.setattr(deepwalk, "find_spec", lambda name: None)
    with pytest.raises(cn.CanonodeError, match="pip install gensim"):
        cn.embed(planted(), "deepwalk")


@pytest.mark.parametrize("weights", [(1, 1, 1), (1, 3, 6), (1e30, 3e30, 6e30)])
def test_walks_follow_the_edges_by_weight(weights):
    adjacency = np.zeros((7, 7))
    adjacency[2, 3:6], adjacency[0, 1] = weights, weights[0] ** -1
    edges = cn.Graph.from_arrays(adjacency).adjacency
    walks = np.vstack(
        [
            block
            for blocks in deepwalk.random_walks(edges, 500, 9, np.random.default_rng(0))
            for block in blocks
        ]
    )
    assert np.bincount(walks[:, 0]).tolist() == [500] * 7
    steps = sparse.coo_array(
        (np.ones(walks[:, 1:].size), (walks[:, :-1].ravel(), walks[:, 1:].ravel()))
    ).toarray()
    expected = edges.toarray().astype(float) + np.diag([0] * 6 + [1])
    np.testing.assert_allclose(
        steps / steps.sum(1, keepdims=True), expected / expected.sum(1, keepdims=True), atol=0.02
    )


def test_raw_gives_the_features_or_their_main_directions(planted, monkeypatch):
    graph = planted()
    features = graph.features.toarray()
    np.testing.assert_array_equal(cn.embed(graph, "raw"), features)
    lengths = np.linalg.norm(cn.embed(graph, "raw", n_components=4, random_state=0), axis=0)
    np.testing.assert_allclose(lengths, np.linalg.svd(features, compute_uv=False)[:4], rtol=0.03)
    monkeypatch.setattr(raw, "_MAX_VALUES", 1000)
    with pytest.raises(cn.InputError, match=r"400 vectors of 100 features.*1,000.*--dim"):
        cn.embed(graph, "raw")


def test_centralities_match_networkx():
    network = nx.karate_club_graph()
    adjacency = sparse.csr_array(nx.to_scipy_sparse_array(network))
    for kind, expected in {
        "degree": dict(network.degree(weight="weight")),
        "pagerank": nx.pagerank(network, tol=1e-10, max_iter=500),
        "eigenvector": nx.eigenvector_centrality_numpy(network, weight="weight"),
    }.items():
        actual, wanted = centrality_of(adjacency, kind, 200), np.array([expected[node] for node in network])
        np.testing.assert_allclose(actual / actual.sum(), wanted / wanted.sum(), rtol=1e-5)


def test_drop_rates_follow_the_formula_and_survive_unused_features():
    assert drop_rates(np.exp([0, 1, 2.0]), 0.3).tolist() == pytest.approx([0.6, 0.3, 0])
    assert drop_rates(np.array([1, np.e, np.e**2, 0]), 0.5).tolist() == pytest.approx([0.7, 0.5, 0, 0.5])
    assert drop_rates(np.full(3, 5.0), 0.3).tolist() == pytest.approx([0.3] * 3)


def test_gca_spares_the_edges_into_a_hub_and_not_those_out_of_it():
    star = np.zeros((50, 50))
    star[0] = 1
    graph = cn.Graph.from_arrays(star, np.eye(50))
    model = cn.make_model("gca", epochs=0, first_edge_drop=0.3).fit(graph)
    device = torch.device("cpu")
    views = model._lay_out(graph.features, graph.adjacency, device)
    setup = Setup(
        views, graph.features, graph.adjacency, device, torch.float32, torch.Generator().manual_seed(0)
    )
    _, masks, propagations = views.draw(model._augmentations(setup), torch.float32)
    heard = propagations[0].matrix.starts.diff() - 1
    assert heard[0] == 49
    assert 10 < heard[1:].sum() < 30
    assert masks[0][0]


def test_patience_stops_the_loop_and_brings_back_the_best_weights():
    module, seen = torch.nn.Linear(1, 1, bias=False), []
    losses = iter([5, 3, 4, 2, 2, 6, 7, 0])

    def draw_loss():
        seen.append(module.weight.item())
        return module.weight.sum() - seen[-1] + next(losses)

    objective = Objective([module], draw_loss, patience=3)
    curve = train(objective, epochs=100, learning_rate=0.1, weight_decay=0, on_epoch=None)
    assert curve.tolist() == [5, 3, 4, 2, 2, 6, 7]
    assert module.weight.item() == seen[3]


def test_bgrls_steps_are_adamw_with_warm_up_and_cosine_decay():
    shares = [0, 0.5, *((1 + np.cos(np.pi * np.arange(18) / 18)) / 2)]
    ours, theirs = (torch.nn.ParameterList([torch.arange(1.0, 4)]) for _ in range(2))
    objective = Objective([ours], lambda: ours[0].sin().sum(), schedule=bgrl._step_size, decoupled_decay=True)
    train(objective, epochs=20, learning_rate=0.1, weight_decay=0.3, on_epoch=None)
    optimiser = torch.optim.AdamW(theirs, weight_decay=0.3)
    for share in shares:
        optimiser.param_groups[0]["lr"] = 0.1 * float(share)
        optimiser.zero_grad()
        theirs[0].sin().sum().backward()
        optimiser.step()
    torch.testing.assert_close(ours[0], theirs[0])


def test_bgrls_target_starts_apart_and_follows_by_averaging(planted, monkeypatch):
    built, build = [], bgrl.BGRL._new_encoder
    monkeypatch.setattr(
        bgrl.BGRL, "_new_encoder", lambda *arguments: built.append(build(*arguments)) or built[-1]
    )
    for epochs in (0, 4):
        cn.embed(planted(), "bgrl", n_components=8, epochs=epochs, learning_rate=1e-12, random_state=0)
    online, start, _, target = (encoder.weights[0].detach() for encoder in built)
    left = np.prod(1 - 0.01 * (1 + np.cos(np.pi * np.arange(4) / 4)) / 2)
    assert (start - online).abs().max() > 0.1
    torch.testing.assert_close(target - online, left * (start - online))


def test_recipes_are_valid_and_belong_to_their_method():
    for method, kind in METHODS.items():
        for recipe in kind._recipes:
            cn.make_model(method, recipe=recipe)._check_parameters()
    gca = cn.make_model("gca", recipe="Photo", epochs=7)
    assert (gca.epochs, gca.learning_rate, gca.projector_width, gca.second_edge_drop) == (7, 0.1, 64, 0.5)
    with pytest.raises(cn.InputError, match=r"recipe is 'cora'.*computers"):
        cn.make_model("bgrl", recipe="cora")
    with pytest.raises(cn.InputError, match="'deepwalk' has no recipe 'cora'"):
        cn.make_model("deepwalk", recipe="cora")


def test_raw_does_not_let_a_tables_largest_unit_drown_the_rest(planted, tmp_path):
    graph, rng = planted(), np.random.default_rng(0)
    rows = [
        f"{node},{rng.normal(5e4, 2e4):.1f},{'abcd'[group]},{group}"
        for node, group in enumerate(graph.labels)
    ]
    (tmp_path / "nodes.csv").write_text("\n".join(["id,income,kind,group", *rows]))
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n1,2\n")
    table = cn.read_graph(tmp_path / "edges.csv", tmp_path / "nodes.csv", label="group")
    with pytest.warns(cn.CanonodeWarning, match="drowns"):
        unscaled = cn.embed(table, "raw", feature_scaling="none")
    assert standard_probe(cn.embed(table, "raw"), table).test > standard_probe(unscaled, table).test + 0.5


def test_deepwalk_reports_each_round(planted):
    calls = []
    cn.make_model("deepwalk", n_walks=3, walk_length=4).fit(
        planted(), on_epoch=lambda *news: calls.append(news[:2])
    )
    assert calls == [(1, 3), (2, 3), (3, 3)]
