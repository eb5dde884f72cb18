"""The graph auto-encoder (Kipf and Welling, 2016)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from canonode.kernels.dense import linear
from canonode.kernels.gathers import edge_products
from canonode.kernels.sparse import Csr
from canonode.methods.training.loop import Objective
from canonode.methods.training.trained import Setup, Trained, Traits
from canonode.nn.encoders import MAX_WIDTH, GCNEncoder
from canonode.parameters import check_integer

_PUBLISHED = {"n_components": 16, "epochs": 200, "learning_rate": 0.01, "feature_scaling": "none"}
_ANCHORS = 256


@dataclass(kw_only=True, eq=False, repr=False)
class GAE(Trained):
    """Two convolutions, trained so that the inner product of two vectors is the logit of their edge.

    Edges and loops together weigh as much as all other pairs. The sum over those is estimated without
    bias from each node's pairs with 256 nodes, drawn anew in each epoch.
    """

    _method = "gae"
    _traits = Traits("node with node", False, False, False, True, "O(N + E)")
    _recipes: ClassVar[dict[str, dict[str, Any]]] = dict.fromkeys(("cora", "citeseer", "pubmed"), _PUBLISHED)

    n_components: int = 128
    # At this width the published step size, ten times the default, ruins the vectors of dense graphs.
    epochs: int = 100

    def _check_parameters(self) -> None:
        check_integer("n_components", self.n_components, 1, MAX_WIDTH // 2)
        super()._check_parameters()

    def _new_encoder(self, generator: torch.Generator) -> torch.nn.Module:
        encoder = GCNEncoder(
            self._inputs.width, self.n_components, hidden_features=2 * self.n_components, generator=generator
        )
        # The published model has no biases, so these stay zero.
        encoder.hidden_biases.requires_grad_(False)
        encoder.output_bias.requires_grad_(False)
        return encoder

    def _objective(self, setup: Setup) -> Objective:
        encoder, propagation = self.encoder_, setup.views.propagation()
        assert isinstance(encoder, GCNEncoder)
        edges = Csr.from_scipy(setup.adjacency, setup.device, torch.float32)
        reverse = torch.from_numpy(np.argsort(setup.adjacency.indices, kind="stable")).to(setup.device)
        n_nodes, n_entries = edges.n_rows, len(reverse)

        def draw_loss() -> Tensor:
            z = encoder._embed(setup.views.inputs(setup.dtype), propagation)
            linked = torch.cat([edge_products(z, edges, reverse), z.float().square().sum(1)])
            anchors = torch.randperm(n_nodes, generator=setup.generator)[:_ANCHORS].to(setup.device)
            all_pairs = softplus(linear(z, z[anchors].T).float()).sum() * (n_nodes / len(anchors))
            unlinked = (all_pairs - softplus(linked).sum()) / (n_nodes**2 - n_entries)
            return (softplus(-linked).sum() / (n_entries or n_nodes) + unlinked) / 2

        return Objective([encoder], draw_loss)
