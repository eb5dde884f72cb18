"""Each baseline's loss and gradients, against dense float64 autograd written from its paper's formula."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.nn import functional

import canonode as cn
from canonode.methods.baselines import gae, mvgrl
from canonode.methods.training.trained import Setup

N_NODES, N_FEATURES, WIDTH = 90, 30, 12
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


class Dense:
    """The graph as dense matrices, and the same random draws as the method makes."""

    def __init__(self, model, graph, generator):
        self.model, self.generator = model, generator
        self.x = torch.tensor(graph.features).double()
        self.entries = graph.adjacency.tocoo()
        self.whole = self.operator(1)

    def operator(self, kept):
        edges = sparse.coo_array((self.entries.data * kept, self.entries.coords), self.entries.shape)
        looped = torch.tensor(edges.toarray()).double() + torch.eye(N_NODES)
        return looped / torch.outer(looped.sum(1), looped.sum(1)).sqrt()

    def views(self):
        for view in ("first", "second"):
            columns = torch.rand(N_FEATURES, generator=self.generator) >= getattr(
                self.model, f"{view}_feature_mask"
            )
            edges = torch.rand(self.entries.nnz, generator=self.generator) >= getattr(
                self.model, f"{view}_edge_drop"
            )
            yield self.x * columns, self.operator(edges.numpy())

    def shuffled(self):
        return self.x[torch.randperm(N_NODES, generator=self.generator)]


def encode(encoder, x, operator):
    for layer, bias in enumerate([*encoder.hidden_biases, encoder.output_bias]):
        x = operator @ x @ encoder.weights[layer] + bias
        if encoder.norms:
            x = functional.batch_norm(
                x, None, None, encoder.norms[layer].weight, encoder.norms[layer].bias, True
            )
        slope = getattr(encoder.activations[layer], "weight", 0)
        x = x.clamp_min(0) + getattr(encoder.activations[layer], "negative_slope", slope) * x.clamp_max(0)
    return x


def affine(layer, x):
    return x @ layer.weight + layer.bias


def discrimination(scorer, triples):
    logits = torch.cat(
        [
            torch.stack([true, false]) @ scorer.weight @ summarised.mean(0).sigmoid() + scorer.bias
            for true, false, summarised in triples
        ],
        1,
    )
    return functional.binary_cross_entropy_with_logits(
        logits, torch.tensor([[1.0], [0.0]]).double().expand_as(logits)
    )


def dgi_loss(dense, encoder, scorer):
    true = encode(encoder, dense.x, dense.whole)
    return discrimination(scorer, [(true, encode(encoder, dense.shuffled(), dense.whole), true)])


def mvgrl_loss(dense, encoders, scorer):
    diffusion = 0.2 * torch.linalg.inv(torch.eye(N_NODES) - 0.8 * dense.whole)
    if dense.model.threshold:
        diffusion = diffusion * (diffusion >= dense.model.threshold)
        diffusion = (diffusion - diffusion.amin(0)) / (diffusion.amax(0) - diffusion.amin(0))
    inputs = dense.x, dense.shuffled()
    near = [encode(encoders[0], x, dense.whole) for x in inputs]
    far = [encode(encoders[1], x, diffusion) for x in inputs]
    return discrimination(scorer, [(*near, far[0]), (*far, near[0])])


def grace_loss(dense, encoder, projector):
    hidden = [functional.elu(affine(projector.first, encode(encoder, *view))) for view in dense.views()]
    first, second = (functional.normalize(affine(projector.second, rows)) for rows in hidden)
    total = 0
    for u, v in ((first, second), (second, first)):
        between, within = ((u @ other.T / dense.model.temperature).exp() for other in (v, u))
        total -= (between.diag() / (between.sum(1) + within.sum(1) - within.diag())).log().mean() / 2
    return total


def bgrl_loss(dense, online, predictor, target):
    views = list(dense.views())
    hidden = [
        functional.prelu(affine(predictor[0], encode(online, *view)), predictor[1].weight) for view in views
    ]
    guesses, goals = (
        [affine(predictor[2], rows) for rows in hidden],
        [encode(target, *view) for view in views],
    )
    return 2 - sum(functional.cosine_similarity(guesses[at], goals[1 - at]).mean() for at in (0, 1))


def gae_loss(dense, encoder):
    z = dense.whole @ (dense.whole @ dense.x @ encoder.weights[0]).relu() @ encoder.weights[1]
    pairs, edges = N_NODES**2, dense.entries.nnz
    mean = functional.binary_cross_entropy_with_logits(
        z @ z.T, (dense.whole > 0).double(), pos_weight=torch.tensor((pairs - edges) / edges)
    )
    return mean * pairs / (2 * (pairs - edges))


CASES = [
    ("dgi", {}, dgi_loss),
    ("mvgrl", {}, mvgrl_loss),
    ("mvgrl", {"threshold": 0.02}, mvgrl_loss),
    ("grace", {"activation": "relu", "projector_width": 16}, grace_loss),
    ("grace", {"activation": "prelu", "projector_width": 4}, grace_loss),
    ("grace", {"activation": "rrelu", "first_feature_mask": 0, "second_feature_mask": 0}, grace_loss),
    ("bgrl", {"first_edge_drop": 0.1}, bgrl_loss),
    ("gae", {}, gae_loss),
]


def weighted_graph():
    rng = np.random.default_rng(0)
    adjacency = rng.uniform(0.2, 3, (N_NODES, N_NODES)) * (rng.random((N_NODES, N_NODES)) < 2 / N_NODES)
    return cn.Graph.from_arrays(adjacency, rng.normal(0, 1, (N_NODES, N_FEATURES)))


def set_up(method, changes, graph, device="cpu", dtype=torch.float32, layout=np.asarray):
    model = cn.make_model(method, n_components=WIDTH, epochs=0, device=device, random_state=0, **changes).fit(
        graph
    )
    model.encoder_.train()
    features, device = layout(graph.features), torch.device(device)
    views = model._lay_out(features, graph.adjacency, device)
    return model, Setup(views, features, graph.adjacency, device, dtype, torch.Generator().manual_seed(1))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.15)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("method", "changes", "reference"), CASES)
def test_loss_and_every_gradient(monkeypatch, device, dtype, tolerance, layout, method, changes, reference):
    # The reference inverts exactly. The solver's usual tolerance has a test of its own.
    monkeypatch.setattr(mvgrl, "PageRank", partial(mvgrl.PageRank, tolerance=1e-6))
    graph = weighted_graph()
    model, setup = set_up(method, changes, graph, device, dtype, layout)
    objective = model._objective(setup)
    modules = torch.nn.ModuleList(objective.modules)
    with torch.no_grad():
        for parameter in filter(lambda parameter: parameter.requires_grad, modules.parameters()):
            parameter += 0.1 * torch.randn(parameter.shape, generator=setup.generator).to(device)
    exact = copy.deepcopy(modules).cpu().double()
    # BGRL's target is the first thing that it draws.
    target = [model._new_encoder(torch.Generator().manual_seed(1)).double()] if method == "bgrl" else []
    expected = reference(Dense(model, graph, setup.generator.clone_state()), *exact, *target)
    expected.backward()

    loss = objective.draw_loss()
    loss.backward()

    assert loss.item() == pytest.approx(expected.item(), rel=tolerance / 10)
    largest = max(parameter.grad.norm() for parameter in exact.parameters() if parameter.grad is not None)
    for (name, actual), wanted in zip(modules.named_parameters(), exact.parameters(), strict=True):
        if actual.grad is None:
            assert wanted.grad is None or wanted.grad.norm() < 1e-9, name
        else:
            # A lone slope or bias is a sum that nearly cancels.
            scale = wanted.grad.norm() if wanted.numel() > 1 else largest
            assert (actual.grad.cpu() - wanted.grad).norm() < tolerance * scale, name


def test_gaes_sampled_loss_is_unbiased(monkeypatch):
    monkeypatch.setattr(gae, "_ANCHORS", 10)
    graph = weighted_graph()
    model, setup = set_up("gae", {}, graph)
    objective = model._objective(setup)
    with torch.no_grad():
        draws = np.array([objective.draw_loss().item() for _ in range(400)])
        exact = gae_loss(Dense(model, graph, None), copy.deepcopy(model.encoder_).double()).item()
    assert abs(draws.mean() - exact) < 3 * draws.std() / 20 < 0.01 * exact


@pytest.mark.parametrize("method", ["dgi", "mvgrl", "grace", "gca", "bgrl", "gae"])
def test_bfloat16_keeps_the_first_gradient_on_tiny_features(planted, method):
    graph = planted(120)
    graph = cn.Graph.from_arrays(graph.adjacency, graph.features.toarray() / 50)
    gradients = []
    for dtype in (torch.float32, torch.bfloat16):
        model, setup = set_up(method, {}, graph, dtype=dtype)
        objective = model._objective(setup)
        objective.draw_loss().backward()
        parameters = torch.nn.ModuleList(objective.modules).parameters()
        gradients.append([parameter.grad for parameter in parameters if parameter.dim() == 2])
    for exact, rounded in zip(*gradients, strict=True):
        assert (rounded - exact).norm() < 0.2 * exact.norm()


def test_graces_gradient_is_accurate_when_the_projectors_bias_dwarfs_the_features():
    graph = weighted_graph()
    graph = cn.Graph.from_arrays(graph.adjacency, graph.features / 200)
    model, setup = set_up("grace", {}, graph)
    objective = model._objective(setup)
    modules = torch.nn.ModuleList(objective.modules)
    exact = copy.deepcopy(modules).double()
    grace_loss(Dense(model, graph, setup.generator.clone_state()), *exact).backward()
    objective.draw_loss().backward()
    for (name, actual), wanted in zip(modules.named_parameters(), exact.parameters(), strict=True):
        assert (actual.grad - wanted.grad).norm() < 2e-3 * wanted.grad.norm(), name
