"""The loss and gradients that training uses, against dense float64 autograd written from the formula."""

import numpy as np
import pytest
import torch
from scipy import sparse

from canonode import CCASSG, Graph
from canonode.kernels import dense, memory, propagation
from canonode.methods.training.views import Augmentation, lay_out
from canonode.nn import CCALoss, GCNEncoder, MLPEncoder

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
N_FEATURES, DECORRELATION, EDGE_DROP = 40, 0.03, 0.3


def weighted_graph(n_nodes):
    rng = np.random.default_rng(0)
    adjacency = rng.uniform(0.2, 3, (n_nodes, n_nodes)) * (rng.random((n_nodes, n_nodes)) < 3 / n_nodes)
    adjacency[0] = adjacency[:, 0] = 0
    features = rng.normal(1, 1, (n_nodes, N_FEATURES)) * (rng.random((n_nodes, N_FEATURES)) < 0.15)
    return Graph.from_arrays(adjacency, features)


def reference_encoding(parameters, x, adjacency):
    looped = adjacency + torch.eye(len(x))
    operator = looped / looped.sum(1, keepdim=True).sqrt() / looped.sum(0, keepdim=True).sqrt()
    depth = sum(name.startswith("weights") for name in parameters)
    is_mlp = "norms.0.weight" in parameters
    for layer in range(depth):
        x = x @ parameters[f"weights.{layer}"]
        x = x if is_mlp else operator @ x
        if layer == depth - 1:
            return x + parameters["output_bias"]
        if is_mlp:
            x = (x - x.mean(0)) / (x.var(0, correction=0) + 1e-5).sqrt()
            x = (x * parameters[f"norms.{layer}.weight"] + parameters[f"norms.{layer}.bias"]).relu()
        else:
            x = (x + parameters[f"hidden_biases.{layer}"]).relu()


def reference_loss(parameters, graph, generator, feature_mask, uses_edges=True):
    entries = graph.adjacency.tocoo()
    standardised = []
    for _ in range(2):
        x = torch.tensor(graph.features).double() * (
            torch.rand(N_FEATURES, generator=generator) >= feature_mask
        )
        kept = (torch.rand(entries.nnz, generator=generator) >= EDGE_DROP).numpy() if uses_edges else 1
        adjacency = sparse.coo_array((entries.data * kept, entries.coords), shape=entries.shape)
        z = reference_encoding(parameters, x, torch.tensor(adjacency.toarray()).double())
        standardised.append((z - z.mean(0)) / z.std(0) / len(z) ** 0.5)
    a, b = standardised
    identity = torch.eye(a.shape[1])
    return -torch.trace(a.T @ b) + DECORRELATION * sum(((identity - z.T @ z) ** 2).sum() for z in (a, b))


def in_float64(encoder):
    return {
        name: value.detach().cpu().double().requires_grad_() for name, value in encoder.named_parameters()
    }


def seeded():
    return torch.Generator().manual_seed(1)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.12)])
@pytest.mark.parametrize(
    ("kind", "depth"), [(GCNEncoder, 1), (GCNEncoder, 2), (GCNEncoder, 3), (MLPEncoder, 2), (MLPEncoder, 3)]
)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("feature_mask", [0.0, 0.3])
@pytest.mark.parametrize("n_nodes", [60, 700], ids=["formed", "folded-in-blocks"])
def test_loss_and_every_gradient(
    monkeypatch, device, dtype, tolerance, kind, depth, layout, feature_mask, n_nodes
):
    monkeypatch.setattr(memory, "_BLOCK_BYTES", 1024)
    monkeypatch.setattr(propagation, "_PANEL", 5)
    monkeypatch.setattr(dense, "STAGGER", 5)
    monkeypatch.setattr(dense, "_GRAM_PANEL", 8)
    graph = weighted_graph(n_nodes)
    encoder = kind(N_FEATURES, 12, hidden_features=20, n_layers=depth, generator=seeded())
    with torch.no_grad():
        for parameter in encoder.parameters():
            parameter += 0.05 * torch.randn(parameter.shape, generator=seeded())
    reference = in_float64(encoder)
    expected = reference_loss(reference, graph, seeded(), feature_mask, kind is GCNEncoder)
    expected.backward()

    views = lay_out(encoder.to(device), layout(graph.features), graph.adjacency, torch.device(device))
    views = views.in_fastest_order(dtype)
    loss = views.draw_loss(CCALoss(DECORRELATION), Augmentation(EDGE_DROP, feature_mask, seeded()), dtype)
    loss.backward()

    assert loss.item() == pytest.approx(expected.item(), rel=tolerance / 10)
    assert reference.pop("output_bias").grad.abs().max() < 1e-9
    assert encoder.output_bias.grad is None
    for name, wanted in reference.items():
        actual = encoder.get_parameter(name).grad.cpu()
        assert (actual - wanted.grad).norm() < tolerance * wanted.grad.norm(), name


def test_a_whole_fit_follows_the_reference():
    graph = weighted_graph(100)
    graph.adjacency.data /= np.median(graph.adjacency.data)
    model = CCASSG(
        n_components=8,
        decorrelation=DECORRELATION,
        edge_drop=EDGE_DROP,
        feature_mask=0.2,
        epochs=5,
        feature_scaling="none",
        precision="float32",
        random_state=1,
    )
    vectors = model.fit_transform(graph)

    generator = seeded()
    parameters = in_float64(GCNEncoder(N_FEATURES, 8, generator=generator))
    optimiser = torch.optim.Adam(parameters.values(), lr=1e-3)
    for recorded in model.loss_curve_:
        optimiser.zero_grad()
        loss = reference_loss(parameters, graph, generator, 0.2)
        assert recorded == pytest.approx(loss.item(), rel=1e-4)
        loss.backward()
        optimiser.step()
    whole = torch.tensor(graph.features).double(), torch.tensor(graph.adjacency.toarray()).double()
    np.testing.assert_allclose(vectors, reference_encoding(parameters, *whole).detach(), atol=1e-4)
