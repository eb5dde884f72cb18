"""GRACE's recipe for Citeseer, written plainly on PyTorch Geometric, as a check on ours.

canonode bench --datasets citeseer --methods benchmarks/plain_grace.py:embed grace --probe standard
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from torch_geometric.nn import GCNConv
from torch_geometric.utils import dropout_edge, from_scipy_sparse_matrix, mask_feature

from canonode import Graph

EPOCHS, WIDTH, TEMPERATURE, DROP_RATE = 100, 512, 0.4, 0.3


def embed(graph: Graph, seed: int) -> Tensor:
    torch.manual_seed(seed)
    features = normalize(torch.tensor(graph.features.toarray(), dtype=torch.float32), p=1)
    edges, _ = from_scipy_sparse_matrix(graph.adjacency)
    layers = nn.ModuleList([GCNConv(features.shape[1], 2 * WIDTH), GCNConv(2 * WIDTH, WIDTH)])
    activation = nn.PReLU()
    projector = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ELU(), nn.Linear(WIDTH, WIDTH))
    parameters = nn.ModuleList([layers, activation, projector]).parameters()
    optimiser = torch.optim.Adam(parameters, lr=1e-3, weight_decay=1e-5)

    def encode(drop_rate: float) -> Tensor:
        (values, _), (kept, _) = mask_feature(features, drop_rate), dropout_edge(edges, drop_rate)
        for layer in layers:
            values = activation(layer(values, kept))
        return values

    in_other_view = torch.arange(2 * graph.n_nodes).roll(graph.n_nodes)
    for _ in range(EPOCHS):
        rows = normalize(projector(torch.cat([encode(DROP_RATE), encode(DROP_RATE)])))
        logits = (rows @ rows.T / TEMPERATURE).fill_diagonal_(-torch.inf)
        optimiser.zero_grad()
        cross_entropy(logits, in_other_view).backward()
        optimiser.step()
    return encode(0).detach()
