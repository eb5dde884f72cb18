import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

from canonode.bench.published import published_probe
from canonode.evaluation import split_nodes


@pytest.fixture(scope="module")
def task(planted):
    graph = planted(600)
    return np.float32(np.eye(4, 6)[graph.labels] + np.random.default_rng(0).normal(0, 0.6, (600, 6))), graph


@pytest.mark.parametrize(
    ("method", "recipe", "steps", "every", "decay"),
    [
        ("dgi", "cora", 100, 100, 0),
        ("mvgrl", "cora", 300, 300, 0),
        ("mvgrl", "citeseer", 300, 300, 0.01),
        ("gca", "photo", 3000, 20, 0),
    ],
)
def test_the_adam_probes_score_the_best_of_their_checks(task, method, recipe, steps, every, decay):
    vectors, graph = task
    x, y, split = torch.tensor(vectors), torch.tensor(graph.labels), split_nodes(graph, 3)
    bound = (6 / (6 + 4)) ** 0.5
    weight = torch.empty(4, 7).uniform_(-bound, bound, generator=torch.Generator().manual_seed(3))[:, :6]
    weight, bias = weight.clone().requires_grad_(), torch.zeros(4, requires_grad=True)
    optimiser = torch.optim.Adam([weight, bias], lr=0.01, weight_decay=decay)
    checks = []
    for step in range(1, steps + 1):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(x[split.train] @ weight.T + bias, y[split.train]).backward()
        optimiser.step()
        if step % every == 0:
            right = ((x @ weight.T + bias).argmax(1) == y).numpy()
            checks.append((right[split.validation].mean(), right[split.test].mean()))
    score = published_probe(method, recipe).score(vectors, graph, 3)
    assert score == pytest.approx(max(checks, key=lambda check: check[0]))


@pytest.mark.parametrize(("method", "parts"), [("grace", 1), ("bgrl", 2)])
def test_the_cross_validated_probes_fit_on_their_share_of_the_nodes(task, method, parts):
    vectors, graph = task
    x, y, split = normalize(vectors), graph.labels, split_nodes(graph)
    train = np.concatenate(split[:parts])
    halvings = ShuffleSplit(5, test_size=0.5, random_state=0) if method == "bgrl" else 5
    models = [
        OneVsRestClassifier(LogisticRegression(C=2.0**power, solver="liblinear"))
        for power in range(-10, 9 + parts)
    ]
    best = max(
        models, key=lambda model: cross_val_score(model, x[train], np.eye(4)[y[train]], cv=halvings).mean()
    )
    expected = best.fit(x[train], y[train]).score(x[split.test], y[split.test])
    assert published_probe(method, "photo").score(vectors, graph, 0).test == expected
