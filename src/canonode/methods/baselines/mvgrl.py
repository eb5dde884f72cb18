"""Contrastive multi-view representation learning (Hassani and Khasahmadi, ICML 2020)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from scipy import sparse
from torch import Tensor

from canonode.graph.record import Matrix
from canonode.kernels.pagerank import PageRank
from canonode.kernels.propagation import Propagation
from canonode.kernels.smoothing import Operator, Smoother
from canonode.kernels.sparse import Csr
from canonode.methods.baselines.dgi import DGI, draw_order, true_and_corrupted
from canonode.methods.training.loop import Objective
from canonode.methods.training.trained import Setup, Traits
from canonode.methods.training.views import lay_out
from canonode.nn.heads import Discriminator
from canonode.parameters import check_between

_PUBLISHED = {"epochs": 500, "feature_scaling": "row-sum"}


@dataclass(kw_only=True, eq=False, repr=False)
class MVGRL(DGI):
    """One encoder on the edges and one on their diffusion, each judged against the other's summary.

    Args:
        teleport: The α of the personalised PageRank that diffuses.
        threshold: If given, smaller entries of the diffusion matrix are dropped, and each column is
            divided by its largest. Finding them takes time that grows with nodes times edges.
    """

    _method = "mvgrl"
    _traits = Traits("node with graph", True, False, True, True, "O(N)")
    _recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "cora": _PUBLISHED,
        "citeseer": _PUBLISHED | {"epochs": 200, "weight_decay": 1e-3, "threshold": 0.01},
        "pubmed": _PUBLISHED | {"epochs": 400, "patience": 999, "threshold": 0.01},
    }

    epochs: int = 100
    teleport: float = 0.2
    threshold: float | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_between("teleport", self.teleport, 0.01, 0.99)
        if self.threshold is not None:
            check_between("threshold", self.threshold, 1e-4, self.teleport)

    def _new_encoder(self, generator: torch.Generator) -> torch.nn.Module:
        build = super()._new_encoder
        return torch.nn.ModuleList([build(generator), build(generator)])

    def _lay_out(self, features: Matrix, adjacency: sparse.csr_array, device: torch.device) -> Any:
        # A view with dropped edges is directed, and the solver needs a symmetric matrix.
        smoother = Smoother((adjacency + adjacency.T) / 2, device)
        pagerank = PageRank(smoother.matrix(Operator.with_loops()), self.teleport)
        diffusion = pagerank if self.threshold is None else _sparsified(pagerank, self.threshold, device)
        return _TwoOperators(self.encoder_, features, adjacency, diffusion, device)

    def _objective(self, setup: Setup) -> Objective:
        discriminator = Discriminator(self.n_components, setup.generator).to(setup.device)

        def draw_loss() -> Tensor:
            order = draw_order(setup)
            near, far = (
                true_and_corrupted(setup, encoder, over, order) for encoder, over in setup.views.branches
            )
            loss: Tensor = (discriminator(*near, far[0]) + discriminator(*far, near[0])) / 2
            return loss

        return Objective([self.encoder_, discriminator], draw_loss, patience=self.patience)


class _TwoOperators:
    def __init__(
        self,
        encoders: Any,
        features: Matrix,
        adjacency: sparse.csr_array,
        diffusion: Callable[[Tensor], Tensor],
        device: torch.device,
    ) -> None:
        views: Any = lay_out(encoders[0], features, adjacency, device)
        self.inputs = views.inputs
        self.branches = [(encoders[0], views.propagation()), (encoders[1], diffusion)]

    def whole(self) -> Tensor:
        near, far = (encoder._embed(self.inputs(torch.float32), over) for encoder, over in self.branches)
        return torch.add(near, far)


def _sparsified(pagerank: PageRank, threshold: float, device: torch.device) -> Propagation:
    matrix = pagerank.thresholded(threshold)
    # Rounding may take a column's last entry, when the threshold is as high as the teleport.
    matrix.data /= matrix.max(0).toarray().clip(min=threshold)[matrix.indices]
    return Propagation(*(Csr.from_scipy(part, device, torch.float32) for part in (matrix, matrix.T)))
