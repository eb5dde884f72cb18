"""A PyTorch Geometric encoder, trained without labels by Canonode's loss.

Run `canonode demo` first, in the same folder, and `pip install torch_geometric`.
"""

from pathlib import Path

import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from torch_geometric.nn import GCN
from torch_geometric.utils import dropout_edge, from_scipy_sparse_matrix, mask_feature

import canonode as cn
from canonode.evaluation import standard_probe
from canonode.nn import CCALoss

DEMO = Path("canonode-demo")

graph = cn.read_graph(DEMO / "bought_together.csv", nodes=DEMO / "products.csv", label="department")
words = TfidfVectorizer().fit_transform(graph.columns["title"].to_pylist()).toarray()
x = torch.tensor(words, dtype=torch.float32)
edge_index, _ = from_scipy_sparse_matrix(graph.adjacency)

torch.manual_seed(0)
encoder = GCN(x.shape[1], hidden_channels=64, num_layers=2)
criterion = CCALoss()
optimiser = torch.optim.Adam(encoder.parameters(), lr=1e-2)


def random_view() -> torch.Tensor:
    return encoder(mask_feature(x, p=0.2)[0], dropout_edge(edge_index, p=0.4)[0])


for epoch in range(1, 51):
    optimiser.zero_grad()
    loss = criterion(random_view(), random_view())
    loss.backward()
    optimiser.step()
    if epoch == 1 or epoch % 10 == 0:
        print(f"Epoch {epoch}: loss {loss.item():.1f}")

with torch.no_grad():
    vectors = encoder(x, edge_index).numpy()

print(f"Departments told from the words alone: {standard_probe(words, graph).test:.0%}")
print(f"Departments told from the vectors: {standard_probe(vectors, graph).test:.0%}")
