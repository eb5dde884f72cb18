from dataclasses import replace

import numpy as np
import pytest
import torch
from torch_geometric.nn import GCNConv

import canonode as cn
from canonode.evaluation import load_dataset, paper_probe, standard_probe
from canonode.nn import GCNEncoder


class OwnEncoder(torch.nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.layer = GCNConv(100, width)

    def forward(self, x, edge_index, edge_weight):
        return self.layer(torch.dropout(x, 0.1, self.training), edge_index, edge_weight)


@pytest.fixture
def own_encoder():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return OwnEncoder()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_training_beats_the_untrained_encoder(planted, precision):
    def accuracy(epochs):
        model = cn.CCASSG(
            n_components=8, epochs=epochs, learning_rate=0.01, precision=precision, random_state=0
        )
        return standard_probe(model.fit_transform(planted()), planted()).test

    assert accuracy(60) > accuracy(0) + 0.1


def test_decorrelation_is_what_prevents_collapse(planted):
    settings = {"n_components": 8, "epochs": 300, "learning_rate": 0.02, "random_state": 0}
    with pytest.warns(cn.CanonodeWarning, match="only one direction"):
        cn.CCASSG(decorrelation=0, **settings).fit(planted())
    # The loss decorrelates the views, so these must be close to the whole graph.
    settings |= {"edge_drop": 0.05, "feature_mask": 0}
    correlations = np.corrcoef(cn.CCASSG(decorrelation=1, **settings).fit_transform(planted()).T)
    assert np.abs(correlations - np.eye(8)).max() < 0.3


def test_a_copy_of_a_users_encoder_is_trained_repeatably(planted, own_encoder):
    first_weights = own_encoder.layer.lin.weight.clone()
    model = cn.CCASSG(encoder=own_encoder, learning_rate=0.01, random_state=0, device="cpu")
    vectors = model.fit_transform(planted())
    assert vectors.shape == (400, 16)
    assert model.loss_curve_[-1] < model.loss_curve_[0] - 1
    assert torch.equal(own_encoder.layer.lin.weight, first_weights)
    np.testing.assert_array_equal(model.fit_transform(planted()), vectors)


def test_a_users_encoder_is_passed_again_to_load(planted, own_encoder, tmp_path):
    model = cn.CCASSG(encoder=own_encoder, epochs=3, random_state=0)
    vectors = model.fit_transform(planted())
    model.save(tmp_path / "own")
    np.testing.assert_allclose(
        cn.load(tmp_path / "own", encoder=OwnEncoder()).transform(planted()), vectors, atol=1e-5
    )
    with pytest.raises(cn.InputError, match="encoder=module"):
        cn.load(tmp_path / "own")
    with pytest.raises(cn.InputError, match="do not fit the encoder"):
        cn.load(tmp_path / "own", encoder=OwnEncoder(8))


def test_the_public_pieces_train_as_the_masked_views_do(planted):
    class ThroughForward(GCNEncoder):
        def forward(self, *graph):
            return super().forward(*graph)

    def curve(kind):
        encoder = kind(100, 8, generator=torch.Generator().manual_seed(0))
        return (
            cn.CCASSG(encoder=encoder, epochs=5, precision="float32", random_state=0)
            .fit(planted())
            .loss_curve_
        )

    np.testing.assert_allclose(curve(ThroughForward), curve(GCNEncoder), rtol=1e-4)


def test_a_loss_that_is_not_finite_is_an_error_and_keeps_the_earlier_fit(planted):
    graph, model = planted(), cn.CCASSG(n_components=8, epochs=2, feature_scaling="none", random_state=0)
    vectors = model.fit_transform(graph)
    with pytest.raises(cn.TrainingError, match="in epoch 1"):
        model.fit(replace(graph, features=graph.features * np.float32(1e30)))
    np.testing.assert_array_equal(model.transform(graph), vectors)


def test_a_narrow_numpy_integer_counts_all_its_epochs(planted):
    assert len(cn.CCASSG(n_components=2, epochs=np.int8(127)).fit(planted(40)).loss_curve_) == 127


def test_each_epoch_is_reported(planted):
    calls = []
    model = cn.CCASSG(n_components=4, epochs=3).fit(planted(), on_epoch=lambda *call: calls.append(call))
    assert calls == [(epoch + 1, 3, loss) for epoch, loss in enumerate(model.loss_curve_)]


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("edge_drop", 1), ("feature_mask", -0.1), ("epochs", -1), ("n_layers", 0), ("learning_rate", 0),
        ("weight_decay", float("nan")), ("decorrelation", "big"), ("encoder", "gat"), ("precision", "half"),
        ("feature_scaling", None),
    ],
)  # fmt: skip
def test_out_of_range_parameters(planted, parameter, value):
    with pytest.raises(cn.InputError, match=f"{parameter} is {value!r}. Use"):
        cn.CCASSG(**{parameter: value}).fit(planted())


def test_recipes_hold_the_published_settings_and_yield_to_overrides():
    pubmed = cn.CCASSG.from_recipe("PubMed")
    assert (pubmed.epochs, pubmed.decorrelation, pubmed.feature_mask, pubmed.edge_drop) == (
        100,
        1e-3,
        0.3,
        0.5,
    )
    assert (
        cn.make_model(recipe="cs", epochs=3).get_params()
        == cn.CCASSG.from_recipe("cs", epochs=3).get_params()
    )
    with pytest.raises(cn.InputError, match=r"'arxiv'.*cora, citeseer"):
        cn.CCASSG.from_recipe("arxiv")


@pytest.mark.usefixtures("named_data")
def test_the_cora_recipe_comes_near_the_paper():
    graph = load_dataset("cora")
    # The published 84.2, less three of our standard deviations over seeds.
    assert paper_probe(cn.embed(graph, recipe="cora", random_state=0), graph).test > 0.821
