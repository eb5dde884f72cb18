from dataclasses import replace

import numpy as np
import pytest
import torch

import canonode as cn
from canonode.evaluation import standard_probe
from canonode.nn import CCALoss, GCNEncoder
from canonode.scale.memory_plan import BASELINE_BYTES, Budget, Size

SMALL = {"n_components": 16, "precision": "float32", "random_state": 0, "device": "cpu"}


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize(("encoder", "n_layers"), [("gcn", 1), ("gcn", 3), ("mlp", 3)])
def test_a_batch_of_everything_trains_as_full_batch_does(planted, encoder, n_layers, dense):
    graph = planted(120)
    graph = cn.Graph.from_arrays(
        graph.adjacency * np.random.default_rng(0).uniform(0.1, 5, (120, 120)),
        np.random.default_rng(0).normal(size=(120, 9)) if dense else graph.features,
    )
    settings = SMALL | {
        "encoder": encoder,
        "n_layers": n_layers,
        "edge_drop": 0,
        "feature_mask": 0,
        "epochs": 5,
    }
    full, batched = cn.CCASSG(**settings), cn.CCASSG(batch_size=1000, fanout=120, **settings)
    np.testing.assert_allclose(batched.fit_transform(graph), full.fit_transform(graph), atol=1e-4)
    np.testing.assert_allclose(batched.loss_curve_, full.loss_curve_, rtol=1e-5)


def test_the_loss_of_a_small_batch_estimates_the_whole_loss():
    generator, loss = torch.Generator().manual_seed(0), CCALoss(1.0, invariance=0)
    mixing = torch.eye(64) + 0.1 * torch.randn(64, 64, generator=generator)
    rows = torch.randn(4000, 64, generator=generator) @ mixing
    batches = [rows[torch.randperm(4000, generator=generator)[:96]] for _ in range(60)]
    whole = loss(rows, rows).item()
    assert np.mean([loss(batch, batch) for batch in batches]) > 1.5 * whole
    estimates = [loss._of_sample(batch, batch, 96, 4000, lambda part: part) for batch in batches]
    assert np.mean(estimates) == pytest.approx(whole, rel=0.05)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_small_batches_learn_as_much_as_full_batch(planted, precision):
    graph = planted(1600, degree=16)

    def accuracy(**settings):
        model = cn.CCASSG(**SMALL | {"n_components": 8, "learning_rate": 0.01} | settings)
        return standard_probe(model.fit_transform(graph), graph).test

    batched = accuracy(batch_size=100, fanout=5, precision=precision)
    assert batched > accuracy(epochs=0) + 0.05
    assert batched > accuracy() - 0.02


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("encoder", ["gcn", "mlp"])
def test_each_view_masks_feature_columns(planted, encoder, dense):
    graph = planted()
    graph = replace(graph, features=np.random.default_rng(0).normal(size=(400, 30))) if dense else graph
    settings = SMALL | {
        "encoder": encoder,
        "edge_drop": 0,
        "decorrelation": 0,
        "epochs": 1,
        "batch_size": 100,
    }
    alike, masked = (cn.CCASSG(feature_mask=rate, **settings).fit(graph).loss_curve_[0] for rate in (0, 0.5))
    assert alike == pytest.approx(-16 * 0.99, rel=1e-4)
    assert masked > -13


def test_the_vectors_are_the_encoders_output_on_the_whole_graph(planted):
    graph = planted()
    model = cn.CCASSG(batch_size=50, fanout=2, epochs=3, feature_scaling="none", **SMALL)
    vectors = model.fit_transform(graph)
    edge_index = torch.tensor(np.stack(graph.adjacency.nonzero()))
    weights = torch.tensor(graph.adjacency.data / np.median(graph.adjacency.data))
    expected = model.encoder_(torch.tensor(graph.features.toarray()), edge_index, weights)
    np.testing.assert_allclose(vectors, expected.detach(), atol=1e-5)
    assert "3 batches of 50 nodes" in model.summary_


def test_a_users_module_is_refused_with_the_remedy(planted):
    with pytest.raises(
        cn.InputError, match=r"GCNEncoder cannot be used with batch_size=64.*leave batch_size out"
    ):
        cn.CCASSG(encoder=GCNEncoder(100, 8), batch_size=64).fit(planted())


def test_a_batch_is_chosen_only_where_full_batch_does_not_fit():
    def adapted(n_nodes, budget, n_ranks=1, **given):
        model, size = cn.CCASSG(device="cpu", **given), Size(n_nodes, 10 * n_nodes, 128, 512 * n_nodes)
        said = model._adapt(size, Budget(budget, True), n_ranks)
        assert BASELINE_BYTES + model._footprint(size, n_ranks).of_training(model.batch_size) <= budget
        assert (said is None) == (model.batch_size == given.get("batch_size"))
        return model.batch_size

    assert adapted(10**4, 4 * 10**9) is None
    assert adapted(10**8, 10**9) < adapted(10**8, 10**10)
    assert adapted(10**6, 10**10) is not None
    assert adapted(10**6, 10**10, n_ranks=16) is None
    assert adapted(10**8, 10**10, batch_size=300) == 300
    with pytest.raises(cn.InputError, match=r"batches of 1,000,000 nodes needs at least .* lower batch_size"):
        adapted(10**8, 10**9, batch_size=10**6)
