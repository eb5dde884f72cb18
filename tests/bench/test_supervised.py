from dataclasses import replace

import numpy as np
import pytest
import torch

from canonode import InputError
from canonode.bench.supervised import GCN, REFERENCES, LabelPropagation, Stopper
from canonode.evaluation import load_dataset, split_nodes
from canonode.kernels.feature_products import DroppedFeatures


def score(name, graph, **changes):
    short = {} if name == "label-propagation" else {"epochs": 60}
    return REFERENCES[name](random_state=0, **short | changes).score(graph, split_nodes(graph))


@pytest.mark.parametrize(
    ("name", "uses_edges", "uses_features"),
    [("mlp", False, True), ("label-propagation", True, False), ("gcn", True, True), ("gat", True, True)],
)
def test_each_learns_from_what_it_is_meant_to_see(planted, name, uses_edges, uses_features):
    only_edges, only_features = planted(signal=0, within=0.98), planted(signal=1, within=0.25, degree=1)
    assert (score(name, only_edges).test > 0.5) == uses_edges
    assert (score(name, only_features).test > 0.5) == uses_features


@pytest.mark.parametrize("name", REFERENCES)
def test_the_test_labels_and_the_global_generator_play_no_part(planted, name):
    graph = planted()
    graph = replace(graph, split=split_nodes(graph))
    shifted = graph.labels.copy()
    shifted[graph.split.test] = (shifted[graph.split.test] + 1) % 4
    before = torch.get_rng_state()
    true, false = score(name, graph), score(name, replace(graph, labels=shifted))
    assert torch.equal(torch.get_rng_state(), before)
    assert true.validation == false.validation
    assert true.test > false.test


def test_label_propagation_follows_its_formula(planted):
    graph = planted(within=0.6)
    split, edges = split_nodes(graph), graph.adjacency.toarray()
    scale = np.maximum(edges.sum(0), 1) ** -0.5
    start = np.eye(4)[graph.labels] * np.isin(np.arange(graph.n_nodes), split.train)[:, None]
    spread = start
    for _ in range(7):
        spread = 0.8 * (edges * scale * scale[:, None]) @ spread + 0.2 * start
    expected = np.mean(spread.argmax(1)[split.test] == graph.labels[split.test])
    assert LabelPropagation(steps=7, alpha=0.8).score(graph, split).test == pytest.approx(expected)


def test_dropped_features_have_the_mean_and_the_gradient_of_dropout(planted):
    features = planted().features
    weight = torch.eye(100, requires_grad=True)
    dropped = DroppedFeatures(features, torch.device("cpu")).times(weight, 0.6)
    pull = torch.arange(400.0)[:, None].sin().expand(-1, 100)
    dropped.backward(pull)
    torch.testing.assert_close(weight.grad, dropped.detach().T @ pull, atol=1e-3, rtol=1e-4)
    ratios = dropped.detach().numpy()[features.nonzero()] / features.data
    assert set(ratios.round(4)) == {0, 2.5}
    assert ratios.mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("rule", "stopped", "chosen"), [("window", 3, 3), ("loss", 4, 2), ("accuracy", 3, 1), ("both", 4, 1)]
)
def test_stopping_rules(rule, stopped, chosen):
    # The true class's margins on two nodes. Accuracy peaks in epoch 1, and the loss in epoch 2.
    margins = [(-1, -1), (0.1, 0.1), (5, -0.1), (1, -2), (1, -3), (9, 9)]
    epochs = [torch.tensor([[first, 0.0], [second, 0.0]]) for first, second in margins]
    stopper, labels = Stopper(rule, 2, None), torch.zeros(2, dtype=torch.int64)
    assert (
        next(at for at, logits in enumerate(epochs) if stopper.has_seen_enough(logits, labels, [0, 1], 0))
        == stopped
    )
    assert stopper.chosen is epochs[chosen]


@pytest.mark.parametrize("name", REFERENCES)
def test_every_parameter_refuses_nonsense(planted, name):
    for parameter in REFERENCES[name]().get_params():
        with pytest.raises(InputError, match=f"{parameter} is -3"):
            REFERENCES[name](**{parameter: -3}).score(planted(), split_nodes(planted()))


@pytest.mark.usefixtures("named_data")
def test_the_gcn_recipe_comes_near_the_paper():
    graph = load_dataset("cora")
    assert GCN(**GCN._recipes["cora"], random_state=0).score(graph, graph.split).test > 0.8
