from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from sklearn.exceptions import NotFittedError

from canonode import Graph, InputError, load, make_model
from canonode.evaluation import measure_model, record_training

QUICK = {"n_views": 2, "batch_size": 8}


class Restless(torch.nn.Module):
    """Has batch statistics, and draws random numbers even in evaluation mode."""

    def __init__(self):
        super().__init__()
        self.linear, self.norm = torch.nn.LazyLinear(6), torch.nn.BatchNorm1d(6)

    def forward(self, x, edge_index, edge_weight):
        return torch.nn.functional.dropout(self.norm(self.linear(x)), 0.1)


METHODS = {name: {"method": name} for name in ("cca-ssg", "dgi", "mvgrl", "grace", "gca", "bgrl", "gae")} | {
    "mlp": {"method": "cca-ssg", "encoder": "mlp"},
    "own": {"method": "cca-ssg", "encoder": Restless()},
}


def small(name="cca-ssg", **parameters):
    return make_model(**{"n_components": 6, "epochs": 3, "random_state": 0, **METHODS[name], **parameters})


@pytest.fixture(scope="module")
def graph(planted):
    return planted(120)


@pytest.mark.parametrize("name", METHODS)
def test_recording_changes_nothing_and_ends_on_the_model_that_is_saved(graph, name, tmp_path):
    plain, recorded, state = small(name), small(name), torch.get_rng_state()
    vectors = plain.fit_transform(graph)
    history = record_training(recorded, graph, every=2, **QUICK)
    assert list(history) == [0, 2, 3]
    assert np.isfinite(list(asdict(history[2]).values())).all()
    for key, value in plain.encoder_.state_dict().items():
        assert torch.equal(value, recorded.encoder_.state_dict()[key]), key
    recorded.save(tmp_path / "model")
    assert torch.equal(state, torch.get_rng_state())
    if name != "own":
        np.testing.assert_array_equal(recorded.transform(graph), vectors)
    loaded = load(tmp_path / "model", encoder=Restless() if name == "own" else None)
    assert measure_model(loaded, graph, **QUICK) == history[3]


@pytest.mark.parametrize("name", ["cca-ssg", "mlp"])
def test_an_epochs_record_is_that_of_a_fit_that_stops_there(graph, name):
    history = record_training(small(name), graph, every=2, **QUICK)
    for epoch in (0, 2):
        assert history[epoch] == measure_model(small(name, epochs=epoch).fit(graph), graph, **QUICK)


def test_a_fit_that_stops_early_ends_on_the_weights_that_it_kept(graph):
    model = small("dgi", epochs=100, patience=1, learning_rate=1.0)
    history = record_training(model, graph, every=1, **QUICK)
    assert max(history) == len(model.loss_curve_) < 100
    assert history[max(history)] == measure_model(model, graph, **QUICK)


def test_each_term_of_the_loss_moves_its_own_entropy(graph):
    settings = {"epochs": 30, "learning_rate": 0.01}
    before, agreeing = record_training(small(decorrelation=0, **settings), graph, every=30).values()
    spread = measure_model(small(invariance=0, **settings).fit(graph), graph)
    assert agreeing.entropy_given_input < before.entropy_given_input - 1
    assert agreeing.effective_rank < before.effective_rank < spread.effective_rank
    assert spread.entropy > before.entropy


def test_the_rates_are_the_models_own_unless_others_are_given(graph):
    rates = {"edge_drop": 0.1, "feature_mask": 0.6}
    both = {f"{view}_{name}": rate for view in ("first", "second") for name, rate in rates.items()}
    for model in (small(**rates).fit(graph), small("grace", **both).fit(graph)):
        own = measure_model(model, graph, **QUICK)
        assert own == measure_model(model, graph, **rates, **QUICK)
        milder, harsher = (
            measure_model(model, graph, **change, **QUICK)
            for change in ({"feature_mask": 0}, {"edge_drop": 0.8})
        )
        assert milder.input_information > own.input_information > harsher.input_information


def test_unchanged_views_leave_only_the_noise_floor(graph):
    found = measure_model(small().fit(graph), graph, edge_drop=0, feature_mask=0, noise_floor=0.01, **QUICK)
    assert found.entropy_given_input == pytest.approx(3 * np.log(2 * np.pi * np.e * 0.01))


def test_dense_features_are_masked_and_left_as_they_were(graph):
    features = np.random.default_rng(0).normal(size=(120, 20)).astype(np.float32)
    dense = replace(graph, features=features.copy())
    model = small("mlp", feature_scaling="none").fit(dense)
    light, heavy = (measure_model(model, dense, feature_mask=rate, **QUICK) for rate in (0.1, 0.6))
    assert light.input_information > heavy.input_information
    np.testing.assert_array_equal(dense.features, features)


def test_a_graph_needs_neither_features_nor_labels(graph):
    bare = replace(graph, features=None, labels=None)
    found = record_training(small(), bare, **QUICK)[3]
    assert found.input_information > 0
    assert found.label_information is None


def test_unusable_input_is_explained_before_training(graph):
    for function in (measure_model, record_training):
        with pytest.raises(InputError, match=r"GraphCCA has no trained encoder.*cca-ssg, dgi"):
            function(make_model(), graph)
    model = small()
    for name, value in {"every": 0, "n_views": 1, "edge_drop": 1, "feature_mask": -1, "beta": "x"}.items():
        with pytest.raises(InputError, match=f"{name} is {value!r}"):
            record_training(model, graph, **{name: value})
    with pytest.raises(InputError, match=r"4 nodes.*at least 8"):
        record_training(model, Graph.from_arrays(np.ones((4, 4)), np.eye(4)))
    with pytest.raises(NotFittedError):
        measure_model(model, graph)
