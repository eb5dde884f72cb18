"""CCA-SSG as one would write it on PyTorch Geometric: the baseline that speed is measured against.

GCNConv runs on a torch.sparse CSR adjacency, its faster input. Features are dense float32, and
autograd does the rest.
"""

import time
import warnings
from statistics import median

import numpy as np
import torch
from torch_geometric.nn import GCNConv

from canonode import CCASSG, Graph

TIMED_EPOCHS = 3


class PlainGCN(torch.nn.Module):
    def __init__(self, n_features: int, width: int, n_layers: int) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(
            GCNConv(n_inputs, width) for n_inputs in [n_features] + [width] * (n_layers - 1)
        )

    def forward(self, x: torch.Tensor, adjacency: torch.Tensor) -> torch.Tensor:
        for layer in self.layers[:-1]:
            x = layer(x, adjacency).relu()
        return self.layers[-1](x, adjacency)


def plain_loss(first: torch.Tensor, second: torch.Tensor, decorrelation: float) -> torch.Tensor:
    a, b = ((z - z.mean(0)) / z.std(0) for z in (first, second))
    identity = torch.eye(a.shape[1])
    penalty = sum((identity - z.T @ z / len(z)).pow(2).sum() for z in (a, b))
    return decorrelation * penalty - torch.trace(a.T @ b / len(a))


def estimate_training_seconds(graph: Graph, recipe: str) -> float:
    """The median of a few epochs after a first, times the recipe's epochs. Set-up and inference are free."""
    settings = CCASSG.from_recipe(recipe)
    x = torch.tensor(graph.features.toarray())
    if settings.feature_scaling == "row-sum":
        x /= x.sum(1, keepdim=True).clamp_min(1)
    entries = graph.adjacency.tocoo()
    edges = torch.tensor(np.stack([entries.row, entries.col]), dtype=torch.int64)
    width = settings.n_components
    if settings.encoder == "gcn":
        model = PlainGCN(x.shape[1], width, settings.n_layers)
    else:
        layers = torch.nn.Linear(x.shape[1], width), torch.nn.BatchNorm1d(width), torch.nn.ReLU()
        model = torch.nn.Sequential(*layers, torch.nn.Linear(width, width))
    optimiser = torch.optim.Adam(model.parameters(), lr=settings.learning_rate)

    def encode_view() -> torch.Tensor:
        masked = x * (torch.rand(x.shape[1]) >= settings.feature_mask)
        if settings.encoder == "mlp":
            return model(masked)
        kept = edges[:, torch.rand(edges.shape[1]) >= settings.edge_drop]
        shape = (len(x), len(x))
        adjacency = torch.sparse_coo_tensor(kept, torch.ones(kept.shape[1]), shape, is_coalesced=True)
        return model(masked, adjacency.to_sparse_csr())

    seconds = []
    for _ in range(1 + TIMED_EPOCHS):
        start = time.perf_counter()
        optimiser.zero_grad()
        with warnings.catch_warnings(action="ignore"):  # Torch calls its sparse tensors beta.
            plain_loss(encode_view(), encode_view(), settings.decorrelation).backward()
        optimiser.step()
        seconds.append(time.perf_counter() - start)
    return median(seconds[1:]) * settings.epochs
