import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

from canonode.bench.published import published_probe
from canonode.evaluation import split_nodes


@pytest.fixture(scope="module")
def task(planted):
    graph = planted(600)
    return np.float32(np.eye(4, 6)[graph.labels] + np.random.default_rng(0).normal(0, 0.6, (600, 6))), graph


@pytest.mark.parametrize(
    ("method", "recipe", "steps", "decay"),
    [("dgi", "cora", 100, 0), ("mvgrl", "cora", 300, 0), ("mvgrl", "citeseer", 300, 0.01)],
)
def test_the_short_probes_score_their_last_adam_step(task, method, recipe, steps, decay):
    vectors, graph = task
    x, y, split = torch.tensor(vectors), torch.tensor(graph.labels), split_nodes(graph, 3)
    bound = (6 / (6 + 4)) ** 0.5
    weight = torch.empty(4, 7).uniform_(-bound, bound, generator=torch.Generator().manual_seed(3))[:, :6]
    weight, bias = weight.clone().requires_grad_(), torch.zeros(4, requires_grad=True)
    optimiser = torch.optim.Adam([weight, bias], lr=0.01, weight_decay=decay)
    for _ in range(steps):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(x[split.train] @ weight.T + bias, y[split.train]).backward()
        optimiser.step()
    right = ((x @ weight.T + bias).argmax(1) == y).numpy()
    score = published_probe(method, recipe).score(vectors, graph, 3)
    assert score == pytest.approx((right[split.validation].mean(), right[split.test].mean()))


@pytest.mark.parametrize(("method", "parts"), [("grace", 1), ("bgrl", 2)])
def test_the_cross_validated_probes_fit_on_their_share_of_the_nodes(task, method, parts):
    vectors, graph = task
    x, y, split = normalize(vectors), graph.labels, split_nodes(graph)
    train = np.concatenate(split[:parts])
    possible = {
        OneVsRestClassifier(LogisticRegression(C=2.0**power, solver="liblinear"))
        .fit(x[train], y[train])
        .score(x[split.test], y[split.test])
        for power in range(-10, 11)
    }
    score = published_probe(method, "photo").score(vectors, graph, 0).test
    assert score in possible
    assert score > max(possible) - 0.05
