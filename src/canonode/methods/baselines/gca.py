"""GCA: graph contrastive learning with adaptive augmentation (Zhu et al., WWW 2021)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import eigsh
from torch import Tensor

from canonode.methods.baselines.grace import GCA_RECIPES, GRACE
from canonode.methods.training.trained import Setup
from canonode.methods.training.views import Augmentation
from canonode.parameters import check_choice

_CENTRALITIES = ("degree", "pagerank", "eigenvector")
_HIGHEST_RATE = 0.7
_DAMPING = 0.85
# The eigenvector is zero outside one component, and zero has no logarithm.
_LEAST_CENTRALITY = 1e-8


@dataclass(kw_only=True, eq=False, repr=False)
class GCA(GRACE):
    """GRACE, with views that spare the edges into central nodes and the features that those have.

    Args:
        centrality: "degree", "pagerank" or "eigenvector".
    """

    _method = "gca"
    _recipes: ClassVar[dict[str, dict[str, Any]]] = GCA_RECIPES

    centrality: str = "degree"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("centrality", self.centrality, _CENTRALITIES)

    def _augmentations(self, setup: Setup) -> tuple[Augmentation, Augmentation]:
        # An entry's row is the node that it carries a message to.
        targets = setup.adjacency.tocoo().row
        of_nodes = centrality_of(setup.adjacency, self.centrality, steps=200)
        of_edges = of_nodes[targets]
        if self.centrality == "pagerank":
            of_nodes = centrality_of(setup.adjacency, self.centrality, steps=10)
        of_features = of_nodes @ (setup.features != 0)
        first, second = (
            Augmentation(
                drop_rates(of_edges, view.edge_drop),
                drop_rates(of_features, view.feature_mask),
                view.generator,
            )
            for view in super()._augmentations(setup)
        )
        return first, second


def centrality_of(adjacency: sparse.csr_array, kind: str, steps: int) -> NDArray[np.float64]:
    """`steps` is the number of iterations of PageRank."""
    adjacency = adjacency.astype(np.float64)
    degrees: NDArray[np.float64] = adjacency.sum(1)
    if kind == "degree" or not adjacency.nnz:
        return degrees
    scores = np.ones(len(degrees))
    if kind == "eigenvector":
        leading: NDArray[np.float64] = eigsh(adjacency, 1, which="LA", v0=scores, tol=1e-8)[1][:, 0]
        return np.abs(leading) + _LEAST_CENTRALITY
    for _ in range(steps):
        scores = 1 - _DAMPING + _DAMPING * (adjacency @ (scores / np.where(degrees, degrees, 1)))
    return scores


def drop_rates(importance: NDArray[np.float64], mean_rate: float | Tensor) -> Tensor:
    """Rates that fall with the log of the importance, and reach 0 at its maximum."""
    weights, active = np.ones(len(importance)), importance > 0
    if active.any():
        shortfall = np.log(importance.max() / importance[active])
        if shortfall.mean() > 1e-6:  # Else all matter alike.
            weights[active] = shortfall / shortfall.mean()
    return (torch.from_numpy(weights).float() * mean_rate).clamp_max(_HIGHEST_RATE)
