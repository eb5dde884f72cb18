"""The kinds of module that people bring to CCASSG."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.nn import GCNConv

import canonode as cn
from canonode.nn import MLPEncoder


class Stack(nn.Sequential):
    def forward(self, x, edge_index, edge_weight):
        return super().forward(x)


class Lookup(nn.Embedding):
    def forward(self, x, edge_index, edge_weight):
        return self.weight


def lazy():
    return Stack(nn.LazyLinear(8), nn.LazyBatchNorm1d(), nn.Dropout(0.2), nn.Linear(8, 4))


BUILDERS = {
    "lazy": lazy,
    "lazy graph layer": lambda: GCNConv(-1, 4),
    "float64": lambda: GCNConv(100, 4).double(),
    "bfloat16": lambda: Stack(nn.Linear(100, 4)).bfloat16(),
    "our MLP in float64": lambda: MLPEncoder(100, 4).double(),
}


@pytest.mark.parametrize("kind", BUILDERS)
def test_it_trains_saves_and_loads(kind, planted, tmp_path):
    graph, model = planted(), cn.CCASSG(encoder=BUILDERS[kind](), epochs=3, random_state=0)
    vectors = model.fit_transform(graph)
    model.save(tmp_path / "own")
    loaded = cn.load(tmp_path / "own", encoder=BUILDERS[kind]())
    np.testing.assert_allclose(loaded.transform(graph), vectors, atol=1e-5)


def test_the_seed_decides_a_lazy_modules_weights_even_without_training(planted):
    model = cn.CCASSG(encoder=lazy(), epochs=0, random_state=0)
    np.testing.assert_array_equal(model.fit_transform(planted(40)), model.fit_transform(planted(40)))


def test_a_layer_that_would_remember_its_first_edges_is_refused(planted):
    with pytest.raises(cn.InputError, match="GCNConv has cached=True"):
        cn.CCASSG(encoder=GCNConv(100, 4, cached=True)).fit(planted(40))


def test_changing_the_vectors_leaves_the_model_alone(planted):
    model = cn.CCASSG(encoder=Lookup(40, 4), epochs=1)
    model.fit_transform(planted(40)).fill(0)
    assert model.transform(planted(40)).any()


@pytest.mark.parametrize("encoder", ["gcn", lazy()], ids=["ours", "dropout"])
def test_fits_in_threads_equal_fits_in_turn_and_leave_the_global_generator(encoder, planted):
    def fit(seed):
        model = cn.CCASSG(encoder=encoder, n_components=4, epochs=30, random_state=seed)
        return model.fit_transform(planted(40))

    expected, state = [fit(seed) for seed in range(4)], torch.get_rng_state()
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(fit, range(4))), expected)
    assert torch.equal(torch.get_rng_state(), state)
