from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from canonode import InputError
from canonode.evaluation import paper_probe, split_nodes, standard_probe
from canonode.evaluation.probes import standard_classifier
from canonode.graph.record import Split

PROBES = [standard_probe, paper_probe]


def noisy_classes(graph, noise):
    return np.eye(4)[graph.labels] + noise * np.random.default_rng(0).normal(size=(graph.n_nodes, 4))


def test_a_split_cuts_the_seeded_permutation_of_the_labelled_nodes(planted):
    graph = replace(planted(), labels=np.where(np.arange(400) < 100, -1, planted().labels))
    order = np.random.default_rng(2).permutation(np.arange(100, 400))
    for part, expected in zip(split_nodes(graph, 2), (order[:30], order[30:60], order[60:]), strict=True):
        np.testing.assert_array_equal(part, expected)


def test_a_public_split_is_used_whatever_the_seed(planted):
    public = Split(*np.arange(399).reshape(3, -1))
    assert split_nodes(replace(planted(), split=public), 5) is public


@pytest.mark.parametrize("probe", PROBES)
def test_test_labels_play_no_part_in_the_choice(planted, probe):
    graph = replace(planted(), labels=planted().labels % 2)
    vectors, flipped = noisy_classes(graph, 0.8), graph.labels.copy()
    flipped[split_nodes(graph).test] ^= 1
    honest, opposite = probe(vectors, graph), probe(vectors, replace(graph, labels=flipped))
    assert honest.test > 0.7
    assert opposite == (honest.validation, pytest.approx(1 - honest.test))


def test_the_standard_probe_ignores_shift_and_scale(planted):
    vectors = noisy_classes(planted(), 0.6)
    assert standard_probe(vectors * 1000 + 50, planted()) == standard_probe(vectors, planted())


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_the_standard_classifier_of_many_classes_is_plain_logistic_regression():
    rows, classes = normalize(np.random.default_rng(0).normal(size=(30, 5))), np.arange(30) % 25
    ours = standard_classifier((rows, classes), (rows[:0], classes[:0]))
    plain = LogisticRegression(C=100, max_iter=2000).fit(rows, classes)
    np.testing.assert_allclose(ours.predict_proba(rows), plain.predict_proba(rows), atol=1e-6)


def test_the_papers_probe_equals_a_plain_torch_loop(planted):
    graph = planted()
    x, y = torch.tensor(noisy_classes(graph, 0.6), dtype=torch.float32), torch.tensor(graph.labels)
    train, *others = split_nodes(graph)
    start = torch.empty(4, 5).uniform_(-0.5, 0.5, generator=torch.Generator().manual_seed(0))
    weight, bias = (part.clone().requires_grad_() for part in (start[:, :4], start[:, 4]))
    optimiser, history = torch.optim.Adam([weight, bias], lr=1e-2, weight_decay=1e-2), []
    for _ in range(2000):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(x[train] @ weight.T + bias, y[train]).backward()
        optimiser.step()
        right = ((x @ weight.T + bias).argmax(1) == y).numpy()
        history.append([right[rows].mean() for rows in others])
    assert paper_probe(x, graph, recipe="citeseer") == pytest.approx(max(history, key=lambda pair: pair[0]))


@pytest.mark.parametrize("probe", PROBES)
def test_unusable_input_is_explained(planted, probe):
    graph, vectors = planted(), np.ones((400, 2))
    with pytest.raises(InputError, match="no labels"):
        probe(vectors, replace(graph, labels=None))
    with pytest.raises(InputError, match="needs 2 classes"):
        probe(vectors, replace(graph, labels=np.zeros(400, int)))
    with pytest.raises(InputError, match=r"\(399, 2\).*400 nodes"):
        probe(vectors[1:], graph)
    with pytest.raises(InputError, match="row 0 holds nan"):
        probe(vectors * np.nan, graph)
